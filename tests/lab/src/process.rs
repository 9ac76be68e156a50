//! Starting, watching and signalling processes inside the sandbox.

use std::io::{self, Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use procfs::process::{Process, Stat};
pub use rustix::process::Signal;

use crate::sandbox::{Account, PATH, Sandbox};

pub type Pid = i32;

/// Long enough for a real Hadoop on two busy cores.
const PATIENCE: Duration = Duration::from_secs(90);

#[track_caller]
pub fn wait_for<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let began = Instant::now();
    loop {
        if let Some(found) = probe() {
            return found;
        }
        assert!(began.elapsed() < PATIENCE, "gave up waiting for {what}");
        std::thread::sleep((began.elapsed() / 10).clamp(Duration::from_millis(1), Duration::from_millis(100)));
    }
}

#[track_caller]
pub fn wait_until(what: &str, mut probe: impl FnMut() -> bool) {
    wait_for(what, || probe().then_some(()));
}

pub fn stat(pid: Pid) -> Option<Stat> {
    Process::new(pid).and_then(|process| process.stat()).ok()
}

pub fn is_alive(pid: Pid) -> bool {
    stat(pid).is_some_and(|stat| stat.state != 'Z' || stat.num_threads > 1)
}

#[track_caller]
pub fn wait_for_exit(pid: Pid) {
    wait_until(&format!("{pid} to exit"), || !is_alive(pid));
}

pub fn all() -> impl Iterator<Item = Stat> {
    procfs::process::all_processes().unwrap().filter_map(|process| process.ok()?.stat().ok())
}

/// A command with a clean environment, in `/`.
pub fn command(program: &str, account: Account) -> Command {
    let mut command = Command::new(program);
    command.env_clear().env("PATH", PATH).current_dir("/").stdin(Stdio::null());
    if account != Account::ROOT {
        command.uid(account.uid).gid(account.uid);
    }
    command
}

pub fn shell(script: &str, account: Account) -> Command {
    let mut shell = command("bash", account);
    shell.args(["-c", script]);
    shell
}

/// Runs it to its end, and returns what it printed.
#[track_caller]
pub fn succeed(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    let printed = String::from_utf8_lossy(&output.stdout).into_owned();
    assert!(output.status.success(), "{command:?} failed:\n{printed}{}", String::from_utf8_lossy(&output.stderr));
    printed
}

impl Sandbox {
    /// Starts it in a session of its own, under init, with its output discarded.
    pub fn daemon(&self, command: &mut Command) -> Pid {
        let (mut reader, writer) = io::pipe().unwrap();
        // SAFETY: between fork and exec this only makes system calls.
        unsafe {
            command.pre_exec(move || match libc::fork() {
                0 => rustix::process::setsid().map(drop).map_err(Into::into),
                child => {
                    (&writer).write_all(&child.to_ne_bytes())?;
                    libc::_exit(0)
                }
            });
        }
        command.stdout(Stdio::null()).stderr(Stdio::null()).status().unwrap();
        let mut pid = [0; 4];
        reader.read_exact(&mut pid).unwrap();
        Pid::from_ne_bytes(pid)
    }

    /// Reuses a pid. Nothing else in the sandbox may be forking.
    pub fn daemon_with_pid(&self, pid: Pid, command: &mut Command) {
        wait_until("the pid to be free", || stat(pid).is_none());
        // Start times come in ticks of 10 ms.
        std::thread::sleep(Duration::from_millis(20));
        std::fs::write("/proc/sys/kernel/ns_last_pid", (pid - 1).to_string()).unwrap();
        // SAFETY: between fork and exec this only makes a system call.
        unsafe { command.pre_exec(|| rustix::process::setsid().map(drop).map_err(Into::into)) };
        let mut child = command.spawn().unwrap();
        assert_eq!(child.id() as Pid, pid);
        std::fs::write("/proc/sys/kernel/ns_last_pid", "20000").unwrap();
        std::thread::spawn(move || child.wait());
    }

    /// Waits for the next actor to have set itself up, and returns its tag and its pid in our namespace.
    pub fn next_ready(&self) -> (String, Pid) {
        let (mut stream, _) = wait_for("an actor to start", || self.ready.accept().ok());
        let pid = rustix::net::sockopt::socket_peercred(&stream).unwrap().pid.as_raw_nonzero().get();
        (io::read_to_string(&mut stream).unwrap(), pid)
    }

    /// Runs a script as a daemon, and returns the pid of the one actor that it starts.
    pub fn start_actor(&self, script: &mut Command) -> Pid {
        self.daemon(script);
        self.next_ready().1
    }

    /// A negative `pid` is a group. One that has already gone is no error.
    pub fn signal(&self, pid: Pid, signal: Signal) {
        assert!(pid.abs() > 1);
        // SAFETY: a plain system call.
        unsafe { libc::kill(pid, signal.as_raw()) };
    }

    pub fn kill(&self, pid: Pid) {
        self.signal(pid, Signal::KILL);
        wait_for_exit(pid);
    }
}
