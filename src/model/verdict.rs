//! The verdict rules. In each function the first match wins.

use super::launch::PidFileSays;
use super::launch_evidence::{LaunchEvidence, Wrapper};
use super::node_context::OwningNodeManager;
use crate::assessment::{Control, Reason, Status};
use crate::facts::Presence;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Verdict {
    pub status: Status,
    pub reason: Option<Reason>,
    pub control: Control,
}

impl Verdict {
    /// What the evidence shows at this instant. A normal kill looks like a leak here; `SuspectTimer` tells them apart.
    pub fn of(found: &LaunchEvidence) -> Verdict {
        let control = control(found);
        let (status, reason) = status(found, control);
        Verdict { status, reason, control }
    }

    pub fn is_suspect(self) -> bool {
        matches!(self.status, Status::Orphaned | Status::Degraded)
    }
}

fn control(it: &LaunchEvidence) -> Control {
    let lost = if it.owning_manager == OwningNodeManager::Ambiguous { Control::Unknown } else { Control::Lost };
    let pid_file_gone = it.pid_file == PidFileSays::Gone;
    match it.answer {
        _ if it.only_weak || it.session_unread => Control::Unknown,
        _ if matches!(it.pid_file, PidFileSays::Superseded { .. }) => lost,
        Some(answer) if answer.is_final() || (answer.is_killing() && pid_file_gone) => lost,
        Some(_) => Control::Held,
        None if it.owning_manager != OwningNodeManager::Down && it.pid_file == PidFileSays::ThisLaunch => Control::Held,
        None if pid_file_gone && (it.retired || (it.work_dir == Presence::Absent && !it.session_alive)) => lost,
        None => Control::Unknown,
    }
}

fn status(it: &LaunchEvidence, control: Control) -> (Status, Option<Reason>) {
    if it.starting {
        (Status::Running, None)
    } else if it.only_weak || it.session_unread {
        (Status::Unknown, None)
    } else if control == Control::Lost || !it.session_alive {
        (Status::Orphaned, Some(orphan_reason(it)))
    } else if it.owning_manager == OwningNodeManager::Down {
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
