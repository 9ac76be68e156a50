//! What bears a container's name on this host, other than a process or one of the NodeManager's files.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::ids::ContainerId;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Remnant {
    pub id: ContainerId,
    pub kind: RemnantKind,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RemnantKind {
    /// The folder of a cgroup that has no process in or below it.
    EmptyCgroup(String),
    /// Where the root file system of a runC container is mounted.
    RuncMount(String),
    StoppedDockerContainer,
}

#[derive(Clone, Debug)]
pub struct RemnantNeed {
    /// The cgroups that hold the containers' own, such as `/hadoop-yarn`.
    pub hierarchies: BTreeSet<String>,
    /// The containers that have processes. Passing them over is what keeps this cheap on a healthy node.
    pub in_use: BTreeSet<ContainerId>,
}
