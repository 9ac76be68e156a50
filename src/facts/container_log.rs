//! What a NodeManager's log says about one container.
//!
//! A job can forge such a line or hide one, so it may confirm and date other evidence, and proves nothing alone.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::text::Text;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ContainerLog {
    /// Oldest first, from two seconds before the launch on. One that has no time may be an earlier launch's.
    pub entries: Vec<LogEntry>,
    /// The log was read back to the launch. If not, older entries may be missing, but no newer ones.
    pub reaches_launch: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LogEntry {
    /// `None` when the log's time zone is in doubt, or the clocks went back in that hour.
    pub at: Option<Timestamp>,
    pub event: LogEvent,
    /// The line's time and message, to quote. It has a fixed wording, with only the id, states and numbers in it.
    pub line: Text,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LogEvent {
    /// After a recovery they start again from `NEW`.
    Transition {
        from: Text,
        to: Text,
    },
    ExitCode(i32),
    /// Its clean-up found no pid file, and so sent no signal.
    KillMissed,
    /// A restarted NodeManager found the container in its store.
    Recovering,
    /// It then found no pid file, and gave the container up without a signal.
    NoPidFileOnRecovery,
}
