//! The evidence about one launch, reduced to what the verdict rules ask.

use std::time::Duration;

use super::CLOCK_SLACK;
use super::host::Host;
use super::launch::{Launch, PidFileSays};
use super::node_context::OwningNodeManager;
use crate::facts::{Answer, Config, Cwd, Fact, ProcessIndex, Runtime, Unreadable, Urgency};

#[derive(Clone, Debug)]
pub struct LaunchEvidence<'a> {
    pub manager: OwningNodeManager,
    /// It started before its NodeManager did.
    pub is_older_than_manager: bool,
    /// What its own NodeManager said about the id.
    pub answer: Option<&'a Answer>,
    pub pid_file: PidFileSays,
    pub work_dir: WorkDir,
    pub wrapper: Wrapper,
    pub session_alive: bool,
    /// A process with the session's pid exists, and could not be read.
    pub session_unread: bool,
    /// Its session process may be alive after all: nothing names it and a member could be it, or one is unreadable.
    pub may_hold_session: bool,
    /// Every survivor is outside the group that YARN kills.
    pub escaped: bool,
    pub starting: bool,
    pub only_weak: bool,
    /// How long a normal kill can look like a leak, if the NodeManager's delay is known.
    pub kill_window: Option<Duration>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wrapper {
    UnderNodeManager,
    Reparented,
    Gone,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WorkDir {
    Present,
    Deleted,
    /// A NodeManager that started without recovery has moved it away.
    Retired,
    /// It could not be checked, or there was no need.
    Unknown,
}

impl<'a> LaunchEvidence<'a> {
    /// All but the NodeManager's answer.
    pub fn of(host: Host<'a>, launch: &Launch<'a>) -> LaunchEvidence<'a> {
        let known = host.known;
        let manager = launch.context.node_manager(host).map(|manager| known.process(manager.process));
        let mut survivors = launch.core().filter(|&it| !launch.is_supervisor(known, it)).peekable();
        let has_left_group = |it| launch.session.is_none_or(|session| known.process(it).pgid != session.as_group());
        let mut evidence = LaunchEvidence {
            manager: launch.context.manager,
            is_older_than_manager: manager.is_some_and(|manager| launch.start < manager.start),
            answer: None,
            pid_file: launch.pid_file,
            work_dir: WorkDir::Unknown,
            wrapper: match launch.wrapper {
                Some(_) if launch.is_under_node_manager(host) => Wrapper::UnderNodeManager,
                Some(_) => Wrapper::Reparented,
                None => Wrapper::Gone,
            },
            session_alive: launch.leader.is_some(),
            session_unread: launch.session.is_some_and(|session| known.living(session).is_err()),
            may_hold_session: !launch.unreadable_relatives.is_empty()
                || (launch.session.is_none() && launch.core().any(|it| known.process(it).leads_session())),
            escaped: launch.leader.is_none() && survivors.peek().is_some() && survivors.all(has_left_group),
            starting: false,
            only_weak: launch.is_weak(),
            kill_window: launch.context.config(host).and_then(|config| config.kill_delay_ms).map(Config::kill_window),
        };
        if !evidence.is_plainly_healthy() && !evidence.only_weak {
            evidence.work_dir = work_dir(host, launch, evidence.has_whole_chain());
            let has_work_dir = !matches!(evidence.work_dir, WorkDir::Deleted | WorkDir::Retired);
            evidence.starting =
                evidence.wrapper == Wrapper::UnderNodeManager && has_work_dir && is_starting(host, launch);
        }
        evidence
    }

    pub fn ask_node_manager(&mut self, host: Host<'a>, launch: &Launch, is_decided: bool) {
        let Some(manager) = launch.context.node_manager(host).filter(|_| !self.is_plainly_healthy()) else { return };
        let urgency = match (is_decided, self.has_whole_chain()) {
            (true, _) => Urgency::Confirming,
            (false, true) => Urgency::Routine,
            (false, false) => Urgency::Decisive,
        };
        // Some other NodeManager would not know the id either.
        let counts =
            |answer: &&Answer| matches!(self.manager, OwningNodeManager::Known(_)) || **answer != Answer::NotFound;
        self.answer = host.known.answer(manager.process, launch.id, urgency).ok().filter(counts);
    }

    /// Its wrapper and session process live, and the pid file names it.
    pub fn has_whole_chain(&self) -> bool {
        self.wrapper != Wrapper::Gone && self.session_alive && self.pid_file == PidFileSays::ThisLaunch
    }

    /// Nothing that the NodeManager could say is needed.
    pub fn is_plainly_healthy(&self) -> bool {
        self.has_whole_chain() && self.wrapper == Wrapper::UnderNodeManager
    }
}

/// The working directories of its members that are in its own work dir.
pub fn working_directories<'a>(host: Host<'a>, launch: &Launch) -> Vec<(ProcessIndex, &'a Cwd)> {
    let cwd = |index| Some((index, host.known.places(index).ok()?.cwd.as_ref()?));
    launch.core().filter_map(cwd).filter(|(_, cwd)| cwd.place.id == launch.id).collect()
}

fn work_dir(host: Host, launch: &Launch, has_whole_chain: bool) -> WorkDir {
    let on_disk: Fact<bool> = match (launch.context.work_disk, launch.user) {
        (Some(disk), Some(user)) => host.known.has_work_dir(disk, launch.id, user),
        _ => Err(Unreadable),
    };
    // This spares a recovered container the reading of its members.
    if has_whole_chain && on_disk != Ok(false) {
        return if on_disk.is_ok() { WorkDir::Present } else { WorkDir::Unknown };
    }
    let cwds = working_directories(host, launch);
    match on_disk {
        _ if cwds.iter().any(|(_, cwd)| cwd.retired) => WorkDir::Retired,
        Ok(true) => WorkDir::Present,
        Ok(false) => WorkDir::Deleted,
        Err(_) if cwds.iter().any(|(_, cwd)| cwd.top && cwd.deleted) => WorkDir::Deleted,
        Err(_) => WorkDir::Unknown,
    }
}

/// It has not got as far as both its own session and its pid file.
fn is_starting(host: Host, launch: &Launch) -> bool {
    let known = host.known;
    let Some(leader) = launch.leader else { return launch.session.is_none() };
    // An image's pid file is written from outside, some time after the payload has started.
    if launch.runtime().is_some_and(Runtime::is_sandbox) {
        let changed = launch.context.dates(known, launch.id).ok().and_then(|dates| dates.changed);
        return changed.is_some_and(|changed| changed < known.started(leader) + CLOCK_SLACK);
    }
    let has_run_launch_script = || known.job_env(leader).is_ok_and(|env| env.is_some_and(|env| env.jvm_pid.is_some()));
    known.kind(leader).is_ok_and(|kind| kind.is_before_launch())
        || (!known.process(leader).leads_session() && !has_run_launch_script())
}
