//! A plan in words, before and after.

use std::time::Duration;

use super::plan::{Entry, Outcome, Plan, Victim};
use crate::text::human;

/// Every pid that would be signalled, and how.
pub fn preview(plan: &Plan, grace: Duration) -> Vec<String> {
    let mut lines: Vec<String> = plan.refusals.iter().map(|refusal| format!("Refused: {refusal}")).collect();
    for entry in &plan.containers {
        lines.push(heading(entry));
        lines.extend(entry.warnings.iter().map(|warning| format!("  ! {warning}")));
        lines.extend(entry.processes.iter().map(|victim| {
            let how = if entry.groups.binary_search(&victim.pgid).is_ok() {
                format!("with group {}", victim.pgid)
            } else {
                "on its own".to_owned()
            };
            process_line(victim, &how)
        }));
    }
    lines.extend(plan.notes.iter().map(ToString::to_string));
    lines.push(match plan.containers.len() {
        0 if plan.refusals.is_empty() => "There is nothing to end.".to_owned(),
        0 => "Nothing was signalled.".to_owned(),
        count => format!(
            "{} in {}: TERM, then KILL after {}.",
            human::count(plan.victims().count(), "process"),
            human::count(count, "container"),
            human::seconds(grace)
        ),
    });
    lines
}

/// What became of every pid. `already_said` is how many of the notes the preview showed.
pub fn outcome(plan: &Plan, already_said: usize) -> Vec<String> {
    let mut lines = Vec::new();
    for entry in &plan.containers {
        lines.push(heading(entry));
        lines.extend(entry.withheld.iter().map(|why| format!("  Not signalled: {why}.")));
        for victim in &entry.processes {
            let what = match victim.outcome {
                Outcome::Planned | Outcome::NotSignalled => "NOT SIGNALLED",
                Outcome::AlreadyGone => "already gone",
                Outcome::Terminated => "terminated: ended on TERM",
                Outcome::Killed => "killed: needed KILL",
                Outcome::Survived => "SURVIVED",
            };
            lines.push(process_line(victim, what));
            lines.extend(victim.note.iter().map(|note| format!("          {note}")));
        }
        lines.extend(
            entry
                .surviving_groups
                .iter()
                .map(|group| format!("  Process group {group} still exists; run the kill again.")),
        );
        lines.extend(entry.cgroup_occupied.then(|| {
            "  Its cgroup is not empty: something forks faster than it can be found. Run the kill again.".to_owned()
        }));
        lines.extend(entry.thread_dumps.iter().map(|dump| format!("  {}", dump.sentence())));
    }
    lines.extend(plan.notes.iter().skip(already_said).map(ToString::to_string));
    let left = plan.victims().filter(|victim| !victim.is_gone()).count();
    lines.push(match (plan.succeeded(), plan.interrupted) {
        (true, _) => format!("Done: {} gone.", human::count(plan.victims().count(), "process")),
        (false, true) => format!("Interrupted, with {} still alive.", human::count(left, "process")),
        (false, false) => format!("Not finished, with {} known to be alive.", human::count(left, "process")),
    });
    lines
}

fn heading(entry: &Entry) -> String {
    let reason = entry.reason.map(|reason| format!(" ({reason})")).unwrap_or_default();
    let user = entry.user.as_ref().map(|user| format!(", {user}")).unwrap_or_default();
    format!("{}: {}{reason}{user}, {}", entry.id, entry.status, human::bytes(entry.rss_bytes))
}

fn process_line(victim: &Victim, remark: &str) -> String {
    format!("  {:>7} {:<7} {}: {remark}", victim.pid, victim.role, victim.command)
}
