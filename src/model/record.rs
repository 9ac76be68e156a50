//! What the watcher and earlier kills wrote down about a launch.

use jiff::Timestamp;

use super::launch::Launch;
use super::verdict::Verdict;
use crate::assessment::{Control, Reason};
use crate::facts::recorded::{LaunchProcess, RecordedLaunch};
use crate::facts::{KilledBy, Known};
use crate::ids::Identity;

/// When it was first seen as it is now: orphaned, or orphaned and let go.
pub fn first_seen(known: &Known, launch: &Launch, verdict: Verdict) -> Option<Timestamp> {
    let members: Vec<Identity> = launch.identities(known).collect();
    let sighting = known.facts.recorded.sighting(launch.id, &members)?;
    let seen = if verdict.control == Control::Lost { sighting.lost } else { sighting.orphaned };
    seen.map(|seen| known.facts.time_of(seen))
}

/// The last signal to the process whose death broke the launch.
pub fn killed_by<'a>(known: &Known<'a>, launch: &Launch, verdict: Verdict) -> Option<&'a KilledBy> {
    let lineage = &known.facts.recorded.lineage;
    let recorded: &RecordedLaunch = launch.identities(known).find_map(|member| lineage.launch_of(member))?;
    let last_to = |target: Identity| lineage.signals_to(target).last();
    let last_to_process = |process: Option<LaunchProcess>| {
        let is_it = |target: Identity| {
            process.is_some_and(|it| it.pid == target.pid && it.start.is_none_or(|it| it == target.start))
        };
        let mut signals = lineage.signals.iter().filter(|signal| signal.container == Some(launch.id));
        signals.rfind(|signal| is_it(signal.target)).map(|signal| &signal.killed_by)
    };
    match verdict.reason? {
        Reason::NodemanagerRestarted | Reason::NodemanagerDown => last_to(recorded.node_manager?),
        Reason::WrapperKilled => last_to_process(recorded.wrapper),
        Reason::SessionKilled | Reason::Escaped | Reason::Superseded => last_to_process(recorded.session),
        Reason::KillMissed | Reason::PidFileMissing | Reason::Later(_) => None,
    }
}
