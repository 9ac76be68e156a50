//! One line and an exit code, as Nagios and its relatives expect of a plugin.

use strum::VariantArray;

use super::describe;
use crate::assessment::{Health, Report, Status};
use crate::text::{Text, human};

pub fn render(reports: &[Report]) -> (Health, String) {
    let state = reports.iter().map(Health::of).min().unwrap_or(Health::Unknown);
    let mut parts = vec![describe::counts_in_words(reports.iter())];
    match reports {
        [report] => {
            parts.push(describe::node_managers(report));
            parts.extend(report.containers.iter().find(|it| it.is_problem()).map(|worst| format!("see {}", worst.id)));
            parts.extend(report.ghosts.first().map(|ghost| format!("{} is a ghost", ghost.id)));
            parts
                .extend(report.coverage.gaps.first().map(|gap| format!("not seen: {}", Text::clipped(&gap.text, 200))));
        }
        _ => {
            let troubled = human::list(
                reports.iter().filter(|report| Health::of(report) != Health::Ok).map(|report| &report.host),
            );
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
    headline(Health::Unknown, &Text::from(error)) + "\n"
}

/// Nagios starts the performance data at `|`, and reads `\n` as a line break.
fn headline(state: Health, text: &str) -> String {
    format!("YREAP {state} - {}", text.replace(['|', '\\'], "/"))
}
