//! What a process shows of where it came from, and of the containers that it names.

use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Place, is_default};
use crate::ids::{ContainerId, Namespace, Pid, StartMs, Uid};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Environment {
    /// It has no `PATH`: it was emptied, or a process title was written over it.
    Blank,
    /// It names no container.
    Other,
    Job(Box<JobEnv>),
}

/// The few variables that are kept from an environment that names a container. The job controls all of them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct JobEnv {
    pub id: ContainerId,
    /// The containers that its paths name instead, as when a launcher has forwarded another's `CONTAINER_ID`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub other_ids: Vec<ContainerId>,
    /// The session process, numbered in this process's own PID namespace.
    pub jvm_pid: Option<Pid>,
    pub user: Option<String>,
    /// The local dir that holds `PWD`.
    pub work_disk: Option<String>,
    pub local_dirs: Vec<String>,
    pub log_dir: Option<String>,
    /// Its NodeManager's host and web port. They are only ever compared, and never connected to.
    pub host: Option<String>,
    pub http_port: Option<u16>,
    pub application_master: bool,
}

/// Where the kernel shows a container's id: in a process's working directory, output and cgroup.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Places {
    #[serde(skip_serializing_if = "is_default")]
    pub cwd: Option<Cwd>,
    /// Its standard output and error, and a working directory that is in a container's folder but not its work dir.
    #[serde(skip_serializing_if = "is_default")]
    pub paths: Vec<(ContainerId, PathKind)>,
    #[serde(skip_serializing_if = "is_default")]
    pub cgroup: Option<Cgroup>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PathKind {
    /// Output to a file in the log dir that the launch itself opens, such as `stdout` or `prelaunch.out`.
    LaunchLog,
    /// Output to any other file in the log dir.
    OtherLog,
    /// Output to a file in the work dir.
    WorkFile,
    /// A working directory.
    Folder,
}

/// A working directory in or below a container's work dir.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Cwd {
    pub place: Place,
    /// It is the work dir itself.
    pub top: bool,
    /// It is under a `usercache_DEL_*`, where a NodeManager that starts without recovery moves it.
    pub retired: bool,
    /// Its path ends in the kernel's mark for a deleted folder. Below the top, a job can choose such a name itself.
    pub deleted: bool,
}

/// What only the working directory's own file system can tell, and may never return.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CwdState {
    pub owner: Uid,
    pub unlinked: bool,
    /// Its ctime, which for a deleted folder is the moment of deletion.
    pub changed: Timestamp,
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

/// The container whose log dir is mounted into a Docker or runC image.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Image {
    pub id: ContainerId,
    /// Set if its application's folder in a local dir is mounted too.
    pub place: Option<Place>,
}

/// What shows who started a process.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Origin {
    /// The login that it descends from. The kernel numbers them in order, and keeps the number through `su`, `setsid`
    /// and `env -i`.
    #[serde(skip_serializing_if = "is_default")]
    pub audit_session: Option<u32>,
    /// Also true once `nohup` has replaced the terminal. It outlasts `setsid` and the terminal itself.
    #[serde(skip_serializing_if = "is_default")]
    pub stdin_is_terminal: bool,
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

impl Origin {
    /// Its PID namespace, unless that is ours.
    pub fn pid_namespace(&self) -> Option<Namespace> {
        self.nested.map(|nested| nested.namespace)
    }

    pub fn is_namespace_init(&self) -> bool {
        self.nested.is_some_and(|nested| nested.pid == Pid::INIT)
    }
}

/// How a process in a PID namespace below ours is numbered there.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Nested {
    pub namespace: Namespace,
    pub pid: Pid,
    pub sid: Pid,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Shutdown {
    pub has_begun: bool,
    /// When it last got TERM.
    pub got_term: Option<StartMs>,
}
