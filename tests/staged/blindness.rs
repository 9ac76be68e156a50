//! What cannot be read is named, is never taken for "gone", and never passes for a clean bill of health.

use std::fs;
use std::net::TcpListener;
use std::time::{Duration, Instant};

use lab::process::{self, is_alive, shell, succeed};
use lab::sandbox::YREAP;
use lab::worker::outlast_kill_window;
use lab::yreap::Run;
use lab::{Account, Job, Sandbox, Site, Worker};

lab::cases![
    a_rest_port_that_does_not_help,
    an_https_only_node_manager,
    without_root,
    under_hidepid,
    a_broken_configuration,
    an_unmounted_disk,
    a_stalled_local_dir,
    processes_whose_files_block,
    a_read_that_never_returns,
    no_time_for_a_second_look,
    without_proc,
];

fn a_rest_port_that_does_not_help(sandbox: &Sandbox) {
    let worker = Worker::new(sandbox);
    let elsewhere = TcpListener::bind("127.0.0.1:9999").unwrap();
    elsewhere.set_nonblocking(true).unwrap();
    let orphan = worker.orphan(Job::new(1, 1));
    let doubtful =
        worker.launch(Job { exports: "export NM_HOST=127.0.0.1 NM_HTTP_PORT=9999".into(), ..Job::new(2, 1) });
    doubtful.delete_pid_file();
    outlast_kill_window();
    for (mode, cause) in
        [("kerberos", "HTTP 401"), ("hang", "in time"), ("redirect", "HTTP 307"), ("foreign", "not a NodeManager's")]
    {
        worker.set_rest_mode(mode);
        let mut command = sandbox.yreap_as(Account::ROOT, "--report");
        let report =
            Run::of(command.env("http_proxy", "http://127.0.0.1:9999").env("ALL_PROXY", "http://127.0.0.1:9999"))
                .says(cause)
                .report();
        assert_eq!(
            [report.verdict(orphan.jvm), report.verdict(doubtful.jvm)],
            ["orphaned session_killed lost", "degraded pid_file_missing unknown"]
        );
        assert_eq!(report.gaps(), ["nodemanager_unreachable"]);
        assert_eq!(report.0["node_managers"][0]["state"], if mode == "hang" { "not_answering" } else { "running" });
    }
    assert!(elsewhere.accept().is_err(), "a proxy, a redirect or a job's port was followed");
}

fn an_https_only_node_manager(sandbox: &Sandbox) {
    let worker = Worker::start(sandbox, Site::default().with("http.policy", "HTTPS_ONLY"));
    let orphan = worker.orphan(Job::new(1, 1));
    outlast_kill_window();
    let report = sandbox.yreap("--report").says("HTTPS only").report();
    assert_eq!(
        (report.verdict(orphan.jvm).as_str(), report.gaps(), worker.requests()),
        ("orphaned session_killed lost", vec![], vec![])
    );
}

fn without_root(sandbox: &Sandbox) {
    let worker = Worker::new(sandbox);
    let healthy = worker.launch(Job::new(1, 1));
    let orphan = worker.orphan(Job::new(2, 1));
    outlast_kill_window();
    let stranger = |arguments: &str| Run::of(&mut sandbox.yreap_as(Account::STRANGER, arguments));
    let report = stranger("--report").says("run as root").report();
    assert_eq!(
        (report.verdict(healthy.jvm).as_str(), report.gaps()),
        ("running - held", vec!["permission_denied", "config_unreadable"])
    );
    stranger("--report --format nagios").exits(3);
    stranger("kill --orphans --yes").exits(1).says("could not see everything");
    stranger(&format!("kill --force --yes --grace 0 {}", healthy.id)).exits(1).says("no permission to signal it");

    // A pid file that cannot be read is not a missing one.
    worker.set_rest_mode("kerberos");
    assert_eq!(stranger("--report").report().verdict(healthy.jvm), "unknown - unknown");
    assert!(healthy.is_whole() && is_alive(orphan.jvm));
}

fn under_hidepid(sandbox: &Sandbox) {
    let worker = Worker::new(sandbox);
    worker.launch(Job::new(1, 1));
    succeed(&mut shell("mount -o remount,hidepid=2 /proc", Account::ROOT));
    let stranger = |arguments: &str| Run::of(&mut sandbox.yreap_as(Account::STRANGER, arguments));
    assert_eq!(stranger("--report").report().gaps(), ["hidepid"]);
    stranger("").exits(0).says("not everything could be read");
    stranger("--report --format nagios").exits(3);
    assert_eq!(sandbox.report().gaps(), [""; 0]);
}

fn a_broken_configuration(sandbox: &Sandbox) {
    let worker = Worker::new(sandbox);
    let orphan = worker.orphan(Job::new(1, 1));
    let kept = worker.launch(Job::new(2, 1));
    kept.delete_pid_file();
    worker.kill_session(&kept);
    worker.forget(&kept);
    fs::write(worker.site_file(), "<configuration><property></configuration>").unwrap();
    outlast_kill_window();
    let report = sandbox.yreap("--report").says("/run/yarn/conf/yarn-site.xml").report();
    assert_eq!([report.verdict(orphan.jvm), report.verdict(kept.jvm)], ["orphaned session_killed lost"; 2]);
    assert_eq!(report.gaps(), ["config_unreadable"]);
    let healthy = worker.launch(Job::new(3, 1));
    assert_eq!(sandbox.report().verdict(healthy.jvm), "running - held");
}

fn an_unmounted_disk(sandbox: &Sandbox) {
    let worker = Worker::new(sandbox);
    let container = worker.launch(Job::new(1, 1));
    worker.kill_session(&container);
    fs::remove_dir_all(&container.work_dir).unwrap();
    sandbox.bind(sandbox.folder("empty"), container.pid_file.ancestors().nth(4).unwrap());
    worker.set_rest_mode("kerberos");
    outlast_kill_window();
    let report = sandbox.report();
    assert_eq!(report.verdict(container.jvm), "orphaned session_killed unknown");
    assert_eq!(report.gaps(), ["local_dir_unreadable", "nodemanager_unreachable"]);
}

fn a_stalled_local_dir(sandbox: &Sandbox) {
    let worker = Worker::new(sandbox);
    let orphan = worker.orphan(Job::new(1, 2));
    let healthy = worker.launch(Job::new(1, 5));
    let stalled = sandbox.folder("stalled");
    // Between them, these name more stalled paths than there are threads to get stuck on them.
    let [pointing_there, _] = [8, 11].map(|sequence| {
        let dirs = (0..64).map(|disk| {
            format!("{}/{sequence}-{disk}/usercache/etl/appcache/{}", stalled.display(), healthy.application)
        });
        worker.launch(Job {
            exports: format!("export LOCAL_DIRS={}", dirs.collect::<Vec<_>>().join(",")),
            ..Job::new(1, sequence)
        })
    });
    let _devices = [sandbox.stall(&stalled), sandbox.stall(worker.site.local_dir(2).as_ref())];
    outlast_kill_window();
    let report = sandbox.yreap("--report").says("/run/yarn/disk2 does not respond").report();
    let verdicts = [&orphan, &healthy, &pointing_there].map(|container| report.verdict(container.jvm));
    assert_eq!(
        (verdicts, report.gaps()),
        (
            ["orphaned session_killed lost", "running - held", "running - held"].map(String::from),
            vec!["local_dir_unreadable"]
        )
    );
}

/// A FIFO in the file's place stands in for a held memory lock: the read waits in just the same way.
fn processes_whose_files_block(sandbox: &Sandbox) {
    let worker = Worker::new(sandbox);
    let orphan = worker.orphan(Job::new(1, 1));
    let unreadable = worker.launch(Job::new(2, 1));
    succeed(&mut shell("mkfifo /run/lab/fifo", Account::ROOT));
    for _ in 0..20 {
        let pid = sandbox.daemon(&mut shell("exec sleep 999", Account::ROOT));
        sandbox.bind("/run/lab/fifo", format!("/proc/{pid}/environ"));
    }
    sandbox.bind("/run/lab/fifo", format!("/proc/{}/stat", unreadable.session));
    outlast_kill_window();
    let report = sandbox.yreap("--report").says("21 processes did not finish in time").report();
    assert_eq!(
        [report.verdict(orphan.jvm), report.verdict(unreadable.jvm)],
        ["orphaned session_killed lost", "unknown - unknown"]
    );
    assert_eq!(report.gaps(), ["process_blocked"]);
    assert!(sandbox.yreap("--report --timeout 300ms").report().gaps().contains(&"process_blocked"));
}

fn a_read_that_never_returns(sandbox: &Sandbox) {
    let worker = Worker::new(sandbox);
    let mut scan = None;
    let _device = sandbox.stall_for_good(worker.site.local_dir(0).as_ref(), || {
        scan = sandbox.yreap_as(Account::ROOT, "--report").spawn().ok();
    });
    // This returns only once standard output is closed.
    let printed = std::io::read_to_string(scan.unwrap().stdout.unwrap()).unwrap();
    assert!(printed.contains("/run/yarn/disk0 does not respond"), "{printed}");
}

fn no_time_for_a_second_look(sandbox: &Sandbox) {
    let worker = Worker::new(sandbox);
    worker.orphan(Job::new(1, 1).prefixed("cd /;"));
    let began = Instant::now();
    sandbox.yreap("--report --format nagios --timeout 1s").exits(3).says("raise --timeout");
    assert!(began.elapsed() < Duration::from_secs(2), "it paused although there was no time");
}

fn without_proc(sandbox: &Sandbox) {
    let blind = |arguments: &str| {
        let script = format!("mount -t tmpfs none /proc; exec {YREAP} {arguments}");
        Run::of(process::command("unshare", Account::ROOT).args(["--mount", "sh", "-c", &script]))
    };
    assert_eq!(blind("--report").exits(1).says("cannot read /proc").stdout, "");
    blind("--report --format nagios").exits(3).says("YREAP UNKNOWN");
    blind("--report --format prometheus --output /run/lab/yreap.prom").exits(1);
    let metrics = fs::read_to_string("/run/lab/yreap.prom").unwrap();
    assert!(metrics.contains("\nyreap_scan_success 0\n") && !metrics.contains("yreap_containers"));

    // Here every pid in /proc would name another process to kill(2).
    let worker = Worker::new(sandbox);
    let container = worker.launch(Job::new(1, 1));
    let mut nested = process::command("unshare", Account::ROOT);
    Run::of(nested.args(["--pid", "--fork", YREAP, "kill", "--force", "--yes", &container.id]))
        .exits(1)
        .says("another PID namespace");
}
