//! Ordinary habits of jobs: titles, empty environments, daemons, forwarded variables and shared servers.

use std::fs;

use lab::process::{self, Signal, is_alive, shell, wait_for};
use lab::sandbox::BIN;
use lab::worker::outlast_kill_window;
use lab::yreap::{evidence, items};
use lab::{Account, Job, Pid, Sandbox, Site, Worker};

use crate::invariants_here;

lab::cases![
    a_payload_with_a_title_or_no_environment,
    a_retitled_daemon_after_a_restart,
    a_retitled_sibling_in_another_session,
    a_child_of_a_daemon_that_shows_nothing,
    a_job_that_runs_a_wrapper_of_its_own,
    forwarded_variables_in_a_running_job,
    a_server_that_a_later_job_uses,
    a_service_with_a_jobs_variables,
    a_daemon_that_starts_something_with_a_jobs_variables,
    workers_that_stand_in_a_hanging_mount,
    processes_whose_memory_hangs,
];

/// Shell text for a process that overwrites its environment with a title, as redis and `setproctitle` do.
const RETITLED: &str = r#"perl -e '$0 = "pool: idle"; sleep 900'"#;

fn retitled() -> Vec<Pid> {
    process::all().filter(|it| it.comm.starts_with("pool")).map(|it| it.pid).collect()
}

fn wait_for_retitled() -> Pid {
    wait_for("the title to be set", || retitled().pop())
}

fn end_normally(worker: &Worker, container: &lab::Container) {
    worker.signal_group(container, Signal::KILL);
    worker.clean_up(container);
    outlast_kill_window();
}

fn a_payload_with_a_title_or_no_environment(sandbox: &Sandbox) {
    let worker = Worker::new(sandbox);
    let healthy = worker.launch(Job::new(1, 1).prefixed("env -i"));
    let bare = worker.orphan(Job::new(2, 1).prefixed("env -i"));
    let away = worker.orphan(Job::new(3, 1).prefixed("cd /; env -i"));
    let titled = worker.launch(Job::new(4, 1).prefixed(&format!("{RETITLED} >$LOG_DIRS/stdout 2>&1 &")));
    let perl = wait_for_retitled();
    worker.kill_session(&titled);
    sandbox.kill(titled.jvm);
    worker.clean_up(&titled);
    outlast_kill_window();

    for rest_mode in ["", "kerberos"] {
        worker.set_rest_mode(rest_mode);
        let report = sandbox.report();
        assert_eq!([bare.jvm, perl].map(|pid| report.verdict(pid)), ["orphaned session_killed lost"; 2]);
        assert_eq!([bare.jvm, away.jvm, perl].map(|pid| report.sign(pid)), ["folders"; 3]);
    }
    worker.set_rest_mode("");
    invariants_here::check(sandbox);
    sandbox.yreap("kill --orphans --yes").exits(0);
    assert!([bare.jvm, away.jvm, perl].iter().all(|&pid| !is_alive(pid)) && healthy.is_whole());
}

/// Only its folders name its container, and the new NodeManager has renamed both.
fn a_retitled_daemon_after_a_restart(sandbox: &Sandbox) {
    let mut worker = Worker::new(sandbox);
    let container = worker.launch(Job::new(1, 1).prefixed(&format!("setsid -f {RETITLED} >$LOG_DIRS/stdout 2>&1;")));
    let perl = wait_for_retitled();
    worker.signal_group(&container, Signal::KILL);
    worker.restart_without_recovery(&[&container]);
    outlast_kill_window();
    sandbox.yreap("kill --orphans --yes").exits(0);
    assert!(!is_alive(perl));
}

fn a_retitled_sibling_in_another_session(sandbox: &Sandbox) {
    let worker = Worker::new(sandbox);
    let script = format!("cd /; setsid sh -c {} >/dev/null 2>&1", lab::job::quoted(&format!("{RETITLED} & {{}} &")));
    let container = worker.launch(Job::new(1, 1).helper("sibling", &script, ""));
    let perl = wait_for_retitled();
    assert_eq!(sandbox.report().verdict(perl), "running - held");
    end_normally(&worker, &container);
    assert_eq!(sandbox.report().sign(perl), "session");
    invariants_here::check(sandbox);
    sandbox.yreap("kill --orphans --yes").exits(0);
    assert!(!is_alive(perl) && !is_alive(container.helpers["sibling"]));
}

/// Only the child still names the container, and its parent could be anyone's.
fn a_child_of_a_daemon_that_shows_nothing(sandbox: &Sandbox) {
    let worker = Worker::new(sandbox);
    let daemon = r#"(cd /; setsid -f perl -e '$0 = "pool: idle"; system "{}"' >/dev/null 2>&1)"#;
    let container = worker.launch(Job::new(1, 1).helper("child", daemon, ""));
    end_normally(&worker, &container);
    let report = sandbox.report();
    assert_eq!(report.doubt(container.helpers["child"]), "other_parent");
    sandbox.yreap("--report --format nagios").exits(1);
    invariants_here::check(sandbox);
}

fn a_job_that_runs_a_wrapper_of_its_own(sandbox: &Sandbox) {
    let worker = Worker::new(sandbox);
    let orphans = [(1, "/run/lab/x"), (2, "/run/yarn/disk0"), (3, "$PWD")].map(|(application, local_dir)| {
        let other = Job::new(application + 50, 1);
        let work = format!("{local_dir}/usercache/u/appcache/{}/{}", other.application, other.id);
        let script = format!("{work}/default_container_executor.sh");
        let helper = format!("mkdir -p {work} {local_dir}/nmPrivate; echo '{{}}; true' >{script}; bash {script} &");
        worker.orphan(Job::new(application, 1).helper("below", &helper, ""))
    });
    outlast_kill_window();
    let report = sandbox.report();
    for orphan in &orphans {
        let entry = report.of(orphan.helpers["below"]);
        assert_eq!(
            (entry["id"].as_str(), lab::yreap::verdict(entry)),
            (Some(&*orphan.id), "orphaned session_killed lost".into())
        );
    }
    invariants_here::check(sandbox);
    sandbox.yreap("kill --orphans --yes").exits(0);
    assert!(orphans.iter().all(|orphan| orphan.living().is_empty()));
}

fn forwarded_variables_in_a_running_job(sandbox: &Sandbox) {
    let worker = Worker::new(sandbox);
    let foreign = Job::new(7, 1);
    let (id, all) = (format!("CONTAINER_ID={}", foreign.id), foreign.variables(&worker));
    let away = ">/dev/null 2>&1";
    let job = Job { exports: "export NM_HOST=nm-0; exec >$LOG_DIRS/prelaunch.out".into(), ..Job::new(1, 1) }
        .helper("id", &format!("({id} JVM_PID=31000 setsid {{}} &)"), "")
        .helper("id-away", &format!("(cd /; {id} JVM_PID=31001 setsid {{}} {away} &)"), "")
        .helper("all", &format!("({all} JVM_PID=31002 setsid {{}} &)"), "")
        .helper("all-away", &format!("(cd /; {all} NM_HOST=nm-7 JVM_PID=31003 setsid {{}} {away} &)"), "");
    let container = worker.launch(job);
    outlast_kill_window();
    let report = sandbox.report();
    assert_eq!(["id", "id-away", "all"].map(|tag| report.verdict(container.helpers[tag])), ["running - held"; 3]);
    assert_eq!(report.doubt(container.helpers["all-away"]), "other_node");
    invariants_here::check(sandbox);
    sandbox.yreap("kill --orphans --yes").exits(0).says("nothing to end");
    assert!(container.is_whole());
}

fn a_server_that_a_later_job_uses(sandbox: &Sandbox) {
    let worker = Worker::new(sandbox);
    let serve = "setsid -f bash -c 'until [ -e /run/lab/order ]; do sleep 0.1; done; . /run/lab/order; wait';";
    let first = worker.launch(Job::new(1, 1).prefixed(serve));
    end_normally(&worker, &first);
    let job = Job::new(2, 1);
    let second = worker.launch(job.clone());
    let order = format!(
        "(cd {}; {} JVM_PID={} exec {BIN}/service) &",
        second.work_dir.display(),
        job.variables(&worker),
        second.session
    );
    fs::write("/run/lab/next", order).unwrap();
    fs::rename("/run/lab/next", "/run/lab/order").unwrap();
    let serving = sandbox.next_ready().1;

    let report = sandbox.report();
    let entry = report.of(serving);
    assert_eq!(
        (&entry["id"], items(&entry["in_use_by"])),
        (&first.id.as_str().into(), &[second.id.as_str().into()][..])
    );
    assert!(evidence(entry).contains(&"in_use") && report.0["summary"]["lost"] == 0);
    invariants_here::check(sandbox);
    sandbox.yreap("kill --orphans --yes").exits(0).says(&format!("in use by {}", second.id));
    sandbox.yreap(&format!("kill --dry-run {}", first.id)).exits(0).says(&format!("also used by {}", second.id));
    assert!(is_alive(serving));

    end_normally(&worker, &second);
    sandbox.yreap("kill --orphans --yes").exits(0);
    assert!(!is_alive(serving) && sandbox.report().containers().is_empty());
}

fn a_service_with_a_jobs_variables(sandbox: &Sandbox) {
    let worker = Worker::start(sandbox, Site { from_login: true, ..Site::default() });
    let job = Job::new(1, 1).acting("children=1");
    let orphan = worker.orphan(job.clone());
    let script = format!("exec env {} JVM_PID={} {BIN}/service", job.variables(&worker), orphan.session);
    let service = sandbox.start_actor(&mut shell(&script, Account::YARN));
    outlast_kill_window();
    assert_eq!(sandbox.report().doubt(service), "other_login");
    sandbox.yreap(&format!("explain {}", orphan.id)).says("comes from another login").says("its environment names");
    invariants_here::check(sandbox);
    sandbox.yreap("kill --orphans --yes").exits(0);
    assert!(is_alive(service) && !is_alive(orphan.jvm));
}

/// It shares a session with what it starts, and that must not make it a member.
fn a_daemon_that_starts_something_with_a_jobs_variables(sandbox: &Sandbox) {
    let worker = Worker::new(sandbox);
    let start = format!("env {} JVM_PID=31000 {BIN}/service", Job::new(1, 1).variables(&worker));
    sandbox.daemon(&mut shell(
        &format!("bash -c {} &", lab::job::quoted(&format!("({start} &); {start}; true"))),
        Account::YARN,
    ));
    let started = [(); 2].map(|()| sandbox.next_ready().1);
    let child = started.into_iter().find(|&pid| process::stat(pid).unwrap().ppid != 1).unwrap();
    let daemon = process::stat(child).unwrap().ppid;
    assert_eq!([daemon, child].map(|pid| sandbox.report().sign(pid).to_owned()), ["weak"; 2]);
    invariants_here::check(sandbox);
    sandbox.yreap("kill --orphans --yes").exits(0);
    assert!(is_alive(daemon) && is_alive(child));
}

fn workers_that_stand_in_a_hanging_mount(sandbox: &Sandbox) {
    let worker = Worker::start(sandbox, Site { account: Account::ROOT, ..Site::default() });
    let crowd =
        "until [ -e /run/lab/go ]; do sleep 0.1; done; cd mount; for i in {1..80}; do setsid -f sleep 900; done";
    let busy = worker.launch(Job::new(1, 1).prefixed(&format!("mkdir mount; ({crowd}) &")));
    let _device = sandbox.serve_then_stall(&busy.work_dir.join("mount"), || {
        fs::write("/run/lab/go", "").unwrap();
        lab::wait_until("the workers", || process::all().filter(|it| it.comm == "sleep" && it.ppid == 1).count() == 80);
    });
    let orphan = worker.orphan(Job::new(2, 1));
    outlast_kill_window();
    let report = sandbox.report();
    assert_eq!((report.verdict(orphan.jvm).as_str(), report.gaps()), ("orphaned session_killed lost", vec![]));
    assert_eq!(items(&report.of(busy.jvm)["processes"]).len(), 83);
}

/// A FIFO in the file's place stands in for a held memory lock.
fn processes_whose_memory_hangs(sandbox: &Sandbox) {
    let worker = Worker::new(sandbox);
    let crowd = worker.launch(Job::new(1, 1).prefixed("for i in {1..300}; do setsid -f sleep 900; done;"));
    let [orphan, blocked] = [2, 3].map(|application| worker.orphan(Job::new(application, 1)));
    process::succeed(&mut shell("mkfifo /run/lab/fifo", Account::ROOT));
    let sleepers: Vec<Pid> = process::all().filter(|it| it.comm == "sleep").map(|it| it.pid).collect();
    for pid in sleepers.into_iter().chain([blocked.jvm]) {
        sandbox.bind("/run/lab/fifo", format!("/proc/{pid}/environ"));
    }
    outlast_kill_window();
    let report = sandbox.report();
    assert_eq!(
        (report.verdict(orphan.jvm).as_str(), report.gaps()),
        ("orphaned session_killed lost", vec!["process_blocked"])
    );
    assert_eq!(report.doubt(blocked.jvm), "unreadable");
    sandbox.yreap("kill --orphans --yes").exits(0);
    assert!(!is_alive(orphan.jvm) && is_alive(blocked.jvm) && crowd.is_whole());
}
