//! Why a process could not be read, and how the coverage says so.

use std::collections::BTreeMap;

use rustix::io::Errno;

use crate::facts::{Gap, GapCode};
use crate::ids::Pid;
use crate::text::human;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum ReadFailure {
    Denied,
    Blocked,
    /// With this errno.
    Failed(i32),
}

impl From<Errno> for ReadFailure {
    fn from(error: Errno) -> ReadFailure {
        if matches!(error, Errno::ACCESS | Errno::PERM) {
            ReadFailure::Denied
        } else {
            ReadFailure::Failed(error.raw_os_error())
        }
    }
}

/// One for each kind of trouble.
pub fn gaps(troubled: impl Iterator<Item = (Pid, ReadFailure)>) -> Vec<Gap> {
    let mut by_kind: BTreeMap<ReadFailure, Vec<Pid>> = BTreeMap::new();
    for (pid, trouble) in troubled {
        by_kind.entry(trouble).or_default().push(pid);
    }
    let gap = |(trouble, pids): (ReadFailure, Vec<Pid>)| {
        let (count, pids) = (human::count(pids.len(), "process"), human::list(pids));
        match trouble {
            ReadFailure::Denied => {
                Gap::new(GapCode::PermissionDenied, format!("{count} could not be inspected; run as root"))
            }
            ReadFailure::Blocked => {
                Gap::new(GapCode::ProcessBlocked, format!("reading {count} did not finish in time: pid {pids}"))
            }
            ReadFailure::Failed(errno) => {
                let error = Errno::from_raw_os_error(errno);
                Gap::new(GapCode::ProcessUnreadable, format!("{count} could not be read: {error}: pid {pids}"))
            }
        }
    };
    by_kind.into_iter().map(gap).collect()
}
