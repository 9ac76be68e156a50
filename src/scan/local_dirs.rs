//! The part of a scan that reads the local dirs.

use crate::assessment::{Gap, GapCode};
use crate::collect::disks::{self, Location, Lookup};
use crate::collect::guard::Guard;
use crate::collect::table::Table;
use crate::facts::{Facts, PidFile};
use crate::model::claims::Claim;
use crate::model::forest::Forest;
use crate::model::home::{self, Home};

/// Fills in `facts.disks`, and returns the home of each claim.
pub fn read(facts: &mut Facts, forest: &Forest, claims: &[Claim], table: &Table, guard: &Guard) -> Vec<Home> {
    let proc = table.proc();
    let locate = |(mounts, path): (Option<_>, &str)| {
        let inside =
            mounts.and_then(|_| forest.oldest_first().find(|&index| facts.processes[index].traces().mounts == mounts));
        Location { mounts, path: path.to_owned(), root: inside.map(|index| proc.path_of(table.task(index), "root")) }
    };
    let locations: Vec<Location> = home::wanted_disks(facts, claims).into_iter().map(locate).collect();
    let (disks, mut stalled) = disks::survey(&locations, guard);
    facts.disks = disks;
    let homes = home::homes(facts, claims);
    let pairs = || claims.iter().zip(&homes);

    // A wrapper whose child the pid file names is the common case, and needs nothing more.
    let is_wrapper = |facts: &Facts, claim: &Claim| facts.processes[claim.process].kind().is_wrapper();
    let quick =
        pairs().filter(|(claim, _)| is_wrapper(facts, claim)).map(|(claim, home)| lookup(claim, home, false)).collect();
    stalled.extend(disks::look_up(&locations, &mut facts.disks, quick, guard));

    let is_settled = |claim: &Claim, home: &Home| {
        let PidFile::Names { pid, .. } = home.pid_file(facts, claim.id) else { return false };
        let mut children = forest.children(claim.process).map(|child| &facts.processes[child]);
        is_wrapper(facts, claim)
            && children
                .any(|child| child.is_alive() && child.traces().nested.map_or(child.pid, |nested| nested.pid) == pid)
    };
    let thorough = pairs()
        .filter(|(claim, home)| !is_settled(claim, home))
        .map(|(claim, home)| lookup(claim, home, true))
        .collect();
    stalled.extend(disks::look_up(&locations, &mut facts.disks, thorough, guard));

    // A path that only a job's environment names is the job's own affair, until a verdict depends on it.
    for path in facts.node_managers.iter().flat_map(|manager| &manager.config).flat_map(|config| &config.local_dirs) {
        if stalled.iter().any(|&disk| locations[disk].path == *path) {
            facts.gaps.push(Gap::new(GapCode::LocalDirUnreadable, format!("the local dir {path} does not respond")));
        }
    }
    homes
}

fn lookup(claim: &Claim, home: &Home, thorough: bool) -> Lookup {
    Lookup { id: claim.id, user: claim.user.clone(), disks: home.disks.clone(), work_disk: home.work_disk, thorough }
}
