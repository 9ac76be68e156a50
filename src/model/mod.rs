//! From facts to verdicts. Nothing here touches a file, a clock or the network.
//!
//! The steps are public one by one because each tells the scanner what to read next.

mod assess;
pub mod claims;
mod framework;
pub mod launch;
pub mod launch_evidence;
pub mod localizers;
pub mod membership;
pub mod node_context;
pub mod node_managers;
mod numbering;
pub mod process_tree;
mod signal_scope;
mod suspect_timer;
pub mod verdict;
mod wording;

use std::time::Duration;

pub use assess::report;
pub use suspect_timer::SuspectTimer;

use crate::assessment::Report;
use crate::facts::Facts;

/// Start times come in 10 ms ticks and file times from a coarse clock, so closer than this is simultaneous.
const CLOCK_SLACK: Duration = Duration::from_millis(50);

/// Every step at once, for facts that are already complete.
pub fn assess(facts: &Facts, timer: &mut SuspectTimer) -> Report {
    let tree = process_tree::ProcessTree::new(&facts.processes);
    let claims = claims::claims(facts, &tree);
    let contexts = node_context::contexts(facts, &claims);
    let launches = membership::launches(facts, &tree, &claims, &contexts);
    report(facts, &tree, &launches, timer)
}
