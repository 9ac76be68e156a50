//! The evidence about one launch, reduced to what the verdict rules ask.

use std::time::Duration;

use jiff::Timestamp;

use super::CLOCK_SLACK;
use super::launch::{Launch, PidFileSays};
use super::node_context::OwningNodeManager;
use crate::facts::{Answer, Config, Facts, Presence, Process, Rest, Runtime};

#[derive(Clone, Debug)]
pub struct LaunchEvidence<'a> {
    pub owning_manager: OwningNodeManager,
    /// What its own NodeManager said about the id.
    pub answer: Option<&'a Answer>,
    pub pid_file: PidFileSays,
    pub work_dir: Presence,
    /// The work dir is under `usercache_DEL_*`.
    pub retired: bool,
    pub wrapper: Wrapper,
    pub session_alive: bool,
    /// A process with the session's pid exists, and could not be read.
    pub session_unread: bool,
    /// Every survivor is outside the group that YARN kills.
    pub escaped: bool,
    pub starting: bool,
    pub only_weak: bool,
    /// The newest moment at which the file system shows the launch being taken apart, or else a recent TERM.
    pub broke_at: Option<Timestamp>,
    pub kill_window: Option<Duration>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wrapper {
    UnderNodeManager,
    Reparented,
    Gone,
}

impl<'a> LaunchEvidence<'a> {
    pub fn of(facts: &'a Facts, launch: &Launch) -> LaunchEvidence<'a> {
        let cwds = launch
            .core(facts)
            .filter_map(|process| process.traces().cwd.as_ref())
            .filter(|cwd| cwd.place.id == launch.id);
        let work_dir = match launch.context.work_dir(facts, launch.id, launch.user.as_deref()) {
            Presence::Unknown if cwds.clone().any(|cwd| cwd.top && cwd.deleted) => Presence::Absent,
            seen => seen,
        };
        let wrapper = match launch.wrapper {
            Some(_) if launch.is_under_node_manager(facts) => Wrapper::UnderNodeManager,
            Some(_) => Wrapper::Reparented,
            None => Wrapper::Gone,
        };

        // Dates from launch time prove nothing: the folders are made then, and a relaunch inherits an exit code file.
        let is_after_launch = |&date: &Timestamp| date > facts.time_of(launch.start) + CLOCK_SLACK;
        let pid_file_changed = match launch.pid_file {
            PidFileSays::Gone => launch.context.folder_changed(facts, launch.id),
            PidFileSays::Superseded { at, .. } => Some(at),
            _ => None,
        };
        let exited = launch.context.folders(facts, launch.id).filter_map(|folder| folder.exited);
        // A job may delete a folder of its own and stand in it. That dates nothing while the work dir lasts.
        let deleted = cwds.clone().filter(|cwd| cwd.deleted && (cwd.top || work_dir == Presence::Absent));
        // A date far ahead was written before the clock was set back, and would keep a leak `stopping` until then.
        let latest = facts.now + Duration::from_secs(60);
        let kill_window = launch.context.config(facts).and_then(|config| config.kill_delay_ms).map(Config::kill_window);
        let broke_at = (exited.chain(pid_file_changed).filter(is_after_launch))
            .chain(deleted.filter_map(|cwd| cwd.changed))
            .filter(|&date| date < latest)
            .max()
            .or_else(|| recent_term(facts, launch, kill_window?));

        let wrapper_pid = launch.wrapper.map(|wrapper| facts.processes[wrapper].pid);
        let mut survivors = launch.core(facts).filter(|process| Some(process.pid) != wrapper_pid).peekable();
        let escaped = launch.leader.is_none()
            && survivors.peek().is_some()
            && survivors.all(|process| launch.session.is_none_or(|session| process.pgid != session.as_group()));

        LaunchEvidence {
            owning_manager: launch.context.owning_manager,
            answer: answer(facts, launch),
            pid_file: launch.pid_file,
            work_dir,
            retired: cwds.clone().any(|cwd| cwd.retired),
            wrapper,
            session_alive: launch.leader.is_some(),
            session_unread: launch.session.is_some_and(|session| facts.unread.contains(&session)),
            escaped,
            starting: wrapper == Wrapper::UnderNodeManager
                && work_dir != Presence::Absent
                && is_starting(facts, launch),
            only_weak: launch.is_weak(),
            broke_at,
            kill_window,
        }
    }

    /// Nothing that the NodeManager could say is needed.
    pub fn is_plainly_healthy(&self) -> bool {
        self.wrapper == Wrapper::UnderNodeManager
            && self.session_alive
            && self.work_dir == Presence::Present
            && self.pid_file == PidFileSays::ThisLaunch
    }
}

/// YARN's KILL may still follow such a TERM. An older one dates nothing: a person may have sent it long before the break.
fn recent_term(facts: &Facts, launch: &Launch, kill_window: Duration) -> Option<Timestamp> {
    let newest = launch.core(facts).filter_map(|process| process.got_term).max()?;
    Some(facts.time_of(newest)).filter(|&sent| facts.now < sent + kill_window)
}

fn answer<'a>(facts: &'a Facts, launch: &Launch) -> Option<&'a Answer> {
    let manager = launch.context.node_manager(facts)?;
    let answer = manager.answers.get(&launch.id)?;
    // Some other NodeManager would not know the id either. The port that the launch was given settles which this is.
    let is_at_launchs_port =
        || launch.env(facts).and_then(|env| env.http_port).is_some_and(|port| manager.rest == Rest::Answering { port });
    (matches!(launch.context.owning_manager, OwningNodeManager::Known(_))
        || *answer != Answer::NotFound
        || is_at_launchs_port())
    .then_some(answer)
}

/// It has not got as far as both its own session and its pid file.
fn is_starting(facts: &Facts, launch: &Launch) -> bool {
    let Some(leader) = launch.leader.map(|leader| &facts.processes[leader]) else { return launch.session.is_none() };
    let has_run_launch_script = |process: &Process| process.env.as_ref().is_some_and(|env| env.jvm_pid.is_some());

    // An image's pid file is written from outside, some time after the payload has started.
    let awaits_pid_file = launch.runtime(facts).is_some_and(Runtime::is_sandbox)
        && launch.pid_file != PidFileSays::ThisLaunch
        && launch
            .context
            .folder_changed(facts, launch.id)
            .is_some_and(|changed| changed < facts.time_of(leader.start) + CLOCK_SLACK);
    leader.kind().is_before_launch() || awaits_pid_file || (!leader.leads_session() && !has_run_launch_script(leader))
}
