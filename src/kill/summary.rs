//! A plan in words, before and after.

use std::time::Duration;

use super::plan::{Outcome, Plan, Victim};
use crate::assessment::{Container, Report};
use crate::render::{findings, remains};
use crate::text::{Text, human};

/// Every pid that would be signalled, and what `report` says that ending it would stop.
pub fn preview(plan: &Plan, report: &Report, grace: Duration) -> Vec<String> {
    let mut lines: Vec<String> = plan.refusals.iter().map(|refusal| format!("Refused: {refusal}")).collect();
    for entry in &plan.containers {
        let container = entry.find_in(report);
        let age = entry.since.map(|since| format!(" for {}", human::age(since, report.generated_at)));
        lines.push(format!("{}: {}{}", entry.id, entry.status, age.unwrap_or_default()));
        lines.extend(entry.warnings.iter().map(|warning| format!("  ! {warning}")));
        lines.extend(container.into_iter().flat_map(|it| about(it, report)).map(|line| format!("  {line}")));
        lines.extend(
            entry
                .processes
                .iter()
                .map(|victim| process_line(victim) + if victim.is_supervisor { " (last, if it stays)" } else { "" }),
        );
    }
    lines.extend(plan.notes.iter().map(ToString::to_string));
    let remains = remains::counts([report].into_iter());
    if !remains.is_empty() {
        lines.push(format!("Also on this host, and never part of a kill: {}.", remains.join(", ")));
    }
    lines.push(match plan.containers.len() {
        0 if plan.refusals.is_empty() => "There is nothing to end.".to_owned(),
        0 => "Nothing was signalled.".to_owned(),
        count => format!(
            "{} in {} will get TERM. Whatever is left after {} gets KILL.",
            human::count(plan.victims().count(), "process"),
            human::count(count, "container"),
            human::seconds(grace)
        ),
    });
    lines
}

pub fn waiting_note(wait: Duration) -> Text {
    format!("YARN may still be ending one of these, so the kill first waits {}.", human::seconds(wait)).into()
}

/// What someone weighs before they say yes.
fn about(container: &Container, report: &Report) -> Vec<String> {
    let mut lines = vec![findings::job(container), findings::memory(container)];
    lines.extend(findings::confirmation(container));
    lines.extend(findings::killed_by(container, report.generated_at));
    lines.extend(findings::holds_or_why_not(container));
    lines.extend(findings::deleted_logs(container));
    lines.extend(container.log_lines.last().map(|line| format!("The NodeManager's log last says: {line}")));
    lines
}

/// What became of every pid. `already_said` is how many of the notes the preview showed.
pub fn outcome(plan: &Plan, already_said: usize) -> Vec<String> {
    let mut lines = Vec::new();
    for entry in &plan.containers {
        lines.push(entry.id.to_string());
        lines.extend(entry.withheld.iter().map(|why| format!("  Not signalled: {why}.")));
        for victim in &entry.processes {
            let what = match victim.outcome {
                Outcome::Planned | Outcome::NotSignalled => "NOT SIGNALLED",
                Outcome::AlreadyGone if victim.is_supervisor => "exited by itself",
                Outcome::AlreadyGone => "had already exited",
                Outcome::Terminated => "exited after TERM",
                Outcome::Killed => "outlasted TERM and needed KILL",
                Outcome::Survived => "STILL ALIVE",
            };
            lines.push(format!("{}: {what}", process_line(victim)));
            lines.extend(victim.note.iter().map(|note| format!("    {note}")));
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

fn process_line(victim: &Victim) -> String {
    format!("  {:>11} {:<7} {}", format!("pid {}", victim.pid), victim.role, victim.command)
}
