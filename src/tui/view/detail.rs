//! What is known about the selected row, the most urgent first.

use ratatui::style::Style;
use ratatui::text::Line;
use textwrap::core::display_width;

use super::{fit, paragraph, rule};
use crate::assessment::{Container, EvidenceCode, Process, Report};
use crate::render::tree::Node;
use crate::render::{balance, describe, findings, remains};
use crate::text::human;
use crate::tui::app::App;
use crate::tui::powers::Powers;
use crate::tui::theme::Theme;

pub struct Details {
    title: String,
    lines: Vec<Line<'static>>,
    /// Long texts that follow. Where room is short, each is cut to one line.
    long: Vec<String>,
    width: u16,
}

impl Details {
    pub fn of(app: &App) -> Details {
        let width = app.size.width;
        let plain = |title: &str, lines: Vec<String>| Details {
            title: title.to_owned(),
            lines: lines.iter().flat_map(|line| paragraph(line, Style::new(), width)).collect(),
            long: Vec::new(),
            width,
        };
        let Some(row) = app.outline.selected() else {
            let gone = "What was selected is gone. Move the cursor to select something else.";
            return plain("nothing selected", vec![gone.to_owned()]);
        };
        let report = &app.outline.reports[row.host];
        let memory = report.memory.iter().flat_map(balance::lines);
        let Some(node) = row.node else {
            let (managers, coverage) = (describe::node_managers(report), describe::coverage(report));
            let summary = format!("At {}: {managers}; {coverage}.", report.generated_at);
            return plain(&report.host, [summary].into_iter().chain(describe::gaps(report)).chain(memory).collect());
        };
        match node {
            Node::NodeManager(index) => {
                let manager = &report.node_managers[index];
                let mut lines = describe::node_manager(manager, report, app.details.get(&manager.pid));
                lines.splice(1..1, describe::gaps(report));
                plain("NodeManager", lines)
            }
            Node::Localizer(index) => plain("ContainerLocalizer", vec![describe::localizer(&report.localizers[index])]),
            Node::Ghost(index) => plain("ghost", remains::ghost(&report.ghosts[index])),
            Node::Strays => plain("strays", remains::strays(report)),
            Node::Stray(index) => {
                let stray = remains::stray(&report.strays[index], report.generated_at);
                plain("stray", vec![stray, remains::ABOUT_A_STRAY.to_owned()])
            }
            Node::Leftovers => plain("leftovers", remains::leftovers(report)),
            Node::Leftover(index) => plain("leftover", remains::leftover(&report.leftovers[index])),
            Node::Container(container) | Node::Gone { container, .. } | Node::Workers { container, .. } => {
                of_container(app, report, &report.containers[container], None)
            }
            Node::Process { container, process } => {
                let container = &report.containers[container];
                of_container(app, report, container, Some(&container.processes[process]))
            }
        }
    }

    /// The title and all the lines.
    pub fn in_full(&self) -> (String, Vec<Line<'static>>) {
        let long = self.long.iter().flat_map(|text| paragraph(text, Style::new(), self.width));
        (self.title.clone(), self.lines.iter().cloned().chain(long).collect())
    }

    /// Under its rule, in no more than `height` lines.
    pub fn in_pane(self, height: u16) -> Vec<Line<'static>> {
        let (mut title, mut lines) = self.in_full();
        if lines.len() >= height.into() {
            title += " · Enter: more";
            lines = self.lines;
            lines.extend(self.long.iter().map(|text| Line::from(fit(&format!(" {text}"), self.width.into()))));
        }
        [rule(&title, self.width)].into_iter().chain(lines).take(height.into()).collect()
    }
}

fn of_container(app: &App, report: &Report, container: &Container, process: Option<&Process>) -> Details {
    let (width, now) = (app.size.width, report.generated_at);
    let seen = || container.notable_processes(process.map(|it| it.pid)).filter_map(|it| app.details.get(&it.pid));
    let mut lines = Vec::new();
    let mut add = |text: Option<String>, style| lines.extend(text.iter().flat_map(|it| paragraph(it, style, width)));
    let tone = if container.status.needs_attention() { app.theme.status(container.status) } else { Style::new() };
    let is_stuck = findings::needs_stuck_note(container, seen().map(|detail| detail.in_shutdown));
    let holds = findings::holds_or_why_not(container);

    add(Some(findings::verdict(container, now)), tone);
    add(findings::killed_by(container, now), Style::new());
    add(is_stuck.then(|| findings::STUCK.to_owned()), app.theme.caution());
    add(process.and_then(describe::process_remark).map(|remark| human::sentence(&remark)), app.theme.caution());
    add(advice(app, container, process), Theme::STRONG);
    add((!holds.is_empty()).then(|| holds.join(" · ")), Style::new());
    add(Some(findings::job(container)), Style::new());
    add(findings::deleted_logs(container), Style::new());
    add(Some(findings::memory(container)), Style::new());
    add(Some(findings::role(container)), Style::new());
    add(findings::confirmation(container), Style::new());
    lines.extend(evidence(container, width));

    let command = seen().next().map(|detail| format!("Command: {}", detail.command_line));
    let long = findings::log_dir(container).into_iter().chain(command).chain(findings::log_lines(container)).collect();
    Details { title: findings::title(container), lines, long, width }
}

fn advice(app: &App, container: &Container, process: Option<&Process>) -> Option<String> {
    match (process, app.powers) {
        (Some(process), _) => Some(describe::if_killed(container, process)),
        (None, Powers::Kill { .. }) if container.is_lost_orphan() && !container.shows(EvidenceCode::Unkillable) => {
            let keys = if container.shows(EvidenceCode::StuckInShutdown) {
                "It is stuck in a shutdown hook: d shows where, and x ends it."
            } else {
                "Press x to end it."
            };
            Some(format!("`yarn application -kill` cannot reach it. {keys}"))
        }
        (None, _) => container.remedy.as_ref().map(ToString::to_string),
    }
}

/// Two to a line where they fit.
fn evidence(container: &Container, width: u16) -> Vec<Line<'static>> {
    let column = (usize::from(width).saturating_sub(2) / 2).min(56);
    let mut items = container.evidence.iter().map(|evidence| format!("• {}", evidence.text)).peekable();
    let mut lines = Vec::new();
    while let Some(left) = items.next() {
        let gap = column.saturating_sub(display_width(&left));
        match items.next_if(|right| gap > 0 && display_width(right) <= column + 1) {
            Some(right) => lines.push(Line::from(format!(" {left}{:gap$}{right}", ""))),
            None => lines.extend(paragraph(&left, Style::new(), width)),
        }
    }
    lines
}
