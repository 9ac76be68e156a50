//! The span within which a pid and a start time name one process, and its clock.

use std::io;
use std::time::Duration;

use jiff::Timestamp;
use procfs::FromRead;
use procfs::process::Stat;
use rustix::time::{ClockId, clock_gettime};
use serde::{Deserialize, Serialize};

use crate::collect::proc_dir::start_of;
use crate::ids::StartMs;

/// One boot of the kernel, and one PID namespace within it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Boot {
    pub id: String,
    pub pid_namespace: String,
    /// A namespace's number is used again once it has ended.
    pub init_started: StartMs,
}

impl Boot {
    pub fn current() -> io::Result<Boot> {
        Ok(Boot {
            id: std::fs::read_to_string("/proc/sys/kernel/random/boot_id")?.trim().to_owned(),
            pid_namespace: std::fs::read_link("/proc/self/ns/pid")?.to_string_lossy().into_owned(),
            init_started: start_of(&Stat::from_file("/proc/1/stat").map_err(io::Error::other)?),
        })
    }

    /// The kernel gives the host's own PID namespace a fixed number.
    pub fn is_host_namespace(&self) -> bool {
        self.pid_namespace == "pid:[4026531836]"
    }
}

pub fn read_clock(clock: ClockId) -> Duration {
    Duration::try_from(clock_gettime(clock)).unwrap_or_default()
}

pub fn uptime() -> Duration {
    read_clock(ClockId::Boottime)
}

pub fn as_ms(uptime: Duration) -> StartMs {
    StartMs(uptime.as_millis() as u64)
}

/// The date of a moment since boot, in whole seconds as in a report.
pub fn date_of(moment: Duration) -> Timestamp {
    let date = Timestamp::now() - uptime().saturating_sub(moment);
    Timestamp::from_second(date.as_second()).unwrap_or(date)
}

pub fn now() -> Timestamp {
    date_of(uptime())
}
