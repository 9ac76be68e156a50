//! The report's formats, and where it is written.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use lab::process::{shell, succeed};
use lab::sandbox::YREAP;
use lab::worker::outlast_kill_window;
use lab::yreap::Run;
use lab::{Account, Job, Sandbox, Worker};

lab::cases![
    json_follows_the_schema,
    nagios_states,
    prometheus_metrics,
    a_full_disk_keeps_the_old_file,
    a_closed_pipe_is_no_error
];

fn json_follows_the_schema(sandbox: &Sandbox) {
    let schema = serde_json::from_str(include_str!("../../docs/report.schema.json")).unwrap();
    let validator = jsonschema::options().should_validate_formats(true).build(&schema).unwrap();
    let worker = Worker::new(sandbox);
    let healthy = [3, 1].map(|application| worker.launch(Job::new(application, 1)));
    let orphan = worker.orphan(Job::new(2, 1));
    outlast_kill_window();
    for account in [Account::STRANGER, Account::ROOT] {
        let run = Run::of(&mut sandbox.yreap_as(account, "--report"));
        assert_eq!(run.stdout.lines().count(), 1);
        validator.validate(&run.json()).unwrap();
    }
    let mut report = sandbox.report();
    assert_eq!(
        report.containers().iter().map(|it| &it["id"]).collect::<Vec<_>>(),
        [&orphan.id, &healthy[1].id, &healthy[0].id].map(String::as_str)
    );
    report.0["containers"][0]["status"] = "zombie".into();
    assert!(!validator.is_valid(&report.0));
}

fn nagios_states(sandbox: &Sandbox) {
    let check = || sandbox.yreap("--report --format nagios");
    check().exits(1).says("YREAP WARNING - no containers, no NodeManager | ");
    let worker = Worker::new(sandbox);
    let container = worker.launch(Job::new(1, 1));
    check()
        .exits(0)
        .says("YREAP OK - 1 running")
        .says(" | lost=0;;0;0 orphaned=0;;;0 ")
        .says(" running=1;;;0 orphaned_rss=0B;;;0\n");
    outlast_kill_window();
    worker.kill_session(&container);
    check().exits(0).says("1 stopping");
    outlast_kill_window();
    check().exits(1).says("WARNING - 1 orphan");
    worker.set_rest_mode("kerberos");
    check().exits(3).says("UNKNOWN").says("HTTP 401");
    worker.clean_up(&container);
    fs::write(worker.site_file(), "broken").unwrap();
    outlast_kill_window();
    assert_eq!(check().exits(2).says("CRITICAL - 1 orphan holding").says(&container.id).stdout.lines().count(), 1);
}

fn prometheus_metrics(sandbox: &Sandbox) {
    let worker = Worker::new(sandbox);
    worker.launch(Job::new(1, 1));
    worker.orphan(Job::new(2, 1).acting("megabytes=50"));
    outlast_kill_window();
    let folder = sandbox.folder("textfile");
    succeed(
        shell(&format!("umask 077; {YREAP} --report --format prometheus --output yreap.prom"), Account::ROOT)
            .current_dir(&folder),
    );
    assert_eq!(
        (
            fs::metadata(folder.join("yreap.prom")).unwrap().permissions().mode() & 0o777,
            folder.read_dir().unwrap().count()
        ),
        (0o644, 1)
    );

    let text = fs::read_to_string(folder.join("yreap.prom")).unwrap();
    let value = |name: &str| {
        text.lines().find_map(|line| line.strip_prefix(&format!("yreap_{name} "))).unwrap().parse::<f64>().unwrap()
    };
    let statuses = ["running", "stopping", "orphaned", "unsupervised", "degraded", "unknown"];
    assert_eq!(statuses.map(|status| value(&format!("containers{{status=\"{status}\"}}"))), [1., 0., 1., 0., 0., 0.]);
    assert_eq!(["lost_orphans", "nodemanager_up", "coverage_complete", "scan_success"].map(value), [1.; 4]);
    assert!(
        value("orphaned_rss_bytes") > 50e6
            && value("oldest_orphan_age_seconds") >= 2.
            && value("scan_duration_seconds") > 0.
    );
    assert!((value("scan_timestamp_seconds") - jiff::Timestamp::now().as_second() as f64).abs() < 60.);
}

fn a_full_disk_keeps_the_old_file(sandbox: &Sandbox) {
    let folder = sandbox.folder("small");
    succeed(&mut shell(
        "mount -t tmpfs -o size=4k none /run/lab/small && echo old >/run/lab/small/report",
        Account::ROOT,
    ));
    sandbox.yreap("--report --output /run/lab/small/report").exits(1).says("No space left");
    sandbox.yreap("--report --format nagios --output /run/lab/small/report").exits(3);
    assert_eq!(
        (fs::read_to_string(folder.join("report")).unwrap().as_str(), folder.read_dir().unwrap().count()),
        ("old\n", 1)
    );
    sandbox.yreap("--report --output /dev/stdout").exits(1).says("not a regular file");
    Run::of(&mut shell(&format!("{YREAP} --report >/dev/full"), Account::ROOT)).exits(1).says("No space left");
}

fn a_closed_pipe_is_no_error(sandbox: &Sandbox) {
    let worker = Worker::new(sandbox);
    let orphan = worker.orphan(Job::new(1, 1).acting("term=ignore"));
    outlast_kill_window();
    for arguments in ["", "--report", &format!("explain {}", orphan.id), "kill --orphans --yes --grace 100ms"] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let run = Run::finish(sandbox.yreap_as(Account::ROOT, arguments).stdout(writer).spawn().unwrap());
        assert_eq!(run.exits(0).stderr, "");
    }
    assert_eq!(orphan.living(), [0; 0]);
}
