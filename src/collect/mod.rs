//! Every read of /proc, the local dirs, the configuration and the NodeManager's REST port. Nothing here judges.

pub mod cgroups;
pub mod closeup;
pub mod config;
mod details;
pub mod disks;
mod environment;
pub mod guard;
mod mounts;
pub mod proc_dir;
pub mod rest;
mod root;
mod sockets;
pub mod table;
pub mod users;
