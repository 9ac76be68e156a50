//! The top lines: the host, its memory, the counts, and what could not be seen.

use ratatui::style::Style;
use ratatui::text::{Line, Span};

use crate::assessment::{Health, Memory, NodeManagerState, Report, Status};
use crate::render::{balance, describe, remains};
use crate::text::{Text, human};
use crate::tui::app::App;
use crate::tui::powers::Powers;
use crate::tui::theme::Theme;

/// The rest are on the NodeManager's details page.
const MOST_GAPS: usize = 2;
/// On a lower screen, the rows need the line that the memory would take.
const LEAST_HEIGHT_FOR_MEMORY: u16 = 16;

pub fn lines(app: &App) -> Vec<Line<'static>> {
    let width = usize::from(app.size.width);
    let mut top = Line::from_iter([Span::styled(" yreap  ", Theme::STRONG)].into_iter().chain(place(app)));
    let clock = clock(app);
    top.extend([" ".repeat(width.saturating_sub(top.width() + clock.width()).max(2)).into(), clock]);

    let mut lines = vec![top];
    let memory = single(app).and_then(|report| report.memory.as_ref());
    if let Some(memory) = memory.filter(|_| app.size.height >= LEAST_HEIGHT_FOR_MEMORY) {
        lines.push(memory_line(memory, app.theme, width));
    }
    lines.extend(counts(app, memory, width));
    let failure = app.scan_error.iter().map(|error| format!("The last scan FAILED, so this is out of date: {error}"));
    let gaps = single(app).into_iter().flat_map(describe::gaps).take(MOST_GAPS);
    lines.extend(
        failure
            .chain(saved_caveats(app))
            .chain(gaps)
            .map(|text| Line::styled(super::fit(&format!(" {text}"), width), app.theme.caution())),
    );
    lines
}

/// In a list of hosts, each row says whether it is stale.
fn saved_caveats(app: &App) -> Vec<String> {
    let mut lines = Vec::from_iter(app.unread.iter().take(MOST_GAPS).cloned());
    if app.unread.len() > MOST_GAPS {
        lines.push(format!("Not read: {} more, which are listed when you quit", app.unread.len() - MOST_GAPS));
    }
    let saved = single(app).filter(|_| app.powers == Powers::Saved);
    lines
        .extend(saved.and_then(|report| app.freshness.staleness(report.generated_at)).map(|it| format!("Stale: {it}")));
    lines
}

fn single(app: &App) -> Option<&Report> {
    app.outline.reports.first().filter(|_| !app.outline.is_fleet())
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
        reports => {
            let troubled = app.outline.hosts.iter().filter(|host| host.health != Health::Ok).count();
            let unread = if app.unread.is_empty() { String::new() } else { format!(", {} not read", app.unread.len()) };
            vec![
                format!("{}, {troubled} not OK{unread}, the worst first", human::count(reports.len(), "report")).into(),
            ]
        }
    }
}

fn clock(app: &App) -> Span<'static> {
    let Some(newest) = app.outline.reports.iter().map(|report| report.generated_at).max() else { return "".into() };
    let clock = newest.strftime("%H:%M:%S UTC ").to_string();
    match app.powers {
        _ if app.paused => Span::styled(format!("PAUSED at {clock}"), app.theme.caution()),
        Powers::Saved if app.outline.is_fleet() => Span::styled("SAVED ", Theme::STRONG),
        Powers::Saved => {
            let (time, age) = (newest.strftime("%Y-%m-%d %H:%M UTC"), human::age(newest, app.freshness.now));
            Span::styled(format!("SAVED {age} ago, {time} "), Theme::STRONG)
        }
        Powers::Look => format!("read-only  {clock}").into(),
        Powers::Kill { .. } => clock.into(),
    }
}

/// Each part of the bar has a shade of its own, so that it reads without colours too.
fn memory_line(memory: &Memory, theme: Theme, width: usize) -> Line<'static> {
    const BAR_WIDTHS: std::ops::RangeInclusive<usize> = 6..=40;
    let orphans_style = if memory.orphans_bytes > 0 { theme.alarm() } else { Style::new() };
    let parts = [
        ("█", "containers", memory.containers_bytes, theme.status(Status::Running)),
        ("▓", "orphans", memory.orphans_bytes, orphans_style),
        ("▒", "other", memory.other_bytes, Style::new()),
    ];
    let mut line =
        Line::from(format!(" RAM {}/{} ", human::bytes(memory.used_bytes()), human::bytes(memory.total_bytes)));
    let mut legend =
        Line::from_iter(parts.map(|(shade, name, bytes, style)| {
            Span::styled(format!("  {shade}{name} {}", human::bytes(bytes)), style)
        }));
    if memory.swap_used_bytes > 0 {
        legend.push_span(format!("  swap {}", human::bytes(memory.swap_used_bytes)));
    }
    let bar_width = width.saturating_sub(line.width() + legend.width() + 1).min(*BAR_WIDTHS.end());
    if BAR_WIDTHS.contains(&bar_width) {
        let mut free = bar_width;
        for (shade, _, bytes, style) in parts {
            let share = (bytes as f64 / memory.total_bytes.max(1) as f64 * bar_width as f64).round() as usize;
            let cells = share.max(usize::from(bytes > 0)).min(free);
            line.push_span(Span::styled(shade.repeat(cells), style));
            free -= cells;
        }
        line.push_span("░".repeat(free));
    }
    line.extend(legend);
    line
}

/// What must be read goes on to a second line if need be. The rest is shown where there is room.
fn counts(app: &App, memory: Option<&Memory>, width: usize) -> Vec<Line<'static>> {
    let reports = &app.outline.reports;
    if reports.is_empty() {
        return Vec::new();
    }
    let counts = describe::counts(reports.iter().map(|report| &report.summary)).into_iter();
    let mut needed: Vec<Span> = counts.map(|(status, phrase)| Span::styled(phrase, app.theme.status(status))).collect();
    needed.extend(remains::counts(reports.iter()).into_iter().map(Span::from));
    let mut spare = Vec::new();
    match (single(app), reports.iter().filter(|report| !report.coverage.complete).count()) {
        (Some(report), 0) => spare.push(describe::coverage(report)),
        (None, 0) if !app.unread.is_empty() => {}
        (None, 0) => spare.push("every scan complete".to_owned()),
        (Some(report), _) => needed.push(Span::styled(describe::coverage(report), app.theme.caution())),
        (None, blind) => needed.push(Span::styled(format!("{blind} INCOMPLETE"), app.theme.caution())),
    }
    needed.extend(memory.and_then(balance::given_out).map(Span::from));
    spare.extend(memory.and_then(balance::largest_others));

    let mut lines: Vec<Line> = Vec::new();
    let phrases = needed.into_iter().map(|it| (it, true)).chain(spare.into_iter().map(|it| (it.into(), false)));
    for (phrase, is_needed) in phrases {
        match lines.last_mut() {
            Some(line) if line.width() + phrase.width() + 3 <= width => line.extend([" · ".into(), phrase]),
            _ if is_needed => lines.push(Line::from_iter([" ".into(), phrase])),
            _ => {}
        }
    }
    lines
}
