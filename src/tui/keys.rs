//! The one table of keys, from which both the handling and the help are made.

use crossterm::event::KeyCode::{self, Char};
use crossterm::event::{KeyEvent, KeyModifiers};

use super::powers::Powers;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Action {
    Move(Step),
    Fold,
    Unfold,
    FoldAll,
    Details,
    Memory,
    Filter,
    Back,
    Problems,
    Sort,
    Mark,
    Kill,
    KillOrphans,
    SkipGrace,
    ThreadDump,
    Pause,
    Help,
    Quit,
    Suspend,
    Redraw,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Step {
    Up,
    Down,
    PageUp,
    PageDown,
    First,
    Last,
}

#[derive(Clone, Copy, PartialEq)]
enum Key {
    Plain(KeyCode),
    Control(char),
}

pub struct Binding {
    keys: &'static [Key],
    action: Action,
    pub help: &'static str,
    /// Its word in the footer, if it is there.
    pub short: Option<&'static str>,
}

const fn bind(keys: &'static [Key], action: Action, short: Option<&'static str>, help: &'static str) -> Binding {
    Binding { keys, action, help, short }
}

use Key::{Control, Plain};

const BINDINGS: &[Binding] = &[
    bind(&[Plain(Char('?')), Plain(KeyCode::F(1))], Action::Help, Some("help"), "this help"),
    bind(&[Plain(Char('q')), Plain(KeyCode::F(10)), Control('c')], Action::Quit, Some("quit"), "quit"),
    bind(
        &[Plain(Char('x')), Plain(KeyCode::F(9))],
        Action::Kill,
        Some("kill"),
        "preview a kill of the marked containers, or of this one",
    ),
    bind(&[Plain(Char('X'))], Action::KillOrphans, Some("kill all orphans"), "preview a kill of all orphans"),
    bind(&[Plain(Char('K'))], Action::SkipGrace, None, "during a kill, skip the grace and send KILL now"),
    bind(&[Plain(KeyCode::Enter)], Action::Details, Some("details"), "all the details, on a page of their own"),
    bind(
        &[Plain(Char('/'))],
        Action::Filter,
        Some("filter"),
        "filter by regex: name, user, queue, id, pid, port, file, host",
    ),
    bind(&[Plain(Char('m'))], Action::Memory, Some("memory"), "where the memory went"),
    bind(&[Plain(Char(' '))], Action::Mark, Some("mark"), "mark or unmark this container, and go to the next"),
    bind(&[Plain(Char('d'))], Action::ThreadDump, Some("dump"), "show and save a thread dump of this JVM"),
    bind(&[Plain(Char('o'))], Action::Problems, Some("problems"), "show problems only"),
    bind(&[Plain(Char('s'))], Action::Sort, Some("sort"), "sort by memory, CPU or age; problems stay first"),
    bind(&[Plain(Char('Z')), Plain(Char('p'))], Action::Pause, Some("pause"), "pause or resume the refresh"),
    bind(&[Plain(KeyCode::Esc)], Action::Back, None, "close a page; clear the filter, then the marks"),
    bind(&[Plain(KeyCode::Up), Plain(Char('k'))], Action::Move(Step::Up), None, "up"),
    bind(&[Plain(KeyCode::Down), Plain(Char('j'))], Action::Move(Step::Down), None, "down"),
    bind(&[Plain(KeyCode::PageUp)], Action::Move(Step::PageUp), None, "a page up"),
    bind(&[Plain(KeyCode::PageDown)], Action::Move(Step::PageDown), None, "a page down"),
    bind(&[Plain(KeyCode::Home), Plain(Char('g'))], Action::Move(Step::First), None, "to the top"),
    bind(&[Plain(KeyCode::End), Plain(Char('G'))], Action::Move(Step::Last), None, "to the bottom"),
    bind(&[Plain(KeyCode::Left), Plain(Char('h'))], Action::Fold, None, "fold"),
    bind(&[Plain(KeyCode::Right), Plain(Char('l'))], Action::Unfold, None, "unfold"),
    bind(&[Plain(Char('*'))], Action::FoldAll, None, "unfold every container, or fold them all"),
    bind(&[Control('z')], Action::Suspend, None, "suspend"),
    bind(&[Control('l')], Action::Redraw, None, "redraw"),
];

/// The bindings that exist with these powers.
pub fn bindings(powers: Powers) -> impl Iterator<Item = &'static Binding> {
    BINDINGS.iter().filter(move |binding| binding.action.refusal(powers).is_none())
}

impl Action {
    /// Why it cannot be taken with these powers, if it cannot.
    pub fn refusal(self, powers: Powers) -> Option<&'static str> {
        let leads_to_signal =
            matches!(self, Action::Kill | Action::KillOrphans | Action::SkipGrace | Action::Mark | Action::ThreadDump);
        match powers {
            Powers::Look if leads_to_signal => Some("yreap was started with --readonly, so it sends no signal."),
            Powers::Saved if leads_to_signal => Some("This is a saved report. To act, run yreap on the host itself."),
            Powers::Saved if self == Action::Pause => Some("This is a saved report, which does not refresh."),
            _ => None,
        }
    }
}

pub fn action(event: KeyEvent) -> Option<Action> {
    let key = match (event.code, event.modifiers - KeyModifiers::SHIFT) {
        (code, KeyModifiers::NONE) => Plain(code),
        (Char(letter), KeyModifiers::CONTROL) => Control(letter),
        _ => return None,
    };
    BINDINGS.iter().find(|binding| binding.keys.contains(&key)).map(|binding| binding.action)
}

/// The character that a key types, if it types one.
pub fn character(event: KeyEvent) -> Option<char> {
    event.code.as_char().filter(|_| (event.modifiers - KeyModifiers::SHIFT).is_empty())
}

impl Binding {
    pub fn key_names(&self) -> impl Iterator<Item = String> {
        self.keys.iter().map(|key| match key {
            Plain(code) => code.to_string(),
            Control(letter) => format!("Ctrl-{}", letter.to_ascii_uppercase()),
        })
    }
}

impl Step {
    /// Where it leads from `position`, among positions up to `last`.
    pub fn apply(self, position: usize, last: usize, page: usize) -> usize {
        let target = match self {
            Step::Up => position.saturating_sub(1),
            Step::Down => position + 1,
            Step::PageUp => position.saturating_sub(page),
            Step::PageDown => position + page,
            Step::First => 0,
            Step::Last => last,
        };
        target.min(last)
    }
}
