//! What may have been a report, and could not be read.

use std::fmt;

use crate::assessment::SCHEMA_VERSION;
use crate::text::{Text, human};

#[derive(Debug)]
pub struct Unread {
    pub(super) file: Text,
    pub(super) line: Option<usize>,
    /// Where the tool that gathered the reports named it.
    pub(super) host: Option<Text>,
    pub(super) cause: Cause,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum Cause {
    #[error(transparent)]
    Unreadable(#[from] std::io::Error),
    #[error("it is empty")]
    Empty,
    #[error("it is not a regular file")]
    NotAFile,
    #[error("it is compressed; unpack it first, or pipe it in: {0} FILE | yreap --from -")]
    Compressed(&'static str),
    #[error("the line is longer than 512 MiB, and the rest of the file was not read")]
    TooLong,
    #[error("the report is cut short")]
    CutShort,
    #[error("the report is cut short or damaged: {0}")]
    Damaged(Text),
    #[error("the list of reports is cut short")]
    ListCutShort,
    #[error("it is a piece of a report, or other JSON (pdsh drops the start of a line that is over 128 KiB)")]
    Piece,
    #[error("it has schema version {0}, and this yreap reads up to {SCHEMA_VERSION}; use a newer yreap")]
    Newer(u64),
    #[error("it is not a yreap JSON report: {0}")]
    NotAReport(Text),
    /// With what was printed in its place.
    #[error("no report, but: {0}")]
    NoReport(Text),
}

impl Unread {
    pub fn sentence(&self) -> String {
        format!("Not read: {self}")
    }
}

impl fmt::Display for Unread {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let place = self.line.map_or(self.file.to_string(), |line| format!("{}:{line}", self.file));
        match &self.host {
            Some(host) => write!(f, "{host} ({place}): {}", self.cause),
            None => write!(f, "{place}: {}", self.cause),
        }
    }
}

/// Not one report could be read.
#[derive(Debug, thiserror::Error)]
#[error("{}", human::list(.0))]
pub struct NoReports(pub(super) Vec<Unread>);
