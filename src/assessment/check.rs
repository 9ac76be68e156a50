//! The answer to a question that is asked before maintenance. Its serialized form is `check --json`, and is public.

use jiff::Timestamp;
use serde::Serialize;

use super::Report;
use crate::ids::{ContainerId, Pid};
use crate::text::Text;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Question {
    Restart,
    Empty,
}

/// From worst to best. What was seen outranks what could not be.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Answer {
    No,
    CannotTell,
    Yes,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Topic {
    Coverage,
    Nodemanager,
    Configuration,
    Recovery,
    Supervision,
    Port,
    KillMode,
    Containers,
    Ghost,
    Localizer,
    Stray,
    Leftover,
}

/// What a restart would do to a container, from worst to best.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Fate {
    Leaks,
    Killed,
    Unknown,
    AlreadyOrphaned,
    Stopping,
    Survives,
}

#[derive(Debug, Serialize)]
pub struct Check {
    pub check: Question,
    pub host: Text,
    pub generated_at: Timestamp,
    /// The worst among the reasons.
    pub answer: Answer,
    /// The worst first.
    pub reasons: Vec<Reason>,
    pub containers: Vec<CheckedContainer>,
}

#[derive(Debug, Serialize)]
pub struct Reason {
    pub topic: Topic,
    /// What the answer would be if this were all.
    pub answer: Answer,
    pub text: Text,
}

#[derive(Debug, Serialize)]
pub struct CheckedContainer {
    pub id: ContainerId,
    pub session_id: Option<Pid>,
    pub user: Option<Text>,
    pub status: super::Status,
    /// Only for a restart.
    pub fate: Option<Fate>,
    pub why: Option<Text>,
}

impl Reason {
    pub fn new(topic: Topic, answer: Answer, text: impl Into<Text>) -> Reason {
        Reason { topic, answer, text: text.into() }
    }
}

impl CheckedContainer {
    pub fn of(container: &super::Container) -> CheckedContainer {
        let super::Container { id, session_id, status, .. } = *container;
        CheckedContainer { id, session_id, user: container.user.clone(), status, fate: None, why: None }
    }
}

impl Check {
    /// A scan that could not see everything never says yes.
    pub fn new(check: Question, report: &Report, mut reasons: Vec<Reason>, containers: Vec<CheckedContainer>) -> Check {
        let gaps = report.coverage.gaps.iter();
        reasons.extend(
            gaps.map(|gap| Reason::new(Topic::Coverage, Answer::CannotTell, format!("Not seen: {}", gap.text))),
        );
        reasons.sort_by_key(|reason| reason.answer);
        let answer = reasons.first().map_or(Answer::Yes, |worst| worst.answer);
        Check { check, host: report.host.clone(), generated_at: report.generated_at, answer, reasons, containers }
    }
}
