//! What a scan has read and what it has not, as plain data: `collect` fills it in, and `model` judges it.
//!
//! It serializes, which is how a real worker becomes a test fixture. That form is not a public format.

pub mod command;
mod container_log;
mod disk;
mod gap;
mod index;
pub mod jvm;
mod killed_by;
mod known;
mod needs;
mod node_manager;
pub mod place;
mod process;
mod process_detail;
mod read;
pub mod recorded;
mod remnant;
mod traces;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

pub use command::{Command, Kind, Runtime};
pub use container_log::{ContainerLog, LogEntry, LogEvent};
pub use disk::{Disk, Folder, FolderDates, PidFile, PrivateDir};
pub use gap::{Gap, GapCode};
pub use index::{DiskIndex, LaunchIndex, ManagerIndex, ProcessIndex};
pub use killed_by::{KilledBy, SignalSource, SignalTarget};
pub use known::{Known, View};
pub use needs::{DiskNeed, FileNeed, LogNeed, Needs, Question, Urgency};
pub use node_manager::{
    Answer, Config, KerberosLogin, LivenessChecks, NodeManager, Principal, ResourceManagers, Rest, WebAddress,
};
pub use place::Place;
pub use process::{Details, Parts, Process, UnreadProcess};
pub use process_detail::{ProcessDetail, ProcessDetails};
pub use read::{Fact, Failure, Read, Unreadable};
pub use recorded::Recorded;
pub use remnant::{Remnant, RemnantKind, RemnantNeed};
pub use traces::{Cgroup, Cwd, CwdState, Environment, Image, JobEnv, Nested, Origin, PathKind, Places, Shutdown};

use crate::ids::{Identity, LaunchKey, Pid, StartMs, Uid};
use crate::text::Text;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Facts {
    pub host: Text,
    #[serde(skip_serializing_if = "is_default")]
    pub host_id: Option<Text>,
    pub now: Timestamp,
    pub boot: Timestamp,
    /// The process that made the scan.
    pub observer: Pid,
    /// It did so as root.
    pub is_root: bool,
    /// Sorted by pid.
    pub processes: Vec<Process>,
    /// Processes that exist, but are missing from `processes` because their `stat` could not be read.
    pub unread: Vec<UnreadProcess>,
    /// `hidepid` keeps other users' processes out of sight.
    pub others_hidden: bool,
    /// What was read of each process that looks like one.
    pub node_managers: BTreeMap<Pid, NodeManager>,
    pub disks: Vec<Disk>,
    #[serde(skip_serializing_if = "Read::is_unread")]
    pub remnants: Read<Vec<Remnant>>,
    /// `None` for a uid that has no name.
    pub user_names: BTreeMap<Uid, Option<Text>>,
    #[serde(skip)]
    pub checks: LivenessChecks,
    /// The members that a kill's earlier scans proved, which may since have lost the parent that tied them.
    #[serde(skip)]
    pub proven: BTreeMap<Identity, LaunchKey>,
    #[serde(skip_serializing_if = "is_default")]
    pub recorded: Arc<Recorded>,
}

impl Facts {
    pub fn index_of(&self, pid: Pid) -> Option<ProcessIndex> {
        self.processes.binary_search_by_key(&pid, |process| process.pid).ok().map(ProcessIndex)
    }

    pub fn process(&self, pid: Pid) -> Option<&Process> {
        self.index_of(pid).map(|index| &self.processes[index])
    }

    pub fn indexes(&self) -> impl Iterator<Item = ProcessIndex> + use<> {
        (0..self.processes.len()).map(ProcessIndex)
    }

    pub fn time_of(&self, start: StartMs) -> Timestamp {
        self.boot + Duration::from_millis(start.0)
    }

    pub fn node_manager_mut(&mut self, index: ProcessIndex) -> &mut NodeManager {
        self.node_managers.entry(self.processes[index].pid).or_default()
    }
}

/// Keeps fixtures down to what was actually seen.
fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
