//! Owning the terminal, and giving it back however the program ends.

use std::io::{self, BufWriter, Stdout, stdin, stdout};
use std::sync::mpsc::Sender;
use std::time::Duration;

use crossterm::event::{self, DisableBracketedPaste, EnableBracketedPaste, Event, KeyEventKind};
use crossterm::terminal::{
    Clear, ClearType, EnterAlternateScreen, LeaveAlternateScreen, disable_raw_mode, enable_raw_mode,
};
use crossterm::{cursor, execute};
use ratatui::backend::CrosstermBackend;
use ratatui::layout::Size;
use ratatui::{Frame, Terminal};
use rustix::event::{PollFd, PollFlags, Timespec};
use signal_hook::consts::{SIGCONT, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP};
use signal_hook::iterator::Signals;

use super::app::Message;

/// Never dropped: ratatui's own clean-up prints, which panics once the terminal has gone.
pub struct Screen(std::mem::ManuallyDrop<Terminal<CrosstermBackend<BufWriter<Stdout>>>>);

impl Screen {
    /// Keys, resizes and signals go to `sender`.
    pub fn open(sender: Sender<Message>) -> io::Result<Screen> {
        let signals = Signals::new([SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGTSTP, SIGCONT])?;
        let report_panic = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            leave();
            report_panic(panic);
            // Whichever thread it was, the screen would otherwise go on showing stale verdicts.
            std::process::exit(101);
        }));
        let screen =
            Screen(std::mem::ManuallyDrop::new(Terminal::new(CrosstermBackend::new(BufWriter::new(stdout())))?));
        enter()?;
        let key_sender = sender.clone();
        std::thread::Builder::new().spawn(move || forward_input(&key_sender))?;
        std::thread::Builder::new().spawn(move || forward_signals(signals, &sender))?;
        Ok(screen)
    }

    pub fn size(&self) -> Size {
        self.0.size().unwrap_or_default()
    }

    /// Returns whether the terminal is still there. Under sudo, a dropped connection can come with no SIGHUP.
    pub fn draw(&mut self, view: impl FnOnce(&mut Frame)) -> bool {
        let input = stdin();
        let mut watched = [PollFd::new(&input, PollFlags::empty())];
        let has_hung_up = rustix::event::poll(&mut watched, Some(&Timespec::default())).is_ok_and(|ready| ready > 0);
        !has_hung_up && self.0.draw(view).is_ok()
    }

    pub fn suspend(&mut self) {
        leave();
        // This returns once the shell has resumed us.
        let _ = signal_hook::low_level::emulate_default_handler(SIGTSTP);
        self.forget();
    }

    /// Takes the terminal again, and makes the next frame a whole one. A failure shows when that frame is drawn.
    pub fn forget(&mut self) {
        // crossterm would take the terminal to be raw still, though a shell may have reset it.
        let _ = disable_raw_mode().and_then(|()| enter());
        self.0.swap_buffers();
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        leave();
    }
}

fn enter() -> io::Result<()> {
    enable_raw_mode()?;
    execute!(stdout(), EnterAlternateScreen, Clear(ClearType::All), EnableBracketedPaste)
}

/// If it fails, there is no terminal left to restore.
fn leave() {
    let _ = execute!(stdout(), DisableBracketedPaste, LeaveAlternateScreen, cursor::Show);
    let _ = disable_raw_mode();
}

fn forward_input(sender: &Sender<Message>) {
    let mut followed_another = false;
    while let Ok(event) = event::read() {
        let has_follower = event::poll(Duration::ZERO).unwrap_or(false);
        let in_burst = std::mem::replace(&mut followed_another, has_follower) || has_follower;
        let message = match event {
            Event::Key(key) if key.kind != KeyEventKind::Release => Message::Key { key, in_burst },
            Event::Paste(text) => Message::Paste(text),
            Event::Resize(width, height) => Message::Resize(Size { width, height }),
            _ => continue,
        };
        if sender.send(message).is_err() {
            return;
        }
    }
    let _ = sender.send(Message::Terminate);
}

fn forward_signals(mut signals: Signals, sender: &Sender<Message>) {
    for signal in &mut signals {
        let message = match signal {
            SIGTSTP => Message::Suspend,
            SIGCONT => Message::Resumed,
            _ => Message::Terminate,
        };
        if sender.send(message).is_err() {
            return;
        }
    }
}
