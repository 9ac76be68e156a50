//! The evidence about one launch, reduced to what the verdict rules ask.

use std::time::Duration;

use super::CLOCK_SLACK;
use super::host::Host;
use super::launch::{Launch, PidFileSays};
use super::node_context::OwningNodeManager;
use super::node_manager_log::Log;
use crate::facts::{Answer, Config, Cwd, Fact, ProcessIndex, Runtime, Unreadable, Urgency};

#[derive(Clone, Debug)]
pub struct LaunchEvidence<'a> {
    pub manager: OwningNodeManager,
    /// It started before its NodeManager did.
    pub is_older_than_manager: bool,
    /// That NodeManager has recovery on, or its configuration is not known.
    pub may_be_recovered: bool,
    /// Its pid file is on a disk that is read-only or no longer configured, where recovery does not look.
    pub is_pid_file_out_of_reach: bool,
    /// What that NodeManager's log says, if there was reason to look.
    pub log: Log<'a>,
    /// The log shows it recovered and its files agree, so the NodeManager was not asked.
    pub is_running_by_log: bool,
    /// The work dir was deleted before the log says that the container ended, so not by the NodeManager.
    pub was_work_dir_deleted_early: bool,
    /// What its own NodeManager said about the id.
    pub answer: Option<&'a Answer>,
    /// The memory that came with that answer.
    pub granted_mb: Option<u64>,
    pub pid_file: PidFileSays,
    pub work_dir: WorkDir,
    pub wrapper: Wrapper,
    pub session_alive: bool,
    /// A process with the session's pid exists, and could not be read.
    pub session_unread: bool,
    /// Nothing names its session process, and one of its members could be that.
    pub may_hold_session: bool,
    /// A process that could not be read may be its wrapper or its session process.
    pub has_unreadable_relative: bool,
    /// Every survivor is outside the group that YARN kills.
    pub escaped: bool,
    pub starting: bool,
    /// Under Docker or runC, only the wrapper and its tools were found. Its payload may have ended, or be out of sight.
    pub has_only_supervisors: bool,
    /// Under Docker or runC, the payload has ended and the wrapper has not finished cleaning up.
    pub is_cleaning_up: bool,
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
        let is_older_than_manager = manager.is_some_and(|manager| launch.start < manager.start);
        let config = launch.context.config(host);
        let mut survivors = launch.core().filter(|&it| !launch.is_supervisor(known, it)).peekable();
        let has_left_group = |it| launch.session.is_none_or(|session| known.process(it).pgid != session.as_group());
        let has_only_supervisors = launch.runtime().is_some_and(Runtime::is_sandbox) && survivors.peek().is_none();
        let mut evidence = LaunchEvidence {
            manager: launch.context.manager,
            is_older_than_manager,
            may_be_recovered: is_older_than_manager && config.is_none_or(|it| it.recovery_enabled || it.may_be_stale),
            is_pid_file_out_of_reach: false,
            log: Log::default(),
            is_running_by_log: false,
            was_work_dir_deleted_early: false,
            answer: None,
            granted_mb: None,
            pid_file: launch.pid_file,
            work_dir: WorkDir::Unknown,
            wrapper: match launch.wrapper {
                Some(_) if launch.is_under_node_manager(host) => Wrapper::UnderNodeManager,
                Some(_) => Wrapper::Reparented,
                None => Wrapper::Gone,
            },
            session_alive: launch.leader.is_some(),
            session_unread: launch.session.is_some_and(|session| known.living(session).is_err()),
            may_hold_session: launch.session.is_none() && launch.core().any(|it| known.process(it).leads_session()),
            has_unreadable_relative: !launch.unreadable_relatives.is_empty(),
            escaped: launch.leader.is_none() && survivors.peek().is_some() && survivors.all(has_left_group),
            starting: false,
            has_only_supervisors,
            is_cleaning_up: has_only_supervisors && launch.session.is_some_and(|it| known.living(it) == Ok(None)),
            only_weak: launch.is_weak(),
            kill_window: config.and_then(|config| config.kill_delay_ms).map(Config::kill_window),
        };
        if !evidence.is_plainly_healthy() && !evidence.only_weak {
            evidence.work_dir = work_dir(host, launch, evidence.has_whole_chain());
            evidence.is_pid_file_out_of_reach = is_older_than_manager && is_pid_file_out_of_reach(host, launch);
            let has_work_dir = !matches!(evidence.work_dir, WorkDir::Deleted | WorkDir::Retired);
            evidence.starting =
                evidence.wrapper == Wrapper::UnderNodeManager && has_work_dir && is_starting(host, launch);
        }
        evidence
    }

    /// Gets the NodeManager's word, where there is any question. `is_decided` says that the files already answer it.
    pub fn ask_node_manager(&mut self, host: Host<'a>, launch: &Launch, is_decided: bool) {
        let known = host.known;
        let Some(manager) = launch.context.node_manager(host).filter(|_| !self.is_plainly_healthy()) else { return };
        let looks_right = self.has_whole_chain() && !self.files_look_wrong();
        // A question would cost a ticket, each minute on every worker, for as long as a recovered container runs.
        let needs_ticket = manager.config.is_ok_and(|config| config.kerberos.is_some());
        if looks_right && needs_ticket && self.is_older_than_manager {
            let since_restart = || Log::of(host, &launch.context, launch.id, known.started(manager.process));
            let Some(log) = known.if_read(since_restart) else { return };
            let state = log.ok().and_then(Log::last_state);
            self.is_running_by_log = state.is_some_and(|(state, _)| !state.is_final() && !state.is_killing());
            if self.is_running_by_log {
                return;
            }
        }
        let urgency = match (is_decided, looks_right) {
            (true, _) => Urgency::Confirming,
            (false, true) => Urgency::Routine,
            (false, false) => Urgency::Decisive,
        };
        let Some(answer) = known.if_read(|| known.answer(manager.process, launch.id, urgency)) else { return };
        // Some other NodeManager would not know the id either.
        let counts =
            |answer: &&Answer| matches!(self.manager, OwningNodeManager::Known(_)) || **answer != Answer::NotFound;
        self.answer = answer.ok().filter(counts);
        self.granted_mb = known.granted_mb(manager.process, launch.id);
        // The log is a second witness and a source of dates, and neither is needed for what the first calls healthy.
        let is_vouched_for = looks_right && self.answer.is_some_and(|answer| !answer.is_final());
        if !is_vouched_for && !self.starting && !self.only_weak {
            self.read_log(host, launch);
        }
    }

    fn read_log(&mut self, host: Host<'a>, launch: &Launch) {
        /// The NodeManager deletes the work dir within milliseconds of logging the end, and never before.
        const SLACK: Duration = Duration::from_secs(2);
        let log = Log::of(host, &launch.context, launch.id, host.known.facts.time_of(launch.start));
        self.log = log.unwrap_or_default();
        let Some(ended) = self.log.ended_at().filter(|_| self.work_dir == WorkDir::Deleted) else { return };
        let cwd = working_directories(host, launch).into_iter().find(|(_, cwd)| cwd.top && cwd.deleted);
        let is_in_time = |(index, _)| host.known.cwd_state(index).is_ok_and(|state| state.changed + SLACK > ended);
        let is_all_read = launch.core().all(|index| host.known.places(index).is_ok());
        self.was_work_dir_deleted_early = !is_all_read || !cwd.is_none_or(is_in_time);
    }

    /// What a recovered container's files show when its NodeManager has given it up.
    pub fn files_look_wrong(&self) -> bool {
        self.is_pid_file_out_of_reach || matches!(self.work_dir, WorkDir::Deleted | WorkDir::Retired)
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

fn is_pid_file_out_of_reach(host: Host, launch: &Launch) -> bool {
    let known = host.known;
    let Some(manager) = launch.context.node_manager(host).filter(|manager| !manager.configured.is_empty()) else {
        return false;
    };
    let private = |disk| known.private_dir(disk).ok().flatten();
    let is_in_reach = |disk| {
        let is_configured =
            |inode| manager.configured.iter().any(|&it| private(it).is_some_and(|it| it.inode == inode));
        private(disk).is_some_and(|it| !it.read_only && is_configured(it.inode))
    };
    // Nearly always every disk is, and then it does not matter which has the file.
    if launch.context.disks.iter().all(|&disk| is_in_reach(disk)) {
        return false;
    }
    matches!(launch.context.pid_file(known, launch.id), Ok((_, Some(disk))) if !is_in_reach(disk))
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
