//! The bottom line: the prompt, the countdown, or what can be pressed.

use std::time::Instant;

use ratatui::text::{Line, Span};

use super::page::has_room_for_preview;
use crate::kill::Phase;
use crate::text::{Text, human};
use crate::tui::app::{App, FORCE_WORD, Mode, Preview, RunningKill};
use crate::tui::keys;
use crate::tui::sort::Sort;
use crate::tui::theme::Theme;

pub fn line(app: &App) -> Line<'static> {
    let urgent = |text: String| Line::styled(text, app.theme.alarm().patch(Theme::CURSOR));
    let filter = &app.outline.arrangement.filter;
    match (&app.mode, &app.kill, &app.notice) {
        (_, Some(RunningKill { asks_to_quit: true, .. }), _) => {
            urgent(" Quitting stops the kill, and may leave processes alive. Quit? y: yes  n: no".to_owned())
        }
        (Mode::Confirm(_), ..) if !has_room_for_preview(app) => {
            urgent(" Too small to show the kill. Enlarge the window, or press Esc.".to_owned())
        }
        (Mode::Confirm(preview), ..) => urgent(question(preview)),
        (Mode::Filter, ..) => {
            let hint = if filter.is_literal { "not a regex: matched as text" } else { "Enter keeps it, Esc clears it" };
            Line::from(format!(" /{}_   {} · {hint}", Text::from(&*filter.text), matches(app)))
        }
        (_, _, Some(notice)) => Line::styled(format!(" {notice}"), Theme::STRONG),
        (_, Some(kill), _) => urgent(countdown(app, kill)),
        (Mode::Browse, ..) => hints(app),
        _ => Line::from(" Esc goes back. The arrows scroll."),
    }
}

fn question(Preview { plan, typed, .. }: &Preview) -> String {
    if plan.needs_force() {
        return format!(" NOT ORPHANED. Type {FORCE_WORD} and Enter to kill it anyway, or Esc: {typed}_");
    }
    let (processes, containers) =
        (human::count(plan.victims().count(), "process"), human::count(plan.containers.len(), "container"));
    format!(" Kill {processes} in {containers}? Press y to kill, or Esc to cancel.")
}

fn countdown(app: &App, kill: &RunningKill) -> String {
    let left = |until: Instant| until.saturating_duration_since(app.now).as_secs_f32().ceil();
    match kill.phase {
        _ if kill.then_quit => " Stopping the kill...".to_owned(),
        None if app.now < kill.not_before => {
            format!(" Waiting {} s, in case YARN is still ending an undated orphan.", left(kill.not_before))
        }
        None | Some(Phase::Checking) => " Checking the plan against a fresh scan...".to_owned(),
        Some(Phase::Grace { until }) => {
            let processes = human::count(kill.processes, "process");
            format!(" Sent TERM to {processes}. KILL in {} s, or press K to send it now.", left(until))
        }
        Some(Phase::CleaningUp { until }) => format!(" Waiting up to {} s for the wrappers to clean up.", left(until)),
        Some(Phase::Killing) => " Sending KILL to what is left...".to_owned(),
    }
}

fn matches(app: &App) -> String {
    let noun = if app.outline.is_fleet() { " hosts" } else { "" };
    format!("{} of {}{noun} match", app.outline.matches.shown, app.outline.matches.of)
}

/// What is narrowing the view, then as many keys as fit.
fn hints(app: &App) -> Line<'static> {
    let it = &app.outline.arrangement;
    let settings = [
        // The header says so too, but a long host name can push that off the screen.
        app.paused.then(|| "paused".to_owned()),
        (!app.marks.is_empty()).then(|| format!("{} marked", app.marks.len())),
        it.filter.is_set().then(|| format!("/{}: {}", Text::clipped(&it.filter.text, 20), matches(app))),
        it.problems_only.then(|| "problems only".to_owned()),
        (it.sort != Sort::Standard).then(|| format!("by {}", it.sort)),
    ];
    let mut line = Line::from_iter(
        settings
            .into_iter()
            .flatten()
            .flat_map(|setting| [" ".into(), Span::styled(format!("[{setting}]"), app.theme.caution())]),
    );
    for binding in keys::bindings(app.powers) {
        let (Some(key), Some(word)) = (binding.key_names().next(), binding.short) else { continue };
        if line.width() + key.len() + word.len() + 2 <= app.size.width.into() {
            line.extend([Span::styled(format!(" {key}"), Theme::STRONG), format!(" {word} ").into()]);
        }
    }
    line
}
