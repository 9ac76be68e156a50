//! The bottom line: the prompt, the countdown, or what can be pressed.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use super::draw_lines;
use crate::kill::Phase;
use crate::text::{Text, human};
use crate::tui::app::{App, FORCE_WORD, Mode, RunningKill};
use crate::tui::arrangement::Sort;
use crate::tui::keys;
use crate::tui::theme::Theme;

pub fn draw(app: &App, area: Rect, buffer: &mut Buffer) {
    let urgent = |text: String| Line::styled(text, app.theme.alarm().patch(Theme::CURSOR));
    let filter = &app.outline.filter;
    let line = match (&app.mode, &app.kill, &app.notice) {
        (Mode::Confirm { plan, typed, .. }, ..) if plan.needs_force() => {
            urgent(format!(" NOT ORPHANED. Type {FORCE_WORD} and Enter to kill it anyway, or Esc: {typed}_"))
        }
        (Mode::Confirm { plan, .. }, ..) => {
            let (processes, containers) =
                (human::count(plan.victims().count(), "process"), human::count(plan.containers.len(), "container"));
            urgent(format!(" Kill {processes} in {containers}? y goes on; Enter or Esc cancels."))
        }
        (Mode::Filter, ..) => {
            let hint = if filter.is_literal { "not a regex: matched as text" } else { "Enter keeps it, Esc clears it" };
            Line::from(format!(" /{}_   {hint}", Text::from(&*filter.text)))
        }
        (_, Some(kill), _) => urgent(countdown(app, kill)),
        (_, _, Some(notice)) => Line::styled(format!(" {notice}"), Theme::STRONG),
        (Mode::Browse, ..) => hints(app, area.width),
        _ => Line::from(" Esc goes back. The arrows scroll."),
    };
    draw_lines([line], area, buffer);
}

fn countdown(app: &App, kill: &RunningKill) -> String {
    let processes = human::count(kill.processes, "process");
    match kill.phase {
        _ if kill.then_quit => " Stopping the kill...".to_owned(),
        Phase::Checking => " Checking the plan against a fresh scan...".to_owned(),
        Phase::Grace { until } => {
            let left = until.saturating_duration_since(app.now).as_secs_f32().ceil();
            format!(" Sent TERM to {processes}. KILL in {left} s; K sends it now.")
        }
        Phase::Killing => " Sending KILL to what is left...".to_owned(),
    }
}

/// What is narrowing the view, then as many keys as fit.
fn hints(app: &App, width: u16) -> Line<'static> {
    let outline = &app.outline;
    let settings = [
        // The header says so too, but a long host name can push that off the screen.
        app.paused.then(|| "paused".to_owned()),
        (!app.marks.is_empty()).then(|| format!("{} marked", app.marks.len())),
        (!outline.filter.text.is_empty()).then(|| format!("/{}", Text::clipped(&outline.filter.text, 20))),
        outline.problems_only.then(|| "problems only".to_owned()),
        (outline.sort != Sort::Id).then(|| format!("by {}", outline.sort)),
    ];
    let mut line = Line::from_iter(
        settings
            .into_iter()
            .flatten()
            .flat_map(|setting| [" ".into(), Span::styled(format!("[{setting}]"), app.theme.caution())]),
    );
    for binding in keys::bindings(app.powers) {
        let (Some(key), Some(word)) = (binding.key_names().next(), binding.short) else { continue };
        if line.width() + key.len() + word.len() + 2 <= width.into() {
            line.extend([Span::styled(format!(" {key}"), Theme::STRONG), format!(" {word} ").into()]);
        }
    }
    line
}
