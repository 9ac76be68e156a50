//! What resembles a leak and is none. Each case ends with `kill --orphans`, which must find nothing to end.

use std::fs;

use lab::process::{self, is_alive, shell, wait_for};
use lab::sandbox::BIN;
use lab::worker::{LOG_IN, NODE_MANAGER, outlast_kill_window};
use lab::yreap::verdict;
use lab::{Account, Container, Executor, Job, Sandbox, Site, Worker};

lab::cases![
    a_node_manager_that_is_down,
    a_slow_start,
    a_kill_inside_a_long_delay,
    a_kill_that_only_its_term_dates,
    files_removed_by_a_tmp_cleaner,
    people_and_their_tools,
    a_launch_script_rerun_by_hand,
    a_rerun_under_su_outlives_the_real_container,
    a_rerun_from_a_terminal_outlives_everything,
    a_wrapper_rerun_by_hand,
    a_job_environment_from_another_login,
    a_rerun_that_outlives_the_node_manager,
    a_helper_with_another_jvm_pid,
    a_terminal_multiplexer_with_a_jobs_environment,
    forged_and_unrelated_ids,
    daemons_with_a_jobs_environment,
    a_strangers_node_manager,
    a_jobs_node_manager,
    a_visitor_raises_no_alarm,
];

const AS_YARN: &str = "setpriv --reuid yarn --regid yarn --clear-groups";

fn nothing_is_killed(sandbox: &Sandbox) {
    crate::invariants_here::check(sandbox);
    let outcome = sandbox.yreap("kill --orphans --yes --json").json();
    assert_eq!((&outcome["containers"], &outcome["changed"]), (&serde_json::json!([]), &false.into()));
}

fn a_node_manager_that_is_down(sandbox: &Sandbox) {
    let mut worker = Worker::new(sandbox);
    let container = worker.launch(Job::new(1, 1));
    sandbox.kill(worker.pid);
    outlast_kill_window();
    assert_eq!(sandbox.report().verdict(container.jvm), "unsupervised nodemanager_down unknown");
    nothing_is_killed(sandbox);

    // Started, but not answering yet.
    worker.set_rest_mode("hang");
    worker.start_node_manager();
    let report = sandbox.report();
    assert_eq!((report.verdict(container.jvm).as_str(), report.gaps()), ("running - held", vec![]));
    nothing_is_killed(sandbox);
}

fn a_slow_start(sandbox: &Sandbox) {
    let worker = Worker::new(sandbox);
    let pause = "until [ -e /run/lab/go ]; do sleep 0.1; done".to_owned();
    let relaunched = worker.launch(Job::new(3, 1).prefixed("exec"));
    worker.kill_session(&relaunched);
    for job in [Job::new(1, 1), Job::new(2, 1).under(Executor::Docker), Job::new(3, 1)] {
        Job { before_session: pause.clone(), ..job }.begin(&worker);
    }
    outlast_kill_window();
    let report = sandbox.report();
    assert_eq!(report.containers().iter().map(verdict).collect::<Vec<_>>(), ["running - held"; 3]);
    nothing_is_killed(sandbox);

    // Docker's payload runs for a while before its pid file is written.
    fs::write("/run/lab/go", "").unwrap();
    let jvms = [(); 3].map(|()| sandbox.next_ready().1);
    outlast_kill_window();
    let report = sandbox.report();
    assert_eq!(
        (jvms.map(|jvm| report.verdict(jvm)), report.containers().len()),
        (["running - held"; 3].map(String::from), 3)
    );
}

fn a_kill_inside_a_long_delay(sandbox: &Sandbox) {
    let worker = Worker::start(sandbox, Site::default().with("nodemanager.sleep-delay-before-sigkill.ms", "65000"));
    let container = worker.orphan(Job::new(1, 1));
    outlast_kill_window();
    let report = sandbox.report();
    assert_eq!(
        (report.verdict(container.jvm).as_str(), &report.of(container.jvm)["kill_window_ms"]),
        ("stopping - lost", &67_000.into())
    );
    nothing_is_killed(sandbox);
}

/// It has left its work dir, so no file shows when YARN's kill began.
fn a_kill_that_only_its_term_dates(sandbox: &Sandbox) {
    let worker = Worker::start(sandbox, Site::default().with("nodemanager.sleep-delay-before-sigkill.ms", "10000"));
    let container = worker.launch(Job::new(1, 1).prefixed("cd /;").acting("term=block"));
    worker.signal_group(&container, process::Signal::TERM);
    worker.clean_up(&container);
    outlast_kill_window();
    assert_eq!(sandbox.report().verdict(container.jvm), "stopping - lost");
    sandbox.yreap("--report --format nagios").exits(0);
    nothing_is_killed(sandbox);

    // The KILL never comes. A TERM can be older than the break, so it does not say how long this has been an orphan.
    let report = wait_for("the window to pass", || {
        Some(sandbox.report()).filter(|report| report.verdict(container.jvm) == "orphaned session_killed lost")
    });
    assert!(report.of(container.jvm)["since"].is_null());
}

fn files_removed_by_a_tmp_cleaner(sandbox: &Sandbox) {
    let worker = Worker::new(sandbox);
    let container = worker.launch(Job::new(1, 1));
    container.delete_files();
    outlast_kill_window();
    assert_eq!(sandbox.report().verdict(container.jvm), "degraded pid_file_missing held");
    nothing_is_killed(sandbox);

    worker.set_rest_mode("kerberos");
    let report = sandbox.report();
    assert_eq!(
        (report.verdict(container.jvm).as_str(), report.gaps()),
        ("degraded pid_file_missing unknown", vec!["nodemanager_unreachable"])
    );
    assert!(report.of(container.jvm)["verdict"].as_str().unwrap().contains("may be a leak"));
    nothing_is_killed(sandbox);
}

fn people_and_their_tools(sandbox: &Sandbox) {
    let worker = Worker::new(sandbox);
    let job = Job::new(1, 1);
    let orphan = worker.launch(job.clone());
    let (work, logs) = (orphan.work_dir.display(), orphan.log_dir.display());
    let variables = format!("{} JVM_PID={}", job.variables(&worker), orphan.session);
    let _login = sandbox.terminal(&format!("cd {work}; export {variables}; {BIN}/service; exit"), 80, 24);
    let at_terminal = sandbox.next_ready().1;
    let grep = sandbox.start_actor(&mut shell(
        &format!("{BIN}/service {} {work}/default_container_executor.sh {NODE_MANAGER}", orphan.id),
        Account::YARN,
    ));
    let jstack =
        sandbox.start_actor(&mut shell(&format!("{BIN}/java sun.tools.jstack.JStack {}", orphan.jvm), Account::YARN));
    let standing_there = sandbox.start_actor(&mut shell(&format!("cd {work}; {BIN}/service"), Account::YARN));
    let writing_there = sandbox.start_actor(&mut shell(&format!("exec {BIN}/service >{logs}/mine"), Account::YARN));
    worker.leak(&orphan);
    outlast_kill_window();

    let people = [at_terminal, grep, jstack, standing_there, writing_there];
    let report = sandbox.report();
    assert_eq!(people.map(|pid| report.sign(pid)), ["weak", "none", "none", "weak", "weak"]);
    sandbox.yreap(&format!("kill --yes --force {standing_there}")).exits(1).says("only resembles");
    sandbox.yreap("kill --orphans --yes").exits(0).says("is spared");
    assert!(!is_alive(orphan.jvm) && people.iter().all(|&pid| is_alive(pid)));

    assert_eq!(sandbox.report().verdict(standing_there), "unknown - unknown");
    nothing_is_killed(sandbox);
    sandbox.yreap(&format!("kill --yes {}", orphan.id)).exits(1).says("--force");
    sandbox.yreap(&format!("kill --yes --force {}", orphan.id)).exits(0);
    assert_eq!(people.map(is_alive), [true, true, true, false, false]);
}

fn a_launch_script_rerun_by_hand(sandbox: &Sandbox) {
    let worker = Worker::new(sandbox);
    let [finished, running] = [1, 2].map(|application| worker.launch(Job::new(application, 1)));
    worker.signal_group(&finished, process::Signal::KILL);
    finished.delete_pid_file();
    worker.forget(&finished);
    std::thread::sleep(std::time::Duration::from_millis(100));

    let mut reruns = Vec::new();
    for container in [&finished, &running] {
        for way in ["bash launch_container.sh", "bash launch_container.sh; true", "nohup bash launch_container.sh &"] {
            reruns.push(sandbox.start_actor(shell(way, Account::YARN).current_dir(&container.work_dir)));
        }
    }
    outlast_kill_window();
    let report = sandbox.report();
    assert_eq!(reruns.iter().map(|&pid| report.sign(pid)).collect::<Vec<_>>(), ["weak"; 6]);
    assert_eq!(report.containers().iter().map(verdict).collect::<Vec<_>>(), ["unknown - unknown", "running - held"]);
    nothing_is_killed(sandbox);
}

fn end_normally(worker: &Worker, container: &Container) {
    // A deletion in the same tick as a start would say nothing about their order.
    std::thread::sleep(std::time::Duration::from_millis(100));
    worker.signal_group(container, process::Signal::KILL);
    worker.clean_up(container);
    outlast_kill_window();
}

/// The login is the NodeManager's, and the deleted work dir looks like its own. Only its parent tells.
fn a_rerun_under_su_outlives_the_real_container(sandbox: &Sandbox) {
    let worker = Worker::new(sandbox);
    let container = worker.launch(Job::new(1, 1));
    let su = format!("runuser yarn -c 'cd {}; exec bash launch_container.sh'", container.work_dir.display());
    let rerun = sandbox.start_actor(&mut shell(&su, Account::ROOT));
    end_normally(&worker, &container);
    assert_eq!(sandbox.report().sign(rerun), "weak");
    nothing_is_killed(sandbox);
}

/// The login is the NodeManager's, and in the end it has no terminal and no parent. Only its input tells.
fn a_rerun_from_a_terminal_outlives_everything(sandbox: &Sandbox) {
    let worker = Worker::new(sandbox);
    let container = worker.launch(Job::new(1, 1));
    let mut login = sandbox.terminal(&format!("PS1='shell> ' exec {AS_YARN} bash --norc --noediting -i"), 200, 24);
    login.press(&format!("cd {}\n", container.work_dir.display()), "shell> ");
    let reruns = ["setsid", "setsid nohup", "nohup"].map(|way| {
        login.send(&format!("{way} bash launch_container.sh &\n"));
        sandbox.next_ready().1
    });
    login.send("exit\n");
    login.exit_code();
    end_normally(&worker, &container);
    let signs = || {
        let report = sandbox.report();
        reruns.map(|pid| report.sign(pid).to_owned())
    };
    assert_eq!(signs(), ["weak"; 3]);

    reruns.iter().for_each(|&pid| sandbox.kill(process::stat(pid).unwrap().ppid));
    assert_eq!(signs(), ["weak"; 3]);
    nothing_is_killed(sandbox);
}

/// It rewrites the pid file, which must not make the real launch look superseded.
fn a_wrapper_rerun_by_hand(sandbox: &Sandbox) {
    let worker = Worker::new(sandbox);
    let ways = [
        "$PWD/default_container_executor.sh",
        "./default_container_executor.sh",
        "default_container_executor_session.sh",
    ];
    let pairs = ways.iter().zip(1..).flat_map(|(way, application)| [(way, application, 1), (way, application, 2)]);
    let staged: Vec<_> = pairs
        .map(|(way, application, sequence)| {
            let container = worker.launch(Job::new(application, sequence));
            // On Hadoop 2.6 a container runs on with its wrapper killed.
            if sequence == 2 {
                sandbox.kill(container.wrapper);
            }
            (
                sandbox
                    .start_actor(shell(&format!("bash {way}; true"), Account::YARN).current_dir(&container.work_dir)),
                container,
            )
        })
        .collect();
    outlast_kill_window();
    let report = sandbox.report();
    for (rerun, container) in staged {
        assert_eq!(report.verdict(container.jvm), "degraded pid_file_missing held");
        // Beside a launch that has lost its wrapper, the copy cannot be told from the original. Neither is lost.
        assert!(report.sign(rerun) == "weak" || !is_alive(container.wrapper));
    }
    nothing_is_killed(sandbox);
}

/// With its session process dead and its files deleted, only the login shows that a person started it.
fn a_job_environment_from_another_login(sandbox: &Sandbox) {
    let worker = Worker::start(sandbox, Site { from_login: true, ..Site::default() });
    let variables = Job::new(1, 1).variables(&worker);
    let script = format!("{LOG_IN} {AS_YARN} env {variables} JVM_PID=$$ {BIN}/java Debugged &");
    let rerun = sandbox.start_actor(&mut shell(&script, Account::ROOT));
    let service =
        sandbox.start_actor(&mut shell(&format!("exec env {variables} JVM_PID=30000 {BIN}/service"), Account::YARN));
    let report = sandbox.report();
    assert_eq!([report.sign(rerun), report.sign(service)], ["weak"; 2]);
    nothing_is_killed(sandbox);
}

fn a_rerun_that_outlives_the_node_manager(sandbox: &Sandbox) {
    let mut worker = Worker::new(sandbox);
    let container = worker.launch(Job::new(1, 1));
    worker.signal_group(&container, process::Signal::KILL);
    let script = format!("{LOG_IN} exec {AS_YARN} bash launch_container.sh");
    let rerun = sandbox.start_actor(shell(&script, Account::ROOT).current_dir(&container.work_dir));
    std::thread::sleep(std::time::Duration::from_millis(100));
    worker.restart_without_recovery(&[&container]);
    outlast_kill_window();
    assert_eq!(sandbox.report().sign(rerun), "weak");
    nothing_is_killed(sandbox);
}

fn a_helper_with_another_jvm_pid(sandbox: &Sandbox) {
    let worker = Worker::new(sandbox);
    let container = worker.launch(Job::new(1, 1).helper("helper", "JVM_PID=30000 setsid -f {}", ""));
    container.delete_files();
    worker.set_rest_mode("kerberos");
    outlast_kill_window();
    assert_eq!(sandbox.report().verdict(container.helpers["helper"]), "degraded pid_file_missing unknown");
    nothing_is_killed(sandbox);
}

fn a_terminal_multiplexer_with_a_jobs_environment(sandbox: &Sandbox) {
    // In the sandbox, only root can open a new terminal.
    let worker = Worker::start(sandbox, Site { account: Account::ROOT, ..Site::default() });
    let script = format!(
        "exec env {} JVM_PID=30000 script -qc {BIN}/service /dev/null < <(sleep 999)",
        Job::new(1, 1).variables(&worker)
    );
    let server = sandbox.daemon(&mut shell(&script, Account::ROOT));
    let at_terminal = sandbox.next_ready().1;
    let report = sandbox.report();
    assert_eq!([report.sign(server), report.sign(at_terminal)], ["weak"; 2]);
    nothing_is_killed(sandbox);
}

fn forged_and_unrelated_ids(sandbox: &Sandbox) {
    let worker = Worker::new(sandbox);
    let job = Job::new(1, 1);
    let container = worker.launch(job.clone());
    let bystander = sandbox.start_actor(&mut shell(&format!("{BIN}/service &"), Account::ROOT));
    let start = |variables: String, account| {
        sandbox.start_actor(&mut shell(&format!("exec env {variables} {BIN}/service"), account))
    };
    let (real, made_up) = (job.variables(&worker), Job::new(9, 1).variables(&worker));
    let forgeries = [
        start(format!("{real} JVM_PID={}", container.session), Account::STRANGER),
        start(format!("{} JVM_PID=30000", real.replace("etl", "stranger")), Account::STRANGER),
        start(format!("{made_up} JVM_PID={}", process::stat(bystander).unwrap().session), Account::NOBODY),
        start(format!("{made_up} JVM_PID={bystander}"), Account::YARN),
        start(format!("{made_up} JVM_PID={}", worker.pid), Account::YARN),
        start(format!("{made_up} JVM_PID=1"), Account::YARN),
        start(format!("{made_up} JVM_PID=$$"), Account::YARN),
        start(made_up.clone(), Account::YARN),
    ];
    let unrelated = start("CONTAINER_ID=3f4e9c0a1b2d JVM_PID=30000".to_owned(), Account::YARN);
    let report = sandbox.report();
    assert_eq!(
        (forgeries.map(|pid| report.sign(pid)), [unrelated, bystander].map(|pid| report.sign(pid))),
        (["weak"; 8], ["none"; 2])
    );
    assert_eq!(report.verdict(container.jvm), "running - held");
    nothing_is_killed(sandbox);
}

fn daemons_with_a_jobs_environment(sandbox: &Sandbox) {
    let worker = Worker::new(sandbox);
    let variables = Job::new(1, 1).variables(&worker);
    let daemons = ["org.apache.hadoop.hdfs.server.datanode.DataNode", NODE_MANAGER].map(|class| {
        sandbox
            .start_actor(&mut shell(&format!("exec env {variables} JVM_PID=30000 {BIN}/java {class}"), Account::YARN))
    });
    let plain = sandbox
        .start_actor(&mut shell(&format!("exec {BIN}/java -Dproc_resourcemanager a.ResourceManager"), Account::YARN));
    let report = sandbox.report();
    assert_eq!((daemons.map(|pid| report.sign(pid)), report.sign(plain)), (["weak"; 2], "none"));
    nothing_is_killed(sandbox);
    sandbox.yreap(&format!("kill --force --yes {}", Job::new(1, 1).id)).says("it may be a NodeManager");
    assert!(is_alive(daemons[1]));
}

fn a_strangers_node_manager(sandbox: &Sandbox) {
    let mut worker = Worker::new(sandbox);
    let container = worker.launch(Job::new(1, 1));
    let orphan = worker.orphan(Job::new(2, 1));
    sandbox.kill(worker.pid);

    // It lists the real local dirs beside one of its own, knows no container, and has one with the victim's id.
    let dirs =
        format!("/run/fake/disk0,{}", (0..3).map(|disk| worker.site.local_dir(disk)).collect::<Vec<_>>().join(","));
    let site = Site { name: "fake", account: Account::STRANGER, port: 9042, disks: 1, ..Site::default() };
    let fake = Worker::start(sandbox, site.with("nodemanager.local-dirs", &dirs));
    let twin = fake.launch(Job::new(1, 1));
    fs::write(&twin.pid_file, container.session.to_string()).unwrap();
    fake.forget(&twin);
    outlast_kill_window();
    assert_eq!(sandbox.report().verdict(container.jvm), "unsupervised nodemanager_down unknown");

    worker.start_node_manager();
    let report = sandbox.report();
    assert_eq!(
        [report.verdict(container.jvm), report.verdict(orphan.jvm)],
        ["running - held", "orphaned session_killed lost"]
    );
    sandbox.yreap("kill --orphans --yes").exits(0);
    assert!(container.is_whole() && !is_alive(orphan.jvm));
}

fn a_jobs_node_manager(sandbox: &Sandbox) {
    let mut worker = Worker::new(sandbox);
    let neighbour = worker.launch(Job::new(1, 1));
    let state = sandbox.folder("fake");
    let options = format!(
        "-cp /run/yarn/conf -Dlab.node-manager={} -Dlab.port=9042 -Dlab.uid={}",
        state.display(),
        Account::YARN.uid
    );
    let pretender = worker.launch(Job { main: NODE_MANAGER.into(), options, ..Job::new(2, 1) });
    sandbox.kill(worker.pid);
    let report = sandbox.report();
    assert_eq!(
        (report.verdict(neighbour.jvm).as_str(), &report.0["node_managers"]),
        ("unsupervised nodemanager_down unknown", &serde_json::json!([]))
    );

    // Its main class does not protect it once it has leaked.
    worker.start_node_manager();
    worker.leak(&pretender);
    outlast_kill_window();
    sandbox.yreap("kill --orphans --yes").exits(0);
    assert!(!is_alive(pretender.jvm) && neighbour.is_whole() && is_alive(worker.pid));
}

fn a_visitor_raises_no_alarm(sandbox: &Sandbox) {
    let worker = Worker::new(sandbox);
    let container = worker.launch(Job::new(1, 1));
    let _login = sandbox.terminal(&format!("cd {}; {BIN}/service; exit", container.log_dir.display()), 80, 24);
    let visitor = sandbox.next_ready().1;
    end_normally(&worker, &container);
    assert_eq!(sandbox.report().doubt(visitor), "visitor");
    sandbox.yreap("--report --format nagios").exits(0);
    sandbox.yreap(&format!("kill --force --yes {}", container.id)).exits(1).says("it has a terminal");
    nothing_is_killed(sandbox);
}
