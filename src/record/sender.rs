//! Who is behind a process: its account, its login and its terminal.

use std::time::Duration;

use crate::assessment::SignalSource;
use crate::assessment::history::Sender;
use crate::collect::proc_dir::{ProcDir, start_of, status_fields};
use crate::collect::timed_reader::TimedReader;
use crate::collect::users::Users;
use crate::ids::{Pid, StartMs, Uid};
use crate::text::Text;

/// What the kernel shows for a login uid or an audit session that was never set.
const UNSET: u32 = u32::MAX;

#[derive(Clone, Debug, Default)]
pub struct Credentials {
    /// The real uid.
    pub uid: Option<Uid>,
    /// Set at login, and kept through sudo and su.
    pub login: Option<Uid>,
    pub terminal: Option<Text>,
}

impl Credentials {
    /// With the process's start time, which is read last, so that it shows whose the rest was.
    pub fn read(proc: &ProcDir, pid: Pid, buffer: &mut Vec<u8>) -> Option<(Credentials, StartMs)> {
        let uid = real_uid(proc, pid, buffer);
        let login = audit_number(proc, pid, "loginuid", buffer).map(Uid);
        let stat = proc.stat(pid.into(), buffer).ok()?;
        Some((Credentials { uid, login, terminal: terminal_name(stat.tty_nr()) }, start_of(&stat)))
    }
}

pub fn real_uid(proc: &ProcDir, pid: Pid, buffer: &mut Vec<u8>) -> Option<Uid> {
    let status = String::from_utf8_lossy(proc.read(pid.into(), "status", buffer).ok()?);
    status_fields(&status, "Uid:").next()?.parse().ok().map(Uid)
}

/// `name` is `loginuid` or `sessionid`.
pub fn audit_number(proc: &ProcDir, pid: Pid, name: &str, buffer: &mut Vec<u8>) -> Option<u32> {
    let text = String::from_utf8_lossy(proc.read(pid.into(), name, buffer).ok()?);
    text.trim().parse().ok().filter(|&number| number != UNSET)
}

/// The device numbers are fixed by the kernel's list of devices.
fn terminal_name((major, minor): (i32, i32)) -> Option<Text> {
    let name = match (major, minor) {
        (0, _) => return None,
        (136, _) => format!("pts/{minor}"),
        (4, ..64) => format!("tty{minor}"),
        (4, _) => format!("ttyS{}", minor - 64),
        _ => format!("device {major}:{minor}"),
    };
    Some(name.into())
}

/// Turns credentials into names, and waits only so long for a directory service.
pub struct Namer {
    users: Users,
    timed: TimedReader,
    timeout: Duration,
}

impl Namer {
    pub fn new(timeout: Duration) -> Namer {
        Namer { users: Users::default(), timed: TimedReader::new(timeout), timeout }
    }

    pub fn sender(&mut self, source: SignalSource, pid: Pid, command: Option<Text>, who: Credentials) -> Sender {
        self.timed.restart(self.timeout);
        self.users.look_up(who.uid.into_iter().chain(who.login), &self.timed);
        let names = self.users.known();
        let name = |uid: Uid| names.get(&uid)?.clone();
        Sender {
            source,
            pid: Some(pid),
            command,
            uid: who.uid,
            user: who.uid.and_then(name),
            login_user: who.login.map(|uid| name(uid).unwrap_or_else(|| uid.to_string().into())),
            terminal: who.terminal,
        }
    }

    pub fn this_process(mut self) -> Sender {
        let pid = Pid::of_this_process();
        let read = ProcDir::open("/proc".as_ref()).ok().and_then(|proc| Credentials::read(&proc, pid, &mut Vec::new()));
        let uid = Some(Uid(rustix::process::getuid().as_raw()));
        let who = Credentials { uid, ..read.unwrap_or_default().0 };
        let mut sender = self.sender(SignalSource::Other, pid, Some("yreap".into()), who);
        let sudo_user = || Some(Text::clipped(&std::env::var_os("SUDO_USER")?.to_string_lossy(), 64));
        sender.login_user = sender.login_user.or_else(sudo_user);
        sender
    }
}
