//! Parent and child links between processes.

use rustc_hash::FxHashMap;

use crate::facts::{Process, ProcessIndex};
use crate::ids::Pid;

pub struct ProcessTree {
    parents: Vec<Option<ProcessIndex>>,
    /// Every child, sorted by parent and then by age.
    children: Vec<ProcessIndex>,
    /// Where each process's children begin in that list, and last its length.
    first_child: Vec<usize>,
    /// A parent comes before its children, even where they started in the same clock tick.
    oldest_first: Vec<ProcessIndex>,
    detached: Vec<bool>,
    /// The detached processes of each session, its leader excepted. Its other processes descend from these.
    reparented: FxHashMap<Pid, Vec<ProcessIndex>>,
    above_terminal: Vec<bool>,
}

impl ProcessTree {
    /// `processes` is sorted by pid.
    pub fn new(processes: &[Process]) -> ProcessTree {
        // A parent younger than its child is a reused pid, met because a scan is not one instant.
        let parent_of = |child: &Process| {
            let parent = processes.binary_search_by_key(&child.ppid, |process| process.pid).ok()?;
            (processes[parent].start <= child.start).then_some(ProcessIndex(parent))
        };
        let mut parents: Vec<Option<ProcessIndex>> = processes.iter().map(parent_of).collect();
        let depths = depths(&mut parents);
        let mut oldest_first: Vec<ProcessIndex> = (0..processes.len()).map(ProcessIndex).collect();
        oldest_first.sort_by_key(|&index| (processes[index].start, depths[index]));

        let mut children: Vec<ProcessIndex> =
            oldest_first.iter().copied().filter(|&it| parents[it].is_some()).collect();
        children.sort_by_key(|&child| parents[child]);
        let mut first_child = vec![0; processes.len() + 1];
        for parent in parents.iter().flatten() {
            first_child[parent.0 + 1] += 1;
        }
        for index in 0..processes.len() {
            first_child[index + 1] += first_child[index];
        }

        let mut reparented: FxHashMap<Pid, Vec<ProcessIndex>> = FxHashMap::default();
        let mut detached = vec![false; processes.len()];
        for &index in &oldest_first {
            let (process, parent) = (&processes[index], parents[index].map(|parent| &processes[parent]));
            detached[index] = parent.is_none_or(|parent| parent.sid != process.sid || parent.pid == Pid::INIT);
            if detached[index] && !process.leads_session() {
                reparented.entry(process.sid).or_default().push(index);
            }
        }
        let mut above_terminal = vec![false; processes.len()];
        for &index in oldest_first.iter().rev() {
            if let Some(parent) = parents[index] {
                above_terminal[parent] |= above_terminal[index] || processes[index].terminal;
            }
        }
        ProcessTree { parents, children, first_child, oldest_first, detached, reparented, above_terminal }
    }

    pub fn parent(&self, index: ProcessIndex) -> Option<ProcessIndex> {
        self.parents[index]
    }

    /// Nearest first, without the process itself.
    pub fn ancestors(&self, index: ProcessIndex) -> impl Iterator<Item = ProcessIndex> {
        std::iter::successors(self.parent(index), |&index| self.parent(index))
    }

    /// Oldest first.
    pub fn children(&self, index: ProcessIndex) -> impl Iterator<Item = ProcessIndex> + Clone {
        self.children[self.first_child[index.0]..self.first_child[index.0 + 1]].iter().copied()
    }

    pub fn oldest_first(&self) -> impl Iterator<Item = ProcessIndex> {
        self.oldest_first.iter().copied()
    }

    /// It opened a session or lost its parent.
    pub fn is_detached(&self, index: ProcessIndex) -> bool {
        self.detached[index]
    }

    /// The processes of a session that have lost their parent, oldest first.
    pub fn reparented_in(&self, session: Pid) -> impl Iterator<Item = ProcessIndex> {
        self.reparented.get(&session).into_iter().flatten().copied()
    }

    /// One of its descendants has a controlling terminal.
    pub fn is_above_terminal(&self, index: ProcessIndex) -> bool {
        self.above_terminal[index]
    }
}

/// How many ancestors each process has. Pid reuse within one clock tick could make a loop, which this cuts.
fn depths(parents: &mut [Option<ProcessIndex>]) -> Vec<usize> {
    let mut depths = vec![0; parents.len()];
    let mut visited_by = vec![None; parents.len()];
    let mut path = Vec::new();
    for walk in (0..parents.len()).map(ProcessIndex) {
        let mut next = Some(walk);
        while let Some(index) = next.filter(|&index| visited_by[index].is_none()) {
            visited_by[index] = Some(walk);
            path.push(index);
            parents[index] = parents[index].filter(|&parent| visited_by[parent] != Some(walk));
            next = parents[index];
        }
        while let Some(index) = path.pop() {
            depths[index] = parents[index].map_or(0, |parent| depths[parent] + 1);
        }
    }
    depths
}
