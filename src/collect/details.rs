//! Reading more of one process than its `stat`.

use std::path::Path;
use std::sync::Arc;

use rustix::io::{Errno, Result};

use super::mounts::Mounts;
use super::proc_dir::{LARGEST_FILE, ProcDir, Task, means_gone, read_up_to, split_arguments, status_fields};
use super::shutdown::{self, Shutdown};
use super::{cgroups, disks, environment};
use crate::facts::command::{EXECUTOR, is_executor_name, is_shell};
use crate::facts::place::{self, AppPath};
use crate::facts::{Command, Cwd, JobEnv, Nested, Traces};
use crate::ids::{Namespace, Pid, Uid};

/// Room for a script's path. After `-c` comes the JVM's whole class path again.
const ENOUGH_OF_A_SHELL: usize = 4200;

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq)]
    pub struct Parts: u8 {
        const COMMAND = 1;
        const UID = 1 << 1;
        const ENV = 1 << 2;
        /// Its cwd, streams and cgroup: where a container's id can show.
        const PLACES = 1 << 3;
        /// Its login, input, namespaces and real uid.
        const ORIGIN = 1 << 4;
        /// Thread names. They cost more than all the rest.
        const SHUTDOWN = 1 << 5;
    }
}

#[derive(Default)]
pub struct Details {
    pub command: Option<Box<Command>>,
    pub uid: Option<Uid>,
    pub env: Option<Box<JobEnv>>,
    pub places: Option<Box<Traces>>,
    pub origin: Option<Box<Traces>>,
    pub shutdown: Option<Shutdown>,
    pub error: Option<Errno>,
    pub exiting: bool,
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

    pub fn read(&self, task: Task, name: &str, old_threads: u32, parts: Parts, buffer: &mut Vec<u8>) -> Details {
        let mut it = Details::default();
        let mut errors = Errors::default();
        let mut has_no_memory = false;
        let mut open = |name| {
            let file = self.proc.open_of(task, name)?;
            // An open file tells the uid for less than a lookup costs, except that root also owns the files of a
            // process that has changed its uid.
            if parts.contains(Parts::UID) && it.uid.is_none() {
                it.uid = Some(Uid(rustix::fs::fstat(&file)?.st_uid)).filter(|&owner| owner != Uid::ROOT);
            }
            Ok(file)
        };
        if parts.contains(Parts::COMMAND) {
            let enough = if is_shell(name) { ENOUGH_OF_A_SHELL } else { LARGEST_FILE };
            let bytes = errors.keep(open("cmdline").and_then(|file| read_up_to(&file, enough, buffer)));
            it.command =
                bytes.map(|bytes| Box::new(split_arguments(bytes, |arguments| Command::parse(name, arguments))));
        }
        if parts.contains(Parts::ENV) {
            let environ = errors.keep(open("environ").and_then(|file| read_up_to(&file, LARGEST_FILE, buffer)));
            has_no_memory = environ.is_none_or(<[u8]>::is_empty);
            it.env = environ.and_then(environment::job_env).map(Box::new);
        }
        if parts.contains(Parts::UID) && it.uid.is_none() {
            it.uid = errors.keep(self.proc.metadata(&task.pid.to_string())).map(|stat| Uid(stat.st_uid));
        }
        if parts.contains(Parts::PLACES) {
            it.places =
                Some(self.places(task, buffer, &mut errors)).filter(|found| *found != Traces::default()).map(Box::new);
        }
        if parts.contains(Parts::ORIGIN) {
            it.origin = Some(Box::new(self.origin(task, name, buffer, &mut errors)));
        }
        if parts.contains(Parts::SHUTDOWN) {
            it.shutdown = shutdown::read(&self.proc, task.pid, old_threads, buffer);
        }
        // A dying process loses its environment before its cwd, and its links then fail with EACCES.
        if errors.first.is_some() || (has_no_memory && it.places.is_some()) {
            it.exiting = self.proc.is_exiting(task, buffer);
            it.error = errors.first.filter(|&error| !it.exiting && !means_gone(error));
        }
        it
    }

    fn places(&self, task: Task, buffer: &mut Vec<u8>, errors: &mut Errors) -> Traces {
        let cwd_path = task.path("cwd");
        let cwd_link = errors.keep(self.proc.link(&cwd_path)).unwrap_or_default();
        let cwd = self.cwd(&cwd_path, &cwd_link);
        let streams = ["fd/1", "fd/2"].into_iter().filter_map(|stream| self.proc.link(&task.path(stream)).ok());
        let stream = match cwd {
            Some(_) => None,
            None => [cwd_link].into_iter().chain(streams).find_map(|link| place::container_in(undeleted(&link).0)),
        };
        let cgroup = self
            .proc
            .read(task, "cgroup", buffer)
            .ok()
            .and_then(|bytes| cgroups::parse(bytes, || self.mounts.all(&self.proc)));
        Traces { cwd, stream, cgroup, ..Traces::default() }
    }

    fn cwd(&self, path: &str, link: &str) -> Option<Cwd> {
        let (link, marked) = undeleted(link);
        let app_path = AppPath::parse(link)?;
        let (place, below) = app_path.work_dir()?;
        let stat = self.proc.metadata(path).ok();
        Some(Cwd {
            place,
            top: below.is_empty(),
            retired: app_path.retired,
            // A job can end the name of a folder of its own with the mark, but not the work dir's.
            deleted: marked && (below.is_empty() || stat.is_some_and(|stat| stat.st_nlink == 0)),
            owner: stat.map(|stat| Uid(stat.st_uid)),
            changed: stat.as_ref().and_then(disks::ctime),
        })
    }

    fn origin(&self, task: Task, name: &str, buffer: &mut Vec<u8>, errors: &mut Errors) -> Traces {
        const NO_LOGIN: u32 = u32::MAX;
        let login =
            self.proc.read(task, "sessionid", buffer).ok().and_then(|bytes| str::from_utf8(bytes).ok()?.parse().ok());
        let mut foreign =
            |kind, own| errors.keep(self.proc.namespace(task, kind)).filter(|&theirs| Some(theirs) != own);
        let (mounts, pids) = (foreign("mnt", self.own_mounts), foreign("pid", self.own_pids));
        let (login, typed) = (login.filter(|&login| login != NO_LOGIN), self.was_typed(task));
        let mut traces = Traces { login, typed, mounts, ..Traces::default() };

        let may_be_executor = is_executor_name(name);
        if let Some(status) =
            (pids.is_some() || may_be_executor).then(|| errors.keep(self.proc.read(task, "status", buffer))).flatten()
        {
            let status = String::from_utf8_lossy(status);
            let fields = |key| status_fields(&status, key);
            let innermost = |key| fields(key).last().and_then(Pid::parse);
            traces.real_root = fields("Uid:").next() == Some("0");
            // Kernels before 4.1 do not list these, and then nothing in that namespace can be translated.
            let (pid, sid) = (innermost("NStgid:").unwrap_or_default(), innermost("NSsid:").unwrap_or_default());
            traces.nested = pids.map(|namespace| Nested { namespace, pid, sid });
        }
        if traces.real_root && may_be_executor {
            let exe = self.proc.link(&task.path("exe")).unwrap_or_default();
            traces.runs_executor = Path::new(undeleted(&exe).0).ends_with(EXECUTOR);
        }
        traces
    }

    fn was_typed(&self, task: Task) -> bool {
        let input = task.path("fd/0");
        match self.proc.link(&input).as_deref() {
            // nohup replaces a terminal, and nothing else, with a /dev/null that cannot be read.
            Ok("/dev/null") => self.proc.is_write_only(&input),
            Ok(path) => path.starts_with("/dev/pts/") || path.starts_with("/dev/tty"),
            Err(_) => false,
        }
    }
}

/// A link's target without the kernel's mark for deleted files, and whether it had one.
fn undeleted(link: &str) -> (&str, bool) {
    link.strip_suffix(" (deleted)").map_or((link, false), |path| (path, true))
}

#[derive(Default)]
struct Errors {
    first: Option<Errno>,
}

impl Errors {
    fn keep<T>(&mut self, result: Result<T>) -> Option<T> {
        result.map_err(|error| self.first = self.first.or(Some(error))).ok()
    }
}
