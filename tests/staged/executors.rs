//! The order of a kill, and what LinuxContainerExecutor, Docker and runC leave, with stand-ins for the runtimes.

use std::fs;
use std::time::{Duration, Instant};

use lab::cgroups::CgroupVersion;
use lab::process::{Signal, is_alive, shell, stat, wait_for_exit};
use lab::sandbox::YREAP;
use lab::worker::outlast_kill_window;
use lab::yreap::{Run, verdict};
use lab::{Account, Executor, Job, Sandbox, Site, Worker};

use crate::image_cases::{self, Stage, miss_the_kill, signals};

lab::cases![
    a_wrapper_ends_by_itself_and_records_the_exit,
    a_wrapper_that_stays_is_ended_last,
    a_wrapper_whose_payload_was_not_found_is_left,
    a_kill_removes_the_cgroups_of_what_yarn_let_go,
    a_kill_keeps_the_cgroup_that_yarn_still_holds,
    root_is_not_told_to_run_as_root,
    the_wait_for_a_cgroup_is_no_leak,
    a_payload_that_runs_before_its_pid_file,
    docker_after_a_clean_exit,
    docker_with_only_its_mounts_to_show,
    docker_without_its_wrapper,
    runc_unmounts_after_a_kill,
    runc_without_its_wrapper,
    runc_while_it_unmounts,
    no_container_is_missed_as_the_node_manager_exits,
];

fn a_wrapper_ends_by_itself_and_records_the_exit(sandbox: &Sandbox) {
    let worker = Worker::start(sandbox, Site::linux_executor());
    let jobs = [Job::new(1, 1), Job::new(2, 1).under(Executor::Linux)].map(|job| Job { run_as: Account::YARN, ..job });
    let orphans = jobs.map(|job| worker.launch(job.acting("term=block")));
    orphans.iter().for_each(|orphan| miss_the_kill(&worker, orphan));
    let run = sandbox.yreap("kill --orphans --yes --json --grace 200ms").exits(0);
    for orphan in &orphans {
        assert_eq!([signals(&run, orphan.wrapper), signals(&run, orphan.jvm)], ["already_gone", "killed TERM KILL"]);
        assert_eq!(fs::read_to_string(orphan.pid_file.with_extension("pid.exitcode")).unwrap().trim(), "143");
    }
}

fn a_wrapper_that_stays_is_ended_last(sandbox: &Sandbox) {
    let worker = Worker::new(sandbox);
    let orphan = worker.launch(Job::new(1, 1));
    sandbox.signal(orphan.wrapper, Signal::STOP);
    miss_the_kill(&worker, &orphan);
    let began = Instant::now();
    let run = sandbox.yreap("kill --orphans --yes --json --grace 2s").exits(0);
    assert!(began.elapsed() >= Duration::from_secs(5) && orphan.living().is_empty());
    assert_eq!([signals(&run, orphan.wrapper), signals(&run, orphan.jvm)], ["terminated TERM"; 2]);
}

fn a_wrapper_whose_payload_was_not_found_is_left(sandbox: &Sandbox) {
    let mut worker = Worker::start(sandbox, Site::linux_executor());
    let orphan = worker.launch(Job::new(1, 1).under(Executor::DockerEntryPoint));
    // Under a parent that is no known runtime's, its mounts are not read, and nothing else ties it to its container.
    sandbox.kill(stat(orphan.jvm).unwrap().ppid);
    worker.restart_without_recovery(&[&orphan]);
    let run = sandbox.yreap(&format!("kill --force --yes --grace 100ms {}", orphan.id));
    run.exits(1).says(&format!("docker kill {}", orphan.id)).says("Not finished");
    assert!(orphan.is_whole());

    sandbox.kill(orphan.jvm);
    wait_for_exit(orphan.wrapper);
}

fn a_kill_removes_the_cgroups_of_what_yarn_let_go(sandbox: &Sandbox) {
    let [cgroups, other_controller] = [CgroupVersion::V2, CgroupVersion::V1].map(|version| sandbox.cgroups(version));
    let worker = Worker::start(sandbox, cgroups.site());
    let [healthy, orphan] = [1, 2].map(|application| {
        let job = Job::new(application, 1).under(Executor::Linux);
        other_controller.make(&format!("{}/below", job.id), Account::ROOT);
        worker.launch(Job { cgroup: Some(cgroups.make(&job.id, Account::YARN)), ..job })
    });
    worker.leak(&orphan);
    outlast_kill_window();
    sandbox.yreap("kill --orphans --yes --dry-run").exits(0);
    let count = |id| cgroups.of(id).len() + other_controller.of(id).len();
    assert_eq!(count(&orphan.id), 2);
    sandbox.yreap("kill --orphans --yes").exits(0).says("Removed 2 empty cgroups");
    assert_eq!([count(&healthy.id), count(&orphan.id)], [2, 0]);
}

fn a_kill_keeps_the_cgroup_that_yarn_still_holds(sandbox: &Sandbox) {
    let cgroups = sandbox.cgroups(CgroupVersion::V2);
    let worker = Worker::start(sandbox, cgroups.site());
    let [forced, held] = [1, 2].map(|application| {
        let job = Job::new(application, 1).under(Executor::Linux);
        worker.launch(Job { cgroup: Some(cgroups.make(&job.id, Account::YARN)), ..job })
    });
    worker.kill_session(&held);
    lab::wait_until("an orphan", || sandbox.report().verdict(held.jvm) == "orphaned session_killed held");
    sandbox.yreap(&format!("kill --force --yes {} {}", forced.id, held.id)).exits(0);
    assert_eq!([cgroups.of(&forced.id).len(), cgroups.of(&held.id).len()], [1, 1]);
    assert_eq!(sandbox.report().0["leftovers"], serde_json::json!([]));
}

fn root_is_not_told_to_run_as_root(sandbox: &Sandbox) {
    let worker = Worker::new(sandbox);
    let orphan = worker.launch(Job::new(1, 1));
    miss_the_kill(&worker, &orphan);
    let script = format!("exec setpriv --bounding-set -kill {YREAP} kill --orphans --yes --grace 100ms");
    let run = Run::of(&mut shell(&script, Account::ROOT)).exits(1).says("CAP_KILL").says("left to clean up");
    assert!(orphan.is_whole() && !run.stdout.contains("as root"));
}

/// The NodeManager tries to remove the cgroup before it sends TERM, for as long as its timeout and delay say.
fn the_wait_for_a_cgroup_is_no_leak(sandbox: &Sandbox) {
    let cgroups = sandbox.cgroups(CgroupVersion::V1);
    let site = cgroups.site().with("nodemanager.linux-container-executor.cgroups.delete-timeout-ms", "60000");
    let worker = Worker::start(sandbox, site);
    let job = Job::new(1, 1).under(Executor::Linux);
    let container = worker.launch(Job { cgroup: Some(cgroups.make(&job.id, Account::YARN)), ..job });
    std::thread::sleep(Duration::from_millis(80));
    worker.kill_session(&container);
    outlast_kill_window();
    let report = sandbox.report();
    assert_eq!(report.verdict(container.jvm), "stopping - held");
    assert_eq!(report.of(container.jvm)["kill_window_ms"], 2250 + 61_250);
    sandbox.yreap("--report --format nagios").exits(0);
}

fn a_payload_that_runs_before_its_pid_file(sandbox: &Sandbox) {
    let worker = Worker::start(sandbox, Site::linux_executor());
    for (application, executor) in [(1, Executor::Docker), (2, Executor::DockerEntryPoint)] {
        Job { before_pid_file: "sleep 600".to_owned(), ..Job::new(application, 1).under(executor) }.begin(&worker);
    }
    let jvms = [(); 2].map(|()| sandbox.next_ready().1);
    outlast_kill_window();
    let report = sandbox.report();
    assert_eq!(report.containers().iter().map(verdict).collect::<Vec<_>>(), ["running - held"; 2]);
    assert!(jvms.iter().all(|&jvm| is_alive(jvm) && report.sign(jvm) != "weak" && report.sign(jvm) != "none"));
}

fn staged(sandbox: &Sandbox) -> Stage<'_> {
    Stage { sandbox, cgroups: sandbox.cgroups(CgroupVersion::V2), is_real: false }
}

fn docker_after_a_clean_exit(sandbox: &Sandbox) {
    image_cases::docker_after_a_clean_exit(&staged(sandbox));
}

fn docker_with_only_its_mounts_to_show(sandbox: &Sandbox) {
    image_cases::docker_with_only_its_mounts_to_show(&staged(sandbox));
}

fn docker_without_its_wrapper(sandbox: &Sandbox) {
    image_cases::docker_without_its_wrapper(&staged(sandbox));
}

fn runc_unmounts_after_a_kill(sandbox: &Sandbox) {
    image_cases::runc_unmounts_after_a_kill(&staged(sandbox));
}

fn runc_without_its_wrapper(sandbox: &Sandbox) {
    image_cases::runc_without_its_wrapper(&staged(sandbox));
}

fn runc_while_it_unmounts(sandbox: &Sandbox) {
    image_cases::runc_while_it_unmounts(&staged(sandbox));
}

fn no_container_is_missed_as_the_node_manager_exits(sandbox: &Sandbox) {
    image_cases::no_container_is_missed_as_the_node_manager_exits(&staged(sandbox));
}
