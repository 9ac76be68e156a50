use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Read;
use crate::ids::{ContainerId, Pid};
use crate::text::Text;

/// What was read of a process that looks like a NodeManager.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct NodeManager {
    /// The configuration, or what is wrong with it.
    pub config: Read<Result<Config, String>>,
    pub rest: Rest,
    pub answers: BTreeMap<ContainerId, Read<Answer>>,
}

/// Which NodeManagers are checked for answering even when there is nothing to ask them.
#[derive(Clone, Debug, Default)]
pub enum LivenessChecks {
    #[default]
    None,
    Only(Vec<Pid>),
    All,
}

impl LivenessChecks {
    pub fn include(&self, pid: Pid) -> bool {
        match self {
            LivenessChecks::None => false,
            LivenessChecks::Only(pids) => pids.contains(&pid),
            LivenessChecks::All => true,
        }
    }
}

/// The few keys that matter, resolved as Hadoop resolves them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// The `yarn-site.xml` that was read, if there is one.
    pub file: Option<String>,
    pub local_dirs: Vec<String>,
    /// `None` when no file was found to say whether the default holds.
    pub kill_delay_ms: Option<u64>,
    /// Under LinuxContainerExecutor, the account that jobs run as when they do not run as their submitter.
    pub local_user: Option<String>,
    pub web_port: Option<u16>,
    pub https_only: bool,
}

impl Config {
    pub const DEFAULT_KILL_DELAY_MS: u64 = 250;
    pub const DEFAULT_WEB_PORT: u16 = 8042;

    /// How long a normal kill can look like a leak: YARN's delay before KILL, and a margin for a busy host.
    pub fn kill_window(delay_ms: u64) -> Duration {
        Duration::from_millis(delay_ms) + Duration::from_secs(2)
    }
}

/// How asking the NodeManager's REST port went.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Rest {
    #[default]
    NotAsked,
    Answering {
        port: u16,
    },
    /// It is working, but will not tell: Kerberos, HTTPS.
    Refused(Text),
    /// It is not listening, or did not reply in time.
    Silent(Text),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Answer {
    NotFound,
    State(Text),
}

impl Answer {
    /// Whether the NodeManager is done with the container.
    pub fn is_final(&self) -> bool {
        const FINISHED: [&str; 6] = [
            "EXITED_WITH_SUCCESS",
            "EXITED_WITH_FAILURE",
            "CONTAINER_CLEANEDUP_AFTER_KILL",
            "CONTAINER_RESOURCES_CLEANINGUP",
            "LOCALIZATION_FAILED",
            "DONE",
        ];
        match self {
            Answer::NotFound => true,
            Answer::State(state) => FINISHED.contains(&&**state),
        }
    }

    pub fn is_killing(&self) -> bool {
        matches!(self, Answer::State(state) if &**state == "KILLING")
    }
}
