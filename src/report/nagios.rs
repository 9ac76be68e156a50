//! One line and an exit code, as Nagios and its relatives expect of a plugin.

use strum::VariantArray;

use super::{Report, Status, describe};
use crate::text::{Text, human};

/// From worst to best. A leak that was seen outranks a scan that could not see everything.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
#[strum(serialize_all = "UPPERCASE")]
pub enum State {
    Critical,
    Unknown,
    Warning,
    Ok,
}

impl State {
    pub fn of(report: &Report) -> State {
        if report.summary.lost > 0 {
            State::Critical
        } else if !report.coverage.complete {
            State::Unknown
        } else if report.node_managers.is_empty() || report.containers.iter().any(|it| it.status.needs_attention()) {
            State::Warning
        } else {
            State::Ok
        }
    }
}

pub fn render(reports: &[Report]) -> (State, String) {
    let state = reports.iter().map(State::of).min().unwrap_or(State::Unknown);
    let mut parts = vec![describe::counts_in_words(reports.iter())];
    match reports {
        [report] => {
            parts.push(describe::node_managers(report));
            parts.extend(
                report
                    .containers
                    .first()
                    .filter(|it| it.status.needs_attention())
                    .map(|worst| format!("see {}", worst.id)),
            );
            parts
                .extend(report.coverage.gaps.first().map(|gap| format!("not seen: {}", Text::clipped(&gap.text, 200))));
        }
        _ => {
            let troubled =
                human::list(reports.iter().filter(|report| State::of(report) != State::Ok).map(|report| &report.host));
            parts.push(human::count(reports.len(), "host"));
            parts.extend((!troubled.is_empty()).then(|| format!("see {troubled}")));
        }
    }
    let sum = |of: &dyn Fn(&Report) -> u64| reports.iter().map(of).fold(0, u64::saturating_add);
    let mut data = vec![format!("lost={};;0;0", sum(&|report| report.summary.lost as u64))];
    data.extend(
        Status::VARIANTS
            .iter()
            .map(|&status| format!("{status}={};;;0", sum(&|report| report.summary.count(status) as u64))),
    );
    data.push(format!("orphaned_rss={}B;;;0", sum(&|report| report.summary.orphaned_rss_bytes)));
    (state, format!("{} | {}\n", headline(state, &parts.join(", ")), data.join(" ")))
}

pub fn failure(error: &str) -> String {
    headline(State::Unknown, &Text::from(error)) + "\n"
}

/// Nagios starts the performance data at `|`, and reads `\n` as a line break.
fn headline(state: State, text: &str) -> String {
    format!("YREAP {state} - {}", text.replace(['|', '\\'], "/"))
}
