//! What a key does in each mode. One that cannot act leaves a notice that says why.

use crossterm::event::{KeyCode, KeyEvent};

use super::app::{App, Effect, Mode};
use super::filter::Filter;
use super::keys::{self, Action, Step};
use super::{killing, view};

const LONGEST_FILTER: usize = 200;

pub fn on_key(app: &mut App, key: KeyEvent, in_burst: bool) -> Option<Effect> {
    app.notice = None;
    let (action, character) = (keys::action(key), keys::character(key));
    if app.kill.as_mut().is_some_and(|kill| std::mem::take(&mut kill.asks_to_quit)) {
        let is_yes = !in_burst && (character == Some('y') || action == Some(Action::Quit));
        return is_yes.then(|| app.quit());
    }
    let is_typing = character.is_some() && matches!(app.mode, Mode::Filter | Mode::Confirm(_));
    let outcome = match (action.filter(|_| !is_typing), &app.mode) {
        (Some(action @ (Action::Quit | Action::Suspend | Action::Redraw | Action::SkipGrace | Action::Move(_))), _) => {
            act(app, action, in_burst)
        }
        (_, Mode::Filter) => {
            on_filter_key(app, key.code, character);
            Ok(None)
        }
        (_, Mode::Confirm(_)) => killing::on_confirm_key(app, key.code, character, in_burst),
        (Some(action), Mode::Browse) => act(app, action, in_burst),
        (None, Mode::Browse) => Err("That key does nothing here. ? lists the keys."),
        (Some(action @ (Action::Kill | Action::ThreadDump)), Mode::Details) => act(app, action, in_burst),
        (_, Mode::Help | Mode::Details | Mode::Memory | Mode::Result { .. } | Mode::Dump(_)) => {
            app.enter(Mode::Browse);
            Ok(None)
        }
    };
    outcome.unwrap_or_else(|why| {
        app.notice = Some(why.to_owned());
        None
    })
}

/// The error says why the action cannot be taken.
fn act(app: &mut App, action: Action, in_burst: bool) -> Result<Option<Effect>, &'static str> {
    if let Some(why) = action.refusal(app.powers) {
        return Err(why);
    }
    let or_say = |was_done: bool, why| if was_done { Ok(()) } else { Err(why) };
    match action {
        Action::Quit => match &mut app.kill {
            Some(kill) => kill.asks_to_quit = true,
            None => return Ok(Some(Effect::Quit)),
        },
        Action::Suspend => return Ok(Some(Effect::Suspend)),
        Action::Redraw => return Ok(Some(Effect::Redraw)),
        Action::Move(step) => move_by(app, step),
        Action::Fold => or_say(app.outline.fold(), "There is nothing to fold here.")?,
        Action::Unfold => or_say(app.outline.unfold(), "There is nothing to unfold here.")?,
        Action::FoldAll => or_say(app.outline.fold_all(), "There is no container on show to fold or unfold.")?,
        // A host's row is there to be opened. Once it is, Enter gives its details as for any other.
        Action::Details if app.outline.selected().is_some_and(|row| row.node.is_none()) && app.outline.unfold() => {}
        Action::Details => app.enter(Mode::Details),
        Action::Memory => app.enter(Mode::Memory),
        Action::Filter => app.enter(Mode::Filter),
        Action::Help => app.enter(Mode::Help),
        Action::Back if app.outline.arrangement.filter.is_set() => edit_filter(app, String::clear),
        Action::Back => or_say(!std::mem::take(&mut app.marks).is_empty(), "There is nothing to clear. q quits.")?,
        Action::Problems => {
            app.outline.arrangement.problems_only ^= true;
            app.outline.rearrange();
        }
        Action::Sort => {
            app.outline.arrangement.sort = app.outline.arrangement.sort.next();
            app.outline.rearrange();
        }
        Action::Pause => app.set_paused(!app.paused),
        Action::Mark => killing::mark(app)?,
        Action::Kill => killing::preview_chosen(app)?,
        Action::KillOrphans => killing::preview_orphans(app)?,
        // These two send a signal with no dialog.
        Action::SkipGrace | Action::ThreadDump if in_burst => return Err("Pasted text sends no signal."),
        Action::SkipGrace => return killing::skip_grace(app).map(Some),
        Action::ThreadDump => return killing::dump_threads(app).map(Some),
    }
    Ok(None)
}

fn move_by(app: &mut App, step: Step) {
    match app.mode {
        Mode::Browse | Mode::Filter => app.outline.step(step, view::Panes::of(app).rows()),
        _ => view::scroll(app, step),
    }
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

pub fn edit_filter(app: &mut App, edit: impl FnOnce(&mut String)) {
    let mut text = app.outline.arrangement.filter.text.clone();
    edit(&mut text);
    app.outline.arrangement.filter = Filter::new(text.chars().take(LONGEST_FILTER).collect());
    app.outline.rearrange();
}
