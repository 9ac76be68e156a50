//! Ending containers: a plan, a check of it against a fresh scan, the signals, and a record of both.

mod audit;
pub mod dump;
mod execute;
pub mod plan;
mod recording;
pub mod select;
mod signal;
pub mod summary;
mod system_log;
pub mod thread_dump;
mod tracker;

pub use audit::record_refusal;
pub use execute::{Controls, Phase, Settings, execute};
pub use recording::note_orphans;
