//! A container's swap, and how much of its memory its forked workers share.

use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;

use super::Impact;
use crate::assessment::{Container, Footprint, Process};
use crate::collect::memory::{self, Shared};
use crate::ids::Identity;

/// Measuring stalls a process for about 20 ms for each GiB, so a larger one is left alone.
const LARGEST_IN_TROUBLE: u64 = 32 << 30;
/// A healthy job must not notice that someone has looked at it.
const LARGEST_HEALTHY: u64 = 1 << 30;
/// After this long, no further process is measured.
const MEASURING_TIME: Duration = Duration::from_secs(1);

/// One footprint for each container, with no holds yet.
pub fn read(impact: &Impact, containers: &[&Container], has_swapped: bool) -> Vec<Footprint> {
    let members = containers.iter().flat_map(|container| container.counted_processes()).filter_map(Process::identity);
    let swapped: FxHashMap<Identity, Option<u64>> = if has_swapped {
        let requests = members.clone().map(|identity| (identity, ()));
        members.zip(impact.read_each(requests, |proc, task, (), buffer| memory::swapped(proc, task, buffer))).collect()
    } else {
        members.map(|identity| (identity, Some(0))).collect()
    };
    let swap_of = |process: &Process| *swapped.get(&process.identity()?)?;

    let mut forks: Vec<Identity> = Vec::new();
    for container in containers {
        let largest = if container.status.needs_attention() { LARGEST_IN_TROUBLE } else { LARGEST_HEALTHY };
        let possible = container.possible_forks(|process| swap_of(process).unwrap_or(0)).into_iter();
        forks.extend(possible.filter(|process| process.usage.rss_bytes <= largest).filter_map(Process::identity));
    }
    let until = Instant::now() + MEASURING_TIME;
    let measured = impact.read_each(forks.iter().map(|&identity| (identity, ())), move |proc, task, (), _| {
        if Instant::now() < until { memory::shared(proc, task) } else { None }
    });
    let shared: FxHashMap<Identity, Shared> =
        forks.into_iter().zip(measured).filter_map(|(identity, shared)| Some((identity, shared?))).collect();

    let footprint = |container: &&Container| {
        let mut footprint = Footprint::default();
        for process in container.counted_processes() {
            let measured = process.identity().and_then(|identity| shared.get_key_value(&identity));
            footprint.shared_bytes.extend(measured.map(|(&identity, shared)| (identity, shared.resident_bytes)));
            if let Some(bytes) = swap_of(process) {
                let of_others = measured.map_or(0, |(_, shared)| shared.swapped_bytes);
                *footprint.swap_bytes.get_or_insert(0) += bytes.saturating_sub(of_others);
            }
        }
        footprint
    };
    containers.iter().map(footprint).collect()
}
