//! The process table: `stat` for every process, more on request, and as little again as the next scan allows.

use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use rustc_hash::FxHashSet;
use rustix::time::{ClockId, clock_gettime};

pub use super::details::Parts;
use super::details::{Details, Reader};
use super::proc_dir::{ProcDir, Task, means_gone};
use super::read_failure::{self, ReadFailure};
use super::timed_reader::{Job, Resource, TimedReader};
use crate::facts::{Facts, Process, Traces};
use crate::facts::{Gap, GapCode};
use crate::ids::Pid;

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
    read: Parts,
    sampled: Instant,
    /// When it started, or last changed its name or session, as time since boot.
    changed: Duration,
    failure: Option<ReadFailure>,
}

pub struct ProcessTable {
    reader: Arc<Reader>,
    notes: Vec<Note>,
    /// Processes whose `stat` could not be read.
    missing: Vec<(Pid, ReadFailure)>,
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

struct DetailsJob {
    task: Task,
    name: String,
    old_threads: u32,
    parts: Parts,
}

impl Job for DetailsJob {
    type Output = Details;

    fn resource(&self) -> Resource {
        Resource::Process(self.task.pid)
    }
}

impl ProcessTable {
    pub fn open(proc: &Path) -> io::Result<ProcessTable> {
        let reader = Arc::new(Reader::new(ProcDir::open(proc)?));
        Ok(ProcessTable { reader, notes: Vec::new(), missing: Vec::new(), turn: 0, uptime: Duration::ZERO })
    }

    pub fn proc(&self) -> Arc<ProcDir> {
        self.reader.proc.clone()
    }

    pub fn task(&self, index: usize) -> Task {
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
                    note.read = Parts::empty();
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
        self.missing.clear();
        for (pid, inode) in listed {
            let (process, note) = match known.next_if(|((process, _), _)| process.pid == pid) {
                Some((current, true)) => current,
                old => match results.next().flatten() {
                    Some(Ok((process, task))) => {
                        let changed = Duration::from_millis(process.start.0);
                        let note = Note { inode, task, read: Parts::empty(), sampled, changed, failure: None };
                        carry_over((process, note), old.map(|(old, _)| old), uptime)
                    }
                    Some(Err(error)) if means_gone(error) => continue,
                    failed => {
                        self.missing
                            .push((pid, failed.and_then(Result::err).map_or(ReadFailure::Blocked, ReadFailure::from)));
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
            now,
            boot: now - uptime,
            observer: Pid::of_this_process(),
            processes,
            unread: self.missing.iter().map(|&(pid, _)| pid).collect(),
            others_hidden: self.reader.mounts.hides_processes(&self.reader.proc),
            ..Facts::default()
        })
    }

    /// Reads those of the wanted parts that it does not have yet.
    pub fn read(&mut self, processes: &mut [Process], mut wanted: Vec<(usize, Parts)>, timed: &TimedReader) {
        wanted.sort_by_key(|&(index, _)| index);
        wanted.dedup_by(|(index, parts), (kept_index, kept)| (index == kept_index).then(|| *kept |= *parts).is_some());
        wanted.retain_mut(|(index, parts)| {
            parts.remove(self.notes[*index].read);
            !parts.is_empty() && processes[*index].is_alive()
        });
        let jvms = wanted.iter().filter(|(_, parts)| parts.contains(Parts::SHUTDOWN)).count() as u32;
        let newest_threads = (THREAD_NAMES / jvms.max(1)).clamp(6, 32);
        let jobs = wanted.iter().map(|&(index, parts)| {
            let Process { name, threads, .. } = &processes[index];
            DetailsJob {
                task: self.notes[index].task,
                name: name.clone(),
                old_threads: threads.saturating_sub(newest_threads),
                parts,
            }
        });
        let reader = self.reader.clone();
        let results = timed.run(jobs.collect(), move |job, buffer| {
            reader.read(job.task, &job.name, job.old_threads, job.parts, buffer)
        });
        for ((index, parts), details) in wanted.into_iter().zip(results) {
            let note = &mut self.notes[index];
            match details {
                Some(details) => {
                    note.read |= parts;
                    note.failure = details
                        .error
                        .map(ReadFailure::from)
                        .or(note.failure.filter(|&failure| failure != ReadFailure::Blocked));
                    absorb(&mut processes[index], details);
                }
                None => note.failure = Some(ReadFailure::Blocked),
            }
        }
    }

    pub fn gaps(&self, facts: &Facts) -> Vec<Gap> {
        let troubled = self.notes.iter().filter_map(|note| Some((note.task.pid, note.failure?)));
        let mut gaps = read_failure::gaps(troubled.chain(self.missing.iter().copied()));
        if facts.others_hidden {
            gaps.push(Gap::new(
                GapCode::Hidepid,
                "/proc is mounted with hidepid, which hides other users' processes; run as root",
            ));
        }
        gaps
    }
}

/// Moves what was read of the same process last time into its fresh `stat`.
fn carry_over(fresh: (Process, Note), old: Option<(Process, Note)>, uptime: Duration) -> (Process, Note) {
    let (mut process, mut note) = fresh;
    let Some((old, old_note)) = old.filter(|(old, _)| old.start == process.start) else { return (process, note) };
    let elapsed = note.sampled.duration_since(old_note.sampled).as_secs_f32();
    process.cpu_percent = Some(process.cpu_ms.saturating_sub(old.cpu_ms) as f32 / 10.0 / elapsed.max(0.01));
    if (&old.name, old.sid, old_note.task) != (&process.name, process.sid, note.task) {
        note.changed = uptime;
        return (process, note);
    }
    note.changed = old_note.changed;
    if !old_note.read.is_empty() {
        (note.read, note.failure) = (old_note.read, old_note.failure);
        (process.command, process.uid, process.env, process.traces) = (old.command, old.uid, old.env, old.traces);
        // A cwd can be deleted at any moment, and a JVM that begins to shut down starts threads.
        if let Some(traces) =
            process.traces.as_mut().filter(|traces| traces.cwd.as_ref().is_some_and(|cwd| !cwd.deleted))
        {
            traces.cwd = None;
            note.read -= Parts::PLACES;
        }
        if old.threads == process.threads {
            (process.in_shutdown, process.got_term) = (old.in_shutdown, old.got_term);
        } else {
            note.read -= Parts::SHUTDOWN;
        }
    }
    (process, note)
}

fn absorb(process: &mut Process, details: Details) {
    if details.exiting {
        process.state = 'X';
    }
    process.command = details.command.or(process.command.take());
    process.uid = details.uid.or(process.uid);
    process.env = details.env.or(process.env.take());
    if let Some(shutdown) = details.shutdown {
        (process.in_shutdown, process.got_term) = (Some(shutdown.has_begun), shutdown.got_term);
    }
    if let Some(places) = details.places {
        let traces = process.traces.get_or_insert_default();
        (traces.cwd, traces.stream, traces.cgroup) = (places.cwd, places.stream, places.cgroup);
    }
    if let Some(origin) = details.origin {
        let Traces { cwd, stream, cgroup, .. } = process.traces.take().map(|traces| *traces).unwrap_or_default();
        process.traces = Some(Box::new(Traces { cwd, stream, cgroup, ..*origin }));
    }
}
