//! Every read of /proc, the local dirs, the configuration and the NodeManager's REST port. Nothing here judges.

pub mod cgroups;
pub mod config;
mod details;
pub mod disks;
mod environment;
mod mounts;
pub mod proc_dir;
pub mod process_detail;
pub mod process_table;
mod read_failure;
pub mod rest;
pub mod rights;
mod root;
mod shutdown;
mod sockets;
mod thread_pool;
pub mod timed_reader;
pub mod users;

use std::sync::{Mutex, MutexGuard, PoisonError};

/// What these locks hold stays valid whatever a thread that panicked was doing.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
