//! The one loop of a scan: the model says what it needs, and a source reads it.

pub mod check;
mod contact;
mod host_reader;
pub mod impact;
mod logs;
pub mod owners;
mod questions;
mod scanner;

pub use scanner::{Options, RecordSource, ScanError, Scanner};

use crate::assessment::Report;
pub use crate::facts::LivenessChecks;
use crate::facts::{Facts, Needs};
use crate::model::{self, ProcessTree, SuspectTimer};

/// Where facts come from: this host or, in tests, a recording of one.
pub trait Source {
    /// Adds what it can to `facts`. Whatever it leaves unread counts as a read that did not return.
    fn read(&mut self, facts: &mut Facts, needs: &Needs);
}

/// Assesses a host of which `facts` holds at least every process's `stat`.
pub fn assess(facts: &mut Facts, source: &mut impl Source, timer: &mut SuspectTimer) -> Report {
    let tree = ProcessTree::new(&facts.processes);
    // Every round leaves fewer facts unread, and there are only so many.
    loop {
        match model::assess(facts, &tree, timer) {
            Ok(report) => return report,
            Err(needs) => {
                source.read(facts, &needs);
                needs.give_up(facts);
            }
        }
    }
}
