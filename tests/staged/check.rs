//! `yreap check` under a stand-in NodeManager.

use std::fs;

use lab::cgroups::CgroupVersion;
use lab::sandbox::open_to_all;
use lab::worker::outlast_kill_window;
use lab::yreap::{Run, items};
use lab::{Account, Container, Job, Sandbox, Site, Worker};

lab::cases![empty_needs_nothing_left_and_a_whole_scan, files_that_changed_since_the_start, the_units_kill_mode];

fn recovering() -> Site {
    let site = Site::default().with("nodemanager.recovery.enabled", "true");
    site.with("nodemanager.recovery.supervised", "true").with("nodemanager.address", "0.0.0.0:8041")
}

/// The answer, and then the container's fate.
fn restart(sandbox: &Sandbox, container: &Container) -> String {
    let run = sandbox.check("restart --json");
    let check = run.json();
    run.exits(i32::from(check["answer"] != "yes"));
    let entry = items(&check["containers"]).iter().find(|entry| entry["id"] == container.id.as_str()).unwrap();
    format!("{} {}", check["answer"].as_str().unwrap(), entry["fate"].as_str().unwrap())
}

fn empty_needs_nothing_left_and_a_whole_scan(sandbox: &Sandbox) {
    sandbox.check("restart").exits(1).says("No NodeManager is running");
    let worker = Worker::new(sandbox);
    sandbox.check("empty").exits(0).says("Yes");
    sandbox.check("restart").exits(0).says("Recovery is off").says("no container to lose");
    Run::of(&mut sandbox.yreap_as(Account::STRANGER, "check empty")).exits(1).says("Cannot tell");
    sandbox.check("empty --from /dev/null").exits(3);

    let orphan = worker.orphan(Job::new(1, 1));
    outlast_kill_window();
    sandbox.check("empty").exits(1).says("not empty").says(&orphan.id);
    assert_eq!(restart(sandbox, &orphan), "yes already_orphaned");
    sandbox.yreap("kill --orphans --yes").exits(0);
    assert_eq!(sandbox.check("empty --json").exits(0).json()["answer"], "yes");
}

fn files_that_changed_since_the_start(sandbox: &Sandbox) {
    let worker = Worker::start(sandbox, recovering());
    let container = worker.launch(Job::new(1, 1));
    assert_eq!(restart(sandbox, &container), "yes survives");
    let site = fs::read_to_string(worker.site_file()).unwrap();
    for (old, new, expected) in [
        ("supervised</name><value>true", "supervised</name><value>false", "yes survives"),
        ("enabled</name><value>true", "enabled</name><value>false", "no leaks"),
        ("/recovery<", "/moved<", "no leaks"),
        (":8041", ":0", "no leaks"),
        (":8041", ":8049", "no leaks"),
    ] {
        fs::write(worker.site_file(), site.replace(old, new)).unwrap();
        assert_eq!(restart(sandbox, &container), expected, "{new}");
    }
    // As a cleaner of /tmp does, where the store is by default.
    fs::write(worker.site_file(), site).unwrap();
    fs::remove_file(worker.recovery_store().join("CURRENT")).unwrap();
    assert_eq!(restart(sandbox, &container), "no leaks");
    worker.set_rest_mode("no-conf");
    assert_eq!(restart(sandbox, &container), "cannot_tell unknown");
}

/// systemd's own answers are checked in the slow suite.
fn the_units_kill_mode(sandbox: &Sandbox) {
    let cgroups = sandbox.cgroups(CgroupVersion::V2);
    let worker = Worker::start(sandbox, recovering());
    let outside = worker.launch(Job::new(1, 1));
    fs::write(cgroups.make("nm.service", Account::ROOT).join("cgroup.procs"), worker.pid.to_string()).unwrap();
    let inside = worker.launch(Job::new(2, 1));
    let systemctl = sandbox.folder("systemd").join("systemctl");
    fs::write(&systemctl, "").unwrap();
    open_to_all(&systemctl);
    sandbox.bind(&systemctl, "/usr/bin/systemctl");
    for (script, expected) in [
        ("printf 'KillMode=process\\nLoadState=loaded\\n'", "yes survives"),
        ("printf 'KillMode=mixed\\nLoadState=loaded\\n'", "no killed"),
        ("printf 'KillMode=control-group\\nLoadState=not-found\\n'", "cannot_tell unknown"),
        ("exec sleep 600", "cannot_tell unknown"),
    ] {
        fs::write(&systemctl, format!("#!/bin/sh\n{script}\n")).unwrap();
        assert_eq!(restart(sandbox, &inside), expected);
        assert!(restart(sandbox, &outside).ends_with("survives"));
    }
}
