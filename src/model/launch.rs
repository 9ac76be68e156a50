//! The unit of judgement: one container id with one session process.

use jiff::Timestamp;

use super::host::Host;
use super::node_context::NodeContext;
use crate::assessment::{Doubt, Sign};
use crate::facts::{JobEnv, Known, ProcessIndex, Runtime};
use crate::ids::{ContainerId, Identity, LaunchKey, Pid, StartMs};

#[derive(Clone, Debug)]
pub struct Launch<'a> {
    pub id: ContainerId,
    pub user: Option<&'a str>,
    /// The environment of the process that revealed it, or of its wrapper's child.
    pub env: Option<&'a JobEnv>,
    pub context: NodeContext,
    pub wrapper: Option<(ProcessIndex, Runtime)>,
    /// The session process's pid, alive or not.
    pub session: Option<Pid>,
    /// The session process, if it is alive.
    pub leader: Option<ProcessIndex>,
    /// When its oldest known process started.
    pub start: StartMs,
    /// The living ones, oldest first.
    pub members: Vec<Member>,
    pub pid_file: PidFileSays,
    /// Processes that could not be read, and that name this container or share a session with a member. One of them may
    /// be its session process, or a member that a running container uses.
    pub unreadable_relatives: Vec<ProcessIndex>,
}

#[derive(Clone, Copy, Debug)]
pub struct Member {
    pub process: ProcessIndex,
    pub provenance: Provenance,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Provenance {
    Proven(Sign),
    Doubted(Doubt),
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

impl Member {
    pub fn is_proven(&self) -> bool {
        matches!(self.provenance, Provenance::Proven(_))
    }
}

impl Launch<'_> {
    pub fn key(&self, known: &Known) -> LaunchKey {
        let lone_wrapper = self.wrapper_process().filter(|_| self.session.is_none()).map(|it| known.process(it).pid);
        LaunchKey { id: self.id, owner: self.context.owner, session: self.session, lone_wrapper }
    }

    /// Among the launches of one id, the current one has the greatest.
    pub fn recency(&self) -> impl Ord + use<> {
        (self.wrapper.is_some(), self.start)
    }

    pub fn is_weak(&self) -> bool {
        !self.members.iter().any(Member::is_proven)
    }

    /// The processes that the verdict is about: the proven members, or the weak matches where there are no others.
    pub fn core(&self) -> impl Iterator<Item = ProcessIndex> + Clone {
        let is_weak = self.is_weak();
        self.members.iter().filter(move |member| is_weak || member.is_proven()).map(|member| member.process)
    }

    pub fn identities(&self, known: &Known) -> impl Iterator<Item = Identity> {
        self.core().map(|index| known.process(index).identity())
    }

    pub fn wrapper_process(&self) -> Option<ProcessIndex> {
        self.wrapper.map(|(process, _)| process)
    }

    pub fn runtime(&self) -> Option<Runtime> {
        self.wrapper.map(|(_, runtime)| runtime)
    }

    pub fn is_under_node_manager(&self, host: Host) -> bool {
        let parent = self.wrapper_process().and_then(|wrapper| host.tree.parent(wrapper));
        self.context.node_manager(host).is_some_and(|manager| Some(manager.process) == parent)
    }

    /// The wrapper and, under Docker or runC, the programs that it runs to manage the payload.
    pub fn is_supervisor(&self, known: &Known, process: ProcessIndex) -> bool {
        let Some((wrapper, runtime)) = self.wrapper else { return false };
        process == wrapper || (runtime.is_sandbox() && known.process(process).sid == known.process(wrapper).sid)
    }
}
