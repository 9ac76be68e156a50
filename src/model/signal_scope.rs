//! Which members may be signalled, and how.

use std::path::PathBuf;

use rustc_hash::{FxHashMap, FxHashSet};

use super::launch::{Launch, Member};
use super::process_tree::ProcessTree;
use crate::assessment::{Protection, Sign, SignalScope};
use crate::facts::{Facts, Kind};
use crate::ids::{ContainerId, Pgid};

pub struct SignalScopes<'a> {
    facts: &'a Facts,
    observers: FxHashSet<usize>,
    /// Groups whose every living process is an ordinary member of one launch.
    whole_groups: FxHashSet<Pgid>,
    launches_of: FxHashMap<ContainerId, usize>,
}

impl<'a> SignalScopes<'a> {
    pub fn new(facts: &'a Facts, tree: &ProcessTree, launches: &[Launch]) -> SignalScopes<'a> {
        let observer = facts.index_of(facts.observer).into_iter();
        let observers = observer.flat_map(|index| tree.ancestors(index).chain([index])).collect();
        let mut this =
            SignalScopes { facts, observers, whole_groups: FxHashSet::default(), launches_of: FxHashMap::default() };

        let sees_all = facts.unread.is_empty() && !facts.others_hidden;
        let mut sizes: FxHashMap<Pgid, usize> = FxHashMap::default();
        for process in facts.processes.iter().filter(|process| process.is_alive()) {
            *sizes.entry(process.pgid).or_default() += 1;
        }
        let mut held: FxHashMap<Pgid, usize> = FxHashMap::default();
        for launch in launches {
            *this.launches_of.entry(launch.id).or_default() += 1;
            // A wrapper's group is the NodeManager's, however empty it looks.
            for member in launch.members.iter().filter(|member| !matches!(member.sign, Sign::Weak | Sign::Wrapper)) {
                if this.protection(member).is_none() {
                    *held.entry(facts.processes[member.process].pgid).or_default() += 1;
                }
            }
            // killpg(1) is kill(-1), and group 0 stands for one that began outside this namespace.
            let whole = held.drain().filter(|(pgid, count)| pgid.0 > 1 && sizes.get(pgid) == Some(count) && sees_all);
            this.whole_groups.extend(whole.map(|(pgid, _)| pgid));
        }
        this
    }

    pub fn of(&self, member: &Member) -> SignalScope {
        match self.protection(member) {
            Some(protection) => SignalScope::Never(protection),
            None if self.whole_groups.contains(&self.facts.processes[member.process].pgid) => SignalScope::Group,
            None => SignalScope::Alone,
        }
    }

    /// A relaunch shares the cgroup, so it is one launch's own only when there is no other.
    pub fn own_cgroup(&self, launch: &Launch) -> Option<PathBuf> {
        let is_clear =
            self.launches_of[&launch.id] == 1 && launch.members.iter().all(|member| self.protection(member).is_none());
        let mut cgroups = launch.core(self.facts).filter_map(|process| process.traces().cgroup.as_ref());
        cgroups.find(|cgroup| is_clear && !launch.is_weak() && cgroup.id == launch.id)?.folder.clone()
    }

    /// Init and the NodeManagers need none: they are never members.
    fn protection(&self, member: &Member) -> Option<Protection> {
        if self.observers.contains(&member.process) {
            Some(Protection::Observer)
        } else {
            let looks_like_one = *self.facts.processes[member.process].kind() == Kind::NodeManager;
            (looks_like_one && member.sign == Sign::Weak).then_some(Protection::NodeManager)
        }
    }
}
