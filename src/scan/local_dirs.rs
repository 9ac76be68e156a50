//! The part of a scan that reads the local dirs.

use crate::assessment::{Gap, GapCode};
use crate::collect::disks::{self, Location, Lookup};
use crate::collect::process_table::ProcessTable;
use crate::collect::timed_reader::TimedReader;
use crate::facts::{Facts, PidFile};
use crate::model::claims::Claim;
use crate::model::node_context::{self, NodeContext};
use crate::model::process_tree::ProcessTree;

/// Fills in `facts.disks`, and returns the context of each claim.
pub fn read(
    facts: &mut Facts,
    tree: &ProcessTree,
    claims: &[Claim],
    table: &ProcessTable,
    timed: &TimedReader,
) -> Vec<NodeContext> {
    let proc = table.proc();
    let locate = |(mounts, path): (Option<_>, &str)| {
        let inside =
            mounts.and_then(|_| tree.oldest_first().find(|&index| facts.processes[index].traces().mounts == mounts));
        Location { mounts, path: path.to_owned(), root: inside.map(|index| proc.path_of(table.task(index), "root")) }
    };
    let locations: Vec<Location> = node_context::wanted_disks(facts, claims).into_iter().map(locate).collect();
    let (disks, mut stalled) = disks::survey(&locations, timed);
    facts.disks = disks;
    let contexts = node_context::contexts(facts, claims);
    let pairs = || claims.iter().zip(&contexts);

    // A wrapper whose child the pid file names is the common case, and needs nothing more.
    let is_wrapper = |facts: &Facts, claim: &Claim| facts.processes[claim.process].kind().is_wrapper();
    let quick = pairs()
        .filter(|(claim, _)| is_wrapper(facts, claim))
        .map(|(claim, context)| lookup(claim, context, false))
        .collect();
    stalled.extend(disks::look_up(&locations, &mut facts.disks, quick, timed));

    let is_settled = |claim: &Claim, context: &NodeContext| {
        let PidFile::Names { pid, .. } = context.pid_file(facts, claim.id) else { return false };
        let mut children = tree.children(claim.process).map(|child| &facts.processes[child]);
        is_wrapper(facts, claim)
            && children
                .any(|child| child.is_alive() && child.traces().nested.map_or(child.pid, |nested| nested.pid) == pid)
    };
    let thorough = pairs()
        .filter(|(claim, context)| !is_settled(claim, context))
        .map(|(claim, context)| lookup(claim, context, true))
        .collect();
    stalled.extend(disks::look_up(&locations, &mut facts.disks, thorough, timed));

    // A path that only a job's environment names is the job's own affair, until a verdict depends on it.
    for path in facts.node_managers.iter().flat_map(|manager| &manager.config).flat_map(|config| &config.local_dirs) {
        if stalled.iter().any(|&disk| locations[disk].path == *path) {
            facts.gaps.push(Gap::new(GapCode::LocalDirUnreadable, format!("the local dir {path} does not respond")));
        }
    }
    contexts
}

fn lookup(claim: &Claim, context: &NodeContext, thorough: bool) -> Lookup {
    Lookup {
        id: claim.id,
        user: claim.user.clone(),
        disks: context.disks.clone(),
        work_disk: context.work_disk,
        thorough,
    }
}
