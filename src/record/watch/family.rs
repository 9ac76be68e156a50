//! The descendants of one child of a JVM, which are a launch if that child is a NodeManager's wrapper.

use std::time::Duration;

use super::probe::Wrapper;
use crate::assessment::history::{EndedBy, Ending, Sender};
use crate::facts::recorded::{LaunchProcess, RecordedLaunch, RecordedSignal};
use crate::facts::{Runtime, SignalTarget};
use crate::ids::{ContainerId, Identity, Pid};
use crate::record::boot;

/// A normal kill is over by then, under YARN's default delay.
const FIRST_LOOK: Duration = Duration::from_secs(3);
/// By the time the waits are this long, the periodic scans take over.
const LAST_LOOK: Duration = Duration::from_secs(60);
/// A leak that ends this long after a signal did not end by it.
const LONGEST_SHUTDOWN: Duration = Duration::from_secs(300);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FamilyId(pub u64);

#[derive(Default)]
pub struct Family {
    /// The JVM whose child founded it.
    pub jvm: Option<Identity>,
    /// A scan has listed that JVM as a NodeManager, or has found this launch itself.
    pub is_yarns: bool,
    /// `None` until the founder is seen to have a wrapper's arguments.
    pub launch: Option<RecordedLaunch>,
    pub living: usize,
    pub signals: Vec<RecordedSignal>,
    /// When its wrapper or session process exited or got a signal, if the store does not know that yet.
    pub unsaved_break: Option<Duration>,
    pub look: Option<Look>,
    pub is_leak: bool,
    /// The last TERM or KILL to any member since it was found to be a leak.
    pub last_signal: Option<(Duration, Sender)>,
}

/// A scan that is wanted for a family, again and again at growing intervals until a scan settles the matter.
#[derive(Clone, Copy)]
pub struct Look {
    pub due: Duration,
    wait: Duration,
}

impl Look {
    pub fn after(moment: Duration) -> Look {
        Look { due: moment + FIRST_LOOK, wait: FIRST_LOOK }
    }

    pub fn next(self, now: Duration) -> Option<Look> {
        (self.wait < LAST_LOOK).then_some(Look { due: now + self.wait, wait: 2 * self.wait })
    }
}

impl Family {
    pub fn of(launch: RecordedLaunch) -> Family {
        Family { jvm: launch.node_manager, is_yarns: true, launch: Some(launch), ..Family::default() }
    }

    pub fn yarns_launch(&self) -> Option<&RecordedLaunch> {
        self.launch.as_ref().filter(|_| self.is_yarns)
    }

    pub fn name(&mut self, pid: Pid, wrapper: Wrapper, now: Duration) {
        // Docker's daemon starts the payload, and only a scan can tell whose it is.
        if wrapper.runtime.is_sandbox() {
            self.look = Some(Look::after(now));
        }
        self.launch = Some(launch_of(pid, wrapper, self.jvm));
    }

    /// Whether the wrapper's next child is the session process.
    pub fn expects_session(&self) -> bool {
        let Some(launch) = &self.launch else { return false };
        launch.session.is_none() && !launch.runtime.is_some_and(Runtime::is_sandbox)
    }

    pub fn process_mut(&mut self, role: SignalTarget) -> Option<&mut LaunchProcess> {
        let launch = self.launch.as_mut()?;
        match role {
            SignalTarget::Wrapper => launch.wrapper.as_mut(),
            SignalTarget::Session => launch.session.as_mut(),
            SignalTarget::Nodemanager | SignalTarget::Later(_) => None,
        }
    }

    /// For a launch whose last process exited at `at`.
    pub fn ending(self, at: Duration, sees_signals: bool) -> Option<(ContainerId, Ending)> {
        let by = self.last_signal.filter(|(sent, _)| at < *sent + LONGEST_SHUTDOWN).map(|(_, sender)| Box::new(sender));
        let how = match by {
            Some(_) => EndedBy::Signal,
            None if sees_signals => EndedBy::Itself,
            None => EndedBy::Unknown,
        };
        Some((self.launch?.id, Ending { at: boot::date_of(at), how, by }))
    }

    /// Something has happened that may leave an orphan.
    pub fn note_break(&mut self, at: Duration) {
        self.unsaved_break.get_or_insert(at);
        if !self.is_leak {
            self.look = Some(Look::after(at));
        }
    }
}

pub fn launch_of(pid: Pid, wrapper: Wrapper, node_manager: Option<Identity>) -> RecordedLaunch {
    RecordedLaunch {
        id: wrapper.place.id,
        user: wrapper.place.user,
        local_dir: Some(wrapper.place.local_dir),
        runtime: Some(wrapper.runtime),
        uid: wrapper.uid,
        node_manager,
        started: wrapper.start,
        wrapper: Some(LaunchProcess { pid, start: Some(wrapper.start), exited: None }),
        session: None,
    }
}
