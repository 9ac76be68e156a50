//! The top lines: the host, the counts, and what could not be seen.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};

use super::draw_lines;
use crate::assessment::NodeManagerState;
use crate::render::describe;
use crate::text::{Text, human};
use crate::tui::app::App;
use crate::tui::powers::Powers;
use crate::tui::theme::Theme;

/// The rest are on the NodeManager's details page.
const MOST_GAPS: usize = 2;

pub fn height(app: &App) -> u16 {
    2 + warnings(app).len() as u16
}

pub fn draw(app: &App, area: Rect, buffer: &mut Buffer) {
    let warnings = warnings(app).into_iter().map(|text| Line::styled(format!(" {text}"), app.theme.caution()));
    let mut top = Line::from_iter([Span::styled(" yreap  ", Theme::STRONG)].into_iter().chain(place(app)));
    let clock = clock(app);
    let room = usize::from(area.width).saturating_sub(top.width() + clock.width());
    top.extend([" ".repeat(room.max(2)).into(), clock]);
    draw_lines([top, counts(app)].into_iter().chain(warnings), area, buffer);
}

fn place(app: &App) -> Vec<Span<'static>> {
    match &app.outline.reports[..] {
        [] => vec!["reading /proc...".into()],
        [report] => {
            let managers = &report.node_managers;
            let is_fine =
                !managers.is_empty() && managers.iter().all(|manager| manager.state == NodeManagerState::Running);
            let style = if is_fine { Style::new() } else { app.theme.caution() };
            vec![
                format!("{}  ", Text::clipped(&report.host, 24)).into(),
                Span::styled(describe::node_managers(report), style),
            ]
        }
        reports => vec![format!("{}, the worst first", human::count(reports.len(), "report")).into()],
    }
}

fn clock(app: &App) -> Span<'static> {
    let time = |format| {
        app.outline.reports.iter().map(|report| report.generated_at).max().map(|time| time.strftime(format).to_string())
    };
    let clock = time("%H:%M:%S UTC ").unwrap_or_default();
    match app.powers {
        _ if app.paused => Span::styled(format!("PAUSED at {clock}"), app.theme.caution()),
        Powers::Saved => {
            Span::styled(format!("SAVED {}", time("%Y-%m-%d %H:%M UTC ").unwrap_or_default()), Theme::STRONG)
        }
        Powers::Look => format!("read-only  {clock}").into(),
        Powers::Kill { .. } => clock.into(),
    }
}

fn counts(app: &App) -> Line<'static> {
    let reports = &app.outline.reports;
    let counts = describe::counts(reports.iter())
        .into_iter()
        .map(|(status, phrase)| Span::styled(phrase, app.theme.status(status)));
    let blind = reports.iter().filter(|report| !report.coverage.complete).count();
    let coverage = match &reports[..] {
        [] => return Line::default(),
        [report] => describe::coverage(report),
        _ if blind == 0 => "every scan complete".to_owned(),
        _ => format!("{blind} INCOMPLETE"),
    };
    let coverage = Span::styled(coverage, if blind == 0 { Style::new() } else { app.theme.caution() });
    Line::from_iter([" ".into()].into_iter().chain(counts.flat_map(|count| [count, " · ".into()])).chain([coverage]))
}

fn warnings(app: &App) -> Vec<String> {
    let failure = app.scan_error.iter().map(|error| format!("The last scan FAILED, so this is out of date: {error}"));
    let gaps = match &app.outline.reports[..] {
        [report] => describe::gaps(report).take(MOST_GAPS).collect(),
        _ => Vec::new(),
    };
    failure.chain(gaps).collect()
}
