//! What a kill will do, and afterwards what it did. The dry run, the dialog and the executor share it.
//!
//! Its serialized form is the output of `kill --json`, and is public.

use std::time::Duration;

use jiff::Timestamp;
use serde::Serialize;

use super::dump::Dump;
use crate::assessment::{Consent, Container, Control, LiveLaunch, Process, Reason, Report, Role, SignalScope, Status};
use crate::facts::{Config, Runtime};
use crate::ids::{ApplicationId, ContainerId, Identity, Pgid, Pid, StartMs};
use crate::text::{Text, human};

/// The longest delay before KILL that sites are known to use, for when the NodeManager's own is unknown.
const LONG_KILL_DELAY_MS: u64 = 65_000;

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Plan {
    pub containers: Vec<Entry>,
    /// Why nothing will be signalled. If there is one of these, there are no containers.
    pub refusals: Vec<Text>,
    /// The containers that would have been ended but for a refusal.
    pub refused: Vec<ContainerId>,
    /// What was left out, and anything else to know.
    pub notes: Vec<Text>,
    pub interrupted: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Entry {
    pub id: ContainerId,
    pub application_id: ApplicationId,
    pub session_id: Option<Pid>,
    pub status: Status,
    pub reason: Option<Reason>,
    pub yarn_control: Control,
    pub since: Option<Timestamp>,
    pub user: Option<Text>,
    pub rss_bytes: u64,
    pub warnings: Vec<Text>,
    /// The process groups that are signalled whole.
    pub groups: Vec<Pgid>,
    pub processes: Vec<Victim>,
    /// Why it was dropped after the confirmation.
    pub withheld: Option<Text>,
    /// Groups that still exist at the end, though no process of theirs could be seen.
    pub surviving_groups: Vec<Pgid>,
    /// Likewise for its cgroup.
    pub cgroup_occupied: bool,
    pub thread_dumps: Vec<Dump>,
    #[serde(skip)]
    pub live: LiveLaunch,
    #[serde(skip)]
    pub consent: Consent,
    #[serde(skip)]
    pub kill_window: Option<Duration>,
    #[serde(skip)]
    pub runtime: Option<Runtime>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Victim {
    pub pid: Pid,
    pub pgid: Pgid,
    pub role: Role,
    pub command: Text,
    pub signals: Vec<Sent>,
    pub outcome: Outcome,
    /// For a survivor, why and what to do next.
    pub note: Option<Text>,
    #[serde(skip)]
    pub start: StartMs,
    #[serde(skip)]
    pub is_supervisor: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "UPPERCASE")]
#[strum(serialize_all = "UPPERCASE")]
pub enum Sent {
    Term,
    Kill,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Outcome {
    Planned,
    /// It ended without a signal from us.
    AlreadyGone,
    Terminated,
    Killed,
    Survived,
    NotSignalled,
}

impl Victim {
    fn of(process: &Process) -> Option<Victim> {
        let (&Process { pid, pgid, role, .. }, live) = (process, process.live?);
        Some(Victim {
            pid,
            pgid,
            role,
            command: process.command.clone(),
            signals: Vec::new(),
            outcome: Outcome::Planned,
            note: None,
            start: live.start,
            is_supervisor: live.is_supervisor,
        })
    }

    pub fn identity(&self) -> Identity {
        Identity { pid: self.pid, start: self.start }
    }

    pub fn is_gone(&self) -> bool {
        matches!(self.outcome, Outcome::AlreadyGone | Outcome::Terminated | Outcome::Killed)
    }
}

impl Entry {
    /// `None` for a container from a saved report.
    pub fn of(container: &Container) -> Option<Entry> {
        let consent = container.live.as_ref()?.consent;
        let application = container.application_id;
        let mut warnings: Vec<Text> = Vec::from_iter(match consent {
            Consent::Unattended => None,
            Consent::Named if !container.in_use_by.is_empty() => Some(
                format!("It is also used by {}, which is running and may fail.", human::list(&container.in_use_by))
                    .into(),
            ),
            Consent::Named if container.yarn_control == Control::Lost => {
                Some("Some of it could not be read, so a running container may be using it.".into())
            }
            Consent::Named | Consent::Forced if container.yarn_control == Control::Unknown => {
                Some("Its NodeManager has not said that it is over, so YARN may still want it.".into())
            }
            Consent::Forced if container.reason == Some(Reason::PidFileMissing) => {
                Some("It is not orphaned, though YARN's own kill could not reach it.".into())
            }
            Consent::Named => {
                Some(format!("YARN may still want it. Try `yarn application -kill {application}` first.").into())
            }
            Consent::Forced => {
                Some(format!("It is not orphaned. `yarn application -kill {application}` is the safe way.").into())
            }
            Consent::ForcedWeak => Some("Nothing shows that YARN started these processes.".into()),
        });
        let (mut processes, mut groups) = (Vec::new(), Vec::new());
        for process in &container.processes {
            match process.live?.scope {
                SignalScope::Never(why) => {
                    warnings.push(format!("Pid {} ({}) is spared: {why}.", process.pid, process.command).into())
                }
                scope => {
                    groups.extend((scope == SignalScope::Group).then_some(process.pgid));
                    processes.push(Victim::of(process)?);
                }
            }
        }
        groups.sort_unstable();
        groups.dedup();
        Some(Entry {
            id: container.id,
            application_id: application,
            session_id: container.session_id,
            status: container.status,
            reason: container.reason,
            yarn_control: container.yarn_control,
            since: container.since,
            user: container.user.clone(),
            rss_bytes: container.usage.rss_bytes,
            warnings,
            groups,
            processes,
            withheld: None,
            surviving_groups: Vec::new(),
            cgroup_occupied: false,
            thread_dumps: Vec::new(),
            live: container.live.clone()?,
            consent,
            kill_window: container.kill_window_ms.map(Duration::from_millis),
            runtime: container.runtime,
        })
    }

    /// The same launch in a later report.
    pub fn find_in<'a>(&self, report: &'a Report) -> Option<&'a Container> {
        report.containers.iter().find(|container| container.live.as_ref().is_some_and(|live| live.key == self.live.key))
    }

    /// What the consent that was given covers of the launch as it is now.
    pub fn rechecked(&self, fresh: &Report) -> Entry {
        let withhold = |why: String| Entry { withheld: Some(why.into()), ..self.clone() };
        let Some(mut entry) = self.find_in(fresh).and_then(Entry::of) else {
            return withhold("a fresh scan did not find it".to_owned());
        };
        let is_weak = |entry: &Entry| entry.consent == Consent::ForcedWeak;
        if entry.consent > self.consent || is_weak(&entry) != is_weak(self) {
            let warning = entry.warnings.first().map(|warning| format!(". {}", warning.trim_end_matches('.')));
            let (status, control) = (entry.status, entry.yarn_control);
            return withhold(format!(
                "it is now {status}, and YARN's control is {control}{}",
                warning.unwrap_or_default()
            ));
        }
        // A new member is part of what was agreed to. A new look-alike is somebody else's.
        if is_weak(&entry) {
            entry.processes.retain(|victim| self.processes.iter().any(|shown| shown.identity() == victim.identity()));
        }
        entry
    }

    /// What is left of YARN's kill window. The report does not wait that out for an orphan that nothing dates, or whose
    /// NodeManager's delay is unknown.
    fn time_to_wait(&self) -> Duration {
        let window = self.kill_window.unwrap_or(Config::kill_window(LONG_KILL_DELAY_MS));
        window.saturating_sub(self.live.broken_for.unwrap_or_default())
    }

    pub fn is_gone(&self) -> bool {
        self.surviving_groups.is_empty() && !self.cgroup_occupied && self.processes.iter().all(Victim::is_gone)
    }
}

impl Plan {
    pub fn victims(&self) -> impl Iterator<Item = &Victim> {
        self.containers.iter().flat_map(|entry| &entry.processes)
    }

    pub fn needs_force(&self) -> bool {
        self.containers.iter().any(|entry| entry.consent >= Consent::Forced)
    }

    /// How long it takes until none of them can still be part of a normal kill. `None` if none can now.
    pub fn time_to_wait(&self) -> Option<Duration> {
        self.containers.iter().map(Entry::time_to_wait).max().filter(|wait| !wait.is_zero())
    }

    pub fn changed(&self) -> bool {
        self.victims().any(|victim| !victim.signals.is_empty())
    }

    pub fn succeeded(&self) -> bool {
        self.refusals.is_empty() && self.containers.iter().all(Entry::is_gone)
    }
}
