//! The watcher's own reads of /proc. While it waits for one, the kernel's buffers fill, so it waits only briefly.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use crate::collect::proc_dir::{ProcDir, means_gone};
use crate::collect::timed_reader::{Job, Resource, TimedReader};
use crate::facts::{Command, Kind, Place, Process, Runtime};
use crate::ids::{Pid, StartMs, Uid};
use crate::record::boot;

const ONE_READ: Duration = Duration::from_millis(400);
const MANY_READS: Duration = Duration::from_secs(2);

pub struct Probe {
    pub proc: Arc<ProcDir>,
    pub buffer: Vec<u8>,
    timed: TimedReader,
}

pub enum Stat {
    Living(Box<Process>),
    Gone,
    Unread,
}

pub enum Arguments {
    Wrapper(Wrapper),
    Other,
    /// As in the middle of an exec.
    NotYet,
}

pub struct Wrapper {
    pub place: Place,
    pub runtime: Runtime,
    pub uid: Option<Uid>,
    pub start: StartMs,
}

struct StatJob(Pid);

impl Job for StatJob {
    type Output = Stat;

    fn resource(&self) -> Resource {
        Resource::Stat(self.0)
    }
}

struct ArgumentsJob(Pid);

impl Job for ArgumentsJob {
    type Output = Option<Arguments>;

    fn resource(&self) -> Resource {
        Resource::Process(self.0)
    }
}

impl Probe {
    pub fn open() -> io::Result<Probe> {
        let proc = Arc::new(ProcDir::open("/proc".as_ref())?);
        Ok(Probe { proc, buffer: Vec::new(), timed: TimedReader::new(ONE_READ) })
    }

    pub fn stats(&mut self, pids: &[Pid]) -> Vec<Stat> {
        let proc = self.proc.clone();
        self.timed.restart(MANY_READS);
        let read = move |job: &StatJob, buffer: &mut Vec<u8>| match proc.process(job.0, buffer) {
            Ok((process, _)) if process.is_alive() => Stat::Living(Box::new(process)),
            Err(error) if !means_gone(error) => Stat::Unread,
            _ => Stat::Gone,
        };
        let stats = self.timed.run(pids.iter().copied().map(StatJob).collect(), read);
        stats.into_iter().map(|stat| stat.unwrap_or(Stat::Unread)).collect()
    }

    /// Every living process that could be read, in batches so that a large host needs little memory.
    pub fn each_process(&mut self, mut visit: impl FnMut(Process)) {
        let pids: Vec<Pid> = self.proc.numbers(".", 0).unwrap_or_default().into_iter().map(|(pid, _)| pid).collect();
        for batch in pids.chunks(1024) {
            for stat in self.stats(batch) {
                if let Stat::Living(process) = stat {
                    visit(*process);
                }
            }
        }
    }

    /// The start time of the process that had this pid at `moment`, if it still has it.
    pub fn start(&mut self, pid: Pid, moment: Duration) -> Option<StartMs> {
        let (process, _) = self.proc.process(pid, &mut self.buffer).ok()?;
        had_started(process.start, moment).then_some(process.start)
    }

    /// Whether a thread is left of the process that had this pid at `moment`.
    pub fn has_a_thread(&mut self, pid: Pid, moment: Duration) -> bool {
        let Ok((process, task)) = self.proc.process(pid, &mut self.buffer) else { return false };
        had_started(process.start, moment) && process.is_alive() && !self.proc.is_exiting(task, &mut self.buffer)
    }

    /// What the arguments say of the process that had this pid at `moment`.
    pub fn arguments(&mut self, pid: Pid, moment: Duration) -> Arguments {
        let proc = self.proc.clone();
        let read = move |_: &ArgumentsJob, buffer: &mut Vec<u8>| read_arguments(&proc, pid, moment, buffer);
        self.timed.restart(ONE_READ);
        self.timed.run(vec![ArgumentsJob(pid)], read).pop().flatten().flatten().unwrap_or(Arguments::NotYet)
    }

    /// The same for a shell or executor that a NodeManager has just started. That has one thread, so nothing can hold
    /// its memory lock against us, and handing the read to another thread would cost more than the read.
    pub fn fresh_arguments(&mut self, pid: Pid, moment: Duration) -> Arguments {
        read_arguments(&self.proc, pid, moment, &mut self.buffer).unwrap_or(Arguments::NotYet)
    }

    /// Whether it shares its PID and mount namespaces with pid 1, as no payload of Docker or runC does.
    pub fn is_on_the_host(&self, pid: Pid) -> Option<bool> {
        let shares = |kind| Some(self.proc.namespace(pid, kind).ok()? == self.proc.namespace(Pid::INIT, kind).ok()?);
        Some(shares("pid")? && shares("mnt")?)
    }
}

/// A process that has a pid now, and had started by an earlier moment, is the one that had the pid then.
pub fn had_started(start: StartMs, moment: Duration) -> bool {
    start <= boot::as_ms(moment)
}

fn read_arguments(proc: &ProcDir, pid: Pid, moment: Duration, buffer: &mut Vec<u8>) -> Option<Arguments> {
    let kind = |arguments: &[&str]| (!arguments.is_empty()).then(|| Command::parse(arguments, || None).kind);
    let Kind::Wrapper { runtime, place } = proc.with_arguments(pid.into(), buffer, kind).ok()?? else {
        return Some(Arguments::Other);
    };
    let uid = proc.metadata(&pid.to_string()).ok().map(|folder| Uid(folder.st_uid));
    let start = proc.process(pid, buffer).ok()?.0.start;
    had_started(start, moment).then_some(Arguments::Wrapper(Wrapper { place, runtime, uid, start }))
}
