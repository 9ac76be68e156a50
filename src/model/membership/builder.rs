//! The launches found so far, and the ways to look one up. It holds no rule about who belongs.

use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};

use super::numbering::Numbering;

use crate::assessment::Sign;
use crate::facts::{LaunchIndex, ProcessIndex, Runtime};
use crate::ids::{ContainerId, Pid, StartMs, Uid};
use crate::model::host::Host;
use crate::model::landmarks::Landmarks;
use crate::model::launch::{Launch, Member, PidFileSays, Provenance};
use crate::model::mentions::Mentions;
use crate::model::node_context::{Claim, NodeContext};

/// A container under one NodeManager account. Anyone can run a NodeManager of their own that uses the same ids.
pub type Container = (ContainerId, Option<Uid>);

pub struct LaunchBuilder<'a> {
    pub host: Host<'a>,
    pub launches: Vec<Launch<'a>>,
    pub numbering: Numbering<'a>,
    /// The processes that could not be read, and so could be any container's.
    pub unreadable: BTreeSet<ProcessIndex>,
    /// The containers that those name, each with one of them.
    pub unreadable_ids: FxHashMap<ContainerId, ProcessIndex>,
    /// The `NM_HOST` of the launches that have a real wrapper.
    pub node_names: FxHashSet<&'a str>,
    taken: Vec<bool>,
    containers: FxHashMap<Container, Launches>,
    /// The current launch of each id, under any account.
    by_id: FxHashMap<ContainerId, LaunchIndex>,
    by_session: FxHashMap<(Container, Option<Pid>), LaunchIndex>,
    /// The launches whose session is a guess, because no wrapper, pid file or `JVM_PID` names it.
    guessed: FxHashSet<LaunchIndex>,
    /// A NodeManager's session holds every wrapper and, on a host with no `setsid`, every container.
    shared_sessions: FxHashSet<Pid>,
    visited_sessions: FxHashSet<Pid>,
}

/// A summary, so that thousands of launches of one id cost no more each than one does.
#[derive(Clone, Copy)]
pub struct Launches {
    pub current: LaunchIndex,
    /// When the oldest of their living session processes started.
    pub oldest_leader: Option<StartMs>,
    /// A Docker or runC wrapper whose payload has not been found.
    pub waiting_wrapper: Option<LaunchIndex>,
}

impl<'a> LaunchBuilder<'a> {
    pub fn new(host: Host<'a>, landmarks: &Landmarks) -> LaunchBuilder<'a> {
        let known = host.known;
        let mut taken = vec![false; known.facts.processes.len()];
        let managers = || host.managers.verified.iter().map(|manager| manager.process);
        for index in managers().chain(known.facts.index_of(Pid::INIT)) {
            taken[index] = true;
        }
        let mut numbering = Numbering::new(known);
        numbering.include(landmarks.wrappers.iter().flat_map(|wrapper| host.tree.children(wrapper.process)));
        LaunchBuilder {
            host,
            launches: Vec::new(),
            numbering,
            unreadable: BTreeSet::new(),
            unreadable_ids: FxHashMap::default(),
            node_names: FxHashSet::default(),
            taken,
            containers: FxHashMap::default(),
            by_id: FxHashMap::default(),
            by_session: FxHashMap::default(),
            guessed: FxHashSet::default(),
            shared_sessions: managers().map(|index| known.process(index).sid).chain([Pid(0), Pid::INIT]).collect(),
            visited_sessions: FxHashSet::default(),
        }
    }

    pub fn is_free(&self, process: ProcessIndex) -> bool {
        !self.taken[process]
    }

    pub fn note_unreadable(&mut self, process: ProcessIndex) {
        self.unreadable.insert(process);
        self.unreadable_ids.extend(Mentions::of(self.host.known, process).ids().map(|id| (id, process)));
    }

    pub fn launches_of(&self, container: Container) -> Option<Launches> {
        self.containers.get(&container).copied()
    }

    pub fn current(&self, id: ContainerId) -> Option<LaunchIndex> {
        self.by_id.get(&id).copied()
    }

    pub fn with_session(&self, container: Container, session: Option<Pid>) -> Option<LaunchIndex> {
        self.by_session.get(&(container, session)).copied()
    }

    pub fn is_named_session(&self, launch: LaunchIndex, session: Pid) -> bool {
        self.launches[launch].session == Some(session) && !self.guessed.contains(&launch)
    }

    pub fn is_shared_session(&self, session: Pid) -> bool {
        self.shared_sessions.contains(&session)
    }

    /// True the first time, and never for a session that is no single container's.
    pub fn visit_session(&mut self, session: Pid) -> bool {
        !self.is_shared_session(session) && self.visited_sessions.insert(session)
    }

    pub fn open(&mut self, claim: &Claim<'a>, context: NodeContext, wrapper: Option<Runtime>) -> LaunchIndex {
        let (index, process) = (LaunchIndex(self.launches.len()), self.host.known.process(claim.process));
        if wrapper.is_some() {
            self.shared_sessions.insert(process.sid);
            self.node_names.extend(claim.env.and_then(|env| env.host.as_deref()));
        }
        self.launches.push(Launch {
            id: claim.id,
            user: claim.user,
            env: claim.env,
            context,
            wrapper: wrapper.map(|runtime| (claim.process, runtime)),
            session: None,
            leader: None,
            start: process.start,
            members: Vec::new(),
            pid_file: PidFileSays::Unknown,
            unreadable_relatives: Vec::new(),
        });
        index
    }

    /// Has to follow `open`, and makes the launch one that can be looked up.
    pub fn set_session(&mut self, index: LaunchIndex, session: Option<Pid>, leader: Option<ProcessIndex>) {
        let leader_start = leader.map(|leader| self.host.known.process(leader).start);
        let launch = &mut self.launches[index];
        (launch.session, launch.leader) = (session, leader);
        launch.start = launch.start.min(leader_start.unwrap_or(launch.start));

        let (launches, launch) = (&self.launches, &self.launches[index]);
        let container = (launch.id, launch.context.owner);
        if session.is_some() || launch.wrapper.is_none() {
            self.by_session.insert((container, session), index);
        }
        let newer = |other: LaunchIndex| if launches[other].recency() > launch.recency() { other } else { index };
        self.by_id.entry(launch.id).and_modify(|current| *current = newer(*current)).or_insert(index);
        let first = Launches { current: index, oldest_leader: None, waiting_wrapper: None };
        let all = self.containers.entry(container).or_insert(first);
        all.current = newer(all.current);
        all.oldest_leader = all.oldest_leader.into_iter().chain(leader_start).min();
        if session.is_none() && launch.runtime().is_some_and(Runtime::is_sandbox) {
            all.waiting_wrapper = Some(index);
        } else if all.waiting_wrapper == Some(index) {
            all.waiting_wrapper = None;
        }
    }

    pub fn mark_session_as_guess(&mut self, launch: LaunchIndex) {
        self.guessed.insert(launch);
    }

    /// Takes a process with all that the kernel ties to it: its descendants, and any session that one of them leads.
    pub fn take(&mut self, launch: LaunchIndex, root: ProcessIndex, provenance: Provenance) {
        let (known, tree) = (self.host.known, self.host.tree);
        let mut pending = vec![(root, provenance)];
        while let Some((index, provenance)) = pending.pop() {
            let process = known.process(index);
            let is_proven = matches!(provenance, Provenance::Proven(_));
            if (!is_proven && process.pid == known.facts.observer) || std::mem::replace(&mut self.taken[index], true) {
                continue;
            }
            if process.is_alive() {
                self.launches[launch].members.push(Member { process: index, provenance });
            }
            if is_proven && process.leads_session() && !self.is_shared_session(process.pid) {
                pending.extend(tree.reparented_in(process.pid).map(|it| (it, Provenance::Proven(Sign::Session))));
            }
            let inherited = if is_proven { Provenance::Proven(Sign::Descent) } else { provenance };
            pending.extend(tree.children(index).map(|child| (child, inherited)));
        }
    }

    /// `says` compares a launch with its pid file, which can be done only now that all of them are known.
    pub fn finish(mut self, says: fn(&Self, &Launch) -> PidFileSays) -> Vec<Launch<'a>> {
        let known = self.host.known;
        // One of each kind is enough to make the point, however many there are.
        let mut by_session: FxHashMap<Pid, ProcessIndex> =
            self.unreadable.iter().map(|&it| (known.process(it).sid, it)).collect();
        by_session.retain(|&session, _| !self.is_shared_session(session));
        for index in (0..self.launches.len()).map(LaunchIndex) {
            let launch = &self.launches[index];
            let in_its_sessions = launch.core().filter_map(|member| by_session.get(&known.process(member).sid));
            let relatives: BTreeSet<ProcessIndex> =
                in_its_sessions.chain(self.unreadable_ids.get(&launch.id)).copied().collect();
            self.launches[index].unreadable_relatives = relatives.into_iter().collect();
            self.launches[index].pid_file = says(&self, &self.launches[index]);
            self.launches[index].members.sort_by_key(|member| (known.process(member.process).start, member.process));
        }
        self.launches.retain(|launch| !launch.members.is_empty());
        self.launches
    }
}
