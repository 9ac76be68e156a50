//! The difference between a fact that is absent, one that could not be read, and one that nobody has asked for.

use serde::{Deserialize, Serialize};

/// The outcome of one read. It has no getter: rules get at the value through [`super::Known`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Read<T> {
    #[default]
    NotRead,
    Failed(Failure),
    Value(T),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Failure {
    Denied,
    /// The read did not return in time.
    Blocked,
    Errno(i32),
    /// The process ended while it was being read.
    Exited,
}

/// What a rule gets in place of a fact that could not be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Unreadable;

pub type Fact<T> = Result<T, Unreadable>;

impl<T> Read<T> {
    pub fn is_unread(&self) -> bool {
        matches!(self, Read::NotRead)
    }

    /// Takes this outcome, unless there is one already.
    pub fn or_take(&mut self, outcome: Read<T>) {
        if self.is_unread() {
            *self = outcome;
        }
    }

    pub fn or_fail(&mut self, failure: Failure) {
        self.or_take(Read::Failed(failure));
    }
}

impl<T, E: Into<Failure>> From<Result<T, E>> for Read<T> {
    fn from(result: Result<T, E>) -> Read<T> {
        result.map_or_else(|error| Read::Failed(error.into()), Read::Value)
    }
}

impl From<rustix::io::Errno> for Failure {
    fn from(error: rustix::io::Errno) -> Failure {
        match error {
            rustix::io::Errno::ACCESS | rustix::io::Errno::PERM => Failure::Denied,
            _ => Failure::Errno(error.raw_os_error()),
        }
    }
}
