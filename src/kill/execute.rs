//! Carrying out a confirmed plan: TERM, one grace period for all, KILL. Wrappers that stay then get the same.

use super::audit::Audit;
use super::plan::{Entry, Plan};
use super::run::{Controls, MOST_ROUNDS, Phase, Run, Settings};
use super::tracker::KillTracker;
use super::{aftermath, signal};
use crate::assessment::Report;
use crate::scan::{ScanError, Scanner};

/// Returns the plan with each process's outcome. An error means that nothing was signalled.
pub fn execute(
    mut plan: Plan,
    scanner: &mut Scanner,
    settings: &Settings,
    controls: &Controls,
    mut announce: impl FnMut(Phase),
) -> Result<Plan, ScanError> {
    announce(Phase::Checking);
    let fresh = recheck(&plan, scanner)?;
    let checked: Vec<Entry> = plan.containers.iter().map(|entry| entry.rechecked(&fresh)).collect();
    let trackers = checked.iter().cloned().map(KillTracker::new).collect();
    let mut run = Run { trackers, proc: scanner.proc(), scanner, controls, buffer: Vec::new(), latest: None };
    let mut audit = Audit::open();
    for tracker in run.trackers.iter().filter(|tracker| tracker.is_active()) {
        audit.before(&tracker.entry, &fresh, settings.grace);
    }

    if run.trackers.iter().any(KillTracker::is_active) {
        run.end(settings, &mut announce);
    }
    if !run.is_interrupted() && run.let_wrappers_clean_up(settings.grace, &mut announce) && !run.is_interrupted() {
        for tracker in &mut run.trackers {
            tracker.end_clean_up(&run.proc, &mut run.buffer);
        }
        run.end(settings, &mut announce);
    }

    plan.interrupted = run.is_interrupted();
    run.sweep();
    let Run { trackers, proc, mut buffer, latest, .. } = run;
    plan.containers =
        trackers.into_iter().map(|tracker| tracker.finish(plan.interrupted, &proc, &mut buffer)).collect();
    if let Some(report) = latest.filter(|_| !plan.interrupted) {
        let ended = checked.iter().zip(&plan.containers).filter(|(_, it)| it.withheld.is_none() && it.is_gone());
        plan.notes.extend(ended.flat_map(|(entry, _)| aftermath::tidy(entry, &report, &proc)));
    }
    audit.conclude(&mut plan, &fresh, scanner.options());
    Ok(plan)
}

fn recheck(plan: &Plan, scanner: &mut Scanner) -> Result<Report, ScanError> {
    let mut fresh = scanner.scan_and_recheck()?;
    for _ in 1..MOST_ROUNDS {
        // A scan can miss a group whose members fork and exit fast.
        let was_missed = |entry: &Entry| {
            entry.find_in(&fresh).is_none() && entry.groups.iter().any(|&group| signal::group_exists(group))
        };
        if !plan.containers.iter().any(was_missed) {
            break;
        }
        fresh = scanner.scan_and_recheck()?;
    }
    Ok(fresh)
}
