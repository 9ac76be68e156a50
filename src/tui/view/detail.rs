//! What is known about the selected row, the most urgent first.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::Line;
use textwrap::core::display_width;

use super::{draw_lines, fit, paragraph, rule};
use crate::assessment::{Container, EvidenceCode, Process, Report};
use crate::render::describe;
use crate::render::tree::Node;
use crate::text::human;
use crate::tui::app::App;
use crate::tui::powers::Powers;
use crate::tui::theme::Theme;

struct Details {
    title: String,
    lines: Vec<Line<'static>>,
    /// Long texts that follow. Where room is short, each is cut to one line.
    long: Vec<String>,
}

impl Details {
    fn in_full(&self, width: u16) -> Vec<Line<'static>> {
        self.lines
            .iter()
            .cloned()
            .chain(self.long.iter().flat_map(|text| paragraph(text, Style::new(), width)))
            .collect()
    }
}

pub fn draw(app: &App, area: Rect, buffer: &mut Buffer) {
    if area.is_empty() || app.outline.rows.is_empty() {
        return;
    }
    let mut details = details(app, area.width);
    let mut lines = details.in_full(area.width);
    if lines.len() >= area.height.into() {
        details.title += " · Enter: more";
        lines = details.lines;
        lines.extend(details.long.iter().map(|text| Line::from(fit(&format!(" {text}"), area.width.into()))));
    }
    draw_lines([rule(&details.title, area.width)].into_iter().chain(lines), area, buffer);
}

/// The title and all the lines.
pub fn page(app: &App, width: u16) -> (String, Vec<Line<'static>>) {
    let details = details(app, width);
    let lines = details.in_full(width);
    (details.title, lines)
}

fn details(app: &App, width: u16) -> Details {
    let plain = |title: &str, lines: Vec<String>| Details {
        title: title.to_owned(),
        lines: lines.iter().flat_map(|line| paragraph(line, Style::new(), width)).collect(),
        long: Vec::new(),
    };
    let Some(row) = app.outline.selected() else {
        return plain(
            "nothing selected",
            vec!["What was selected is gone. Move the cursor to select something else.".to_owned()],
        );
    };
    let report = &app.outline.reports[row.host];
    match row.node {
        None => {
            let summary = format!(
                "At {}: {}; {}.",
                report.generated_at,
                describe::node_managers(report),
                describe::coverage(report)
            );
            plain(&report.host, [summary].into_iter().chain(describe::gaps(report)).collect())
        }
        Some(Node::NodeManager(index)) => {
            let manager = &report.node_managers[index];
            let mut lines = describe::node_manager(manager, report, app.details.get(&manager.pid));
            lines.splice(1..1, describe::gaps(report));
            plain("NodeManager", lines)
        }
        Some(Node::Localizer(index)) => {
            plain("ContainerLocalizer", vec![describe::localizer(&report.localizers[index])])
        }
        Some(Node::Container(container) | Node::Gone { container, .. }) => {
            of_container(app, report, &report.containers[container], None, width)
        }
        Some(Node::Process { container, process }) => {
            let container = &report.containers[container];
            of_container(app, report, container, Some(&container.processes[process]), width)
        }
    }
}

fn of_container(app: &App, report: &Report, container: &Container, process: Option<&Process>, width: u16) -> Details {
    let seen = || container.notable_processes(process.map(|it| it.pid)).filter_map(|it| app.details.get(&it.pid));
    let text = |text: &str, style| paragraph(text, style, width);
    let tone = if container.status.needs_attention() { app.theme.status(container.status) } else { Style::new() };

    let mut lines = text(&describe::verdict(container, report.generated_at), tone);
    if describe::needs_stuck_note(container, seen().map(|detail| detail.in_shutdown)) {
        lines.extend(text(describe::STUCK, app.theme.caution()));
    }
    lines.extend(text(&describe::ownership(container), Style::new()));
    lines.extend(advice(app, container, process).iter().flat_map(|advice| text(advice, Theme::STRONG)));
    lines.extend(evidence(container, width));
    let long = [
        describe::ports(seen()).map(|ports| format!("Listens on: {ports}")),
        container.log_dir.as_ref().map(|dir| format!("Logs: {dir}")),
        seen().next().map(|detail| format!("Command: {}", detail.command_line)),
    ];
    Details { title: describe::title(container), lines, long: long.into_iter().flatten().collect() }
}

fn advice(app: &App, container: &Container, process: Option<&Process>) -> Option<String> {
    match (process, app.powers) {
        (Some(process), _) => Some(describe::if_killed(container, process)),
        (None, Powers::Kill { grace }) if container.is_lost_orphan() && !container.shows(EvidenceCode::Unkillable) => {
            Some(format!("`yarn application -kill` cannot reach it. x ends it: TERM, {}, KILL.", human::seconds(grace)))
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
