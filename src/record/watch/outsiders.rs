//! Which of the processes that are older than the watcher can be no container's.
//!
//! That a scan did not list one is not enough: a container's daemon that dropped every tie is not listed either.

use std::time::Duration;

use rustc_hash::{FxHashMap, FxHashSet};

use super::probe::{Probe, had_started};
use crate::assessment::Report;
use crate::facts::Process;
use crate::facts::command::is_executor_name;
use crate::ids::{Identity, Pid, StartMs, Uid};
use crate::record::sender::{audit_number, real_uid};

/// What a process gets from its parent, and keeps through setsid, sudo and a new environment.
#[derive(PartialEq, Eq, Hash)]
struct Inheritance {
    audit_session: Option<u32>,
    cgroups: Vec<u8>,
}

/// Within one tick of the clock, pids rise.
type BirthOrder = (StartMs, Pid);

#[derive(Clone, Copy, PartialEq)]
enum Class {
    /// A JVM, an executor, a process that the scan listed, or a descendant of one of these.
    MayBeYarns,
    Outsider {
        session: Pid,
    },
}

/// `began` is when the scan did. It says nothing of younger processes.
pub fn find(probe: &mut Probe, report: &Report, began: Duration) -> Vec<Identity> {
    let members = report.containers.iter().flat_map(|it| &it.processes).filter_map(|process| process.identity());
    let listed: FxHashSet<Identity> =
        members.chain(report.node_managers.iter().filter_map(|it| it.identity())).collect();
    // For each inheritance that YARN could have passed on, the first of its processes that had it.
    let mut yarns: FxHashMap<Inheritance, BirthOrder> = FxHashMap::default();
    // Where a NodeManager runs as root, an earlier one's containers may have left root's processes of any age.
    let is_root = |pid| real_uid(&probe.proc, pid, &mut Vec::new()) == Some(Uid::ROOT);
    let jobs_run_as_root = report.verified_node_managers().any(|manager| is_root(manager.pid));
    for process in &listed {
        if let Some(inheritance) = inheritance(probe, process.pid) {
            let order = if jobs_run_as_root { BirthOrder::default() } else { (process.start, process.pid) };
            yarns.entry(inheritance).and_modify(|first| *first = order.min(*first)).or_insert(order);
        }
    }

    let mut processes = Vec::new();
    probe.each_process(|process| processes.push(process));
    processes.retain(|process| !process.kernel_thread && had_started(process.start, began));
    processes.sort_by_key(|process| (process.start, process.pid));
    let mut classes: FxHashMap<Pid, Class> = FxHashMap::default();
    let mut outsiders = Vec::new();
    for process in &processes {
        // Init adopts orphans, so being its child says nothing.
        let parent = classes.get(&process.ppid).copied().filter(|_| process.ppid != Pid::INIT);
        let has_yarns_name = process.name == "java" || is_executor_name(&process.name);
        if parent == Some(Class::MayBeYarns) || has_yarns_name || listed.contains(&process.identity()) {
            classes.insert(process.pid, Class::MayBeYarns);
            continue;
        }
        let is_outsider = process.pid == Pid::INIT
            || is_own_child_of_outsider(process, parent)
            || is_root_apart_from_yarn(probe, process, &yarns);
        if is_outsider && has_inits_pids(probe, process.pid) {
            classes.insert(process.pid, Class::Outsider { session: process.sid });
            outsiders.push(process.identity());
        }
    }
    outsiders
}

/// An orphan that a subreaper adopted from a container is in a session of that container's, which has no terminal.
fn is_own_child_of_outsider(process: &Process, parent: Option<Class>) -> bool {
    matches!(parent, Some(Class::Outsider { session }) if session == process.sid || process.terminal)
}

/// A job can become root, through sudo or under a NodeManager that runs as root, but it keeps its inheritance.
fn is_root_apart_from_yarn(probe: &mut Probe, process: &Process, yarns: &FxHashMap<Inheritance, BirthOrder>) -> bool {
    if real_uid(&probe.proc, process.pid, &mut probe.buffer) != Some(Uid::ROOT) {
        return false;
    }
    let Some(inheritance) = inheritance(probe, process.pid) else { return false };
    yarns.get(&inheritance).is_none_or(|&first| (process.start, process.pid) < first)
}

/// A process in a PID namespace of its own may be a Docker container's, whatever its uid.
fn has_inits_pids(probe: &Probe, pid: Pid) -> bool {
    let namespace = |pid: Pid| probe.proc.namespace(pid, "pid").ok();
    namespace(pid).is_some_and(|own| Some(own) == namespace(Pid::INIT))
}

fn inheritance(probe: &mut Probe, pid: Pid) -> Option<Inheritance> {
    let audit_session = audit_number(&probe.proc, pid, "sessionid", &mut probe.buffer);
    Some(Inheritance {
        audit_session,
        cgroups: probe.proc.read(pid.into(), "cgroup", &mut probe.buffer).ok()?.to_vec(),
    })
}
