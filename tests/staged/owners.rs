//! Who is asked whose job a container is, and how often, with stand-ins for the ResourceManagers.

use lab::process::{is_alive, wait_for, wait_until};
use lab::resource_manager::{Behaviour, ResourceManager};
use lab::worker::outlast_kill_window;
use lab::{Container, Job, Sandbox, Site, Worker};
use serde_json::{Value, json};

lab::cases![
    only_trouble_is_asked_about,
    a_standby_leads_only_to_configured_addresses,
    the_screen_and_the_record_get_names
];

fn owner(entry: &Value) -> Value {
    json!([entry["application_name"], entry["queue"], entry["application_state"]])
}

/// On a busy machine an answer can miss the second that it is given.
fn named(sandbox: &Sandbox, container: &Container) -> Value {
    wait_for("the name", || Some(owner(sandbox.report().of(container.jvm))).filter(|it| it[0].is_string()))
}

fn only_trouble_is_asked_about(sandbox: &Sandbox) {
    let (worker, manager) = (Worker::new(sandbox), ResourceManager::start(8088));
    let healthy = worker.launch(Job::new(1, 1));
    manager.add(&healthy, "dedupe", "batch", "RUNNING");
    let report = sandbox.report();
    assert_eq!(owner(report.of(healthy.jvm)), json!([null, null, null]));
    assert_eq!((manager.take_requests(), worker.requests()), (vec![], vec![]));

    let orphans = [1, 2].map(|sequence| worker.orphan(Job::new(2, sequence)));
    manager.add(&orphans[0], &format!("\x1b[2J\n{}", "x".repeat(5000)), "adhoc", "FAILED");
    outlast_kill_window();
    let local = sandbox.yreap("--report --local-only").report();
    sandbox.yreap("--report --format nagios").exits(2);
    assert_eq!((owner(local.of(orphans[0].jvm)), manager.take_requests()), (json!([null, null, null]), vec![]));

    let report = sandbox.report();
    assert_eq!(manager.take_requests(), [orphans[0].application.as_str()]);
    let memory = &report.0["memory"];
    assert_eq!(json!([memory["yarn_capacity_bytes"], memory["yarn_allocated_bytes"]]), json!([8u64 << 30, 1 << 30]));
    assert_eq!(report.of(healthy.jvm)["limit_bytes"], 1 << 30);
    let name = format!("\\u{{1b}}[2J\\n{}...", "x".repeat(195));
    assert_eq!(named(sandbox, &orphans[1]), json!([name, "adhoc", "FAILED"]));
    sandbox.yreap("kill --orphans --dry-run").exits(0).says("queue adhoc");
    manager.take_requests();
    sandbox.yreap(&format!("explain {}", healthy.id)).exits(0).says("dedupe (RUNNING)");
    assert_eq!(manager.take_requests(), [healthy.application.as_str()]);

    manager.behave(Behaviour::Frozen);
    let report = sandbox.report();
    assert_eq!((report.verdict(orphans[0].jvm).as_str(), report.gaps()), ("orphaned session_killed lost", vec![]));
    sandbox.yreap("kill --orphans --yes").exits(0);
    assert!(!is_alive(orphans[0].jvm) && healthy.is_whole());
}

fn a_standby_leads_only_to_configured_addresses(sandbox: &Sandbox) {
    let mut site =
        Site::default().with("resourcemanager.ha.enabled", "true").with("resourcemanager.ha.rm-ids", "a,b,c");
    for (id, port) in [("a", 9001), ("b", 9002), ("c", 9003)] {
        site = site.with(&format!("resourcemanager.webapp.address.{id}"), &format!("127.0.0.1:{port}"));
    }
    let worker = Worker::start(sandbox, site);
    let [first, second, third, stranger] = [9001, 9002, 9003, 9004].map(ResourceManager::start);
    let orphan = worker.orphan(Job::new(1, 1));
    third.add(&orphan, "true name", "batch", "KILLED");
    stranger.add(&orphan, "false name", "batch", "KILLED");
    outlast_kill_window();
    for (one, other) in [
        (Behaviour::Standby(9003), Behaviour::Frozen),
        (Behaviour::Standby(9004), Behaviour::Standby(9004)),
        (Behaviour::Frozen, Behaviour::Frozen),
    ] {
        first.behave(one);
        second.behave(other);
        assert_eq!(named(sandbox, &orphan)[0], "true name");
    }
    assert_eq!(stranger.take_requests(), [""; 0]);
}

fn the_screen_and_the_record_get_names(sandbox: &Sandbox) {
    let (worker, manager) = (Worker::new(sandbox), ResourceManager::start(8088));
    let [healthy, doomed] = [1, 2].map(|application| worker.launch(Job::new(application, 1)));
    manager.add(&healthy, "dedupe", "batch", "RUNNING");
    manager.add(&doomed, "revenue", "adhoc", "RUNNING");
    let mut terminal = sandbox.terminal(&format!("exec {}", lab::sandbox::YREAP), 132, 40);
    terminal.expect("dedupe");
    outlast_kill_window();
    assert_eq!(manager.take_requests().len(), 2);
    terminal.send("q");
    assert_eq!(terminal.exit_code(), 0);

    let _watcher = sandbox.watcher();
    worker.leak(&doomed);
    wait_until("the leak's name", || sandbox.history()["leaks"][0]["application_name"] == "revenue");
    manager.behave(Behaviour::Frozen);
    assert_eq!(owner(sandbox.report().of(doomed.jvm)), json!(["revenue", "adhoc", null]));
}
