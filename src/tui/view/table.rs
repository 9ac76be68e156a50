//! The tree, and the list of hosts.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use textwrap::core::display_width;

use super::columns::{self, Column};
use super::{draw_lines, fit, paragraph};
use crate::assessment::{Container, Health, Report, Status};
use crate::render::cells::Cells;
use crate::render::saved::Staleness;
use crate::render::{describe, remains};
use crate::text::human;
use crate::tui::app::App;
use crate::tui::arrangement::Row;
use crate::tui::powers::Powers;
use crate::tui::theme::Theme;

/// For the cursor and the mark.
const GUTTER: usize = 2;
const HEALTH_WIDTH: usize = 9;

pub fn draw(app: &App, area: Rect, buffer: &mut Buffer) {
    let outline = &app.outline;
    if outline.rows.is_empty() {
        let sentence = match &outline.reports[..] {
            [] => "",
            [report] => describe::emptiness(report).unwrap_or("Nothing matches."),
            _ => "No host matches.",
        };
        let lines = [Line::default()].into_iter().chain(paragraph(sentence, Style::new(), area.width));
        return draw_lines(lines, area, buffer);
    }
    let (width, height) = (usize::from(area.width), usize::from(area.height.saturating_sub(1)));
    let visible = || outline.rows.iter().enumerate().skip(outline.top).take(height);
    // The problems at the top have the most columns. Measuring them too keeps the columns still during a scroll.
    let measured = || visible().map(|(_, row)| row).chain(outline.rows.iter().take(height.min(outline.top)));
    let samples: Vec<(Cells, &Report)> = measured().filter_map(|row| cells(app, row)).collect();
    let columns = columns::choose(&samples, width.saturating_sub(GUTTER), app.powers != Powers::Saved);
    let hosts = measured().filter(|row| row.node.is_none());
    let host_width =
        hosts.map(|row| display_width(&outline.reports[row.host].host)).max().unwrap_or(0).clamp(4, width / 2 + 4);

    let headings = if visible().all(|(_, row)| row.node.is_none()) {
        format!("{:HEALTH_WIDTH$}  {} {:>8}  FOUND", "STATE", fit("HOST", host_width), "REPORTED")
    } else {
        columns.iter().map(|&(column, width)| column.aligned(column.heading(), width) + " ").collect()
    };
    let selected = outline.selected().map(|_| outline.position);
    let rows = visible().map(|(index, row)| {
        let (spans, container) = match cells(app, row) {
            Some((cells, report)) => (tree_row(&cells, report, &columns, app.theme), cells.container),
            None => (host_row(app, row, host_width), None),
        };
        let is_marked = container.and_then(Container::launch_key).is_some_and(|key| app.marks.contains(&key));
        let is_selected = Some(index) == selected;
        let gutter = format!("{}{}", if is_selected { '>' } else { ' ' }, if is_marked { '*' } else { ' ' });
        let line = Line::from_iter([gutter.into()].into_iter().chain(spans));
        line.style(if is_selected { Theme::CURSOR } else { Style::new() })
    });
    draw_lines(
        [Line::styled(format!("{:GUTTER$}{headings}", ""), Theme::STRONG)].into_iter().chain(rows),
        area,
        buffer,
    );
}

/// With the guide and the fold before the name. `None` for a host's row.
fn cells<'a>(app: &'a App, row: &Row) -> Option<(Cells<'a>, &'a Report)> {
    let report = &app.outline.reports[row.host];
    let mut cells = Cells::of(row.node?, report);
    cells.name = format!("{}{}{}", row.guide, fold(row), cells.name);
    Some((cells, report))
}

fn fold(row: &Row) -> &'static str {
    row.open.map_or("", |open| if open { "▾ " } else { "▸ " })
}

fn tree_row(cells: &Cells, report: &Report, columns: &[(Column, usize)], theme: Theme) -> Vec<Span<'static>> {
    let span = |&(column, width): &(Column, usize)| {
        let style = cells.tone.filter(|_| column == Column::State).map_or(Style::new(), |tone| theme.status(tone));
        Span::styled(column.aligned(&column.text(cells, report).unwrap_or_default(), width) + " ", style)
    };
    columns.iter().map(span).collect()
}

fn host_row(app: &App, row: &Row, host_width: usize) -> Vec<Span<'static>> {
    let (report, health) = (&app.outline.reports[row.host], app.outline.hosts[row.host].health);
    let tone = match health {
        Health::Critical => Status::Orphaned,
        Health::Unknown | Health::Warning => Status::Degraded,
        Health::Ok => Status::Running,
    };
    let mut found = Vec::from_iter(app.freshness.staleness(report.generated_at).map(|it| match it {
        Staleness::Old(_) => "STALE".to_owned(),
        Staleness::Future(_) => it.to_string(),
    }));
    if !report.coverage.complete {
        found.push(describe::coverage(report));
    }
    if !report.node_managers_are_up() {
        found.push(describe::node_managers(report));
    }
    found.push(describe::counts_in_words([&report.summary].into_iter()));
    found.extend(remains::counts([report].into_iter()));
    let (host, age) = (fit(&report.host, host_width), human::age(report.generated_at, app.freshness.now));
    let room = usize::from(app.size.width).saturating_sub(GUTTER + HEALTH_WIDTH);
    vec![
        Span::styled(format!("{:HEALTH_WIDTH$}", health.to_string()), app.theme.status(tone)),
        fit(&format!("{}{host} {age:>4} ago  {}", fold(row), found.join(", ")), room).into(),
    ]
}
