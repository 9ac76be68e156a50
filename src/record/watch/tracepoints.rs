//! The tracepoints that the watcher uses. Their numbers and layouts differ between kernels, and tracefs gives both.

use std::ffi::CStr;
use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;

use rustix::fs::{Mode, OFlags};
use rustix::mount::{self, FsMountFlags, FsOpenFlags, MountAttrFlags};

use super::event::{Cause, Event, HostPid};
use crate::ids::Pid;

const KILL: i32 = 9;
/// The `si_code` of a signal that no process sent.
const SI_KERNEL: i32 = 0x80;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Signal,
    Delivery,
    OomVictim,
    /// It only wakes the watcher, which must read a wrapper's arguments before a short container is over.
    Launch,
}

#[derive(Clone, Debug)]
pub struct Tracepoint {
    pub id: u64,
    kind: Kind,
    /// Where each of the kind's fields is in a sample.
    offsets: Vec<usize>,
}

impl Kind {
    fn folder_and_fields(self) -> (&'static str, &'static [&'static str]) {
        match self {
            Kind::Signal => ("signal/signal_generate", &["pid", "sig", "code"]),
            Kind::Delivery => ("signal/signal_deliver", &["common_pid"]),
            Kind::OomVictim => ("oom/mark_victim", &["pid"]),
            Kind::Launch => ("sched/sched_process_exec", &[]),
        }
    }

    pub fn filter(self) -> Option<&'static CStr> {
        match self {
            // Any other result means that the signal was ignored, or that the target was already dying.
            Kind::Signal => Some(c"(sig == 9 || sig == 15) && result == 0"),
            Kind::Delivery => Some(c"sig == 9 || sig == 15"),
            Kind::OomVictim => None,
            // Each of YARN's executors runs one of these as a container starts.
            Kind::Launch => Some(c"filename ~ \"*/setsid\" || filename ~ \"*/container-executor\""),
        }
    }
}

impl Tracepoint {
    pub fn find(tracefs: &OwnedFd, kind: Kind) -> io::Result<Tracepoint> {
        let path = format!("events/{}/format", kind.folder_and_fields().0);
        let file = rustix::fs::openat(tracefs, &path, OFlags::RDONLY | OFlags::CLOEXEC, Mode::empty())?;
        Tracepoint::parse(kind, &io::read_to_string(File::from(file))?)
            .ok_or_else(|| io::Error::other(format!("{path} is not as expected")))
    }

    fn parse(kind: Kind, format: &str) -> Option<Tracepoint> {
        let offset = |field: &&str| {
            let (_, rest) = format.split_once(&format!(" {field};\toffset:"))?;
            rest.split_once(";\tsize:4;")?.0.parse().ok()
        };
        Some(Tracepoint {
            id: format.lines().find_map(|line| line.strip_prefix("ID: "))?.parse().ok()?,
            kind,
            offsets: kind.folder_and_fields().1.iter().map(offset).collect::<Option<_>>()?,
        })
    }

    /// `running` is the process that was on the CPU.
    pub fn event(&self, running: Pid, sample: &[u8]) -> Option<Event> {
        let field = |index: usize| Some(i32::from_ne_bytes(*sample.get(self.offsets[index]..)?.first_chunk()?));
        match self.kind {
            Kind::Signal => Some(Event::Signal {
                to: HostPid(field(0)?),
                name: if field(1)? == KILL { "KILL" } else { "TERM" },
                from: if field(2)? == SI_KERNEL { Cause::Kernel } else { Cause::Process(running) },
            }),
            Kind::Delivery => Some(Event::Delivery { host_pid: HostPid(field(0)?), pid: running }),
            Kind::OomVictim => Some(Event::OomVictim(HostPid(field(0)?))),
            Kind::Launch => None,
        }
    }
}

pub fn open_tracefs() -> io::Result<OwnedFd> {
    for usual in ["/sys/kernel/tracing", "/sys/kernel/debug/tracing"] {
        if let Ok(folder) = File::open(usual)
            && rustix::fs::statat(&folder, "events", rustix::fs::AtFlags::empty()).is_ok()
        {
            return Ok(folder.into());
        }
    }
    // This mount is attached nowhere, so nobody else sees it, and it ends with the descriptor. Linux 5.2 and later.
    let context = mount::fsopen("tracefs", FsOpenFlags::FSOPEN_CLOEXEC)?;
    mount::fsconfig_create(&context)?;
    Ok(mount::fsmount(&context, FsMountFlags::FSMOUNT_CLOEXEC, MountAttrFlags::MOUNT_ATTR_RDONLY)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    const FORMAT: &str = "name: signal_generate\nID: 7\nformat:\n\tfield:int common_pid;\toffset:0;\tsize:4;\tsigned:1;\n\
        \tfield:int sig;\toffset:4;\tsize:4;\tsigned:1;\n\tfield:int code;\toffset:8;\tsize:4;\tsigned:1;\n\
        \tfield:pid_t pid;\toffset:12;\tsize:4;\tsigned:1;\n";

    #[test]
    fn fields_are_read_where_this_kernel_puts_them() {
        let tracepoint = Tracepoint::parse(Kind::Signal, FORMAT).unwrap();
        let sample = [1, 15, 0, 77].map(i32::to_ne_bytes).concat();
        let sent = Event::Signal { from: Cause::Process(Pid(5)), to: HostPid(77), name: "TERM" };
        assert_eq!((tracepoint.id, tracepoint.event(Pid(5), &sample)), (7, Some(sent)));
        assert_eq!(tracepoint.event(Pid(5), &sample[..14]), None);
    }

    #[test]
    fn a_field_of_another_size_is_not_guessed_at() {
        assert!(Tracepoint::parse(Kind::Signal, &FORMAT.replace("offset:4;\tsize:4", "offset:4;\tsize:8")).is_none());
    }
}
