//! The record of each kill in the system log: who, what and why, then what came of it.

use std::io;
use std::os::unix::net::UnixDatagram;
use std::time::Duration;

use super::plan::Entry;
use crate::collect::timed_reader::TimedReader;
use crate::collect::users::Users;
use crate::ids::{Pid, Uid};
use crate::text::{Text, human};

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
        let groups = human::list(&entry.groups).replace(' ', "");
        let pids = entry.processes.iter().map(|victim| victim.pid.to_string());
        self.log("kill", entry, &format!("{why} grace_ms={} groups={groups} pids=", grace.as_millis()), pids.collect());
    }

    pub fn after(&mut self, entry: &Entry, interrupted: bool) {
        let result = match (entry.is_gone(), interrupted) {
            (true, _) => "ended",
            (false, true) => "interrupted",
            (false, false) => "survivors",
        };
        let outcomes = entry.processes.iter().map(|victim| format!("{}:{}", victim.pid, victim.outcome));
        self.log("outcome", entry, &format!("result={result} pids="), outcomes.collect());
    }

    /// What to tell the operator if the record is not whole.
    pub fn failure(self) -> Option<Text> {
        let error = self.socket.err().filter(|_| self.has_entries)?;
        Some(format!("This kill could not be recorded in the system log: {SOCKET}: {error}").into())
    }

    fn log(&mut self, event: &str, entry: &Entry, fields: &str, pids: Vec<String>) {
        self.has_entries = true;
        for pids in pids.chunks(PIDS_PER_MESSAGE) {
            let Ok(socket) = &self.socket else { return };
            let (own, who, id) = (Pid::of_this_process(), &self.who, entry.id);
            let message = format!("<{PRIORITY}>yreap[{own}]: {event} {who} container={id} {fields}{}", pids.join(","));
            if let Err(error) = socket.send(message.as_bytes()) {
                self.socket = Err(error);
            }
        }
    }
}

/// A name that cannot pass for more fields.
fn value(name: &str) -> String {
    Text::clipped(name, 64).replace([' ', '='], "_")
}
