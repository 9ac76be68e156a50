//! Getting a Kerberos token with a NodeManager's own keytab.
//!
//! The system's library does the work, in a child process that is this same program. It cannot be done in a thread: the
//! library takes its settings from the environment, nothing interrupts its wait for a KDC, and a krb5.conf can name
//! code to load, which must never run in a process that has root's rights.

mod gssapi;
mod helper;
mod principal;

use std::io::Read;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc;
use std::thread;
use std::time::Instant;

pub use helper::{Token, run_if_helper};

use super::proc_dir::{ProcDir, Task};
use super::rights::Account;
use crate::facts::KerberosLogin;
use crate::ids::Uid;
use crate::text::Text;

const LARGEST_OUTPUT: u64 = 256 << 10;

/// A token for `login.server`, got as the process would get one: in its account and its root folder, and in the network
/// namespace of the calling thread. `uid` is what the process had when `login` was read from it.
pub fn token(proc: &ProcDir, task: Task, uid: Uid, login: &KerberosLogin, deadline: Instant) -> Result<Token, String> {
    let account = Account::of(proc, task, &mut Vec::new()).map_err(|error| format!("its account: {error}"))?;
    if account.uid.as_raw() != uid.0 {
        return Err("it runs as two accounts".to_owned());
    }
    let order = helper::Order {
        login: login.clone(),
        uid: uid.0,
        gid: account.gid.as_raw(),
        groups: account.groups.iter().map(|group| group.as_raw()).collect(),
        time_limit: deadline.saturating_duration_since(Instant::now()),
        changes_root: proc.namespace(task, "mnt") != proc.namespace("self", "mnt"),
    };
    let mut command = Command::new("/proc/self/exe");
    // The argument makes any other program that links this library, such as a test, stop at once.
    command.arg0(helper::NAME).arg("--kerberos-helper").current_dir(proc.path_of(task, "root"));
    command.env_clear().env(helper::ORDER, serde_json::to_string(&order).map_err(|error| error.to_string())?);
    command.env("KRB5CCNAME", "MEMORY:yreap").env("KRB5_CLIENT_KTNAME", format!("FILE:{}", login.client.keytab));
    command.envs(login.krb5_conf.iter().map(|path| ("KRB5_CONFIG", path)));
    let child = command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn();
    let mut child = child.map_err(|error| format!("the login could not be started: {error}"))?;

    let output = output_by(&mut child, deadline);
    // It ends itself at the deadline, but may be stuck on a disk, so another thread collects it.
    let _ = thread::Builder::new().spawn(move || child.wait());
    let outcome: helper::Outcome = serde_json::from_slice(&output?).map_err(|_| "the login ended with no result")?;
    outcome.map_err(|why| Text::clipped(&why, 300).to_string())
}

fn output_by(child: &mut Child, deadline: Instant) -> Result<Vec<u8>, String> {
    let (sender, output) = mpsc::channel();
    let mut pipe = child.stdout.take().ok_or("the login has no output")?.take(LARGEST_OUTPUT);
    let read = move || {
        let mut bytes = Vec::new();
        let _ = pipe.read_to_end(&mut bytes);
        sender.send(bytes)
    };
    thread::Builder::new().spawn(read).map_err(|error| format!("the login could not be started: {error}"))?;
    let time_left = deadline.saturating_duration_since(Instant::now());
    output.recv_timeout(time_left).map_err(|_| "the KDC gave no ticket in time".to_owned())
}
