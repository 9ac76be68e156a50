//! What takes the place of the tree: the preview of a kill, its outcome, a thread dump, the help, and details in full.

use std::cmp::Reverse;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::Line;

use super::detail::Details;
use super::{body, draw_lines, fit, paragraph, rule};
use crate::assessment::{Container, Report};
use crate::kill::dump::Dump;
use crate::render::balance;
use crate::render::cells::Cells;
use crate::render::tree::Node;
use crate::tui::app::{App, Mode};
use crate::tui::keys::{self, Step};
use crate::tui::theme::Theme;

/// Returns whether there is a page to draw.
pub fn draw(app: &App, area: Rect, buffer: &mut Buffer) -> bool {
    if let Mode::Dump(dump) = &app.mode {
        draw_dump(app, dump, area, buffer);
        return true;
    }
    let Some((title, lines)) = content(app, area.width) else { return false };
    let room = usize::from(area.height.saturating_sub(1));
    let first = app.scroll.min(lines.len().saturating_sub(room));
    let below = lines.len().saturating_sub(first + room);
    let title = if below > 0 { format!("{title} · {below} more below") } else { title };
    draw_lines([rule(&title, area.width)].into_iter().chain(lines.into_iter().skip(first)), area, buffer);
    true
}

/// Lines are cut, not wrapped, or the JDK's long frames would push the job's own off the screen. The file has them whole.
fn draw_dump(app: &App, dump: &Dump, area: Rect, buffer: &mut Buffer) {
    let title = format!("Thread dump of {} · line {} of {}", dump.pid, app.scroll + 1, dump.lines.len());
    let mut head = vec![rule(&title, area.width)];
    head.extend(paragraph(&dump.sentence(), Theme::STRONG, area.width));
    head.push(Line::default());
    let lines = dump.lines.iter().enumerate().skip(app.scroll).map(|(index, line)| {
        let style = if Some(index) == dump.hook_line { app.theme.caution() } else { Style::new() };
        Line::styled(fit(&format!(" {line}"), area.width.into()), style)
    });
    draw_lines(head.into_iter().chain(lines), area, buffer);
}

pub fn scroll(app: &mut App, step: Step) {
    let room = usize::from(body(app).height.saturating_sub(1));
    let (last, page) = match &app.mode {
        Mode::Dump(dump) => (dump.lines.len().saturating_sub(1), room / 2),
        _ => (content(app, app.size.width).map_or(0, |(_, lines)| lines.len().saturating_sub(room)), room),
    };
    app.scroll = step.apply(app.scroll.min(last), last, page);
}

/// Whether the screen can show a container's id and some of what would be killed.
pub fn has_room_for_preview(app: &App) -> bool {
    body(app).width >= 40 && body(app).height >= 5
}

fn content(app: &App, width: u16) -> Option<(String, Vec<Line<'static>>)> {
    let wrapped = |lines: &[String]| {
        let style = |line: &str| match line.trim_start() {
            text if text.starts_with('!') || text.ends_with("STILL ALIVE") || text.ends_with("NOT SIGNALLED") => {
                app.theme.alarm()
            }
            text if text.len() == line.len() => Theme::STRONG,
            _ => Style::new(),
        };
        lines.iter().flat_map(|line| paragraph(line, style(line), width)).collect()
    };
    Some(match &app.mode {
        Mode::Browse | Mode::Filter | Mode::Dump(_) => return None,
        Mode::Confirm(preview) => ("What would be killed".to_owned(), wrapped(&preview.lines)),
        Mode::Result { title, lines } => ((*title).to_owned(), wrapped(lines)),
        Mode::Details => Details::of(app).in_full(),
        Mode::Memory => {
            let report = app.outline.reports.get(app.outline.selected().map_or(0, |row| row.host))?;
            (format!("Memory on {}", report.host), wrapped(&memory(report)))
        }
        Mode::Help => {
            let line = |binding: &keys::Binding| {
                format!(" {:<16}{}", binding.key_names().collect::<Vec<_>>().join(", "), binding.help)
            };
            ("Keys".to_owned(), keys::bindings(app.powers).map(|binding| Line::from(line(binding))).collect())
        }
    })
}

fn memory(report: &Report) -> Vec<String> {
    const LARGEST: usize = 8;
    let mut lines =
        report.memory.as_ref().map_or(vec!["This report has no figures for the host.".to_owned()], balance::lines);
    let mut containers: Vec<(usize, &Container)> = report.containers.iter().enumerate().collect();
    containers.sort_by_key(|(_, container)| Reverse(container.cost_bytes()));
    if !containers.is_empty() {
        lines.extend([String::new(), "The largest containers:".to_owned()]);
    }
    lines.extend(containers.into_iter().take(LARGEST).map(|(index, container)| {
        let cells = Cells::of(Node::Container(index), report);
        format!(
            "  {:>6}  {}  {:<9} {}",
            cells.memory().unwrap_or_default(),
            container.id.short(),
            cells.state,
            cells.name
        )
    }));
    lines
}
