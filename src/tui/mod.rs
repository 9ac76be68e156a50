//! The terminal UI. Messages go into `update`, which returns effects; `view` only reads; this loop does the rest.

mod app;
mod arrangement;
mod filter;
mod host_index;
mod input;
mod inspections;
mod keys;
mod killing;
mod outline;
mod powers;
mod row_key;
mod sort;
mod terminal;
mod theme;
mod update;
mod view;
mod workers;

use std::error::Error;
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

pub use app::{App, Effect, Message, Work};
pub use powers::Powers;
pub use theme::Theme;
pub use update::update;
pub use view::view;

use crate::render::saved::Fleet;
use crate::scan;
use terminal::Screen;
use workers::Workers;

pub enum Source {
    Host { options: scan::Options, grace: Duration, readonly: bool },
    Saved(Fleet),
}

/// Returns the lines to print once the screen is restored, which say what each kill and thread dump did, and whether
/// the last kill, if there was one, ended all that it set out to, and no saved report went unread.
pub fn run(source: Source) -> (Vec<String>, Result<bool, Box<dyn Error>>) {
    let theme = Theme::from_environment();
    let (mut app, options) = match source {
        Source::Host { options, readonly: true, .. } => (App::new(Powers::Look, theme), Some(options)),
        Source::Host { options, grace, .. } => (App::new(Powers::Kill { grace }, theme), Some(options)),
        Source::Saved(fleet) => (App::of_saved(fleet, theme), None),
    };
    let result = drive(&mut app, options);
    (app.journal, result.map(|()| !app.kill_failed && app.unread.is_empty()))
}

fn drive(app: &mut App, options: Option<scan::Options>) -> Result<(), Box<dyn Error>> {
    let (sender, messages) = mpsc::channel();
    let mut workers = Workers::start(options, sender.clone())?;
    let mut screen = Screen::open(sender)?;
    let mut message = Message::Resize(screen.size());
    loop {
        // One frame for all that has queued up, so that a held key never runs ahead of the screen.
        for message in [message].into_iter().chain(messages.try_iter()) {
            for effect in update(app, message, Instant::now()) {
                match effect {
                    Effect::Quit => return Ok(()),
                    Effect::Suspend => screen.suspend(),
                    Effect::Redraw => screen.forget(),
                    Effect::Work(work) => workers.begin(work),
                }
            }
        }
        // A kill in progress still has to be wound up and recorded, so a dead terminal is a message and no error.
        let is_alive = screen.draw(|frame| view(app, frame));
        app.note_drawn();
        message = if is_alive || app.is_quitting() { next(&messages, app) } else { Message::Terminate };
    }
}

fn next(messages: &Receiver<Message>, app: &App) -> Message {
    let tick = Duration::from_millis(if app.kill.is_some() { 200 } else { 2000 });
    messages.recv_timeout(tick).unwrap_or(Message::Tick)
}
