//! Every living process and where it comes from, kept up to date by forks, execs and exits.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::time::Duration;

use rustc_hash::FxHashMap;

use super::family::{Family, FamilyId};
use super::probe::{Arguments, Probe, Stat, had_started};
use super::tracked::{Descent, Threads, Tracked, USER_CHANGERS};
use crate::facts::SignalTarget;
use crate::facts::command::{is_executor_name, is_shell};
use crate::facts::recorded::LaunchProcess;
use crate::ids::{Identity, Pid};
use crate::record::boot;

pub struct Table {
    pub probe: Probe,
    pub processes: FxHashMap<Pid, Tracked>,
    pub families: BTreeMap<FamilyId, Family>,
    /// The families that may want a scan or a save, so that a round need not go through all the others.
    pub unsettled: BTreeSet<FamilyId>,
    /// Processes that the store is still to get, each with the moment when it was noticed to have lost its parent.
    pub unsaved: FxHashMap<Pid, Option<Duration>>,
    /// The store has something that is out of date.
    pub has_changed: bool,
    /// A NodeManager has exited since the last scan began.
    pub has_lost_node_manager: bool,
    /// A wrapper has appeared under a JVM that no scan has listed as a NodeManager.
    pub may_have_new_node_manager: bool,
    /// Leaks whose last process was seen to exit, and when.
    pub ended: Vec<(Family, Duration)>,
    unread_founders: Vec<Pid>,
    next_family: u64,
}

impl Table {
    pub fn new(probe: Probe) -> Table {
        Table {
            probe,
            processes: FxHashMap::default(),
            families: BTreeMap::new(),
            unsettled: BTreeSet::new(),
            unsaved: FxHashMap::default(),
            has_changed: false,
            has_lost_node_manager: false,
            may_have_new_node_manager: false,
            ended: Vec::new(),
            unread_founders: Vec::new(),
            next_family: 0,
        }
    }

    /// Starts again from /proc after a time without records. Only a process that lived through it keeps its descent.
    pub fn list_again(&mut self) {
        let mut earlier = std::mem::take(&mut self.processes);
        self.probe.each_process(|process| {
            let name: Rc<str> = process.name.into();
            let mut tracked = match earlier.remove(&process.pid) {
                Some(tracked) if had_started(process.start, tracked.known_at) => tracked,
                _ => Tracked::new(process.ppid, boot::uptime(), name.clone()),
            };
            (tracked.start, tracked.threads, tracked.name) = (Some(process.start), Threads::Uncounted, name);
            self.processes.insert(process.pid, tracked);
        });
        self.families.values_mut().for_each(|family| family.living = 0);
        for id in self.processes.values().filter_map(|tracked| tracked.descent.family()) {
            self.families.entry(id).and_modify(|family| family.living += 1);
        }
        self.families.retain(|_, family| family.living > 0);
        self.has_changed = true;
    }

    pub fn fork(&mut self, parent_pid: Pid, pid: Pid, at: Duration) {
        // The listing can hold a process whose fork was still in a ring.
        self.remove(pid, None);
        let is_the_parent = |parent: &&Tracked| parent.start.is_none_or(|start| had_started(start, at));
        let Some(parent) = self.processes.get(&parent_pid).filter(is_the_parent) else {
            self.processes.insert(pid, Tracked::new(parent_pid, at, "".into()).counted());
            return;
        };
        let mut child = Tracked::new(parent_pid, at, parent.name.clone()).counted();
        let (mut descent, parents_role) = (parent.descent, parent.role);
        let is_in_launch = self.family_of(parent_pid).is_some_and(|family| family.launch.is_some());
        let is_node_manager = parents_role == Some(SignalTarget::Nodemanager);
        // Any JVM may turn out to be a NodeManager, so its children never count as no container's.
        if is_node_manager || (&*parent.name == "java" && !is_in_launch) {
            let jvm = self.identity(parent_pid);
            descent = Descent::Seen(self.add(Family { jvm, is_yarns: is_node_manager, ..Family::default() }));
            child.is_founder = true;
        } else if parents_role == Some(SignalTarget::Wrapper)
            && let Some(family) = descent.family().and_then(|id| self.families.get_mut(&id))
            && family.expects_session()
            && let Some(launch) = &mut family.launch
        {
            (child.start, child.role) = (self.probe.start(pid, at), Some(SignalTarget::Session));
            launch.session = Some(LaunchProcess { pid, start: child.start, exited: None });
        }
        self.processes.insert(pid, child);
        self.set_descent(pid, descent);
    }

    pub fn new_thread(&mut self, pid: Pid) {
        if let Some(Tracked { threads: Threads::Counted(count), .. }) = self.processes.get_mut(&pid) {
            *count += 1;
        }
    }

    pub fn exec(&mut self, pid: Pid, name: &str) {
        let Some(tracked) = self.processes.get_mut(&pid) else { return };
        tracked.name = name.into();
        tracked.changes_user |= USER_CHANGERS.contains(&name);
        if is_shell(name) || is_executor_name(name) {
            self.read_founder(pid);
        }
    }

    pub fn exit(&mut self, pid: Pid, is_first_thread: bool, at: Duration) {
        let Some(tracked) = self.processes.get_mut(&pid) else { return };
        // A process goes on after its first thread, for as long as it has another.
        tracked.threads = match tracked.threads {
            Threads::Counted(count) => Threads::Counted(count.saturating_sub(1)),
            Threads::Uncounted if !is_first_thread => Threads::Uncounted,
            _ if self.probe.has_a_thread(pid, tracked.known_at) => Threads::UncountedWithoutFirst,
            _ => Threads::Counted(0),
        };
        if tracked.threads == Threads::Counted(0) {
            self.remove(pid, Some(at));
        }
    }

    /// Returns whether some are still unread.
    pub fn read_founders_again(&mut self) -> bool {
        for pid in std::mem::take(&mut self.unread_founders) {
            self.read_founder(pid);
        }
        !self.unread_founders.is_empty()
    }

    pub fn add(&mut self, family: Family) -> FamilyId {
        self.next_family += 1;
        self.families.insert(FamilyId(self.next_family), family);
        FamilyId(self.next_family)
    }

    pub fn family_of(&self, pid: Pid) -> Option<&Family> {
        self.families.get(&self.processes.get(&pid)?.descent.family()?)
    }

    /// Those of YARN's launches that want a scan or a save.
    pub fn unsettled_launches(&mut self) -> impl Iterator<Item = &Family> {
        let wants_something = |family: &Family| family.look.is_some() || family.unsaved_break.is_some();
        self.unsettled.retain(|id| self.families.get(id).is_some_and(wants_something));
        self.unsettled.iter().map(|id| &self.families[id]).filter(|family| family.yarns_launch().is_some())
    }

    /// Also marks it for the store.
    pub fn set_descent(&mut self, pid: Pid, descent: Descent) {
        let Some(tracked) = self.processes.get_mut(&pid) else { return };
        let earlier = std::mem::replace(&mut tracked.descent, descent);
        self.has_changed |= std::mem::take(&mut tracked.is_stored);
        if let Some(family) = descent.family().and_then(|id| self.families.get_mut(&id)) {
            family.living += 1;
        }
        if descent != Descent::Unknown {
            self.unsaved.insert(pid, None);
        }
        self.leave(earlier);
    }

    pub fn identity(&mut self, pid: Pid) -> Option<Identity> {
        let tracked = self.processes.get_mut(&pid)?;
        tracked.start = tracked.start.or_else(|| self.probe.start(pid, tracked.known_at));
        tracked.start.map(|start| Identity { pid, start })
    }

    /// Reads the start times that are not known yet.
    pub fn identify(&mut self, pids: impl Iterator<Item = Pid>) {
        let pids: Vec<Pid> = pids.filter(|pid| self.processes.get(pid).is_some_and(|it| it.start.is_none())).collect();
        for (pid, stat) in pids.iter().zip(self.probe.stats(&pids)) {
            if let (Some(tracked), Stat::Living(process)) = (self.processes.get_mut(pid), stat) {
                tracked.start = had_started(process.start, tracked.known_at).then_some(process.start);
            }
        }
    }

    /// This very process, if it has been identified.
    pub fn find(&mut self, identity: Identity) -> Option<&mut Tracked> {
        self.processes.get_mut(&identity.pid).filter(|tracked| tracked.start == Some(identity.start))
    }

    pub fn parent_of(&self, child: &Tracked) -> Option<&Tracked> {
        let is_older = |parent: &&Tracked| match parent.start {
            Some(start) => had_started(start, child.known_at),
            None => parent.known_at <= child.known_at,
        };
        self.processes.get(&child.parent).filter(is_older)
    }

    fn read_founder(&mut self, pid: Pid) {
        const PATIENCE: Duration = Duration::from_secs(1);
        let Some(tracked) = self.processes.get_mut(&pid).filter(|tracked| tracked.is_founder) else { return };
        let Some(family) = tracked.descent.family().and_then(|id| self.families.get_mut(&id)) else { return };
        let read = if family.is_yarns { Probe::fresh_arguments } else { Probe::arguments };
        match read(&mut self.probe, pid, tracked.known_at) {
            Arguments::Wrapper(wrapper) => {
                tracked.start = Some(wrapper.start);
                (tracked.role, tracked.is_founder) = (Some(SignalTarget::Wrapper), false);
                family.name(pid, wrapper, tracked.known_at);
                self.may_have_new_node_manager |= !family.is_yarns;
                self.unsettled.extend(tracked.descent.family());
            }
            Arguments::NotYet if boot::uptime() < tracked.known_at + PATIENCE => self.unread_founders.push(pid),
            Arguments::NotYet | Arguments::Other => {}
        }
    }

    /// `exited` is known only where the exit was seen.
    fn remove(&mut self, pid: Pid, exited: Option<Duration>) {
        let Some(tracked) = self.processes.remove(&pid) else { return };
        self.unsaved.remove(&pid);
        self.has_changed |= tracked.is_stored;
        self.has_lost_node_manager |= tracked.role == Some(SignalTarget::Nodemanager);
        if let (Some(role), Some(at)) = (tracked.role, exited)
            && let Some(family) = tracked.descent.family().and_then(|id| self.families.get_mut(&id))
            && let Some(process) = family.process_mut(role)
        {
            process.exited = Some(boot::as_ms(at));
            family.note_break(at);
            self.unsettled.extend(tracked.descent.family());
        }
        let ended_leak = self.leave(tracked.descent).filter(|family| family.is_leak);
        self.ended.extend(ended_leak.zip(exited));
    }

    /// Returns the family if this was its last member.
    fn leave(&mut self, descent: Descent) -> Option<Family> {
        let id = descent.family()?;
        let family = self.families.get_mut(&id)?;
        family.living -= 1;
        if family.living == 0 { self.families.remove(&id) } else { None }
    }
}
