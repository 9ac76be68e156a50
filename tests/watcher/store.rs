//! The store's guarantees.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use lab::process::{is_alive, shell, succeed, wait_until};
use lab::sandbox::STORE;
use lab::watcher::Lineage;
use lab::worker::outlast_kill_window;
use lab::yreap::items;
use lab::{Account, Container, Job, Sandbox, Worker};
use serde_json::{Value, json};
use yreap::facts::Recorded;
use yreap::record::Source;
use yreap::scan::RecordSource;

use crate::{has_ended, leak_in_history, with_daemon};

lab::cases![
    only_what_root_alone_can_write_is_used,
    nothing_outlives_a_reboot_but_the_history,
    a_bad_store_stops_neither_scan_nor_kill,
    a_store_that_hangs,
    a_full_disk_loses_nothing_earlier,
    a_deleted_store_is_made_again,
    writers_killed_at_any_moment,
    the_history_is_bounded,
    no_arguments_or_environment,
];

fn run(script: &str) {
    succeed(&mut shell(&format!("set -e; S={STORE}; {script}"), Account::ROOT));
}

fn file(name: &str) -> PathBuf {
    Path::new(STORE).join(name)
}

/// What a scan is given.
fn recorded() -> Arc<Recorded> {
    Source::new(STORE.as_ref()).load()
}

/// Leaves a store with one open leak and its lineage.
fn record_a_leak(worker: &Worker, job: Job) -> Container {
    let watcher = worker.sandbox.watcher();
    let orphan = worker.launch(job);
    Lineage::knowing(orphan.jvm);
    worker.leak(&orphan);
    leak_in_history(worker.sandbox, &orphan.id, |_| true);
    wait_until("the sighting", || !recorded().sightings.is_empty());
    watcher.stop();
    orphan
}

fn only_what_root_alone_can_write_is_used(sandbox: &Sandbox) {
    record_a_leak(&Worker::new(sandbox), Job::new(1, 1));
    let (source, whole) = (Source::new(STORE.as_ref()), recorded());
    assert_eq!((whole.lineage.launches.len(), whole.sightings.len(), &whole.problem), (1, 1, &None));
    assert!(Arc::ptr_eq(&source.load(), &source.load()));
    for (spoil, mend) in [
        ("chmod g+w $S", "chmod g-w $S"),
        ("chmod 1777 $S", "chmod 700 $S"),
        ("chown etl $S", "chown root $S"),
        ("chmod o+w /var/lib", "chmod o-w /var/lib"),
        ("chown etl /var/lib", "chown root /var/lib"),
        ("chmod o+w $S/*.json", "chmod o-w $S/*.json"),
        ("chown etl $S/*.json", "chown root $S/*.json"),
        ("mv $S /run/lab/store; ln -s /run/lab/store $S", "rm $S; mv /run/lab/store $S"),
    ] {
        run(spoil);
        let spoilt = source.load();
        assert_eq!(Recorded { problem: None, ..(*spoilt).clone() }, Recorded::default(), "{spoil}");
        assert!(spoilt.problem.as_ref().unwrap().contains("someone other than root can write"), "{spoil}");
        sandbox.yreap("watch").exits(1).says("someone other than root can write");
        run(mend);
        assert_eq!(source.load(), whole, "{mend}");
    }
    run("mv $S /var/lib/elsewhere; ln -s elsewhere $S");
    assert_eq!(recorded(), whole);
    sandbox.yreap("watch --state-dir /run/lab/new").exits(1).says("can write to /run/lab");
    assert!(!Path::new("/run/lab/new").exists());
}

fn nothing_outlives_a_reboot_but_the_history(sandbox: &Sandbox) {
    let worker = Worker::new(sandbox);
    let orphan = record_a_leak(&worker, with_daemon(Job::new(1, 1)));
    sandbox.kill(orphan.jvm);
    run("cat /proc/sys/kernel/random/uuid >/run/boot_id; mount --bind /run/boot_id /proc/sys/kernel/random/boot_id");
    assert_eq!(*recorded(), Recorded::default());
    sandbox.watcher().stop();
    assert_eq!(Lineage::read().ancestry(orphan.helpers["daemon"]), "unknown");
    assert_eq!(leak_in_history(sandbox, &orphan.id, has_ended)["ended"]["how"], "reboot");
    sandbox.yreap("--format prometheus").says("\nyreap_leaks_total 1\n");
}

fn a_bad_store_stops_neither_scan_nor_kill(sandbox: &Sandbox) {
    let worker = Worker::new(sandbox);
    let faults = [
        ("for f in $S/*.json*; do head -c 999 /dev/urandom >$f; done", "Done"),
        ("for f in $S/*.json*; do : >$f; done", "Done"),
        ("echo '{\"version\":2}' | tee $S/ledger.json $S/lineage.json", "ledger.json has version 2"),
        ("rm $S/*; mkfifo $S/ledger.json $S/lineage.json $S/history.jsonl", "not a regular file"),
        ("rm $S/*; ln -s /run/lab/victim $S/history.jsonl", "could not be written"),
        ("rm $S/*; mount --bind -o ro $S $S", "Read-only file system"),
        ("umount $S; rmdir $S; touch $S", "could not be written"),
    ];
    let orphans: Vec<_> = (1..=faults.len()).map(|application| worker.orphan(Job::new(application, 1))).collect();
    outlast_kill_window();
    sandbox.watcher().stop();
    for ((fault, message), orphan) in faults.iter().zip(&orphans) {
        run(fault);
        let report = sandbox.report();
        assert_eq!((report.verdict(orphan.jvm).as_str(), report.gaps()), ("orphaned session_killed lost", vec![]));
        sandbox.yreap("--format prometheus").exits(0);
        sandbox.yreap(&format!("kill --yes {}", orphan.id)).exits(0).says(message);
        assert!(!is_alive(orphan.jvm), "{fault}");
        if *message == "Done" {
            assert_eq!(leak_in_history(sandbox, &orphan.id, has_ended)["ended"]["how"], "yreap");
        }
    }
    assert!(!Path::new("/run/lab/victim").exists());
}

fn a_store_that_hangs(sandbox: &Sandbox) {
    let worker = Worker::new(sandbox);
    let orphan = worker.orphan(Job::new(1, 1));
    outlast_kill_window();
    fs::create_dir(STORE).unwrap();
    let _stalled = sandbox.stall(STORE.as_ref());
    assert_eq!(sandbox.report().verdict(orphan.jvm), "orphaned session_killed lost");
    sandbox.yreap("history").exits(1).says("it does not answer");
    sandbox.yreap("kill --orphans --yes").exits(0).says("it does not answer");
    assert!(!is_alive(orphan.jvm));
}

fn a_full_disk_loses_nothing_earlier(sandbox: &Sandbox) {
    run("mkdir $S; mount -t tmpfs -o size=256k,mode=700 none $S");
    let worker = Worker::new(sandbox);
    let first = record_a_leak(&worker, with_daemon(Job::new(1, 1)));
    let (watcher, before) = (sandbox.watcher(), sandbox.history()["leaks"].clone());
    run("cat /dev/zero >$S/filler 2>/dev/null || true");
    let later: Vec<_> = (1..=15).map(|sequence| worker.orphan(with_daemon(Job::new(2, sequence)))).collect();
    watcher.expect("cannot write the lineage");
    watcher.expect("cannot write the history");
    sandbox.yreap(&format!("kill --yes {}", later[0].id)).exits(0).says("No space left");
    let history = sandbox.history();
    assert_eq!((&history["leaks"][0], &history["skipped_lines"]), (&before[0], &json!(0)));
    assert_eq!(Lineage::read().ancestry(first.helpers["daemon"]), format!("launch {}", first.id));

    run("rm $S/filler");
    let daemon = later[14].helpers["daemon"];
    assert_eq!(Lineage::knowing(daemon).ancestry(daemon), format!("launch {}", later[14].id));
    outlast_kill_window();
    sandbox.yreap("kill --orphans --yes --min-age 1h").exits(0);
    let history = sandbox.history();
    for orphan in &later[1..] {
        assert_eq!(items(&history["leaks"]).iter().filter(|leak| leak["id"] == orphan.id.as_str()).count(), 1);
    }
}

fn a_deleted_store_is_made_again(sandbox: &Sandbox) {
    let worker = Worker::new(sandbox);
    let _watcher = sandbox.watcher();
    let container = worker.launch(with_daemon(Job::new(1, 1)));
    let daemon = container.helpers["daemon"];
    Lineage::knowing(daemon);
    run("until rm -r $S; do :; done");
    wait_until("the store", || file("lineage.json").exists());
    assert_eq!(Lineage::read().ancestry(daemon), format!("launch {}", container.id));
    assert_eq!(sandbox.history()["watcher_up"], true);
}

fn writers_killed_at_any_moment(sandbox: &Sandbox) {
    let worker = Worker::new(sandbox);
    let first = record_a_leak(&worker, with_daemon(Job::new(1, 1)));
    let orphans: Vec<_> = (1..=5).map(|sequence| worker.orphan(Job::new(2, sequence))).collect();
    outlast_kill_window();
    for round in 0..60 {
        let writers =
            ["watch", "kill --orphans --yes --min-age 1h"].map(|it| sandbox.yreap_as(Account::ROOT, it).spawn());
        std::thread::sleep(Duration::from_millis(2 * round));
        for mut writer in writers.map(Result::unwrap) {
            writer.kill().and_then(|()| writer.wait()).unwrap();
        }
        assert_eq!(recorded().problem, None);
        assert_eq!(Lineage::read().ancestry(first.helpers["daemon"]), format!("launch {}", first.id));
    }
    // The worst moments: half a line, and the history written without the ledger.
    run(r#"rm $S/ledger.json; printf '{"version":1,"event":{"le' >>$S/history.jsonl"#);
    sandbox.yreap(&format!("kill --yes {}", orphans[0].id)).exits(0);
    let history = sandbox.history();
    assert_eq!((items(&history["leaks"]).len(), &history["skipped_lines"]), (6, &json!(1)));
    assert_eq!(leak_in_history(sandbox, &orphans[0].id, has_ended)["ended"]["how"], "yreap");
}

fn the_history_is_bounded(sandbox: &Sandbox) {
    const LARGEST: usize = yreap::record::store::history::LARGEST;
    let worker = Worker::new(sandbox);
    let orphan = record_a_leak(&worker, Job::new(1, 1));
    let leak = fs::read_to_string(file("history.jsonl")).unwrap();
    let older = (0..(LARGEST / leak.len() - 1)).map(|number| {
        let mut line: Value = serde_json::from_str(&leak).unwrap();
        let key = &mut line["event"]["leak"]["key"];
        *key = format!("{number:0width$}", width = key.as_str().unwrap().len()).into();
        format!("{line}\n")
    });
    fs::write(file("history.jsonl"), older.collect::<String>() + &leak).unwrap();
    let before = items(&sandbox.history()["leaks"]).len();
    let more = [2, 3].map(|application| worker.orphan(Job::new(application, 1)));
    outlast_kill_window();
    sandbox.yreap("kill --orphans --yes").exits(0);

    let history = sandbox.history();
    let leaks = items(&history["leaks"]);
    assert!(
        (before / 2..before).contains(&leaks.len()) && file("history.jsonl").metadata().unwrap().len() < LARGEST as u64
    );
    let newest: Vec<_> =
        leaks[leaks.len() - 3..].iter().filter(|leak| has_ended(leak)).map(|leak| &leak["id"]).collect();
    assert_eq!(
        (newest, &history["skipped_lines"]),
        (vec![&json!(orphan.id), &json!(more[0].id), &json!(more[1].id)], &json!(0))
    );
}

fn no_arguments_or_environment(sandbox: &Sandbox) {
    let worker = Worker::new(sandbox);
    let _watcher = sandbox.watcher();
    let job =
        Job { exports: "export TOKEN=hunter2".to_owned(), ..with_daemon(Job::new(1, 1)).acting("password=hunter2") };
    let orphan = worker.launch(job);
    Lineage::knowing(orphan.jvm);
    run(&format!("TOKEN=hunter2 exec -a hunter2 bash -c 'kill -9 {}; sleep 1; : hunter2'", orphan.session));
    worker.clean_up(&orphan);
    leak_in_history(sandbox, &orphan.id, |_| true);
    assert_eq!(Lineage::read().signals_to(orphan.session).len(), 1);
    run("test $(stat -c %a $S) = 700; test -z \"$(find $S -type f ! -perm 600; grep -r hunter2 $S)\"");
}
