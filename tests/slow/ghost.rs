//! A real NodeManager takes a daemon for a container that died while it was down.

use lab::hadoop::Cluster;
use lab::process::{Signal, is_alive, shell, wait_for_exit};
use lab::{Account, Sandbox, wait_until};

lab::cases![a_real_node_manager_kills_the_daemon_that_the_warning_names];

fn a_real_node_manager_kills_the_daemon_that_the_warning_names(sandbox: &Sandbox) {
    let mut cluster = Cluster::start(sandbox, &[("yarn.nodemanager.recovery.enabled", "true")]);
    let (healthy, ghost) = (cluster.submit(""), cluster.submit(""));
    sandbox.kill(cluster.node_manager);
    sandbox.signal(-ghost.session, Signal::KILL);
    ghost.pids().into_iter().for_each(wait_for_exit);
    sandbox.daemon_with_pid(ghost.session, &mut shell("exec sleep 600", Account::YARN));
    cluster.start_node_manager();

    wait_until("a ghost", || sandbox.report().0["ghosts"][0]["id"] == ghost.id);
    let report = sandbox.report();
    let warning = report.0["ghosts"][0]["warning"].as_str().unwrap();
    assert!(warning.contains(&format!("pid {} (sleep)", ghost.session)) && report.0["ghosts"][1].is_null());
    assert_eq!((report.verdict(healthy.jvm).as_str(), report.gaps()), ("running - held", vec![]));
    sandbox.yreap("--report --format nagios").exits(1);

    cluster.kill_application(&ghost);
    wait_for_exit(ghost.session);
    wait_until("the ghost to go", || sandbox.report().0["ghosts"][0].is_null());
    assert!(is_alive(healthy.jvm));
}
