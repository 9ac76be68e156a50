//! What only a scan of this host knows. None of it is saved, so nothing in a saved report can be signalled.

use std::path::PathBuf;
use std::time::Duration;

use crate::ids::{LaunchKey, StartMs};

/// What it takes to act on a launch.
#[derive(Clone, Debug, PartialEq)]
pub struct LiveLaunch {
    pub key: LaunchKey,
    pub consent: Consent,
    /// The time from `since` to the scan, before either is cut to whole seconds.
    pub broken_for: Option<Duration>,
    /// Its cgroup's folder, when no other launch can be in it.
    pub own_cgroup: Option<PathBuf>,
}

/// How much an operator has to insist.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Consent {
    /// YARN has let it go, so `--orphans` takes it.
    Unattended,
    /// An orphan that YARN may still want, or that a running container may be using.
    Named,
    Forced,
    /// Forced, and nothing shows that the processes are the container's at all.
    ForcedWeak,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LiveProcess {
    pub start: StartMs,
    pub scope: SignalScope,
    /// It is the wrapper or one of its tools, which clean up after the payload.
    pub is_supervisor: bool,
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
    #[strum(to_string = "it only resembles a member")]
    WeakMatch,
    #[strum(to_string = "it has a terminal, so it is probably a person's")]
    Terminal,
}
