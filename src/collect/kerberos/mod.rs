//! Getting a Kerberos token with a NodeManager's own keytab.
//!
//! The system's library does the work, in a child process that is this same program. It cannot be done in a thread: the
//! library takes its settings from the environment, nothing interrupts its wait for a KDC, and a krb5.conf can name
//! code to load, which must never run in a process that has root's rights.

mod gssapi;
mod helper;
mod principal;

use std::os::unix::process::CommandExt;
use std::process::Command;
use std::time::Instant;

pub use helper::{Token, run_if_helper};

use super::child;
use super::proc_dir::{ProcDir, Task};
use super::rights::Account;
use crate::facts::KerberosLogin;
use crate::ids::Uid;
use crate::text::Text;

/// The same keys, for logging in to the web port of another of the cluster's hosts.
pub fn at_host(login: &KerberosLogin, host: &str) -> KerberosLogin {
    let mut login = login.clone();
    login.server.pattern = principal::of_web_port(host, &login.server.pattern);
    login
}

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
    let output =
        child::output_by(&mut command, deadline).map_err(|error| format!("the login could not be started: {error}"))?;
    let output = output.ok_or("the KDC gave no ticket in time")?;
    let outcome: helper::Outcome = serde_json::from_slice(&output).map_err(|_| "the login ended with no result")?;
    outcome.map_err(|why| Text::clipped(&why, 300).to_string())
}
