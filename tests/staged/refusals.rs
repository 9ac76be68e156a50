//! What `kill` will not do.

use lab::process::{is_alive, shell, stat};
use lab::sandbox::{BIN, YREAP};
use lab::worker::outlast_kill_window;
use lab::yreap::items;
use lab::{Account, Job, Sandbox, Worker};

lab::cases![
    what_is_not_orphaned_needs_force,
    some_things_are_never_signalled,
    it_spares_itself_and_its_ancestors,
    it_needs_a_confirmation,
    an_orphan_that_yarn_may_want_must_be_named,
    limits_for_unattended_use,
    a_pid_reused_after_the_preview,
    a_verdict_that_changes_after_the_preview,
];

fn what_is_not_orphaned_needs_force(sandbox: &Sandbox) {
    let worker = Worker::new(sandbox);
    let [healthy, neighbour] = [1, 2].map(|application| worker.launch(Job::new(application, 1)));
    let orphan = worker.orphan(Job::new(3, 1));
    outlast_kill_window();
    for target in [
        healthy.id.clone(),
        healthy.application.clone(),
        healthy.jvm.to_string(),
        format!("{} {}", orphan.id, healthy.id),
    ] {
        sandbox
            .yreap(&format!("kill --yes {target}"))
            .exits(1)
            .says(&format!("yarn application -kill {}", healthy.application));
    }
    assert!(healthy.is_whole() && is_alive(orphan.jvm));

    sandbox.yreap("kill --orphans --force --yes").exits(0);
    assert!(healthy.is_whole() && !is_alive(orphan.jvm));
    let outcome = sandbox.yreap(&format!("kill --yes --force --json {}", healthy.wrapper)).exits(0).json();
    assert_eq!(items(&outcome["containers"][0]["groups"]), [healthy.session]);
    assert!(healthy.living().is_empty() && neighbour.is_whole() && is_alive(worker.pid));
}

fn some_things_are_never_signalled(sandbox: &Sandbox) {
    let worker = Worker::new(sandbox);
    let bystander = sandbox.start_actor(&mut shell(&format!("exec {BIN}/service"), Account::YARN));
    for (target, why) in [
        ("1".to_owned(), "never signalled"),
        (worker.pid.to_string(), "is a NodeManager"),
        (bystander.to_string(), "not part of any YARN container"),
        (Job::new(7, 7).id, "no processes on this host"),
    ] {
        sandbox.yreap(&format!("kill --yes --force {target}")).exits(1).says(why);
    }
    for target in ["0", "-- -1", "everything"] {
        sandbox.yreap(&format!("kill --yes --force {target}")).exits(3);
    }
    assert!(is_alive(worker.pid) && is_alive(bystander));
}

fn it_spares_itself_and_its_ancestors(sandbox: &Sandbox) {
    let worker = Worker::start(sandbox, lab::Site { account: Account::ROOT, ..lab::Site::default() });
    let job = Job::new(1, 1);
    let inside = format!(
        "until [ -e /run/lab/go ]; do sleep 0.1; done; {YREAP} kill --force --yes {}; echo $? >/run/lab/code; sleep 999",
        job.id
    );
    let container = worker.launch(job.helper("shell", &format!("({{}} & {inside}) &"), ""));
    let ancestor = stat(container.helpers["shell"]).unwrap().ppid;
    // Once the JVM has gone, the session process ends by itself.
    std::fs::write("/run/lab/go", "").unwrap();
    lab::wait_until("the kill to end", || std::fs::read_to_string("/run/lab/code").is_ok_and(|code| code == "0\n"));
    assert!(is_alive(ancestor) && !is_alive(container.jvm) && !is_alive(container.helpers["shell"]));
}

fn it_needs_a_confirmation(sandbox: &Sandbox) {
    let worker = Worker::new(sandbox);
    let orphan = worker.orphan(Job::new(1, 1));
    outlast_kill_window();
    let log = sandbox.system_log();
    sandbox.yreap("kill --orphans").exits(1).says("Add --yes");
    sandbox
        .yreap("kill --orphans --yes --dry-run")
        .exits(0)
        .says(&format!("{} jvm", orphan.jvm))
        .says("nothing was signalled");
    let plan = sandbox.yreap("kill --orphans --dry-run --json").exits(0).json();
    assert_eq!(
        (&plan["changed"], &plan["containers"][0]["processes"][0]["outcome"]),
        (&false.into(), &"planned".into())
    );
    sandbox.yreap("kill --orphans --yes --thread-dump /proc/nowhere").exits(1).says("cannot save thread dumps");
    for (answer, code) in [("\n", 1), ("no\n", 1), ("\x04", 1), ("y\n", 0)] {
        assert!(is_alive(orphan.jvm) && log.take().is_empty());
        let mut terminal = sandbox.terminal(&format!("{YREAP} kill --orphans"), 120, 24);
        terminal.expect("[y/N]");
        terminal.send(answer);
        assert_eq!(terminal.exit_code(), code);
    }
    assert!(!is_alive(orphan.jvm));
}

fn an_orphan_that_yarn_may_want_must_be_named(sandbox: &Sandbox) {
    let worker = Worker::new(sandbox);
    let container = worker.launch(Job::new(1, 1));
    worker.kill_session(&container);
    outlast_kill_window();
    sandbox.yreap("kill --orphans --yes").exits(0).says("name it to end it");
    assert!(is_alive(container.jvm));
    sandbox.yreap(&format!("kill --yes {}", container.application)).exits(0).says("YARN may still want it");
    assert!(!is_alive(container.jvm));
}

fn limits_for_unattended_use(sandbox: &Sandbox) {
    let worker = Worker::new(sandbox);
    let orphans = [1, 2, 3].map(|application| worker.orphan(Job::new(application, 1)));
    let living = || orphans.each_ref().map(|orphan| is_alive(orphan.jvm));
    outlast_kill_window();
    sandbox.yreap("kill --orphans --yes --max 2").exits(1).says("over --max 2");
    sandbox.yreap("kill --orphans --yes --min-age 10m").exits(0).says("broke only");
    assert_eq!(living(), [true; 3]);
    let exclusions = format!("--exclude {} --exclude {}", orphans[0].id, orphans[1].application);
    sandbox.yreap(&format!("kill --orphans --yes --max 1 --min-age 1s {exclusions}")).exits(0);
    assert_eq!(living(), [true, true, false]);
}

fn a_pid_reused_after_the_preview(sandbox: &Sandbox) {
    let worker = Worker::new(sandbox);
    let orphan = worker.orphan(Job::new(1, 1));
    outlast_kill_window();
    let mut terminal = sandbox.terminal(&format!("{YREAP} kill --orphans"), 120, 24);
    terminal.expect("[y/N]");
    sandbox.kill(orphan.jvm);
    for pid in [orphan.session, orphan.jvm] {
        sandbox.daemon_with_pid(pid, &mut shell("exec sleep 999", Account::YARN));
    }
    terminal.press("y\n", "had already exited");
    assert!(terminal.exit_code() == 0 && is_alive(orphan.session) && is_alive(orphan.jvm));
}

fn a_verdict_that_changes_after_the_preview(sandbox: &Sandbox) {
    let worker = Worker::new(sandbox);
    let container = worker.launch(Job::new(1, 1));
    container.delete_pid_file();
    worker.forget(&container);
    outlast_kill_window();
    let mut terminal = sandbox.terminal(&format!("{YREAP} kill --orphans"), 120, 24);
    terminal.expect("[y/N]");
    worker.set_state(&container.id, "RUNNING");
    terminal.press("y\n", "Not signalled: it is now degraded");
    assert!(terminal.exit_code() == 1 && container.is_whole());
}
