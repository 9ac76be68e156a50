//! The only file that sends signals to other processes.

use std::fs::OpenOptions;
use std::io::{self, Write};
use std::path::Path;
use std::sync::LazyLock;

use rustix::io::{Errno, Result};
use rustix::process::{self, PidfdFlags, Signal};

use crate::collect::proc_dir::ProcDir;
use crate::ids::{Identity, Pgid, Pid};

/// Fails with ESRCH if the process has ended, whoever has its pid now.
pub fn to_process(proc: &ProcDir, target: Identity, signal: Signal) -> Result<()> {
    let pid = checked(target.pid.0, Pid::of_this_process().0)?;
    // Opened before the check, so that the descriptor is known to hold the process that passed it. Kernels before 5.3
    // have no pidfd, and there the pid could still be reused between the check and kill(2).
    let pidfd = process::pidfd_open(pid, PidfdFlags::empty());
    proc.living(target, &mut Vec::new())?.ok_or(Errno::SRCH)?;
    match pidfd {
        Ok(pidfd) => process::pidfd_send_signal(pidfd, signal),
        Err(_) => process::kill_process(pid, signal),
    }
}

/// The caller must know that the group is still the one that it verified.
pub fn to_group(group: Pgid, signal: Signal) -> Result<()> {
    process::kill_process_group(checked_group(group)?, signal)
}

/// Zombies count, and so do processes that we may not signal.
pub fn group_exists(group: Pgid) -> bool {
    checked_group(group).and_then(process::test_kill_process_group) != Err(Errno::SRCH)
}

/// KILL to everything in a v2 cgroup at once, which no fork can outrun. Linux 5.14 and later.
pub fn to_cgroup(folder: &Path) -> io::Result<()> {
    OpenOptions::new().write(true).open(folder.join("cgroup.kill"))?.write_all(b"1")
}

fn checked_group(group: Pgid) -> Result<process::Pid> {
    // Not getpgrp: it returns 0 when our group began outside this PID namespace, which rustix takes to be impossible.
    static OWN: LazyLock<Option<i32>> =
        LazyLock::new(|| Some(procfs::process::Process::myself().ok()?.stat().ok()?.pgrp));
    checked(group.0, OWN.ok_or(Errno::INVAL)?)
}

/// The last line of defence: to kill(2), 0 and -1 mean our own group and everyone.
fn checked(number: i32, own: i32) -> Result<process::Pid> {
    process::Pid::from_raw(number.max(0)).filter(|_| number > 1 && number != own).ok_or(Errno::INVAL)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_that_mean_many_processes_or_ourselves_are_refused() {
        assert_eq!([-5, -1, 0, 1, 77].map(|number| checked(number, 77)), [Err(Errno::INVAL); 5]);
        assert_eq!(checked(2, 77).map(|pid| pid.as_raw_nonzero().get()), Ok(2));
    }
}
