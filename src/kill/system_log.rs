//! Writing to the system log in the operator's name.

use std::io;
use std::os::unix::net::UnixDatagram;
use std::time::Duration;

use crate::assessment::history::Sender;
use crate::ids::{ContainerId, Pid};
use crate::record::sender::Namer;
use crate::text::Text;

const SOCKET: &str = "/dev/log";
/// Facility `daemon`, level `notice`.
const PRIORITY: u8 = 3 * 8 + 5;
/// syslog(3) waits for ever when the daemon hangs, and a host in that state still needs its kill.
const PATIENCE: Duration = Duration::from_secs(1);

pub struct SystemLog {
    socket: io::Result<UnixDatagram>,
    pub operator: Sender,
    who: String,
    has_entries: bool,
}

impl SystemLog {
    pub fn open() -> SystemLog {
        let connect = || {
            let socket = UnixDatagram::unbound()?;
            socket.set_write_timeout(Some(PATIENCE))?;
            socket.connect(SOCKET)?;
            Ok(socket)
        };
        let operator = Namer::new(4 * PATIENCE).this_process();
        let (name, uid) = (value(operator.user.as_deref().unwrap_or("?")), operator.uid.unwrap_or_default());
        let sudo = std::env::var_os("SUDO_USER").map(|user| format!(" sudo_user={}", value(&user.to_string_lossy())));
        let who = format!("user={name} uid={uid}{}", sudo.unwrap_or_default());
        SystemLog { socket: connect(), operator, who, has_entries: false }
    }

    pub fn thread_dump(&mut self, id: ContainerId, jvm: Pid) {
        self.log("thread_dump", &format!("container={id} signal=QUIT pids={jvm}"));
    }

    /// What to tell the operator if the record is not whole.
    pub fn failure(self) -> Option<Text> {
        let error = self.socket.err().filter(|_| self.has_entries)?;
        Some(format!("This kill could not be recorded in the system log: {SOCKET}: {error}").into())
    }

    pub fn log(&mut self, event: &str, fields: &str) {
        self.has_entries = true;
        let Ok(socket) = &self.socket else { return };
        let (own, who) = (Pid::of_this_process(), &self.who);
        let message = format!("<{PRIORITY}>yreap[{own}]: {event} {who} {fields}");
        if let Err(error) = socket.send(message.as_bytes()) {
            self.socket = Err(error);
        }
    }
}

/// A name that cannot pass for more fields.
pub fn value(name: &str) -> String {
    Text::clipped(name, 64).replace([' ', '='], "_")
}
