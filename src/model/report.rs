//! Putting the report together.

use super::host::Host;
use super::judgement::Judgement;
use super::launch::{Launch, Member, Provenance};
use super::localizers::Localizer;
use super::node_managers::Manager;
use super::signal_scope::SignalScopes;
use super::suspect_timer::Round;
use super::usage::{account, usage, whole_seconds};
use super::{framework, gaps, ghosts, leftovers, record, strays, verdict, wording};
use crate::assessment::{
    self, Container, Coverage, LiveLaunch, LiveProcess, NodeManagerState, Report, Role, SCHEMA_VERSION, Sign, Status,
    Summary,
};
use crate::facts::command::is_shell;
use crate::facts::{Command, Known, Needs, ProcessIndex, Rest};
use crate::text::Text;

/// How many of the last lines about a container are quoted from its NodeManager's log.
const QUOTED_LINES: usize = 6;

pub fn of(
    host: Host,
    launches: &[Launch],
    judgements: &[Judgement],
    localizers: &[Localizer],
    timer: &mut Round,
) -> Result<Report, Box<Needs>> {
    let (known, facts) = (host.known, host.known.facts);
    // Asking for the last facts first saves building the whole report in vain.
    for judgement in judgements {
        for member in &judgement.launch.members {
            let _ = (command(host, judgement.launch, member.process), account(known, member.process));
        }
    }
    let mut node_managers: Vec<_> = host.managers.verified.iter().map(|it| node_manager(known, it)).collect();
    node_managers.extend(host.managers.unverified.iter().map(|&index| unverified_node_manager(known, index)));
    node_managers.sort_by_key(|manager| manager.pid);
    let ghosts = ghosts::find(host, launches, timer);
    let (leftovers, strays) = (leftovers::find(host, launches), strays::find(host, launches));
    known.check()?;

    let scopes = SignalScopes::new(host, judgements.iter().map(|judgement| judgement.launch));
    let mut containers: Vec<Container> = judgements.iter().map(|it| container(host, it, &scopes)).collect();
    containers.sort_by_key(|it| (it.status, it.id, it.session_id, it.processes[0].pid));
    let localizers = localizers.iter().map(|it| localizer(known, it, timer)).collect();
    let gaps = gaps::of(host, judgements, &ghosts.undecided);
    known.check()?;
    Ok(Report {
        schema_version: SCHEMA_VERSION,
        host: facts.host.clone(),
        host_id: facts.host_id.clone(),
        generated_at: whole_seconds(facts.now),
        coverage: Coverage { complete: gaps.is_empty(), processes: facts.processes.len(), gaps },
        node_managers,
        localizers,
        summary: Summary::of(&containers),
        memory: None,
        containers,
        ghosts: ghosts.found,
        leftovers,
        strays,
    })
}

fn container(host: Host, judgement: &Judgement, scopes: &SignalScopes) -> Container {
    let (known, Judgement { launch, verdict, since, .. }) = (host.known, judgement);
    let payload = launch.core().find_map(|index| framework::of(command(host, launch, index)?));
    let evidence = wording::evidence(host, judgement);
    let application = known.facts.recorded.applications.get(&launch.id.application());
    let granted = judgement.evidence.granted_mb.map(|granted| granted.saturating_mul(1 << 20));
    let (is_weak, log) = (judgement.evidence.only_weak, judgement.evidence.log.entries());
    Container {
        id: launch.id,
        application_id: launch.id.application(),
        session_id: launch.session,
        status: verdict.status,
        reason: verdict.reason,
        yarn_control: verdict.control,
        since: since.map(whole_seconds),
        verdict: wording::verdict(host, judgement),
        remedy: wording::remedy(judgement, &evidence),
        evidence,
        in_use_by: judgement.sharing.in_use_by.clone(),
        user: launch.user.map(Text::from),
        framework: payload.map(|payload| payload.framework.into()),
        // A master can pass its own variables on, so the main class is the better witness.
        application_master: payload.map(|it| it.application_master).or(launch.env.map(|env| env.application_master)),
        runtime: launch.runtime(),
        node_manager_pid: launch.context.node_manager(host).map(|manager| known.process(manager.process).pid),
        kill_window_ms: judgement.evidence.kill_window.map(|window| window.as_millis() as u64),
        log_dir: launch.env.and_then(|env| env.log_dir.as_deref()).map(Text::from),
        confirmed: verdict::is_confirmed(&judgement.evidence),
        log_lines: log[log.len().saturating_sub(QUOTED_LINES)..].iter().map(|entry| entry.line.clone()).collect(),
        killed_by: record::killed_by(known, launch, *verdict).cloned(),
        application_name: application.and_then(|it| it.name.clone()),
        queue: application.and_then(|it| it.queue.clone()),
        application_state: None,
        limit_bytes: granted.or_else(|| application?.limit_bytes.get(&launch.id).copied()),
        swap_bytes: None,
        rss_is_upper_bound: false,
        holds: None,
        usage: usage(known, launch.core()),
        processes: launch
            .members
            .iter()
            .map(|member| process(host, launch, member, scopes.of(member, is_weak)))
            .collect(),
        live: Some(LiveLaunch {
            key: launch.key(known),
            consent: judgement.consent(),
            broken_for: since.and_then(|since| known.facts.now.duration_since(since).try_into().ok()),
            own_cgroup: (verdict.status == Status::Orphaned).then(|| scopes.own_cgroup(launch)).flatten(),
        }),
    }
}

/// `None` if it cannot be read, or for the shell above a JVM, whose arguments only repeat the JVM's.
fn command<'a>(host: Host<'a>, launch: &Launch, index: ProcessIndex) -> Option<&'a Command> {
    let known = host.known;
    let is_session_shell = launch.leader == Some(index) && is_shell(&known.process(index).name);
    if is_session_shell && host.tree.children(index).any(|child| known.process(child).name == "java") {
        return None;
    }
    known.command(index).ok()
}

fn process(host: Host, launch: &Launch, member: &Member, scope: assessment::SignalScope) -> assessment::Process {
    let (known, index) = (host.known, member.process);
    let (process, command) = (known.process(index), command(host, launch, index));
    let role = match Some(index) {
        index if index == launch.wrapper_process() => Role::Wrapper,
        _ if command.is_some_and(|command| command.kind.is_jvm()) => Role::Jvm,
        index if index == launch.leader => Role::Session,
        _ => Role::Child,
    };
    let (sign, doubt) = match member.provenance {
        Provenance::Proven(sign) => (sign, None),
        Provenance::Doubted(doubt) => (Sign::Weak, Some(doubt)),
    };
    let harmless_name = if is_shell(&process.name) || process.name == "java" { &process.name } else { "?" };
    assessment::Process {
        pid: process.pid,
        ppid: process.ppid,
        pgid: process.pgid,
        sid: process.sid,
        role,
        command: command.map_or_else(|| harmless_name.into(), |command| command.label.clone()),
        sign,
        doubt,
        state: process.state.to_string().into(),
        run_as: account(known, index),
        threads: process.threads,
        usage: usage(known, [index]),
        live: Some(LiveProcess { start: process.start, scope, is_supervisor: launch.is_supervisor(known, index) }),
    }
}

fn node_manager(known: &Known, manager: &Manager) -> assessment::NodeManager {
    let process = known.process(manager.process);
    let is_frozen = known.is_frozen(manager.process);
    // A JVM's first thread only ever waits for the others, so state D is a sign of trouble.
    let must_ask = known.facts.checks.include(process.pid) || process.state == 'D';
    let state = match known.rest(manager.process, must_ask && !is_frozen) {
        _ if is_frozen => NodeManagerState::Stopped,
        _ if known.shutdown(manager.process).is_ok_and(|it| it.has_begun) => NodeManagerState::ShuttingDown,
        Rest::Silent(_) => NodeManagerState::NotAnswering,
        _ => NodeManagerState::Running,
    };
    let config = manager.config.ok();
    assessment::NodeManager {
        state,
        config_file: config.and_then(|config| config.file.as_deref()).map(Text::from),
        local_dirs: config.iter().flat_map(|config| &config.local_dirs).map(|dir| dir.as_str().into()).collect(),
        ..unverified_node_manager(known, manager.process)
    }
}

fn unverified_node_manager(known: &Known, index: ProcessIndex) -> assessment::NodeManager {
    assessment::NodeManager {
        pid: known.process(index).pid,
        state: NodeManagerState::Unverified,
        user: account(known, index),
        usage: usage(known, [index]),
        config_file: None,
        local_dirs: Vec::new(),
        start: Some(known.process(index).start),
    }
}

fn localizer(known: &Known, localizer: &Localizer, timer: &mut Round) -> assessment::Localizer {
    let process = known.process(localizer.process);
    assessment::Localizer {
        pid: process.pid,
        container_id: localizer.id,
        node_manager_pid: localizer.node_manager.map(|manager| known.process(manager).pid),
        outlived: localizer.answer.map(|answer| answer.is_final() && timer.has_lingered(process.identity())),
        usage: usage(known, [localizer.process]),
    }
}
