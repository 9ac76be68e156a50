//! Whether an orphan is also tied to a container that YARN still holds, as a build server that a later job uses is.

use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};

use super::host::Host;
use super::launch::Launch;
use super::mentions::{Mentions, is_examined};
use super::node_context::OwningNodeManager;
use crate::facts::{PidFile, ProcessIndex, Urgency};
use crate::ids::{ContainerId, Pid};

#[derive(Default)]
pub struct Sharing {
    pub in_use_by: Vec<ContainerId>,
    /// Processes that are or may be its own, and whose ties could not be read.
    pub unreadable: Vec<Pid>,
}

/// What is known of all the launches on the host.
pub struct HeldLaunches<'a> {
    host: Host<'a>,
    /// For each id that has a proven launch, whether YARN may still hold one.
    ids: FxHashMap<ContainerId, bool>,
    /// The ids that have weak matches, which could be members that were not read well enough to prove it.
    doubtful: FxHashSet<ContainerId>,
    sessions: FxHashSet<(ContainerId, Pid)>,
    /// The container of each proven member of such a launch.
    members: Vec<Option<ContainerId>>,
    /// Processes that serve a held container, and could be any orphan's for all that could be read.
    unplaced: Vec<Pid>,
}

impl<'a> HeldLaunches<'a> {
    /// Each launch comes with whether YARN has lost it.
    pub fn new<'b>(host: Host<'a>, launches: impl Iterator<Item = (&'b Launch<'b>, bool)> + Clone) -> HeldLaunches<'a> {
        let members = vec![None; host.known.facts.processes.len()];
        let mut held = HeldLaunches {
            host,
            ids: FxHashMap::default(),
            doubtful: FxHashSet::default(),
            sessions: FxHashSet::default(),
            members,
            unplaced: Vec::new(),
        };
        for (launch, is_lost) in launches.clone() {
            if launch.is_weak() {
                held.doubtful.insert(launch.id);
                continue;
            }
            *held.ids.entry(launch.id).or_default() |= !is_lost;
            if !is_lost {
                held.sessions.extend(launch.session.map(|session| (launch.id, session)));
                launch.core().for_each(|index| held.members[index] = Some(launch.id));
            }
        }
        if !host.known.has_read_all() {
            held.unplaced = held.find_unplaced(launches.map(|(launch, _)| launch));
        }
        held
    }

    fn find_unplaced<'b>(&self, launches: impl Iterator<Item = &'b Launch<'b>>) -> Vec<Pid> {
        let (known, tree) = (self.host.known, self.host.tree);
        let (mut proven, mut with_wrapper) = (FxHashSet::default(), FxHashSet::default());
        for launch in launches {
            proven.extend(launch.members.iter().filter(|member| member.is_proven()).map(|member| member.process));
            with_wrapper.extend(launch.wrapper.map(|_| launch.id));
        }
        let names_held = |index| Mentions::of(known, index).ids().any(|id| self.ids.get(&id) == Some(&true));
        let is_unplaced = |&index: &ProcessIndex| {
            let mentions = Mentions::of(known, index);
            // Whatever else it names, one in the folders of a container that has a wrapper is counted as that one's.
            if mentions.complete().is_ok() || mentions.place_ids().any(|id| with_wrapper.contains(&id)) {
                return false;
            }
            let mut family: Vec<ProcessIndex> = tree.reparented_in(known.process(index).sid).chain([index]).collect();
            while let Some(relative) = family.pop() {
                if names_held(relative) {
                    return true;
                }
                family.extend(tree.children(relative).filter(|child| !proven.contains(child)));
            }
            false
        };
        let is_open = |&index: &ProcessIndex| !proven.contains(&index) && self.host.managers.index_of(index).is_none();
        let examined = known.facts.indexes().filter(|&index| is_examined(known, tree, index));
        let unplaced = examined.filter(is_open).filter(is_unplaced).map(|index| known.process(index).pid);
        // Of a process whose `stat` could not be read, nothing is known but its parent.
        let has_held_parent = |ppid| known.facts.index_of(ppid).is_some_and(|parent| self.members[parent].is_some());
        let unread = known.facts.unread.iter().filter(|process| !process.ppid.is_some_and(has_held_parent));
        unplaced.chain(unread.map(|process| process.pid)).collect()
    }

    pub fn sharing(&self, launch: &Launch) -> Sharing {
        let (known, tree) = (self.host.known, self.host.tree);
        let (mut named, mut users, mut unreadable) = (BTreeSet::new(), BTreeSet::new(), Vec::new());
        let own: FxHashSet<ProcessIndex> = launch.core().collect();
        for index in launch.core() {
            let mentions = Mentions::of(known, index);
            named.extend(mentions.ids().filter(|&id| id != launch.id));
            unreadable.extend(mentions.complete().is_err().then_some(known.process(index).pid));
            // A child dies with its parent often enough, and another launch of the same id is another user.
            users.extend(tree.children(index).filter(|child| !own.contains(child)).filter_map(|it| self.members[it]));
            let other_session =
                mentions.env_of(launch.id).and_then(|env| env.jvm_pid).filter(|&it| Some(it) != launch.session);
            users.extend(other_session.filter(|&it| self.sessions.contains(&(launch.id, it))).map(|_| launch.id));
        }
        users.extend(named.into_iter().filter(|&id| self.may_be_held(id, launch)));

        unreadable.extend(launch.unreadable_relatives.iter().map(|&index| known.process(index).pid));
        unreadable.extend(&self.unplaced);
        unreadable.sort_unstable();
        unreadable.dedup();
        Sharing { in_use_by: users.into_iter().collect(), unreadable }
    }

    /// A container with no process to be seen may still be starting, or have only processes that could not be read.
    fn may_be_held(&self, id: ContainerId, named_by: &Launch) -> bool {
        let (known, context) = (self.host.known, &named_by.context);
        if let Some(&is_held) = self.ids.get(&id) {
            return is_held;
        }
        if let OwningNodeManager::Known(manager) = context.manager
            && let Ok(answer) = known.answer(self.host.managers.verified[manager].process, id, Urgency::Decisive)
        {
            return !answer.is_final();
        }
        let sees_all = known.has_read_all() && !self.doubtful.contains(&id);
        !(sees_all && matches!(context.pid_file(known, id), Ok((PidFile::Absent, _))))
    }
}
