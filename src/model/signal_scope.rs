//! Which members may be signalled, and how.

use std::path::PathBuf;

use rustc_hash::{FxHashMap, FxHashSet};

use super::host::Host;
use super::launch::{Launch, Member};
use crate::assessment::{Protection, SignalScope};
use crate::facts::{Kind, ProcessIndex};
use crate::ids::{ContainerId, Pgid};

pub struct SignalScopes<'a> {
    host: Host<'a>,
    observers: FxHashSet<ProcessIndex>,
    /// Groups whose every living process is an ordinary member of one launch.
    whole_groups: FxHashSet<Pgid>,
    launches_of: FxHashMap<ContainerId, usize>,
}

impl<'a> SignalScopes<'a> {
    pub fn new<'b>(host: Host<'a>, launches: impl Iterator<Item = &'b Launch<'b>>) -> SignalScopes<'a> {
        let (known, facts) = (host.known, host.known.facts);
        let observer = facts.index_of(facts.observer).into_iter();
        let observers = observer.flat_map(|index| host.tree.ancestors(index).chain([index])).collect();
        let mut this =
            SignalScopes { host, observers, whole_groups: FxHashSet::default(), launches_of: FxHashMap::default() };

        let sees_all = facts.unread.is_empty() && !facts.others_hidden;
        let mut sizes: FxHashMap<Pgid, usize> = FxHashMap::default();
        for process in facts.processes.iter().filter(|process| process.is_alive()) {
            *sizes.entry(process.pgid).or_default() += 1;
        }
        for launch in launches {
            *this.launches_of.entry(launch.id).or_default() += 1;
            let mut held: FxHashMap<Pgid, usize> = FxHashMap::default();
            // A wrapper's group is the NodeManager's, however empty it looks.
            for member in launch.members.iter().filter(|it| it.is_proven() && !launch.is_supervisor(known, it.process))
            {
                if !this.observers.contains(&member.process) {
                    *held.entry(known.process(member.process).pgid).or_default() += 1;
                }
            }
            // killpg(1) is kill(-1), and group 0 stands for one that began outside this namespace.
            let whole =
                held.into_iter().filter(|(pgid, count)| pgid.0 > 1 && sizes.get(pgid) == Some(count) && sees_all);
            this.whole_groups.extend(whole.map(|(pgid, _)| pgid));
        }
        this
    }

    /// Init and the verified NodeManagers need no protection: they are never members.
    pub fn of(&self, member: &Member, is_launch_weak: bool) -> SignalScope {
        let known = self.host.known;
        let process = known.process(member.process);
        match member.is_proven() {
            _ if self.observers.contains(&member.process) => SignalScope::Never(Protection::Observer),
            true if self.whole_groups.contains(&process.pgid) => SignalScope::Group,
            true => SignalScope::Alone,
            false if !is_launch_weak => SignalScope::Never(Protection::WeakMatch),
            false if process.terminal => SignalScope::Never(Protection::Terminal),
            false => match known.kind(member.process) {
                Ok(Kind::NodeManager) | Err(_) => SignalScope::Never(Protection::NodeManager),
                Ok(_) => SignalScope::Alone,
            },
        }
    }

    /// A relaunch shares the cgroup, so it is one launch's own only when there is no other.
    pub fn own_cgroup(&self, launch: &Launch) -> Option<PathBuf> {
        let has_observer = launch.members.iter().any(|member| self.observers.contains(&member.process));
        if self.launches_of[&launch.id] > 1 || has_observer || launch.is_weak() {
            return None;
        }
        let mut cgroups = launch.core().filter_map(|index| self.host.known.places(index).ok()?.cgroup.as_ref());
        cgroups.find(|cgroup| cgroup.id == launch.id)?.folder.clone()
    }
}
