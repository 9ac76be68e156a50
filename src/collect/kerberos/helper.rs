//! The child process that gives up root's rights for good, and then asks the KDC.

use std::io;
use std::time::Duration;

use rustix::process::{Signal, geteuid, getppid, set_parent_process_death_signal, setsid};
use rustix::thread::{Gid, Uid, set_no_new_privs, set_thread_groups, set_thread_res_gid, set_thread_res_uid};
use serde::{Deserialize, Serialize};

use super::gssapi::{self, Gssapi};
use super::principal;
use crate::facts::{KerberosLogin, Principal};

/// The helper is known by its `argv[0]` and takes its order from the environment. Someone whom sudo lets run yreap can
/// set neither, so they cannot have it print a token or read a krb5.conf of their own.
pub const NAME: &str = "yreap-kerberos";
pub const ORDER: &str = "YREAP_KERBEROS_ORDER";

#[derive(Serialize, Deserialize)]
pub struct Order {
    pub login: KerberosLogin,
    pub uid: u32,
    pub gid: u32,
    pub groups: Vec<u32>,
    /// The working directory is the NodeManager's root folder, and it is in another mount namespace.
    pub changes_root: bool,
    pub time_limit: Duration,
}

#[derive(Serialize, Deserialize)]
pub struct Token {
    pub bytes: Vec<u8>,
    /// The host in the principal that it is for.
    pub server_host: Option<String>,
}

pub type Outcome = Result<Token, String>;

/// Call first in `main`, before any thread starts. Returns whether this process was the helper, and so is done.
pub fn run_if_helper() -> bool {
    let Some(order) = std::env::var_os(ORDER) else { return false };
    if std::env::args_os().next().is_none_or(|name| name != NAME) {
        return false;
    }
    let order = serde_json::from_slice(order.as_encoded_bytes()).map_err(|error| error.to_string());
    // If the parent has stopped listening, there is nobody to tell.
    let _ = serde_json::to_writer(io::stdout(), &order.and_then(|order| carry_out(&order)));
    let _ = io::Write::flush(&mut io::stdout());
    true
}

fn carry_out(order: &Order) -> Outcome {
    gssapi::close_inherited_descriptors().map_err(|error| format!("the login could not close its files: {error}"))?;
    // From our own root folder: the library in an image may not suit the C library that is already loaded.
    let library = Gssapi::load().map_err(|_| format!("this host has no {}", gssapi::LIBRARY))?;
    confine(order).map_err(|error| format!("the login could not take on its account: {error}"))?;
    // Nothing interrupts the library's wait for a KDC, and the watcher may send no signal, so this process ends itself.
    let time_limit = order.time_limit;
    let end_in_time = move || {
        std::thread::sleep(time_limit);
        std::process::exit(1)
    };
    std::thread::Builder::new().spawn(end_in_time).map_err(|error| format!("the login could not be timed: {error}"))?;

    let host = rustix::system::uname().nodename().to_string_lossy().into_owned();
    let name_of = |Principal { pattern, keytab }: &Principal| {
        if !principal::is_pattern(pattern) {
            return Ok(pattern.clone());
        }
        let names = library.principals_in(keytab).map_err(|error| format!("{keytab} cannot be read: {error}"))?;
        let found = principal::choose(pattern, &names, &host).map(str::to_owned);
        found.ok_or_else(|| format!("{keytab} has no key for {pattern}"))
    };
    let (client, server) = (name_of(&order.login.client)?, name_of(&order.login.server)?);
    let bytes = library.token(&client, &server).map_err(|error| format!("{client} got no ticket: {error}"))?;
    Ok(Token { bytes, server_host: principal::host(&server).map(str::to_owned) })
}

/// These calls change one thread, which is all that this process has.
fn confine(order: &Order) -> io::Result<()> {
    let parent = getppid();
    // This leaves the operator's terminal, into which a process that shares it could type.
    setsid()?;
    set_no_new_privs(true)?;
    if geteuid().is_root() {
        if order.changes_root {
            std::os::unix::fs::chroot(".")?;
        }
        let (uid, gid) = (Uid::from_raw(order.uid), Gid::from_raw(order.gid));
        set_thread_groups(&order.groups.iter().map(|&group| Gid::from_raw(group)).collect::<Vec<_>>())?;
        set_thread_res_gid(gid, gid, gid)?;
        set_thread_res_uid(uid, uid, uid)?;
    }
    // A change of account clears this setting, so it comes last.
    set_parent_process_death_signal(Some(Signal::KILL))?;
    if getppid() == parent { Ok(()) } else { Err(io::Error::other("yreap has exited")) }
}
