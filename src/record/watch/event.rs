//! What the kernel tells the watcher.

use std::time::Duration;

use crate::ids::Pid;

/// A thread's number in the host's PID namespace, which is how tracepoints name it wherever they are read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct HostPid(pub i32);

#[derive(Clone, Debug, PartialEq)]
pub struct Timed {
    /// Since boot.
    pub at: Duration,
    pub event: Event,
}

/// A process outside our PID namespace has the pid 0.
#[derive(Clone, Debug, PartialEq)]
pub enum Event {
    Fork {
        parent: Pid,
        child: Pid,
    },
    NewThread(Pid),
    Exec {
        pid: Pid,
        name: String,
    },
    /// Of one thread.
    Exit {
        pid: Pid,
        is_first_thread: bool,
    },
    Signal {
        from: Cause,
        to: HostPid,
        name: &'static str,
    },
    /// A thread takes a TERM or KILL, which shows both of its numbers.
    Delivery {
        host_pid: HostPid,
        pid: Pid,
    },
    OomVictim(HostPid),
    /// Forks and exits are missing from here on, up to the moment when this is returned.
    Lost,
}

impl Event {
    /// Whether it concerns only a process outside our PID namespace.
    pub fn is_out_of_sight(&self) -> bool {
        match *self {
            Event::Fork { child: pid, .. }
            | Event::NewThread(pid)
            | Event::Exec { pid, .. }
            | Event::Exit { pid, .. }
            | Event::Delivery { pid, .. } => pid.0 <= 0,
            Event::Signal { .. } | Event::OomVictim(_) | Event::Lost => false,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cause {
    Process(Pid),
    Kernel,
    OomKiller,
}
