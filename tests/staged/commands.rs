//! The command line, `explain`, and saved reports.

use std::fs;

use lab::process::{Signal, shell, wait_until};
use lab::sandbox::BIN;
use lab::worker::outlast_kill_window;
use lab::{Account, Job, Sandbox, Worker};

lab::cases![
    a_host_with_no_yarn,
    usage_errors_exit_3,
    explain_answers_for_each_kind_of_target,
    a_saved_report_says_what_the_live_one_did
];

fn a_host_with_no_yarn(sandbox: &Sandbox) {
    let report = sandbox.report();
    assert_eq!((report.containers().len(), report.gaps(), &report.0["host"]), (0, vec![], &"nm-0".into()));
    sandbox.yreap("").exits(0).says("No YARN NodeManager and no containers are running on this host.");
    sandbox.yreap("kill --orphans").exits(0).says("nothing to end");
    sandbox.ui("").expect("No YARN NodeManager and no containers");
}

fn usage_errors_exit_3(sandbox: &Sandbox) {
    for arguments in [
        "--frobnicate",
        "--report --format xml",
        "--report --timeout 0",
        "kill",
        "kill --orphans 77",
        "kill --orphans --grace soon",
        "kill --orphans --from saved.json",
        "--from saved.json kill --orphans",
        "--readonly kill --orphans",
        "--readonly --output /run/lab/replaced",
        "--readonly --from /etc/shadow",
        "--readonly explain 77 --from /etc/shadow",
        "--readonly explain 77 --conf-dir /run/yarn/conf",
        "--grace 1s kill --orphans",
        "--report explain 77",
        "explain",
        "explain nonsense",
    ] {
        assert_eq!(sandbox.yreap(arguments).exits(3).stdout, "", "{arguments}");
    }
    sandbox.yreap("--help").exits(0).says("Exit status");
}

fn explain_answers_for_each_kind_of_target(sandbox: &Sandbox) {
    let worker = Worker::start(sandbox, lab::Site { acting: "-Dlab.term=block", ..lab::Site::default() });
    let healthy = worker.launch(Job::new(1, 1).acting("listen=40123 term=block"));
    let orphan = worker.orphan(Job::new(1, 2));
    let bystander = sandbox.start_actor(&mut shell(&format!("exec {BIN}/service"), Account::ROOT));
    outlast_kill_window();
    let explain = |target: &dyn ToString| sandbox.yreap(&format!("explain {}", target.to_string()));
    let the_way = format!("yarn application -kill {}", healthy.application);

    explain(&healthy.session).exits(0).says("can orphan the JVM").says(&the_way);
    explain(&healthy.wrapper).exits(0).says("group is the NodeManager's").says(&the_way);
    explain(&healthy.id)
        .exits(0)
        .says("user etl")
        .says("MapReduce master")
        .says("Listens on: 40123")
        .says(healthy.log_dir.to_str().unwrap());
    explain(&orphan.jvm)
        .exits(0)
        .says("Orphaned for")
        .says("the pid file is gone")
        .says(&format!("yreap kill {}", orphan.id));
    explain(&healthy.application).exits(0).says(&healthy.id).says(&orphan.id);
    explain(&worker.pid).exits(0).says("is up, with 1 container");
    explain(&bystander).exits(0).says("not part of any YARN container");
    explain(&30000).exits(1).says("no process with pid 30000");
    explain(&Job::new(9, 9).id).exits(1).says("no processes on this host");

    assert!(!explain(&healthy.id).stdout.contains("stuck in shutdown"));
    sandbox.signal(healthy.jvm, Signal::TERM);
    wait_until("the hook to show", || explain(&healthy.id).stdout.contains("stuck in shutdown"));
    worker.set_rest_mode("hang");
    explain(&worker.pid).exits(0).says("alive but not answering");
    sandbox.signal(worker.pid, Signal::TERM);
    wait_until("its shutdown to show", || sandbox.report().0["node_managers"][0]["state"] == "shutting_down");
    explain(&worker.pid).exits(0).says("stuck in shutdown");
}

fn a_saved_report_says_what_the_live_one_did(sandbox: &Sandbox) {
    let worker = Worker::new(sandbox);
    worker.launch(Job::new(1, 1));
    let orphan = worker.orphan(Job::new(2, 1));
    outlast_kill_window();
    sandbox.yreap("--report --output /run/lab/saved.json").exits(0);
    sandbox.yreap("kill --orphans --yes").exits(0);

    assert_eq!(
        sandbox.yreap("--from /run/lab/saved.json --report").exits(0).stdout,
        fs::read_to_string("/run/lab/saved.json").unwrap()
    );
    sandbox.yreap("--from /run/lab/saved.json").exits(0).says("ORPHANED");
    sandbox.yreap("--from /run/lab/saved.json --report --format nagios").exits(2);
    sandbox
        .yreap(&format!("--from /run/lab/saved.json explain {}", orphan.jvm))
        .exits(0)
        .says("On nm-0 at")
        .says(&orphan.id);

    let mut terminal = sandbox.ui("--from /run/lab/saved.json");
    assert!(terminal.text().contains("SAVED") && terminal.cursor_row().unwrap().contains("ORPHANED"));
    terminal.send("x");
    terminal.press("?", "this help");
    assert!(!terminal.text().contains("kill"));
}
