//! One CPU's buffer of one kind of perf record.

use std::fs::File;
use std::io;
use std::time::Duration;

use perf_event_open::config::{Clock, Cpu, Opts, Proc, SampleOn, WakeUpOn};
use perf_event_open::count::Counter;
use perf_event_open::event::{sw::Software, tp};
use perf_event_open::sample::Sampler;
use perf_event_open::sample::record::Record;

use super::event::{Event, Timed};
use super::tracepoints::{Kind, Tracepoint};
use crate::ids::Pid;

/// More than any fork, exit or exec record takes, with the notice of a loss before it.
const LARGEST_RECORD: usize = 256;

pub struct Ring {
    counter: Counter,
    sampler: Sampler,
    size: usize,
    /// `None` for the ring of forks, exits and execs.
    tracepoint: Option<Tracepoint>,
    last_record: Duration,
    /// It was found full, and the kernel's own notice of that is still to come.
    was_full: bool,
    /// How many records the kernel says that it has dropped.
    pub dropped: u64,
}

impl Ring {
    /// `size` is a power of two.
    pub fn of_tasks(cpu: u32, size: usize) -> io::Result<Ring> {
        let mut options = options(WakeUpOn::Bytes(size as u32 / 4));
        (options.extra_record.task, options.extra_record.comm, options.record_id_all) = (true, true, true);
        Ring::new(Counter::new(Software::Dummy, (Proc::ALL, Cpu(cpu)), options)?, size, None)
    }

    pub fn of_tracepoint(cpu: u32, tracepoint: &Tracepoint, kind: Kind) -> io::Result<Ring> {
        let (size, wake_on) = match kind {
            Kind::Signal => (32 << 10, WakeUpOn::Samples(1)),
            // Every thread of a dying JVM makes one of these, and none is urgent.
            Kind::Delivery => (64 << 10, WakeUpOn::Bytes(32 << 10)),
            Kind::OomVictim | Kind::Launch => (4 << 10, WakeUpOn::Samples(1)),
        };
        let mut options = options(wake_on);
        (options.sample_on, options.sample_format.raw) = (SampleOn::Count(1), true);
        let counter = Counter::new(tp::Tracepoint { id: tracepoint.id }, (Proc::ALL, Cpu(cpu)), options)?;
        if let Some(filter) = kind.filter() {
            counter.with_ftrace_filter(filter)?;
        }
        Ring::new(counter, size, Some(tracepoint.clone()))
    }

    fn new(counter: Counter, size: usize, tracepoint: Option<Tracepoint>) -> io::Result<Ring> {
        let page = rustix::param::page_size();
        let size = size.max(page);
        let sampler = counter.sampler((size / page).ilog2() as u8)?;
        counter.enable()?;
        Ok(Ring { counter, sampler, size, tracepoint, last_record: Duration::ZERO, was_full: false, dropped: 0 })
    }

    pub fn file(&self) -> &File {
        self.counter.file()
    }

    /// `suspended` is what turns the records' clock into time since boot.
    pub fn drain(&mut self, suspended: Duration, events: &mut Vec<Timed>) {
        let Some(mut records) = self.sampler.iter().map(|records| records.into_cow()) else { return };
        let (mut bytes, holds_tasks) = (0, self.tracepoint.is_none());
        // The bound keeps a writer that is faster than we are from holding us here.
        while bytes < 2 * self.size
            && let Some(raw) = records.lending_next()
        {
            bytes += raw.as_raw().len();
            let (record, was_full) = (raw.parse().1, std::mem::take(&mut self.was_full));
            if let Record::LostRecords(lost) = &record
                && holds_tasks
            {
                self.dropped += lost.lost_records;
                events.extend((!was_full).then_some(Timed { at: self.last_record, event: Event::Lost }));
            }
            if let Some((nanoseconds, event)) = translate(record, self.tracepoint.as_ref()) {
                self.last_record = Duration::from_nanos(nanoseconds) + suspended;
                events.extend((!event.is_out_of_sight()).then_some(Timed { at: self.last_record, event }));
            }
        }
        // The kernel tells of a loss only with this CPU's next record, and other CPUs' records must not be used first.
        if holds_tasks && bytes + LARGEST_RECORD >= self.size {
            self.was_full = true;
            events.push(Timed { at: self.last_record, event: Event::Lost });
        }
    }
}

fn options(wake_on: WakeUpOn) -> Opts {
    let mut options = Opts { timer: Some(Clock::Monotonic), ..Opts::default() };
    (options.record_id_format.time, options.record_id_format.task, options.wake_up.on) = (true, true, wake_on);
    options
}

fn translate(record: Record, tracepoint: Option<&Tracepoint>) -> Option<(u64, Event)> {
    let pid = |number: u32| Pid(number as i32);
    match record {
        Record::Fork(fork) if fork.task.pid == fork.task.tid => {
            Some((fork.time, Event::Fork { parent: pid(fork.parent_task.pid), child: pid(fork.task.pid) }))
        }
        Record::Fork(fork) => Some((fork.time, Event::NewThread(pid(fork.task.pid)))),
        Record::Exit(exit) => {
            Some((exit.time, Event::Exit { pid: pid(exit.task.pid), is_first_thread: exit.task.pid == exit.task.tid }))
        }
        // The other such records are of names that a process gave itself.
        Record::Comm(comm) if comm.by_execve => {
            let name = comm.comm.to_string_lossy().into_owned();
            Some((comm.record_id?.time?, Event::Exec { pid: pid(comm.task.pid), name }))
        }
        Record::Sample(sample) => {
            let event = tracepoint?.event(pid(sample.record_id.task?.pid), &sample.raw?)?;
            Some((sample.record_id.time?, event))
        }
        _ => None,
    }
}
