//! What `yreap watch` and earlier kills wrote down during this boot. Whatever is absent here is unknown.
//!
//! The store holds these types as they serialize, so a field can be added, with a default, but never renamed.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{KilledBy, Runtime};
use crate::ids::{ApplicationId, ContainerId, Identity, Pid, StartMs, Uid};
use crate::text::Text;

/// Every `StartMs` in here is a moment in milliseconds since boot, which setting the clock does not move.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Recorded {
    pub lineage: Lineage,
    pub sightings: Vec<Sighting>,
    pub applications: BTreeMap<ApplicationId, Application>,
    /// Why a store that exists was not used, in whole or in part.
    pub problem: Option<Text>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Lineage {
    /// The launches that had a living process when this was written.
    pub launches: Vec<RecordedLaunch>,
    /// Sorted by identity.
    pub processes: Vec<(Identity, Ancestry)>,
    /// Oldest first.
    pub signals: Vec<RecordedSignal>,
}

/// Where a process comes from. The numbers are indexes into `Lineage::launches`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ancestry {
    /// It is the wrapper, or an unbroken chain of forks leads from the wrapper to it.
    Launch(usize),
    /// One of the watcher's scans took it for a member, or an unbroken chain leads from such a process to it.
    Inferred(usize),
    /// An unbroken chain leads to it from a process that is no container's.
    NoContainer,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RecordedLaunch {
    pub id: ContainerId,
    /// The submitter.
    pub user: Option<String>,
    /// The local dir that holds its work dir, as the wrapper's arguments name it.
    pub local_dir: Option<String>,
    pub runtime: Option<Runtime>,
    /// The wrapper's effective uid.
    pub uid: Option<Uid>,
    /// The NodeManager that started it, where the watcher saw that.
    pub node_manager: Option<Identity>,
    /// When the wrapper started or, if there was none to see, the oldest member.
    pub started: StartMs,
    pub wrapper: Option<LaunchProcess>,
    pub session: Option<LaunchProcess>,
}

/// A launch's wrapper or session process.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct LaunchProcess {
    pub pid: Pid,
    /// `None` if it had gone before it could be read.
    pub start: Option<StartMs>,
    /// `None` unless the watcher saw it exit, so this does not show that it lives.
    pub exited: Option<StartMs>,
}

/// A TERM or KILL to a wrapper, a session process or a NodeManager. YARN's own are here too.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RecordedSignal {
    pub target: Identity,
    /// `None` when the target is a NodeManager.
    pub container: Option<ContainerId>,
    pub killed_by: KilledBy,
}

/// A launch that a kill or the watcher has found orphaned.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sighting {
    pub id: ContainerId,
    pub session: Option<Pid>,
    /// Its oldest members when it was last seen.
    pub members: Vec<Identity>,
    /// When it was first seen orphaned. `None` once it has been seen running again.
    pub orphaned: Option<StartMs>,
    /// When it was first seen orphaned with YARN's control lost.
    pub lost: Option<StartMs>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Application {
    pub name: Option<Text>,
    pub queue: Option<Text>,
    /// The containers of one application can differ in size.
    pub limit_bytes: BTreeMap<ContainerId, u64>,
}

impl Recorded {
    /// The sighting of the launch that has these members.
    pub fn sighting(&self, id: ContainerId, members: &[Identity]) -> Option<&Sighting> {
        self.sightings.iter().find(|sighting| sighting.is_of(id, members))
    }
}

impl Lineage {
    pub fn ancestry(&self, process: Identity) -> Option<Ancestry> {
        let index = self.processes.binary_search_by_key(&process, |entry| entry.0).ok()?;
        Some(self.processes[index].1)
    }

    /// The launch that a process belongs to, whether that was seen or inferred.
    pub fn launch_of(&self, process: Identity) -> Option<&RecordedLaunch> {
        match self.ancestry(process)? {
            Ancestry::Launch(index) | Ancestry::Inferred(index) => self.launches.get(index),
            Ancestry::NoContainer => None,
        }
    }

    pub fn signals_to(&self, target: Identity) -> impl Iterator<Item = &KilledBy> {
        self.signals.iter().filter(move |signal| signal.target == target).map(|signal| &signal.killed_by)
    }
}

impl LaunchProcess {
    pub fn identity(self) -> Option<Identity> {
        self.start.map(|start| Identity { pid: self.pid, start })
    }
}

impl Sighting {
    pub fn is_of(&self, id: ContainerId, members: &[Identity]) -> bool {
        self.id == id && self.members.iter().any(|member| members.contains(member))
    }
}

/// As `[pid, start]`, because the store holds thousands.
impl Serialize for Identity {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        (self.pid, self.start).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Identity {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Identity, D::Error> {
        Deserialize::deserialize(deserializer).map(|(pid, start)| Identity { pid, start })
    }
}
