//! Reading how a NodeManager would stop, and how it would start again.

use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::collect::config;
use crate::collect::proc_dir::ProcDir;
use crate::collect::rest::{Connection, Inquiry};
use crate::collect::systemd::{self, Service};
use crate::collect::timed_reader::TimedReader;
use crate::facts::Config;
use crate::scan::contact::Contact;

/// For the NodeManager's web port, and then again for systemd.
const TIME_LIMIT: Duration = Duration::from_secs(2);

pub struct Setup {
    /// What it read when it started, which decides what it does as it stops.
    pub running: Config,
    /// What its files say now, which decides what the next one does.
    pub next: Config,
    /// Asked for only where it decides.
    pub version: Option<String>,
    pub unit: Option<Unit>,
    /// The next one will find what this one has written for it. `None` if that cannot be read.
    pub keeps_store: Option<bool>,
}

pub struct Unit {
    pub service: Service,
    pub kill_mode: Result<String, String>,
}

/// The error is a sentence.
pub fn read(proc: &Arc<ProcDir>, contact: Contact, time_left: Duration) -> Result<Setup, String> {
    let timed = TimedReader::new(time_left);
    let deadline = || Instant::now() + TIME_LIMIT.min(timed.time_left());
    let task = contact.files.task;
    if proc.namespace(task, "pid") != proc.namespace("self", "pid") {
        return Err("It is in a PID namespace of its own, or that could not be read. If a restart replaces that \
                    namespace, as with a Docker image, every container in it ends."
            .to_owned());
    }
    // The scan may have put the live configuration in place of the files'.
    let next = config::read(proc.clone(), vec![contact.files.clone()], &timed).remove(0);
    let next = next.map_err(|problem| format!("Its configuration cannot be read: {problem}."))?;
    if next.file.is_none() {
        return Err("Its yarn-site.xml was not found. Give --conf-dir.".to_owned());
    }
    let inquiry = Inquiry { config: Some(next.clone()), ..contact.inquiry };
    let running = if next.may_be_stale {
        let live = ask(proc, &inquiry, deadline(), |connection| connection.live_config().ok()?);
        live.ok_or("Its files may have changed since it started, and its /conf page did not say what it runs with.")?
    } else {
        next.clone()
    };
    let version = if running.recovery_enabled && !running.recovery_supervised {
        ask(proc, &inquiry, deadline(), |connection| {
            Some(connection.json("ws/v1/node/info")?["nodeInfo"]["nodeManagerVersion"].as_str()?.to_owned())
        })
    } else {
        None
    };
    let service = systemd::service_of(proc, task, &mut Vec::new());
    let service = service.map_err(|error| format!("Its cgroup cannot be read: {error}."))?;
    let unit = service.map(|service| Unit { kill_mode: systemd::kill_mode(&service, deadline()), service });
    let keeps_store = if running.recovery_enabled && running.recovery_dir == next.recovery_dir {
        config::has_recovery_store(proc.clone(), contact.files, &next.recovery_dir, &timed)
    } else {
        Some(false)
    };
    Ok(Setup { running, next, version, unit, keeps_store })
}

/// On a thread of its own, which may have to enter another network namespace.
fn ask<T: Send>(
    proc: &ProcDir,
    inquiry: &Inquiry,
    deadline: Instant,
    question: impl FnOnce(&Connection) -> Option<T> + Send,
) -> Option<T> {
    std::thread::scope(|scope| {
        let work = || question(&Connection::open(proc, inquiry, deadline).ok()?);
        std::thread::Builder::new().spawn_scoped(scope, work).ok()?.join().ok()?
    })
}
