use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Command, Kind, Place, is_default};
use crate::ids::{ContainerId, Identity, Namespace, Pgid, Pid, StartMs, Uid};

/// One process. Only `stat` is read for all of them; the optional parts are `None` where there was no need.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Process {
    pub pid: Pid,
    pub start: StartMs,
    pub ppid: Pid,
    pub pgid: Pgid,
    pub sid: Pid,
    /// The kernel's 15-byte name.
    pub name: String,
    /// The state letter of a live thread, so `Z` only when the whole process is dead.
    pub state: char,
    #[serde(skip_serializing_if = "is_default")]
    pub terminal: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub kernel_thread: bool,
    /// KILL was sent and has not taken effect.
    #[serde(skip_serializing_if = "is_default")]
    pub kill_pending: bool,
    pub threads: u32,
    pub rss_bytes: u64,
    pub cpu_ms: u64,
    /// Known from the second scan on.
    #[serde(skip)]
    pub cpu_percent: Option<f32>,
    /// The effective uid.
    #[serde(skip_serializing_if = "is_default")]
    pub uid: Option<Uid>,
    #[serde(skip_serializing_if = "is_default")]
    pub command: Option<Box<Command>>,
    #[serde(skip_serializing_if = "is_default")]
    pub env: Option<Box<JobEnv>>,
    #[serde(skip_serializing_if = "is_default")]
    pub traces: Option<Box<Traces>>,
    /// Whether a JVM's thread names show its shutdown hooks running.
    #[serde(skip_serializing_if = "is_default")]
    pub in_shutdown: Option<bool>,
    /// When a JVM in shutdown last got TERM.
    #[serde(skip_serializing_if = "is_default")]
    pub got_term: Option<StartMs>,
}

impl Process {
    pub fn identity(&self) -> Identity {
        Identity { pid: self.pid, start: self.start }
    }

    pub fn is_alive(&self) -> bool {
        !matches!(self.state, 'Z' | 'X')
    }

    pub fn leads_session(&self) -> bool {
        self.sid == self.pid
    }

    pub fn kind(&self) -> &Kind {
        self.command.as_ref().map_or(&Kind::Other, |command| &command.kind)
    }

    pub fn traces(&self) -> &Traces {
        const NONE: &Traces = &Traces {
            cwd: None,
            stream: None,
            cgroup: None,
            login: None,
            typed: false,
            mounts: None,
            nested: None,
            real_root: false,
            runs_executor: false,
        };
        self.traces.as_deref().unwrap_or(NONE)
    }

    /// Its PID namespace, unless that is ours.
    pub fn pid_namespace(&self) -> Option<Namespace> {
        self.traces().nested.map(|nested| nested.namespace)
    }

    pub fn is_namespace_init(&self) -> bool {
        self.traces().nested.is_some_and(|nested| nested.pid == Pid::INIT)
    }
}

/// The few variables that are kept from an environment that names a container. The job controls all of them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct JobEnv {
    pub id: ContainerId,
    /// The session process, numbered in this process's own PID namespace.
    pub jvm_pid: Option<Pid>,
    pub user: Option<String>,
    /// The local dir that holds `PWD`.
    pub work_disk: Option<String>,
    pub local_dirs: Vec<String>,
    pub log_dir: Option<String>,
    /// Only ever compared with the NodeManager's real port, never connected to.
    pub http_port: Option<u16>,
    pub application_master: bool,
}

/// What the kernel, rather than the job, says about a process.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Traces {
    #[serde(skip_serializing_if = "is_default")]
    pub cwd: Option<Cwd>,
    /// The container whose folder holds one of its standard streams, or its cwd if that is a log folder.
    #[serde(skip_serializing_if = "is_default")]
    pub stream: Option<ContainerId>,
    #[serde(skip_serializing_if = "is_default")]
    pub cgroup: Option<Cgroup>,
    /// The audit session it descends from. Set at login, and kept through `su`, `setsid` and `env -i`.
    #[serde(skip_serializing_if = "is_default")]
    pub login: Option<u32>,
    /// Its input is a terminal, or was until `nohup`. That outlasts `setsid` and the terminal itself.
    #[serde(skip_serializing_if = "is_default")]
    pub typed: bool,
    /// Its mount namespace, unless that is ours.
    #[serde(skip_serializing_if = "is_default")]
    pub mounts: Option<Namespace>,
    #[serde(skip_serializing_if = "is_default")]
    pub nested: Option<Nested>,
    /// Its real uid is 0, as `container-executor`'s is.
    #[serde(skip_serializing_if = "is_default")]
    pub real_root: bool,
    /// The file it runs, not just its first argument, is named `container-executor`.
    #[serde(skip_serializing_if = "is_default")]
    pub runs_executor: bool,
}

/// A working directory in or below a container's work dir.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Cwd {
    pub place: Place,
    /// It is the work dir itself.
    pub top: bool,
    /// It is under a `usercache_DEL_*`, where a restart without recovery moves it.
    pub retired: bool,
    pub deleted: bool,
    pub owner: Option<Uid>,
    /// Its ctime, which for a deleted folder is the moment of deletion.
    pub changed: Option<Timestamp>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Cgroup {
    pub id: ContainerId,
    /// Who owns the folder that names the id, then its parent. Empty where the hierarchy is not mounted.
    pub owners: Vec<Uid>,
    /// That folder, where the hierarchy is mounted.
    pub folder: Option<PathBuf>,
}

/// How a process in a PID namespace below ours is numbered there.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Nested {
    pub namespace: Namespace,
    pub pid: Pid,
    pub sid: Pid,
}
