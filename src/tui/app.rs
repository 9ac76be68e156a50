//! The UI's state, and what goes in and out of `update`.

use std::time::{Duration, Instant};

use crossterm::event::KeyEvent;
use ratatui::layout::Size;
use rustc_hash::FxHashMap;

use super::inspections::Inspections;
use super::outline::Outline;
use super::powers::Powers;
use super::theme::Theme;
use crate::assessment::{Container, Footprint, LaunchKey, Report};
use crate::facts::ProcessDetails;
use crate::ids::{ContainerId, Identity, Pid};
use crate::kill::Phase;
use crate::kill::dump::Dump;
use crate::kill::plan::Plan;
use crate::render::cells::Cells;
use crate::render::saved::{Fleet, Freshness, Unread};
use crate::scan::impact::Depth;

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
    Inspected(FxHashMap<LaunchKey, Footprint>),
    Killing(Phase),
    Killed(Result<Plan, String>),
    Dumped(Dump),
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
    Inspect(Vec<Container>, Depth),
    Kill { plan: Plan, grace: Duration, not_before: Instant },
    SkipGrace,
    Interrupt,
    DumpThreads(ContainerId, Identity),
}

pub(super) enum Mode {
    Browse,
    Filter,
    Confirm(Preview),
    Help,
    Details,
    Memory,
    Result { title: &'static str, lines: Vec<String> },
    Dump(Dump),
}

/// A kill that waits for an answer. Neither the plan nor its words change while it is shown.
pub(super) struct Preview {
    pub plan: Plan,
    pub lines: Vec<String>,
    pub grace: Duration,
    /// The earliest time for its first signal.
    pub not_before: Instant,
    pub typed: String,
}

pub(super) struct RunningKill {
    /// `None` until it has begun.
    pub phase: Option<Phase>,
    pub not_before: Instant,
    pub processes: usize,
    pub notes_shown: usize,
    pub asks_to_quit: bool,
    pub then_quit: bool,
}

pub struct App {
    pub(super) powers: Powers,
    pub(super) theme: Theme,
    pub(super) size: Size,
    pub(super) now: Instant,
    /// The ages of saved reports are counted to the time when they were opened.
    pub(super) freshness: Freshness,
    /// A sentence for each thing that may have been a saved report.
    pub(super) unread: Vec<String>,
    pub(super) outline: Outline,
    pub(super) marks: Vec<LaunchKey>,
    pub(super) mode: Mode,
    /// A frame has been drawn since the mode or the size last changed.
    pub(super) mode_was_drawn: bool,
    /// How far the page or dialog is scrolled.
    pub(super) scroll: usize,
    pub(super) paused: bool,
    /// The newest report, held back by the pause.
    pub(super) held: Option<Box<Report>>,
    pub(super) scan_error: Option<String>,
    pub(super) subjects: Vec<Identity>,
    pub(super) details: ProcessDetails,
    pub(super) inspections: Inspections,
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
            freshness: Freshness::unlimited(),
            unread: Vec::new(),
            outline: Outline::default(),
            marks: Vec::new(),
            mode: Mode::Browse,
            mode_was_drawn: false,
            scroll: 0,
            paused: false,
            held: None,
            scan_error: None,
            subjects: Vec::new(),
            details: ProcessDetails::new(),
            inspections: Inspections::default(),
            kill: None,
            notice: None,
            journal: Vec::new(),
            kill_failed: false,
        }
    }

    pub fn of_saved(Fleet { reports, unread, freshness }: Fleet, theme: Theme) -> App {
        let unread: Vec<String> = unread.iter().map(Unread::sentence).collect();
        // The header has room for only a few, so all are printed on exit.
        let mut app = App { freshness, journal: unread.clone(), unread, ..App::new(Powers::Saved, theme) };
        app.outline.show(reports, freshness);
        app
    }

    /// Call after each frame. A kill cannot be confirmed before its preview has been drawn.
    pub fn note_drawn(&mut self) {
        self.mode_was_drawn = true;
    }

    pub(super) fn show(&mut self, mut report: Report) {
        self.marks.retain(|&mark| report.containers.iter().any(|container| container.launch_key() == Some(mark)));
        self.scan_error = None;
        self.inspections.apply_to(&mut report, self.now);
        self.outline.show(vec![report], self.freshness);
    }

    pub(super) fn set_paused(&mut self, paused: bool) {
        self.paused = paused;
        if let Some(report) = self.held.take() {
            self.show(*report);
        }
    }

    pub(super) fn selected_pid(&self) -> Option<Pid> {
        let row = self.outline.selected()?;
        Cells::of(row.node?, &self.outline.reports[row.host]).pid
    }

    /// A kill in progress is stopped first, so that its outcome is known and recorded.
    pub(super) fn quit(&mut self) -> Effect {
        let Some(kill) = &mut self.kill else { return Effect::Quit };
        (kill.then_quit, kill.asks_to_quit) = (true, false);
        Effect::Work(Work::Interrupt)
    }

    pub(super) fn is_quitting(&self) -> bool {
        self.kill.as_ref().is_some_and(|kill| kill.then_quit)
    }

    pub(super) fn enter(&mut self, mode: Mode) {
        (self.mode, self.scroll, self.mode_was_drawn) = (mode, 0, false);
    }
}
