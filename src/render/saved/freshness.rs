//! Whether a saved report still speaks for the present.

use std::cmp::Reverse;
use std::fmt;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};

use crate::assessment::{Health, Report};
use crate::text::{Text, human};

/// How far ahead of this host's clock a worker's may be.
const CLOCK_SKEW: SignedDuration = SignedDuration::from_mins(1);

#[derive(Clone, Copy, Debug)]
pub struct Freshness {
    pub now: Timestamp,
    pub max_age: Duration,
}

/// Each holds the span in words.
#[derive(Clone, Debug, PartialEq)]
pub enum Staleness {
    Old(String),
    Future(String),
}

/// Orders hosts with the worst first.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rank {
    health: Health,
    orphaned_bytes: Reverse<u64>,
    pub host: Text,
    pub newest: Reverse<Timestamp>,
}

impl Freshness {
    /// For a scan that has just been made.
    pub fn unlimited() -> Freshness {
        Freshness { now: Timestamp::now(), max_age: Duration::MAX }
    }

    pub fn staleness(self, generated_at: Timestamp) -> Option<Staleness> {
        let age = self.now.duration_since(generated_at);
        if age < -CLOCK_SKEW {
            return Some(Staleness::Future(human::age(self.now, generated_at)));
        }
        let is_old = age.is_positive() && age.unsigned_abs() > self.max_age;
        is_old.then(|| Staleness::Old(human::age(generated_at, self.now)))
    }

    /// A stale report counts as a scan that could not see everything, so a leak in it is still critical.
    pub fn health(self, report: &Report) -> Health {
        match self.staleness(report.generated_at) {
            Some(_) => Health::of(report).min(Health::Unknown),
            None => Health::of(report),
        }
    }

    pub fn rank(self, report: &Report) -> Rank {
        Rank {
            health: self.health(report),
            orphaned_bytes: Reverse(report.summary.orphaned_rss_bytes),
            host: report.host.clone(),
            newest: Reverse(report.generated_at),
        }
    }
}

impl fmt::Display for Staleness {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Staleness::Old(age) => write!(f, "report {age} old"),
            Staleness::Future(lead) => write!(f, "report dated {lead} in the future"),
        }
    }
}
