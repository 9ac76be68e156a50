//! What scans and kills make of the record.

use std::thread::sleep;
use std::time::Duration;

use lab::process::{Signal, is_alive, shell, wait_until};
use lab::watcher::Lineage;
use lab::worker::{LOG_IN, outlast_kill_window};
use lab::{Account, Job, Sandbox, Worker};
use serde_json::json;

use crate::{has_ended, leak_in_history, rerun, with_daemon};

lab::cases![
    a_daemon_with_no_ties_is_its_containers,
    a_script_run_again_is_spared,
    the_report_says_who_killed_the_session,
    an_undated_orphan_is_ended_by_a_later_run,
    a_mass_that_its_node_manager_disowns_is_ended,
    explain_answers_for_a_container_that_is_gone,
];

fn a_daemon_with_no_ties_is_its_containers(sandbox: &Sandbox) {
    let worker = Worker::new(sandbox);
    let _watcher = sandbox.watcher();
    let container = worker.launch(with_daemon(Job::new(1, 1)));
    let daemon = container.helpers["daemon"];
    Lineage::knowing(daemon);
    let report = sandbox.report();
    assert_eq!(report.sign(daemon), "lineage");
    assert_eq!((&report.of(daemon)["id"], report.verdict(daemon).as_str()), (&json!(container.id), "running - held"));
    sandbox.yreap("kill --orphans --yes").exits(0);
    assert!(container.is_whole());

    worker.signal_group(&container, Signal::TERM);
    worker.clean_up(&container);
    outlast_kill_window();
    let report = sandbox.report();
    assert_eq!((report.sign(daemon), report.verdict(daemon).as_str()), ("lineage", "orphaned escaped lost"));
    leak_in_history(sandbox, &container.id, |_| true);
    sandbox.yreap("kill --orphans --yes").exits(0);
    assert!(!is_alive(daemon));
}

/// It starts while the container still runs, so nothing but the record tells it from a helper that escaped.
fn a_script_run_again_is_spared(sandbox: &Sandbox) {
    let worker = Worker::new(sandbox);
    let _watcher = sandbox.watcher();
    let container = worker.launch(Job::new(1, 1));
    let jvm = rerun(sandbox, &container);
    assert_eq!(Lineage::knowing(jvm).ancestry(jvm), "no_container");
    worker.leak(&container);
    outlast_kill_window();
    sandbox.yreap("kill --orphans --yes").exits(0);
    assert_eq!((is_alive(container.jvm), is_alive(jvm)), (false, true));
}

fn the_report_says_who_killed_the_session(sandbox: &Sandbox) {
    let worker = Worker::new(sandbox);
    let _watcher = sandbox.watcher();
    let container = worker.launch(Job::new(1, 1));
    Lineage::knowing(container.jvm);
    let sender =
        sandbox.daemon(&mut shell(&format!("{LOG_IN} kill -9 {}; sleep 900; true", container.session), Account::ROOT));
    wait_until("the signal", || !Lineage::read().signals_to(container.session).is_empty());
    worker.clean_up(&container);
    outlast_kill_window();
    let report = sandbox.report();
    let killed_by = &report.of(container.jvm)["killed_by"];
    assert_eq!(
        ["signal", "target", "pid", "user", "login_user"].map(|field| killed_by[field].clone()),
        [json!("KILL"), json!("session"), json!(sender), json!("root"), json!("stranger")]
    );
    assert_eq!(leak_in_history(sandbox, &container.id, |_| true)["killed_by"], *killed_by);
}

fn an_undated_orphan_is_ended_by_a_later_run(sandbox: &Sandbox) {
    let worker = Worker::new(sandbox);
    let container = worker.launch(Job::new(1, 1).helper("daemon", "(cd /; setsid {} &)", ""));
    let daemon = container.helpers["daemon"];
    worker.signal_group(&container, Signal::TERM);
    worker.clean_up(&container);
    // The application ends too, and takes the folders whose times would date it.
    let remove = format!(
        "rm -rf /run/yarn/disk*/{{nmPrivate,usercache/etl/appcache}}/{0} /run/yarn/logs/{0}",
        container.application
    );
    lab::process::succeed(&mut shell(&remove, Account::ROOT));
    outlast_kill_window();
    assert_eq!(sandbox.report().of(daemon)["since"], json!(null));

    sandbox.yreap("kill --orphans --yes --min-age 5s").exits(0);
    assert!(is_alive(daemon));
    sleep(Duration::from_secs(5));
    sandbox.yreap("kill --orphans --yes --min-age 5s").exits(0);
    assert!(!is_alive(daemon));
}

fn a_mass_that_its_node_manager_disowns_is_ended(sandbox: &Sandbox) {
    let mut worker = Worker::new(sandbox);
    let containers: Vec<_> = (1..=7).map(|sequence| worker.launch(Job::new(1, sequence))).collect();
    worker.restart_without_recovery(&containers.iter().collect::<Vec<_>>());
    outlast_kill_window();
    sandbox.yreap("kill --orphans --yes --max 5").exits(1);
    sandbox.yreap("kill --orphans --yes --max-unconfirmed 5").exits(0);
    assert!(containers.iter().all(|container| container.living().is_empty()));
}

fn explain_answers_for_a_container_that_is_gone(sandbox: &Sandbox) {
    let worker = Worker::new(sandbox);
    let orphan = worker.orphan(Job::new(1, 1));
    outlast_kill_window();
    sandbox.yreap("kill --orphans --yes").exits(0);
    leak_in_history(sandbox, &orphan.id, has_ended);
    sandbox
        .yreap(&format!("explain {}", orphan.id))
        .says("is gone. It was orphaned (session_killed)")
        .says("killed by root");
}
