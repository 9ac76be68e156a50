//! Abandoned processes that a container may have left, and that nothing ties to one. They are only ever shown.

use std::cmp::Reverse;

use super::host::Host;
use super::launch::Launch;
use super::node_managers::Manager;
use super::process_tree::ProcessTree;
use super::usage::{account, usage};
use crate::assessment::Stray;
use crate::facts::{Kind, Known, ProcessIndex};
use crate::ids::{Pid, Uid};

pub fn find(host: Host, launches: &[Launch]) -> Vec<Stray> {
    let known = host.known;
    if host.managers.verified.is_empty() {
        return Vec::new();
    }
    let mut is_member = vec![false; known.facts.processes.len()];
    for member in launches.iter().flat_map(|launch| &launch.members) {
        is_member[member.process] = true;
    }
    let abandoned = known.facts.indexes().filter(|&index| !is_member[index] && is_abandoned(known, host.tree, index));
    let mut strays: Vec<Stray> =
        known.without_gaps(|| abandoned.filter_map(|it| stray(host, it, &is_member)).collect());
    strays.sort_by_key(|stray| (Reverse(stray.usage.rss_bytes), stray.pid));
    strays
}

/// Its parent is gone, and no person is using it.
pub fn is_abandoned(known: &Known, tree: &ProcessTree, index: ProcessIndex) -> bool {
    let process = known.process(index);
    let Some(parent) = tree.parent(index).map(|parent| known.process(parent)) else { return false };
    // Only a session's leader can have been started from another session. Any other has been adopted by a subreaper.
    let is_adopted =
        parent.pid == Pid::INIT || parent.name == "systemd" || (tree.is_detached(index) && !process.leads_session());
    is_adopted && process.is_alive() && !process.terminal && !tree.is_above_terminal(index)
}

fn stray(host: Host, index: ProcessIndex, is_member: &[bool]) -> Option<Stray> {
    let known = host.known;
    let uid = known.uid(index).ok()?;
    let mut managers = host.managers.verified.iter().filter(|manager| runs_jobs_as(known, manager, uid)).peekable();
    managers.peek()?;
    let family = with_descendants(host.tree, index, is_member);
    if family.iter().any(|&relative| has_other_purpose(host, relative)) {
        return None;
    }
    let why = managers.find_map(|manager| why(known, manager, index, uid))?;
    Some(Stray {
        pid: known.process(index).pid,
        command: known.command(index).map_or_else(|_| "?".into(), |command| command.label.clone()),
        run_as: account(known, index),
        why: why.into(),
        usage: usage(known, family),
    })
}

fn runs_jobs_as(known: &Known, manager: &Manager, uid: Uid) -> bool {
    if uid == manager.uid {
        return true;
    }
    // Only LinuxContainerExecutor has other accounts, and it refuses root.
    let Some(local_user) = manager.config.ok().and_then(|config| config.local_user.as_deref()) else { return false };
    if uid == Uid::ROOT {
        return false;
    }
    let Some(name) = known.user_name(uid) else { return false };
    // The folder that it gives to a submitter outlasts the submitter's applications.
    let owns_user_dir = |&disk| known.user_dir_owner(disk, name) == Ok(Some(uid));
    **name == *local_user || manager.owned.first().is_some_and(owns_user_dir)
}

/// `None` if the systemd service that it is in, or is not in, shows that this NodeManager did not start it.
fn why(known: &Known, manager: &Manager, index: ProcessIndex, uid: Uid) -> Option<String> {
    let (service, managers_service) = (known.service(index), known.service(manager.process));
    let (service, managers_service) = (service.ok()?, managers_service.ok()?);
    let whose = if uid == manager.uid { "the NodeManager's account" } else { "an account that jobs run as" };
    match service {
        _ if service != managers_service => None,
        Some(unit) => {
            Some(format!("Its parent is gone, it has {whose}, and it is in the NodeManager's cgroup, {unit}."))
        }
        // Most of a host's daemons are root's, so that account alone says nothing.
        None if uid == Uid::ROOT => None,
        None => Some(format!("Its parent is gone, and it has {whose}.")),
    }
}

fn has_other_purpose(host: Host, index: ProcessIndex) -> bool {
    let known = host.known;
    let is_hadoops = |kind: &Kind| kind.is_hadoop_daemon() || matches!(kind, Kind::Localizer { .. });
    known.process(index).pid == known.facts.observer
        || host.managers.index_of(index).is_some()
        || (known.process(index).name == "java" && known.kind(index).is_ok_and(is_hadoops))
}

fn with_descendants(tree: &ProcessTree, root: ProcessIndex, is_member: &[bool]) -> Vec<ProcessIndex> {
    let (mut family, mut pending) = (Vec::new(), vec![root]);
    while let Some(index) = pending.pop() {
        family.push(index);
        pending.extend(tree.children(index).filter(|&child| !is_member[child]));
    }
    family
}
