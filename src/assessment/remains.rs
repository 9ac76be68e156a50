//! What containers leave on a host besides their launches.

use serde::{Deserialize, Serialize};

use super::Usage;
use crate::ids::{ContainerId, Pid};
use crate::text::Text;
use crate::text::names::terms;

/// A container that its NodeManager counts as running, and that has no process of its own.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Ghost {
    pub id: ContainerId,
    /// As the NodeManager has it.
    pub state: Text,
    pub node_manager_pid: Pid,
    /// The number in its pid file.
    pub session_id: Option<Pid>,
    /// Names the process that has that number now, and that YARN's kill would hit.
    pub warning: Option<Text>,
}

/// Something that a container which is over has left, other than a process.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Leftover {
    pub id: ContainerId,
    pub kind: LeftoverKind,
    /// The folder, the mount point, or Docker's name for the container.
    pub name: Text,
    /// The command that removes it.
    pub remedy: Text,
}

terms! {
    LeftoverKind {
        Cgroup,
        Mount,
        DockerContainer,
    }
}

/// An abandoned process that a container may have left, and that nothing ties to one. It raises no alarm.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Stray {
    pub pid: Pid,
    /// The program and its main class or script, never its arguments.
    pub command: Text,
    pub run_as: Option<Text>,
    /// Why it may be a container's.
    pub why: Text,
    /// With its descendants.
    #[serde(flatten)]
    pub usage: Usage,
}
