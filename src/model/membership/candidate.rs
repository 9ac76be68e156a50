//! A process that names a container, and the questions that both signs and vetoes ask about it.

use jiff::Timestamp;

use super::builder::{Container, LaunchBuilder, Launches};
use super::pid_files;
use crate::facts::recorded::RecordedLaunch;
use crate::facts::{Cgroup, Fact, Known, LaunchIndex, Origin, Parts, Process, ProcessIndex};
use crate::ids::{ContainerId, LaunchKey, Pid, Uid};
use crate::model::CLOCK_SLACK;
use crate::model::host::Host;
use crate::model::mentions::Mentions;
use crate::model::node_context::{Claim, NodeContext};

pub struct Candidate<'a> {
    pub claim: Claim<'a>,
    pub mentions: Mentions<'a>,
    pub context: NodeContext,
    /// The launch that an earlier scan of the same kill proved it a member of.
    pub proven: Option<LaunchKey>,
    /// The launch that the watcher has it in.
    pub recorded: Option<&'a RecordedLaunch>,
    /// The account of the member in whose session it was found.
    pub mate_of: Option<Fact<Uid>>,
}

impl<'a> Candidate<'a> {
    /// `None` if it names no container.
    pub fn of(builder: &LaunchBuilder<'a>, process: ProcessIndex, mentions: Mentions<'a>) -> Option<Candidate<'a>> {
        let known = builder.host.known;
        let proven = known.facts.proven.get(&known.process(process).identity()).copied();
        let recorded = known.recorded_launch(process);
        let id = proven
            .map(|key| key.id)
            .or(recorded.map(|launch| launch.id))
            .or_else(|| likeliest_id(builder, process, mentions))?;
        known.prefetch(process, Parts::UID | Parts::ORIGIN);
        let mut claim = claim(process, id, mentions);
        if let Some(launch) = recorded {
            claim.user = launch.user.as_deref().or(claim.user);
            claim.work_disk = launch.local_dir.as_deref().or(claim.work_disk);
        }
        let mut context = NodeContext::of(builder.host, &claim);
        context.owner = proven.map_or(context.owner, |key| key.owner);
        Some(Candidate { claim, mentions, context, proven, recorded, mate_of: None })
    }

    /// Another process of this one's session, as a candidate for the same container.
    pub fn session_mate(&self, known: &Known, process: ProcessIndex, mentions: Mentions<'a>) -> Candidate<'a> {
        let claim = Claim { user: self.claim.user, ..claim(process, self.claim.id, mentions) };
        let mate_of = Some(known.uid(self.claim.process));
        Candidate { claim, mentions, context: self.context.clone(), proven: None, recorded: None, mate_of }
    }

    pub fn case<'b>(&'b self, builder: &'b LaunchBuilder<'a>, session_of: Option<LaunchIndex>) -> Case<'a, 'b> {
        let (host, index) = (builder.host, self.claim.process);
        let (id, process) = (self.claim.id, host.known.process(index));
        Case { builder, host, known: host.known, candidate: self, index, id, process, session_of }
    }
}

fn claim<'a>(process: ProcessIndex, id: ContainerId, mentions: Mentions<'a>) -> Claim<'a> {
    let env = mentions.env_of(id);
    let (user, work_disk) = match (mentions.place_of(id), env) {
        (Some(place), _) => (place.user.as_deref(), Some(&place.local_dir)),
        (None, Some(env)) => (env.user.as_deref(), env.work_disk.as_ref().or(env.local_dirs.first())),
        (None, None) => (None, None),
    };
    Claim { process, id, user, work_disk: work_disk.map(String::as_str), env, parent: None }
}

/// A process can name several containers, as when a job has forwarded another's variables. The first that applies wins.
fn likeliest_id(builder: &LaunchBuilder, index: ProcessIndex, mentions: Mentions) -> Option<ContainerId> {
    let known = builder.host.known;
    let first = mentions.ids().next()?;
    if mentions.ids().all(|id| id == first) {
        return Some(first);
    }
    // A job cannot leave a cgroup that another account made, nor join a session.
    let is_made_by_another = |cgroup: &&Cgroup| cgroup.owners.first().copied() != known.uid(index).ok();
    let by_cgroup = mentions.cgroup.filter(is_made_by_another).map(|cgroup| cgroup.id);
    let by_session = mentions.env.filter(|env| env.jvm_pid == Some(known.process(index).sid)).map(|env| env.id);
    let has_wrapper = |&id: &ContainerId| builder.current(id).is_some();
    let by_folders = mentions.cwd.map(|cwd| cwd.place.id).filter(|&id| mentions.paths.iter().any(|path| path.0 == id));
    by_cgroup
        .or(by_session)
        .or(mentions.place_ids().chain(mentions.ids()).find(has_wrapper))
        .or(by_folders)
        .or(Some(first))
}

/// A candidate, with all that is needed to test it.
#[derive(Clone, Copy)]
pub struct Case<'a, 'b> {
    pub builder: &'b LaunchBuilder<'a>,
    pub host: Host<'a>,
    pub known: &'a Known<'a>,
    pub candidate: &'b Candidate<'a>,
    pub index: ProcessIndex,
    pub id: ContainerId,
    pub process: &'a Process,
    /// The launch that has a member in its session.
    pub session_of: Option<LaunchIndex>,
}

impl<'a> Case<'a, '_> {
    pub fn mentions(self) -> Mentions<'a> {
        self.candidate.mentions
    }

    pub fn origin(self) -> Fact<&'a Origin> {
        self.known.origin(self.index)
    }

    pub fn container(self) -> Container {
        (self.id, self.candidate.context.owner)
    }

    pub fn launches(self) -> Option<Launches> {
        self.builder.launches_of(self.container())
    }

    pub fn started_by(self, moment: Timestamp) -> bool {
        self.known.started(self.index) < moment + CLOCK_SLACK
    }

    pub fn has_jvm_pid(self) -> bool {
        self.candidate.claim.env.is_some_and(|env| env.jvm_pid.is_some())
    }

    /// Its `JVM_PID` in our own numbering.
    pub fn jvm_pid(self) -> Option<Pid> {
        let jvm_pid = self.candidate.claim.env?.jvm_pid?;
        self.builder.numbering.translate(self.origin().ok()?.pid_namespace(), jvm_pid)
    }

    /// The launch that its `JVM_PID` names, if that has been found.
    pub fn named_launch(self) -> Option<LaunchIndex> {
        self.builder.with_session(self.container(), Some(self.jvm_pid()?))
    }

    pub fn pid_file(self) -> Fact<Option<(Pid, Timestamp)>> {
        pid_files::named(self.builder, &self.candidate.context, self.id)
    }

    /// A file older than the session's leader names an earlier holder of that pid, unless the clock has been set since.
    pub fn is_in_pid_files_session(self) -> bool {
        let Ok(Some((session, written))) = self.pid_file() else { return false };
        let wrote_it = |leader| self.known.started(leader) < written + CLOCK_SLACK || self.jvm_pid() == Some(session);
        session == self.process.sid && self.known.living(session).is_ok_and(|leader| leader.is_none_or(wrote_it))
    }

    /// It is in the session that YARN opened for the launch, as `JVM_PID`, the pid file or a wrapper shows.
    pub fn is_in_launchs_session(self) -> bool {
        let session = self.process.sid;
        self.jvm_pid() == Some(session)
            || self.session_of.is_some_and(|launch| self.builder.is_named_session(launch, session))
            || self.is_in_pid_files_session()
    }

    /// The living session process that the pid file names, if this process can speak for it. Otherwise this process.
    pub fn root(self) -> ProcessIndex {
        let leader = self.known.living(self.process.sid).ok().flatten().filter(|_| self.is_in_pid_files_session());
        let has_same_account = |&leader: &ProcessIndex| self.known.uid(leader) == self.known.uid(self.index);
        leader.filter(|&leader| self.builder.is_free(leader)).filter(has_same_account).unwrap_or(self.index)
    }

    /// A Docker or runC wrapper, older than this process, whose payload has not been found.
    pub fn waiting_wrapper(self) -> Option<LaunchIndex> {
        let launch = self.launches()?.waiting_wrapper?;
        (self.builder.launches[launch].start <= self.process.start).then_some(launch)
    }

    /// A user can name a cgroup after a container too, but only inside a subtree that is their own.
    pub fn is_in_yarns_cgroup(self) -> bool {
        let Some(cgroup) = self.mentions().cgroup.filter(|cgroup| cgroup.id == self.id) else { return false };
        let current = self.builder.current(self.id).map(|launch| &self.builder.launches[launch].context);
        let is_yarn =
            |maker| [Some(&self.candidate.context), current].iter().flatten().any(|it| it.owner == Some(maker));
        cgroup.owners.first().is_none_or(|&maker| maker == Uid::ROOT || is_yarn(maker))
    }
}
