//! Reading more of one process than its `stat`.

use std::path::Path;
use std::sync::Arc;

use rustix::io::Result;

use super::mounts::Mounts;
use super::proc_dir::{LARGEST_FILE, ProcDir, Task, optional, read_up_to, split_arguments, status_fields, undeleted};
use super::{cgroups, environment, places, shutdown, sockets};
use crate::facts::command::{EXECUTOR, is_executor_name, is_shell};
use crate::facts::{Command, Details, Environment, Nested, Origin, Parts, Read};
use crate::ids::{Namespace, Pid, Uid};

/// Room for a script's path. After `-c` comes the JVM's whole class path again.
const ENOUGH_OF_A_SHELL: usize = 4200;

pub struct Request {
    pub task: Task,
    pub name: String,
    /// How many of its threads, the oldest, need not have their names read.
    pub old_threads: u32,
    pub parts: Parts,
}

pub struct Reader {
    pub proc: Arc<ProcDir>,
    pub mounts: Mounts,
    own_mounts: Option<Namespace>,
    own_pids: Option<Namespace>,
}

impl Reader {
    pub fn new(proc: ProcDir) -> Reader {
        let (own_mounts, own_pids) = (proc.namespace("self", "mnt").ok(), proc.namespace("self", "pid").ok());
        Reader { proc: Arc::new(proc), mounts: Mounts::default(), own_mounts, own_pids }
    }

    /// `None` if the process turns out to be ending.
    pub fn read(&self, request: &Request, buffer: &mut Vec<u8>) -> Option<Details> {
        let (proc, &Request { task, ref name, old_threads, parts }) = (&*self.proc, request);
        let mut it = Details::default();
        let mut open = |name| {
            let file = proc.open_of(task, name)?;
            // An open file tells the uid for less than a lookup costs, except that root also owns the files of a
            // process that has changed its uid.
            if parts.contains(Parts::UID) && it.uid.is_unread() {
                let owner = Uid(rustix::fs::fstat(&file)?.st_uid);
                it.uid = if owner == Uid::ROOT { Read::NotRead } else { Read::Value(owner) };
            }
            Ok(file)
        };
        if parts.contains(Parts::COMMAND) {
            let enough = if is_shell(name) { ENOUGH_OF_A_SHELL } else { LARGEST_FILE };
            let bytes = open("cmdline").and_then(|file| read_up_to(&file, enough, buffer));
            let parse = |arguments: &[&str]| Box::new(Command::parse(arguments, || proc.executable_name(task)));
            it.command = bytes.map(|bytes| split_arguments(bytes, parse)).into();
        }
        if parts.contains(Parts::ENV) {
            it.env =
                open("environ").and_then(|file| read_up_to(&file, LARGEST_FILE, buffer)).map(environment::parse).into();
        }
        if parts.contains(Parts::UID) && it.uid.is_unread() {
            it.uid = proc.metadata(&task.pid.to_string()).map(|stat| Uid(stat.st_uid)).into();
        }
        if parts.contains(Parts::PLACES) {
            it.places = places::read(proc, task, &self.mounts, buffer).into();
        }
        if parts.contains(Parts::CWD_STATE) {
            it.cwd_state = places::cwd_state(proc, task).into();
        }
        if parts.contains(Parts::IMAGE) {
            it.image = places::image(proc, task).into();
        }
        if parts.contains(Parts::SERVICE) {
            it.service = optional(proc.read(task, "cgroup", buffer)).map(|it| it.and_then(cgroups::service)).into();
        }
        if parts.contains(Parts::ORIGIN) {
            it.origin = self.origin(task, name, buffer).map(Box::new).into();
        }
        if parts.contains(Parts::SHUTDOWN) {
            it.shutdown = shutdown::read(proc, task.pid, old_threads, buffer).into();
        }
        if parts.contains(Parts::FROZEN) {
            // The kernel function that it waits in, under cgroup v2 and v1.
            let is_freezer = |name: &[u8]| [&b"do_freezer_trap"[..], b"get_signal", b"__refrigerator"].contains(&name);
            it.frozen = optional(proc.read(task, "wchan", buffer)).map(|name| name.is_some_and(is_freezer)).into();
        }
        if parts.contains(Parts::PORTS) {
            it.ports = sockets::ports(proc, task).into();
        }
        // A dying process loses its environment before its cwd, and its links then fail with EACCES.
        let may_be_ending = !it.failed().is_empty() || it.env == Read::Value(Environment::Blank);
        if may_be_ending && proc.is_exiting(task, buffer) { None } else { Some(it) }
    }

    fn origin(&self, task: Task, name: &str, buffer: &mut Vec<u8>) -> Result<Origin> {
        const NO_LOGIN: u32 = u32::MAX;
        let login = optional(self.proc.read(task, "sessionid", buffer))?;
        let login = login.and_then(|bytes| str::from_utf8(bytes).ok()?.parse().ok());
        let foreign = |kind, own| self.proc.namespace(task, kind).map(|it| Some(it).filter(|&it| Some(it) != own));
        let (mounts, pids) = (foreign("mnt", self.own_mounts)?, foreign("pid", self.own_pids)?);
        let mut origin = Origin {
            audit_session: login.filter(|&login| login != NO_LOGIN),
            stdin_is_terminal: self.stdin_is_terminal(task)?,
            mounts,
            ..Origin::default()
        };

        let may_be_executor = is_executor_name(name);
        if pids.is_some() || may_be_executor {
            let status = String::from_utf8_lossy(self.proc.read(task, "status", buffer)?);
            let innermost = |key| status_fields(&status, key).last().and_then(Pid::parse);
            origin.real_root = status_fields(&status, "Uid:").next() == Some("0");
            // Kernels before 4.1 do not list these, and then nothing in that namespace can be translated.
            let (pid, sid) = (innermost("NStgid:").unwrap_or_default(), innermost("NSsid:").unwrap_or_default());
            origin.nested = pids.map(|namespace| Nested { namespace, pid, sid });
        }
        if origin.real_root && may_be_executor {
            origin.runs_executor = Path::new(undeleted(&self.proc.link(&task.path("exe"))?).0).ends_with(EXECUTOR);
        }
        Ok(origin)
    }

    fn stdin_is_terminal(&self, task: Task) -> Result<bool> {
        let input = task.path("fd/0");
        Ok(match optional(self.proc.link(&input))?.as_deref() {
            // nohup replaces a terminal, and nothing else, with a /dev/null that cannot be read.
            Some("/dev/null") => self.proc.is_write_only(&input),
            Some(path) => path.starts_with("/dev/pts/") || path.starts_with("/dev/tty"),
            None => false,
        })
    }
}
