//! Drawing. Nothing here changes the state.

mod columns;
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

pub(super) use page::{has_room_for_preview, scroll};

use super::app::App;
use super::theme::Theme;
use crate::text::glyphs;
use detail::Details;

/// The tree, and the details below it.
pub(super) struct Panes {
    table: Rect,
    detail: Rect,
    details: Vec<Line<'static>>,
}

impl Panes {
    /// Each pane takes the lines that the other does not need. When both need more, the tree gets the larger part.
    pub fn of(app: &App) -> Panes {
        const LEAST_HEIGHT_FOR_DETAILS: u16 = 10;
        const LARGEST_SHARE: u16 = 14;
        let body = body(app);
        let table_needs = u16::try_from(app.outline.rows.len() + 1).unwrap_or(u16::MAX);
        if app.outline.rows.is_empty() || body.height < LEAST_HEIGHT_FOR_DETAILS {
            return Panes { table: body, detail: Rect::default(), details: Vec::new() };
        }
        let share = (body.height.saturating_mul(2) / 5).min(LARGEST_SHARE);
        let details = Details::of(app).in_pane(share.max(body.height.saturating_sub(table_needs)));
        let table_height = table_needs.min(body.height - details.len() as u16);
        Panes {
            table: Rect { height: table_height, ..body },
            detail: Rect { y: body.y + table_height, height: body.height - table_height, ..body },
            details,
        }
    }

    /// How many rows of the tree fit below the column names.
    pub fn rows(&self) -> usize {
        usize::from(self.table.height.saturating_sub(1))
    }
}

/// All between the header and the footer.
fn body(app: &App) -> Rect {
    let above_footer = if app.size.height > 1 { app.size.height - 1 } else { app.size.height };
    let header = (header::lines(app).len() as u16).min(above_footer);
    Rect::new(0, header, app.size.width, above_footer - header)
}

pub fn view(app: &App, frame: &mut Frame) {
    // The terminal can have shrunk since the last message said how large it is.
    let (body, buffer) = (body(app), frame.buffer_mut());
    draw_lines(header::lines(app), Rect { y: 0, height: body.y, ..body }, buffer);
    if !page::draw(app, body, buffer) {
        let panes = Panes::of(app);
        table::draw(app, panes.table, buffer);
        draw_lines(panes.details, panes.detail, buffer);
    }
    draw_lines([footer::line(app)], Rect { y: body.bottom(), height: app.size.height - body.bottom(), ..body }, buffer);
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
