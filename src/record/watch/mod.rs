//! `yreap watch`: follows the kernel's records of forks, exits and signals, and scans now and then. It sends no signal.

mod event;
mod family;
mod kernel;
mod outsiders;
mod probe;
mod ring;
mod saving;
mod schedule;
mod seeding;
mod signals;
mod table;
mod tracepoints;
mod tracked;
mod watcher;
mod workers;

pub use watcher::{Settings, run};
