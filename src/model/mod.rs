//! From facts to verdicts. Nothing here touches a file, a clock or the network.

mod dating;
mod framework;
mod gaps;
mod ghosts;
mod host;
mod judgement;
mod landmarks;
mod launch;
mod launch_evidence;
mod leftovers;
mod localizers;
mod membership;
mod mentions;
mod node_context;
mod node_manager_log;
mod node_managers;
mod prefetch;
mod process_tree;
mod record;
mod report;
mod sharing;
mod signal_scope;
mod strays;
mod suspect_timer;
mod usage;
mod verdict;
mod wording;

use std::time::Duration;

pub use process_tree::ProcessTree;
pub use suspect_timer::SuspectTimer;

use crate::assessment::Report;
use crate::facts::{Facts, Known, Needs};
use host::Host;

/// Start times come in 10 ms ticks and file times from a coarse clock, so closer than this is simultaneous.
const CLOCK_SLACK: Duration = Duration::from_millis(50);

/// The report, or what has to be read before another try can get further.
pub fn assess(facts: &Facts, tree: &ProcessTree, timer: &mut SuspectTimer) -> Result<Report, Box<Needs>> {
    let known = &Known::new(facts);
    prefetch::with_arguments(known);
    let landmarks = landmarks::find(known, tree);
    known.check()?;

    prefetch::around(&landmarks, known, tree);
    known.check()?;

    let managers = &node_managers::find(known, tree, &landmarks);
    known.check()?;

    let host = Host { known, tree, managers };
    ghosts::prefetch(host);
    let launches = membership::launches(host, &landmarks)?;
    let mut next_timer = timer.next(facts.now);
    let localizers = localizers::find(host, &landmarks, &launches);
    let judgements = judgement::of_all(host, &launches, &mut next_timer)?;
    let report = report::of(host, &launches, &judgements, &localizers, &mut next_timer)?;
    *timer = next_timer.finish();
    Ok(report)
}
