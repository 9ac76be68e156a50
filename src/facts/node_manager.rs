use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{ContainerLog, Read, is_default};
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
    /// The memory that it granted to each container that it answered about.
    #[serde(skip_serializing_if = "is_default")]
    pub granted_mb: BTreeMap<ContainerId, u64>,
    /// Each with the moment that the log was to be read back to.
    pub logs: BTreeMap<ContainerId, (Timestamp, Read<ContainerLog>)>,
    /// Why its log could not be used.
    #[serde(skip_serializing_if = "is_default")]
    pub log_problem: Option<Text>,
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
    /// The files may differ from what the running NodeManager read. Only its `/conf` page can tell.
    #[serde(skip_serializing_if = "is_default")]
    pub may_be_stale: bool,
    pub local_dirs: Vec<String>,
    pub log_dirs: Vec<String>,
    /// `None` when no file was found to say whether the default holds, or when the files may be stale.
    pub kill_delay_ms: Option<u64>,
    /// Under LinuxContainerExecutor, the account that jobs run as when they do not run as their submitter.
    pub local_user: Option<String>,
    /// The HTTPS port if `https_only`, and otherwise the HTTP port.
    pub web_port: Option<u16>,
    pub https_only: bool,
    /// The port of `yarn.nodemanager.address`. `None` when it takes any free one.
    pub rpc_port: Option<u16>,
    pub recovery_enabled: bool,
    pub recovery_supervised: bool,
    /// Under LinuxContainerExecutor, the cgroup that holds the containers' own, such as `/hadoop-yarn`.
    pub cgroup_hierarchy: Option<String>,
    /// How long it tries to remove a container's cgroup, besides the kill delay and a second.
    pub cgroup_delete_timeout_ms: Option<u64>,
    /// What it offers to containers. `None` when it is left to choose.
    pub memory_mb: Option<u64>,
    /// Kept out of fixtures: it is for logging in, and no rule depends on it.
    #[serde(skip)]
    pub kerberos: Option<KerberosLogin>,
    /// Kept out of fixtures too, like the rest.
    #[serde(skip)]
    pub recovery_dir: String,
    #[serde(skip)]
    pub resource_managers: ResourceManagers,
    /// Its list of containers may leave out those of other users than the caller.
    #[serde(skip)]
    pub filters_container_list: bool,
}

/// The web ports of the cluster's ResourceManagers. There are several under high availability.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ResourceManagers {
    pub addresses: Vec<WebAddress>,
    pub is_https: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct WebAddress {
    pub host: String,
    pub port: u16,
    /// The configuration names this host. Otherwise it is only Hadoop's default, and gets no credentials.
    pub is_named: bool,
}

/// How to log in to the NodeManager's web port with its own keys. The paths are those that it would open.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct KerberosLogin {
    pub client: Principal,
    pub server: Principal,
    /// `None` for the system's.
    pub krb5_conf: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Principal {
    /// As configured, so perhaps with `_HOST` in it, or just `*`.
    pub pattern: String,
    pub keytab: String,
}

impl Config {
    pub const DEFAULT_KILL_DELAY_MS: u64 = 250;
    pub const DEFAULT_WEB_PORT: u16 = 8042;
    pub const DEFAULT_HTTPS_PORT: u16 = 8044;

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
    /// It is working, but will not tell, as when no Kerberos ticket can be had.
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
