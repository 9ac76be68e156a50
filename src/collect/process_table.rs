//! The process table: `stat` for every process, more on request, and as little again as the next scan allows.

use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use rustc_hash::FxHashSet;
use rustix::time::{ClockId, clock_gettime};

use super::details::{Reader, Request};
use super::proc_dir::{ProcDir, Task, means_gone, status_fields};
use super::timed_reader::{Job, Resource, TimedReader};
use crate::facts::{Details, Facts, Failure, Parts, Process, ProcessIndex, Read, UnreadProcess};
use crate::ids::Pid;

/// The parts that can wait for ever are read apart from the others, so that they cost no more than themselves.
const READ_TOGETHER: [Parts; 3] =
    [IN_MEMORY, Parts::all().difference(IN_MEMORY).difference(Parts::CWD_STATE), Parts::CWD_STATE];
const IN_MEMORY: Parts = Parts::COMMAND.union(Parts::ENV).union(Parts::UID);
/// exec keeps the pid and start time, and a session process execs three times. Text this new is not kept.
const SETTLING: Duration = Duration::from_secs(3);
/// Every process is read afresh at least once in this many scans.
const FULL_TURN: u32 = 60;
/// About how many thread names a scan reads, shared among the JVMs in question.
const THREAD_NAMES: u32 = 512;

/// What is known about the reading of `Facts::processes` at the same index.
#[derive(Clone, Copy)]
struct Note {
    inode: u64,
    task: Task,
    sampled: Instant,
    /// When it started, or last changed its name or session, as time since boot.
    changed: Duration,
}

pub struct ProcessTable {
    reader: Arc<Reader>,
    notes: Vec<Note>,
    turn: u32,
    uptime: Duration,
}

struct StatJob(Pid);

impl Job for StatJob {
    type Output = rustix::io::Result<(Process, Task)>;

    fn resource(&self) -> Resource {
        Resource::Stat(self.0)
    }
}

struct ParentJob(Pid);

impl Job for ParentJob {
    type Output = Option<Pid>;

    fn resource(&self) -> Resource {
        Resource::Links(self.0)
    }
}

impl Job for Request {
    type Output = Option<Details>;

    fn resource(&self) -> Resource {
        match self.parts {
            Parts::CWD_STATE => Resource::Cwd(self.task.pid),
            parts if parts.intersects(Parts::COMMAND | Parts::ENV) => Resource::Process(self.task.pid),
            _ => Resource::Links(self.task.pid),
        }
    }
}

impl ProcessTable {
    pub fn open(proc: &Path) -> io::Result<ProcessTable> {
        let reader = Arc::new(Reader::new(ProcDir::open(proc)?));
        Ok(ProcessTable { reader, notes: Vec::new(), turn: 0, uptime: Duration::ZERO })
    }

    pub fn proc(&self) -> Arc<ProcDir> {
        self.reader.proc.clone()
    }

    /// How many scans it has begun.
    pub fn turn(&self) -> u32 {
        self.turn
    }

    pub fn task(&self, index: ProcessIndex) -> Task {
        self.notes[index].task
    }

    /// Fresh facts that hold the processes only.
    ///
    /// Of the `previous` scan's processes, one that is neither `watched`, new nor just orphaned is taken as it was.
    pub fn refresh(
        &mut self,
        previous: Vec<Process>,
        watched: &FxHashSet<Pid>,
        timed: &TimedReader,
    ) -> io::Result<Facts> {
        let uptime = Duration::try_from(clock_gettime(ClockId::Boottime)).map_err(io::Error::other)?;
        let (now, sampled) = (Timestamp::now(), Instant::now());
        let mut listed = self.reader.proc.numbers(".", 0)?;
        listed.sort_unstable();
        self.turn += 1;

        let mut previous = previous.into_iter().zip(std::mem::take(&mut self.notes)).peekable();
        let mut known = Vec::new();
        let mut jobs = Vec::new();
        for &(pid, inode) in &listed {
            while previous.next_if(|(process, _)| process.pid < pid).is_some() {}
            let mut old = previous.next_if(|(process, _)| process.pid == pid);
            let is_current = old.as_mut().is_some_and(|(process, note)| {
                let is_due = (pid.0 as u32).wrapping_add(self.turn).is_multiple_of(FULL_TURN);
                if is_due || note.inode != inode || self.uptime < note.changed + SETTLING {
                    process.details = Details::default();
                    return false;
                }
                let has_parent =
                    process.ppid.0 == 0 || listed.binary_search_by_key(&process.ppid, |&(pid, _)| pid).is_ok();
                has_parent && !watched.contains(&pid)
            });
            if !is_current {
                jobs.push(StatJob(pid));
            }
            known.extend(old.map(|old| (old, is_current)));
        }

        let proc = self.proc();
        let mut results = timed.run(jobs, move |job, buffer| proc.process(job.0, buffer)).into_iter();
        let mut known = known.into_iter().peekable();
        let mut processes = Vec::with_capacity(listed.len());
        self.notes.reserve(listed.len());
        let mut unread = Vec::new();
        for (pid, inode) in listed {
            let (process, note) = match known.next_if(|((process, _), _)| process.pid == pid) {
                Some(((mut process, note), true)) => {
                    process.details.forget(process.details.failed());
                    (process, note)
                }
                old => match results.next().flatten() {
                    Some(Ok((process, task))) => {
                        let changed = Duration::from_millis(process.start.0);
                        let note = Note { inode, task, sampled, changed };
                        carry_over((process, note), old.map(|(old, _)| old), uptime)
                    }
                    Some(Err(error)) if means_gone(error) => continue,
                    failed => {
                        unread.push((pid, failed.and_then(Result::err).map_or(Failure::Blocked, Failure::from)));
                        continue;
                    }
                },
            };
            processes.push(process);
            self.notes.push(note);
        }
        self.uptime = uptime;
        Ok(Facts {
            host: (*rustix::system::uname().nodename().to_string_lossy()).into(),
            host_id: super::host_id::read(),
            now,
            boot: now - uptime,
            observer: Pid::of_this_process(),
            is_root: rustix::process::geteuid().is_root(),
            processes,
            unread: self.with_parents(unread, timed),
            others_hidden: self.reader.mounts.hides_processes(&self.reader.proc),
            ..Facts::default()
        })
    }

    /// `stat` waits while a process is stuck in exec. Its parent can still be had, and says whose it may be.
    fn with_parents(&self, unread: Vec<(Pid, Failure)>, timed: &TimedReader) -> Vec<UnreadProcess> {
        let proc = self.proc();
        let parents = timed.run(unread.iter().map(|&(pid, _)| ParentJob(pid)).collect(), move |job, buffer| {
            let status = String::from_utf8_lossy(proc.read(job.0.into(), "status", buffer).ok()?);
            status_fields(&status, "PPid:").next()?.parse().ok().map(Pid)
        });
        let with_parent = |((pid, failure), ppid): (_, Option<_>)| UnreadProcess { pid, failure, ppid: ppid.flatten() };
        unread.into_iter().zip(parents).map(with_parent).collect()
    }

    /// Reads those of the wanted parts that it does not have yet.
    pub fn read(&self, processes: &mut [Process], wanted: &[(ProcessIndex, Parts)], timed: &TimedReader) {
        let jvms = wanted.iter().filter(|(_, parts)| parts.contains(Parts::SHUTDOWN)).count() as u32;
        let newest_threads = (THREAD_NAMES / jvms.max(1)).clamp(6, 32);
        let (mut indexes, mut requests) = (Vec::new(), Vec::new());
        for &(index, parts) in wanted {
            let process = &mut processes[index];
            if !process.is_alive() {
                process.details.or_fail(parts, Failure::Exited);
            }
            let (task, old_threads) = (self.task(index), process.threads.saturating_sub(newest_threads));
            for parts in READ_TOGETHER.map(|group| group & parts & process.details.unread()) {
                if !parts.is_empty() {
                    requests.push(Request { task, name: process.name.clone(), old_threads, parts });
                    indexes.push((index, parts));
                }
            }
        }
        let reader = self.reader.clone();
        let results = timed.run(requests, move |request, buffer| reader.read(request, buffer));
        for ((index, parts), result) in indexes.into_iter().zip(results) {
            let process = &mut processes[index];
            match result {
                Some(Some(details)) => process.details.take(parts, details),
                Some(None) => {
                    process.state = 'X';
                    process.details.or_fail(parts, Failure::Exited);
                }
                None => process.details.or_fail(parts, Failure::Blocked),
            }
        }
    }
}

/// Moves what was read of the same process last time into its fresh `stat`.
fn carry_over(fresh: (Process, Note), old: Option<(Process, Note)>, uptime: Duration) -> (Process, Note) {
    let (mut process, mut note) = fresh;
    let Some((old, old_note)) = old.filter(|(old, _)| old.start == process.start) else { return (process, note) };
    let elapsed = note.sampled.duration_since(old_note.sampled).as_secs_f32();
    process.cpu_percent = Some(process.cpu_ms.saturating_sub(old.cpu_ms) as f32 / 10.0 / elapsed.max(0.01));
    if (&old.name, old.sid, old.is_copy, old_note.task) != (&process.name, process.sid, process.is_copy, note.task) {
        note.changed = uptime;
        return (process, note);
    }
    note.changed = old_note.changed;
    let mut outdated = old.details.failed() | Parts::FROZEN;
    // A cwd can be deleted at any moment. A JVM starts threads as it opens a port, and as it begins to shut down.
    if matches!(&old.details.places, Read::Value(Some(places)) if places.cwd.as_ref().is_some_and(|cwd| !cwd.deleted)) {
        outdated |= Parts::PLACES | Parts::CWD_STATE;
    }
    if old.threads != process.threads {
        outdated |= Parts::SHUTDOWN | Parts::PORTS;
    }
    process.details = old.details;
    process.details.forget(outdated);
    (process, note)
}
