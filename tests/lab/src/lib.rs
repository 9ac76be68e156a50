//! Staging for the tests, the benchmark and the practice node.
//!
//! Whatever starts a process or sends a signal needs a [`Sandbox`], which exists only inside private namespaces.

mod actor;
pub mod cgroups;
pub mod faults;
pub mod hadoop;
pub mod hadoop_ha;
mod hadoop_setup;
pub mod images;
pub mod incident;
pub mod job;
pub mod kerberos;
mod linux_executor;
pub mod process;
pub mod resource_manager;
pub mod runtimes;
pub mod sandbox;
pub mod suite;
pub mod terminal;
pub mod watcher;
pub mod worker;
pub mod worker_log;
pub mod yreap;

pub use job::{Container, Executor, Job};
pub use process::{Pid, wait_until};
pub use sandbox::{Account, Sandbox};
pub use terminal::Terminal;
pub use worker::{Site, Worker};
