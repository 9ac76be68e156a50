//! The unit of judgement: one container id with one session process.

use jiff::Timestamp;

use super::node_context::NodeContext;
use crate::assessment::{LaunchKey, Sign};
use crate::facts::{Facts, JobEnv, Kind, Process, Runtime};
use crate::ids::{ContainerId, Pid, StartMs};

#[derive(Clone, Debug)]
pub struct Launch {
    pub id: ContainerId,
    pub user: Option<String>,
    pub context: NodeContext,
    pub wrapper: Option<usize>,
    /// The session process's pid, alive or not.
    pub session: Option<Pid>,
    /// The session process, if it is alive.
    pub leader: Option<usize>,
    /// When its oldest known process started.
    pub start: StartMs,
    /// The living ones, oldest first.
    pub members: Vec<Member>,
    pub pid_file: PidFileSays,
}

#[derive(Clone, Copy, Debug)]
pub struct Member {
    pub process: usize,
    pub sign: Sign,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PidFileSays {
    ThisLaunch,
    /// It was written after this launch started, and names another one.
    Superseded {
        by: Pid,
        at: Timestamp,
    },
    /// It holds garbage, or a pid that leads nothing of this launch.
    Unusable,
    Gone,
    Unknown,
}

impl Launch {
    pub fn key(&self, facts: &Facts) -> LaunchKey {
        let lone_wrapper = self.wrapper.filter(|_| self.session.is_none()).map(|wrapper| facts.processes[wrapper].pid);
        LaunchKey { id: self.id, owner: self.context.owner, session: self.session, lone_wrapper }
    }

    /// Among the launches of one id, the current one has the greatest.
    pub fn recency(&self) -> impl Ord + use<> {
        (self.wrapper.is_some(), self.start)
    }

    pub fn is_weak(&self) -> bool {
        self.members.iter().all(|member| member.sign == Sign::Weak)
    }

    /// The processes that the verdict is about: the strong members, or the weak ones where there are no others.
    pub fn core<'a>(&'a self, facts: &'a Facts) -> impl Iterator<Item = &'a Process> + Clone {
        let is_weak = self.is_weak();
        let members = self.members.iter().filter(move |member| is_weak || member.sign != Sign::Weak);
        members.map(|member| &facts.processes[member.process])
    }

    pub fn env<'a>(&'a self, facts: &'a Facts) -> Option<&'a JobEnv> {
        self.core(facts).filter_map(|process| process.env.as_deref()).find(|env| env.id == self.id)
    }

    pub fn runtime(&self, facts: &Facts) -> Option<Runtime> {
        match facts.processes[self.wrapper?].kind() {
            Kind::Wrapper { runtime, .. } => Some(*runtime),
            _ => None,
        }
    }

    pub fn is_under_node_manager(&self, facts: &Facts) -> bool {
        let parent = self.wrapper.map(|wrapper| facts.processes[wrapper].ppid);
        self.context.node_manager(facts).is_some_and(|manager| Some(manager.pid) == parent)
    }
}
