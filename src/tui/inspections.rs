//! The closer looks that the UI has taken at containers, and when the next one is due.

use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;

use crate::assessment::{Container, Footprint, LaunchKey, Report};
use crate::scan::impact::Depth;

const FULL_LOOK_EVERY: Duration = Duration::from_secs(15);
const HOLDS_EVERY: Duration = Duration::from_secs(60);
/// Longer than either, so that what is still wanted is replaced before it goes.
const KEPT_FOR: Duration = Duration::from_secs(90);

#[derive(Default)]
pub struct Inspections {
    taken: FxHashMap<LaunchKey, Inspection>,
    /// One at a time, so that a held key cannot queue up looks at every container that it passes.
    under_way: Option<(Vec<LaunchKey>, Depth)>,
}

struct Inspection {
    at: Instant,
    depth: Depth,
    footprint: Footprint,
}

impl Inspections {
    /// Those of `wanted` that should be looked at now. The caller must see to it that `finish` follows.
    pub fn begin<'a>(
        &mut self,
        wanted: impl Iterator<Item = &'a Container>,
        depth: Depth,
        now: Instant,
    ) -> Option<Vec<Container>> {
        if self.under_way.is_some() {
            return None;
        }
        let interval = if depth == Depth::Full { FULL_LOOK_EVERY } else { HOLDS_EVERY };
        let is_fresh = |key| self.taken.get(&key).is_some_and(|it| it.depth >= depth && now - it.at < interval);
        let due: Vec<Container> =
            wanted.filter(|it| it.launch_key().is_some_and(|key| !is_fresh(key))).cloned().collect();
        if due.is_empty() {
            return None;
        }
        self.under_way = Some((due.iter().filter_map(Container::launch_key).collect(), depth));
        Some(due)
    }

    pub fn finish(&mut self, mut footprints: FxHashMap<LaunchKey, Footprint>, at: Instant) {
        let Some((keys, depth)) = self.under_way.take() else { return };
        for key in keys {
            self.taken.insert(key, Inspection { at, depth, footprint: footprints.remove(&key).unwrap_or_default() });
        }
    }

    pub fn apply_to(&mut self, report: &mut Report, now: Instant) {
        self.taken.retain(|_, inspection| now - inspection.at < KEPT_FOR);
        report.apply(|key| self.taken.get(&key).map(|inspection| &inspection.footprint));
    }
}
