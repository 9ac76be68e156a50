//! How each message changes the state. Anything that touches the world is returned as an effect.

use std::time::Instant;

use super::app::{App, Effect, Message, Mode, Work};
use super::{input, view};
use crate::assessment::Container;
use crate::ids::Identity;
use crate::kill::dump::Dump;
use crate::kill::summary;
use crate::render::tree::Node;
use crate::scan::impact::Depth;
use crate::text::Text;

pub fn update(app: &mut App, message: Message, now: Instant) -> Vec<Effect> {
    app.now = now;
    let mut effects = Vec::from_iter(react(app, message));
    effects.extend([look_at_processes(app), inspect_containers(app)].into_iter().flatten().map(Effect::Work));
    app.outline.keep_in_view(view::Panes::of(app).rows());
    effects
}

fn react(app: &mut App, message: Message) -> Option<Effect> {
    match message {
        Message::Key { key, in_burst } => return input::on_key(app, key, in_burst),
        Message::Terminate => return Some(app.quit()),
        Message::Suspend => return Some(Effect::Suspend),
        Message::Resumed => return Some(Effect::Redraw),
        Message::Paste(text) if matches!(app.mode, Mode::Filter) => {
            input::edit_filter(app, |filter| filter.push_str(&Text::from(text.trim())))
        }
        Message::Paste(_) | Message::Tick => {}
        Message::Resize(size) => (app.size, app.mode_was_drawn) = (size, false),
        Message::Scanned(Err(error)) => app.scan_error = Some(error),
        Message::Scanned(Ok(report)) if app.paused => app.held = Some(report),
        Message::Scanned(Ok(report)) => app.show(*report),
        Message::Looked { subjects, details } if subjects == app.subjects => app.details = details,
        Message::Looked { .. } => {}
        Message::Inspected(footprints) => {
            app.inspections.finish(footprints, app.now);
            app.inspections.apply_to(app.outline.reports.first_mut()?, app.now);
            // A port can turn up while it is still being typed, and the cursor goes to it as to any other match.
            if matches!(app.mode, Mode::Filter) { app.outline.rearrange() } else { app.outline.rebuild() }
        }
        Message::Killing(phase) => app.kill.as_mut()?.phase = Some(phase),
        Message::Killed(result) => {
            let kill = app.kill.take()?;
            app.kill_failed = !result.as_ref().is_ok_and(|plan| plan.succeeded());
            let lines = result.map_or_else(
                |error| vec![format!("Nothing was signalled: {error}")],
                |plan| summary::outcome(&plan, kill.notes_shown),
            );
            app.journal.extend(lines.iter().cloned());
            app.notice = None;
            app.enter(Mode::Result { title: "What the kill did", lines });
            return kill.then_quit.then_some(Effect::Quit);
        }
        Message::Dumped(dump) => show_dump(app, dump),
    }
    None
}

fn show_dump(app: &mut App, dump: Dump) {
    app.journal.push(dump.sentence());
    app.notice = None;
    if dump.lines.is_empty() {
        return app.enter(Mode::Result { title: "Thread dump", lines: vec![dump.sentence()] });
    }
    let hook_line = dump.hook_line.unwrap_or(0);
    app.enter(Mode::Dump(dump));
    app.scroll = hook_line;
}

/// Asks for the command lines and threads that the detail pane shows, when the selection has changed.
fn look_at_processes(app: &mut App) -> Option<Work> {
    let subjects = subjects(app);
    if subjects == app.subjects {
        return None;
    }
    app.details.retain(|&pid, _| subjects.iter().any(|subject| subject.pid == pid && app.subjects.contains(subject)));
    app.subjects = subjects.clone();
    Some(Work::LookAt(subjects))
}

fn subjects(app: &App) -> Vec<Identity> {
    if let Some((host, Some(Node::NodeManager(index)))) = app.outline.selected().map(|row| (row.host, row.node)) {
        return Vec::from_iter(app.outline.reports[host].node_managers[index].identity());
    }
    let Some(container) = app.outline.selected_container() else { return Vec::new() };
    let mut subjects: Vec<Identity> =
        container.notable_processes(app.selected_pid()).filter_map(|process| process.identity()).collect();
    subjects.sort_unstable();
    subjects
}

/// A scan reads what only a few containers hold. The UI asks about those that are chosen, and to find a port, all.
fn inspect_containers(app: &mut App) -> Option<Work> {
    let containers = &app.outline.reports.first()?.containers;
    let selected = app.outline.selected_container().and_then(Container::launch_key);
    let is_chosen =
        |it: &&Container| it.launch_key().is_some_and(|key| Some(key) == selected || app.marks.contains(&key));
    if let Some(due) = app.inspections.begin(containers.iter().filter(is_chosen), Depth::Full, app.now) {
        return Some(Work::Inspect(due, Depth::Full));
    }
    if !app.outline.arrangement.filter.may_be_a_port() {
        return None;
    }
    let due = app.inspections.begin(containers.iter(), Depth::Holds, app.now)?;
    Some(Work::Inspect(due, Depth::Holds))
}
