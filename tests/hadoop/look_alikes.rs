//! What looks like a leak on a real NodeManager, and is none.

use std::time::{Duration, Instant};

use lab::Sandbox;
use lab::hadoop::{Application, Cluster};
use lab::process::{self, Signal, is_alive, wait_for, wait_for_exit, wait_until};
use lab::worker::outlast_kill_window;
use lab::yreap::{evidence, pids};

use crate::record::check;

lab::cases![
    normal_kills,
    a_long_kill_delay,
    a_restart_with_recovery,
    a_node_manager_that_does_not_answer,
    a_rest_port_that_needs_a_login
];

/// Kills the application while reporting without a pause, and returns each status that was seen.
fn statuses_during_kill(cluster: &mut Cluster, application: &Application) -> Vec<String> {
    let sandbox = cluster.sandbox;
    std::thread::scope(|scope| {
        let watcher = scope.spawn(|| {
            let mut seen = Vec::new();
            let mut last_alive = Instant::now();
            while last_alive.elapsed() < Duration::from_millis(500) {
                if is_alive(application.jvm) {
                    last_alive = Instant::now();
                }
                let report = sandbox.report();
                assert_eq!(report.gaps(), [""; 0]);
                let own = report.containers().iter().filter(|entry| entry["id"] == *application.id);
                seen.extend(own.map(|entry| entry["status"].as_str().unwrap().to_owned()));
                seen.dedup();
                assert!(seen.iter().all(|status| status == "running" || status == "stopping"), "{seen:?}");
            }
            seen
        });
        cluster.kill_application(application);
        watcher.join().unwrap()
    })
}

fn normal_kills(sandbox: &Sandbox) {
    let mut cluster = Cluster::start(sandbox, &[]);
    let quick = cluster.submit("");
    let blocked = cluster.submit("blocked-hook");
    let with_helper = cluster.submit_script("(nohup sleep 9001 >/dev/null 2>&1 &); {}", "");
    let helper = wait_for("the helper", || process::all().find(|stat| stat.comm == "sleep" && stat.ppid == 1)).pid;

    // TERM to the JVM alone leaves the chain whole, with no deadline.
    sandbox.signal(blocked.jvm, Signal::TERM);
    wait_until("the hook to start", || {
        sandbox.yreap(&format!("explain {}", blocked.jvm)).stdout.contains("stuck in shutdown")
    });
    let running = "running - held";
    let report =
        check(&cluster, "reparented-helper", &[(quick.jvm, running), (blocked.jvm, running), (helper, running)]);
    assert!(pids(report.of(with_helper.jvm)).contains(&helper));
    sandbox
        .yreap(&format!("explain {}", quick.session))
        .exits(0)
        .says("can orphan the JVM")
        .says(&format!("yarn application -kill {}", quick.application));

    for application in [&quick, &blocked, &with_helper] {
        assert_eq!(statuses_during_kill(&mut cluster, application)[0], "running");
    }
    assert!(!is_alive(helper) && sandbox.report().containers().is_empty());
}

fn a_long_kill_delay(sandbox: &Sandbox) {
    let mut cluster = Cluster::start(sandbox, &[("yarn.nodemanager.sleep-delay-before-sigkill.ms", "65000")]);
    // No file dates the kill of one that has left its work dir.
    let applications = ["{}", "cd /; {}"].map(|script| cluster.submit_script(script, "blocked-hook"));
    for application in &applications {
        cluster.kill_application(application);
        wait_for_exit(application.session);
    }
    outlast_kill_window();
    outlast_kill_window();
    check(&cluster, "inside-a-long-kill-delay", &applications.each_ref().map(|it| (it.jvm, "stopping - lost")));
    sandbox.yreap("--report --format nagios").exits(0);
    sandbox.yreap("kill --orphans --yes").exits(0).says("nothing to end");
    assert!(applications.iter().all(|application| is_alive(application.jvm)));

    // As it stops, it waits that long for a container too.
    cluster.submit("blocked-hook");
    sandbox.signal(cluster.node_manager, Signal::TERM);
    wait_until("its shutdown to show", || {
        assert!(is_alive(cluster.node_manager));
        sandbox.yreap(&format!("explain {}", cluster.node_manager)).stdout.contains("shutting down")
    });
}

fn a_restart_with_recovery(sandbox: &Sandbox) {
    let mut cluster = Cluster::start(sandbox, &[("yarn.nodemanager.recovery.enabled", "true")]);
    let (whole, headless) = (cluster.submit(""), cluster.submit(""));
    sandbox.kill(cluster.node_manager);
    std::thread::scope(|scope| {
        let restart = scope.spawn(|| cluster.start_node_manager());
        while !restart.is_finished() {
            assert_eq!(sandbox.report().0["summary"]["orphaned"], 0);
            std::thread::sleep(Duration::from_millis(100));
        }
    });
    assert_eq!(process::stat(whole.wrapper).unwrap().ppid, 1);
    check(&cluster, "recovered", &[(whole.jvm, "running - held"), (headless.jvm, "running - held")]);

    sandbox.kill(headless.session);
    outlast_kill_window();
    check(
        &cluster,
        "recovered-then-session-killed",
        &[(whole.jvm, "running - held"), (headless.jvm, "orphaned session_killed held")],
    );
    sandbox.yreap("kill --orphans --yes").exits(0).says("YARN may still want it");
    assert!(is_alive(headless.jvm));

    cluster.kill_application(&headless);
    wait_for_exit(headless.jvm);
    assert_eq!(statuses_during_kill(&mut cluster, &whole)[0], "running");
}

fn a_node_manager_that_does_not_answer(sandbox: &Sandbox) {
    let mut cluster = Cluster::start(sandbox, &[]);
    let (leaked, healthy) = (cluster.submit(""), cluster.submit(""));
    cluster.leak(&leaked);
    let explain = format!("explain {}", cluster.node_manager);
    sandbox.yreap(&explain).exits(0).says("is up, with 1 container");

    sandbox.signal(cluster.node_manager, Signal::STOP);
    outlast_kill_window();
    check(
        &cluster,
        "nodemanager-frozen",
        &[(leaked.jvm, "orphaned session_killed lost"), (healthy.jvm, "running - held")],
    );
    sandbox.yreap(&explain).exits(0).says("not answering");
}

fn a_rest_port_that_needs_a_login(sandbox: &Sandbox) {
    let filter = ("hadoop.http.filter.initializers", "org.apache.hadoop.security.AuthenticationFilterInitializer");
    std::fs::write("/run/lab/secret", "cookie").unwrap();
    let secret = ("hadoop.http.authentication.signature.secret.file", "/run/lab/secret");
    let mut cluster =
        Cluster::start(sandbox, &[filter, secret, ("hadoop.http.authentication.simple.anonymous.allowed", "false")]);
    let (leaked, killed) = (cluster.submit(""), cluster.submit("blocked-hook"));
    assert_eq!(statuses_during_kill(&mut cluster, &killed)[0], "running");
    cluster.leak(&leaked);
    outlast_kill_window();
    let report = check(&cluster, "rest-needs-a-login", &[(leaked.jvm, "orphaned session_killed lost")]);
    let is_an_answer = |code: &&str| ["nodemanager_not_found", "nodemanager_state"].contains(code);
    assert!(evidence(report.of(leaked.jvm)).iter().any(is_an_answer));
}
