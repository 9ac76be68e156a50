//! Telling a leak from a normal kill, which looks the same until YARN's kill window has passed.

use std::time::Duration;

use jiff::Timestamp;
use rustc_hash::FxHashMap;

use super::launch_evidence::LaunchEvidence;
use super::verdict::Verdict;
use crate::assessment::{LaunchKey, Status};
use crate::facts::Config;
use crate::ids::Identity;

/// How long a suspect that nothing dates must stay one before it is reported.
const SECOND_LOOK: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Suspect {
    Launch(LaunchKey, Verdict),
    Localizer(Identity),
}

/// Remembers, from one assessment to the next, since when each suspect has looked the way it does.
#[derive(Debug, Default)]
pub struct SuspectTimer {
    before: FxHashMap<Suspect, Timestamp>,
    current: FxHashMap<Suspect, Timestamp>,
    undecided: Vec<Identity>,
    due: Option<Timestamp>,
}

impl SuspectTimer {
    /// The processes of the suspects that the last assessment gave the benefit of the doubt for lack of a date.
    pub fn undecided(&self) -> &[Identity] {
        &self.undecided
    }

    /// From when on another assessment would decide all of them.
    pub fn second_look_due(&self) -> Option<Timestamp> {
        self.due
    }

    pub(super) fn begin(&mut self) {
        self.before = std::mem::take(&mut self.current);
        self.undecided.clear();
        self.due = None;
    }

    pub(super) fn hold_back(
        &mut self,
        verdict: Verdict,
        key: LaunchKey,
        found: &LaunchEvidence,
        members: impl Iterator<Item = Identity>,
        now: Timestamp,
    ) -> Verdict {
        if !verdict.is_suspect() {
            return verdict;
        }
        let first_seen = self.first_seen(Suspect::Launch(key, verdict), now);
        let window = found.kill_window.unwrap_or(Config::kill_window(Config::DEFAULT_KILL_DELAY_MS));
        let is_settled = match found.broke_at {
            // A container that keeps being relaunched keeps refreshing the dates of its leftovers.
            Some(date) => now >= date.min(first_seen) + window,
            None => self.has_had_second_look(first_seen, now, members),
        };
        if is_settled { verdict } else { Verdict { status: Status::Stopping, reason: None, ..verdict } }
    }

    /// A localizer learns that its container has ended with its next heartbeat.
    pub(super) fn has_lingered(&mut self, localizer: Identity, now: Timestamp) -> bool {
        let first_seen = self.first_seen(Suspect::Localizer(localizer), now);
        self.has_had_second_look(first_seen, now, std::iter::once(localizer))
    }

    fn has_had_second_look(
        &mut self,
        first_seen: Timestamp,
        now: Timestamp,
        processes: impl Iterator<Item = Identity>,
    ) -> bool {
        let due = first_seen + SECOND_LOOK;
        if now < due {
            self.undecided.extend(processes);
            self.due = self.due.max(Some(due));
        }
        now >= due
    }

    fn first_seen(&mut self, suspect: Suspect, now: Timestamp) -> Timestamp {
        *self.current.entry(suspect).or_insert(self.before.get(&suspect).map_or(now, |&seen| seen.min(now)))
    }
}
