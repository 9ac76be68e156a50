//! Parent and child links between processes, by their index in the facts.

use crate::facts::Process;
use crate::ids::Pid;

pub struct ProcessTree {
    parents: Vec<Option<usize>>,
    /// `(parent, child)`, sorted by parent and then by age.
    links: Vec<(usize, usize)>,
    oldest_first: Vec<usize>,
    detached: Vec<bool>,
}

impl ProcessTree {
    /// `processes` is sorted by pid.
    pub fn new(processes: &[Process]) -> ProcessTree {
        let mut oldest_first: Vec<usize> = (0..processes.len()).collect();
        oldest_first.sort_by_key(|&index| processes[index].start);

        // A parent younger than its child is a reused pid, met because a scan is not one instant.
        let mut parents: Vec<Option<usize>> = processes
            .iter()
            .map(|child| {
                let parent = processes.binary_search_by_key(&child.ppid, |process| process.pid).ok()?;
                (processes[parent].start <= child.start).then_some(parent)
            })
            .collect();
        cut_cycles(&mut parents);

        let mut links: Vec<_> = oldest_first.iter().filter_map(|&child| Some((parents[child]?, child))).collect();
        links.sort_by_key(|&(parent, _)| parent);
        let detached = processes
            .iter()
            .zip(&parents)
            .map(|(child, parent)| {
                parent
                    .map(|parent| &processes[parent])
                    .is_none_or(|parent| parent.sid != child.sid || parent.pid == Pid::INIT)
            })
            .collect();
        ProcessTree { parents, links, oldest_first, detached }
    }

    pub fn parent(&self, index: usize) -> Option<usize> {
        self.parents[index]
    }

    /// Nearest first, without the process itself.
    pub fn ancestors(&self, index: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(self.parent(index), |&index| self.parent(index))
    }

    /// Oldest first.
    pub fn children(&self, index: usize) -> impl Iterator<Item = usize> {
        let first = self.links.partition_point(|&(parent, _)| parent < index);
        self.links[first..].iter().take_while(move |&&(parent, _)| parent == index).map(|&(_, child)| child)
    }

    pub fn oldest_first(&self) -> impl Iterator<Item = usize> {
        self.oldest_first.iter().copied()
    }

    /// It opened a session or lost its parent. Every other process shares its parent's fate, and needs no reading.
    pub fn is_detached(&self, index: usize) -> bool {
        self.detached[index]
    }

    /// For each process, whether one of its descendants passes the test.
    pub fn above(&self, test: impl Fn(usize) -> bool) -> Vec<bool> {
        let mut above = vec![false; self.parents.len()];
        for index in (0..above.len()).filter(|&index| test(index)) {
            // It stops at the first that is marked already, and so has marked ancestors.
            self.ancestors(index).find(|&ancestor| std::mem::replace(&mut above[ancestor], true));
        }
        above
    }

    /// For each process, whether one of its ancestors passes the test.
    pub fn below(&self, test: impl Fn(usize) -> bool) -> Vec<bool> {
        let mut below = vec![false; self.parents.len()];
        let mut pending: Vec<usize> = (0..below.len()).filter(|&index| test(index)).collect();
        while let Some(index) = pending.pop() {
            for child in self.children(index) {
                if !std::mem::replace(&mut below[child], true) {
                    pending.push(child);
                }
            }
        }
        below
    }
}

/// Pid reuse within one clock tick could make a loop, and every walk up the tree relies on there being none.
fn cut_cycles(parents: &mut [Option<usize>]) {
    let mut visited_by = vec![None; parents.len()];
    for walk in 0..parents.len() {
        let mut index = walk;
        while visited_by[index].is_none() {
            visited_by[index] = Some(walk);
            match parents[index] {
                Some(parent) if visited_by[parent] == Some(walk) => parents[index] = None,
                Some(parent) => index = parent,
                None => {}
            }
        }
    }
}
