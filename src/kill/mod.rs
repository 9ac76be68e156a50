//! Ending containers: a plan, a check of it against a fresh scan, the signals, and a record of both.

mod advice;
mod aftermath;
mod audit;
pub mod dump;
mod execute;
pub mod plan;
mod run;
pub mod select;
mod signal;
mod stage;
pub mod summary;
pub mod thread_dump;
mod tracker;

pub use execute::execute;
pub use run::{Controls, Phase, Settings};
