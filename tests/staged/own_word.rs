//! Getting the NodeManager's own word: through a port that wants a name or has moved, from `/conf`, and from its log.

#[path = "../hadoop/direct.rs"]
mod direct;

use std::fs;
use std::os::unix::fs::{PermissionsExt, chown};

use direct::{Direct, story};
use jiff::Timestamp;
use lab::process::{Signal, is_alive, shell, succeed};
use lab::sandbox::BIN;
use lab::worker::{NODE_MANAGER, outlast_kill_window};
use lab::{Account, Container, Job, Sandbox, Site, Worker};

lab::cases![
    a_port_that_wants_a_name,
    a_port_that_is_not_the_configured_one,
    a_kill_delay_that_was_lowered_without_a_restart,
    files_that_were_switched_or_deleted,
    a_start_script_that_rewrites_the_files,
    the_log_is_found_also_in_an_image,
    the_log_is_read_with_the_node_managers_rights,
];

/// Only the NodeManager's word can show that this one is lost.
fn missed_kill(worker: &Worker) -> Container {
    let container = worker.launch(Job::new(1, 1));
    container.delete_pid_file();
    worker.forget(&container);
    outlast_kill_window();
    container
}

fn a_port_that_wants_a_name(sandbox: &Sandbox) {
    let worker = Worker::new(sandbox);
    let missed = missed_kill(&worker);
    for mode in ["name-401", "name-403"] {
        worker.set_rest_mode(mode);
        assert_eq!(sandbox.report().verdict(missed.jvm), "orphaned kill_missed lost");
    }
}

fn a_port_that_is_not_the_configured_one(sandbox: &Sandbox) {
    let worker = Worker::start(sandbox, Site { port: 9042, ..Site::default() }.with("http.policy", "HTTPS_ONLY"));
    let missed = missed_kill(&worker);
    let report = sandbox.report();
    assert_eq!((report.verdict(missed.jvm).as_str(), report.gaps()), ("orphaned kill_missed lost", vec![]));
}

fn a_kill_delay_that_was_lowered_without_a_restart(sandbox: &Sandbox) {
    let worker = Worker::start(sandbox, Site::default().with("nodemanager.sleep-delay-before-sigkill.ms", "600000"));
    let container = worker.launch(Job::new(1, 1).acting("term=block"));
    assert!(!Direct::to(worker.pid).config().may_be_stale);
    let lowered = fs::read_to_string(worker.site_file()).unwrap().replace("600000", "250");
    fs::write(sandbox.folder("client").join("yarn-site.xml"), &lowered).unwrap();
    let spares_it = |options: &str| {
        let window_ms = |mode| {
            worker.set_rest_mode(mode);
            sandbox.yreap(&format!("--report {options}")).report().of(container.jvm)["kill_window_ms"].as_u64()
        };
        assert_eq!(["no-conf", "kerberos", ""].map(window_ms), [None, None, Some(602_000)]);
        sandbox.yreap(&format!("kill --orphans --yes --grace 0 {options}")).exits(0);
        assert!(is_alive(container.jvm));
    };

    worker.signal_group(&container, Signal::TERM);
    worker.clean_up(&container);
    outlast_kill_window();
    spares_it("--conf-dir /run/lab/client");
    fs::write(worker.site_file(), lowered).unwrap();
    assert_eq!(Direct::to(worker.pid).config().kill_delay_ms, None);
    spares_it("");
}

/// In each case, every file that is read afterwards is older than the NodeManager.
fn files_that_were_switched_or_deleted(sandbox: &Sandbox) {
    let site = Site::default().with("nodemanager.aux-services", "mapreduce_shuffle");
    for (name, port, change, is_stale) in [
        ("untouched", 9001, "touch unrelated conf.real/unrelated", false),
        ("linked", 9002, "ln -sfn conf.other conf", true),
        ("renamed", 9003, "mv conf.real conf.old; mv conf.other conf.real", true),
        ("deleted", 9004, "rm conf.real/mapred-site.xml", true),
    ] {
        let mut worker = Worker::start(sandbox, Site { name, port, ..site.clone() });
        let run = |script| succeed(&mut shell(&format!("cd /run/{name}; {script}"), Account::ROOT));
        run("for it in core mapred; do echo '<configuration/>' >conf/$it-site.xml; done; cp -r conf.real conf.other");
        sandbox.kill(worker.pid);
        worker.start_node_manager();
        run(change);
        assert_eq!(Direct::to(worker.pid).config().may_be_stale, is_stale, "{name}");
    }
}

/// Cloudera's does, and then becomes the JVM, which so seems older than its files.
fn a_start_script_that_rewrites_the_files(sandbox: &Sandbox) {
    let conf = sandbox.folder("process");
    let script = format!(
        "sleep 0.3; echo '<configuration/>' >{}/yarn-site.xml; exec {BIN}/java -Dlab.threads=2 {NODE_MANAGER}",
        conf.display()
    );
    let pid = sandbox.start_actor(shell(&script, Account::YARN).env("CLASSPATH", conf));
    let config = Direct::to(pid).config();
    assert_eq!((config.may_be_stale, config.kill_delay_ms), (false, Some(250)));
}

fn the_log_is_found_also_in_an_image(sandbox: &Sandbox) {
    let container = Worker::new(sandbox).launch(Job::new(1, 1));
    for (name, in_image) in [("plain", false), ("imaged", true)] {
        let worker = Worker::start(sandbox, Site { name, in_image, port: 9042, ..Site::default() });
        let (mut direct, began) = (Direct::to(worker.pid), Timestamp::now());
        direct.in_other_mounts = in_image;
        worker.log_recovery(&container);
        assert_eq!(story(&direct.log(&container, began).unwrap(), began), "Recovering SCHEDULED RUNNING");

        // logrotate's default: the NodeManager goes on writing to the renamed file.
        worker.log_missed_kill(&container);
        fs::rename(worker.log_file(), worker.log_file().with_extension("log-20240701")).unwrap();
        fs::write(worker.log_file(), "").unwrap();
        let told = story(&direct.log(&container, began).unwrap(), began);
        assert!(told.ends_with("RUNNING KILLING KillMissed CONTAINER_CLEANEDUP_AFTER_KILL DONE"), "{told}");
    }
}

fn the_log_is_read_with_the_node_managers_rights(sandbox: &Sandbox) {
    let (worker, began) = (Worker::new(sandbox), Timestamp::now());
    let container = worker.launch(Job::new(1, 1));
    worker.log_failure(&container);
    let direct = Direct::to(worker.pid);
    assert!(story(&direct.log(&container, began).unwrap(), began).ends_with("DONE"));
    chown(worker.log_file(), Some(0), None).unwrap();
    fs::set_permissions(worker.log_file(), fs::Permissions::from_mode(0o600)).unwrap();
    assert!(direct.log(&container, began).unwrap_err().contains("Permission denied"));
}
