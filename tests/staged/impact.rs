//! The memory balance, and what a container holds.

use std::fs;
use std::net::TcpListener;
use std::time::Duration;

use lab::process::{self, shell};
use lab::sandbox::{BIN, YREAP};
use lab::worker::outlast_kill_window;
use lab::yreap::items;
use lab::{Account, Job, Sandbox, Worker};
use serde_json::{Value, json};

lab::cases![
    pages_that_forks_share_count_once,
    a_healthy_containers_forks_are_measured_only_on_request,
    the_balance_adds_up_and_names_the_largest_other,
    an_orphan_shows_what_it_holds,
    a_scan_reads_the_holds_of_the_largest_orphans_only,
    a_stalled_mount_changes_no_verdict,
    the_ui_finds_a_port_and_does_not_read_again_each_second,
    explain_takes_the_ids_that_people_are_given,
];

fn mebibytes(bytes: &Value) -> u64 {
    bytes.as_u64().unwrap() >> 20
}

fn pids_of(container: &Value) -> usize {
    items(&container["processes"]).len()
}

fn pages_that_forks_share_count_once(sandbox: &Sandbox) {
    let worker = Worker::new(sandbox);
    let orphan = worker.orphan(Job::new(1, 1).acting("megabytes=300 forks=7"));
    outlast_kill_window();

    let report = sandbox.report();
    let entry = report.of(orphan.jvm);
    let bytes = &entry["rss_bytes"];
    assert!(pids_of(entry) == 8 && (300..330).contains(&mebibytes(bytes)) && entry["rss_is_upper_bound"] == false);
    assert_eq!([&report.0["summary"]["orphaned_rss_bytes"], &report.0["memory"]["orphans_bytes"]], [bytes; 2]);

    let number_after = |text: &str, before: &str| -> u64 {
        let rest = text.split_once(before).unwrap().1;
        rest[..rest.find(|c: char| !c.is_ascii_digit()).unwrap()].parse().unwrap()
    };
    for (arguments, before, unit) in [
        ("--format text", "1 orphan holding ", 1),
        ("--format nagios", "orphaned_rss=", 1 << 20),
        ("--format prometheus", "\nyreap_orphaned_rss_bytes ", 1 << 20),
        ("kill --orphans --dry-run", "Memory: ", 1),
        ("kill --orphans --dry-run --json", "\"rss_bytes\":", 1 << 20),
        (&format!("explain {}", orphan.id), "Memory: ", 1),
    ] {
        assert!((300..330).contains(&(number_after(&sandbox.yreap(arguments).stdout, before) / unit)), "{arguments}");
    }
    let terminal = sandbox.ui("");
    terminal.expect("7 x java MRAppMas");
    assert!((300..330).contains(&number_after(&terminal.text(), "1 orphan holding ")));
}

fn a_healthy_containers_forks_are_measured_only_on_request(sandbox: &Sandbox) {
    let worker = Worker::new(sandbox);
    let healthy =
        worker.launch(Job::new(1, 2).acting("megabytes=50").helper("daemon", "{} &", "megabytes=100 forks=3"));

    let report = sandbox.report();
    let entry = report.of(healthy.jvm);
    assert!(mebibytes(&entry["rss_bytes"]) >= 450 && entry["rss_is_upper_bound"] == true && entry["holds"].is_null());
    assert!(sandbox.yreap("--format text").stdout.contains(" <4"));

    let explained = sandbox.yreap(&format!("explain --json {}", healthy.id)).exits(0).json();
    let entry = &explained["targets"][0]["hosts"][0]["containers"][0];
    assert!((150..190).contains(&mebibytes(&entry["rss_bytes"])) && entry["rss_is_upper_bound"] == false);
    assert!(entry["holds"]["complete"] == true && entry["swap_bytes"].is_u64());
}

fn the_balance_adds_up_and_names_the_largest_other(sandbox: &Sandbox) {
    let worker = Worker::new(sandbox);
    let healthy = worker.launch(Job::new(1, 1).acting("megabytes=200"));
    let other = format!("exec {BIN}/java -Dlab.megabytes=120 org.example.RegionServer --password hunter2");
    let other = sandbox.start_actor(&mut shell(&other, Account::ETL));

    let run = sandbox.yreap("--report");
    assert!(!run.stdout.contains("hunter2"));
    let report = run.report();
    let memory = &report.0["memory"];
    let bytes = |name: &str| memory[name].as_u64().unwrap();
    assert_eq!(bytes("total_bytes"), <procfs::Meminfo as procfs::Current>::current().unwrap().mem_total);
    assert_eq!((&memory["containers_bytes"], bytes("orphans_bytes")), (&report.of(healthy.jvm)["rss_bytes"], 0));
    assert_eq!(bytes("containers_bytes") + bytes("other_bytes") + bytes("available_bytes"), bytes("total_bytes"));
    let largest = &memory["largest_others"][0];
    assert_eq!((&largest["pid"], &largest["command"]), (&other.into(), &"java RegionServer".into()));
    sandbox.ui("").press("m", "Largest outside containers: java RegionServer 1");
}

fn an_orphan_shows_what_it_holds(sandbox: &Sandbox) {
    let worker = Worker::new(sandbox);
    let data = sandbox.folder("data").display().to_string();
    let _database = TcpListener::bind("127.0.0.1:5432").unwrap();
    // A stand-in for a card, which is known only by its path.
    fs::write("/dev/nvidia3", "").unwrap();
    let holding = format!("write={data}/out.jar lock={data}/lock read=/dev/nvidia3 listen=4040 connect=5432 deleted=8");
    let job = Job::new(1, 1).acting(&holding).helper("scratch", "{} &", "write=scratch.tmp read=/etc/passwd");
    let orphan = worker.orphan(Job { exports: format!("cd {}", job.work_dir(&worker)), ..job });
    outlast_kill_window();

    let holds = || sandbox.report().of(orphan.jvm)["holds"].clone();
    let mut expected = json!({
        "complete": true,
        "writing": [format!("{data}/out.jar")],
        "locks": [format!("{data}/lock")],
        "listening": ["127.0.0.1:4040"],
        "connections": ["127.0.0.1:5432"],
        "gpus": ["/dev/nvidia3"],
        "deleted_bytes": 8 << 20,
        "deleted_logs": [],
    });
    assert_eq!(holds(), expected);

    fs::write(orphan.log_dir.join("stderr"), "the last words").unwrap();
    fs::remove_dir_all(&orphan.log_dir).unwrap();
    let path = |descriptor: u8| format!("/proc/{}/fd/{descriptor}", orphan.jvm);
    expected["deleted_logs"] = json!([{"name": "stderr", "path": path(2)}, {"name": "stdout", "path": path(1)}]);
    expected["deleted_bytes"] = ((8 << 20) + procfs::page_size()).into();
    assert_eq!(holds(), expected);
    assert_eq!(fs::read_to_string(path(2)).unwrap(), "the last words");
    for arguments in ["--format text", "kill --orphans --dry-run", &format!("explain {}", orphan.jvm)] {
        sandbox
            .yreap(arguments)
            .says(&format!("Still writing {data}/out.jar"))
            .says(&format!("Its logs are deleted, but still open: stderr at {}", path(2)));
    }
}

fn a_scan_reads_the_holds_of_the_largest_orphans_only(sandbox: &Sandbox) {
    let worker = Worker::new(sandbox);
    let small = worker.orphan(Job::new(1, 1).acting("listen=4040"));
    let large: Vec<_> = (2..12).map(|sequence| worker.orphan(Job::new(1, sequence).acting("megabytes=8"))).collect();
    outlast_kill_window();

    let report = sandbox.report();
    assert!(large.iter().all(|it| report.of(it.jvm)["holds"]["complete"] == true));
    assert!(report.of(small.jvm)["holds"].is_null());
    sandbox.yreap("--format text").says("Its open files and sockets were not read");
    sandbox.yreap(&format!("explain {}", small.id)).says("Listens on port 4040");
}

/// The file stays open on the file system that it was opened on, and only a look at its path would meet the stall.
fn a_stalled_mount_changes_no_verdict(sandbox: &Sandbox) {
    let worker = Worker::new(sandbox);
    let data = sandbox.folder("data");
    let orphan = worker.orphan(Job::new(1, 1).acting("write=/run/lab/data/out lock=/run/lab/data/lock"));
    let _stall = sandbox.stall(&data);
    outlast_kill_window();

    let report = sandbox.report();
    assert!(report.gaps().is_empty() && report.verdict(orphan.jvm) == "orphaned session_killed lost");
    let holds = &report.of(orphan.jvm)["holds"];
    assert_eq!((&holds["writing"], &holds["complete"]), (&json!(["/run/lab/data/out"]), &json!(true)));
}

fn the_ui_finds_a_port_and_does_not_read_again_each_second(sandbox: &Sandbox) {
    let worker = Worker::new(sandbox);
    sandbox.folder("data");
    let orphan = worker.orphan(Job::new(1, 1).acting("write=/run/lab/data/before"));
    worker.launch(Job::new(2, 1));
    let listener = worker.launch(Job::new(3, 1).acting("listen=18080"));
    outlast_kill_window();

    let mut terminal = sandbox.terminal(&format!("exec {YREAP}"), 120, 40);
    terminal.expect("Still writing /run/lab/data/before");
    terminal.expect("Command: ");
    // The look at the selected container began together with the one that has just shown its command.
    std::thread::sleep(Duration::from_secs(1));
    fs::rename("/run/lab/data/before", "/run/lab/data/after").unwrap();
    worker.launch(Job::new(4, 1));
    terminal.expect("3 running");
    assert!(terminal.text().contains("data/before") && process::is_alive(orphan.jvm));
    terminal.expect("Still writing /run/lab/data/after");

    terminal.press("/:18080", "1 of 4 match");
    terminal.expect_that("the cursor on it", |it| it.cursor_row().is_some_and(|row| row.contains(listener.short_id())));
}

fn explain_takes_the_ids_that_people_are_given(sandbox: &Sandbox) {
    let worker = Worker::new(sandbox);
    let task = |number| format!("attempt_1667473260420_0001_m_00000{number}_0");
    let running = |sequence| {
        let job = Job::new(1, sequence);
        Job { main: format!("{} 127.0.0.1 40000 {} 7", job.main, task(sequence)), ..job }
    };
    let (healthy, orphan) = (worker.launch(running(2)), worker.orphan(running(3)));
    let retry = Job::new(1, 4);
    let retry = worker.orphan(Job { id: retry.id.replace("_01_", "_02_"), ..retry });
    outlast_kill_window();

    let ids = |target: &str| {
        let explained = sandbox.yreap(&format!("explain --json {target}")).exits(0).json();
        let containers = items(&explained["targets"][0]["hosts"][0]["containers"]).iter();
        containers.map(|container| container["id"].as_str().unwrap().to_owned()).collect::<Vec<_>>()
    };
    let all = [&*orphan.id, &retry.id, &healthy.id];
    assert_eq!(ids("job_1667473260420_0001"), all);
    assert_eq!(ids("appattempt_1667473260420_0001_000002"), [&*retry.id]);
    assert_eq!(ids(&task(3)), [&*orphan.id]);
    assert_eq!(ids(&task(9)), all);
    assert_eq!(ids(&orphan.session.to_string()), [&*orphan.id]);
    sandbox.yreap(&format!("explain {}", task(9))).says("about its whole application");
    sandbox.yreap(&format!("explain {}", orphan.session)).says("was the session process of");

    for arguments in [format!("kill --yes {}", task(3)), format!("kill --yes --orphans --exclude {}", task(3))] {
        sandbox.yreap(&arguments).exits(3).says("does not say which container");
    }
    sandbox.yreap(&format!("kill --yes {}", orphan.session)).exits(1);
    sandbox.yreap("kill --yes appattempt_1667473260420_0001_000002").exits(0);
    assert!(retry.living().is_empty() && process::is_alive(orphan.jvm) && healthy.is_whole());
}
