//! Every read of /proc, the local dirs, the configuration and the NodeManager's REST port. Nothing here judges.

pub mod cgroups;
pub mod closeup;
pub mod config;
mod crew;
mod details;
pub mod disks;
mod environment;
pub mod guard;
mod mounts;
pub mod proc_dir;
pub mod rest;
mod root;
mod shutdown;
mod sockets;
pub mod table;
mod trouble;
pub mod users;

use std::sync::{Mutex, MutexGuard, PoisonError};

/// What these locks hold stays valid whatever a thread that panicked was doing.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
