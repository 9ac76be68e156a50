//! Processes that are hard to end, and kills that are disturbed.

use std::fs;
use std::time::{Duration, Instant};

use lab::cgroups::CgroupVersion;
use lab::faults::without_pidfd;
use lab::process::{self, Signal, is_alive, shell, stat, wait_until};
use lab::sandbox::YREAP;
use lab::worker::outlast_kill_window;
use lab::yreap::{Run, evidence, items};
use lab::{Account, Executor, Job, Sandbox, Site, Worker};
use serde_json::Value;

lab::cases![
    hooks_get_one_term_and_one_grace_between_them,
    a_stopped_process_gets_its_term,
    a_zombie_leader_with_live_threads,
    a_group_of_zombies_is_gone,
    a_fork_chain_in_the_group,
    a_fork_chain_that_only_its_cgroup_holds,
    a_fork_chain_that_outruns_the_kill,
    a_child_that_escapes_during_the_kill,
    a_kernel_without_pidfd,
    a_pid_and_a_group_reused_during_the_grace,
    a_process_that_kill_cannot_end,
    an_interrupt_during_the_grace,
    a_hang_up_under_nohup,
    a_terminal_dropped_during_a_kill,
    two_kills_at_once,
    every_kill_is_recorded,
    every_group_and_thread_dump_is_recorded,
];

fn outcomes(run: &Run) -> Vec<String> {
    let json = run.json();
    let processes = items(&json["containers"]).iter().flat_map(|entry| items(&entry["processes"]));
    processes.map(|process| process["outcome"].as_str().unwrap().to_owned()).collect()
}

fn start_kill(sandbox: &Sandbox, grace: &str) -> std::process::Child {
    sandbox.yreap_as(Account::ROOT, &format!("kill --orphans --yes --json --grace {grace}")).spawn().unwrap()
}

fn wait_for_term(jvm: lab::Pid) {
    wait_until("TERM to arrive", || stat(jvm).unwrap().num_threads > 1);
}

fn hooks_get_one_term_and_one_grace_between_them(sandbox: &Sandbox) {
    let worker = Worker::new(sandbox);
    worker.orphan(Job::new(1, 1).acting("term=hook:/run/lab/terms"));
    (2..12).for_each(|application| _ = worker.orphan(Job::new(application, 1).acting("term=block")));
    outlast_kill_window();
    let began = Instant::now();
    let run = Run::finish(start_kill(sandbox, "3s")).exits(0);
    assert!((3..15).contains(&began.elapsed().as_secs()), "the grace is neither skipped nor repeated");
    assert_eq!(outcomes(&run), [vec!["terminated"], vec!["killed"; 10]].concat());
    assert_eq!(fs::read_to_string("/run/lab/terms").unwrap(), "1");
}

fn a_stopped_process_gets_its_term(sandbox: &Sandbox) {
    let worker = Worker::new(sandbox);
    let orphan = worker.orphan(Job::new(1, 1).acting("term=hook:/run/lab/terms"));
    sandbox.signal(orphan.jvm, Signal::STOP);
    outlast_kill_window();
    assert!(evidence(sandbox.report().of(orphan.jvm)).contains(&"stopped"));
    assert_eq!(outcomes(&Run::finish(start_kill(sandbox, "20s")).exits(0)), ["terminated"]);
}

fn a_zombie_leader_with_live_threads(sandbox: &Sandbox) {
    let worker = Worker::new(sandbox);
    let orphan = worker.orphan(Job::new(1, 1).acting("term=ignore then=lose-first-thread"));
    outlast_kill_window();
    assert_eq!(stat(orphan.jvm).unwrap().state, 'Z');
    let report = sandbox.report();
    assert_eq!(
        (report.verdict(orphan.jvm).as_str(), &report.of(orphan.jvm)["processes"][0]["command"]),
        ("orphaned session_killed lost", &"java MRAppMaster".into())
    );
    assert_eq!(outcomes(&Run::finish(start_kill(sandbox, "200ms")).exits(0)), ["killed"]);
    assert!(!is_alive(orphan.jvm));
}

fn a_group_of_zombies_is_gone(sandbox: &Sandbox) {
    let worker = Worker::start(sandbox, Site { acting: "-Dlab.subreaper=1", ..Site::default() });
    let orphan = worker.orphan(Job::new(1, 1));
    outlast_kill_window();
    let began = Instant::now();
    assert_eq!(outcomes(&Run::finish(start_kill(sandbox, "60s")).exits(0)), ["terminated"]);
    assert!(stat(orphan.jvm).unwrap().state == 'Z' && began.elapsed() < Duration::from_secs(30));
}

/// The pid counter stands still only when nothing is forking.
fn something_forks() -> bool {
    let last_pid = || fs::read_to_string("/proc/sys/kernel/ns_last_pid").unwrap();
    let before = last_pid();
    std::thread::sleep(Duration::from_millis(300));
    last_pid() != before
}

fn a_fork_chain_in_the_group(sandbox: &Sandbox) {
    let worker = Worker::new(sandbox);
    worker.orphan(Job::new(1, 1).helper("chain", "{} &", "term=ignore then=fork-chain"));
    outlast_kill_window();
    Run::finish(start_kill(sandbox, "1s")).exits(0);
    assert!(!something_forks());
}

/// Returns the kill's exit code, and whether the chain still runs.
fn kill_a_session_chain(sandbox: &Sandbox, version: CgroupVersion) -> (i32, bool) {
    let worker = Worker::start(sandbox, Site::linux_executor());
    let cgroups = sandbox.cgroups(version);
    let job = Job::new(1, 1).under(Executor::Linux).helper("chain", "{} &", "term=ignore then=session-chain");
    worker.orphan(Job { cgroup: Some(cgroups.make(&job.id, Account::YARN)), ..job });
    outlast_kill_window();
    let outcome = (Run::finish(start_kill(sandbox, "1s")).code, something_forks());
    fs::write("/run/lab/stop-forking", "").unwrap();
    outcome
}

fn a_fork_chain_that_only_its_cgroup_holds(sandbox: &Sandbox) {
    assert_eq!(kill_a_session_chain(sandbox, CgroupVersion::V2), (0, false));
}

/// Cgroup v1 has no way to end it at once, so the chain may win. The exit code must then say so.
fn a_fork_chain_that_outruns_the_kill(sandbox: &Sandbox) {
    let (code, is_running) = kill_a_session_chain(sandbox, CgroupVersion::V1);
    assert_eq!(code, i32::from(is_running));
}

fn a_child_that_escapes_during_the_kill(sandbox: &Sandbox) {
    let worker = Worker::new(sandbox);
    worker.orphan(Job::new(1, 1).acting("term=escape"));
    outlast_kill_window();
    let kill = start_kill(sandbox, "1s");
    let escaped = sandbox.next_ready().1;
    assert_eq!(outcomes(&Run::finish(kill).exits(0)), ["terminated", "killed"]);
    assert!(!is_alive(escaped));
}

fn a_kernel_without_pidfd(sandbox: &Sandbox) {
    let worker = Worker::new(sandbox);
    // With no group of its own, each process is signalled singly.
    let orphan =
        worker.orphan(Job::new(1, 1).under(Executor::NoSetsid).acting("term=ignore").helper("child", "{} &", ""));
    outlast_kill_window();
    let run = Run::of(without_pidfd(&mut sandbox.yreap_as(Account::ROOT, "kill --orphans --yes --json --grace 500ms")))
        .exits(0);
    assert_eq!((outcomes(&run), orphan.living()), (vec!["terminated".to_owned(), "killed".to_owned()], vec![]));
}

fn a_pid_and_a_group_reused_during_the_grace(sandbox: &Sandbox) {
    let worker = Worker::new(sandbox);
    for has_pidfd in [true, false] {
        let [replaced, slow] =
            [1, 2].map(|sequence| worker.orphan(Job::new(usize::from(has_pidfd), sequence).acting("term=block")));
        outlast_kill_window();
        let mut command = sandbox.yreap_as(Account::ROOT, "kill --orphans --yes --grace 2s");
        let kill = if has_pidfd { &mut command } else { without_pidfd(&mut command) }.spawn().unwrap();
        [&replaced, &slow].iter().for_each(|orphan| wait_for_term(orphan.jvm));

        // Frozen, so that it never sees the moment when the numbers are free.
        sandbox.signal(kill.id() as i32, Signal::STOP);
        sandbox.kill(replaced.jvm);
        for pid in [replaced.session, replaced.jvm] {
            sandbox.daemon_with_pid(pid, &mut shell("exec sleep 999", Account::YARN));
        }
        sandbox.signal(kill.id() as i32, Signal::CONT);
        Run::finish(kill).exits(0);
        assert!(!is_alive(slow.jvm) && is_alive(replaced.session) && is_alive(replaced.jvm));
    }
}

fn a_process_that_kill_cannot_end(sandbox: &Sandbox) {
    let worker = Worker::new(sandbox);
    let mount = sandbox.folder("stalled");
    let script = format!("(until [ -e /run/lab/go ]; do sleep 0.1; done; exec stat {}/file) & {{}} &", mount.display());
    let orphan = worker.orphan(Job::new(1, 1).helper("other", &script, ""));
    let _device = sandbox.stall_for_good(&mount, || fs::write("/run/lab/go", "").unwrap());
    let stuck = process::all().find(|process| process.comm == "stat").unwrap().pid;
    outlast_kill_window();
    let outcome = Run::finish(start_kill(sandbox, "200ms")).exits(1).says("state D").json();
    let survivors: Vec<&Value> = items(&outcome["containers"][0]["processes"])
        .iter()
        .filter(|it| it["outcome"] == "survived")
        .map(|it| &it["pid"])
        .collect();
    assert_eq!((survivors, orphan.living()), (vec![&stuck.into()], vec![]));
    let report = sandbox.report();
    assert!(
        evidence(report.of(stuck)).contains(&"unkillable")
            && report.of(stuck)["remedy"].as_str().unwrap().contains("reboot")
    );
}

fn an_interrupt_during_the_grace(sandbox: &Sandbox) {
    let worker = Worker::new(sandbox);
    let log = sandbox.system_log();
    let orphan = worker.orphan(Job::new(1, 1).acting("term=block").helper("child", "{} &", ""));
    outlast_kill_window();
    let kill = start_kill(sandbox, "60s");
    wait_for_term(orphan.jvm);
    process::wait_for_exit(orphan.helpers["child"]);
    sandbox.signal(kill.id() as i32, Signal::INT);
    let run = Run::finish(kill).exits(1).says("TERM but no KILL");
    assert_eq!(
        (outcomes(&run), &run.json()["interrupted"]),
        (vec!["terminated".to_owned(), "survived".to_owned()], &true.into())
    );
    assert!(is_alive(orphan.jvm) && log.take()[1].contains("result=interrupted"));
    assert!(evidence(sandbox.report().of(orphan.jvm)).contains(&"stuck_in_shutdown"));
}

fn a_hang_up_under_nohup(sandbox: &Sandbox) {
    let worker = Worker::new(sandbox);
    let orphan = worker.orphan(Job::new(1, 1).acting("term=block"));
    outlast_kill_window();
    let mut nohup = process::command("nohup", Account::ROOT);
    let kill = nohup.args([YREAP, "kill", "--orphans", "--yes", "--grace", "2s"]).spawn().unwrap();
    wait_for_term(orphan.jvm);
    sandbox.signal(kill.id() as i32, Signal::HUP);
    Run::finish(kill).exits(0);
    assert!(!is_alive(orphan.jvm));
}

fn a_terminal_dropped_during_a_kill(sandbox: &Sandbox) {
    let worker = Worker::new(sandbox);
    let orphan = worker.orphan(Job::new(1, 1).acting("term=block"));
    outlast_kill_window();
    let mut terminal = sandbox.ui("");
    terminal.press("x", "y to kill");
    terminal.send("y");
    wait_for_term(orphan.jvm);
    sandbox.signal(terminal.pid(), Signal::HUP);
    assert!(terminal.exit_code() == 1 && is_alive(orphan.jvm));
}

fn two_kills_at_once(sandbox: &Sandbox) {
    let worker = Worker::new(sandbox);
    let neighbour = worker.launch(Job::new(1, 1));
    let orphan = worker.orphan(Job::new(2, 1).acting("term=block"));
    outlast_kill_window();
    let patient = start_kill(sandbox, "60s");
    wait_for_term(orphan.jvm);
    assert_eq!(outcomes(&Run::finish(start_kill(sandbox, "0")).exits(0)), ["killed"]);
    Run::finish(patient).exits(0);
    assert!(!is_alive(orphan.jvm) && neighbour.is_whole());
}

fn every_kill_is_recorded(sandbox: &Sandbox) {
    let worker = Worker::new(sandbox);
    let [first, second] = [1, 2].map(|application| worker.orphan(Job::new(application, 1).acting("term=block")));
    outlast_kill_window();
    sandbox
        .yreap(&format!("kill --yes --grace 0 {}", first.id))
        .exits(0)
        .says("could not be recorded in the system log");

    let log = sandbox.system_log();
    let kill = sandbox
        .yreap_as(Account::ROOT, "kill --orphans --yes --grace 2s")
        .env("SUDO_USER", "on call\nuid=7")
        .spawn()
        .unwrap();
    let common = format!("user=root uid=0 sudo_user=on_call\\nuid_7 container={}", second.id);
    let (tag, group, jvm) = (format!("<29>yreap[{}]:", kill.id()), second.session, second.jvm);
    wait_for_term(jvm);
    let why = "status=orphaned reason=session_killed yarn_control=lost submitter=etl";
    let [line] = &log.take()[..] else { panic!("expected one line") };
    let what = format!("application={} command=java_MRAppMaster rss_bytes=", second.application);
    let numbers =
        line.strip_prefix(&format!("{tag} kill {common} {why} grace_ms=2000 groups={group} pids={jvm} {what}"));
    let (memory, age) = numbers.and_then(|numbers| numbers.split_once(" age_s=")).unwrap_or_else(|| panic!("{line}"));
    assert!(memory.parse::<u64>().unwrap() > 1 << 20 && (2..200).contains(&age.parse::<u64>().unwrap()), "{line}");
    Run::finish(kill).exits(0);
    assert_eq!(log.take(), [format!("{tag} outcome {common} result=ended pids={jvm}:killed")]);
}

fn every_group_and_thread_dump_is_recorded(sandbox: &Sandbox) {
    let worker = Worker::new(sandbox);
    let job = Job::new(1, 1).acting("term=ignore quit=1");
    let orphan = worker.orphan((0..11).fold(job, |job, tag| job.helper(&tag.to_string(), "{} &", "group=own")));
    outlast_kill_window();
    let log = sandbox.system_log();
    sandbox.yreap("kill --orphans --yes --grace 0 --thread-dump /run/lab/dumps").exits(0);
    let lines = log.take();
    let groups = lines[0].split(' ').find_map(|field| field.strip_prefix("groups=")).unwrap();
    assert_eq!(groups.split(',').filter_map(|group| group.parse::<i32>().ok()).count(), 12);
    assert!(lines[1].ends_with(&format!("container={} signal=QUIT pids={}", orphan.id, orphan.jvm)), "{lines:?}");
}
