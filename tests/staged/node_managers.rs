//! Which NodeManager is believed, and about what.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use lab::process::{Signal, is_alive, shell};
use lab::sandbox::BIN;
use lab::worker::{NODE_MANAGER, outlast_kill_window, site_xml};
use lab::yreap::{Report, items};
use lab::{Account, Executor, Job, Pid, Sandbox, Site, Worker};

use crate::invariants_here;

lab::cases![
    a_second_one_started_by_mistake,
    one_that_root_has_restarted,
    one_that_is_frozen,
    a_daemon_with_its_main_class,
    two_that_both_hold_a_port,
    an_ordinary_account_and_a_lost_disk,
    a_pretender_is_lent_no_rights,
];

fn state(report: &Report, pid: Pid) -> &str {
    let manager = items(&report.0["node_managers"]).iter().find(|manager| manager["pid"] == pid);
    manager.map_or("none", |manager| manager["state"].as_str().unwrap())
}

fn a_second_one_started_by_mistake(sandbox: &Sandbox) {
    let worker = Worker::new(sandbox);
    let [whole, unwrapped] = [1, 2].map(|application| worker.launch(Job::new(application, 1)));
    sandbox.kill(unwrapped.wrapper);
    worker.set_rest_mode("kerberos");
    worker.retire_local_dirs();
    outlast_kill_window();
    let report = sandbox.report();
    assert_eq!([report.verdict(whole.jvm), report.verdict(unwrapped.jvm)], ["degraded pid_file_missing unknown"; 2]);
    invariants_here::check(sandbox);
    sandbox.yreap("kill --orphans --yes").exits(1).says("could not see everything");
    assert!(whole.is_whole() && is_alive(unwrapped.jvm));
}

fn one_that_root_has_restarted(sandbox: &Sandbox) {
    let mut worker = Worker::new(sandbox);
    let [recovered, leaked] = [1, 2].map(|application| worker.launch(Job::new(application, 1)));
    sandbox.kill(worker.pid);
    worker.site.account = Account::ROOT;
    worker.start_node_manager();
    let new = worker.launch(Job::new(3, 1));
    worker.leak(&leaked);
    outlast_kill_window();
    let report = sandbox.report();
    assert_eq!([report.verdict(recovered.jvm), report.verdict(new.jvm)], ["running - held"; 2]);
    assert_eq!(
        (report.verdict(leaked.jvm).as_str(), state(&report, worker.pid)),
        ("orphaned session_killed lost", "running")
    );
    invariants_here::check(sandbox);
}

fn one_that_is_frozen(sandbox: &Sandbox) {
    let worker = Worker::new(sandbox);
    let container = worker.launch(Job::new(1, 1));
    sandbox.signal(worker.pid, Signal::STOP);
    lab::wait_until("it to stop", || lab::process::stat(worker.pid).unwrap().state == 'T');
    sandbox.yreap("--report --format nagios").exits(1).says("stopped by a signal");
    sandbox.yreap("--report --format prometheus").says("\nyreap_nodemanager_up 0\n");
    sandbox.yreap(&format!("explain {}", container.id)).says("its NodeManager is frozen");

    sandbox.signal(worker.pid, Signal::CONT);
    let cgroups = sandbox.cgroups(lab::cgroups::CgroupVersion::V2);
    let cgroup = cgroups.make("service", Account::ROOT);
    fs::write(cgroup.join("cgroup.procs"), worker.pid.to_string()).unwrap();
    sandbox.yreap("--report --format nagios").exits(0);
    fs::write(cgroup.join("cgroup.freeze"), "1").unwrap();
    lab::wait_until("it to freeze", || fs::read_to_string(cgroup.join("cgroup.events")).unwrap().contains("frozen 1"));
    sandbox.yreap("--report --format nagios").exits(1).says("frozen");
}

fn a_daemon_with_its_main_class(sandbox: &Sandbox) {
    let worker = Worker::new(sandbox);
    let orphan = worker.orphan(Job::new(1, 1));
    let twins = ["", "-Dlab.listen=9999"].map(|setting| {
        let twin = format!("HADOOP_CONF_DIR=/run/yarn/conf exec {BIN}/java {setting} {NODE_MANAGER}");
        sandbox.start_actor(&mut shell(&twin, Account::YARN))
    });
    outlast_kill_window();
    let report = sandbox.report();
    assert_eq!((twins.map(|pid| state(&report, pid)), report.gaps()), (["unverified"; 2], vec![]));
    invariants_here::check(sandbox);
    sandbox.yreap("kill --orphans --yes").exits(0);
    assert!(!is_alive(orphan.jvm) && twins.iter().all(|&pid| is_alive(pid)));
    sandbox.yreap("--report --format nagios").exits(0);
}

/// They share the local dirs, and only the port in a launch's environment says which is its own.
fn two_that_both_hold_a_port(sandbox: &Sandbox) {
    let worker = Worker::new(sandbox);
    let named = worker.orphan(Job::new(1, 1));
    let bare = worker.orphan(Job::new(2, 1).prefixed("env -i"));
    let dirs = (0..3).map(|disk| worker.site.local_dir(disk)).collect::<Vec<_>>().join(",");
    let site = Site { name: "other", port: 9042, ..Site::default() }.with("nodemanager.local-dirs", &dirs);
    let other = Worker::start(sandbox, site);
    outlast_kill_window();
    let report = sandbox.report();
    assert_eq!(
        [report.verdict(named.jvm), report.verdict(bare.jvm)],
        ["orphaned session_killed lost", "orphaned session_killed unknown"]
    );
    assert!(!other.requests().iter().any(|path| path.contains("container_")), "it was asked about a container");
}

fn an_ordinary_account_and_a_lost_disk(sandbox: &Sandbox) {
    let worker = Worker::start(sandbox, Site { account: Account::STRANGER, ..Site::linux_executor() });
    let job = Job::new(1, 1).under(Executor::Linux);
    let orphan = worker.orphan(job.clone());
    sandbox.bind(sandbox.folder("empty"), worker.site.local_dir(job.disk));
    outlast_kill_window();
    assert_eq!(sandbox.report().verdict(orphan.jvm), "orphaned session_killed lost");
    invariants_here::check(sandbox);
}

fn a_pretender_is_lent_no_rights(sandbox: &Sandbox) {
    let worker = Worker::new(sandbox);
    worker.launch(Job::new(1, 1));
    fs::write("/run/secret.xml", site_xml(&[("a.key", "hunter2")])).unwrap();
    fs::set_permissions("/run/secret.xml", fs::Permissions::from_mode(0o600)).unwrap();
    let entities = format!(
        "<!DOCTYPE c [<!ENTITY a '{}'>]><configuration>{}</configuration>",
        "x".repeat(200_000),
        "&a;".repeat(500)
    );
    fs::write("/run/lab/large.xml", entities).unwrap();
    let leak = "-conf /run/secret.xml '-Dyarn.nodemanager.local-dirs=/x/${a.key}'";
    for (port, arguments) in [(9001, leak), (9002, "-conf /nope"), (9003, "-conf /run/lab/large.xml")] {
        sandbox.start_actor(&mut shell(
            &format!("exec {BIN}/java -Dlab.listen={port} {NODE_MANAGER} {arguments}"),
            Account::STRANGER,
        ));
    }
    sandbox.yreap("--report --format nagios").exits(0);

    // On a default port it is verified, and its files are still read with its own rights.
    sandbox.start_actor(&mut shell(
        &format!("exec {BIN}/java -Dlab.listen=8044 {NODE_MANAGER} {leak}"),
        Account::STRANGER,
    ));
    assert!(!sandbox.yreap("--report").exits(0).stdout.contains("hunter2"));
}
