//! When a launch broke. One that has no such moment is called undated.

use std::time::Duration;

use jiff::Timestamp;

use super::CLOCK_SLACK;
use super::host::Host;
use super::launch::{Launch, PidFileSays};
use super::launch_evidence::{LaunchEvidence, WorkDir, working_directories};
use crate::facts::Fact;

/// The newest moment at which something shows the launch being taken apart.
pub fn broke_at(host: Host, launch: &Launch, evidence: &LaunchEvidence) -> Fact<Option<Timestamp>> {
    // A date far ahead was written before the clock was set back, and would keep a leak `stopping` until then.
    let latest = host.known.facts.now + Duration::from_secs(60);
    let newest = file_dates(host, launch, evidence)?.into_iter().filter(|&date| date < latest).max();
    match (newest, evidence.kill_window) {
        (None, Some(kill_window)) => recent_term(host, launch, kill_window),
        _ => Ok(newest),
    }
}

fn file_dates(host: Host, launch: &Launch, evidence: &LaunchEvidence) -> Fact<Vec<Timestamp>> {
    /// A launch's first few processes stand where its thousands do.
    const MOST_EXAMINED: usize = 4;
    let known = host.known;
    // A job may delete a folder of its own and stand in it. That dates nothing while the work dir lasts.
    let mut deleted = working_directories(host, launch);
    deleted.retain(|(_, cwd)| cwd.deleted && (cwd.top || evidence.work_dir != WorkDir::Present));
    deleted.sort_by_key(|(_, cwd)| !cwd.top);
    let states: Vec<_> =
        deleted.iter().take(MOST_EXAMINED).map(|&(index, cwd)| (cwd, known.cwd_state(index))).collect();

    let folder = launch.context.dates(known, launch.id)?;
    let pid_file_changed = match launch.pid_file {
        PidFileSays::Gone => folder.changed,
        PidFileSays::Superseded { at, .. } => Some(at),
        _ => None,
    };
    // Dates from launch time prove nothing: the folders are made then, and a relaunch inherits an exit code file.
    let is_after_launch = |&date: &Timestamp| date > known.facts.time_of(launch.start) + CLOCK_SLACK;
    let mut dates: Vec<Timestamp> = folder.exited.into_iter().chain(pid_file_changed).filter(is_after_launch).collect();
    for (cwd, state) in states {
        match state {
            Ok(state) if cwd.top || state.unlinked => dates.push(state.changed),
            // Below the work dir a job can have mounted something that hangs.
            Err(unreadable) if cwd.top => return Err(unreadable),
            _ => {}
        }
    }
    Ok(dates)
}

/// YARN's KILL may still follow such a TERM. An older one dates nothing: a person may have sent it long before the break.
fn recent_term(host: Host, launch: &Launch, kill_window: Duration) -> Fact<Option<Timestamp>> {
    let known = host.known;
    let jvms = launch.core().filter(|&index| known.process(index).name == "java");
    let shutdowns: Vec<_> = jvms.map(|jvm| known.shutdown(jvm)).collect();
    let newest = shutdowns.into_iter().try_fold(None, |newest, it| it.map(|it| it.got_term.max(newest)))?;
    Ok(newest.map(|sent| known.facts.time_of(sent)).filter(|&sent| known.facts.now < sent + kill_window))
}
