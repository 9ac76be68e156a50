//! The tree.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};

use super::{draw_lines, fit, paragraph};
use crate::assessment::{Health, Report, Status};
use crate::render::describe;
use crate::render::tree::{Cells, Node};
use crate::text::human;
use crate::tui::app::App;
use crate::tui::outline::Row;
use crate::tui::theme::Theme;

/// The cursor, the mark and "UNSUPERVISED".
const STATE_WIDTH: usize = 15;
const LEAST_NAME_WIDTH: usize = 30;

#[derive(Clone, Copy, PartialEq)]
enum Column {
    What,
    Pid,
    Cpu,
    Rss,
    Age,
}

/// In the order they are drawn, each with its heading and width.
const COLUMNS: [(Column, &str, usize); 5] = [
    (Column::What, "USER / FRAMEWORK        ", 26),
    (Column::Pid, "PID", 8),
    (Column::Cpu, "CPU%", 6),
    (Column::Rss, "RSS", 6),
    (Column::Age, "AGE", 5),
];

pub fn draw(app: &App, area: Rect, buffer: &mut Buffer) {
    let outline = &app.outline;
    if outline.rows.is_empty() {
        let sentence = match &outline.reports[..] {
            [] => "",
            reports => describe::emptiness(&reports[0]).filter(|_| reports.len() == 1).unwrap_or("Nothing matches."),
        };
        return draw_lines(
            [Line::default()].into_iter().chain(paragraph(sentence, Style::new(), area.width)),
            area,
            buffer,
        );
    }

    let mut columns = COLUMNS.to_vec();
    let name_width = |columns: &[(Column, &str, usize)]| {
        usize::from(area.width).saturating_sub(STATE_WIDTH + columns.iter().map(|it| it.2).sum::<usize>())
    };
    for (spare, least) in [
        (Column::What, 48),
        (Column::Age, LEAST_NAME_WIDTH),
        (Column::Cpu, LEAST_NAME_WIDTH),
        (Column::Rss, LEAST_NAME_WIDTH / 2),
    ] {
        if name_width(&columns) < least {
            columns.retain(|it| it.0 != spare);
        }
    }
    let name_width = name_width(&columns);

    let headings: String = columns.iter().map(|&(_, heading, width)| format!("{heading:>width$}")).collect();
    let headings = Line::styled(
        format!("{:STATE_WIDTH$}{}{headings}", "  STATE", fit("CONTAINER / PROCESS", name_width)),
        Theme::STRONG,
    );
    let selected = outline.selected().map(|_| outline.position);
    let rows = outline
        .rows
        .iter()
        .enumerate()
        .skip(outline.top)
        .map(|(index, row)| line(app, row, Some(index) == selected, name_width, &columns));
    draw_lines([headings].into_iter().chain(rows), area, buffer);
}

fn line(
    app: &App,
    row: &Row,
    is_selected: bool,
    name_width: usize,
    columns: &[(Column, &str, usize)],
) -> Line<'static> {
    let report = &app.outline.reports[row.host];
    let cells = row.node.map_or_else(|| host_cells(report), |node| node.cells(report));
    let container = app.outline.container(row).filter(|_| matches!(row.node, Some(Node::Container(_))));
    let is_marked =
        container.and_then(|container| container.live.as_ref()).is_some_and(|live| app.marks.contains(&live.key));
    let fold = row.open.map_or("", |open| if open { "▾ " } else { "▸ " });

    // A container has no pid, so a long id can have that column too.
    let borrowed = columns.first().filter(|it| it.0 == Column::Pid && cells.pid.is_none()).map_or(0, |it| it.2);
    let mut rest = fit(&format!("{}{fold}{}", row.guide, cells.name), name_width + borrowed);
    for &(column, _, width) in &columns[usize::from(borrowed > 0)..] {
        let text = match column {
            Column::What => {
                let parts =
                    container.into_iter().flat_map(|container| container.user.iter().chain(&container.framework));
                rest += &fit(&format!("  {}", parts.map(|part| &**part).collect::<Vec<_>>().join(" ")), width);
                continue;
            }
            Column::Pid => cells.pid.map(|pid| pid.to_string()),
            Column::Cpu => cells
                .usage
                .and_then(|usage| usage.cpu_percent)
                .map(|share| format!("{share:.*}", usize::from(share < 999.0))),
            Column::Rss => cells.usage.map(|usage| human::bytes(usage.rss_bytes)),
            Column::Age => cells.usage.map(|usage| human::age(usage.started_at, report.generated_at)),
        };
        rest += &format!("{:>width$}", text.unwrap_or_default());
    }
    let gutter = format!("{}{}", if is_selected { '>' } else { ' ' }, if is_marked { '*' } else { ' ' });
    let state = Span::styled(fit(&cells.state, STATE_WIDTH - gutter.len()), app.theme.status(cells.tone));
    Line::from_iter([gutter.into(), state, rest.into()]).style(if is_selected { Theme::CURSOR } else { Style::new() })
}

fn host_cells(report: &Report) -> Cells {
    let state = Health::of(report);
    let tone = match state {
        Health::Critical => Status::Orphaned,
        Health::Unknown | Health::Warning => Status::Degraded,
        Health::Ok => Status::Running,
    };
    Cells {
        state: state.to_string(),
        tone,
        name: format!("{}: {}", report.host, describe::counts_in_words([report].into_iter())),
        pid: None,
        usage: None,
    }
}
