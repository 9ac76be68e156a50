//! Where a host's memory has gone.

use serde::{Deserialize, Serialize};

use super::{Container, Status};
use crate::ids::Pid;
use crate::text::Text;

/// The host's RAM, and who uses it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default)]
pub struct Memory {
    pub total_bytes: u64,
    /// What programs could still get without swapping, caches included.
    pub available_bytes: u64,
    pub swap_used_bytes: u64,
    /// What the NodeManager may give to containers.
    pub yarn_capacity_bytes: Option<u64>,
    /// What it has given to the containers that it still counts.
    pub yarn_allocated_bytes: Option<u64>,
    /// Resident in the containers that are not orphaned.
    pub containers_bytes: u64,
    /// Resident in orphans.
    pub orphans_bytes: u64,
    /// The rest of what is in use: other processes, tmpfs and the kernel.
    pub other_bytes: u64,
    /// The largest processes that are in no container, the largest first.
    pub largest_others: Vec<OtherProcess>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct OtherProcess {
    pub pid: Pid,
    /// The program and its main class or script, never its arguments.
    pub command: Option<Text>,
    pub rss_bytes: u64,
}

impl Memory {
    pub fn used_bytes(&self) -> u64 {
        self.total_bytes.saturating_sub(self.available_bytes)
    }

    /// Divides what is in use among containers, orphans and the rest.
    pub fn divide(&mut self, containers: &[Container]) {
        let (mut orphans, mut others, mut may_be_too_high) = (0u64, 0u64, false);
        for container in containers {
            if container.status == Status::Orphaned {
                orphans = orphans.saturating_add(container.usage.rss_bytes);
            } else {
                others = others.saturating_add(container.usage.rss_bytes);
                may_be_too_high |= container.rss_is_upper_bound;
            }
        }
        let beside_orphans = self.used_bytes().saturating_sub(orphans);
        if may_be_too_high {
            // Shared pages that were counted twice must not hide a large process that is outside YARN.
            let largest_outside = self.largest_others.first().map_or(0, |process| process.rss_bytes);
            others = others.min(beside_orphans.saturating_sub(largest_outside));
        }
        (self.containers_bytes, self.orphans_bytes) = (others, orphans);
        self.other_bytes = beside_orphans.saturating_sub(others);
    }
}
