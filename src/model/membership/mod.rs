//! Sorting processes into launches.
//!
//! The signs are applied strongest first, each to all claims, and a process stays with the first launch that takes it.

mod provenance;
mod signs;

use rustc_hash::FxHashMap;

use super::CLOCK_SLACK;
use super::claims::Claim;
use super::launch::{Launch, Member, PidFileSays};
use super::node_context::NodeContext;
use super::numbering::Numbering;
use super::process_tree::ProcessTree;
use crate::assessment::Sign;
use crate::facts::{Facts, PidFile, Process};
use crate::ids::{ContainerId, Pid, Uid};

/// `contexts` has one entry for each claim.
pub fn launches(facts: &Facts, tree: &ProcessTree, claims: &[Claim], contexts: &[NodeContext]) -> Vec<Launch> {
    let mut builder = LaunchBuilder::new(facts, tree);
    let signs = [
        LaunchBuilder::by_wrapper,
        LaunchBuilder::by_pid_file,
        LaunchBuilder::by_environment,
        LaunchBuilder::by_cgroup,
        LaunchBuilder::by_resemblance,
    ];
    for sign in signs {
        for (claim, context) in claims.iter().zip(contexts) {
            if !builder.taken[claim.process] {
                sign(&mut builder, Candidate { facts, process: &facts.processes[claim.process], claim, context });
            }
        }
    }
    builder.finish()
}

/// A claim with all that is needed to test it.
#[derive(Clone, Copy)]
struct Candidate<'a> {
    facts: &'a Facts,
    process: &'a Process,
    claim: &'a Claim,
    context: &'a NodeContext,
}

struct LaunchBuilder<'a> {
    facts: &'a Facts,
    tree: &'a ProcessTree,
    numbering: Numbering,
    launches: Vec<Launch>,
    by_id: FxHashMap<ContainerId, Vec<usize>>,
    /// The detached processes of each session, its leader excepted. The others follow by descent.
    strays: FxHashMap<Pid, Vec<usize>>,
    above_terminal: Vec<bool>,
    taken: Vec<bool>,
    /// Launches, each with a process in its session that no sign may tie to it.
    doubtful: Vec<(usize, usize)>,
}

impl<'a> LaunchBuilder<'a> {
    fn new(facts: &'a Facts, tree: &'a ProcessTree) -> LaunchBuilder<'a> {
        let mut strays: FxHashMap<Pid, Vec<usize>> = FxHashMap::default();
        let mut taken = vec![false; facts.processes.len()];
        for (index, process) in facts.processes.iter().enumerate() {
            if tree.is_detached(index) && !process.leads_session() {
                strays.entry(process.sid).or_default().push(index);
            }
            taken[index] =
                process.pid == Pid::INIT || facts.node_managers.iter().any(|manager| manager.pid == process.pid);
        }
        let above_terminal = tree.above(|index| facts.processes[index].terminal);
        let numbering = Numbering::new(facts);
        LaunchBuilder {
            facts,
            tree,
            numbering,
            launches: Vec::new(),
            by_id: FxHashMap::default(),
            strays,
            above_terminal,
            taken,
            doubtful: Vec::new(),
        }
    }

    fn with_id(&self, id: ContainerId) -> impl Iterator<Item = usize> {
        self.by_id.get(&id).into_iter().flatten().copied()
    }

    /// The launches that the candidate could be part of: the same id under the same NodeManager user.
    fn kin(&self, who: Candidate) -> impl Iterator<Item = usize> {
        self.with_id(who.claim.id).filter(move |&launch| self.launches[launch].context.owner == who.context.owner)
    }

    fn kin_with_session(&self, who: Candidate, session: Pid) -> Option<usize> {
        self.kin(who).find(|&launch| self.launches[launch].session == Some(session))
    }

    fn open(&mut self, who: Candidate, session: Option<Pid>, leader: Option<usize>) -> usize {
        self.by_id.entry(who.claim.id).or_default().push(self.launches.len());
        self.launches.push(Launch {
            id: who.claim.id,
            user: who.claim.user.clone(),
            context: who.context.clone(),
            wrapper: None,
            session,
            leader,
            start: leader.map_or(who.process.start, |leader| who.process.start.min(self.facts.processes[leader].start)),
            members: Vec::new(),
            pid_file: PidFileSays::Unknown,
        });
        self.launches.len() - 1
    }

    /// Takes a process and everything that follows from it: its descendants, and any session that one of them leads.
    fn take(&mut self, launch: usize, index: usize, sign: Sign) {
        let mut pending = vec![(index, sign)];
        while let Some((index, sign)) = pending.pop() {
            let process = &self.facts.processes[index];
            if (sign == Sign::Weak && process.terminal) || std::mem::replace(&mut self.taken[index], true) {
                continue;
            }
            if process.is_alive() {
                self.launches[launch].members.push(Member { process: index, sign });
            }
            if process.leads_session() && !matches!(sign, Sign::Weak | Sign::Wrapper) {
                pending
                    .extend(self.strays.get(&process.pid).into_iter().flatten().map(|&stray| (stray, Sign::Session)));
            }
            let inherited = if sign == Sign::Weak { Sign::Weak } else { Sign::Descent };
            pending.extend(self.tree.children(index).map(|child| (child, inherited)));
        }
    }

    /// Takes the candidate, and its session too if that is the launch's own.
    ///
    /// A dead leader's number may since have gone to another session, so it takes a member inside to vouch for it.
    fn take_with_session(&mut self, launch: usize, who: Candidate, sign: Sign) {
        self.take(launch, who.claim.process, sign);
        if self.launches[launch].session != Some(who.process.sid) {
            return;
        }
        // A tenant could be standing in a daemon's session, and must not be able to vouch for its other processes.
        let speaks_for_all =
            who.process.uid == who.context.owner && who.context.owner.is_some_and(Uid::is_system_account);
        for stray in self.strays.get(&who.process.sid).cloned().unwrap_or_default() {
            let process = &self.facts.processes[stray];
            if !process.terminal && (speaks_for_all || process.uid == who.process.uid) {
                self.take(launch, stray, Sign::Session);
            } else {
                self.doubtful.push((launch, stray));
            }
        }
    }

    fn living(&self, pid: Pid) -> Option<usize> {
        self.facts.index_of(pid).filter(|&index| self.facts.processes[index].is_alive())
    }

    fn finish(mut self) -> Vec<Launch> {
        for (launch, stray) in std::mem::take(&mut self.doubtful) {
            self.take(launch, stray, Sign::Weak);
        }
        for index in 0..self.launches.len() {
            self.launches[index].pid_file = self.read_pid_file(&self.launches[index]);
            self.launches[index]
                .members
                .sort_by_key(|member| (self.facts.processes[member.process].start, member.process));
        }
        self.launches.retain(|launch| !launch.members.is_empty());
        self.launches
    }

    fn read_pid_file(&self, launch: &Launch) -> PidFileSays {
        let (pid, written) = match launch.context.pid_file(self.facts, launch.id) {
            PidFile::Names { pid, written } => (pid, written),
            PidFile::Garbage => return PidFileSays::Unusable,
            PidFile::Absent => return PidFileSays::Gone,
            PidFile::Unknown => return PidFileSays::Unknown,
        };
        let Some(pid) = self.numbering.translate(launch.context.pid_namespace, pid) else {
            return PidFileSays::Unknown;
        };
        let is_successor = |other: &Launch| {
            other.session == Some(pid)
                && other.context.owner == launch.context.owner
                && other.start >= launch.start
                && !other.is_weak()
                // Beside a living session process, only a launch that the NodeManager is seen to have made counts.
                && (launch.leader.is_none() || other.wrapper.is_some())
        };
        if launch.session == Some(pid) {
            PidFileSays::ThisLaunch
        } else if written + CLOCK_SLACK > self.facts.time_of(launch.start)
            && self.with_id(launch.id).any(|other| is_successor(&self.launches[other]))
        {
            PidFileSays::Superseded { by: pid, at: written }
        } else {
            PidFileSays::Unusable
        }
    }
}
