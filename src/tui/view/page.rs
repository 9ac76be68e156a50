//! What takes the place of the tree: the preview of a kill, its outcome, the help, and the details in full.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::Line;

use super::{Panes, detail, draw_lines, paragraph, rule};
use crate::kill::summary;
use crate::tui::app::{App, Mode};
use crate::tui::keys;
use crate::tui::theme::Theme;

/// Returns whether there is a page to draw.
pub fn draw(app: &App, area: Rect, buffer: &mut Buffer) -> bool {
    let Some((title, lines)) = content(app, area.width) else { return false };
    let room = usize::from(area.height.saturating_sub(1));
    let first = app.scroll.min(lines.len().saturating_sub(room));
    let below = lines.len().saturating_sub(first + room);
    let title = if below > 0 { format!("{title} · {below} more below") } else { title };
    draw_lines([rule(&title, area.width)].into_iter().chain(lines.into_iter().skip(first)), area, buffer);
    true
}

/// How far the page can be scrolled, and how many lines it shows.
pub fn scroll_range(app: &App) -> (usize, usize) {
    let area = Panes::of(app).body();
    let room = usize::from(area.height.saturating_sub(1));
    (content(app, area.width).map_or(0, |(_, lines)| lines.len().saturating_sub(room)), room)
}

fn content(app: &App, width: u16) -> Option<(String, Vec<Line<'static>>)> {
    let wrapped = |lines: &[String]| {
        let style = |line: &str| match line.trim_start() {
            text if text.starts_with('!') || text.ends_with("SURVIVED") || text.ends_with("NOT SIGNALLED") => {
                app.theme.alarm()
            }
            text if text.len() == line.len() => Theme::STRONG,
            _ => Style::new(),
        };
        lines.iter().flat_map(|line| paragraph(line, style(line), width)).collect()
    };
    Some(match &app.mode {
        Mode::Browse | Mode::Filter => return None,
        Mode::Confirm { plan, grace, .. } => ("Kill?".to_owned(), wrapped(&summary::preview(plan, *grace))),
        Mode::Result { title, lines } => ((*title).to_owned(), wrapped(lines)),
        Mode::Details => detail::page(app, width),
        Mode::Help => {
            let line = |binding: &keys::Binding| {
                format!(" {:<16}{}", binding.key_names().collect::<Vec<_>>().join(", "), binding.help)
            };
            ("Keys".to_owned(), keys::bindings(app.powers).map(|binding| Line::from(line(binding))).collect())
        }
    })
}
