//! What only a scan of this host knows. None of it is saved, so nothing in a saved report can be signalled.

use std::path::PathBuf;
use std::time::Duration;

use crate::ids::{ContainerId, Pid, StartMs, Uid};

/// What it takes to act on a launch.
#[derive(Clone, Debug, PartialEq)]
pub struct LiveLaunch {
    pub key: LaunchKey,
    /// The time from `since` to the scan, before either is cut to whole seconds.
    pub broken_for: Option<Duration>,
    /// Its cgroup's folder, when no other launch can be in it.
    pub own_cgroup: Option<PathBuf>,
}

/// Tells one launch from every other, from scan to scan.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct LaunchKey {
    pub id: ContainerId,
    /// Who runs its NodeManager. Anyone can start a process that claims the same id and session.
    pub owner: Option<Uid>,
    pub session: Option<Pid>,
    /// The wrapper, until there is a session.
    pub lone_wrapper: Option<Pid>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LiveProcess {
    pub start: StartMs,
    pub scope: SignalScope,
}

/// How a process may be signalled.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SignalScope {
    /// Through its group, which is wholly the container's.
    Group,
    Alone,
    Never(Protection),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum Protection {
    #[strum(to_string = "it may be a NodeManager")]
    NodeManager,
    #[strum(to_string = "it is yreap or one of its ancestors")]
    Observer,
}
