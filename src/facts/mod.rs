//! Everything a scan read, as plain data: what `collect` produces and `model` judges.
//!
//! It serializes, which is how a real worker becomes a test fixture. That form is not a public format.

pub mod command;
mod disk;
mod gap;
pub mod jvm;
mod killed_by;
mod node_manager;
pub mod place;
mod process;
mod process_detail;
pub mod recorded;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

pub use command::{Command, Kind, Runtime};
pub use disk::{Disk, Folder, PidFile, Presence};
pub use gap::{Gap, GapCode};
pub use killed_by::{KilledBy, SignalSource, SignalTarget};
pub use node_manager::{Answer, Config, NodeManager, Rest};
pub use place::Place;
pub use process::{Cgroup, Cwd, JobEnv, Nested, Process, Traces};
pub use process_detail::{ProcessDetail, ProcessDetails};
pub use recorded::Recorded;

use crate::ids::{Pid, StartMs, Uid};
use crate::text::Text;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Facts {
    pub host: Text,
    pub now: Timestamp,
    pub boot: Timestamp,
    /// The process that made the scan.
    pub observer: Pid,
    /// Sorted by pid.
    pub processes: Vec<Process>,
    /// Processes that exist, but are missing from `processes` because their `stat` could not be read.
    pub unread: Vec<Pid>,
    /// `hidepid` keeps other users' processes out of sight.
    pub others_hidden: bool,
    pub node_managers: Vec<NodeManager>,
    pub disks: Vec<Disk>,
    pub user_names: BTreeMap<Uid, Text>,
    pub gaps: Vec<Gap>,
    #[serde(skip_serializing_if = "is_default")]
    pub recorded: Arc<Recorded>,
}

impl Facts {
    pub fn index_of(&self, pid: Pid) -> Option<usize> {
        self.processes.binary_search_by_key(&pid, |process| process.pid).ok()
    }

    pub fn process(&self, pid: Pid) -> Option<&Process> {
        self.index_of(pid).map(|index| &self.processes[index])
    }

    pub fn time_of(&self, start: StartMs) -> Timestamp {
        self.boot + Duration::from_millis(start.0)
    }

    pub fn user_name(&self, uid: Uid) -> Text {
        self.user_names.get(&uid).cloned().unwrap_or_else(|| uid.to_string().into())
    }
}

/// Keeps fixtures down to what was actually seen.
fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
