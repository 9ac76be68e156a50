//! When the watcher scans. One scan costs as much as a minute of following records, so scans are rationed.

use std::time::Duration;

/// Each reason gets this many scans in quick succession, and then one for each `REFILL`.
const BURST: u32 = 8;
const REFILL: Duration = Duration::from_secs(30);
const SHORTEST_GAP: Duration = Duration::from_millis(200);

#[derive(Clone, Copy, Default)]
pub struct Wanted {
    pub for_trouble: bool,
    /// It is rationed apart. Unless a scan sees that JVM alive, what its containers start is never recorded.
    pub for_new_node_manager: bool,
}

pub struct Schedule {
    interval: Duration,
    last: Duration,
    trouble: Allowance,
    new_node_manager: Allowance,
}

#[derive(Default)]
struct Allowance {
    /// When it will be whole again.
    repaid: Duration,
}

impl Allowance {
    fn spend(&mut self, now: Duration) -> bool {
        let is_allowed = self.repaid <= now + REFILL * (BURST - 1);
        if is_allowed {
            self.repaid = self.repaid.max(now) + REFILL;
        }
        is_allowed
    }
}

impl Schedule {
    pub fn new(interval: Duration, now: Duration) -> Schedule {
        Schedule { interval, last: now, trouble: Allowance::default(), new_node_manager: Allowance::default() }
    }

    /// Whether to begin a scan now. If so, it is counted.
    pub fn begin(&mut self, now: Duration, wanted: Wanted) -> bool {
        let mut is_granted = || {
            (wanted.for_trouble && self.trouble.spend(now))
                || (wanted.for_new_node_manager && self.new_node_manager.spend(now))
        };
        let begins = now >= self.last + self.interval || (now >= self.last + SHORTEST_GAP && is_granted());
        if begins {
            self.last = now;
        }
        begins
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn scans_in_an_hour(wanted: impl Fn(u64) -> Wanted) -> Vec<u64> {
        let mut schedule = Schedule::new(Duration::from_secs(60), Duration::ZERO);
        (1..=3600).filter(|&second| schedule.begin(Duration::from_secs(second), wanted(second))).collect()
    }

    #[test]
    fn a_calm_host_gets_only_the_periodic_scans() {
        assert_eq!(scans_in_an_hour(|_| Wanted::default()).len(), 60);
    }

    #[test]
    fn endless_trouble_gets_a_burst_and_then_two_scans_a_minute() {
        let scans = scans_in_an_hour(|_| Wanted { for_trouble: true, for_new_node_manager: false });
        assert_eq!((&scans[..10], scans.len()), (&[1, 2, 3, 4, 5, 6, 7, 8, 31, 61][..], 127));
    }

    #[test]
    fn endless_trouble_does_not_keep_a_new_node_manager_waiting() {
        let scans = scans_in_an_hour(|second| Wanted { for_trouble: true, for_new_node_manager: second == 100 });
        assert!(scans.contains(&100));
    }
}
