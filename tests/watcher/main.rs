//! `yreap watch` and the store, on real processes under a stand-in NodeManager.

mod history;
mod lineage;
mod signals;
mod store;
mod verdicts;

use lab::process::{Pid, shell, wait_for};
use lab::sandbox::BIN;
use lab::{Account, Container, Job, Sandbox};
use serde_json::Value;

/// For `Job::helper`: a daemon with no parent, session, folder, stream or variable of its container's.
const DROP_EVERY_TIE: &str = "(cd /; env -i /usr/bin/setsid -f {} </dev/null >/dev/null 2>&1)";
/// Makes a launch script wait until the test lets it go on.
const WAIT_FOR_GO: &str = "until [ -e /run/lab/go ]; do sleep 0.05; done";

fn main() {
    let modules = [lineage::CASES, signals::CASES, history::CASES, store::CASES, verdicts::CASES];
    lab::suite::run(env!("CARGO_BIN_EXE_yreap"), 4, &modules);
}

fn with_daemon(job: Job) -> Job {
    job.helper("daemon", DROP_EVERY_TIE, "")
}

/// Shell text that starts one actor, with every tie dropped.
fn start_daemon() -> String {
    DROP_EVERY_TIE.replace("{}", &format!("{BIN}/service"))
}

/// A job whose shell starts a daemon only after `go`.
fn with_later_daemon(job: Job) -> Job {
    Job { exports: format!("({WAIT_FOR_GO}; {}) &", start_daemon()), ..job }
}

fn go() {
    std::fs::write("/run/lab/go", "").unwrap();
}

/// Shell text that runs a container's launch script again, detached, as someone who debugs it might.
fn rerun_script(container: &Container) -> String {
    let work = container.work_dir.display();
    format!("cd {work}; setpriv --reuid {} setsid -f bash launch_container.sh", Account::YARN.uid)
}

/// Returns the new JVM.
fn rerun(sandbox: &Sandbox, container: &Container) -> Pid {
    sandbox.start_actor(&mut shell(&rerun_script(container), Account::ROOT))
}

/// Waits for the history to have this container's leak, in a state that `is_ready` accepts.
#[track_caller]
fn leak_in_history(sandbox: &Sandbox, id: &str, is_ready: impl Fn(&Value) -> bool) -> Value {
    wait_for(&format!("the history of {id}"), || {
        lab::yreap::items(&sandbox.history()["leaks"]).iter().find(|leak| leak["id"] == id && is_ready(leak)).cloned()
    })
}

fn has_ended(leak: &Value) -> bool {
    !leak["ended"].is_null()
}
