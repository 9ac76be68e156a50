//! A local dir, and what it holds of each container.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Read, is_default};
use crate::ids::{ContainerId, Namespace, Pid, Uid};

/// One of `yarn.nodemanager.local-dirs`, as one account sees it in one mount namespace.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Disk {
    #[serde(skip_serializing_if = "is_default")]
    pub mounts: Option<Namespace>,
    pub path: String,
    /// The account of the process that named it, with whose rights it is first looked at.
    pub viewer: Uid,
    /// `None` if it has no `nmPrivate`.
    pub private: Read<Option<PrivateDir>>,
    /// Who owns each `usercache/<submitter>`, which is who that submitter's containers run as.
    #[serde(skip_serializing_if = "is_default")]
    pub user_dir_owners: BTreeMap<String, Read<Option<Uid>>>,
    /// The containers that have a folder in `nmPrivate`. Applications that came after the NodeManager may be left out.
    #[serde(skip_serializing_if = "Read::is_unread")]
    pub listing: Read<Vec<ContainerId>>,
    pub containers: BTreeMap<ContainerId, Folder>,
}

/// A local dir's `nmPrivate`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PrivateDir {
    /// The account that the NodeManager ran as when it made it.
    pub owner: Uid,
    /// Who owns the local dir itself. It differs once the NodeManager has been started by root.
    pub parent_owner: Uid,
    /// Its device and inode: the same under every name and in every namespace.
    pub inode: (u64, u64),
    /// A NodeManager does not look on such a disk for the containers that it should recover.
    #[serde(default, skip_serializing_if = "is_default")]
    pub read_only: bool,
}

/// What one disk holds of one container.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Folder {
    #[serde(skip_serializing_if = "Read::is_unread")]
    pub pid_file: Read<PidFile>,
    #[serde(skip_serializing_if = "Read::is_unread")]
    pub dates: Read<FolderDates>,
    /// Whether it exists, by submitter: two claims to one id can name different ones.
    #[serde(skip_serializing_if = "is_default")]
    pub work_dirs: BTreeMap<String, Read<bool>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct FolderDates {
    /// When a file last came or went in the container's own folder under `nmPrivate`, if that exists.
    pub changed: Option<Timestamp>,
    /// When the exit code file was written, if it exists.
    pub exited: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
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
}
