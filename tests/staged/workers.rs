//! The executors, runtimes and layouts that workers have.

use lab::cgroups::CgroupVersion;
use lab::process::{is_alive, shell};
use lab::sandbox::BIN;
use lab::worker::outlast_kill_window;
use lab::yreap::{items, roles};
use lab::{Account, Executor, Job, Sandbox, Site, Worker};

lab::cases![
    linux_executor_with_cgroup_v1,
    linux_executor_with_cgroup_v2,
    a_relaunch_shares_its_cgroup,
    a_cgroup_that_a_user_named,
    docker,
    docker_in_entry_point_mode,
    runc,
    a_node_manager_inside_an_image,
    two_node_managers_of_one_user,
    a_rest_port_that_was_not_configured,
    a_conf_dir_override,
];

fn linux_executor(sandbox: &Sandbox, version: CgroupVersion) {
    let worker = Worker::start(sandbox, Site::linux_executor());
    let cgroups = sandbox.cgroups(version);
    let [healthy, orphan, bare] =
        [(1, Account::NOBODY), (2, Account::ETL), (3, Account::NOBODY)].map(|(application, run_as)| {
            let job = Job::new(application, 1).under(Executor::Linux).helper(
                "bare",
                "(cd /; env -i setsid -f {} >/dev/null 2>&1)",
                "",
            );
            let submitter = if run_as == Account::ETL { "etl" } else { "ads" }.to_owned();
            worker.launch(Job { cgroup: Some(cgroups.make(&job.id, Account::YARN)), run_as, submitter, ..job })
        });
    worker.leak(&orphan);
    sandbox.kill(bare.jvm);
    lab::process::wait_for_exit(bare.wrapper);
    worker.clean_up(&bare);
    outlast_kill_window();

    let report = sandbox.report();
    let entry = report.of(healthy.jvm);
    assert_eq!((roles(entry), entry["runtime"].as_str()), (vec!["wrapper", "session", "child", "jvm"], Some("linux")));
    assert_eq!([&entry["user"], &entry["processes"][3]["run_as"]], ["ads", "nobody"]);
    let helpers = [&healthy, &orphan, &bare].map(|container| container.helpers["bare"]);
    assert_eq!(helpers.map(|pid| report.sign(pid)), ["cgroup"; 3]);
    assert_eq!(
        helpers.map(|pid| report.verdict(pid)),
        ["running - held", "orphaned session_killed lost", "orphaned escaped lost"]
    );
    crate::invariants_here::check(sandbox);
    sandbox.yreap("kill --orphans --yes").exits(0);
    assert!(healthy.is_whole() && orphan.living().is_empty() && bare.living().is_empty());
}

fn linux_executor_with_cgroup_v1(sandbox: &Sandbox) {
    linux_executor(sandbox, CgroupVersion::V1);
}

fn linux_executor_with_cgroup_v2(sandbox: &Sandbox) {
    linux_executor(sandbox, CgroupVersion::V2);
}

fn a_relaunch_shares_its_cgroup(sandbox: &Sandbox) {
    let worker = Worker::start(sandbox, Site::linux_executor());
    let cgroups = sandbox.cgroups(CgroupVersion::V2);
    let job = Job::new(1, 2).under(Executor::Linux).acting("term=ignore");
    let job = Job { cgroup: Some(cgroups.make(&job.id, Account::YARN)), ..job };
    let first = worker.launch(job.clone());
    worker.kill_session(&first);
    let second = worker.launch(job.helper("bare", "(cd /; env -i setsid -f {} >/dev/null 2>&1)", ""));
    // With a cgroup, the window is twice as long.
    outlast_kill_window();
    outlast_kill_window();
    let report = sandbox.report();
    assert_eq!(
        [report.verdict(first.jvm), report.verdict(second.helpers["bare"])],
        ["orphaned superseded lost", "running - held"]
    );
    crate::invariants_here::check(sandbox);
    sandbox.yreap("kill --orphans --yes --grace 100ms").exits(0).says("needed KILL");
    assert!(!is_alive(first.jvm) && second.is_whole());
}

fn a_cgroup_that_a_user_named(sandbox: &Sandbox) {
    let _worker = Worker::start(sandbox, Site::linux_executor());
    let cgroups = sandbox.cgroups(CgroupVersion::V2);
    let pid = sandbox.start_actor(&mut shell(&format!("exec {BIN}/service"), Account::STRANGER));
    std::fs::write(cgroups.make(&Job::new(1, 1).id, Account::STRANGER).join("cgroup.procs"), pid.to_string()).unwrap();
    assert_eq!(sandbox.report().verdict(pid), "unknown - unknown");
}

fn image(sandbox: &Sandbox, executor: Executor, has_cgroups: bool) {
    let mut worker = Worker::start(sandbox, Site::linux_executor());
    let cgroups = sandbox.cgroups(CgroupVersion::V2);
    let [healthy, missed, unwrapped] = [1, 2, 3].map(|application| {
        let job = Job::new(application, 1).under(executor);
        worker.launch(Job { cgroup: has_cgroups.then(|| cgroups.make(&job.id, Account::YARN)), ..job })
    });
    let report = sandbox.report();
    assert_eq!((report.containers().len(), report.gaps(), worker.requests()), (3, vec![], vec![]));
    assert_eq!(
        (report.verdict(healthy.jvm).as_str(), &report.of(healthy.wrapper)["session_id"]),
        ("running - held", &healthy.session.into())
    );

    missed.delete_pid_file();
    worker.set_state(&missed.id, "KILLING");
    sandbox.kill(unwrapped.wrapper);
    worker.clean_up(&unwrapped);
    outlast_kill_window();
    let report = sandbox.report();
    assert_eq!(
        [report.verdict(missed.jvm), report.verdict(unwrapped.jvm)],
        ["orphaned kill_missed lost", "orphaned wrapper_killed lost"]
    );
    // The first process of a PID namespace ignores a TERM that it does not handle.
    crate::invariants_here::check(sandbox);
    sandbox.yreap("kill --orphans --yes --grace 200ms").exits(0);
    assert!(missed.living().is_empty() && unwrapped.living().is_empty() && healthy.is_whole());

    sandbox.kill(worker.pid);
    worker.start_node_manager();
    assert_eq!(sandbox.report().verdict(healthy.jvm), "running - held");
}

fn docker(sandbox: &Sandbox) {
    image(sandbox, Executor::Docker, false);
}

fn docker_in_entry_point_mode(sandbox: &Sandbox) {
    image(sandbox, Executor::DockerEntryPoint, true);
}

fn runc(sandbox: &Sandbox) {
    image(sandbox, Executor::Runc, true);
}

/// Two images with the same paths, user and port, so that only their namespaces tell them apart.
fn a_node_manager_inside_an_image(sandbox: &Sandbox) {
    let [one, other] =
        ["one", "other"].map(|name| Worker::start(sandbox, Site { name, in_image: true, ..Site::default() }));
    let healthy = one.launch(Job::new(1, 1));
    let orphan = one.orphan(Job::new(2, 1));
    let abandoned = other.launch(Job::new(3, 1));
    sandbox.kill(other.pid);
    outlast_kill_window();
    let report = sandbox.report();
    let verdicts = [&healthy, &orphan, &abandoned].map(|container| report.verdict(container.jvm));
    assert_eq!(verdicts, ["running - held", "orphaned session_killed lost", "unsupervised nodemanager_down unknown"]);
    assert_eq!(
        (
            &report.of(orphan.jvm)["session_id"],
            one.requests().iter().filter(|path| path.contains("container_")).count(),
            report.gaps()
        ),
        (&orphan.session.into(), 1, vec![])
    );
    crate::invariants_here::check(sandbox);
    sandbox.yreap("kill --orphans --yes").exits(0);
    assert!(!is_alive(orphan.jvm) && healthy.is_whole() && abandoned.is_whole());
}

fn two_node_managers_of_one_user(sandbox: &Sandbox) {
    let [mut one, other] = [("one", 8042), ("other", 9042)]
        .map(|(name, port)| Worker::start(sandbox, Site { name, port, ..Site::default() }));
    let recovered = one.launch(Job::new(1, 1));
    let orphan = other.orphan(Job::new(2, 1));
    sandbox.kill(one.pid);
    assert_eq!(sandbox.report().verdict(recovered.jvm), "unsupervised nodemanager_down unknown");

    // With its local dirs unknown, the survivor's "not found" says nothing about its neighbour's containers.
    std::fs::write(other.site_file(), "<configuration>").unwrap();
    assert_eq!(sandbox.report().verdict(recovered.jvm), "running - held");

    one.start_node_manager();
    outlast_kill_window();
    let report = sandbox.report();
    assert_eq!(
        [&report.of(recovered.jvm)["node_manager_pid"], &report.of(orphan.jvm)["node_manager_pid"]],
        [one.pid, other.pid]
    );
    assert_eq!(
        [report.verdict(recovered.jvm), report.verdict(orphan.jvm)],
        ["running - held", "orphaned session_killed lost"]
    );
}

fn a_rest_port_that_was_not_configured(sandbox: &Sandbox) {
    let worker = Worker::start(sandbox, Site { port: 0, ..Site::default() });
    let container = worker.launch(Job::new(1, 1));
    container.delete_pid_file();
    worker.forget(&container);
    outlast_kill_window();
    assert_eq!(sandbox.report().verdict(container.jvm), "orphaned kill_missed lost");
}

fn a_conf_dir_override(sandbox: &Sandbox) {
    let worker = Worker::start(sandbox, Site::default().with("nodemanager.sleep-delay-before-sigkill.ms", "65000"));
    let container = worker.orphan(Job::new(1, 1));
    std::fs::rename(worker.site_file(), sandbox.folder("moved").join("yarn-site.xml")).unwrap();
    outlast_kill_window();
    let report = sandbox.yreap("--report --conf-dir /run/lab/moved").report();
    assert_eq!(
        (report.verdict(container.jvm).as_str(), items(&report.0["node_managers"][0]["local_dirs"]).len()),
        ("stopping - lost", 3)
    );
    sandbox.yreap("--report --conf-dir /run/lab/nowhere").exits(3).says("yarn-site.xml");
}
