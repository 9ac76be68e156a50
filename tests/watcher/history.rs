//! Each leak once, how it ended, and the kills and refusals.

use std::path::Path;

use lab::process::{Signal, is_alive, wait_until};
use lab::sandbox::STORE;
use lab::watcher::Lineage;
use lab::worker::outlast_kill_window;
use lab::yreap::items;
use lab::{Job, Sandbox, Worker};
use serde_json::json;

use crate::{has_ended, leak_in_history};

lab::cases![
    each_leak_once_and_how_it_ended,
    a_kill_without_the_watcher,
    a_kill_from_the_ui,
    looking_writes_nothing,
    a_refusal_is_logged_with_its_list,
    the_limits_count_container_ids,
    one_watcher_at_a_time,
];

fn metric(sandbox: &Sandbox, name: &str) -> u64 {
    let text = sandbox.yreap("--format prometheus").exits(0).stdout;
    text.lines().find_map(|line| line.strip_prefix(&format!("yreap_{name} "))).unwrap().parse().unwrap()
}

fn totals(sandbox: &Sandbox) -> [u64; 3] {
    ["leaks_total", "kills_total", "refusals_total"].map(|name| metric(sandbox, name))
}

fn each_leak_once_and_how_it_ended(sandbox: &Sandbox) {
    let worker = Worker::new(sandbox);
    let watcher = sandbox.watcher();
    let healthy = worker.launch(Job::new(9, 1));
    let normal = worker.launch(Job::new(8, 1));
    let [quitter, signalled, killed] = [1, 2, 3].map(|it| worker.launch(Job::new(it, 1).acting("megabytes=20")));
    Lineage::knowing(killed.jvm);
    worker.signal_group(&normal, Signal::TERM);
    worker.clean_up(&normal);
    [&quitter, &signalled, &killed].into_iter().for_each(|container| worker.leak(container));

    // The periodic scan is a minute away, so it is the sessions' ends that make the watcher look.
    let [_, _, leak] = [&quitter, &signalled, &killed].map(|it| leak_in_history(sandbox, &it.id, |_| true));
    assert_eq!(
        ["application_id", "user", "reason", "pid", "command", "ended"].map(|field| leak[field].clone()),
        [
            json!(killed.application),
            json!("etl"),
            json!("session_killed"),
            json!(killed.jvm),
            json!("java MRAppMaster"),
            json!(null)
        ]
    );
    assert!(leak["rss_bytes"].as_u64().unwrap() > 20 << 20);
    assert_eq!(leak["began"], sandbox.report().of(killed.jvm)["since"]);
    watcher.crash();
    let watcher = sandbox.watcher();

    // Held, so that the kill's scan finds these two gone before the watcher can say how they ended.
    sandbox.signal(watcher.pid, Signal::STOP);
    // A signal that the watcher does not record stands in for a JVM's own exit.
    sandbox.signal(quitter.jvm, Signal::USR1);
    sandbox.kill(signalled.jvm);
    sandbox.yreap(&format!("kill --yes {}", killed.id)).exits(0);
    sandbox.signal(watcher.pid, Signal::CONT);
    let is_explained = |leak: &serde_json::Value| has_ended(leak) && leak["ended"]["how"] != "unknown";
    let [itself, signal, yreap] =
        [&quitter, &signalled, &killed].map(|it| leak_in_history(sandbox, &it.id, is_explained)["ended"].clone());
    assert_eq!([&itself["how"], &signal["how"], &yreap["how"]], ["itself", "signal", "yreap"]);
    assert_eq!((&signal["by"]["pid"], &yreap["by"]["user"]), (&json!(std::process::id()), &json!("root")));
    assert_eq!((items(&sandbox.history()["leaks"]).len(), totals(sandbox)), (3, [3, 1, 0]));
    assert!(healthy.is_whole());

    sandbox.yreap("history").exits(0).says("by itself after").says("3 leaks, 0 not ended; 1 kill; 0 refusals.");
    sandbox.yreap(&format!("history {}", killed.application)).exits(0).says("killed by root").says("1 leak,");
    sandbox.yreap(&format!("history {}", healthy.id)).exits(1).says("0 leaks");
    assert_eq!(sandbox.yreap("history --by user --json").exits(0).json()["groups"][0]["leaks"], 3);
    wait_until("them to be too old", || sandbox.yreap("history --since 1s").stdout.contains("0 leaks"));
}

fn a_kill_without_the_watcher(sandbox: &Sandbox) {
    let worker = Worker::new(sandbox);
    let (orphan, quitter) = (worker.orphan(Job::new(1, 1)), worker.orphan(Job::new(2, 1)));
    let running = worker.launch(Job::new(3, 1));
    outlast_kill_window();
    let sightings = || {
        sandbox.yreap("kill --orphans --yes --min-age 1h").exits(0);
        std::fs::read_to_string(Path::new(STORE).join("ledger.json")).unwrap()
    };
    assert_eq!(sightings(), sightings());
    assert_eq!(totals(sandbox), [2, 0, 0]);

    sandbox.kill(quitter.jvm);
    let mut kill = sandbox.yreap_as(lab::Account::ROOT, &format!("kill --yes --force {} {}", orphan.id, running.id));
    lab::yreap::Run::of(kill.env("SUDO_USER", "alice")).exits(0);
    let history = sandbox.history();
    let endings: Vec<_> = items(&history["leaks"]).iter().map(|leak| &leak["ended"]["how"]).collect();
    assert_eq!((endings, totals(sandbox)), (vec![&json!("yreap"), &json!("unknown")], [2, 2, 0]));
    let listed = sandbox.yreap("history").says("killed by alice as root (yreap)").says("is not running");
    listed.says(&format!("Kill of {} (running) by alice as root (yreap): ended.", running.id));
}

fn a_kill_from_the_ui(sandbox: &Sandbox) {
    let worker = Worker::new(sandbox);
    let orphan = worker.orphan(Job::new(1, 1));
    outlast_kill_window();
    let mut terminal = sandbox.ui("");
    terminal.press("x", "y to kill");
    terminal.press("y", "Done");
    let ended = leak_in_history(sandbox, &orphan.id, has_ended)["ended"].clone();
    assert!(ended["how"] == "yreap" && ended["by"]["terminal"].as_str().unwrap().starts_with("pts/"), "{ended}");
}

fn looking_writes_nothing(sandbox: &Sandbox) {
    let worker = Worker::new(sandbox);
    let orphan = worker.orphan(Job::new(1, 1));
    outlast_kill_window();
    let log = sandbox.system_log();
    for arguments in ["--report", "--format prometheus", "kill --orphans --dry-run", "history"] {
        sandbox.yreap(arguments).exits(0);
    }
    sandbox.yreap(&format!("explain {}", orphan.id)).exits(0);
    sandbox.yreap("kill --orphans --dry-run --max 0").exits(1);
    for arguments in ["--readonly --state-dir /run/lab/x history", "--readonly watch", "watch --interval 0"] {
        sandbox.yreap(arguments).exits(3);
    }
    assert!(!Path::new(STORE).exists() && log.take().is_empty());
}

fn a_refusal_is_logged_with_its_list(sandbox: &Sandbox) {
    let mut worker = Worker::new(sandbox);
    let containers: Vec<_> = (1..=23).map(|sequence| worker.launch(Job::new(1, sequence))).collect();
    worker.restart_without_recovery(&containers.iter().collect::<Vec<_>>());
    worker.set_rest_mode("kerberos");
    outlast_kill_window();
    let log = sandbox.system_log();
    let ids: Vec<&str> = containers.iter().map(|container| container.id.as_str()).collect();
    sandbox.yreap("kill --orphans --yes --max-unconfirmed 22").exits(1).says("over --max-unconfirmed 22").says(ids[22]);

    let lines = log.take();
    let lists =
        lines.iter().map(|line| line.split_once(" count=23 containers=").unwrap().1.split_once(" why=").unwrap());
    assert_eq!(lists.flat_map(|(list, _)| list.split(',')).collect::<Vec<_>>(), ids);
    assert!(
        lines[0].contains(": refusal user=root uid=0 ") && lines[0].ends_with("Look at them first.\""),
        "{lines:?}"
    );
    let again = sandbox.yreap("kill --orphans --yes --max-unconfirmed 22 --json").exits(1).json();
    let history = sandbox.history();
    assert_eq!([&again["refused"], &history["refusals"][0]["containers"]], [&json!(ids); 2]);
    assert_eq!((items(&history["refusals"]).len(), totals(sandbox)), (1, [23, 0, 2]));
    assert!(containers.iter().all(|container| container.is_whole()));
    sandbox.yreap("kill --orphans --yes --max-unconfirmed 23").exits(0);
}

fn the_limits_count_container_ids(sandbox: &Sandbox) {
    let worker = Worker::new(sandbox);
    let launches = [(); 3].map(|()| {
        let container = worker.launch(Job::new(1, 1));
        worker.kill_session(&container);
        container
    });
    worker.clean_up(&launches[2]);
    outlast_kill_window();
    let run = sandbox.yreap("kill --orphans --yes --max 1 --max-unconfirmed 1 --json").exits(0);
    assert_eq!(items(&run.json()["containers"]).len(), 3);
    assert!(launches.iter().all(|launch| !is_alive(launch.jvm)));
}

fn one_watcher_at_a_time(sandbox: &Sandbox) {
    assert_eq!(metric(sandbox, "watcher_up"), 0);
    let watcher = sandbox.watcher();
    sandbox.yreap("watch").exits(1).says("another `yreap watch` is using it");
    lab::yreap::Run::of(&mut sandbox.yreap_as(lab::Account::ETL, "watch")).exits(1).says("needs root");
    lab::yreap::Run::of(&mut sandbox.yreap_as(lab::Account::ETL, "history")).exits(1).says("run as root");
    assert_eq!(metric(sandbox, "watcher_up"), 1);

    sandbox.signal(watcher.pid, Signal::STOP);
    let lock = std::fs::File::open(Path::new(STORE).join("watcher.lock")).unwrap();
    lock.set_modified(std::time::SystemTime::now() - std::time::Duration::from_secs(61)).unwrap();
    assert_eq!(metric(sandbox, "watcher_up"), 0);
    sandbox.signal(watcher.pid, Signal::CONT);
    wait_until("its heartbeat", || metric(sandbox, "watcher_up") == 1);
    watcher.stop();
    assert_eq!(metric(sandbox, "watcher_up"), 0);
}
