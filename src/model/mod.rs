//! From facts to verdicts. Nothing here touches a file, a clock or the network.
//!
//! The steps are public one by one because each tells the scanner what to read next.

mod assess;
pub mod claims;
pub mod forest;
mod framework;
pub mod home;
pub mod launch;
pub mod localizers;
pub mod membership;
pub mod node_managers;
mod numbering;
mod reach;
pub mod standing;
pub mod verdict;
mod watch;
mod wording;

use std::time::Duration;

pub use assess::report;
pub use watch::Watch;

use crate::assessment::Report;
use crate::facts::Facts;

/// Start times come in 10 ms ticks and file times from a coarse clock, so closer than this is simultaneous.
const CLOCK_SLACK: Duration = Duration::from_millis(50);

/// Every step at once, for facts that are already complete.
pub fn assess(facts: &Facts, watch: &mut Watch) -> Report {
    let forest = forest::Forest::new(&facts.processes);
    let claims = claims::claims(facts, &forest);
    let homes = home::homes(facts, &claims);
    let launches = membership::launches(facts, &forest, &claims, &homes);
    report(facts, &forest, &launches, watch)
}
