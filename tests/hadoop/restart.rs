//! What `check restart` foretells is what a restart of the real NodeManager does.

use std::fs;

use lab::hadoop::{Cluster, ROOT};
use lab::process::{Signal, is_alive, wait_for, wait_for_exit};
use lab::worker::outlast_kill_window;
use lab::yreap::items;
use lab::{Container, Sandbox};

lab::cases![each_fate_comes_true, a_deleted_store_loses_the_containers];

const RECOVERY: &str = "yarn.nodemanager.recovery.enabled";
const SUPERVISED: &str = "yarn.nodemanager.recovery.supervised";

fn set(key: &str, old: bool, new: bool) {
    let file = format!("{ROOT}/conf/yarn-site.xml");
    let [old, new] = [old, new].map(|value| format!("{key}</name><value>{value}"));
    fs::write(&file, fs::read_to_string(&file).unwrap().replace(&old, &new)).unwrap();
}

fn foretell_and_restart(cluster: &mut Cluster, expected: &[(&Container, &str)]) {
    let sandbox = cluster.sandbox;
    // A new JVM on a busy machine can be too slow with its first requests.
    let check = wait_for("an answer", || {
        let check = sandbox.check("restart --json").json();
        items(&check["reasons"]).iter().all(|reason| reason["answer"] != "cannot_tell").then_some(check)
    });
    assert_eq!(check["answer"] == "yes", expected.iter().all(|(_, fate)| *fate == "survives"));
    sandbox.signal(cluster.node_manager, Signal::TERM);
    wait_for_exit(cluster.node_manager);
    cluster.start_node_manager();
    outlast_kill_window();
    for (container, fate) in expected {
        let entry = items(&check["containers"]).iter().find(|entry| entry["id"] == container.id.as_str()).unwrap();
        assert_eq!(entry["fate"], *fate);
        let status = if *fate == "survives" { "running" } else { "orphaned" };
        assert_eq!(is_alive(container.jvm), *fate != "killed");
        if *fate != "killed" {
            wait_for(status, || sandbox.report().verdict(container.jvm).starts_with(status).then_some(()));
        }
    }
}

fn each_fate_comes_true(sandbox: &Sandbox) {
    let mut cluster = Cluster::start(sandbox, &[(RECOVERY, "true"), (SUPERVISED, "true")]);
    let first = cluster.submit("");
    // The running NodeManager is still supervised, and only the next one is not.
    set(SUPERVISED, true, false);
    foretell_and_restart(&mut cluster, &[(&first, "survives")]);

    set(RECOVERY, true, false);
    let needs_no_supervision = ["2.6.", "2.7."].iter().any(|old| cluster.version.starts_with(old));
    foretell_and_restart(&mut cluster, &[(&first, if needs_no_supervision { "leaks" } else { "killed" })]);

    let [whole, without_pid_file] = [(); 2].map(|()| cluster.submit(""));
    without_pid_file.delete_pid_file();
    outlast_kill_window();
    foretell_and_restart(&mut cluster, &[(&whole, "killed"), (&without_pid_file, "leaks")]);
}

fn a_deleted_store_loses_the_containers(sandbox: &Sandbox) {
    let mut cluster = Cluster::start(sandbox, &[(RECOVERY, "true"), (SUPERVISED, "true")]);
    let container = cluster.submit("");
    fs::remove_dir_all(format!("{ROOT}/tmp/yarn-nm-recovery")).unwrap();
    foretell_and_restart(&mut cluster, &[(&container, "leaks")]);
}
