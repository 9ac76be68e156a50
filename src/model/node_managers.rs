//! Which processes are NodeManagers. Any job can run that main class.

use rustc_hash::FxHashSet;

use super::process_tree::ProcessTree;
use crate::facts::{Facts, Kind, Process};
use crate::ids::Pid;

/// The processes that act as a NodeManager and are no part of a container.
///
/// Whose containers each may speak for is settled later, by who owns the local dirs.
pub fn find(facts: &Facts, tree: &ProcessTree) -> Vec<usize> {
    let processes = &facts.processes;
    let below_wrapper = tree.below(|index| processes[index].kind().is_wrapper());
    let below_claimant = tree.below(|index| tree.is_detached(index) && names_a_container(&processes[index]));
    let job_sessions: FxHashSet<Pid> = (processes.iter().zip(&below_wrapper))
        .filter(|&(process, &below)| {
            (below && process.leads_session())
                || process.env.as_ref().is_some_and(|env| env.jvm_pid == Some(process.sid))
        })
        .map(|(process, _)| process.sid)
        .collect();

    let is_node_manager = |index: usize, process: &Process| {
        if !process.kind().is_jvm() || !process.is_alive() || below_wrapper[index] {
            return false;
        }
        // Wrappers outrank a job's environment, which a NodeManager restarted from a debugging shell can inherit.
        // They also reveal a MiniYARNCluster, whose NodeManagers are threads of a JVM with another main class.
        let has_wrappers = tree.children(index).any(|child| processes[child].kind().is_wrapper());
        // Between fork and exec, each child that a NodeManager starts is a copy of it.
        let is_fork = tree.parent(index).is_some_and(|parent| *processes[parent].kind() == Kind::NodeManager);
        let is_job = below_claimant[index] || names_a_container(process) || job_sessions.contains(&process.sid);
        match process.kind() {
            Kind::NodeManager => has_wrappers || !(is_job || is_fork),
            _ => has_wrappers && !is_job,
        }
    };
    (0..processes.len()).filter(|&index| is_node_manager(index, &processes[index])).collect()
}

fn names_a_container(process: &Process) -> bool {
    process.env.is_some() || process.traces().cgroup.is_some()
}
