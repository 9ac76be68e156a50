//! The verdict rules. In each function the first match wins.

use super::launch::PidFileSays;
use super::launch_evidence::{LaunchEvidence, WorkDir, Wrapper};
use super::node_context::OwningNodeManager;
use crate::assessment::{Control, Reason, Status};
use crate::facts::{Answer, LogEvent};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Verdict {
    pub status: Status,
    pub reason: Option<Reason>,
    pub control: Control,
}

impl Verdict {
    /// What the evidence shows at this instant. A normal kill looks like a leak here; `SuspectTimer` tells them apart.
    pub fn of(evidence: &LaunchEvidence) -> Verdict {
        let control = control(evidence);
        let (status, reason) = status(evidence, control);
        Verdict { status, reason, control }
    }

    pub fn is_suspect(self) -> bool {
        matches!(self.status, Status::Orphaned | Status::Degraded)
    }
}

fn control(it: &LaunchEvidence) -> Control {
    let is_ambiguous = it.manager == OwningNodeManager::Ambiguous;
    match it.answer {
        _ if it.only_weak || it.session_unread => Control::Unknown,
        _ if matches!(it.pid_file, PidFileSays::Superseded { .. }) && !is_ambiguous => Control::Lost,
        _ if is_confirmed(it) => Control::Lost,
        Some(_) => Control::Held,
        None if it.is_older_than_manager && it.pid_file == PidFileSays::ThisLaunch && looks_given_up(it) => {
            Control::Unknown
        }
        None if it.manager != OwningNodeManager::Down && it.pid_file == PidFileSays::ThisLaunch => Control::Held,
        None if files_show_the_end(it) && !is_ambiguous => Control::Lost,
        None => Control::Unknown,
    }
}

/// Its NodeManager itself says that it is over: through REST or, if that gave no answer, through its log.
pub fn is_confirmed(it: &LaunchEvidence) -> bool {
    // Hadoop 2 stays in KILLING for as long as anything of the container lives.
    let is_over = |state: &Answer| state.is_final() || (state.is_killing() && it.pid_file == PidFileSays::Gone);
    match it.answer {
        _ if it.only_weak || it.session_unread => false,
        Some(answer) => is_over(answer),
        None => it.log.last_state().is_some_and(|(state, _)| is_over(&state)) && bears_out_the_log(it),
    }
}

/// A job can forge a line about another, so the log counts only where something else shows the launch taken apart.
fn bears_out_the_log(it: &LaunchEvidence) -> bool {
    let has_lost_process =
        (!it.session_alive && !it.may_hold_session) || (it.wrapper == Wrapper::Gone && it.session_alive);
    (it.pid_file == PidFileSays::Gone && has_lost_process && !it.has_unreadable_relative)
        || (it.work_dir == WorkDir::Deleted && !it.was_work_dir_deleted_early)
        || (it.is_pid_file_out_of_reach && it.log.has(&LogEvent::NoPidFileOnRecovery))
}

fn looks_given_up(it: &LaunchEvidence) -> bool {
    it.files_look_wrong() || it.log.shows_the_end()
}

/// Files alone can decide only where no living NodeManager can still be counting the launch as its own.
fn files_show_the_end(it: &LaunchEvidence) -> bool {
    if it.pid_file != PidFileSays::Gone || it.wrapper == Wrapper::UnderNodeManager || it.may_be_recovered {
        return false;
    }
    match it.work_dir {
        // A second NodeManager, started by mistake, retires the work dirs of the first one's containers too.
        WorkDir::Retired if it.is_older_than_manager || it.manager == OwningNodeManager::Down => true,
        WorkDir::Retired | WorkDir::Deleted => !it.session_alive && !it.may_hold_session && !it.has_unreadable_relative,
        WorkDir::Present | WorkDir::Unknown => false,
    }
}

fn status(it: &LaunchEvidence, control: Control) -> (Status, Option<Reason>) {
    if it.starting {
        (Status::Running, None)
    } else if it.only_weak || it.session_unread {
        (Status::Unknown, None)
    } else if it.is_cleaning_up && control != Control::Lost {
        (Status::Stopping, None)
    } else if control == Control::Lost || !it.session_alive {
        (Status::Orphaned, Some(orphan_reason(it)))
    } else if it.manager == OwningNodeManager::Down {
        (Status::Unsupervised, Some(Reason::NodemanagerDown))
    } else if matches!(it.pid_file, PidFileSays::Unknown | PidFileSays::ThisLaunch) && control == Control::Unknown {
        (Status::Unknown, None)
    } else if !matches!(it.pid_file, PidFileSays::ThisLaunch | PidFileSays::Unknown) {
        (Status::Degraded, Some(Reason::PidFileMissing))
    } else if it.wrapper == Wrapper::Gone {
        (Status::Degraded, Some(Reason::WrapperKilled))
    } else {
        (Status::Running, None)
    }
}

fn orphan_reason(it: &LaunchEvidence) -> Reason {
    match it.wrapper {
        _ if matches!(it.pid_file, PidFileSays::Superseded { .. }) => Reason::Superseded,
        _ if was_dropped_by_restart(it) => Reason::NodemanagerRestarted,
        _ if it.escaped => Reason::Escaped,
        _ if !it.session_alive => Reason::SessionKilled,
        Wrapper::Gone => Reason::WrapperKilled,
        Wrapper::UnderNodeManager => Reason::KillMissed,
        Wrapper::Reparented if was_recovered_and_killed(it) => Reason::KillMissed,
        Wrapper::Reparented => Reason::NodemanagerRestarted,
    }
}

/// This stays the cause, whatever has happened to the launch since.
fn was_dropped_by_restart(it: &LaunchEvidence) -> bool {
    let was_retired =
        it.work_dir == WorkDir::Retired && (it.is_older_than_manager || it.manager == OwningNodeManager::Down);
    was_retired || it.log.has(&LogEvent::NoPidFileOnRecovery)
}

/// A NodeManager deletes the work dir only of a container that it knows.
fn was_recovered_and_killed(it: &LaunchEvidence) -> bool {
    it.answer.is_some_and(Answer::is_killing)
        || it.log.shows_a_kill()
        || (it.may_be_recovered && it.work_dir == WorkDir::Deleted)
}
