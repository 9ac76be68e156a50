//! Between the table and the store: what is written, when, and what a restarted watcher takes back.

use std::time::Duration;

use rustc_hash::FxHashMap;

use super::family::{Family, FamilyId};
use super::table::Table;
use super::tracked::Descent;
use crate::facts::recorded::{Ancestry, LaunchProcess, Lineage, RecordedSignal};
use crate::ids::{Identity, Pid};

/// Most processes that lose their parent, and most launches that break, are gone within this time.
pub const SETTLING: Duration = Duration::from_millis(40);
/// Beyond these numbers, processes stay unknown.
const MOST_MEMBERS: usize = 100_000;
const MOST_OUTSIDERS: usize = 2_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Urgency {
    None,
    /// A scan could work it out for itself, for now.
    Later,
    Settling,
    /// A scan may have nothing else to go by.
    Now,
}

impl Table {
    pub fn urgency(&mut self, now: Duration) -> Urgency {
        let since = |moment: Duration| if now >= moment + SETTLING { Urgency::Now } else { Urgency::Settling };
        let mut urgency = if self.has_changed { Urgency::Later } else { Urgency::None };
        let mut raise = |to: Urgency| urgency = urgency.max(to);
        let mut unsaved = std::mem::take(&mut self.unsaved);
        for (pid, orphaned) in &mut unsaved {
            let Some(tracked) = self.processes.get(pid).filter(|it| self.is_for_the_store(it.descent)) else {
                continue;
            };
            let has_no_chain = matches!(tracked.descent, Descent::Inferred(_)) || self.parent_of(tracked).is_none();
            raise(if has_no_chain { since(*orphaned.get_or_insert(now)) } else { Urgency::Later });
        }
        self.unsaved = unsaved;
        for family in self.unsettled_launches() {
            raise(family.unsaved_break.map_or(Urgency::None, since));
        }
        urgency
    }

    /// What the store is to hold from now on.
    pub fn take_lineage(&mut self, to_node_managers: &[RecordedSignal]) -> Lineage {
        self.admit_unsaved();
        self.has_changed = false;
        let mut lineage = Lineage { signals: to_node_managers.to_vec(), ..Lineage::default() };
        let mut indexes: FxHashMap<FamilyId, usize> = FxHashMap::default();
        for (&id, family) in &mut self.families {
            let Some(launch) = family.yarns_launch() else { continue };
            indexes.insert(id, lineage.launches.len());
            lineage.launches.push(launch.clone());
            lineage.signals.extend(family.signals.iter().cloned());
            family.unsaved_break = None;
        }
        lineage.signals.sort_by_key(|signal| signal.killed_by.at);

        let mut outsiders = Vec::new();
        for (&pid, tracked) in self.processes.iter().filter(|(_, tracked)| tracked.is_stored) {
            let Some(identity) = tracked.start.map(|start| Identity { pid, start }) else { continue };
            let index = |id| indexes.get(&id).copied();
            match tracked.descent {
                Descent::Seen(id) => lineage.processes.extend(index(id).map(|it| (identity, Ancestry::Launch(it)))),
                Descent::Inferred(id) => {
                    lineage.processes.extend(index(id).map(|it| (identity, Ancestry::Inferred(it))))
                }
                Descent::NoContainer => outsiders.push((identity, Ancestry::NoContainer)),
                Descent::Unknown => {}
            }
        }
        lineage.processes.sort_unstable_by_key(|(identity, _)| identity.start);
        lineage.processes.truncate(MOST_MEMBERS);
        // The newest, since the oldest are the host's own services.
        outsiders.sort_unstable_by_key(|(identity, _)| std::cmp::Reverse(identity.start));
        lineage.processes.extend(outsiders.into_iter().take(MOST_OUTSIDERS));
        lineage.processes.sort_unstable_by_key(|(identity, _)| *identity);
        lineage
    }

    /// Takes back the descent of each process that is still the same one, and returns the signals to NodeManagers.
    pub fn restore(&mut self, lineage: Lineage) -> Vec<RecordedSignal> {
        let (to_launches, to_node_managers): (Vec<_>, _) =
            lineage.signals.into_iter().partition(|signal| signal.container.is_some());
        let mut ids = Vec::new();
        for launch in lineage.launches {
            let targets = [launch.wrapper, launch.session].map(|it| it.and_then(LaunchProcess::identity));
            let signals = to_launches.iter().filter(|signal| targets.contains(&Some(signal.target))).cloned().collect();
            ids.push(self.add(Family { signals, ..Family::of(launch) }));
        }
        for (identity, origin) in lineage.processes {
            let descent = match origin {
                Ancestry::Launch(index) => ids.get(index).copied().map(Descent::Seen),
                Ancestry::Inferred(index) => ids.get(index).copied().map(Descent::Inferred),
                Ancestry::NoContainer => Some(Descent::NoContainer),
            };
            if let Some(descent) = descent.filter(|_| self.find(identity).is_some()) {
                self.set_descent(identity.pid, descent);
            }
        }
        self.families.retain(|_, family| family.living > 0);
        ids.into_iter().for_each(|id| self.assign_roles(id));
        to_node_managers
    }

    fn is_for_the_store(&self, descent: Descent) -> bool {
        match descent.family() {
            Some(id) => self.families.get(&id).and_then(Family::yarns_launch).is_some(),
            None => descent == Descent::NoContainer,
        }
    }

    /// Reads what the store needs of the new processes. Those of a family that may yet prove to be a launch wait.
    fn admit_unsaved(&mut self) {
        let is_ready = |pid: &Pid| self.processes.get(pid).is_some_and(|it| self.is_for_the_store(it.descent));
        let ready: Vec<Pid> = self.unsaved.keys().copied().filter(is_ready).collect();
        self.identify(ready.iter().copied());
        for pid in ready {
            let Some(tracked) = self.processes.get_mut(&pid) else { continue };
            if tracked.start.is_none() {
                self.unsaved.insert(pid, None);
                continue;
            }
            // What a daemon starts in namespaces of its own may be a Docker container's payload.
            tracked.is_stored = tracked.descent != Descent::NoContainer || self.probe.is_on_the_host(pid) == Some(true);
            self.unsaved.remove(&pid);
        }
    }
}
