//! Telling a leak from a normal kill, which looks the same until YARN's kill window has passed.

use std::time::Duration;

use jiff::Timestamp;
use rustc_hash::FxHashMap;

use super::verdict::Verdict;
use crate::facts::Config;
use crate::ids::{ContainerId, Identity, LaunchKey};

/// How long a suspect that nothing dates must stay one before it is reported.
const SECOND_LOOK: Duration = Duration::from_secs(2);
/// Long enough for a process that was met while it started or ended to have done so.
const QUICK_SECOND_LOOK: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Suspect {
    Launch(LaunchKey, Verdict),
    Localizer(Identity),
    Ghost(Identity, ContainerId),
}

/// Remembers, from one assessment to the next, since when each suspect has looked the way it does.
#[derive(Debug, Default)]
pub struct SuspectTimer {
    first_seen: FxHashMap<Suspect, Timestamp>,
    undecided: Vec<Identity>,
    due: Option<Timestamp>,
    quick_due: Option<Timestamp>,
}

/// The timer of one assessment, which replaces the last only if that assessment is finished.
pub struct Round<'a> {
    before: &'a SuspectTimer,
    after: SuspectTimer,
    now: Timestamp,
}

impl SuspectTimer {
    /// The processes of the undated suspects that the last assessment saw too briefly to report.
    pub fn undecided(&self) -> &[Identity] {
        &self.undecided
    }

    /// From when on another assessment would decide all of them.
    pub fn second_look_due(&self) -> Option<Timestamp> {
        self.due
    }

    /// The same for those alone that the last assessment may only have met while they started or ended.
    pub fn quick_second_look_due(&self) -> Option<Timestamp> {
        self.quick_due
    }

    pub(super) fn next(&self, now: Timestamp) -> Round<'_> {
        Round { before: self, after: SuspectTimer::default(), now }
    }
}

impl Round<'_> {
    /// Whether the launch has looked like this for longer than a normal kill would.
    pub fn is_settled(
        &mut self,
        key: LaunchKey,
        verdict: Verdict,
        broke_at: Option<Timestamp>,
        kill_window: Option<Duration>,
        members: impl Iterator<Item = Identity>,
    ) -> bool {
        let suspect = Suspect::Launch(key, verdict);
        let window = kill_window.unwrap_or(Config::kill_window(Config::DEFAULT_KILL_DELAY_MS));
        match broke_at {
            // A container that keeps being relaunched keeps refreshing the dates of its earlier launches.
            Some(date) => date.min(self.first_seen(suspect)) + window <= self.now,
            None => self.has_had_second_look(suspect, SECOND_LOOK, members),
        }
    }

    /// A scan is not one instant, so it can meet a healthy launch in pieces that prove nothing.
    pub fn ask_for_quick_second_look(
        &mut self,
        key: LaunchKey,
        verdict: Verdict,
        members: impl Iterator<Item = Identity>,
    ) {
        if !self.has_had_second_look(Suspect::Launch(key, verdict), QUICK_SECOND_LOOK, members) {
            self.after.quick_due = Some(self.now + QUICK_SECOND_LOOK);
        }
    }

    /// A localizer learns that its container has ended with its next heartbeat.
    pub fn has_lingered(&mut self, localizer: Identity) -> bool {
        self.has_had_second_look(Suspect::Localizer(localizer), SECOND_LOOK, std::iter::once(localizer))
    }

    /// A NodeManager looks for a recovered container's processes only once a second.
    pub fn has_stayed_a_ghost(&mut self, node_manager: Identity, id: ContainerId) -> bool {
        self.has_had_second_look(Suspect::Ghost(node_manager, id), SECOND_LOOK, std::iter::once(node_manager))
    }

    pub fn finish(self) -> SuspectTimer {
        self.after
    }

    fn has_had_second_look(
        &mut self,
        suspect: Suspect,
        after: Duration,
        processes: impl Iterator<Item = Identity>,
    ) -> bool {
        let due = self.first_seen(suspect) + after;
        if self.now < due {
            self.after.undecided.extend(processes);
            self.after.due = self.after.due.max(Some(due));
        }
        self.now >= due
    }

    fn first_seen(&mut self, suspect: Suspect) -> Timestamp {
        let seen = self.before.first_seen.get(&suspect).map_or(self.now, |&seen| seen.min(self.now));
        *self.after.first_seen.entry(suspect).or_insert(seen)
    }
}
