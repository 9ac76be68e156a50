//! The verdict rules. In each function the first match wins.

use super::launch::PidFileSays;
use super::launch_evidence::{LaunchEvidence, WorkDir, Wrapper};
use super::node_context::OwningNodeManager;
use crate::assessment::{Control, Reason, Status};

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
    let pid_file_gone = it.pid_file == PidFileSays::Gone;
    match it.answer {
        _ if it.only_weak || it.session_unread => Control::Unknown,
        _ if matches!(it.pid_file, PidFileSays::Superseded { .. }) && !is_ambiguous => Control::Lost,
        Some(answer) if answer.is_final() || (answer.is_killing() && pid_file_gone) => Control::Lost,
        Some(_) => Control::Held,
        None if it.manager != OwningNodeManager::Down && it.pid_file == PidFileSays::ThisLaunch => Control::Held,
        None if files_show_the_end(it) && !is_ambiguous => Control::Lost,
        None => Control::Unknown,
    }
}

/// Files alone can decide only where no living NodeManager can still be counting the launch as its own.
fn files_show_the_end(it: &LaunchEvidence) -> bool {
    if it.pid_file != PidFileSays::Gone || it.wrapper == Wrapper::UnderNodeManager {
        return false;
    }
    match it.work_dir {
        // A second NodeManager, started by mistake, retires the work dirs of the first one's containers too.
        WorkDir::Retired if it.is_older_than_manager || it.manager == OwningNodeManager::Down => true,
        WorkDir::Retired | WorkDir::Deleted => !it.session_alive && !it.may_hold_session,
        WorkDir::Present | WorkDir::Unknown => false,
    }
}

fn status(it: &LaunchEvidence, control: Control) -> (Status, Option<Reason>) {
    if it.starting {
        (Status::Running, None)
    } else if it.only_weak || it.session_unread {
        (Status::Unknown, None)
    } else if control == Control::Lost || !it.session_alive {
        (Status::Orphaned, Some(orphan_reason(it)))
    } else if it.manager == OwningNodeManager::Down {
        (Status::Unsupervised, Some(Reason::NodemanagerDown))
    } else if it.pid_file == PidFileSays::Unknown && control == Control::Unknown {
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
        _ if it.escaped => Reason::Escaped,
        _ if !it.session_alive => Reason::SessionKilled,
        Wrapper::Gone => Reason::WrapperKilled,
        Wrapper::UnderNodeManager => Reason::KillMissed,
        Wrapper::Reparented => Reason::NodemanagerRestarted,
    }
}
