//! The other ways that a real NodeManager leaks a container.

use lab::Sandbox;
use lab::hadoop::{Cluster, ROOT};
use lab::process::{self, is_alive, wait_for, wait_for_exit, wait_until};
use lab::worker::outlast_kill_window;
use lab::yreap::{evidence, pids};

use crate::record::check;

lab::cases![
    the_wrapper_is_killed,
    the_kill_is_never_sent,
    children_leave_the_group,
    a_restart_without_recovery,
    the_work_dir_is_kept
];

fn the_wrapper_is_killed(sandbox: &Sandbox) {
    let mut cluster = Cluster::start(sandbox, &[]);
    let application = cluster.submit("");
    sandbox.kill(application.wrapper);
    if cluster.is_hadoop_2() {
        // The session process still holds the NodeManager's pipe, so it notices nothing.
        check(&cluster, "wrapper-killed", &[(application.jvm, "degraded wrapper_killed held")]);
        cluster.kill_application(&application);
        wait_for_exit(application.jvm);
        return assert_eq!(application.living(), [0; 0]);
    }
    // The NodeManager's clean-up races with its own deletion of the pid file. yreap must be right either way.
    cluster.wait_for_clean_up(&application);
    outlast_kill_window();
    assert_eq!(sandbox.report().0["summary"]["lost"], usize::from(is_alive(application.jvm)));
    sandbox.yreap("kill --orphans --yes").exits(0);

    let application = cluster.submit("");
    application.delete_pid_file();
    sandbox.kill(application.wrapper);
    cluster.wait_for_clean_up(&application);
    outlast_kill_window();
    check(&cluster, "wrapper-killed", &[(application.jvm, "orphaned wrapper_killed lost")]);
    sandbox.yreap("kill --orphans --yes").exits(0);
    assert_eq!(application.living(), [0; 0]);
}

fn the_kill_is_never_sent(sandbox: &Sandbox) {
    let mut cluster = Cluster::start(sandbox, &[]);
    let (application, neighbour) = (cluster.submit(""), cluster.submit(""));
    application.delete_pid_file();
    outlast_kill_window();
    check(
        &cluster,
        "pid-file-missing",
        &[(application.jvm, "degraded pid_file_missing held"), (neighbour.jvm, "running - held")],
    );
    sandbox.yreap("kill --orphans --yes").exits(0).says("nothing to end");

    cluster.kill_application(&application);
    let log = || std::fs::read_to_string(format!("{ROOT}/nodemanager.log")).unwrap();
    wait_until("the NodeManager to give up", || log().contains("from RUNNING to KILLING"));
    // It waits up to 5 s for the pid file.
    std::thread::sleep(std::time::Duration::from_secs(6));
    outlast_kill_window();
    assert!(application.is_whole());
    check(
        &cluster,
        "kill-missed",
        &[(application.jvm, "orphaned kill_missed lost"), (neighbour.jvm, "running - held")],
    );

    // Its wrapper shares a group with the NodeManager and with the neighbour's wrapper.
    sandbox.yreap("kill --orphans --yes").exits(0);
    assert!(application.living().is_empty() && is_alive(cluster.node_manager) && neighbour.is_whole());
}

fn children_leave_the_group(sandbox: &Sandbox) {
    let mut cluster = Cluster::start(sandbox, &[]);
    let with_daemon = cluster.submit_script("setsid sleep 9001 & {}", "");
    let under_timeout = cluster.submit_script("timeout 9002 {}", "");
    let daemon = wait_for("the daemon", || process::all().find(|stat| stat.comm == "sleep")).pid;
    let report = check(
        &cluster,
        "children-outside-the-group",
        &[(daemon, "running - held"), (under_timeout.jvm, "running - held")],
    );
    assert!(pids(report.of(with_daemon.jvm)).contains(&daemon));

    for application in [&with_daemon, &under_timeout] {
        cluster.kill_application(application);
        wait_for_exit(application.session);
    }
    wait_for_exit(with_daemon.jvm);
    if !cluster.is_hadoop_2() {
        cluster.wait_for_clean_up(&with_daemon);
    }
    outlast_kill_window();
    outlast_kill_window();
    check(&cluster, "escaped", &[(daemon, "orphaned escaped lost"), (under_timeout.jvm, "orphaned escaped lost")]);
    sandbox.yreap("kill --orphans --yes").exits(0);
    assert!(!is_alive(daemon) && !is_alive(under_timeout.jvm));
}

fn a_restart_without_recovery(sandbox: &Sandbox) {
    let mut cluster = Cluster::start(sandbox, &[]);
    let (one, other) = (cluster.submit(""), cluster.submit(""));
    sandbox.kill(cluster.node_manager);
    let down = "unsupervised nodemanager_down unknown";
    check(&cluster, "nodemanager-down", &[(one.jvm, down), (other.jvm, down)]);
    sandbox.yreap("kill --orphans --yes").exits(0).says("nothing to end");

    // With no room on the node, the ResourceManager cannot start new attempts beside the leaked ones.
    let site = format!("{ROOT}/conf/yarn-site.xml");
    std::fs::write(&site, std::fs::read_to_string(&site).unwrap().replace("16384", "128")).unwrap();
    cluster.start_node_manager();
    outlast_kill_window();
    let leaked = "orphaned nodemanager_restarted lost";
    let report = check(&cluster, "restart-without-recovery", &[(one.jvm, leaked), (other.jvm, leaked)]);
    assert!(evidence(report.of(one.jvm)).contains(&"work_dir_retired"));

    // The two wrappers are still in the dead NodeManager's group.
    sandbox.yreap(&format!("kill --yes {}", one.id)).exits(0);
    assert!(one.living().is_empty() && other.is_whole() && is_alive(cluster.node_manager));
}

fn the_work_dir_is_kept(sandbox: &Sandbox) {
    let mut cluster = Cluster::start(sandbox, &[("yarn.nodemanager.delete.debug-delay-sec", "3600")]);
    let application = cluster.submit("");
    application.delete_pid_file();
    sandbox.kill(application.session);
    wait_until("the application to fail", || cluster.state(&application) == "FAILED");
    outlast_kill_window();
    assert!(application.work_dir.exists());
    let report = check(&cluster, "debug-delay", &[(application.jvm, "orphaned session_killed lost")]);
    assert!(report.of(application.jvm)["since"].is_string());
    sandbox.yreap("kill --orphans --yes").exits(0);

    // This is what the work dir is kept for.
    let mut rerun = process::shell("bash launch_container.sh", lab::Account::YARN);
    let session = sandbox.daemon(rerun.current_dir(&application.work_dir));
    let jvm = wait_for("the JVM to start again", || {
        process::all().find(|stat| stat.comm == "java" && stat.session == session)
    })
    .pid;
    check(&cluster, "rerun-by-hand", &[(jvm, "unknown - unknown")]);
    sandbox.yreap("kill --orphans --yes").exits(0).says("nothing to end");
    assert!(is_alive(jvm));

    // Once the delay is over, the work dir is deleted beneath whatever is being debugged in it.
    sandbox.signal(-session, process::Signal::KILL);
    wait_for_exit(jvm);
    let su = format!("runuser yarn -c 'cd {}; exec bash launch_container.sh'", application.work_dir.display());
    let su = sandbox.daemon(&mut process::shell(&su, lab::Account::ROOT));
    let jvm =
        wait_for("the JVM to start under su", || process::all().find(|stat| stat.comm == "java" && stat.pid > su));
    outlast_kill_window();
    let folders = format!("{ROOT}/tmp/[ab]/{{nmPrivate,usercache/yarn/appcache}}/{}", application.application);
    process::succeed(&mut process::shell(&format!("rm -rf {folders}"), lab::Account::YARN));
    assert!(!application.work_dir.exists());
    outlast_kill_window();
    check(&cluster, "rerun-under-su", &[(jvm.pid, "unknown - unknown")]);
}
