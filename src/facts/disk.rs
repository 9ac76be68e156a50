use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::is_default;
use crate::ids::{ContainerId, Namespace, Pid, Uid};

/// One of `yarn.nodemanager.local-dirs`, as one mount namespace sees it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Disk {
    #[serde(skip_serializing_if = "is_default")]
    pub mounts: Option<Namespace>,
    pub path: String,
    /// `Present` only if its `nmPrivate` could be opened.
    pub private: Presence,
    /// Who owns `nmPrivate`, which is who runs the NodeManager.
    pub owner: Option<Uid>,
    /// The device and inode of `nmPrivate`: the same under every name and in every namespace.
    pub inode: Option<(u64, u64)>,
    /// Who owns each `usercache/<submitter>`, which is who that submitter's containers run as.
    #[serde(skip_serializing_if = "is_default")]
    pub user_dir_owners: BTreeMap<String, Uid>,
    /// A container that is absent here was not looked up.
    pub containers: BTreeMap<ContainerId, Folder>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Presence {
    Present,
    Absent,
    /// Denied, failed, stalled or not looked at.
    #[default]
    Unknown,
}

/// What one disk holds of one container.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Folder {
    pub pid_file: PidFile,
    /// By submitter: two claims to one id can name different ones, and one must not answer for the other.
    #[serde(skip_serializing_if = "is_default")]
    pub work_dirs: BTreeMap<String, Presence>,
    /// The mtime of the container's own folder under `nmPrivate`.
    #[serde(skip_serializing_if = "is_default")]
    pub changed: Option<Timestamp>,
    /// The mtime of the exit code file.
    #[serde(skip_serializing_if = "is_default")]
    pub exited: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PidFile {
    /// `pid` is numbered in the NodeManager's PID namespace.
    Names {
        pid: Pid,
        written: Timestamp,
    },
    /// Something is there, but not a regular file with a pid in it.
    Garbage,
    Absent,
    #[default]
    Unknown,
}
