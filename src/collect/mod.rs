//! Every read of /proc, the local dirs, and the NodeManager's configuration, web port and log. Nothing here judges.

pub mod cgroup_mounts;
pub mod cgroups;
mod child;
pub mod config;
pub mod connections;
mod details;
pub mod disks;
mod docker;
mod environment;
mod host_id;
pub mod http;
mod jvm_process;
pub mod kerberos;
pub mod log;
pub mod memory;
mod mounts;
pub mod open_files;
mod places;
mod private_folders;
pub mod proc_dir;
pub mod process_detail;
pub mod process_table;
pub mod remnants;
pub mod resource_manager;
pub mod rest;
pub mod rights;
mod root;
mod shutdown;
mod sockets;
pub mod systemd;
pub mod timed_reader;
pub mod users;

use std::sync::{Mutex, MutexGuard, PoisonError};

/// What these locks hold stays valid whatever a thread that panicked was doing.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
