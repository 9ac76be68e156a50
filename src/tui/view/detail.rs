//! What is known about the selected row, the most urgent first.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::Line;
use textwrap::core::display_width;

use super::{draw_lines, paragraph, rule};
use crate::report::tree::Node;
use crate::report::{Container, Process, Report, describe};
use crate::tui::app::App;
use crate::tui::theme::Theme;

pub fn draw(app: &App, area: Rect, buffer: &mut Buffer) {
    if area.is_empty() || app.outline.rows.is_empty() {
        return;
    }
    let (title, mut lines) = content(app, area.width);
    let room = usize::from(area.height - 1);
    let title = if lines.len() > room { format!("{title} · Enter for more") } else { title };
    lines.truncate(room);
    draw_lines([rule(&title, area.width)].into_iter().chain(lines), area, buffer);
}

/// The title and the lines.
pub fn content(app: &App, width: u16) -> (String, Vec<Line<'static>>) {
    let plain = |lines: Vec<String>| lines.iter().flat_map(|line| paragraph(line, Style::new(), width)).collect();
    let Some(row) = app.outline.selected() else {
        return (
            "nothing selected".to_owned(),
            plain(vec!["What was selected is gone. Move the cursor to select something else.".to_owned()]),
        );
    };
    let report = &app.outline.reports[row.host];
    let container = |index: usize, process: Option<usize>| {
        let container = &report.containers[index];
        (
            container.id.to_string(),
            of_container(app, report, container, process.map(|at| &container.processes[at]), width),
        )
    };
    match row.node {
        None => {
            let summary = format!(
                "At {}: {}; {}.",
                report.generated_at,
                describe::node_managers(report),
                describe::coverage(report)
            );
            (report.host.to_string(), plain([summary].into_iter().chain(describe::gaps(report)).collect()))
        }
        Some(Node::NodeManager(index)) => {
            let manager = &report.node_managers[index];
            let mut lines = describe::node_manager(manager, report, app.closeups.get(&manager.pid));
            lines.splice(1..1, describe::gaps(report));
            ("NodeManager".to_owned(), plain(lines))
        }
        Some(Node::Localizer(index)) => {
            ("ContainerLocalizer".to_owned(), plain(vec![describe::localizer(&report.localizers[index])]))
        }
        Some(Node::Container(index) | Node::Gone { container: index, .. }) => container(index, None),
        Some(Node::Process { container: index, process }) => container(index, Some(process)),
    }
}

fn of_container(
    app: &App,
    report: &Report,
    container: &Container,
    process: Option<&Process>,
    width: u16,
) -> Vec<Line<'static>> {
    let seen = || container.notable_processes(process.map(|it| it.pid)).filter_map(|it| app.closeups.get(&it.pid));
    let text = |text: &str, style| paragraph(text, style, width);
    let tone = if container.status.needs_attention() { app.theme.status(container.status) } else { Style::new() };

    let mut lines = text(&describe::verdict(container, report.generated_at), tone);
    if describe::needs_stuck_note(container, seen().map(|closeup| closeup.in_shutdown)) {
        lines.extend(text(describe::STUCK, app.theme.caution()));
    }
    lines.extend(text(&describe::ownership(container), Style::new()));
    let advice = process
        .map(|process| describe::if_killed(container, process))
        .or(container.remedy.as_ref().map(ToString::to_string));
    lines.extend(advice.iter().flat_map(|advice| text(advice, Theme::STRONG)));
    lines.extend(evidence(container, width));
    let ports = describe::ports(seen()).map(|ports| format!("Listens on: {ports}"));
    let logs = container.log_dir.as_ref().map(|dir| format!("Logs: {dir}"));
    let command = seen().next().map(|closeup| format!("Command: {}", closeup.command_line));
    lines.extend([ports, logs, command].iter().flatten().flat_map(|line| text(line, Style::new())));
    lines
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
