//! Names, queues and limits from the real ResourceManager and NodeManager.

use std::fs;
use std::os::unix::fs::{PermissionsExt, chown};

use lab::hadoop::{Cluster, ROOT, home};
use lab::kerberos::export_certificate;
use lab::process::{Signal, wait_for};
use lab::worker::{outlast_kill_window, site_xml};
use lab::yreap::Run;
use lab::{Account, Container, Sandbox};
use serde_json::{Value, json};

lab::cases![with_the_port_open_and_then_down, only_a_trusted_certificate_gets_a_login];

/// A new JVM on a busy machine takes longer over its first requests than the second that it is given.
fn explained(sandbox: &Sandbox, container: &Container, variables: &[(&str, &str)]) -> Value {
    wait_for("the name and the allocations", || {
        let host = explain(sandbox, container, variables);
        let is_whole = host["containers"][0]["queue"].is_string() && host["memory"]["yarn_allocated_bytes"].is_u64();
        is_whole.then_some(host)
    })
}

fn explain(sandbox: &Sandbox, container: &Container, variables: &[(&str, &str)]) -> Value {
    let mut command = sandbox.yreap_as(Account::ROOT, &format!("explain --json {}", container.id));
    Run::of(command.envs(variables.iter().copied())).exits(0).json()["targets"][0]["hosts"][0].take()
}

fn assert_is_the_running_sleeper(host: &Value, allocated_bytes: u64) {
    let (entry, memory) = (&host["containers"][0], &host["memory"]);
    assert!(entry["queue"].as_str().unwrap().ends_with("default"));
    // A master that never registers leaves its application ACCEPTED.
    assert_eq!(
        json!([entry["application_name"], entry["application_state"], entry["limit_bytes"]]),
        json!(["sleeper", "ACCEPTED", 256 << 20])
    );
    assert_eq!(
        json!([memory["yarn_capacity_bytes"], memory["yarn_allocated_bytes"]]),
        json!([16u64 << 30, allocated_bytes])
    );
}

fn with_the_port_open_and_then_down(sandbox: &Sandbox) {
    let mut cluster = Cluster::start(sandbox, &[("yarn.nodemanager.address", "127.0.0.1:0")]);
    let master = cluster.submit("");
    assert_is_the_running_sleeper(&explained(sandbox, &master, &[]), 256 << 20);

    // On another port the new NodeManager is another node, so the ResourceManager still counts the master.
    sandbox.kill(cluster.node_manager);
    cluster.start_node_manager();
    outlast_kill_window();
    assert_is_the_running_sleeper(&explained(sandbox, &master, &[]), 0);

    cluster.kill_application(&master);
    wait_for("the last state", || (sandbox.report().of(master.jvm)["application_state"] == "KILLED").then_some(()));
    let verdict = sandbox.report().verdict(master.jvm);
    assert!(verdict.starts_with("orphaned"));
    for signal in [Signal::STOP, Signal::KILL] {
        sandbox.signal(cluster.resource_manager, signal);
        let report = sandbox.report();
        assert_eq!((&report.verdict(master.jvm), report.gaps()), (&verdict, vec![]));
        assert!(report.of(master.jvm)["application_name"].is_null());
    }
}

fn only_a_trusted_certificate_gets_a_login(sandbox: &Sandbox) {
    let mut cluster =
        Cluster::start_secured(sandbox, &[("yarn.resourcemanager.webapp.https.address", "localhost:8090")]);
    let master = cluster.submit("");
    let (pem, store) = (format!("{ROOT}/web.pem"), format!("{ROOT}/trust.p12"));
    let password = export_certificate(&home(&cluster.version).join("jdk"), &pem, &store);
    assert_is_the_running_sleeper(&explained(sandbox, &master, &[("SSL_CERT_FILE", &pem)]), 256 << 20);

    // The NodeManager's list takes one login, and a ResourceManager that is trusted takes another.
    let kdc = cluster.kdc.as_ref().unwrap();
    let attempt = |variables: &[(&str, &str)]| {
        let before = kdc.requests();
        (explain(sandbox, &master, variables)["containers"][0]["queue"].is_string(), kdc.requests() - before)
    };
    let (_, two_logins) = wait_for("a warm answer", || Some(attempt(&[("SSL_CERT_FILE", &pem)])).filter(|it| it.0));
    let is_refused = || matches!(attempt(&[]), (false, requests) if requests < two_logins);
    assert!(is_refused());

    let settings = [("ssl.client.truststore.location", store.as_str()), ("ssl.client.truststore.password", password)];
    fs::write(format!("{ROOT}/conf/ssl-client.xml"), site_xml(&settings)).unwrap();
    fs::set_permissions(&store, fs::Permissions::from_mode(0o600)).unwrap();
    assert!(is_refused(), "the store was read with root's rights");
    chown(&store, Some(Account::YARN.uid), None).unwrap();
    assert_is_the_running_sleeper(&explained(sandbox, &master, &[]), 256 << 20);
}
