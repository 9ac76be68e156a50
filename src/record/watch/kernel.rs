//! The records of all CPUs, as one stream in the order in which things happened.

use std::io;
use std::os::fd::OwnedFd;
use std::time::Duration;

use rustix::event::epoll;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use rustix::time::{ClockId, Timespec};

use super::event::{Cause, Event, Timed};
use super::ring::Ring;
use super::tracepoints::{self, Kind, Tracepoint};
use crate::record::boot;
use crate::record::store::about;

const ONLINE_CPUS: &str = "/sys/devices/system/cpu/online";
/// How much later than its KILL the OOM killer may name a victim. It does both under one spinlock. Every later record
/// waits this long too, a short container's launch among them, so it must stay small.
const OOM_NOTICE: Duration = Duration::from_millis(3);

pub struct Kernel {
    rings: Vec<Ring>,
    poll: OwnedFd,
    cpus: Vec<u32>,
    /// Read, and too new to be put in order yet.
    held: Vec<Timed>,
    /// Why signals cannot be seen, if they cannot.
    pub no_signals: Option<io::Error>,
    pub wakes_on_launch: bool,
}

impl Kernel {
    pub fn open(in_host_namespace: bool) -> io::Result<Kernel> {
        // Each CPU takes up to five descriptors.
        let most = getrlimit(Resource::Nofile).maximum;
        let _ = setrlimit(Resource::Nofile, Rlimit { current: most, maximum: most });
        let cpus = online_cpus()?;
        let size = ((4 << 20) / cpus.len().next_power_of_two()).clamp(64 << 10, 1 << 20);
        let rings: io::Result<Vec<Ring>> = cpus.iter().map(|&cpu| Ring::of_tasks(cpu, size)).collect();
        let mut rings = rings.map_err(|error| about("perf_event_open", error))?;

        let tracefs = tracepoints::open_tracefs();
        let mut trace = |kind| {
            let tracefs = tracefs.as_ref().map_err(|error| io::Error::other(format!("tracefs: {error}")))?;
            let tracepoint = Tracepoint::find(tracefs, kind)?;
            let more: io::Result<Vec<_>> =
                cpus.iter().map(|&cpu| Ring::of_tracepoint(cpu, &tracepoint, kind)).collect();
            more.map(|more| rings.extend(more))
        };
        let pairing = if in_host_namespace { Ok(()) } else { trace(Kind::Delivery) };
        let no_signals = pairing.and_then(|()| trace(Kind::Signal)).err();
        // Without this one, a KILL from the OOM killer is put down to the kernel.
        let _ = trace(Kind::OomVictim);
        let wakes_on_launch = trace(Kind::Launch).is_ok();

        let poll = epoll::create(epoll::CreateFlags::CLOEXEC)?;
        for ring in &rings {
            epoll::add(&poll, ring.file(), epoll::EventData::new_u64(0), epoll::EventFlags::IN)?;
        }
        Ok(Kernel { rings, poll, cpus, held: Vec::new(), no_signals, wakes_on_launch })
    }

    /// A CPU that came online later has no ring, and the kernel does not count its records as lost.
    pub fn covers_every_cpu(&self) -> bool {
        online_cpus().map_or(true, |cpus| cpus == self.cpus)
    }

    pub fn dropped(&self) -> u64 {
        self.rings.iter().map(|ring| ring.dropped).sum()
    }

    /// Returns early for a launch, a signal, or a ring that is filling up.
    pub fn wait(&self, longest: Duration) {
        // A held record has already used up its wake-up call.
        if !self.held.is_empty() {
            return;
        }
        let mut ready = [const { std::mem::MaybeUninit::uninit() }; 64];
        // An interruption only makes this round come sooner.
        let _ = epoll::wait(&self.poll, &mut ready, Timespec::try_from(longest).ok().as_ref());
    }

    pub fn take(&mut self) -> Vec<Timed> {
        let monotonic = boot::read_clock(ClockId::Monotonic);
        let now = boot::uptime();
        for ring in &mut self.rings {
            ring.drain(now.saturating_sub(monotonic), &mut self.held);
        }
        release(&mut self.held, now)
    }
}

/// Takes the events up to `now`, the moment before the first ring was read.
///
/// A later one may have a cause, such as its own fork, that reached another CPU's ring after that ring was read.
fn release(held: &mut Vec<Timed>, now: Duration) -> Vec<Timed> {
    held.sort_by_key(|timed| timed.at);
    name_the_oom_killer(held);
    if let Some(loss) = held.iter().position(|timed| timed.event == Event::Lost) {
        held.truncate(loss + 1);
        return std::mem::take(held);
    }
    let must_wait = |timed: &Timed| match timed.event {
        Event::Signal { from: Cause::Kernel, .. } => timed.at + OOM_NOTICE > now,
        _ => timed.at > now,
    };
    let later = held.split_off(held.iter().position(must_wait).unwrap_or(held.len()));
    std::mem::replace(held, later)
}

fn name_the_oom_killer(events: &mut [Timed]) {
    for index in 0..events.len() {
        let Event::OomVictim(victim) = events[index].event else { continue };
        for earlier in &mut events[..index] {
            if let Event::Signal { from: from @ Cause::Kernel, to, .. } = &mut earlier.event
                && *to == victim
            {
                *from = Cause::OomKiller;
            }
        }
    }
}

/// The file holds a list such as `0-3,8`.
fn online_cpus() -> io::Result<Vec<u32>> {
    let list = std::fs::read_to_string(ONLINE_CPUS).map_err(|error| about(ONLINE_CPUS, error))?;
    let mut cpus = Vec::new();
    for range in list.trim().split(',') {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        cpus.extend(first.parse::<u32>().map_err(io::Error::other)?..=last.parse().map_err(io::Error::other)?);
    }
    Ok(cpus)
}

#[cfg(test)]
mod tests {
    use super::super::event::HostPid;
    use super::*;
    use crate::ids::Pid;

    fn at(milliseconds: u64, event: Event) -> Timed {
        Timed { at: Duration::from_millis(milliseconds), event }
    }

    fn fork(milliseconds: u64, parent: i32, child: i32) -> Timed {
        at(milliseconds, Event::Fork { parent: Pid(parent), child: Pid(child) })
    }

    #[test]
    fn a_child_waits_for_its_own_fork_from_another_cpu() {
        let mut held = vec![fork(8, 2, 3), fork(12, 4, 5), fork(7, 1, 2)];
        assert_eq!(release(&mut held, Duration::from_millis(10)), [fork(7, 1, 2), fork(8, 2, 3)]);
        held.push(fork(11, 3, 4));
        assert_eq!(release(&mut held, Duration::from_millis(20)), [fork(11, 3, 4), fork(12, 4, 5)]);
    }

    #[test]
    fn nothing_after_a_loss_on_one_cpu_is_taken_from_another() {
        let mut held = vec![fork(5, 1, 2), at(5, Event::Lost), fork(4, 7, 8), fork(6, 8, 9)];
        let taken = release(&mut held, Duration::from_millis(10));
        assert_eq!((taken, held), (vec![fork(4, 7, 8), fork(5, 1, 2), at(5, Event::Lost)], vec![]));
    }

    #[test]
    fn a_kill_by_the_kernel_waits_to_see_if_it_was_the_oom_killers() {
        let kill = |from| at(9, Event::Signal { from, to: HostPid(3), name: "KILL" });
        let mut held = vec![kill(Cause::Kernel)];
        assert_eq!(release(&mut held, Duration::from_millis(10)), []);
        held.push(at(11, Event::OomVictim(HostPid(3))));
        assert_eq!(release(&mut held, Duration::from_millis(12))[0], kill(Cause::OomKiller));
    }
}
