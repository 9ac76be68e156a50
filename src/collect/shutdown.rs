//! The threads that a JVM has only while it shuts down.

use super::proc_dir::{ProcDir, Task, start_of};
use crate::facts::Shutdown;
use crate::ids::Pid;

/// Threads are listed in the order they started, and a JVM that is shutting down starts few more, so the first `skip`
/// can go unread.
pub fn read(proc: &ProcDir, pid: Pid, skip: u32, buffer: &mut Vec<u8>) -> rustix::io::Result<Shutdown> {
    const OTHER_NAMES: [&[u8]; 3] = [b"SIGINT handler", b"SIGHUP handler", b"shutdown-hook-"];
    let mut has_begun = false;
    // The listing begins with `.` and `..`.
    for (thread, _) in proc.numbers(&format!("{pid}/task"), u64::from(skip) + 2)?.into_iter().rev() {
        let task = Task { pid, thread: Some(thread) };
        let Ok(name) = proc.read(task, "comm", buffer) else { continue };
        // Each TERM starts one, which stays until the JVM exits.
        if name.starts_with(b"SIGTERM handler") {
            return Ok(Shutdown { has_begun: true, got_term: proc.stat(task, buffer).ok().as_ref().map(start_of) });
        }
        has_begun |= OTHER_NAMES.iter().any(|other| name.starts_with(other));
    }
    Ok(Shutdown { has_begun, got_term: None })
}
