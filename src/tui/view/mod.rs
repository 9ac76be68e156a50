//! Drawing. Nothing here changes the state.

mod detail;
mod footer;
mod header;
mod page;
mod table;

use ratatui::Frame;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::Line;
use ratatui::widgets::Widget;
use textwrap::core::display_width;

pub(super) use page::scroll_range;

use super::app::App;
use super::theme::Theme;
use crate::text::glyphs;

pub(super) struct Panes {
    header: Rect,
    table: Rect,
    detail: Rect,
    footer: Rect,
}

impl Panes {
    pub fn of(app: &App) -> Panes {
        let (width, height) = (app.size.width, app.size.height);
        let footer = u16::from(height > 1);
        let header = header::height(app).min(height - footer);
        let body = height - footer - header;
        let detail = if body < 10 { 0 } else { (body / 2 + 1).min(16) };
        Panes {
            header: Rect::new(0, 0, width, header),
            table: Rect::new(0, header, width, body - detail),
            detail: Rect::new(0, header + body - detail, width, detail),
            footer: Rect::new(0, height - footer, width, footer),
        }
    }

    /// How many rows of the tree fit below the column names.
    pub fn rows(&self) -> usize {
        usize::from(self.table.height.saturating_sub(1))
    }

    fn body(&self) -> Rect {
        Rect { height: self.table.height + self.detail.height, ..self.table }
    }
}

pub fn view(app: &App, frame: &mut Frame) {
    // The terminal can have shrunk since the last message said how large it is.
    let (panes, buffer) = (Panes::of(app), frame.buffer_mut());
    header::draw(app, panes.header, buffer);
    if !page::draw(app, panes.body(), buffer) {
        table::draw(app, panes.table, buffer);
        detail::draw(app, panes.detail, buffer);
    }
    footer::draw(app, panes.footer, buffer);
    if !app.theme.unicode {
        for cell in &mut buffer.content {
            if let Some(first) = cell.symbol().chars().next().filter(|_| !cell.symbol().is_ascii()) {
                cell.set_char(glyphs::to_ascii(first));
            }
        }
    }
}

fn draw_lines<'a>(lines: impl IntoIterator<Item = Line<'a>>, area: Rect, buffer: &mut Buffer) {
    for (line, row) in lines.into_iter().zip(area.intersection(buffer.area).rows()) {
        line.render(row, buffer);
    }
}

/// A title set into a rule across the screen.
fn rule(title: &str, width: u16) -> Line<'static> {
    Line::from_iter([
        "─ ".into(),
        ratatui::text::Span::styled(title.to_owned(), Theme::STRONG),
        format!(" {}", "─".repeat(width.into())).into(),
    ])
}

/// Wrapped to the screen, with a margin. Ids and paths are not broken at their hyphens, so that they can be copied.
fn paragraph(text: &str, style: Style, width: u16) -> Vec<Line<'static>> {
    let indent = " ".repeat(1 + text.len() - text.trim_start().len());
    let options = textwrap::Options::new(usize::from(width).saturating_sub(1))
        .word_splitter(textwrap::WordSplitter::NoHyphenation);
    let lines = textwrap::wrap(text.trim_start(), options.initial_indent(&indent).subsequent_indent(&indent));
    lines.into_iter().map(|line| Line::styled(line.into_owned(), style)).collect()
}

/// Exactly `width` columns wide, whatever the width of its characters.
fn fit(text: &str, width: usize) -> String {
    let mut fitted = text.to_owned();
    if display_width(text) > width {
        let mut used = 0;
        let fits = |c: &char| {
            used += display_width(c.encode_utf8(&mut [0; 4]));
            used < width
        };
        fitted = text.chars().take_while(fits).chain((width > 0).then_some('…')).collect();
    }
    let padding = width.saturating_sub(display_width(&fitted));
    fitted + &" ".repeat(padding)
}
