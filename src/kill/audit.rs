//! The record of each kill in the system log: who, what and why, then what came of it.

use std::io;
use std::os::unix::net::UnixDatagram;
use std::time::Duration;

use super::plan::Entry;
use crate::collect::timed_reader::TimedReader;
use crate::collect::users::Users;
use crate::ids::{ContainerId, Pgid, Pid, Uid};
use crate::text::Text;

const SOCKET: &str = "/dev/log";
/// Facility `daemon`, level `notice`.
const PRIORITY: u8 = 3 * 8 + 5;
/// syslog(3) waits for ever when the daemon hangs, and a host in that state still needs its kill.
const PATIENCE: Duration = Duration::from_secs(1);
/// Log daemons cut messages at a few kilobytes.
const PIDS_PER_MESSAGE: usize = 40;

pub struct Audit {
    socket: io::Result<UnixDatagram>,
    who: String,
    has_entries: bool,
}

impl Audit {
    pub fn open() -> Audit {
        let connect = || {
            let socket = UnixDatagram::unbound()?;
            socket.set_write_timeout(Some(PATIENCE))?;
            socket.connect(SOCKET)?;
            Ok(socket)
        };
        let uid = Uid(rustix::process::getuid().as_raw());
        let name = Users::default().names([uid].into_iter(), &TimedReader::new(4 * PATIENCE)).remove(&uid);
        let sudo = std::env::var_os("SUDO_USER").map(|user| format!(" sudo_user={}", value(&user.to_string_lossy())));
        let who = format!("user={} uid={uid}{}", value(name.as_deref().unwrap_or("?")), sudo.unwrap_or_default());
        Audit { socket: connect(), who, has_entries: false }
    }

    pub fn before(&mut self, entry: &Entry, grace: Duration) {
        let reason = entry.reason.map(|reason| format!(" reason={reason}")).unwrap_or_default();
        let submitter = value(entry.user.as_deref().unwrap_or("?"));
        let why = format!("status={}{reason} yarn_control={} submitter={submitter}", entry.status, entry.yarn_control);
        // Each group is logged beside its members, so that no number of them makes a message too long.
        for victims in entry.processes.chunks(PIDS_PER_MESSAGE) {
            let is_here = |group: &&Pgid| victims.iter().any(|victim| victim.pgid == **group);
            let (groups, pids) = (joined(entry.groups.iter().filter(is_here)), joined(victims.iter().map(|it| it.pid)));
            self.log("kill", entry.id, &format!("{why} grace_ms={} groups={groups} pids={pids}", grace.as_millis()));
        }
    }

    pub fn thread_dump(&mut self, id: ContainerId, jvm: Pid) {
        self.log("thread_dump", id, &format!("signal=QUIT pids={jvm}"));
    }

    pub fn after(&mut self, entry: &Entry, interrupted: bool) {
        let result = match (entry.is_gone(), interrupted) {
            (true, _) => "ended",
            (false, true) => "interrupted",
            (false, false) => "survivors",
        };
        for victims in entry.processes.chunks(PIDS_PER_MESSAGE) {
            let outcomes = joined(victims.iter().map(|victim| format!("{}:{}", victim.pid, victim.outcome)));
            self.log("outcome", entry.id, &format!("result={result} pids={outcomes}"));
        }
    }

    /// What to tell the operator if the record is not whole.
    pub fn failure(self) -> Option<Text> {
        let error = self.socket.err().filter(|_| self.has_entries)?;
        Some(format!("This kill could not be recorded in the system log: {SOCKET}: {error}").into())
    }

    fn log(&mut self, event: &str, id: ContainerId, fields: &str) {
        self.has_entries = true;
        let Ok(socket) = &self.socket else { return };
        let (own, who) = (Pid::of_this_process(), &self.who);
        let message = format!("<{PRIORITY}>yreap[{own}]: {event} {who} container={id} {fields}");
        if let Err(error) = socket.send(message.as_bytes()) {
            self.socket = Err(error);
        }
    }
}

fn joined<T: ToString>(items: impl Iterator<Item = T>) -> String {
    items.map(|item| item.to_string()).collect::<Vec<_>>().join(",")
}

/// A name that cannot pass for more fields.
fn value(name: &str) -> String {
    Text::clipped(name, 64).replace([' ', '='], "_")
}
