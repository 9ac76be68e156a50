//! One word for the state of a whole host.

use super::{Container, Report, Status};

/// From worst to best. A leak that was seen outranks a scan that could not see everything.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
#[strum(serialize_all = "UPPERCASE")]
pub enum Health {
    Critical,
    Unknown,
    Warning,
    Ok,
}

impl Health {
    pub fn of(report: &Report) -> Health {
        let has_unknown_status = || report.containers.iter().any(|it| matches!(it.status, Status::Later(_)));
        let has_problem = report.containers.iter().any(Container::is_problem) || !report.ghosts.is_empty();
        if report.summary.lost > 0 {
            Health::Critical
        } else if !report.coverage.complete || has_unknown_status() {
            Health::Unknown
        } else if !report.node_managers_are_up() || has_problem {
            Health::Warning
        } else {
            Health::Ok
        }
    }
}
