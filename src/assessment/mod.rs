//! The assessment of one host, which every interface reads.
//!
//! The serialized form is public. The doc comments on these types are the descriptions in its JSON Schema.
//! A new field needs a default, so that older saved reports still open.

pub mod check;
mod footprint;
mod health;
pub mod history;
mod holds;
mod live;
mod membership;
mod memory;
mod remains;
mod terms;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

pub use crate::ids::LaunchKey;
pub use footprint::Footprint;
pub use health::Health;
pub use holds::{DeletedLog, Holds};
pub use live::{Consent, LiveLaunch, LiveProcess, Protection, SignalScope};
pub use membership::{Doubt, Sign};
pub use memory::{Memory, OtherProcess};
pub use remains::{Ghost, Leftover, LeftoverKind, Stray};
pub use terms::{Control, EvidenceCode, NodeManagerState, Reason, Role, Status};

pub use crate::facts::{Gap, GapCode, KilledBy, Runtime, SignalSource, SignalTarget};
use crate::ids::{ApplicationId, ContainerId, Identity, Pgid, Pid, StartMs, Target};
use crate::text::Text;

pub const SCHEMA_VERSION: u32 = 1;

/// What yreap found on one YARN worker. Unknown values are null. Times are UTC, in whole seconds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Report {
    pub schema_version: u32,
    pub host: Text,
    /// Tells apart workers that share a name. It changes when the worker starts again.
    pub host_id: Option<Text>,
    #[cfg_attr(test, schemars(with = "String", extend("format" = "date-time")))]
    pub generated_at: Timestamp,
    pub coverage: Coverage,
    /// By pid.
    pub node_managers: Vec<NodeManager>,
    /// By pid.
    pub localizers: Vec<Localizer>,
    pub summary: Summary,
    pub memory: Option<Memory>,
    /// One entry for each launch: the worst status first, then by id and session.
    pub containers: Vec<Container>,
    /// By id.
    #[serde(default)]
    pub ghosts: Vec<Ghost>,
    /// By id.
    #[serde(default)]
    pub leftovers: Vec<Leftover>,
    /// The largest first.
    #[serde(default)]
    pub strays: Vec<Stray>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Coverage {
    /// Everything that could change a verdict was read.
    pub complete: bool,
    /// How many processes the scan saw.
    pub processes: usize,
    pub gaps: Vec<Gap>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct NodeManager {
    pub pid: Pid,
    pub state: NodeManagerState,
    pub user: Option<Text>,
    #[serde(flatten)]
    pub usage: Usage,
    /// The yarn-site.xml that was read.
    pub config_file: Option<Text>,
    pub local_dirs: Vec<Text>,
    #[serde(skip)]
    pub start: Option<StartMs>,
}

/// A ContainerLocalizer JVM, which downloads a container's files and is no container itself.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Localizer {
    pub pid: Pid,
    pub container_id: Option<ContainerId>,
    pub node_manager_pid: Option<Pid>,
    /// Whether the NodeManager is done with that container.
    pub outlived: Option<bool>,
    #[serde(flatten)]
    pub usage: Usage,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Summary {
    pub containers: usize,
    pub running: usize,
    pub stopping: usize,
    pub orphaned: usize,
    pub unsupervised: usize,
    pub degraded: usize,
    pub unknown: usize,
    /// The orphans whose yarn_control is lost and that no running container uses: those that `kill --orphans` takes.
    pub lost: usize,
    pub orphaned_rss_bytes: u64,
    /// The earliest `since` among the orphans.
    #[cfg_attr(test, schemars(with = "Option<String>", extend("format" = "date-time")))]
    pub oldest_orphan_since: Option<Timestamp>,
}

/// One launch of a container. A relaunch is a second entry with the same id.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Container {
    pub id: ContainerId,
    pub application_id: ApplicationId,
    /// The pid of the session process, alive or not.
    pub session_id: Option<Pid>,
    pub status: Status,
    pub reason: Option<Reason>,
    pub yarn_control: Control,
    /// When it broke, where the file system dates that.
    #[cfg_attr(test, schemars(with = "Option<String>", extend("format" = "date-time")))]
    pub since: Option<Timestamp>,
    /// The status and its reason in a sentence.
    pub verdict: Text,
    pub evidence: Vec<Evidence>,
    pub remedy: Option<Text>,
    /// The containers that YARN still holds and that one of this orphan's processes is tied to as well.
    #[serde(default)]
    pub in_use_by: Vec<ContainerId>,
    /// The submitter, who need not be the account that it runs as.
    pub user: Option<Text>,
    pub framework: Option<Text>,
    pub application_master: Option<bool>,
    /// Known while the wrapper lives.
    pub runtime: Option<Runtime>,
    pub node_manager_pid: Option<Pid>,
    /// The NodeManager's delay before KILL, plus 2 s.
    pub kill_window_ms: Option<u64>,
    pub log_dir: Option<Text>,
    /// Its NodeManager itself says that it is over.
    #[serde(default)]
    pub confirmed: bool,
    /// The last lines about it in its NodeManager's log, oldest first. A job can forge such lines.
    #[serde(default)]
    pub log_lines: Vec<Text>,
    pub killed_by: Option<KilledBy>,
    /// From the ResourceManager or the record. A job chooses its own name.
    pub application_name: Option<Text>,
    pub queue: Option<Text>,
    pub application_state: Option<Text>,
    /// The memory that YARN granted it.
    pub limit_bytes: Option<u64>,
    /// What is swapped out. On a host that has swapped, it is read only for containers in trouble.
    pub swap_bytes: Option<u64>,
    /// It has forked workers that were not measured, so `rss_bytes` may count the pages that they share more than once.
    #[serde(default)]
    pub rss_is_upper_bound: bool,
    /// Read for the ten largest containers in trouble, and for any that `explain` names.
    pub holds: Option<Holds>,
    /// Summed over its members. Weak matches count only where there is nothing else.
    #[serde(flatten)]
    pub usage: Usage,
    /// Oldest first.
    pub processes: Vec<Process>,
    #[serde(skip)]
    pub live: Option<LiveLaunch>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Evidence {
    pub code: EvidenceCode,
    pub text: Text,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Process {
    pub pid: Pid,
    pub ppid: Pid,
    pub pgid: Pgid,
    pub sid: Pid,
    pub role: Role,
    /// The program and its main class or script, never its arguments.
    pub command: Text,
    /// What ties it to the container.
    #[serde(rename = "match")]
    pub sign: Sign,
    /// Why the match is weak.
    pub doubt: Option<Doubt>,
    /// The state letter, as ps shows it.
    pub state: Text,
    /// The account it runs as.
    pub run_as: Option<Text>,
    pub threads: u32,
    #[serde(flatten)]
    pub usage: Usage,
    #[serde(skip)]
    pub live: Option<LiveProcess>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Usage {
    #[cfg_attr(test, schemars(with = "String", extend("format" = "date-time")))]
    pub started_at: Timestamp,
    pub rss_bytes: u64,
    /// User and system time since it started.
    pub cpu_ms: u64,
    /// Needs two scans, so only the UI has it.
    #[serde(skip)]
    pub cpu_percent: Option<f32>,
}

impl Report {
    pub fn matching(&self, target: Target) -> impl Iterator<Item = &Container> {
        self.containers.iter().filter(move |container| container.matches(target))
    }

    pub fn verified_node_managers(&self) -> impl Iterator<Item = &NodeManager> {
        self.node_managers.iter().filter(|manager| manager.state != NodeManagerState::Unverified)
    }

    /// There is a NodeManager, and none is frozen, silent or on its way out.
    pub fn node_managers_are_up(&self) -> bool {
        let mut states = self.verified_node_managers().map(|manager| manager.state).peekable();
        states.peek().is_some() && states.all(|state| state == NodeManagerState::Running)
    }
}

impl Summary {
    pub fn of(containers: &[Container]) -> Summary {
        let with = |status| containers.iter().filter(move |container| container.status == status);
        Summary {
            containers: containers.len(),
            running: with(Status::Running).count(),
            stopping: with(Status::Stopping).count(),
            orphaned: with(Status::Orphaned).count(),
            unsupervised: with(Status::Unsupervised).count(),
            degraded: with(Status::Degraded).count(),
            unknown: with(Status::Unknown).count(),
            lost: containers.iter().filter(|container| container.is_lost_orphan()).count(),
            orphaned_rss_bytes: with(Status::Orphaned)
                .fold(0, |sum, orphan| sum.saturating_add(orphan.usage.rss_bytes)),
            oldest_orphan_since: with(Status::Orphaned).filter_map(|orphan| orphan.since).min(),
        }
    }

    pub fn count(&self, status: Status) -> usize {
        match status {
            Status::Later(_) => 0,
            Status::Orphaned => self.orphaned,
            Status::Degraded => self.degraded,
            Status::Unsupervised => self.unsupervised,
            Status::Unknown => self.unknown,
            Status::Stopping => self.stopping,
            Status::Running => self.running,
        }
    }
}

impl Container {
    pub fn is_lost_orphan(&self) -> bool {
        self.status == Status::Orphaned && self.yarn_control == Control::Lost && self.in_use_by.is_empty()
    }

    /// Someone's shell in the folder of a container that is over is listed, and is no problem.
    pub fn is_problem(&self) -> bool {
        self.status.needs_attention() && !self.processes.iter().all(|process| process.doubt == Some(Doubt::Visitor))
    }

    pub fn matches(&self, target: Target) -> bool {
        match target {
            Target::Process(pid) => self.process(pid).is_some(),
            _ => target.covers(self.id),
        }
    }

    pub fn process(&self, pid: Pid) -> Option<&Process> {
        self.processes.iter().find(|process| process.pid == pid)
    }

    pub fn shows(&self, code: EvidenceCode) -> bool {
        self.evidence.iter().any(|evidence| evidence.code == code)
    }

    /// The few processes worth a closer look: the `chosen` one first, then the main one, then the rest of the payload.
    pub fn notable_processes(&self, chosen: Option<Pid>) -> impl Iterator<Item = &Process> {
        const MOST: usize = 8;
        let main = self.main_process().map(|process| process.pid);
        let is_notable =
            |it: &&Process| [chosen, main].contains(&Some(it.pid)) || matches!(it.role, Role::Jvm | Role::Child);
        let mut notable: Vec<&Process> = self.processes.iter().filter(is_notable).collect();
        notable.sort_by_key(|it| (Some(it.pid) != chosen, Some(it.pid) != main, it.role));
        notable.into_iter().take(MOST)
    }

    /// The process that does the work: the largest JVM, or else the largest of the payload.
    pub fn main_process(&self) -> Option<&Process> {
        self.processes.iter().max_by_key(|process| {
            (
                process.sign != Sign::Weak,
                process.role == Role::Jvm,
                process.role == Role::Child,
                process.role == Role::Session,
                process.usage.rss_bytes,
            )
        })
    }
}

impl Process {
    pub fn identity(&self) -> Option<Identity> {
        self.live.map(|live| Identity { pid: self.pid, start: live.start })
    }
}

impl NodeManager {
    pub fn identity(&self) -> Option<Identity> {
        self.start.map(|start| Identity { pid: self.pid, start })
    }
}

#[cfg(test)]
mod tests {
    /// With `INSTA_UPDATE=always`, like the snapshots, this rewrites the file instead.
    #[test]
    fn the_committed_schema_is_the_one_these_types_generate() {
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/report.schema.json");
        let generator = schemars::generate::SchemaSettings::draft2020_12().for_serialize().into_generator();
        let generated =
            serde_json::to_string_pretty(&generator.into_root_schema_for::<super::Report>()).unwrap() + "\n";
        if std::env::var("INSTA_UPDATE").as_deref() == Ok("always") {
            std::fs::write(path, &generated).unwrap();
        }
        assert_eq!(std::fs::read_to_string(path).unwrap(), generated);
    }
}
