//! What the watcher knows of one process.

use std::rc::Rc;
use std::time::Duration;

use super::family::FamilyId;
use crate::facts::SignalTarget;
use crate::ids::{Pid, StartMs};

/// Programs that run a command as another user.
pub const USER_CHANGERS: [&str; 9] = ["sudo", "su", "runuser", "setpriv", "doas", "pkexec", "ksu", "dzdo", "pbrun"];

/// `Seen` and `Inferred` reach the store only if their family is a launch.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Descent {
    Unknown,
    NoContainer,
    Seen(FamilyId),
    Inferred(FamilyId),
}

impl Descent {
    pub fn family(self) -> Option<FamilyId> {
        match self {
            Descent::Seen(family) | Descent::Inferred(family) => Some(family),
            Descent::Unknown | Descent::NoContainer => None,
        }
    }
}

pub struct Tracked {
    pub parent: Pid,
    /// A moment at which it had its pid: that of its fork, or when it was listed.
    pub known_at: Duration,
    /// Read only when it is needed, since most processes are gone before then.
    pub start: Option<StartMs>,
    /// Of the program that it runs.
    pub name: Rc<str>,
    /// It ran a program such as sudo, or is a copy of one.
    pub changes_user: bool,
    pub descent: Descent,
    pub role: Option<SignalTarget>,
    /// It is the child of a JVM, and could yet become a wrapper.
    pub is_founder: bool,
    /// The store has its descent, or is to get it.
    pub is_stored: bool,
    pub threads: Threads,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Threads {
    Counted(u32),
    /// Its fork was not seen.
    Uncounted,
    /// Likewise, and its first thread has exited, so that any exit may be its last.
    UncountedWithoutFirst,
}

impl Tracked {
    pub fn new(parent: Pid, known_at: Duration, name: Rc<str>) -> Tracked {
        Tracked {
            parent,
            known_at,
            start: None,
            changes_user: USER_CHANGERS.contains(&&*name),
            name,
            descent: Descent::Unknown,
            role: None,
            is_founder: false,
            is_stored: false,
            threads: Threads::Uncounted,
        }
    }

    /// For a process whose fork was seen.
    pub fn counted(self) -> Tracked {
        Tracked { threads: Threads::Counted(1), ..self }
    }
}
