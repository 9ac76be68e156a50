//! The questions before maintenance: would the containers survive a restart, and is anything of them left?

mod fate;
mod restart;
mod setup;

pub use restart::restart;

use crate::assessment::Report;
use crate::assessment::check::{Answer, Check, CheckedContainer, Question, Reason, Topic};
use crate::text::human;

pub fn empty(report: &Report) -> Check {
    let mut reasons = Vec::new();
    let mut add = |topic, text: String| reasons.push(Reason::new(topic, Answer::No, text));
    if !report.containers.is_empty() {
        add(Topic::Containers, format!("It has {}.", human::count(report.containers.len(), "container")));
    }
    for ghost in &report.ghosts {
        add(Topic::Ghost, format!("The NodeManager counts {} as {}, though it has no process.", ghost.id, ghost.state));
    }
    for localizer in &report.localizers {
        add(Topic::Localizer, format!("Pid {} is downloading a container's files.", localizer.pid));
    }
    for stray in &report.strays {
        add(Topic::Stray, format!("Pid {} ({}) may have been left by a container.", stray.pid, stray.command));
    }
    for leftover in &report.leftovers {
        add(Topic::Leftover, format!("{} has left {}. To remove it: {}", leftover.id, leftover.name, leftover.remedy));
    }
    Check::new(Question::Empty, report, reasons, report.containers.iter().map(CheckedContainer::of).collect())
}
