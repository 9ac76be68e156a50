//! When the watcher scans. One scan costs as much as a minute of following records, so scans are rationed.

use std::time::Duration;

/// Trouble gets this many scans in quick succession, and then one for each `REFILL`.
const BURST: u32 = 8;
const REFILL: Duration = Duration::from_secs(30);
const SHORTEST_GAP: Duration = Duration::from_millis(200);

pub struct Schedule {
    interval: Duration,
    last: Duration,
    /// When the allowance will be whole again.
    repaid: Duration,
}

impl Schedule {
    pub fn new(interval: Duration, now: Duration) -> Schedule {
        Schedule { interval, last: now, repaid: now }
    }

    /// Whether to begin a scan now. If so, it is counted.
    pub fn begin(&mut self, now: Duration, is_wanted: bool) -> bool {
        let is_periodic = now >= self.last + self.interval;
        let is_allowed = now >= self.last + SHORTEST_GAP && self.repaid <= now + REFILL * (BURST - 1);
        if !is_periodic {
            if !is_wanted || !is_allowed {
                return false;
            }
            self.repaid = self.repaid.max(now) + REFILL;
        }
        self.last = now;
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn scans_in_an_hour(is_wanted: bool) -> Vec<u64> {
        let mut schedule = Schedule::new(Duration::from_secs(60), Duration::ZERO);
        (1..=3600).filter(|&second| schedule.begin(Duration::from_secs(second), is_wanted)).collect()
    }

    #[test]
    fn a_calm_host_gets_only_the_periodic_scans() {
        assert_eq!(scans_in_an_hour(false).len(), 60);
    }

    #[test]
    fn endless_trouble_gets_a_burst_and_then_two_scans_a_minute() {
        let scans = scans_in_an_hour(true);
        assert_eq!((&scans[..10], scans.len()), (&[1, 2, 3, 4, 5, 6, 7, 8, 31, 61][..], 127));
    }
}
