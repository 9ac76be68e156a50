//! Ghosts, leftovers and strays.

use std::fs;

use lab::cgroups::CgroupVersion;
use lab::process::{Signal, is_alive, shell, wait_until};
use lab::sandbox::BIN;
use lab::yreap::{Report, Run, items};
use lab::{Account, Container, Executor, Job, Pid, Sandbox, Site, Worker, runtimes};
use serde_json::json;

use crate::invariants_here;

lab::cases![
    a_daemon_with_a_dead_containers_number,
    a_ghost_that_only_the_log_shows,
    a_recovered_container_that_ends_is_no_ghost,
    a_healthy_node_is_not_asked_about_ghosts,
    only_the_empty_cgroups_of_what_is_over_are_leftovers,
    strays_are_judged_by_account,
    strays_of_the_accounts_that_jobs_run_as,
    strays_under_systemd,
];

/// The container dies while the NodeManager is down. `meanwhile` runs before the next one starts.
fn recover_a_dead_container(worker: &mut Worker, meanwhile: impl FnOnce(&Container)) -> Container {
    let container = worker.launch(Job::new(1, 1));
    worker.sandbox.kill(worker.pid);
    worker.signal_group(&container, Signal::KILL);
    // Nearer than this, the order of a file's date and a process's start is not known.
    std::thread::sleep(std::time::Duration::from_millis(100));
    meanwhile(&container);
    worker.start_node_manager();
    container
}

fn a_daemon_with_a_dead_containers_number(sandbox: &Sandbox) {
    let mut worker = Worker::start(sandbox, Site::default().with("nodemanager.recovery.enabled", "true"));
    let ghost = recover_a_dead_container(&mut worker, |container| {
        let daemon = format!("exec {BIN}/java com.example.Shuffle --password hunter2");
        sandbox.daemon_with_pid(container.session, &mut shell(&daemon, Account::YARN));
        sandbox.next_ready();
    });
    let report = sandbox.report();
    let [found] = items(&report.0["ghosts"]) else { panic!("there should be one ghost") };
    assert_eq!(
        json!([found["id"], found["state"], found["node_manager_pid"], found["session_id"]]),
        json!([ghost.id, "RUNNING", worker.pid, ghost.session])
    );
    let warning = found["warning"].as_str().unwrap();
    assert!(warning.contains(&format!("pid {} (java Shuffle)", ghost.session)) && !warning.contains("hunter2"));
    assert_eq!((report.containers().len(), report.gaps()), (0, vec![]));
    sandbox.yreap("--report --format nagios").exits(1).says(&ghost.id);
    invariants_here::check(sandbox);
    sandbox.yreap("kill --orphans --yes").exits(0);
    sandbox.yreap(&format!("kill --force --yes {}", ghost.id)).exits(1);
    assert!(is_alive(ghost.session));

    // A pid file that recovery has left behind is no ghost.
    worker.forget(&ghost);
    sandbox.yreap("--report --format nagios").exits(0);
}

fn a_ghost_that_only_the_log_shows(sandbox: &Sandbox) {
    let mut worker = Worker::new(sandbox);
    worker.set_rest_mode("kerberos");
    let ghost = recover_a_dead_container(&mut worker, |container| {
        sandbox.daemon_with_pid(container.session, &mut shell("exec sleep 600", Account::YARN));
    });
    assert_eq!(sandbox.report().gaps(), ["nodemanager_unreachable"]);
    worker.log_recovery(&ghost);
    assert_eq!(sandbox.report().0["ghosts"][0]["id"], ghost.id);
    worker.log_failure(&ghost);
    assert_eq!(sandbox.report().0["ghosts"], json!([]));
}

fn a_recovered_container_that_ends_is_no_ghost(sandbox: &Sandbox) {
    let mut worker = Worker::new(sandbox);
    let container = recover_a_dead_container(&mut worker, |_| ());
    let scan = sandbox.yreap_as(Account::ROOT, "--report").spawn().unwrap();
    wait_until("the first look", || worker.requests().iter().any(|request| request.contains(&container.id)));
    worker.set_state(&container.id, "EXITED_WITH_FAILURE");
    assert_eq!(Run::finish(scan).report().0["ghosts"], json!([]));

    // This NodeManager never notices.
    worker.set_state(&container.id, "RUNNING");
    let report = sandbox.report();
    assert_eq!(json!([report.0["ghosts"][0]["id"], report.0["ghosts"][0]["warning"]]), json!([container.id, null]));
}

fn a_healthy_node_is_not_asked_about_ghosts(sandbox: &Sandbox) {
    let worker = Worker::start(sandbox, Site::linux_executor().with("nodemanager.recovery.enabled", "true"));
    let [_running, ending] = [1, 2].map(|sequence| worker.launch(Job::new(1, sequence)));
    worker.signal_group(&ending, Signal::KILL);
    let report = sandbox.report();
    assert_eq!((&report.0["ghosts"], worker.requests()), (&json!([]), vec![]));
}

fn only_the_empty_cgroups_of_what_is_over_are_leftovers(sandbox: &Sandbox) {
    let cgroups = sandbox.cgroups(CgroupVersion::V1);
    let worker = Worker::start(sandbox, cgroups.site());
    let [_running, between_launches, over] = [1, 2, 3].map(|application| {
        let job = Job::new(application, 1).under(Executor::Linux);
        worker.launch(Job { cgroup: Some(cgroups.make(&job.id, Account::YARN)), ..job })
    });
    worker.signal_group(&between_launches, Signal::KILL);
    worker.signal_group(&over, Signal::KILL);
    worker.clean_up(&over);
    cgroups.make(&format!("{}/below", over.id), Account::ROOT);
    cgroups.make("not-a-container", Account::YARN);

    let report = sandbox.report();
    let [found] = items(&report.0["leftovers"]) else { panic!("there should be one leftover") };
    assert_eq!(json!([found["id"], found["kind"], found["name"]]), json!([over.id, "cgroup", cgroups.of(&over.id)[0]]));
    assert_eq!(worker.requests(), [""; 0]);
    sandbox.yreap("--report --format nagios").exits(0);
    invariants_here::check(sandbox);
    runtimes::run(found["remedy"].as_str().unwrap());
    assert_eq!((cgroups.of(&over.id).len(), &sandbox.report().0["leftovers"]), (0, &json!([])));
}

fn strays(report: &Report) -> Vec<Pid> {
    items(&report.0["strays"]).iter().map(|stray| stray["pid"].as_i64().unwrap() as Pid).collect()
}

fn daemon(sandbox: &Sandbox, command: &str, account: Account) -> Pid {
    sandbox.start_actor(&mut shell(&format!("exec {BIN}/{command}"), account))
}

fn strays_are_judged_by_account(sandbox: &Sandbox) {
    let worker = Worker::new(sandbox);
    let escape = "(cd /; env -i setsid -f {} >/dev/null 2>&1)";
    let ended = worker.launch(Job::new(1, 1).helper("stray", escape, "megabytes=40"));
    worker.signal_group(&ended, Signal::KILL);
    worker.clean_up(&ended);
    worker.launch(Job::new(2, 1).helper("member", "({} &)", ""));
    let with_children = daemon(sandbox, "service -Dlab.children=2 --password hunter2", Account::YARN);
    daemon(sandbox, "java org.apache.hadoop.yarn.server.resourcemanager.ResourceManager", Account::YARN);
    for account in [Account::ROOT, Account::NOBODY, Account::STRANGER] {
        daemon(sandbox, "service", account);
    }
    let _person = sandbox.terminal(&format!("setpriv --reuid 990 bash -c '({BIN}/service &); sleep 600'"), 80, 24);
    sandbox.next_ready();

    let report = sandbox.report();
    assert_eq!((strays(&report), report.gaps()), (vec![ended.helpers["stray"], with_children], vec![]));
    let largest = &report.0["strays"][0];
    assert_eq!([&largest["command"], &largest["run_as"]], ["python3 pyspark.daemon", "yarn"]);
    assert!(!report.0.to_string().contains("hunter2"));
    sandbox.yreap("--report --format nagios").exits(0);
    invariants_here::check(sandbox);
    sandbox.yreap("kill --orphans --yes").exits(0);
    assert!(is_alive(ended.helpers["stray"]) && is_alive(with_children));
}

fn strays_of_the_accounts_that_jobs_run_as(sandbox: &Sandbox) {
    let worker = Worker::start(sandbox, Site::linux_executor());
    let ended = worker.launch(Job { run_as: Account::ETL, ..Job::new(1, 1).under(Executor::Linux) });
    worker.signal_group(&ended, Signal::KILL);
    worker.clean_up(&ended);
    let [submitters, local_users, _other] =
        [Account::ETL, Account::NOBODY, Account::STRANGER].map(|account| daemon(sandbox, "service", account));
    let mut found = strays(&sandbox.report());
    found.sort_unstable();
    assert_eq!(found, [submitters, local_users]);
}

fn strays_under_systemd(sandbox: &Sandbox) {
    let (worker, cgroups) = (Worker::new(sandbox), sandbox.cgroups(CgroupVersion::V2));
    let put = |pid: Pid, unit: &str| fs::write(cgroups.make(unit, Account::ROOT).join("cgroup.procs"), pid.to_string());
    let [left, service, from_login] = [(); 3].map(|()| daemon(sandbox, "service", Account::YARN));
    put(service, "system.slice/exporter.service").unwrap();
    put(from_login, "user.slice/session-4.scope").unwrap();
    for pid in [worker.pid, left] {
        put(pid, "system.slice/nodemanager.service").unwrap();
    }
    let report = sandbox.report();
    assert_eq!(strays(&report), [left]);
    assert!(report.0["strays"][0]["why"].as_str().unwrap().contains("nodemanager.service"));

    // A NodeManager that was started by hand has no cgroup of its own.
    put(worker.pid, "user.slice/session-9.scope").unwrap();
    assert_eq!(strays(&sandbox.report()), [from_login]);
}
