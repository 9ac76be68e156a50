//! Whose every process is, as the store has it.

use std::thread::sleep;
use std::time::Duration;

use lab::process::{self, Signal, shell, wait_for, wait_until};
use lab::sandbox::BIN;
use lab::watcher::Lineage;
use lab::worker::LOG_IN;
use lab::{Account, Executor, Job, Sandbox, Site, Worker};
use serde_json::json;

use crate::{WAIT_FOR_GO, go, leak_in_history, rerun, rerun_script, start_daemon, with_daemon, with_later_daemon};

lab::cases![
    a_daemon_that_drops_every_tie,
    a_container_that_is_over_at_once,
    a_process_that_outlives_its_first_thread,
    a_node_manager_that_starts_later,
    only_a_node_managers_child_is_a_wrapper,
    a_script_run_again_by_hand,
    an_old_daemon_may_be_a_containers,
    a_container_older_than_the_watcher,
    a_payload_that_a_daemon_starts,
    a_crash_downtime_and_a_reused_pid,
    lost_records_prove_nothing,
    a_kernel_that_refuses_its_records,
];

/// Starts a process that is no container's and waits for it, so that everything before it is in the store too.
fn current_lineage(sandbox: &Sandbox) -> Lineage {
    Lineage::knowing(sandbox.start_actor(&mut shell(&start_daemon(), Account::ROOT)))
}

fn a_daemon_that_drops_every_tie(sandbox: &Sandbox) {
    let (worker, linux) = (Worker::new(sandbox), Site { name: "linux", port: 8043, ..Site::linux_executor() });
    let linux = Worker::start(sandbox, linux);
    let _watcher = sandbox.watcher();
    for (worker, job, uid, runtime) in [
        (&worker, Job::new(1, 1), Account::YARN.uid, "default"),
        (&linux, Job::new(2, 1).under(Executor::Linux), 0, "linux"),
    ] {
        let container = worker.launch(with_daemon(job.clone()));
        let daemon = container.helpers["daemon"];
        Lineage::knowing(daemon);
        let lineage = Lineage::knowing(container.jvm);
        for pid in container.pids() {
            assert_eq!(lineage.ancestry(pid), format!("launch {}", container.id));
        }
        let launch = lineage.launch(daemon);
        assert_eq!(
            ["user", "local_dir", "uid", "runtime"].map(|field| launch[field].clone()),
            [json!("etl"), json!(worker.site.local_dir(job.disk)), json!(uid), json!(runtime)]
        );
        let pids = [&launch["node_manager"][0], &launch["wrapper"]["pid"], &launch["session"]["pid"]];
        assert_eq!(pids, [worker.pid, container.wrapper, container.session]);
        assert!(launch["wrapper"]["exited"].is_null() && launch["started"] == launch["wrapper"]["start"]);

        worker.signal_group(&container, Signal::KILL);
        let launch = wait_for("the wrapper's exit", || {
            Some(Lineage::read().launch(daemon).clone()).filter(|launch| !launch["wrapper"]["exited"].is_null())
        });
        let times = [&launch["started"], &launch["session"]["exited"], &launch["wrapper"]["exited"]];
        assert!(times.map(|time| time.as_u64().unwrap()).is_sorted(), "{launch}");
    }
}

/// The wrapper lives for less than one of the watcher's rounds, so only being woken for it finds its arguments.
fn a_container_that_is_over_at_once(sandbox: &Sandbox) {
    let worker = Worker::new(sandbox);
    let _watcher = sandbox.watcher_with("nice -n -20", "");
    for sequence in 1..=10 {
        // The kernel KILLs what is left in a PID namespace that ends, and such a record must not hold up the launch's.
        process::succeed(&mut shell("unshare --pid --fork sh -c 'sleep 9 &'", Account::ROOT));
        let job = Job { exports: format!("{}; sleep 0.03; exit", start_daemon()), ..Job::new(1, sequence) };
        job.begin(&worker);
        let daemon = sandbox.next_ready().1;
        assert_eq!(Lineage::knowing(daemon).ancestry(daemon), format!("launch {}", job.id));
    }
}

fn a_process_that_outlives_its_first_thread(sandbox: &Sandbox) {
    let worker = Worker::new(sandbox);
    let _watcher = sandbox.watcher();
    let container = worker.launch(Job::new(1, 1).helper("daemon", crate::DROP_EVERY_TIE, "then=lose-first-thread"));
    let daemon = container.helpers["daemon"];
    wait_until("its first thread to exit", || process::stat(daemon).unwrap().state == 'Z');
    assert_eq!(current_lineage(sandbox).ancestry(daemon), format!("launch {}", container.id));
}

/// It descends from a process that is no container's, and its containers must not inherit that.
fn a_node_manager_that_starts_later(sandbox: &Sandbox) {
    let _watcher = sandbox.watcher();
    let worker = Worker::new(sandbox);
    let container = worker.launch(with_daemon(Job::new(1, 1)));
    let daemon = container.helpers["daemon"];
    assert_eq!(Lineage::knowing(daemon).ancestry(daemon), format!("launch {}", container.id));
}

fn only_a_node_managers_child_is_a_wrapper(sandbox: &Sandbox) {
    let worker = Worker::new(sandbox);
    let _watcher = sandbox.watcher();
    let forged = Job::new(9, 9);
    let work = sandbox.folder(&format!("x/usercache/etl/appcache/{}/{}", forged.application, forged.id));
    let wrapper = work.join("default_container_executor.sh");
    std::fs::write(&wrapper, format!("{}\nsleep 900\n", start_daemon())).unwrap();
    let run_it = format!("bash {} &", wrapper.display());

    let from_a_shell = sandbox.start_actor(&mut shell(&run_it, Account::STRANGER));
    assert_eq!(Lineage::knowing(from_a_shell).ancestry(from_a_shell), "no_container");

    std::fs::copy("/bin/bash", "/run/lab/java").unwrap();
    let jvm = format!("exec /run/lab/java -c '{run_it} wait'");
    // No scan takes a JVM for a NodeManager while it names a container.
    let from_a_jvm = sandbox.start_actor(shell(&jvm, Account::STRANGER).env("CONTAINER_ID", Job::new(8, 8).id));
    let origin = current_lineage(sandbox).ancestry(from_a_jvm);
    assert!(!origin.starts_with("launch") && origin != "no_container", "{origin}");

    let job = Job { exports: format!("{WAIT_FOR_GO} && {jvm} &"), ..Job::new(1, 1) };
    let container = worker.launch(job);
    go();
    let from_a_job = sandbox.next_ready().1;
    assert_eq!(Lineage::knowing(from_a_job).ancestry(from_a_job), format!("launch {}", container.id));
}

fn a_script_run_again_by_hand(sandbox: &Sandbox) {
    let worker = Worker::new(sandbox);
    let container = worker.launch(Job::new(1, 1));
    let old_login = format!("{LOG_IN} touch /run/lab/in; {WAIT_FOR_GO}; {}", rerun_script(&container));
    sandbox.daemon(&mut shell(&old_login, Account::ROOT));
    wait_until("the login", || std::path::Path::new("/run/lab/in").exists());
    let _watcher = sandbox.watcher_with("", "--interval 1s");
    let from_a_new_shell = rerun(sandbox, &container);
    go();
    let from_the_old_login = sandbox.next_ready().1;
    // Long enough for scans, which may take them for members, and must not have the last word.
    sleep(Duration::from_secs(3));
    for pid in [from_a_new_shell, from_the_old_login] {
        assert_eq!(Lineage::knowing(pid).ancestry(pid), "no_container");
    }
}

fn an_old_daemon_may_be_a_containers(sandbox: &Sandbox) {
    let as_root = Site { name: "root", account: Account::ROOT, port: 8043, ..Site::default() };
    let mut workers = [Worker::new(sandbox), Worker::start(sandbox, as_root)];
    let script = format!("{WAIT_FOR_GO}; {BIN}/service & wait");
    let exports = crate::DROP_EVERY_TIE.replace("{}", &format!("/bin/bash -c '{script}'"));
    let containers = [0, 1].map(|at| workers[at].launch(Job { exports: exports.clone(), ..Job::new(at + 1, 1) }));
    // Now root's daemon is older than everything of YARN's.
    workers[1].signal_group(&containers[1], Signal::KILL);
    workers[1].restart_without_recovery(&[&containers[1]]);
    let _watcher = sandbox.watcher();
    go();
    let children = [sandbox.next_ready().1, sandbox.next_ready().1];
    let lineage = Lineage::knowing(workers[0].launch(Job::new(3, 1)).jvm);
    assert_eq!(children.map(|pid| lineage.ancestry(pid)), ["unknown"; 2]);
}

fn a_container_older_than_the_watcher(sandbox: &Sandbox) {
    let worker = Worker::new(sandbox);
    let container = worker.launch(with_later_daemon(with_daemon(Job::new(1, 1))));
    let _watcher = sandbox.watcher();
    go();
    let later = sandbox.next_ready().1;
    let (lineage, inferred) = (Lineage::knowing(later), format!("inferred {}", container.id));
    assert_eq!([later, container.wrapper, container.jvm].map(|pid| lineage.ancestry(pid)), [inferred.as_str(); 3]);
    assert_eq!(lineage.ancestry(container.helpers["daemon"]), "unknown");
    let launch = lineage.launch(later);
    assert_eq!([&launch["wrapper"]["pid"], &launch["session"]["pid"]], [container.wrapper, container.session]);
    assert_eq!(launch["local_dir"], worker.site.local_dir(2));
}

/// Here the test plays Docker's daemon, which is no container's.
fn a_payload_that_a_daemon_starts(sandbox: &Sandbox) {
    let worker = Worker::start(sandbox, Site::linux_executor());
    let _watcher = sandbox.watcher();
    let job = Job::new(1, 1).under(Executor::Docker);
    let wait_for_daemon = format!("until [ -s /run/images/{}/pid ]; do sleep 0.01; done; exit", job.id);
    let job = Job { before_session: wait_for_daemon, ..job };
    job.begin(&worker);
    sandbox.daemon(&mut shell(&job.docker_run_script(&worker), Account::ROOT));
    let container = job.finish(&worker);
    let lineage = Lineage::knowing(container.jvm);
    assert_eq!(lineage.ancestry(container.jvm), format!("inferred {}", container.id));
    assert_eq!(lineage.ancestry(container.wrapper), format!("launch {}", container.id));
    assert_eq!(lineage.launch(container.jvm), lineage.launch(container.wrapper));
    assert_eq!(lineage.launch(container.jvm)["session"]["pid"], container.session);
}

fn a_crash_downtime_and_a_reused_pid(sandbox: &Sandbox) {
    let worker = Worker::new(sandbox);
    let watcher = sandbox.watcher();
    let kept = worker.launch(with_daemon(Job::new(1, 1)));
    let replaced = worker.launch(with_daemon(Job::new(2, 1))).helpers["daemon"];
    Lineage::knowing(replaced);
    watcher.crash();

    let unseen = worker.launch(with_daemon(Job::new(3, 1))).helpers["daemon"];
    sandbox.kill(replaced);
    sandbox.daemon_with_pid(replaced, &mut process::command(&format!("{BIN}/service"), Account::YARN));
    sandbox.next_ready();
    let _watcher = sandbox.watcher();
    let lineage = current_lineage(sandbox);
    assert_eq!(lineage.ancestry(kept.helpers["daemon"]), format!("launch {}", kept.id));
    assert_eq!([unseen, replaced].map(|pid| lineage.ancestry(pid)), ["unknown"; 2]);

    worker.kill_session(&kept);
    wait_until("a signal to a restored launch", || !Lineage::read().signals_to(kept.session).is_empty());
}

fn lost_records_prove_nothing(sandbox: &Sandbox) {
    let worker = Worker::new(sandbox);
    let watcher = sandbox.watcher();
    let kept = worker.launch(with_later_daemon(with_daemon(Job::new(1, 1))));
    let replaced = worker.launch(with_daemon(Job::new(2, 1))).helpers["daemon"];
    Lineage::knowing(replaced);

    sandbox.signal(watcher.pid, Signal::STOP);
    // Each thread makes two records. They are paced so that other tests' watchers keep up.
    for cpu in 0..std::thread::available_parallelism().unwrap().get() {
        let flood = "import threading, time\nfor n in range(12000):\n t = threading.Thread(); t.start(); t.join()\n n % 100 or time.sleep(0.01)";
        let mut pinned = process::command("taskset", Account::ROOT);
        process::succeed(pinned.args(["-c", &cpu.to_string(), "python3", "-c", flood]));
    }
    sandbox.kill(replaced);
    let script = format!("{WAIT_FOR_GO}; sleep 1; {BIN}/service -Dlab.tag=stranger & wait");
    sandbox.daemon_with_pid(replaced, &mut shell(&script, Account::STRANGER));
    sandbox.signal(watcher.pid, Signal::CONT);
    watcher.expect("records were lost");

    go();
    let started: std::collections::BTreeMap<_, _> = [sandbox.next_ready(), sandbox.next_ready()].into();
    let lineage = current_lineage(sandbox);
    for pid in [replaced, started["stranger"]] {
        assert!(!lineage.ancestry(pid).contains("container_"), "{}", lineage.ancestry(pid));
    }
    assert_eq!(lineage.ancestry(kept.helpers["daemon"]), format!("launch {}", kept.id));
    assert_eq!(lineage.ancestry(started[""]), format!("launch {}", kept.id));
}

fn a_kernel_that_refuses_its_records(sandbox: &Sandbox) {
    let worker = Worker::new(sandbox);
    let watcher = sandbox
        .watcher_with("setpriv --bounding-set -all,+sys_ptrace,+dac_read_search,+setuid,+setgid", "--interval 1s");
    watcher.expect("the kernel refuses its records of forks (perf_event_open: Permission denied");
    let orphan = worker.orphan(with_daemon(Job::new(1, 1)));
    assert_eq!(leak_in_history(sandbox, &orphan.id, |_| true)["reason"], "session_killed");
    let lineage = Lineage::knowing(orphan.jvm);
    assert_eq!(lineage.ancestry(orphan.jvm), format!("inferred {}", orphan.id));
    assert_eq!(lineage.ancestry(orphan.helpers["daemon"]), "unknown");
    sandbox.kill(orphan.jvm);
    assert_eq!(leak_in_history(sandbox, &orphan.id, crate::has_ended)["ended"]["how"], "unknown");
}
