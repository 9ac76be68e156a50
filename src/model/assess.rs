//! Putting the report together.

use jiff::Timestamp;

use super::launch::{Launch, Member, PidFileSays};
use super::launch_evidence::LaunchEvidence;
use super::node_context::{self, OwningNodeManager};
use super::process_tree::ProcessTree;
use super::signal_scope::SignalScopes;
use super::suspect_timer::SuspectTimer;
use super::verdict::Verdict;
use super::{framework, localizers, wording};
use crate::assessment::{
    self, Container, Control, Coverage, Gap, GapCode, LiveLaunch, LiveProcess, NodeManagerState, Report, Role,
    SCHEMA_VERSION, Status, Summary, Usage,
};
use crate::facts::{self, Facts, Rest};
use crate::ids::ContainerId;
use crate::text::{Text, human};

pub fn report(facts: &Facts, tree: &ProcessTree, launches: &[Launch], timer: &mut SuspectTimer) -> Report {
    timer.begin();
    let scopes = SignalScopes::new(facts, tree, launches);
    let mut doubts = Doubts::default();
    let mut containers = Vec::with_capacity(launches.len());
    for launch in launches {
        let found = LaunchEvidence::of(facts, launch);
        let members = launch.core(facts).map(facts::Process::identity);
        let verdict = timer.hold_back(Verdict::of(&found), launch.key(facts), &found, members, facts.now);
        doubts.note(launch.id, &found, verdict);
        containers.push(container(facts, launch, &found, verdict, &scopes));
    }
    containers.sort_by_key(|it| (it.status, it.id, it.session_id, it.processes[0].pid));

    let mut gaps = facts.gaps.clone();
    gaps.extend(doubts.gaps(facts));
    gaps.sort();
    let is_real = |&(index, manager): &(usize, &facts::NodeManager)| {
        !node_context::is_impostor(facts, manager)
            || launches.iter().any(|launch| launch.context.owning_manager == OwningNodeManager::Known(index))
    };
    Report {
        schema_version: SCHEMA_VERSION,
        host: facts.host.clone(),
        generated_at: whole_seconds(facts.now),
        coverage: Coverage { complete: gaps.is_empty(), processes: facts.processes.len(), gaps },
        node_managers: facts
            .node_managers
            .iter()
            .enumerate()
            .filter(is_real)
            .filter_map(|(_, it)| node_manager(facts, it))
            .collect(),
        localizers: localizers::find(facts, launches).iter().map(|it| localizer(facts, it, timer)).collect(),
        summary: Summary::of(&containers),
        memory: None,
        containers,
        ghosts: Vec::new(),
        leftovers: Vec::new(),
        strays: Vec::new(),
    }
}

/// Evidence that could not be had, where it could have changed a verdict.
#[derive(Default)]
struct Doubts {
    unanswered: std::collections::BTreeMap<usize, Vec<ContainerId>>,
    unread: Vec<ContainerId>,
}

impl Doubts {
    fn note(&mut self, id: ContainerId, found: &LaunchEvidence, verdict: Verdict) {
        if !verdict.status.needs_attention()
            || verdict.control == Control::Lost
            || found.only_weak
            || found.answer.is_some()
        {
            return;
        }
        if let Some(manager) = found.owning_manager.index() {
            self.unanswered.entry(manager).or_default().push(id);
        }
        if found.pid_file == PidFileSays::Unknown {
            self.unread.push(id);
        }
    }

    fn gaps(self, facts: &Facts) -> Vec<Gap> {
        let mut gaps = Vec::new();
        for (index, ids) in self.unanswered {
            let manager = &facts.node_managers[index];
            let why = match &manager.rest {
                Rest::Refused(why) | Rest::Silent(why) => why,
                _ => "it gave no answer that counts",
            };
            let text = format!(
                "NodeManager {} could not be asked about {}: {why}",
                manager.pid,
                human::count(ids.len(), "container")
            );
            gaps.push(Gap::new(GapCode::NodemanagerUnreachable, text));
        }
        if !self.unread.is_empty() {
            let text = format!(
                "the pid file of {} could not be checked; run as root, and check the local dirs",
                human::list(self.unread)
            );
            gaps.push(Gap::new(GapCode::LocalDirUnreadable, text));
        }
        gaps
    }
}

fn container(
    facts: &Facts,
    launch: &Launch,
    found: &LaunchEvidence,
    verdict: Verdict,
    scopes: &SignalScopes,
) -> Container {
    let env = launch.env(facts);
    let payload = launch.core(facts).find_map(|process| framework::of(process.command.as_deref()?));
    let evidence = wording::evidence(facts, launch, found, verdict);
    let since = found.broke_at.filter(|_| verdict.is_suspect() || verdict.status == Status::Stopping);
    Container {
        id: launch.id,
        application_id: launch.id.application(),
        session_id: launch.session,
        status: verdict.status,
        reason: verdict.reason,
        yarn_control: verdict.control,
        since: since.map(whole_seconds),
        verdict: wording::verdict(verdict, found),
        remedy: wording::remedy(verdict, found, launch, &evidence),
        evidence,
        user: launch.user.as_deref().or(env.and_then(|env| env.user.as_deref())).map(Text::from),
        framework: payload.map(|payload| payload.framework.into()),
        // A master can pass its own variables on, so the main class is the better witness.
        application_master: payload.map(|payload| payload.application_master).or(env.map(|env| env.application_master)),
        runtime: launch.runtime(facts),
        node_manager_pid: launch.context.node_manager(facts).map(|manager| manager.pid),
        kill_window_ms: found.kill_window.map(|window| window.as_millis() as u64),
        log_dir: env.and_then(|env| env.log_dir.as_deref()).map(Text::from),
        confirmed: found.answer.is_some_and(facts::Answer::is_final),
        log_lines: Vec::new(),
        killed_by: None,
        application_name: None,
        queue: None,
        application_state: None,
        limit_bytes: None,
        swap_bytes: None,
        rss_is_upper_bound: false,
        holds: None,
        usage: usage(facts, launch.core(facts)),
        processes: launch.members.iter().map(|member| process(facts, launch, member, scopes)).collect(),
        live: Some(LiveLaunch {
            key: launch.key(facts),
            broken_for: since.and_then(|since| facts.now.duration_since(since).try_into().ok()),
            own_cgroup: scopes.own_cgroup(launch),
        }),
    }
}

fn process(facts: &Facts, launch: &Launch, member: &Member, scopes: &SignalScopes) -> assessment::Process {
    let process = &facts.processes[member.process];
    let role = match Some(member.process) {
        index if index == launch.wrapper => Role::Wrapper,
        _ if process.kind().is_jvm() => Role::Jvm,
        index if index == launch.leader => Role::Session,
        _ => Role::Child,
    };
    assessment::Process {
        pid: process.pid,
        ppid: process.ppid,
        pgid: process.pgid,
        sid: process.sid,
        role,
        command: process.command.as_ref().map_or_else(|| process.name.as_str().into(), |command| command.label.clone()),
        sign: member.sign,
        state: process.state.to_string().into(),
        run_as: process.uid.map(|uid| facts.user_name(uid)),
        threads: process.threads,
        usage: usage(facts, [process]),
        live: Some(LiveProcess { start: process.start, scope: scopes.of(member) }),
    }
}

fn node_manager(facts: &Facts, manager: &facts::NodeManager) -> Option<assessment::NodeManager> {
    let process = facts.process(manager.pid)?;
    let state = match manager.rest {
        _ if process.state == 'T' => NodeManagerState::Stopped,
        _ if process.in_shutdown == Some(true) => NodeManagerState::ShuttingDown,
        Rest::Silent(_) => NodeManagerState::NotAnswering,
        _ => NodeManagerState::Running,
    };
    let config = manager.config.as_ref();
    Some(assessment::NodeManager {
        pid: manager.pid,
        state,
        user: process.uid.map(|uid| facts.user_name(uid)),
        usage: usage(facts, [process]),
        config_file: config.and_then(|config| config.file.as_deref()).map(Text::from),
        local_dirs: config.iter().flat_map(|config| &config.local_dirs).map(|dir| dir.as_str().into()).collect(),
        start: Some(process.start),
    })
}

fn localizer(facts: &Facts, localizer: &localizers::Localizer, timer: &mut SuspectTimer) -> assessment::Localizer {
    let process = &facts.processes[localizer.process];
    let manager = localizer.node_manager.map(|index| &facts.node_managers[index]);
    let answer = manager.zip(localizer.id).and_then(|(manager, id)| manager.answers.get(&id));
    assessment::Localizer {
        pid: process.pid,
        container_id: localizer.id,
        node_manager_pid: manager.map(|manager| manager.pid),
        outlived: answer.map(|answer| answer.is_final() && timer.has_lingered(process.identity(), facts.now)),
        usage: usage(facts, [process]),
    }
}

fn usage<'a>(facts: &Facts, processes: impl IntoIterator<Item = &'a facts::Process>) -> Usage {
    let mut total = Usage { started_at: facts.now, rss_bytes: 0, cpu_ms: 0, cpu_percent: None };
    for process in processes {
        total.started_at = total.started_at.min(facts.time_of(process.start));
        total.rss_bytes += process.rss_bytes;
        total.cpu_ms += process.cpu_ms;
        total.cpu_percent =
            process.cpu_percent.map(|share| share + total.cpu_percent.unwrap_or(0.0)).or(total.cpu_percent);
    }
    Usage { started_at: whole_seconds(total.started_at), ..total }
}

fn whole_seconds(time: Timestamp) -> Timestamp {
    Timestamp::from_second(time.as_second()).unwrap_or(time)
}
