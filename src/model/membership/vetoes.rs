//! The tests that tell what YARN started from what a person ran by hand, or what only borrowed a container's name.
//!
//! A test that cannot be made counts as a veto. The first that applies is the doubt that the report names.

use jiff::Timestamp;

use super::candidate::Case;
use super::signs::Weight;
use crate::assessment::Doubt;
use crate::facts::recorded::Ancestry;
use crate::facts::{Fact, Kind, PathKind, ProcessIndex, Unreadable};
use crate::ids::{Pid, Uid};
use crate::model::node_context::OwningNodeManager;
use crate::model::node_manager_log::Log;

/// The doubt, the heaviest sign that it overrules, and its test.
type Rule = (Doubt, Weight, fn(Case) -> Fact<bool>);

const VETOES: [Rule; 14] = [
    (Doubt::Visitor, Weight::Strong, is_visitor),
    (Doubt::Terminal, Weight::Strong, |case| Ok(case.process.terminal)),
    (Doubt::Unreadable, Weight::Strong, is_unreadable),
    (Doubt::RecordedOutside, Weight::Strong, |case| Ok(case.known.ancestry(case.index) == Some(Ancestry::NoContainer))),
    (Doubt::HadoopDaemon, Weight::Strong, is_hadoop_daemon),
    (Doubt::FalseWrapper, Weight::Strong, is_false_wrapper),
    (Doubt::OtherAccount, Weight::Strong, has_other_account),
    (Doubt::Terminal, Weight::Supporting, reads_or_serves_terminal),
    (Doubt::OtherParent, Weight::Supporting, has_non_yarn_parent),
    (Doubt::OtherLogin, Weight::Supporting, has_other_login),
    (Doubt::NotLaunched, Weight::Supporting, names_false_session_process),
    (Doubt::OtherLaunch, Weight::Supporting, names_no_launch),
    (Doubt::StartedLate, Weight::Supporting, started_after_the_end),
    (Doubt::OtherNode, Weight::Supporting, names_other_node),
];

pub fn first(case: Case, weight: Weight) -> Option<Doubt> {
    let mut rules = VETOES.iter().filter(|rule| rule.1 >= weight);
    rules.find_map(|&(doubt, _, test)| test(case).map_or(Some(Doubt::Unreadable), |applies| applies.then_some(doubt)))
}

/// The doubt about a candidate with too few signs. Its account says nothing more, but the other strong vetoes do.
pub fn of_lone_sign(case: Case) -> Doubt {
    first(case, Weight::Strong).filter(|&doubt| doubt != Doubt::OtherAccount).unwrap_or(Doubt::OneSign)
}

fn is_visitor(case: Case) -> Fact<bool> {
    let mentions = case.mentions();
    let has_more_than_folder = mentions.env.is_some() || mentions.cgroup.is_some() || mentions.wrapper.is_some();
    Ok(case.process.terminal && !has_more_than_folder && !mentions.has_path(case.id, PathKind::LaunchLog))
}

/// A process that could not be read may be the wrapper above it, or that of another container which it names.
fn is_unreadable(case: Case) -> Fact<bool> {
    case.mentions().complete()?;
    let mut line = [case.index].into_iter().chain(case.host.tree.ancestors(case.index));
    line.try_for_each(|index| case.known.living(case.known.process(index).ppid).map(drop))?;
    let names_unreadable =
        case.mentions().ids().any(|id| id != case.id && case.builder.unreadable_ids.contains_key(&id));
    Ok(names_unreadable || case.host.tree.ancestors(case.index).any(|it| case.builder.unreadable.contains(&it)))
}

/// A daemon that is restarted from a shell in which someone has sourced a launch script carries that job's variables.
fn is_hadoop_daemon(case: Case) -> Fact<bool> {
    let kind = case.known.kind(case.index)?;
    let has_other_node_manager = matches!(case.candidate.context.manager, OwningNodeManager::Known(_));
    let could_be_the_node_manager = *kind == Kind::NodeManager && !has_other_node_manager;
    let is_jobs_own = || case.is_in_launchs_session() || case.mentions().has_path(case.id, PathKind::LaunchLog);
    Ok(kind.is_hadoop_daemon() && (could_be_the_node_manager || !is_jobs_own()))
}

/// The real ones are members already, and one that a job has run has that job's `JVM_PID`.
fn is_false_wrapper(case: Case) -> Fact<bool> {
    Ok(case.mentions().wrapper.is_some_and(|place| place.id == case.id) && !case.has_jvm_pid())
}

fn has_other_account(case: Case) -> Fact<bool> {
    let (known, context, uid) = (case.known, &case.candidate.context, case.known.uid(case.index)?);
    if context.is_node_managers_account(case.host, uid)
        || case.is_in_yarns_cgroup()
        || case.candidate.recorded.is_some()
    {
        return Ok(false);
    }
    // What a job runs through sudo keeps the job's folder or output. A tenant who merely stands in some daemon's
    // session must not be able to vouch for the rest of it.
    if let Some(members_uid) = case.candidate.mate_of {
        let names_it_too = case.is_in_launchs_session() && case.mentions().ids().any(|id| id == case.id);
        if members_uid? == uid || members_uid? == Uid::ROOT || names_it_too {
            return Ok(false);
        }
    }
    if context.owner.is_none() {
        return Ok(true);
    }
    // Only LinuxContainerExecutor hands out these folders, and it gives them to the account that the job runs as.
    let submitter = case.named_launch().map_or(case.candidate.claim.user, |it| case.builder.launches[it].user);
    let owns_user_dir = |user| context.disks.iter().any(|&disk| known.user_dir_owner(disk, user) == Ok(Some(uid)));
    let local_user = context.config(case.host).and_then(|config| config.local_user.as_deref());
    let is_jobs_name = |name: &str| local_user.is_some() && (local_user == Some(name) || submitter == Some(name));
    if submitter.is_some_and(owns_user_dir) || known.user_name(uid).is_some_and(|name| is_jobs_name(name)) {
        return Ok(false);
    }
    Ok(case.mentions().cwd_in(case.id).is_none() || known.cwd_state(case.index)?.owner != uid)
}

/// YARN gives nothing a terminal. A job can open one, but what serves it then has the job's session or output.
fn reads_or_serves_terminal(case: Case) -> Fact<bool> {
    let is_jobs_own = || case.is_in_launchs_session() || case.mentions().has_path(case.id, PathKind::LaunchLog);
    Ok(case.origin()?.stdin_is_terminal || (case.host.tree.is_above_terminal(case.index) && !is_jobs_own()))
}

/// Something such as `su`, cron's shell or a build agent started it, and is still there.
fn has_non_yarn_parent(case: Case) -> Fact<bool> {
    let (known, tree, root) = (case.known, case.host.tree, case.root());
    let process = known.process(root);
    let is_in_strangers_session = !process.leads_session() && !case.builder.is_shared_session(process.sid);
    if is_in_strangers_session && known.living(process.sid)?.is_some() {
        return Ok(true);
    }
    known.living(process.ppid)?;
    match tree.parent(root).filter(|&parent| known.process(parent).is_alive()) {
        None => Ok(false),
        Some(parent) if adopts_orphans(case, parent)? => Ok(false),
        // A parent in the launch's own session is a member too, by that session.
        Some(_) if !tree.is_detached(root) => Ok(!case.is_in_launchs_session()),
        // Only a session's leader can have been started from another session. Any other has been adopted.
        Some(_) if !process.leads_session() => Ok(false),
        Some(parent) if known.kind(parent)?.is_wrapper() => Ok(true),
        // An image has a parent of its own, and nothing is known of the ancestors of an earlier NodeManager.
        Some(_) => {
            let Some(manager) = case.candidate.context.node_manager(case.host) else { return Ok(false) };
            let origin = case.origin()?;
            let is_in_image = origin.nested.is_some() || origin.mounts != manager.origin?.mounts;
            Ok(!is_in_image && known.process(manager.process).start <= process.start)
        }
    }
}

/// A container's orphans go to the first process of their namespace, or to a subreaper at or above the NodeManager.
fn adopts_orphans(case: Case, parent: ProcessIndex) -> Fact<bool> {
    let is_at_or_above = |manager| manager == parent || case.host.tree.ancestors(manager).any(|it| it == parent);
    if case.known.process(parent).pid == Pid::INIT {
        return Ok(true);
    }
    // The shell that started the NodeManager is above it too, so one in the same session has to be the NodeManager.
    let is_real_parent = !case.host.tree.is_detached(case.root());
    let mut managers = case.host.managers.verified.iter().map(|manager| manager.process);
    if managers.any(|manager| if is_real_parent { manager == parent } else { is_at_or_above(manager) }) {
        return Ok(true);
    }
    Ok(case.origin()?.nested.is_some() && case.known.origin(parent)?.is_namespace_init())
}

/// The kernel gives each login a number, which all its descendants keep.
fn has_other_login(case: Case) -> Fact<bool> {
    let (known, login) = (case.known, case.origin()?.audit_session);
    let manager = case.candidate.context.node_manager(case.host);
    let managers_login = manager.map(|manager| manager.origin.map(|origin| origin.audit_session)).transpose()?;
    if managers_login == Some(login) {
        return Ok(false);
    }
    if let Some(launch) = case.session_of.or(case.named_launch())
        && let Some(member) = case.builder.launches[launch].members.first()
        && known.origin(member.process)?.audit_session == login
    {
        return Ok(false);
    }
    // It may be from an earlier NodeManager's login. That passes only with more than an environment to show for it.
    let is_older = manager.is_none_or(|manager| case.process.start < known.process(manager.process).start);
    let has_more = case.is_in_launchs_session() || case.mentions().is_in_folders_of(case.id);
    Ok(match login {
        // A service has none, and neither has what Docker's daemon starts.
        None => !is_older && !has_more,
        Some(_) if claims_to_be_session_process(case) && !case.is_in_pid_files_session() => manager.is_some(),
        Some(_) => !(has_more && (is_older || Some(login) < managers_login)),
    })
}

fn claims_to_be_session_process(case: Case) -> bool {
    case.jvm_pid() == Some(case.process.pid)
}

/// Its `JVM_PID` or the pid file names a living process that YARN did not start, as a launch script run by hand does.
fn names_false_session_process(case: Case) -> Fact<bool> {
    let (known, context) = (case.known, &case.candidate.context);
    let has_pid_file = case.is_in_pid_files_session();
    let Some(session) = has_pid_file.then_some(case.process.sid).or(case.jvm_pid()) else { return Ok(false) };
    // A younger process with that pid has only inherited the number.
    let leader = known.living(session)?.filter(|&leader| known.process(leader).start <= case.process.start);
    let is_expected = case.builder.with_session(case.container(), Some(session)).is_some();
    let Some(leader) = leader.filter(|_| !is_expected) else { return Ok(false) };
    if leader != case.root() || !known.process(leader).leads_session() {
        return Ok(true);
    }
    if case.waiting_wrapper().is_some() {
        return Ok(false);
    }
    // The session script writes the pid file for whoever runs it, so that proves nothing beside the real launch.
    if older_launch_is_alive(case)? {
        return Ok(true);
    }
    if has_pid_file || case.is_in_yarns_cgroup() {
        return Ok(false);
    }
    case.pid_file()?;
    // YARN's session process writes into its private folder as it starts, which lasts as long as the work dir does.
    Ok(match (context.dates(known, case.id)?.changed, case.mentions().cwd_in(case.id)) {
        (Some(changed), _) => !case.started_by(changed),
        (None, Some(cwd)) if cwd.retired => false,
        (None, Some(cwd)) if cwd.deleted => !case.started_by(known.cwd_state(case.index)?.changed),
        (None, _) => true,
    })
}

fn older_launch_is_alive(case: Case) -> Fact<bool> {
    let is_older = |start| start <= case.process.start;
    if case.launches().and_then(|launches| launches.oldest_leader).is_some_and(is_older) {
        return Ok(true);
    }
    let is_unreadable_older = case.builder.unreadable.iter().any(|&index| is_older(case.known.process(index).start));
    let could_be_hidden = is_unreadable_older || !case.known.facts.unread.is_empty();
    if could_be_hidden { Err(Unreadable) } else { Ok(false) }
}

/// A job can overwrite `JVM_PID`. What has escaped from an earlier launch is older than the current one.
fn names_no_launch(case: Case) -> Fact<bool> {
    if !case.has_jvm_pid() || case.named_launch().is_some() || case.is_in_launchs_session() {
        return Ok(false);
    }
    let is_after_pid_file = case.pid_file().ok().flatten().is_some_and(|(_, written)| !case.started_by(written));
    Ok(is_after_pid_file || older_launch_is_alive(case)?)
}

/// It began after YARN was done with the container, and nothing older vouches for it.
fn started_after_the_end(case: Case) -> Fact<bool> {
    let has_wrapper = case.launches().is_some_and(|all| case.builder.launches[all.current].wrapper.is_some());
    if has_wrapper || case.named_launch().is_some() || case.session_of.is_some() {
        return Ok(false);
    }
    let Some(ended) = ended_at(case)? else { return Ok(false) };
    if case.started_by(ended) {
        return Ok(false);
    }
    // Nobody can enter a deleted folder, so a process that began in one was started by something that was there before.
    let is_deleted = case.mentions().cwd_in(case.id).is_some_and(|cwd| cwd.top && cwd.deleted);
    Ok(!is_deleted || case.started_by(case.known.cwd_state(case.index)?.changed))
}

/// By the NodeManager's log or, if that does not say, by when the pid file left a folder that is still there.
fn ended_at(case: Case) -> Fact<Option<Timestamp>> {
    let (context, removed) = (&case.candidate.context, case.candidate.context.pid_file_removed(case.known, case.id));
    // A container that has any entry from this process's time had not ended before it. Only others need a long search.
    let recent = Log::of(case.host, context, case.id, case.known.started(case.index));
    let log = match recent {
        Ok(log) if log.last_state().is_none() => {
            Log::of(case.host, context, case.id, case.id.application().cluster_start())
        }
        _ => recent,
    };
    match log.ok().and_then(Log::ended_at) {
        Some(ended) => Ok(Some(ended)),
        None => removed,
    }
}

/// A launcher has forwarded the variables of a container that ran on another worker.
fn names_other_node(case: Case) -> Fact<bool> {
    let Some(name) = case.candidate.claim.env.and_then(|env| env.host.as_deref()) else { return Ok(false) };
    let has_only_environment = !case.mentions().is_in_folders_of(case.id) && !case.is_in_launchs_session();
    let names = &case.builder.node_names;
    if !has_only_environment || names.contains(name) {
        return Ok(false);
    }
    if names.is_empty() && !case.known.has_read_all() { Err(Unreadable) } else { Ok(!names.is_empty()) }
}
