//! When a launch broke, and for how long after that it can still be part of a normal kill.

use std::time::Duration;

use jiff::Timestamp;

use super::CLOCK_SLACK;
use super::host::Host;
use super::launch::{Launch, PidFileSays};
use super::launch_evidence::{LaunchEvidence, WorkDir, working_directories};
use super::verdict::Verdict;
use crate::assessment::Status;
use crate::facts::{Answer, Fact, Runtime};

/// After a clean exit, Docker's wrapper asks ten times, 3 s apart, whether the container has really gone.
const WRAPPERS_CLEAN_UP: Duration = Duration::from_secs(35);

#[derive(Clone, Copy, Debug, Default)]
pub struct Dating {
    /// The newest moment at which something shows the launch being taken apart. With none it is called undated.
    pub since: Option<Timestamp>,
    /// What comes on top of the usual kill window.
    pub extra_window: Duration,
}

pub fn of(host: Host, launch: &Launch, evidence: &LaunchEvidence, verdict: Verdict) -> Fact<Dating> {
    let (private, deleted) =
        (private_folder_date(host, launch, evidence, verdict), work_dir_deleted(host, launch, evidence));
    // A date far ahead was written before the clock was set back, and would keep a leak `stopping` until then.
    let is_past = |date: &Timestamp| *date < host.known.facts.now + Duration::from_secs(60);
    let (private, deleted) = (private?.filter(is_past), deleted?.filter(is_past));
    // The NodeManager deletes the work dir as it lets go, so a line from long after that is a job's.
    let is_in_time = |date: &Timestamp| deleted.is_none_or(|deleted| *date < deleted + Duration::from_secs(10));
    let is_killing = evidence.answer.is_some_and(Answer::is_killing);
    let logged = evidence.log.let_go_at().filter(is_past).filter(|date| is_killing || is_in_time(date));
    // While it is still killing, the files show only what went wrong before YARN let go.
    let [private, deleted] = [private, deleted].map(|date| date.filter(|_| !is_killing || logged.is_some()));

    let cleaned_up = deleted.max(logged);
    let since = match (private.max(cleaned_up).max(unmounting_since(host, launch)), evidence.kill_window) {
        (None, Some(kill_window)) => recent_term(host, launch, kill_window)?,
        (newest, _) => newest,
    };
    let mut extra_window = if evidence.has_only_supervisors { WRAPPERS_CLEAN_UP } else { Duration::ZERO };
    if private > cleaned_up {
        extra_window += wait_for_cgroup(host, launch)?;
    }
    Ok(Dating { since, extra_window })
}

/// As runC's wrapper ends, it leaves a fork of itself to unmount the image.
fn unmounting_since(host: Host, launch: &Launch) -> Option<Timestamp> {
    let (wrapper, Runtime::Runc) = launch.wrapper? else { return None };
    host.known.process(wrapper).is_copy.then(|| host.known.started(wrapper))
}

/// When the exit code file was written, the pid file removed, or a later launch's written.
fn private_folder_date(
    host: Host,
    launch: &Launch,
    evidence: &LaunchEvidence,
    verdict: Verdict,
) -> Fact<Option<Timestamp>> {
    let folder = launch.context.dates(host.known, launch.id)?;
    // A pid file can be lost long before YARN lets a living session go.
    let is_removal_the_break = verdict.status == Status::Degraded || !evidence.session_alive;
    let pid_file_changed = match launch.pid_file {
        PidFileSays::Gone if is_removal_the_break => folder.changed,
        PidFileSays::Superseded { at, .. } => Some(at),
        _ => None,
    };
    // Dates from launch time prove nothing: the folders are made then, and a relaunch inherits an exit code file.
    let launched = host.known.facts.time_of(launch.start);
    Ok(folder.exited.max(pid_file_changed).filter(|&date| date > launched + CLOCK_SLACK))
}

fn work_dir_deleted(host: Host, launch: &Launch, evidence: &LaunchEvidence) -> Fact<Option<Timestamp>> {
    /// A launch's first few processes stand where its thousands do.
    const MOST_EXAMINED: usize = 4;
    // A job may delete a folder of its own and stand in it. That dates nothing while the work dir lasts.
    let mut cwds = working_directories(host, launch);
    cwds.retain(|(_, cwd)| cwd.deleted && (cwd.top || evidence.work_dir != WorkDir::Present));
    cwds.sort_by_key(|(_, cwd)| !cwd.top);
    let states: Vec<_> =
        cwds.iter().take(MOST_EXAMINED).map(|&(index, cwd)| (cwd, host.known.cwd_state(index))).collect();
    let mut newest = None;
    for (cwd, state) in states {
        match state {
            Ok(state) if cwd.top || state.unlinked => newest = newest.max(Some(state.changed)),
            // Below the work dir a job can have mounted something that hangs.
            Err(unreadable) if cwd.top => return Err(unreadable),
            _ => {}
        }
    }
    Ok(newest)
}

/// When a wrapper exits, the NodeManager first tries for a while to remove the cgroup, and only then sends TERM.
fn wait_for_cgroup(host: Host, launch: &Launch) -> Fact<Duration> {
    const DEFAULT_DELETE_TIMEOUT_MS: u64 = 1000;
    let Some(config) = launch.context.config(host) else { return Ok(Duration::ZERO) };
    for index in launch.core() {
        if host.known.places(index)?.cgroup.as_ref().is_some_and(|cgroup| cgroup.id == launch.id) {
            let timeout = config.cgroup_delete_timeout_ms.unwrap_or(DEFAULT_DELETE_TIMEOUT_MS);
            return Ok(Duration::from_millis(timeout + config.kill_delay_ms.unwrap_or_default() + 1000));
        }
    }
    Ok(Duration::ZERO)
}

/// YARN's KILL may still follow such a TERM. An older one dates nothing: a person may have sent it long before the break.
fn recent_term(host: Host, launch: &Launch, kill_window: Duration) -> Fact<Option<Timestamp>> {
    let known = host.known;
    let jvms = launch.core().filter(|&index| known.process(index).name == "java");
    let shutdowns: Vec<_> = jvms.map(|jvm| known.shutdown(jvm)).collect();
    let newest = shutdowns.into_iter().try_fold(None, |newest, it| it.map(|it| it.got_term.max(newest)))?;
    Ok(newest.map(|sent| known.facts.time_of(sent)).filter(|&sent| known.facts.now < sent + kill_window))
}
