//! Past leaks, kills and refusals. The serialized form is in the store and in `history --json`, and is public.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Container, KilledBy, Reason, SignalSource, Status};
use crate::ids::{ApplicationId, ContainerId, Pid, Target, Uid};
use crate::text::Text;

/// Each list has the oldest first.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct History {
    pub leaks: Vec<Leak>,
    pub kills: Vec<Kill>,
    pub refusals: Vec<Refusal>,
    /// Lines of the store that are damaged, or that a later yreap wrote.
    pub skipped_lines: usize,
}

/// Tells one leak from every other on its host.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct LeakKey(pub Text);

/// An orphaned launch, as it was when it was first seen.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Leak {
    pub key: LeakKey,
    pub id: ContainerId,
    pub application_id: ApplicationId,
    pub application_name: Option<Text>,
    pub queue: Option<Text>,
    pub user: Option<Text>,
    pub reason: Option<Reason>,
    /// The main process.
    pub pid: Option<Pid>,
    pub command: Option<Text>,
    pub rss_bytes: u64,
    /// When it broke or, if nothing dates that, when it was first seen.
    pub began: Timestamp,
    pub killed_by: Option<Box<KilledBy>>,
    /// `None` while it is not known to have ended.
    pub ended: Option<Ending>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ending {
    pub at: Timestamp,
    pub how: EndedBy,
    pub by: Option<Box<Sender>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum EndedBy {
    /// The watcher saw its last process exit, and no TERM or KILL before that.
    Itself,
    /// A TERM or KILL from anything but a `yreap kill` that left its own record.
    Signal,
    Yreap,
    /// It had not been seen to end when the host started again. The time is that of the boot.
    Reboot,
    /// Nothing saw it end. The time is when it was found to be gone.
    Unknown,
}

/// Who sent a signal or ran a kill.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sender {
    pub source: SignalSource,
    pub pid: Option<Pid>,
    pub command: Option<Text>,
    pub uid: Option<Uid>,
    pub user: Option<Text>,
    pub login_user: Option<Text>,
    pub terminal: Option<Text>,
}

/// What `yreap kill` or the UI did to one launch.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Kill {
    pub at: Timestamp,
    pub id: ContainerId,
    /// `None` if it was not an orphan.
    pub leak: Option<LeakKey>,
    pub status: Status,
    pub result: KillResult,
    pub by: Sender,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum KillResult {
    Ended,
    Interrupted,
    Survivors,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Refusal {
    pub at: Timestamp,
    pub reasons: Vec<Text>,
    /// What would have been ended.
    pub containers: Vec<ContainerId>,
    pub by: Sender,
}

/// Counts since the store was made. They include what has since been dropped from the history.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Totals {
    pub leaks: u64,
    pub kills: u64,
    pub refusals: u64,
}

impl History {
    /// Keeps what concerns `target`, and what happened or still went on at `since` or later.
    pub fn narrow(&mut self, target: Option<Target>, since: Option<Timestamp>) {
        let is_recent = |at: Timestamp| since.is_none_or(|since| at >= since);
        let is_target = |id: ContainerId, pid: Option<Pid>| {
            target.is_none_or(|target| target.covers(id) || (pid.is_some() && target.pid() == pid))
        };
        self.leaks.retain(|leak| is_target(leak.id, leak.pid) && leak.ended.as_ref().is_none_or(|it| is_recent(it.at)));
        self.kills.retain(|kill| is_target(kill.id, None) && is_recent(kill.at));
        self.refusals.retain(|refusal| {
            let concerns_target = target.is_none() || refusal.containers.iter().any(|&id| is_target(id, None));
            concerns_target && is_recent(refusal.at)
        });
    }

    pub fn is_empty(&self) -> bool {
        self.leaks.is_empty() && self.kills.is_empty() && self.refusals.is_empty()
    }
}

impl Leak {
    pub fn of(container: &Container, key: LeakKey, seen: Timestamp) -> Leak {
        let main = container.main_process();
        Leak {
            key,
            id: container.id,
            application_id: container.application_id,
            application_name: container.application_name.as_deref().map(shortened),
            queue: container.queue.as_deref().map(shortened),
            user: container.user.as_deref().map(shortened),
            reason: container.reason,
            pid: main.map(|process| process.pid),
            command: main.map(|process| shortened(&process.command)),
            rss_bytes: container.usage.rss_bytes,
            began: container.since.unwrap_or(seen),
            killed_by: container.killed_by.clone().map(Box::new),
            ended: None,
        }
    }
}

impl Sender {
    pub fn unnamed(source: SignalSource) -> Sender {
        Sender { source, pid: None, command: None, uid: None, user: None, login_user: None, terminal: None }
    }
}

impl From<&KilledBy> for Sender {
    fn from(killed_by: &KilledBy) -> Sender {
        let KilledBy { source, pid, command, uid, user, login_user, terminal, .. } = killed_by.clone();
        Sender { source, pid, command, uid, user, login_user, terminal }
    }
}

/// A job chooses its own names, and one long name must not push other leaks out of the store.
pub fn shortened(name: &str) -> Text {
    Text::clipped(name, 120)
}
