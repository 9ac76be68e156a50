//! Verdicts that rest on the NodeManager's log, on restarts with recovery, and on when YARN let go.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::time::Duration;

use lab::process::{Signal, is_alive, shell, stat, wait_until};
use lab::worker::outlast_kill_window;
use lab::yreap::{Run, evidence, items};
use lab::{Account, Container, Job, Sandbox, Site, Worker, worker_log};

use crate::invariants_here;

lab::cases![
    the_log_confirms_a_missed_kill,
    a_log_that_stays_in_killing,
    a_forged_line_kills_nothing,
    a_rerun_whose_shell_has_died,
    age_runs_from_when_yarn_let_go,
    an_unknown_delay_is_waited_out,
    a_disk_that_went_read_only,
    a_disk_taken_out_of_the_configuration,
    a_second_node_manager_beside_recovered_containers,
    the_reason_outlasts_an_interrupted_kill,
    advice_without_an_answer,
];

fn with_recovery(sandbox: &Sandbox) -> Worker<'_> {
    Worker::start(sandbox, Site::default().with("nodemanager.recovery.enabled", "true"))
}

fn restart(worker: &mut Worker) {
    worker.sandbox.kill(worker.pid);
    worker.start_node_manager();
}

fn log_lost_on_recovery(worker: &Worker, container: &Container) {
    worker.log_recovery(container);
    let message = format!("Unable to locate pid file for container {}", container.id);
    worker.append_to_log(&worker_log::line("containermanager.launcher.RecoveredContainerLaunch", &message));
    worker.log_states(container, &["RUNNING", "EXITED_WITH_FAILURE", "DONE"]);
}

fn the_log_confirms_a_missed_kill(sandbox: &Sandbox) {
    let mut worker = with_recovery(sandbox);
    let recovered = worker.launch(Job::new(1, 1));
    restart(&mut worker);
    worker.log_recovery(&recovered);
    let [fresh, healthy] = [2, 3].map(|application| worker.launch(Job::new(application, 1)));
    worker.set_rest_mode("kerberos");
    for container in [&recovered, &fresh] {
        worker.log_missed_kill(container);
        worker.clean_up(container);
    }
    outlast_kill_window();
    let report = sandbox.report();
    assert_eq!([recovered.jvm, fresh.jvm].map(|pid| report.verdict(pid)), ["orphaned kill_missed lost"; 2]);
    let entry = report.of(fresh.jvm);
    assert!(entry["confirmed"] == true && evidence(entry).contains(&"log_no_pid_file") && report.gaps().is_empty());
    assert!(items(&entry["log_lines"]).last().unwrap().as_str().unwrap().ends_with("to DONE"));
    sandbox.yreap(&format!("explain {}", fresh.id)).says("Could not get pid");
    sandbox.yreap("kill --orphans --yes").exits(0);
    assert!(recovered.living().is_empty() && fresh.living().is_empty() && healthy.is_whole());
}

/// As Hadoop 2's does while anything of the container lives.
fn a_log_that_stays_in_killing(sandbox: &Sandbox) {
    let worker = Worker::new(sandbox);
    worker.set_rest_mode("kerberos");
    let [broken, whole] = [1, 2].map(|application| worker.launch(Job::new(application, 1)));
    for container in [&broken, &whole] {
        container.delete_pid_file();
        worker.log_states(container, &["RUNNING", "KILLING"]);
    }
    sandbox.kill(broken.wrapper);
    outlast_kill_window();
    let report = sandbox.report();
    assert_eq!(report.verdict(broken.jvm), "orphaned wrapper_killed lost");
    assert_eq!(report.verdict(whole.jvm), "degraded pid_file_missing unknown");
    invariants_here::check(sandbox);
}

fn a_forged_line_kills_nothing(sandbox: &Sandbox) {
    let mut worker = with_recovery(sandbox);
    let [recovered, headless] = [1, 2].map(|application| worker.launch(Job::new(application, 1)));
    restart(&mut worker);
    worker.kill_session(&headless);
    let [healthy, without_pid_file, swept] = [3, 4, 5].map(|application| worker.launch(Job::new(application, 1)));
    without_pid_file.delete_pid_file();
    swept.delete_files();
    outlast_kill_window();
    let all = [&recovered, &headless, &healthy, &without_pid_file, &swept];
    all.iter().for_each(|container| worker.log_missed_kill(container));
    outlast_kill_window();
    for mode in ["kerberos", ""] {
        worker.set_rest_mode(mode);
        assert_eq!(sandbox.report().0["summary"]["lost"], 0);
        sandbox.yreap("kill --orphans --yes");
        assert!(all.iter().all(|container| is_alive(container.jvm)));
    }
}

fn a_rerun_whose_shell_has_died(sandbox: &Sandbox) {
    let worker = Worker::new(sandbox);
    let [kept, deleted] = [1, 2].map(|application| worker.launch(Job::new(application, 1)));
    let reruns = [&kept, &deleted].map(|container| {
        worker.signal_group(container, Signal::KILL);
        container.delete_pid_file();
        worker.forget(container);
        if container.id == deleted.id {
            worker.log_failure(container);
        }
        std::thread::sleep(Duration::from_millis(150));
        let rerun =
            sandbox.start_actor(shell("bash launch_container.sh", Account::YARN).current_dir(&container.work_dir));
        sandbox.kill(stat(rerun).unwrap().ppid);
        rerun
    });
    // Once the debug delay is over, only the log still shows when the container ended.
    std::thread::sleep(Duration::from_millis(150));
    deleted.delete_files();
    outlast_kill_window();
    let report = sandbox.report();
    assert_eq!(reruns.map(|pid| report.doubt(pid)), ["started_late"; 2]);
    sandbox.yreap("kill --orphans --yes").exits(0).says("nothing to end");
}

fn age_runs_from_when_yarn_let_go(sandbox: &Sandbox) {
    let worker = Worker::new(sandbox);
    let [logged, unlogged] = [1, 2].map(|application| worker.launch(Job::new(application, 1)));
    [&logged, &unlogged].iter().for_each(|container| container.delete_pid_file());
    std::thread::sleep(Duration::from_secs(25));
    [&logged, &unlogged].iter().for_each(|container| worker.set_state(&container.id, "KILLING"));
    worker.log_states(&logged, &["RUNNING", "KILLING"]);
    outlast_kill_window();
    sandbox.yreap("kill --orphans --yes --min-age 25s").exits(0).says("broke only");
    assert!(logged.is_whole() && unlogged.is_whole());
}

fn an_unknown_delay_is_waited_out(sandbox: &Sandbox) {
    let worker = Worker::start(sandbox, Site::default().with("nodemanager.sleep-delay-before-sigkill.ms", "25000"));
    let container = worker.launch(Job::new(1, 1).acting("term=block"));
    outlast_kill_window();
    fs::write(worker.site_file(), fs::read_to_string(worker.site_file()).unwrap().replace("25000", "250")).unwrap();
    worker.set_rest_mode("no-conf");
    worker.signal_group(&container, Signal::TERM);
    worker.clean_up(&container);
    outlast_kill_window();
    let kill = sandbox.yreap_as(Account::ROOT, "kill --orphans --yes --grace 0").spawn().unwrap();
    std::thread::sleep(Duration::from_secs(8));
    sandbox.signal(kill.id() as i32, Signal::INT);
    Run::finish(kill).says("first waits");
    assert!(is_alive(container.jvm));
}

fn a_disk_that_went_read_only(sandbox: &Sandbox) {
    let mut worker = with_recovery(sandbox);
    let [leaked, healthy] = [1, 2].map(|application| worker.launch(Job::new(application, 1)));
    let disk = leaked.pid_file.ancestors().nth(4).unwrap();
    fs::set_permissions(disk, fs::Permissions::from_mode(0o555)).unwrap();
    restart(&mut worker);
    worker.set_rest_mode("kerberos");
    let report = sandbox.report();
    assert_eq!([report.verdict(leaked.jvm), report.verdict(healthy.jvm)], ["unknown - unknown", "running - held"]);
    assert_eq!(report.gaps(), ["nodemanager_unreachable"]);
    assert!(report.of(leaked.jvm)["remedy"].as_str().unwrap().contains("yarn container -status"));

    log_lost_on_recovery(&worker, &leaked);
    outlast_kill_window();
    assert_eq!(sandbox.report().verdict(leaked.jvm), "orphaned nodemanager_restarted lost");
    sandbox.yreap("kill --orphans --yes").exits(0);
    assert!(leaked.living().is_empty() && healthy.is_whole());
}

fn a_disk_taken_out_of_the_configuration(sandbox: &Sandbox) {
    let mut worker = with_recovery(sandbox);
    let [healthy, leaked] = [1, 4].map(|application| worker.launch(Job::new(application, 1)));
    sandbox.kill(worker.pid);
    let removed = format!(",{}", worker.site.local_dir(2));
    assert!(healthy.work_dir.starts_with(&removed[1..]) && leaked.work_dir.starts_with(&removed[1..]));
    fs::write(worker.site_file(), fs::read_to_string(worker.site_file()).unwrap().replace(&removed, "")).unwrap();
    worker.start_node_manager();
    worker.leak(&leaked);
    outlast_kill_window();
    let report = sandbox.report();
    assert_eq!(
        [report.verdict(healthy.jvm), report.verdict(leaked.jvm)],
        ["running - held", "orphaned session_killed lost"]
    );
    invariants_here::check(sandbox);
}

fn a_second_node_manager_beside_recovered_containers(sandbox: &Sandbox) {
    let mut worker = with_recovery(sandbox);
    let recovered = worker.launch(Job::new(1, 1));
    restart(&mut worker);
    worker.set_rest_mode("kerberos");
    worker.retire_local_dirs();
    outlast_kill_window();
    assert_eq!(sandbox.report().verdict(recovered.jvm), "degraded pid_file_missing unknown");
    invariants_here::check(sandbox);
}

fn the_reason_outlasts_an_interrupted_kill(sandbox: &Sandbox) {
    let mut worker = Worker::new(sandbox);
    let old = worker.launch(Job::new(1, 1).acting("term=block"));
    worker.restart_without_recovery(&[&old]);
    outlast_kill_window();
    let kill = sandbox.yreap_as(Account::ROOT, "kill --orphans --yes").spawn().unwrap();
    wait_until("its session process to end", || !is_alive(old.session));
    sandbox.signal(kill.id() as i32, Signal::INT);
    Run::finish(kill).exits(1);
    assert_eq!(sandbox.report().verdict(old.jvm), "orphaned nodemanager_restarted lost");
}

fn advice_without_an_answer(sandbox: &Sandbox) {
    let worker = Worker::new(sandbox);
    let container = worker.launch(Job::new(1, 1));
    container.delete_pid_file();
    worker.set_rest_mode("kerberos");
    outlast_kill_window();
    for command in ["explain", "kill --yes", "kill --force --dry-run"] {
        let said = sandbox.yreap(&format!("{command} {}", container.jvm)).stdout;
        assert!(!said.contains("Let it finish") && !said.contains("is the way") && !said.contains("as root"), "{said}");
        assert!(said.contains("yarn container -status") || said.contains("has not said that it is over"), "{said}");
    }
}
