//! The whole path: a session process is killed by hand, and yreap finds the JVM and ends it.

use std::os::unix::fs::PermissionsExt;
use std::time::{Duration, Instant};

use lab::Sandbox;
use lab::hadoop::Cluster;
use lab::process::{Signal, is_alive, wait_until};
use lab::worker::outlast_kill_window;
use lab::yreap::{evidence, items, pids, roles};

use crate::record::check;

lab::cases![found_and_ended_from_a_script, found_and_ended_from_the_ui, a_blocked_hook_is_named_and_gets_kill];

fn found_and_ended_from_a_script(sandbox: &Sandbox) {
    let mut cluster = Cluster::start(sandbox, &[]);
    let victim = cluster.submit("register slow-hook");
    let neighbour = cluster.submit("");
    let leader = cluster.submit_script("exec {}", "");

    let running = "running - held";
    let report = check(&cluster, "healthy", &[(victim.jvm, running), (neighbour.jvm, running), (leader.jvm, running)]);
    assert_eq!(report.0["node_managers"][0]["pid"], cluster.node_manager);
    let entry = report.of(victim.jvm);
    assert_eq!((roles(entry), pids(entry)), (vec!["wrapper", "session", "jvm"], victim.pids()));
    let parents: Vec<_> = items(&entry["processes"]).iter().map(|process| process["ppid"].clone()).collect();
    assert_eq!(parents, [cluster.node_manager, victim.wrapper, victim.session]);
    assert_eq!(
        (&entry["id"], &entry["session_id"], &entry["user"]),
        (&victim.id.as_str().into(), &victim.session.into(), &"yarn".into())
    );
    assert_eq!(entry["application_master"], true);
    for application in [&victim, &neighbour, &leader] {
        // Before Hadoop 2.9, nothing in the environment says which log dir was chosen.
        let log_dir = report.of(application.jvm)["log_dir"].as_str().unwrap();
        assert!(
            log_dir.ends_with(&application.id)
                && (cluster.is_hadoop_2() || Some(log_dir) == application.log_dir.to_str())
        );
    }
    assert_eq!(
        (roles(report.of(leader.jvm)), &report.of(leader.jvm)["session_id"]),
        (vec!["wrapper", "jvm"], &leader.jvm.into())
    );

    cluster.leak(&victim);
    wait_until("the application to fail", || cluster.state(&victim) == "FAILED");
    cluster.kill_application(&victim);
    outlast_kill_window();
    assert!(is_alive(victim.jvm));
    let report = check(
        &cluster,
        "session-killed",
        &[(victim.jvm, "orphaned session_killed lost"), (neighbour.jvm, running), (leader.jvm, running)],
    );
    // Whether the NodeManager has stopped waiting for the pid file yet depends on its version.
    assert_eq!(
        Vec::from_iter(evidence(report.of(victim.jvm)).into_iter().filter(|&code| code != "log_no_pid_file")),
        ["session_gone", "wrapper_gone", "pid_file_gone", "work_dir_deleted", "nodemanager_not_found", "log_state"]
    );
    assert!(report.of(victim.jvm)["since"].is_string());

    let began = Instant::now();
    sandbox.yreap("kill --orphans --yes").exits(0).says("exited after TERM");
    assert!(!is_alive(victim.jvm) && victim.hook_marker.exists() && began.elapsed() < Duration::from_secs(20));
    assert!(is_alive(cluster.node_manager) && neighbour.is_whole() && leader.is_whole());
    check(&cluster, "after-the-kill", &[(neighbour.jvm, running), (leader.jvm, running)]);
}

fn found_and_ended_from_the_ui(sandbox: &Sandbox) {
    let mut cluster = Cluster::start(sandbox, &[]);
    let neighbour = cluster.submit("");
    let victim = cluster.submit("slow-hook");
    cluster.leak(&victim);
    outlast_kill_window();

    let mut terminal = sandbox.ui("");
    terminal.expect("Role: ");
    println!("{}", terminal.text());
    let row = terminal.cursor_row().unwrap();
    assert!(row.contains("ORPHANED") && row.contains(victim.short_id()), "{row}");
    terminal.press("x", &format!("{} jvm", victim.jvm));
    terminal.press("y", "Done: 1 process gone.");
    assert!(!is_alive(victim.jvm) && victim.hook_marker.exists());
    assert!(is_alive(cluster.node_manager) && neighbour.is_whole());
    terminal.send("q");
    assert_eq!(terminal.exit_code(), 0);
}

fn a_blocked_hook_is_named_and_gets_kill(sandbox: &Sandbox) {
    let mut cluster = Cluster::start(sandbox, &[]);
    let hadoops = cluster.submit("blocked-hadoop-hook");
    let plain = cluster.submit("blocked-hook");
    let no_quit = cluster.submit_script("JAVA_TOOL_OPTIONS=-Xrs {}", "");
    sandbox.signal(no_quit.jvm, Signal::STOP);
    [&hadoops, &plain].iter().for_each(|victim| cluster.leak(victim));
    // A dump has to be read back from an output that log aggregation has deleted.
    std::fs::remove_dir_all(&hadoops.log_dir).unwrap();
    outlast_kill_window();

    let mut terminal = sandbox.ui("");
    terminal.press("/", "Enter keeps it");
    terminal.press(&format!("{}\r", no_quit.short_id()), "1 of 3 match]");
    terminal.press("d", "does not handle SIGQUIT");
    assert!(is_alive(no_quit.jvm));

    sandbox.signal(hadoops.jvm, Signal::TERM);
    wait_until("the hook to start", || evidence(sandbox.report().of(hadoops.jvm)).contains(&"stuck_in_shutdown"));
    assert!(!evidence(sandbox.report().of(plain.jvm)).contains(&"stuck_in_shutdown"));

    let holds = sandbox.report().of(hadoops.jvm)["holds"].clone();
    println!("{holds}");
    assert!(holds["complete"] == true && items(&holds["writing"]).is_empty() && items(&holds["locks"]).is_empty());
    assert!(items(&holds["deleted_logs"]).iter().any(|log| log["path"] == format!("/proc/{}/fd/1", hadoops.jvm)));
    let mut terminal = sandbox.ui("");
    terminal.press(&format!("/{}\r", hadoops.short_id()), "1 of 3 match]");
    terminal.press("d", if cluster.is_hadoop_2() { "\"Thread-0\"" } else { "\"shutdown-hook-0\"" });
    terminal.expect("at lab.Sleeper.waitForever");
    println!("{}", terminal.text());

    let began = Instant::now();
    let outcome = sandbox.yreap("kill --orphans --yes --grace 2s --thread-dump /run/lab/dumps --json").exits(0).json();
    assert!(began.elapsed() >= Duration::from_secs(2) && !is_alive(hadoops.jvm) && !is_alive(plain.jvm));
    assert_eq!(items(&outcome["containers"]).len(), 2);
    for entry in items(&outcome["containers"]) {
        assert_eq!(entry["processes"][0]["outcome"], "killed");
        let dump = &entry["thread_dumps"][0];
        assert!(dump["blocked_at"].as_str().unwrap().starts_with("lab.Sleeper.waitForever(Sleeper.java:"), "{dump}");
        let file = dump["file"].as_str().unwrap();
        assert_eq!(std::fs::metadata(file).unwrap().permissions().mode() & 0o777, 0o600);
        assert!(std::fs::read_to_string(file).unwrap().starts_with("Full thread dump"));
    }
}
