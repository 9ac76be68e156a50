//! Ending containers: a plan, a check of it against a fresh scan, the signals, and a record of both.

mod advice;
mod aftermath;
mod audit;
pub mod dump;
mod execute;
pub mod plan;
mod recording;
mod run;
pub mod select;
mod signal;
mod stage;
pub mod summary;
mod system_log;
pub mod thread_dump;
mod tracker;

pub use audit::record_refusal;
pub use execute::execute;
pub use recording::note_orphans;
pub use run::{Controls, Phase, Settings};
