//! What is too costly to read of every container on every scan, and how it enters a report.

use super::{Container, Holds, LaunchKey, Process, Report, Role, Sign, Summary};
use crate::ids::Identity;

/// A process smaller than this cannot make a container's size wrong by much.
const LARGE_BYTES: u64 = 16 << 20;

/// One closer look at a launch. It can be applied to later reports too.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Footprint {
    pub holds: Option<Holds>,
    pub swap_bytes: Option<u64>,
    /// For each process that was measured, how much of its resident size is the share of other processes.
    pub shared_bytes: Vec<(Identity, u64)>,
}

impl Container {
    pub fn launch_key(&self) -> Option<LaunchKey> {
        self.live.as_ref().map(|live| live.key)
    }

    /// The processes that its figures cover. Weak matches count only where there is nothing else.
    pub fn counted_processes(&self) -> impl Iterator<Item = &Process> + Clone {
        let has_only_weak = self.processes.iter().all(|process| process.sign == Sign::Weak);
        self.processes.iter().filter(move |process| has_only_weak || process.sign != Sign::Weak)
    }

    /// The large processes that may be forks of one another, and so share pages. `swapped` is a process's swap.
    pub fn possible_forks(&self, swapped: impl Fn(&Process) -> u64) -> Vec<&Process> {
        let is_large = |process: &&Process| process.usage.rss_bytes + swapped(process) >= LARGE_BYTES;
        let mut large: Vec<&Process> = self.counted_processes().filter(is_large).collect();
        // A lone JVM has no fork, and its heap would be by far the slowest to measure.
        if large.iter().filter(|process| process.role == Role::Jvm).count() == 1 {
            large.retain(|process| process.role != Role::Jvm);
        }
        if large.len() < 2 { Vec::new() } else { large }
    }

    /// What the footprint lacks stays as it was.
    fn apply(&mut self, footprint: &Footprint) {
        self.swap_bytes = footprint.swap_bytes.or(self.swap_bytes);
        if footprint.holds.is_some() {
            self.holds.clone_from(&footprint.holds);
        }
        if footprint.shared_bytes.is_empty() {
            return;
        }
        let shared = |process: &Process| {
            let found = footprint.shared_bytes.iter().find(|(identity, _)| Some(*identity) == process.identity());
            found.map(|&(_, bytes)| bytes)
        };
        let (mut sum, mut largest) = (0, 0);
        for process in self.counted_processes() {
            sum += process.usage.rss_bytes.saturating_sub(shared(process).unwrap_or(0));
            largest = largest.max(process.usage.rss_bytes);
        }
        self.rss_is_upper_bound = self.possible_forks(|_| 0).into_iter().any(|process| shared(process).is_none());
        // Forks that have exited since the measurement have left their share to the others.
        self.usage.rss_bytes = sum.max(largest);
    }

    /// Its resident memory and its swap.
    pub fn cost_bytes(&self) -> u64 {
        self.usage.rss_bytes.saturating_add(self.swap_bytes.unwrap_or(0))
    }
}

impl Report {
    /// Fills in the launches that have a footprint, and corrects the totals.
    pub fn apply<'a>(&mut self, footprint_of: impl Fn(LaunchKey) -> Option<&'a Footprint>) {
        for container in &mut self.containers {
            if let Some(footprint) = container.launch_key().and_then(&footprint_of) {
                container.apply(footprint);
            }
        }
        self.summary.orphaned_rss_bytes = Summary::of(&self.containers).orphaned_rss_bytes;
        if let Some(memory) = &mut self.memory {
            memory.divide(&self.containers);
        }
    }
}
