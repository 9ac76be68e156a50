//! What could not be read, wherever that could have changed a verdict.

use std::collections::{BTreeMap, BTreeSet};

use rustix::io::Errno;

use super::host::Host;
use super::judgement::Judgement;
use super::launch::PidFileSays;
use crate::assessment::Control;
use crate::facts::{Failure, Gap, GapCode, ManagerIndex, Rest};
use crate::ids::{ContainerId, Pid};
use crate::text::human;

/// To be called last, when every rule has had its say about what it needs.
pub fn of(host: Host, judgements: &[Judgement], possible_ghosts: &[(ManagerIndex, ContainerId)]) -> Vec<Gap> {
    let mut gaps: Vec<Gap> = of_processes(host).chain(of_node_managers(host)).collect();
    gaps.extend(of_containers(host, judgements, possible_ghosts));
    if host.known.facts.others_hidden {
        let advice = human::rights_advice(host.known.facts.is_root);
        let text = format!("/proc is mounted with hidepid, which hides other users' processes; {advice}");
        gaps.push(Gap::new(GapCode::Hidepid, text));
    }
    gaps.sort();
    gaps.dedup();
    gaps
}

/// One for each kind of failure.
fn of_processes(host: Host) -> impl Iterator<Item = Gap> {
    let unread = host.known.facts.unread.iter().map(|process| (process.pid, process.failure));
    let mut by_kind: BTreeMap<Failure, Vec<Pid>> = BTreeMap::new();
    for (pid, failure) in host.known.failures().into_iter().chain(unread) {
        by_kind.entry(failure).or_default().push(pid);
    }
    by_kind.into_iter().filter_map(move |(failure, pids)| {
        let (count, pids) = (human::count(pids.len(), "process"), human::list(pids));
        Some(match failure {
            Failure::Exited => return None,
            Failure::Denied if host.known.facts.is_root => {
                let advice = human::rights_advice(true);
                Gap::new(
                    GapCode::PermissionDenied,
                    format!("{count} could not be inspected, even by root; {advice}: pid {pids}"),
                )
            }
            Failure::Denied => {
                Gap::new(GapCode::PermissionDenied, format!("{count} could not be inspected; run as root"))
            }
            Failure::Blocked => {
                Gap::new(GapCode::ProcessBlocked, format!("reading {count} did not finish in time: pid {pids}"))
            }
            Failure::Errno(errno) => {
                let error = Errno::from_raw_os_error(errno);
                Gap::new(GapCode::ProcessUnreadable, format!("{count} could not be read: {error}: pid {pids}"))
            }
        })
    })
}

/// A path that only a job names is the job's own affair, until a verdict depends on it.
fn of_node_managers(host: Host) -> Vec<Gap> {
    let known = host.known;
    let mut gaps = Vec::new();
    for manager in &host.managers.verified {
        if let Err(problem) = manager.config {
            let text = format!("the configuration of NodeManager {}: {problem}", known.process(manager.process).pid);
            gaps.push(Gap::new(GapCode::ConfigUnreadable, text));
        }
        for &disk in manager.configured.iter().filter(|&&disk| known.has_stalled(disk)) {
            let text = format!("the local dir {} does not respond", known.facts.disks[disk].path);
            gaps.push(Gap::new(GapCode::LocalDirUnreadable, text));
        }
    }
    gaps
}

fn of_containers(host: Host, judgements: &[Judgement], possible_ghosts: &[(ManagerIndex, ContainerId)]) -> Vec<Gap> {
    let mut unanswered: BTreeMap<ManagerIndex, BTreeSet<ContainerId>> = BTreeMap::new();
    for &(manager, id) in possible_ghosts {
        unanswered.entry(manager).or_default().insert(id);
    }
    let mut unchecked = BTreeSet::new();
    for Judgement { launch, evidence, verdict, .. } in judgements {
        let is_decided = verdict.control == Control::Lost || evidence.answer.is_some();
        if is_decided || evidence.only_weak || !verdict.status.needs_attention() {
            continue;
        }
        if let Some(manager) = evidence.manager.index() {
            unanswered.entry(manager).or_default().insert(launch.id);
        }
        if evidence.pid_file == PidFileSays::Unknown {
            unchecked.insert(launch.id);
        }
    }
    let mut gaps = Vec::new();
    for (manager, ids) in unanswered {
        let process = host.managers.verified[manager].process;
        let why = match host.known.rest(process, false) {
            Rest::Refused(why) | Rest::Silent(why) => why,
            _ => "it gave no answer that counts",
        };
        let (pid, count) = (host.known.process(process).pid, human::count(ids.len(), "container"));
        let log =
            host.known.log_problem(process).map_or("does not settle it".into(), |it| format!("cannot be used: {it}"));
        let text = format!("NodeManager {pid} could not be asked about {count}: {why}. Its log {log}");
        gaps.push(Gap::new(GapCode::NodemanagerUnreachable, text));
    }
    if !unchecked.is_empty() {
        let ids = human::list(unchecked);
        let advice = match (host.known.facts.is_root, host.managers.verified.is_empty()) {
            (false, _) => "run as root",
            (true, false) => "check the local dirs' disks",
            // A process with none of YARN's variables does not say which local dirs there are.
            (true, true) => "start the NodeManager, which knows all the local dirs, and check their disks",
        };
        let text = format!("the pid file of {ids} could not be checked; {advice}");
        gaps.push(Gap::new(GapCode::LocalDirUnreadable, text));
    }
    gaps
}
