//! How each message changes the state. Anything that touches the world is returned as an effect.

use std::time::Instant;

use crossterm::event::{KeyCode, KeyEvent};

use super::app::{App, Effect, FORCE_WORD, Message, Mode, RunningKill, Work};
use super::arrangement::Filter;
use super::keys::{self, Action, Step};
use super::powers::Powers;
use super::view;
use crate::assessment::{Container, LaunchKey, Report, Role, SignalScope};
use crate::ids::{Identity, Pid};
use crate::kill::select::{self, Limits, Selection};
use crate::kill::{Phase, summary};
use crate::render::tree::Node;
use crate::text::Text;

const LONGEST_FILTER: usize = 200;

pub fn update(app: &mut App, message: Message, now: Instant) -> Vec<Effect> {
    app.now = now;
    let mut effects = Vec::from_iter(react(app, message));
    app.outline.keep_in_view(view::Panes::of(app).rows());
    let subjects = subjects(app);
    if subjects != app.subjects {
        app.details
            .retain(|&pid, _| subjects.iter().any(|subject| subject.pid == pid && app.subjects.contains(subject)));
        app.subjects = subjects.clone();
        effects.push(Effect::Work(Work::LookAt(subjects)));
    }
    effects
}

fn react(app: &mut App, message: Message) -> Option<Effect> {
    match message {
        Message::Key { key, in_burst } => return on_key(app, key, in_burst),
        Message::Terminate => return Some(quit(app)),
        Message::Suspend => return Some(Effect::Suspend),
        Message::Resumed => return Some(Effect::Redraw),
        Message::Paste(text) if matches!(app.mode, Mode::Filter) => {
            edit_filter(app, |filter| filter.push_str(&Text::from(text.trim())))
        }
        Message::Paste(_) | Message::Tick => {}
        Message::Resize(size) => app.size = size,
        Message::Scanned(Err(error)) => app.scan_error = Some(error),
        Message::Scanned(Ok(report)) if app.paused => app.held = Some(report),
        Message::Scanned(Ok(report)) => show(app, *report),
        Message::Looked { subjects, details } if subjects == app.subjects => app.details = details,
        Message::Looked { .. } => {}
        Message::Killing(phase) => app.kill.as_mut()?.phase = phase,
        Message::Killed(result) => {
            let kill = app.kill.take()?;
            app.kill_failed = !result.as_ref().is_ok_and(|plan| plan.succeeded());
            let lines = result.map_or_else(
                |error| vec![format!("Nothing was signalled: {error}")],
                |plan| summary::outcome(&plan, kill.notes_shown),
            );
            present(app, "Outcome", lines);
            return kill.then_quit.then_some(Effect::Quit);
        }
        Message::Dumped(lines) => present(app, "Thread dump", lines),
    }
    None
}

fn show(app: &mut App, report: Report) {
    app.marks.retain(|&mark| report.containers.iter().any(|container| key_of(container) == Some(mark)));
    app.scan_error = None;
    app.outline.show(vec![report]);
}

fn present(app: &mut App, title: &'static str, lines: Vec<String>) {
    app.journal.extend(lines.iter().cloned());
    app.notice = None;
    app.enter(Mode::Result { title, lines });
}

/// A kill in progress is stopped first, so that its outcome is known and recorded.
fn quit(app: &mut App) -> Effect {
    match &mut app.kill {
        Some(kill) => {
            kill.then_quit = true;
            Effect::Work(Work::Interrupt)
        }
        None => Effect::Quit,
    }
}

fn on_key(app: &mut App, key: KeyEvent, in_burst: bool) -> Option<Effect> {
    app.notice = None;
    let (action, character) = (keys::action(key, app.powers), keys::character(key));
    let is_typing = character.is_some() && matches!(app.mode, Mode::Filter | Mode::Confirm { .. });
    match (action.filter(|_| !is_typing), &app.mode) {
        (Some(Action::Quit), _) => return Some(quit(app)),
        (Some(Action::Suspend), _) => return Some(Effect::Suspend),
        (Some(Action::Redraw), _) => return Some(Effect::Redraw),
        (Some(Action::SkipGrace), _) if !in_burst => return app.kill.as_ref().map(|_| Effect::Work(Work::SkipGrace)),
        (Some(Action::Move(step)), Mode::Browse | Mode::Filter) => app.outline.step(step, view::Panes::of(app).rows()),
        (Some(Action::Move(step)), _) => scroll(app, step),
        (_, Mode::Filter) => on_filter_key(app, key.code, character),
        (_, Mode::Confirm { .. }) => return on_confirm_key(app, key.code, character, in_burst),
        (Some(action), Mode::Browse) => return act(app, action, in_burst),
        (Some(action @ (Action::Kill | Action::ThreadDump)), Mode::Details) => return act(app, action, in_burst),
        (_, Mode::Browse) => {}
        (_, Mode::Help | Mode::Details | Mode::Result { .. }) => app.enter(Mode::Browse),
    }
    None
}

fn scroll(app: &mut App, step: Step) {
    let (last, page) = view::scroll_range(app);
    app.scroll = step.apply(app.scroll.min(last), last, page);
}

fn on_filter_key(app: &mut App, code: KeyCode, character: Option<char>) {
    match (code, character) {
        (KeyCode::Enter, _) => app.enter(Mode::Browse),
        (KeyCode::Esc, _) => {
            edit_filter(app, String::clear);
            app.enter(Mode::Browse);
        }
        (KeyCode::Backspace, _) => edit_filter(app, |filter| _ = filter.pop()),
        (_, Some(character)) => edit_filter(app, |filter| filter.push(character)),
        _ => {}
    }
}

fn edit_filter(app: &mut App, edit: impl FnOnce(&mut String)) {
    let mut text = app.outline.filter.text.clone();
    edit(&mut text);
    app.outline.filter = Filter::new(text.chars().take(LONGEST_FILTER).collect());
    app.outline.rearrange();
}

fn on_confirm_key(app: &mut App, code: KeyCode, character: Option<char>, in_burst: bool) -> Option<Effect> {
    let Mode::Confirm { plan, typed, .. } = &mut app.mode else { return None };
    let is_confirmed = match (plan.needs_force(), code, character) {
        (false, _, Some('j')) => return on_arrow(app, Step::Down),
        (false, _, Some('k')) => return on_arrow(app, Step::Up),
        (false, _, character) => character == Some('y') && !in_burst,
        (true, KeyCode::Backspace, _) => return typed.pop().and(None),
        (true, _, Some(character)) => {
            typed.extend((typed.len() < 2 * FORCE_WORD.len() && character.is_ascii_graphic()).then_some(character));
            return None;
        }
        (true, code, None) => code == KeyCode::Enter && typed == FORCE_WORD && !in_burst,
    };
    let Mode::Confirm { plan, grace, .. } = std::mem::replace(&mut app.mode, Mode::Browse) else { return None };
    if !is_confirmed {
        app.notice = Some("Cancelled. Nothing was signalled.".to_owned());
        return None;
    }
    app.marks.clear();
    app.kill = Some(RunningKill {
        phase: Phase::Checking,
        processes: plan.victims().count(),
        notes_shown: plan.notes.len(),
        then_quit: false,
    });
    set_paused(app, false);
    Some(Effect::Work(Work::Kill { plan, grace }))
}

fn on_arrow(app: &mut App, step: Step) -> Option<Effect> {
    scroll(app, step);
    None
}

fn act(app: &mut App, action: Action, in_burst: bool) -> Option<Effect> {
    match action {
        Action::Fold | Action::Unfold => app.outline.fold(action == Action::Unfold),
        Action::FoldAll => app.outline.fold_all(),
        Action::Details => app.enter(Mode::Details),
        Action::Filter => app.enter(Mode::Filter),
        Action::Help => app.enter(Mode::Help),
        Action::Back if app.outline.filter.text.is_empty() => app.marks.clear(),
        Action::Back => edit_filter(app, String::clear),
        Action::Problems => {
            app.outline.problems_only ^= true;
            app.outline.rearrange();
        }
        Action::Sort => {
            app.outline.sort = app.outline.sort.next();
            app.outline.rearrange();
        }
        Action::Pause => set_paused(app, !app.paused),
        Action::Mark => {
            let key = key_of(selected_container(app)?)?;
            match app.marks.iter().position(|&mark| mark == key) {
                Some(index) => _ = app.marks.remove(index),
                None => app.marks.push(key),
            }
        }
        Action::Kill => app.notice = preview_kill(app).err().map(str::to_owned),
        // It sends a signal with no dialog, so a `d` in pasted text must not.
        Action::ThreadDump if !in_burst => return dump_threads(app),
        Action::ThreadDump | Action::Move(_) | Action::SkipGrace | Action::Quit | Action::Suspend | Action::Redraw => {}
    }
    None
}

fn set_paused(app: &mut App, paused: bool) {
    app.paused = paused;
    if let Some(report) = app.held.take() {
        show(app, *report);
    }
}

/// The plan is made from the whole report, so no filter or fold can leave a process out of it.
fn preview_kill(app: &mut App) -> Result<(), &'static str> {
    let Powers::Kill { grace } = app.powers else { return Ok(()) };
    if app.kill.is_some() {
        return Err("A kill is already in progress.");
    }
    let keys = match &app.marks[..] {
        [] => vec![
            selected_container(app)
                .and_then(key_of)
                .ok_or("Select a container to kill. Nothing else is ever signalled.")?,
        ],
        marks => marks.to_vec(),
    };
    let plan = select::plan(&app.outline.reports[0], &Selection::Launches(keys), &Limits::default());
    app.enter(match plan.containers[..] {
        [] => Mode::Result { title: "Refused", lines: summary::preview(&plan, grace) },
        _ => Mode::Confirm { plan, grace, typed: String::new() },
    });
    Ok(())
}

fn dump_threads(app: &mut App) -> Option<Effect> {
    let jvm = selected_container(app).and_then(|container| {
        let may_signal = |process: &&crate::assessment::Process| {
            process.live.is_some_and(|live| !matches!(live.scope, SignalScope::Never(_)))
        };
        let jvm = container
            .notable_processes(selected_pid(app))
            .filter(may_signal)
            .find(|process| process.role == Role::Jvm)?;
        Some((container.id, jvm.identity()?))
    });
    app.notice = Some(jvm.map_or_else(
        || "Select a container that has a JVM.".to_owned(),
        |(_, jvm)| format!("Taking a thread dump of {}...", jvm.pid),
    ));
    Some(Effect::Work(Work::DumpThreads(vec![jvm?])))
}

fn key_of(container: &Container) -> Option<LaunchKey> {
    Some(container.live.as_ref()?.key)
}

fn selected_container(app: &App) -> Option<&Container> {
    app.outline.container(app.outline.selected()?)
}

fn selected_pid(app: &App) -> Option<Pid> {
    let row = app.outline.selected()?;
    row.node?.cells(&app.outline.reports[row.host]).pid
}

/// The processes that the detail pane wants a closer look at.
fn subjects(app: &App) -> Vec<Identity> {
    match app.outline.selected().map(|row| (row.host, row.node)) {
        Some((host, Some(Node::NodeManager(index)))) => {
            Vec::from_iter(app.outline.reports[host].node_managers[index].identity())
        }
        _ => {
            let notable = selected_container(app)
                .into_iter()
                .flat_map(|container| container.notable_processes(selected_pid(app)));
            let mut subjects: Vec<Identity> = notable.filter_map(|process| process.identity()).collect();
            subjects.sort_unstable();
            subjects
        }
    }
}
