//! The UI's state, and what goes in and out of `update`.

use std::time::{Duration, Instant};

use crossterm::event::KeyEvent;
use ratatui::layout::Size;

use super::outline::Outline;
use super::powers::Powers;
use super::theme::Theme;
use crate::assessment::{LaunchKey, Report};
use crate::facts::ProcessDetails;
use crate::ids::{ContainerId, Identity};
use crate::kill::Phase;
use crate::kill::plan::Plan;

/// What has to be typed to end a container that is not orphaned.
pub const FORCE_WORD: &str = "force";

pub enum Message {
    /// `in_burst`: it arrived together with other keys, as pasted text does where the terminal does not mark pastes.
    Key {
        key: KeyEvent,
        in_burst: bool,
    },
    Paste(String),
    Resize(Size),
    Tick,
    Terminate,
    Suspend,
    Resumed,
    Scanned(Result<Box<Report>, String>),
    Looked {
        subjects: Vec<Identity>,
        details: ProcessDetails,
    },
    Killing(Phase),
    Killed(Result<Plan, String>),
    Dumped(Vec<String>),
}

#[derive(Debug, PartialEq)]
pub enum Effect {
    Quit,
    Suspend,
    Redraw,
    Work(Work),
}

#[derive(Debug, PartialEq)]
pub enum Work {
    LookAt(Vec<Identity>),
    Kill { plan: Plan, grace: Duration },
    SkipGrace,
    Interrupt,
    DumpThreads(Vec<(ContainerId, Identity)>),
}

pub(super) enum Mode {
    Browse,
    Filter,
    /// The plan does not change while it is shown.
    Confirm {
        plan: Plan,
        grace: Duration,
        typed: String,
    },
    Help,
    Details,
    Result {
        title: &'static str,
        lines: Vec<String>,
    },
}

pub(super) struct RunningKill {
    pub phase: Phase,
    pub processes: usize,
    pub notes_shown: usize,
    pub then_quit: bool,
}

pub struct App {
    pub(super) powers: Powers,
    pub(super) theme: Theme,
    pub(super) size: Size,
    pub(super) now: Instant,
    pub(super) outline: Outline,
    pub(super) marks: Vec<LaunchKey>,
    pub(super) mode: Mode,
    /// How far the page or dialog is scrolled.
    pub(super) scroll: usize,
    pub(super) paused: bool,
    /// The newest report, held back by the pause.
    pub(super) held: Option<Box<Report>>,
    pub(super) scan_error: Option<String>,
    pub(super) subjects: Vec<Identity>,
    pub(super) details: ProcessDetails,
    pub(super) kill: Option<RunningKill>,
    /// Shown in the footer until the next key.
    pub(super) notice: Option<String>,
    /// Printed on exit.
    pub journal: Vec<String>,
    /// The last kill left something alive, which the exit code has to say.
    pub kill_failed: bool,
}

impl App {
    pub fn new(powers: Powers, theme: Theme) -> App {
        App {
            powers,
            theme,
            size: Size::default(),
            now: Instant::now(),
            outline: Outline::default(),
            marks: Vec::new(),
            mode: Mode::Browse,
            scroll: 0,
            paused: false,
            held: None,
            scan_error: None,
            subjects: Vec::new(),
            details: ProcessDetails::new(),
            kill: None,
            notice: None,
            journal: Vec::new(),
            kill_failed: false,
        }
    }

    pub fn of_saved(reports: Vec<Report>, theme: Theme) -> App {
        let mut app = App::new(Powers::Saved, theme);
        app.outline.show(reports);
        app
    }

    pub(super) fn is_quitting(&self) -> bool {
        self.kill.as_ref().is_some_and(|kill| kill.then_quit)
    }

    pub(super) fn enter(&mut self, mode: Mode) {
        (self.mode, self.scroll) = (mode, 0);
    }
}
