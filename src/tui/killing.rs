//! The keys that lead to a signal: marks, the preview and its answer, and a thread dump.

use std::time::Duration;

use crossterm::event::KeyCode;

use super::app::{App, Effect, FORCE_WORD, Mode, Preview, RunningKill, Work};
use super::keys::Step;
use super::powers::Powers;
use super::view;
use crate::assessment::{Container, LaunchKey, Process, Role, SignalScope};
use crate::kill::select::{self, Limits, Selection};
use crate::kill::summary;
use crate::render::tree::Node;

type Refusal = &'static str;

pub fn mark(app: &mut App) -> Result<(), Refusal> {
    let key = selected_launch(app)?;
    match app.marks.iter().position(|&mark| mark == key) {
        Some(index) => _ = app.marks.remove(index),
        None => app.marks.push(key),
    }
    app.outline.step_to_next_container();
    Ok(())
}

pub fn preview_chosen(app: &mut App) -> Result<(), Refusal> {
    let keys = if app.marks.is_empty() { vec![selected_launch(app)?] } else { app.marks.clone() };
    preview(app, &Selection::Launches(keys))
}

pub fn preview_orphans(app: &mut App) -> Result<(), Refusal> {
    if app.outline.reports.iter().all(|report| report.summary.orphaned == 0) {
        return Err("No orphan was found, so there is none to kill.");
    }
    preview(app, &Selection::Orphans)
}

fn selected_launch(app: &App) -> Result<LaunchKey, Refusal> {
    if let Some(key) = app.outline.selected_container().and_then(Container::launch_key) {
        return Ok(key);
    }
    Err(match app.outline.selected().and_then(|row| row.node) {
        Some(Node::NodeManager(_)) => "Select a container. A NodeManager is never signalled.",
        Some(Node::Strays | Node::Stray(_)) => {
            "Select a container. Nothing ties a stray to one, so yreap leaves it alone."
        }
        Some(Node::Ghost(_) | Node::Leftovers | Node::Leftover(_)) => "Select a container. This has no process to end.",
        _ => "Select a container. Nothing else is ever signalled.",
    })
}

/// The plan is made from the whole report, so no filter or fold can leave a process out of it.
fn preview(app: &mut App, selection: &Selection) -> Result<(), Refusal> {
    let (Powers::Kill { grace }, [report]) = (app.powers, &app.outline.reports[..]) else { return Ok(()) };
    if app.kill.is_some() {
        return Err("A kill is already in progress.");
    }
    let mut plan = select::plan(report, selection, &Limits::default());
    let mut wait = Duration::ZERO;
    if matches!(selection, Selection::Orphans) {
        // Nobody has chosen these one by one, so they get the same care as with `kill --orphans`.
        if let Some(window) = plan.time_to_wait() {
            wait = window;
            plan.notes.push(summary::waiting_note(window));
        }
        if app.outline.arrangement.filter.is_set() {
            plan.notes.push("These are all the orphans, whether the filter shows them or not.".into());
        }
    }
    let lines = summary::preview(&plan, report, grace);
    app.enter(match plan.containers[..] {
        [] => Mode::Result { title: "Nothing to kill", lines },
        _ => Mode::Confirm(Preview { plan, lines, grace, not_before: app.now + wait, typed: String::new() }),
    });
    Ok(())
}

pub fn on_confirm_key(
    app: &mut App,
    code: KeyCode,
    character: Option<char>,
    in_burst: bool,
) -> Result<Option<Effect>, Refusal> {
    let is_visible = app.mode_was_drawn && view::has_room_for_preview(app);
    let Mode::Confirm(Preview { plan, typed, .. }) = &mut app.mode else { return Ok(None) };
    let says_yes = match (plan.needs_force(), code, character) {
        (false, _, Some(key @ ('j' | 'k'))) => {
            view::scroll(app, if key == 'j' { Step::Down } else { Step::Up });
            return Ok(None);
        }
        (false, _, character) => character == Some('y'),
        (true, KeyCode::Backspace, _) => {
            typed.pop();
            return Ok(None);
        }
        (true, _, Some(character)) => {
            if typed.len() < 2 * FORCE_WORD.len() && character.is_ascii_graphic() {
                typed.push(character);
            }
            return Ok(None);
        }
        (true, code, None) => code == KeyCode::Enter && typed == FORCE_WORD,
    };
    if says_yes && !in_burst && !is_visible {
        return Ok(None);
    }
    let Mode::Confirm(preview) = std::mem::replace(&mut app.mode, Mode::Browse) else { return Ok(None) };
    match (says_yes, in_burst) {
        (false, _) => Err("Cancelled. Nothing was signalled."),
        (true, true) => Err("Cancelled, because the answer looked pasted. Nothing was signalled."),
        (true, false) => Ok(Some(begin(app, preview))),
    }
}

fn begin(app: &mut App, Preview { plan, grace, not_before, .. }: Preview) -> Effect {
    app.marks.clear();
    app.kill = Some(RunningKill {
        phase: None,
        not_before,
        processes: plan.victims().count(),
        notes_shown: plan.notes.len(),
        asks_to_quit: false,
        then_quit: false,
    });
    app.set_paused(false);
    Effect::Work(Work::Kill { plan, grace, not_before })
}

pub fn skip_grace(app: &App) -> Result<Effect, Refusal> {
    match app.kill {
        Some(_) => Ok(Effect::Work(Work::SkipGrace)),
        None => Err("K hurries a kill that is under way, and there is none. x starts one."),
    }
}

pub fn dump_threads(app: &mut App) -> Result<Effect, Refusal> {
    let container = app.outline.selected_container().ok_or("Select a container to dump the threads of its JVM.")?;
    let may_signal = |process: &&Process| process.live.is_some_and(|live| !matches!(live.scope, SignalScope::Never(_)));
    let jvm = container.notable_processes(app.selected_pid()).filter(may_signal).find(|it| it.role == Role::Jvm);
    let jvm =
        jvm.and_then(Process::identity).ok_or("This container has no JVM, and only a JVM can dump its threads.")?;
    let work = Work::DumpThreads(container.id, jvm);
    app.notice = Some(format!("Taking a thread dump of {}...", jvm.pid));
    Ok(Effect::Work(work))
}
