//! What a container has open, and so what harm it can do.

use std::net::SocketAddr;

use serde::{Deserialize, Serialize};

use crate::text::Text;

/// What its processes have open. Each list is sorted.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default)]
pub struct Holds {
    /// Every open file was looked at, and no list was cut short.
    pub complete: bool,
    /// Files that are open for writing, other than its own logs and its application's scratch files.
    pub writing: Vec<Text>,
    /// Files on which it holds a lock.
    pub locks: Vec<Text>,
    /// The TCP addresses that it listens on.
    #[cfg_attr(test, schemars(with = "Vec<String>"))]
    pub listening: Vec<SocketAddr>,
    /// The far ends of the TCP connections that it has made.
    #[cfg_attr(test, schemars(with = "Vec<String>"))]
    pub connections: Vec<SocketAddr>,
    /// Device files, such as `/dev/nvidia0`.
    pub gpus: Vec<Text>,
    /// The disk space of deleted files, which is not free while they are open.
    pub deleted_bytes: u64,
    /// Its log files that are deleted, and can be read for as long as it lives.
    pub deleted_logs: Vec<DeletedLog>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct DeletedLog {
    /// Such as `stderr`.
    pub name: Text,
    /// `/proc/PID/fd/N`.
    pub path: Text,
}
