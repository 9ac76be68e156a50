//! Each kind of leak is found, and `kill --orphans` ends it and nothing else.

use std::time::{Duration, Instant};

use lab::process::is_alive;
use lab::sandbox::BIN;
use lab::worker::outlast_kill_window;
use lab::yreap::{evidence, items, pids, roles};
use lab::{Executor, Job, Sandbox, Worker};

lab::cases![
    a_healthy_node_is_running_and_is_not_asked,
    the_session_process_is_killed,
    the_wrapper_is_killed_and_the_work_dir_kept,
    the_node_manager_is_stuck_in_killing,
    a_restart_without_recovery,
    recovery_loses_a_container,
    children_that_left_the_group_or_the_session,
    an_orphan_adopted_by_a_subreaper,
    a_session_process_adopted_by_a_supervisor,
    a_member_with_no_environment_is_tied_by_its_session,
    a_session_member_with_another_uid,
    what_starts_late_in_a_dead_session,
    an_earlier_launch_of_a_running_id,
    a_localizer_that_outlives_its_container,
    an_undated_orphan_gets_a_second_look,
    a_host_without_setsid,
    a_reused_session_number_pulls_nobody_in,
];

fn a_healthy_node_is_running_and_is_not_asked(sandbox: &Sandbox) {
    let worker = Worker::new(sandbox);
    let master = worker.launch(Job::new(1, 1));
    let leader = worker.launch(Job::new(12345, 1234567).prefixed("exec"));
    let report = sandbox.report();
    assert_eq!([report.verdict(master.jvm), report.verdict(leader.jvm)], ["running - held"; 2]);
    assert_eq!(
        [roles(report.of(master.jvm)), roles(report.of(leader.jvm))],
        [vec!["wrapper", "session", "jvm"], vec!["wrapper", "jvm"]]
    );
    let entry = report.of(master.jvm);
    let fields = ["id", "application_id", "user", "framework", "log_dir"].map(|field| entry[field].as_str().unwrap());
    assert_eq!(fields, [&master.id, &master.application, "etl", "MapReduce", master.log_dir.to_str().unwrap()]);
    assert_eq!([&entry["application_master"], &report.of(leader.jvm)["application_master"]], [true, false]);
    let sizes = items(&entry["processes"]).iter().map(|process| process["rss_bytes"].as_u64().unwrap());
    assert_eq!(entry["rss_bytes"], sizes.sum::<u64>());
    assert_eq!((report.gaps(), worker.requests()), (vec![], vec![]));
}

fn the_session_process_is_killed(sandbox: &Sandbox) {
    let worker = Worker::new(sandbox);
    let neighbour = worker.launch(Job::new(1, 1));
    let orphan = worker.orphan(Job::new(2, 1));
    assert_eq!(sandbox.report().verdict(orphan.jvm), "stopping - lost");
    outlast_kill_window();
    let report = sandbox.report();
    assert_eq!(report.verdict(orphan.jvm), "orphaned session_killed lost");
    assert_eq!(
        (&report.containers()[0]["session_id"], pids(&report.containers()[0])),
        (&orphan.session.into(), vec![orphan.jvm])
    );
    crate::invariants_here::check(sandbox);
    sandbox.yreap("kill --orphans --yes").exits(0);
    assert!(!is_alive(orphan.jvm) && neighbour.is_whole() && is_alive(worker.pid));
}

fn the_wrapper_is_killed_and_the_work_dir_kept(sandbox: &Sandbox) {
    let worker = Worker::new(sandbox);
    let [unnoticed, kept, deleted] = [1, 2, 3].map(|application| {
        worker.launch(Job::new(application, 1).prefixed(if application == 2 { "cd /;" } else { "" }))
    });
    [&unnoticed, &kept, &deleted].iter().for_each(|container| sandbox.kill(container.wrapper));
    kept.delete_pid_file();
    worker.set_state(&kept.id, "DONE");
    worker.clean_up(&deleted);
    outlast_kill_window();
    let report = sandbox.report();
    assert_eq!(report.verdict(unnoticed.jvm), "degraded wrapper_killed held");
    assert_eq!([report.verdict(kept.jvm), report.verdict(deleted.jvm)], ["orphaned wrapper_killed lost"; 2]);
    crate::invariants_here::check(sandbox);
    sandbox.yreap("kill --orphans --yes").exits(0);
    assert_eq!([kept.living().len(), deleted.living().len(), unnoticed.living().len()], [0, 0, 2]);
}

fn the_node_manager_is_stuck_in_killing(sandbox: &Sandbox) {
    let worker = Worker::new(sandbox);
    let [missed, being_killed] = [1, 2].map(|application| worker.launch(Job::new(application, 1)));
    missed.delete_pid_file();
    worker.kill_session(&being_killed);
    [&missed, &being_killed].iter().for_each(|container| worker.set_state(&container.id, "KILLING"));
    outlast_kill_window();
    let report = sandbox.report();
    assert_eq!(
        [report.verdict(missed.jvm), report.verdict(being_killed.jvm)],
        ["orphaned kill_missed lost", "orphaned session_killed held"]
    );
    let outcome = sandbox.yreap("kill --orphans --yes --json").exits(0).json();
    assert_eq!(items(&outcome["containers"][0]["groups"]), [missed.session]);
    assert!(missed.living().is_empty() && is_alive(being_killed.jvm) && is_alive(worker.pid));
}

fn a_restart_without_recovery(sandbox: &Sandbox) {
    let mut worker = Worker::new(sandbox);
    let old = worker.launch(Job::new(1, 1));
    worker.restart_without_recovery(&[&old]);
    let new = worker.launch(Job::new(2, 1));
    // The files alone decide it.
    worker.set_rest_mode("kerberos");
    outlast_kill_window();
    let report = sandbox.report();
    assert_eq!((report.verdict(old.jvm).as_str(), report.gaps()), ("orphaned nodemanager_restarted lost", vec![]));
    crate::invariants_here::check(sandbox);
    sandbox.yreap("kill --orphans --yes").exits(0);
    assert!(old.living().is_empty() && new.is_whole());
}

fn recovery_loses_a_container(sandbox: &Sandbox) {
    let mut worker = Worker::new(sandbox);
    let [lost, recovered] = [1, 2].map(|application| worker.launch(Job::new(application, 1)));
    sandbox.kill(worker.pid);
    worker.forget(&lost);
    worker.start_node_manager();
    let report = sandbox.report();
    assert_eq!(
        [report.verdict(lost.jvm), report.verdict(recovered.jvm)],
        ["orphaned nodemanager_restarted lost", "running - held"]
    );
    crate::invariants_here::check(sandbox);
    sandbox.yreap("kill --orphans --yes").exits(0);
    assert!(lost.living().is_empty() && recovered.is_whole());
}

fn children_that_left_the_group_or_the_session(sandbox: &Sandbox) {
    let worker = Worker::new(sandbox);
    let job = Job::new(1, 2).helper("group", "{} &", "group=own").helper(
        "session",
        "(cd /; setsid -f {} >/dev/null 2>&1)",
        "",
    );
    let container = worker.launch(job.prefixed("timeout 999"));
    let report = sandbox.report();
    assert!(
        container.pids().iter().all(|&pid| report.verdict(pid) == "running - held") && report.containers().len() == 1
    );

    // A normal kill.
    worker.signal_group(&container, lab::process::Signal::KILL);
    worker.clean_up(&container);
    outlast_kill_window();
    let report = sandbox.report();
    assert_eq!(container.living().len(), 3);
    assert!(
        container.living().iter().all(|&pid| report.verdict(pid) == "orphaned escaped lost")
            && report.containers().len() == 1
    );
    crate::invariants_here::check(sandbox);
    sandbox.yreap("kill --orphans --yes").exits(0);
    assert_eq!(container.living(), [0; 0]);
}

fn an_orphan_adopted_by_a_subreaper(sandbox: &Sandbox) {
    let worker = Worker::start(sandbox, lab::Site { acting: "-Dlab.subreaper=1", ..lab::Site::default() });
    let orphan = worker.orphan(Job::new(1, 1));
    assert_eq!(lab::process::stat(orphan.jvm).unwrap().ppid, worker.pid);
    outlast_kill_window();
    assert_eq!(sandbox.report().verdict(orphan.jvm), "orphaned session_killed lost");
    crate::invariants_here::check(sandbox);
    sandbox.yreap("kill --orphans --yes").exits(0);
    assert!(!is_alive(orphan.jvm) && is_alive(worker.pid));
}

/// It has a living parent that is no wrapper, as a launch script under `su` has.
fn a_session_process_adopted_by_a_supervisor(sandbox: &Sandbox) {
    let supervisor = rustix::process::getpid();
    rustix::process::set_child_subreaper(Some(supervisor)).unwrap();
    let worker = Worker::new(sandbox);
    let container = worker.launch(Job::new(1, 1));
    sandbox.kill(container.wrapper);
    worker.clean_up(&container);
    assert_eq!(lab::process::stat(container.session).unwrap().ppid, supervisor.as_raw_pid());
    outlast_kill_window();
    assert_eq!(sandbox.report().verdict(container.jvm), "orphaned wrapper_killed lost");
    crate::invariants_here::check(sandbox);
    sandbox.yreap("kill --orphans --yes").exits(0);
    assert!(container.living().is_empty() && is_alive(worker.pid));
}

fn a_member_with_no_environment_is_tied_by_its_session(sandbox: &Sandbox) {
    let worker = Worker::new(sandbox);
    let orphan = worker.orphan(Job::new(1, 1).helper("bare", "(cd /; env -i {} >/dev/null 2>&1 &)", ""));
    let bare = worker.launch(Job::new(2, 1).prefixed("env -i"));
    worker.kill_session(&bare);
    outlast_kill_window();
    let report = sandbox.report();
    assert_eq!(
        (report.sign(orphan.helpers["bare"]), report.verdict(orphan.helpers["bare"]).as_str()),
        ("session", "orphaned session_killed lost")
    );
    assert_eq!(
        (report.sign(bare.jvm), report.verdict(bare.jvm).as_str()),
        ("pid_file", "orphaned session_killed held")
    );
}

fn a_session_member_with_another_uid(sandbox: &Sandbox) {
    // Root stands in for a NodeManager whose jobs may use sudo.
    let worker = Worker::start(sandbox, lab::Site { account: lab::Account::ROOT, ..lab::Site::default() });
    let orphan =
        worker.orphan(Job::new(1, 1).helper("other", "(cd /; env -i setpriv --reuid etl {} >/dev/null 2>&1 &)", ""));
    outlast_kill_window();
    assert_eq!(sandbox.report().sign(orphan.helpers["other"]), "session");
    crate::invariants_here::check(sandbox);
    sandbox.yreap("kill --orphans --yes").exits(0);
    assert_eq!(orphan.living(), [0; 0]);
}

/// Its parents are gone, and it is younger than both the NodeManager and the current pid file.
fn what_starts_late_in_a_dead_session(sandbox: &Sandbox) {
    let mut worker = Worker::start(sandbox, lab::Site { from_login: true, ..lab::Site::default() });
    let late = format!("(until [ -e /run/lab/go ]; do sleep 0.1; done; {BIN}/java Late &) &");
    let [leaked, relaunched] = [1, 2].map(|application| worker.launch(Job::new(application, 1).prefixed(&late)));
    sandbox.kill(worker.pid);
    worker.start_node_manager();
    for container in [&leaked, &relaunched] {
        worker.kill_session(container);
        sandbox.kill(container.jvm);
    }
    let current = worker.launch(Job::new(2, 1));
    worker.clean_up(&leaked);
    std::thread::sleep(Duration::from_millis(100));
    std::fs::write("/run/lab/go", "").unwrap();
    let mut late = [(); 2].map(|()| sandbox.next_ready().1);
    late.sort_by_key(|&pid| lab::process::stat(pid).unwrap().session);
    outlast_kill_window();
    let report = sandbox.report();
    let verdicts = [late[0], late[1], current.jvm].map(|pid| report.verdict(pid));
    assert_eq!(verdicts, ["orphaned session_killed lost", "orphaned session_killed held", "running - held"]);
}

fn an_earlier_launch_of_a_running_id(sandbox: &Sandbox) {
    let worker = Worker::new(sandbox);
    let first = worker.launch(Job::new(1, 2));
    worker.kill_session(&first);
    let second = worker.launch(Job::new(1, 2));
    outlast_kill_window();
    let report = sandbox.report();
    assert_eq!([report.verdict(first.jvm), report.verdict(second.jvm)], ["orphaned superseded lost", "running - held"]);
    sandbox.yreap(&format!("kill --yes {}", first.id)).exits(0).says("Left alone");
    assert!(!is_alive(first.jvm) && second.is_whole());
}

fn a_localizer_that_outlives_its_container(sandbox: &Sandbox) {
    const CLASS: &str = "org.apache.hadoop.yarn.server.nodemanager.containermanager.localizer.ContainerLocalizer";
    let worker = Worker::new(sandbox);
    let [busy, stale] = [1, 2].map(|application| {
        let job = Job::new(application, 1);
        worker.spawn(&[format!("{BIN}/java"), CLASS.into(), "etl".into(), job.application, job.id], "/", false);
        sandbox.next_ready().1
    });
    worker.set_state(&Job::new(1, 1).id, "LOCALIZING");
    let report = sandbox.report();
    let found: Vec<_> =
        items(&report.0["localizers"]).iter().map(|it| (it["pid"].clone(), it["outlived"].clone())).collect();
    assert_eq!((found, report.containers().len()), (vec![(busy.into(), false.into()), (stale.into(), true.into())], 0));
    sandbox.yreap(&format!("explain {stale}")).exits(0).says("has outlived");
    sandbox.yreap(&format!("kill --yes --force {stale}")).exits(1).says("never signal its group");
    crate::invariants_here::check(sandbox);
    sandbox.yreap("kill --orphans --yes").exits(0);
    assert!(is_alive(busy) && is_alive(stale));
}

fn an_undated_orphan_gets_a_second_look(sandbox: &Sandbox) {
    let worker = Worker::start(sandbox, lab::Site::default().with("nodemanager.sleep-delay-before-sigkill.ms", "4000"));
    let [stays, dies_late] = [1, 2].map(|application| worker.orphan(Job::new(application, 1).prefixed("cd /;")));
    let began = Instant::now();
    let report = sandbox.report();
    assert!(began.elapsed() >= Duration::from_secs(2));
    assert_eq!(
        (report.verdict(stays.jvm).as_str(), report.of(stays.jvm)["since"].is_null()),
        ("orphaned session_killed lost", true)
    );
    assert!(evidence(report.of(stays.jvm)).contains(&"undated"));
    sandbox.yreap("kill --orphans --yes --min-age 1s").exits(0).says("nothing dates it");

    // YARN's own KILL arrives while the window is being waited out.
    let began = Instant::now();
    let kill = sandbox.yreap_as(lab::Account::ROOT, "kill --orphans --yes --json").spawn().unwrap();
    std::thread::sleep(Duration::from_secs(5));
    assert!(is_alive(stays.jvm) && is_alive(dies_late.jvm));
    sandbox.kill(dies_late.jvm);
    let outcome = lab::yreap::Run::finish(kill).exits(0).json();
    assert!(began.elapsed() >= Duration::from_secs(6));
    assert_eq!(
        [0, 1].map(|index| outcome["containers"][index]["processes"][0]["outcome"].clone()),
        ["terminated", "already_gone"]
    );
}

fn a_host_without_setsid(sandbox: &Sandbox) {
    let worker = Worker::new(sandbox);
    let neighbour = worker.launch(Job::new(1, 1).under(Executor::NoSetsid));
    let orphan = worker.orphan(Job::new(2, 1).under(Executor::NoSetsid));
    outlast_kill_window();
    let report = sandbox.report();
    assert_eq!(
        [report.verdict(neighbour.jvm), report.verdict(orphan.jvm)],
        ["running - held", "orphaned escaped lost"]
    );
    let outcome = sandbox.yreap("kill --orphans --yes --json").exits(0).json();
    assert_eq!(items(&outcome["containers"][0]["groups"]).len(), 0);
    assert!(!is_alive(orphan.jvm) && neighbour.is_whole() && is_alive(worker.pid));
}

fn a_reused_session_number_pulls_nobody_in(sandbox: &Sandbox) {
    let worker = Worker::new(sandbox);
    let orphan = worker.orphan(Job::new(1, 1).prefixed("setsid -w"));
    // A daemon that forks twice leaves a session with a dead leader, just as the orphan's own would be.
    let mut daemon = lab::process::shell(&format!("{BIN}/service &"), lab::Account::YARN);
    sandbox.daemon_with_pid(orphan.session, &mut daemon);
    let stranger = sandbox.next_ready().1;
    outlast_kill_window();
    let report = sandbox.report();
    assert_eq!((report.verdict(orphan.jvm).as_str(), report.sign(stranger)), ("orphaned escaped lost", "none"));
    crate::invariants_here::check(sandbox);
    sandbox.yreap("kill --orphans --yes").exits(0);
    assert!(!is_alive(orphan.jvm) && is_alive(stranger));
}
