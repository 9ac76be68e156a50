//! Who sent TERM or KILL.

use std::fs;
use std::path::{Path, PathBuf};

use lab::process::{self, Pid, Signal, shell, succeed, wait_for};
use lab::watcher::Lineage;
use lab::worker::LOG_IN;
use lab::{Account, Job, Sandbox, Worker};
use serde_json::{Value, json};

use crate::{WAIT_FOR_GO, go, with_daemon};

lab::cases![
    a_person_at_a_terminal,
    a_sender_that_has_gone,
    yarns_own_kill,
    a_node_manager_that_survives_its_term,
    the_oom_killer,
    a_kernel_without_tracefs,
];

fn first_signal_to(pid: Pid) -> Value {
    wait_for("the signal to be recorded", || Lineage::read().signals_to(pid).first().copied().cloned())
}

fn fields<const N: usize>(killed_by: &Value, names: [&str; N]) -> Value {
    names.iter().map(|name| killed_by[name].clone()).collect()
}

fn a_person_at_a_terminal(sandbox: &Sandbox) {
    let worker = Worker::new(sandbox);
    let _watcher = sandbox.watcher();
    let container = worker.launch(Job::new(1, 1));
    Lineage::knowing(container.session);
    let script = format!("{LOG_IN} tty >/run/lab/tty; kill -9 {}; read", container.session);
    let terminal = sandbox.terminal(&script, 80, 24);
    let killed_by = first_signal_to(container.session);
    let tty = fs::read_to_string("/run/lab/tty").unwrap();
    assert_eq!(
        fields(&killed_by, ["signal", "source", "target", "pid", "command", "uid", "user", "login_user", "terminal"]),
        json!(["KILL", "other", "session", terminal.pid(), "bash", 0, "root", "stranger", tty.trim()["/dev/".len()..]])
    );
    assert_eq!(Lineage::read().0["signals"][0]["container"], container.id.as_str());
}

/// The watcher is held until each sender has exited, so that only its shell is left to read.
fn a_sender_that_has_gone(sandbox: &Sandbox) {
    let worker = Worker::new(sandbox);
    let watcher = sandbox.watcher();
    let [first, second] = [1, 2].map(|application| worker.launch(Job::new(application, 1)));
    Lineage::knowing(second.session);
    sandbox.signal(watcher.pid, Signal::STOP);
    let plain = format!("/bin/kill {}; touch /run/lab/first; sleep 900; true", first.wrapper);
    sandbox.daemon(&mut shell(&plain, Account::YARN));
    let changed =
        format!("{LOG_IN} setpriv --reuid 990 /bin/kill {}; touch /run/lab/second; sleep 900; true", second.session);
    sandbox.daemon(&mut shell(&changed, Account::ROOT));
    process::wait_until("both kills", || ["first", "second"].iter().all(|it| Path::new("/run/lab").join(it).exists()));
    sandbox.signal(watcher.pid, Signal::CONT);

    let names = ["signal", "target", "command", "user", "login_user"];
    assert_eq!(fields(&first_signal_to(first.wrapper), names), json!(["TERM", "wrapper", "kill", "yarn", null]));
    // Its shell is root's, which is not who sent it.
    assert_eq!(fields(&first_signal_to(second.session), names), json!(["TERM", "session", "kill", null, "stranger"]));
}

fn yarns_own_kill(sandbox: &Sandbox) {
    let worker = Worker::new(sandbox);
    let _watcher = sandbox.watcher();
    let container = worker.launch(Job::new(1, 1).acting("term=block"));
    Lineage::knowing(container.session);
    worker.spawn(&["bash".to_owned(), "-c".to_owned(), format!("kill -15 -- -{}", container.session)], "/", false);
    assert_eq!(fields(&first_signal_to(container.session), ["signal", "source"]), json!(["TERM", "yarn"]));
}

fn a_node_manager_that_survives_its_term(sandbox: &Sandbox) {
    let worker = Worker::start(sandbox, lab::Site { acting: "-Dlab.term=block", ..lab::Site::default() });
    let _watcher = sandbox.watcher();
    sandbox.signal(worker.pid, Signal::TERM);
    let killed_by = first_signal_to(worker.pid);
    assert_eq!(fields(&killed_by, ["signal", "target", "pid"]), json!(["TERM", "nodemanager", std::process::id()]));
    assert!(process::is_alive(worker.pid) && Lineage::read().0["signals"][0]["container"].is_null());
}

/// A cgroup with a memory limit.
struct MemoryLimit(PathBuf);

impl MemoryLimit {
    fn new(bytes: u64) -> MemoryLimit {
        let name = fs::read_link("/proc/self/ns/pid").unwrap().to_string_lossy().replace(['[', ']', ':'], "");
        let (root, limit, swap) = match Path::new("/sys/fs/cgroup/memory").exists() {
            true => ("/sys/fs/cgroup/memory", "memory.limit_in_bytes", "memory.swappiness"),
            false => ("/sys/fs/cgroup", "memory.max", "memory.swap.max"),
        };
        let cgroup = MemoryLimit(Path::new(root).join(format!("yreap-lab-{name}")));
        fs::create_dir(&cgroup.0).unwrap();
        fs::write(cgroup.0.join(limit), bytes.to_string()).unwrap();
        fs::write(cgroup.0.join(swap), "0").unwrap();
        cgroup
    }
}

impl Drop for MemoryLimit {
    fn drop(&mut self) {
        process::wait_until("the cgroup to empty", || fs::remove_dir(&self.0).is_ok());
    }
}

fn the_oom_killer(sandbox: &Sandbox) {
    let worker = Worker::new(sandbox);
    let _watcher = sandbox.watcher();
    let exports = format!("{}; echo $$ >/run/lab/session; {WAIT_FOR_GO}", crate::start_daemon());
    Job { exports, ..Job::new(1, 1).prefixed("exec").acting("megabytes=200") }.begin(&worker);
    sandbox.next_ready();
    let session = wait_for("the session", || fs::read_to_string("/run/lab/session").ok()?.trim().parse::<Pid>().ok());
    Lineage::knowing(session);
    let limit = MemoryLimit::new(30 << 20);
    fs::write(limit.0.join("cgroup.procs"), session.to_string()).unwrap();
    go();
    assert_eq!(
        fields(&first_signal_to(session), ["signal", "source", "pid", "user"]),
        json!(["KILL", "oom_killer", null, null])
    );
}

fn a_kernel_without_tracefs(sandbox: &Sandbox) {
    let worker = Worker::new(sandbox);
    succeed(&mut shell("mount -t tmpfs none /sys/kernel", Account::ROOT));
    let watcher = sandbox.watcher_with("setpriv --bounding-set -sys_admin", "");
    watcher.expect("cannot trace signals (tracefs: Operation not permitted");
    let container = worker.launch(with_daemon(Job::new(1, 1)));
    let daemon = container.helpers["daemon"];
    assert_eq!(Lineage::knowing(daemon).ancestry(daemon), format!("launch {}", container.id));
}
