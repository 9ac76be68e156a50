//! The order in which a launch is ended: its payload first, because its wrapper has to clean up after that.
//!
//! The wrapper writes the exit code, and under runC it unmounts the image. One that gets a signal does neither.

use super::advice;
use super::plan::{Entry, Victim};
use crate::collect::proc_dir::{ProcDir, means_gone};
use crate::facts::Runtime;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// Everything but the supervisors is signalled.
    Payload,
    /// The rest is gone, and the supervisors have time to end by themselves.
    CleanUp,
    /// Whatever is left is signalled.
    Supervisors,
    /// The payload is or may be alive, so its supervisors are left alone. They may be all that still shows it.
    GivenUp,
}

impl Stage {
    pub fn signals(self, victim: &Victim) -> bool {
        match self {
            Stage::Payload => !victim.is_supervisor,
            Stage::Supervisors => true,
            Stage::CleanUp | Stage::GivenUp => false,
        }
    }

    pub fn waits_for(self, victim: &Victim) -> bool {
        self == Stage::CleanUp || self.signals(victim)
    }

    /// What follows the payload's KILL.
    pub fn after_payload(entry: &mut Entry, is_payload_gone: bool) -> Stage {
        if is_payload_gone {
            return Stage::CleanUp;
        }
        living_supervisors(entry).for_each(|victim| victim.note = Some(advice::WAITS_FOR_PAYLOAD.into()));
        Stage::GivenUp
    }

    /// What follows once the supervisors have had their time.
    pub fn after_clean_up(entry: &mut Entry, proc: &ProcDir, buffer: &mut Vec<u8>) -> Stage {
        if !may_have_unseen_payload(entry, proc, buffer) {
            return Stage::Supervisors;
        }
        let note = advice::for_missing_payload(entry.id, entry.runtime);
        living_supervisors(entry).for_each(|victim| victim.note = Some(note.clone()));
        Stage::GivenUp
    }
}

fn living_supervisors(entry: &mut Entry) -> impl Iterator<Item = &mut Victim> {
    entry.processes.iter_mut().filter(|victim| victim.is_supervisor && !victim.is_gone())
}

/// An image's payload need not descend from its wrapper, and does not end with it.
fn may_have_unseen_payload(entry: &Entry, proc: &ProcDir, buffer: &mut Vec<u8>) -> bool {
    if !entry.runtime.is_some_and(Runtime::is_sandbox) {
        return false;
    }
    let Some(payload) = entry.session_id else { return true };
    if entry.processes.iter().any(|victim| victim.pid == payload && victim.is_gone()) {
        return false;
    }
    proc.process(payload, buffer).map_or_else(|error| !means_gone(error), |(process, _)| process.is_alive())
}
