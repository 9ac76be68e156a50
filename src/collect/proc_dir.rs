//! The system calls under /proc.
//!
//! Nearly all of a scan is kernel time, so this makes the fewest calls it can: `openat` on one shared descriptor, and
//! one `read` into a reused buffer. procfs parses `stat`, but its own reading keeps a descriptor for each process and
//! fails on bytes that are not UTF-8.

use std::fmt::{self, Write};
use std::io;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};

use procfs::FromRead;
use procfs::process::{Stat, StatFlags};
use rustix::fs::{AtFlags, Mode, OFlags, RawDir};
use rustix::io::{Errno, Result};
use rustix::process::Signal;

use crate::facts::Process;
use crate::ids::{Identity, Namespace, Pgid, Pid, StartMs};

/// More than the 6 MiB that the kernel lets arguments and environment take together.
pub const LARGEST_FILE: usize = 8 << 20;

pub struct ProcDir {
    path: PathBuf,
    fd: OwnedFd,
}

/// Where a process's files are. They move to `task/TID` once its first thread has exited.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Task {
    pub pid: Pid,
    pub thread: Option<Pid>,
}

impl From<Pid> for Task {
    fn from(pid: Pid) -> Task {
        Task { pid, thread: None }
    }
}

impl Task {
    /// Relative to /proc.
    pub fn path(self, name: &str) -> String {
        // Sized at once: this runs for every file of every process.
        let mut path = String::with_capacity(32);
        let _ = write!(path, "{self}/{name}");
        path
    }
}

impl fmt::Display for Task {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.thread {
            Some(thread) => write!(f, "{}/task/{thread}", self.pid),
            None => self.pid.fmt(f),
        }
    }
}

/// Only these two mean that the process has exited. Any other failure leaves it unknown.
pub fn means_gone(error: Errno) -> bool {
    matches!(error, Errno::NOENT | Errno::SRCH)
}

impl ProcDir {
    pub fn open(path: &Path) -> io::Result<ProcDir> {
        let fd = rustix::fs::open(path, OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())?;
        let proc = ProcDir { path: path.to_owned(), fd };
        // In another PID namespace's /proc, every pid would name some other process when it came to a signal.
        if proc.link("self").ok().and_then(|pid| Pid::parse(&pid)) != Some(Pid::of_this_process()) {
            return Err(io::Error::other("it is not mounted, or belongs to another PID namespace"));
        }
        Ok(proc)
    }

    pub fn path_of(&self, task: Task, name: &str) -> PathBuf {
        self.path.join(task.path(name))
    }

    pub fn open_file(&self, path: &str) -> Result<OwnedFd> {
        rustix::fs::openat(&self.fd, path, OFlags::RDONLY | OFlags::CLOEXEC, Mode::empty())
    }

    /// The numbered entries of a folder, each with its inode number, which changes when the number is reused.
    pub fn numbers(&self, folder: &str, skip: u64) -> Result<Vec<(Pid, u64)>> {
        let fd = self.open_file(folder)?;
        if skip > 0 {
            rustix::fs::seek(&fd, rustix::fs::SeekFrom::Start(skip))?;
        }
        let mut buffer = Vec::with_capacity(32 << 10);
        let mut entries = RawDir::new(fd, buffer.spare_capacity_mut());
        let mut numbers = Vec::new();
        while let Some(entry) = entries.next().transpose()? {
            if let Some(number) = entry.file_name().to_str().ok().and_then(|name| name.parse().ok()) {
                numbers.push((Pid(number), entry.ino()));
            }
        }
        Ok(numbers)
    }

    pub fn open_of(&self, task: Task, name: &str) -> Result<OwnedFd> {
        self.open_file(&task.path(name))
    }

    pub fn read<'b>(&self, task: Task, name: &str, buffer: &'b mut Vec<u8>) -> Result<&'b [u8]> {
        read_up_to(&self.open_of(task, name)?, LARGEST_FILE, buffer)
    }

    pub fn link(&self, path: &str) -> Result<String> {
        Ok(rustix::fs::readlinkat(&self.fd, path, Vec::new())?.to_string_lossy().into_owned())
    }

    /// The file name of the program that it runs. Unlike its name and its arguments, a process title leaves this alone.
    pub fn executable_name(&self, task: Task) -> Option<String> {
        let path = self.link(&task.path("exe")).ok()?;
        path.trim_end_matches(" (deleted)").rsplit('/').next().map(str::to_owned)
    }

    /// Follows the link, if it is one.
    pub fn metadata(&self, path: &str) -> Result<rustix::fs::Stat> {
        rustix::fs::statat(&self.fd, path, AtFlags::empty())
    }

    /// An extended attribute of what the link leads to.
    pub fn attribute<'b>(&self, path: &str, name: &str, buffer: &'b mut [u8]) -> Result<&'b [u8]> {
        let length = rustix::fs::getxattr(self.path.join(path), name, &mut *buffer)?;
        Ok(&buffer[..length])
    }

    /// The mode of a link under `fd` says how that file was opened.
    pub fn is_write_only(&self, link: &str) -> bool {
        let mode =
            rustix::fs::statat(&self.fd, link, AtFlags::SYMLINK_NOFOLLOW).map(|it| Mode::from_raw_mode(it.st_mode));
        mode.is_ok_and(|mode| mode.contains(Mode::WUSR) && !mode.contains(Mode::RUSR))
    }

    /// `kind` is `mnt` or `pid`, and `process` a path under /proc.
    pub fn namespace(&self, process: impl fmt::Display, kind: &str) -> Result<Namespace> {
        let link = self.link(&format!("{process}/ns/{kind}"))?;
        link.trim_matches(|c: char| !c.is_ascii_digit()).parse().map(Namespace).map_err(|_| Errno::INVAL)
    }

    pub fn stat(&self, task: Task, buffer: &mut Vec<u8>) -> Result<Stat> {
        match self.read(task, "stat", buffer)? {
            [] => Err(Errno::SRCH),
            bytes => Stat::from_read(bytes).map_err(|_| Errno::INVAL),
        }
    }

    /// Whether a failed or empty read is explained by the process being on its way out.
    pub fn is_exiting(&self, task: Task, buffer: &mut Vec<u8>) -> bool {
        self.stat(task, buffer).map_or_else(means_gone, |stat| stat.flags & StatFlags::PF_EXITING.bits() != 0)
    }

    /// What `stat` says of a process, and where to read the rest.
    pub fn process(&self, pid: Pid, buffer: &mut Vec<u8>) -> Result<(Process, Task)> {
        let mut task = Task::from(pid);
        let mut stat = self.stat(task, buffer)?;
        if stat.state == 'Z' && stat.num_threads > 1 {
            let threads = self
                .numbers(&format!("{pid}/task"), 0)?
                .into_iter()
                .map(|(thread, _)| Task { pid, thread: Some(thread) });
            let mut stats = threads.filter_map(|task| Some((task, self.stat(task, buffer).ok()?)));
            if let Some((live_task, live)) = stats.find(|(_, stat)| !matches!(stat.state, 'Z' | 'X')) {
                (task, stat.state, stat.rss, stat.signal) = (live_task, live.state, live.rss, live.signal);
            }
        }
        let process = Process {
            pid,
            start: start_of(&stat),
            ppid: Pid(stat.ppid),
            pgid: Pgid(stat.pgrp),
            sid: Pid(stat.session),
            state: stat.state,
            terminal: stat.tty_nr != 0,
            kernel_thread: stat.flags & StatFlags::PF_KTHREAD.bits() != 0,
            is_copy: stat.flags & StatFlags::PF_FORKNOEXEC.bits() != 0,
            kill_pending: stat.signal & signal_bit(Signal::KILL) != 0,
            threads: stat.num_threads as u32,
            rss_bytes: stat.rss * rustix::param::page_size() as u64,
            cpu_ms: to_ms(stat.utime + stat.stime),
            name: stat.comm,
            ..Process::default()
        };
        Ok((process, task))
    }

    /// This very process, or `None` if it is dead or its pid has gone to another.
    pub fn living(&self, identity: Identity, buffer: &mut Vec<u8>) -> Result<Option<(Process, Task)>> {
        match self.process(identity.pid, buffer) {
            Ok(found) => Ok(Some(found).filter(|(process, _)| process.start == identity.start && process.is_alive())),
            Err(error) if means_gone(error) => Ok(None),
            Err(error) => Err(error),
        }
    }

    pub fn with_arguments<T>(&self, task: Task, buffer: &mut Vec<u8>, with: impl FnOnce(&[&str]) -> T) -> Result<T> {
        Ok(split_arguments(self.read(task, "cmdline", buffer)?, with))
    }
}

pub fn start_of(stat: &Stat) -> StartMs {
    StartMs(to_ms(stat.starttime))
}

fn to_ms(ticks: u64) -> u64 {
    ticks * 1000 / rustix::param::clock_ticks_per_second()
}

pub fn read_up_to<'b>(file: &OwnedFd, enough: usize, buffer: &'b mut Vec<u8>) -> Result<&'b [u8]> {
    const FIRST_READ: usize = 16 << 10;
    let mut filled = 0;
    // A process's files fill the buffer unless they have ended, which saves the read that would return nothing.
    loop {
        let wanted = FIRST_READ.max(4 * filled).min(enough);
        if buffer.len() < wanted {
            buffer.resize(wanted, 0);
        }
        filled += rustix::io::retry_on_intr(|| rustix::io::read(file, &mut buffer[filled..wanted]))?;
        if filled < wanted || filled == enough {
            return Ok(&buffer[..filled]);
        }
    }
}

/// The contents of a `cmdline` file, with bytes that are not UTF-8 replaced.
pub fn split_arguments<T>(bytes: &[u8], with: impl FnOnce(&[&str]) -> T) -> T {
    let (text, _) = encoding_rs::UTF_8.decode_without_bom_handling(bytes);
    with(&text.split_terminator('\0').collect::<Vec<_>>())
}

/// A signal's place in the masks of `stat`.
pub fn signal_bit(signal: Signal) -> u64 {
    1 << (signal.as_raw() - 1)
}

/// The values on one line of a `status` file. `key` includes its colon.
pub fn status_fields<'a>(status: &'a str, key: &str) -> std::str::SplitWhitespace<'a> {
    status.lines().find_map(|line| line.strip_prefix(key)).unwrap_or("").split_whitespace()
}

/// Takes "no such file" for an answer: a stream can be closed, and a kernel can lack a feature.
pub fn optional<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(Errno::NOENT) => Ok(None),
        result => result.map(Some),
    }
}

/// A link's target without the kernel's mark for deleted files, and whether it had one.
pub fn undeleted(link: &str) -> (&str, bool) {
    link.strip_suffix(" (deleted)").map_or((link, false), |path| (path, true))
}
