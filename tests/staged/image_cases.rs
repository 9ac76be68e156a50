//! Docker and runC containers. The staged suite runs these with stand-ins, and the slow suite with the real runtimes.

use std::path::Path;
use std::time::Duration;

use lab::cgroups::Cgroups;
use lab::images::runc_root;
use lab::process::{is_alive, wait_for_exit, wait_until};
use lab::worker::outlast_kill_window;
use lab::yreap::{Run, items, verdict};
use lab::{Account, Container, Executor, Job, Pid, Sandbox, Worker, runtimes};

pub struct Stage<'a> {
    pub sandbox: &'a Sandbox,
    pub cgroups: Cgroups<'a>,
    pub is_real: bool,
}

impl Stage<'_> {
    fn worker(&self) -> Worker<'_> {
        Worker::start(self.sandbox, self.cgroups.site())
    }

    fn job(&self, application: usize, executor: Executor) -> Job {
        Job { has_real_runtime: self.is_real, ..Job::new(application, 1).under(executor) }
    }

    fn job_with_cgroup(&self, application: usize, executor: Executor) -> Job {
        let job = self.job(application, executor);
        Job { cgroup: Some(self.cgroups.make(&job.id, Account::YARN)), ..job }
    }

    fn wait_for_verdict(&self, pid: Pid, expected: &str) {
        wait_until(expected, || self.sandbox.report().verdict(pid) == expected);
    }

    /// Runs the command of each leftover, and returns their kinds.
    fn remove_leftovers(&self) -> Vec<String> {
        let report = self.sandbox.report();
        let leftovers = items(&report.0["leftovers"]);
        leftovers.iter().for_each(|leftover| drop(runtimes::run(leftover["remedy"].as_str().unwrap())));
        assert_eq!(items(&self.sandbox.report().0["leftovers"]).len(), 0);
        leftovers.iter().map(|leftover| leftover["kind"].as_str().unwrap().to_owned()).collect()
    }
}

/// The NodeManager wants it dead and finds no pid file, so the whole chain stays.
pub fn miss_the_kill(worker: &Worker, container: &Container) {
    container.delete_pid_file();
    worker.set_state(&container.id, "KILLING");
}

/// A process's outcome in `kill --json`, followed by the signals that it got.
pub fn signals(run: &Run, pid: Pid) -> String {
    let json = run.json();
    let mut victims = items(&json["containers"]).iter().flat_map(|entry| items(&entry["processes"]));
    let victim = victims.find(|victim| victim["pid"] == pid).unwrap_or_else(|| panic!("{pid} is not in the plan"));
    let words = [&victim["outcome"]].into_iter().chain(items(&victim["signals"]));
    words.map(|word| word.as_str().unwrap()).collect::<Vec<_>>().join(" ")
}

pub fn docker_after_a_clean_exit(stage: &Stage) {
    let (sandbox, worker) = (stage.sandbox, stage.worker());
    let job = stage.job_with_cgroup(1, Executor::Docker);
    let container = worker.launch(Job { prefix: "trap 'exit 0' EXIT;".to_owned(), ..job });
    sandbox.kill(container.jvm);
    wait_for_exit(container.session);
    outlast_kill_window();
    assert_eq!(sandbox.report().verdict(container.wrapper), "stopping - held");
    sandbox.yreap("--report --format nagios").exits(0);
    sandbox.yreap(&format!("kill --yes {}", container.application)).exits(1).says("stopping");

    // A kill of its application comes during the wait, and the NodeManager deletes the files.
    worker.clean_up(&container);
    outlast_kill_window();
    assert_eq!(sandbox.report().verdict(container.wrapper), "stopping - lost");
    sandbox.yreap("kill --orphans --yes").exits(0).says("nothing to end");
    assert!(is_alive(container.wrapper));
}

pub fn docker_with_only_its_mounts_to_show(stage: &Stage) {
    let (sandbox, mut worker) = (stage.sandbox, stage.worker());
    let orphan = worker.launch(stage.job(1, Executor::DockerEntryPoint).acting("term=block"));
    assert_eq!(sandbox.report().verdict(orphan.jvm), "running - held");
    worker.restart_without_recovery(&[&orphan]);
    let healthy = worker.launch(stage.job(2, Executor::DockerEntryPoint));
    stage.wait_for_verdict(orphan.jvm, "orphaned nodemanager_restarted lost");
    assert_eq!(sandbox.report().containers().len(), 2);
    crate::invariants_here::check(sandbox);

    let run = sandbox.yreap("kill --orphans --yes --json --grace 200ms").exits(0);
    assert_eq!([signals(&run, orphan.wrapper), signals(&run, orphan.jvm)], ["already_gone", "killed TERM KILL"]);
    assert!(orphan.living().is_empty() && healthy.is_whole());
    if stage.is_real {
        run.says(&format!("docker rm {}", orphan.id));
        assert_eq!(stage.remove_leftovers(), ["docker_container"]);
        assert_eq!(runtimes::run("docker ps -a --format {{.Names}}").trim(), healthy.id);
    }
}

pub fn docker_without_its_wrapper(stage: &Stage) {
    let (sandbox, worker) = (stage.sandbox, stage.worker());
    let jobs = [stage.job_with_cgroup(1, Executor::Docker), stage.job(2, Executor::DockerEntryPoint)];
    let orphans = jobs.map(|job| worker.launch(job));
    for orphan in &orphans {
        sandbox.kill(orphan.wrapper);
        worker.clean_up(orphan);
    }
    orphans.iter().for_each(|orphan| stage.wait_for_verdict(orphan.jvm, "orphaned wrapper_killed lost"));
    crate::invariants_here::check(sandbox);
    sandbox.yreap("kill --orphans --yes --grace 200ms").exits(0);
    assert!(orphans.iter().all(|orphan| orphan.living().is_empty()));
    assert_eq!(stage.cgroups.of(&orphans[0].id).len(), 0);
}

pub fn runc_unmounts_after_a_kill(stage: &Stage) {
    let (sandbox, worker) = (stage.sandbox, stage.worker());
    let [healthy, orphan] = [1, 2].map(|application| worker.launch(stage.job_with_cgroup(application, Executor::Runc)));
    miss_the_kill(&worker, &orphan);
    stage.wait_for_verdict(orphan.jvm, "orphaned kill_missed lost");
    crate::invariants_here::check(sandbox);
    let run = sandbox.yreap("kill --orphans --yes --json --grace 200ms").exits(0);
    assert_eq!(signals(&run, orphan.wrapper), "already_gone");
    wait_until("the image to be unmounted", || !Path::new(&runc_root(&orphan.id)).exists());
    assert!(orphan.living().is_empty() && stage.cgroups.of(&orphan.id).is_empty());
    assert!(healthy.is_whole() && Path::new(&runc_root(&healthy.id)).join("bin").is_symlink());
}

pub fn runc_without_its_wrapper(stage: &Stage) {
    let (sandbox, worker) = (stage.sandbox, stage.worker());
    let [healthy, orphan] = [1, 2].map(|application| worker.launch(stage.job_with_cgroup(application, Executor::Runc)));
    sandbox.kill(orphan.wrapper);
    worker.clean_up(&orphan);
    stage.wait_for_verdict(orphan.jvm, "orphaned wrapper_killed lost");
    sandbox.yreap("kill --orphans --yes --grace 200ms").exits(0).says(&format!("umount {}", runc_root(&orphan.id)));
    sandbox.yreap("--report --format nagios").exits(0);
    crate::invariants_here::check(sandbox);
    assert_eq!(stage.remove_leftovers(), ["mount"]);
    assert!(healthy.is_whole());
}

/// The helper has the wrapper's arguments and no parent, and tries for 30 seconds while the mount is busy.
pub fn runc_while_it_unmounts(stage: &Stage) {
    let (sandbox, worker) = (stage.sandbox, stage.worker());
    let container = worker.launch(stage.job_with_cgroup(1, Executor::Runc));
    let keeps_it_busy = std::fs::File::open(runc_root(&container.id)).unwrap();
    sandbox.kill(container.session);
    wait_for_exit(container.wrapper);
    worker.set_state(&container.id, "EXITED_WITH_FAILURE");
    outlast_kill_window();
    assert_eq!(sandbox.report().containers().iter().map(verdict).collect::<Vec<_>>(), ["stopping - lost"]);
    sandbox.yreap("kill --orphans --yes").exits(0).says("nothing to end");
    drop(keeps_it_busy);
    wait_until("the image to be unmounted", || !Path::new(&runc_root(&container.id)).exists());
}

pub fn no_container_is_missed_as_the_node_manager_exits(stage: &Stage) {
    let (sandbox, mut worker) = (stage.sandbox, stage.worker());
    let executors = [Executor::Linux, Executor::Docker, Executor::DockerEntryPoint, Executor::Runc];
    let containers: Vec<Container> =
        (1..).zip(executors).map(|(application, it)| worker.launch(stage.job_with_cgroup(application, it))).collect();
    // Each round lets the NodeManager die at another moment of the scan.
    for delay in 0..24 {
        let scan = sandbox.yreap_as(Account::ROOT, "--report").spawn().unwrap();
        std::thread::sleep(Duration::from_millis(delay));
        sandbox.kill(worker.pid);
        let report = Run::finish(scan).report();
        let is_listed = |it: &Container| !["none", "weak"].contains(&report.sign(it.jvm));
        assert!(containers.iter().all(is_listed) || !report.gaps().is_empty());
        assert_eq!(report.0["summary"]["lost"], 0);
        worker.start_node_manager();
    }
}
