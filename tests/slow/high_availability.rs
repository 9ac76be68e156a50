//! Whose job a container is, on a real cluster with a standby ResourceManager and a filtered list of containers.

use std::io::Write;
use std::net::TcpStream;

use lab::hadoop::Cluster;
use lab::process::wait_for;
use lab::{Sandbox, hadoop_ha};
use serde_json::json;

lab::cases![the_standby_is_passed_for_the_active_one];

fn the_standby_is_passed_for_the_active_one(sandbox: &Sandbox) {
    let filtered = [("yarn.acl.enable", "true"), ("yarn.webapp.filter-entity-list-by-user", "true")];
    let mut cluster = Cluster::start(sandbox, &[hadoop_ha::SETTINGS, &filtered].concat());
    let master = cluster.submit("");
    let mut standby = TcpStream::connect("127.0.0.2:8088").unwrap();
    write!(standby, "GET /ws/v1/cluster/apps/{} HTTP/1.0\r\n\r\n", master.application).unwrap();
    let reply = std::io::read_to_string(standby).unwrap();
    println!("{reply}");
    assert!(reply.starts_with("HTTP/1.1 307") && reply.contains("Location: "));

    let told = wait_for("the name and the allocations", || {
        let explained = sandbox.yreap(&format!("explain --json {}", master.id)).json();
        let host = &explained["targets"][0]["hosts"][0];
        let container = &host["containers"][0];
        let told = [&container["application_name"], &container["limit_bytes"], &host["memory"]["yarn_allocated_bytes"]];
        // Hadoop renews its metrics every ten seconds.
        told.iter().all(|&value| !value.is_null() && value != 0).then(|| json!(told))
    });
    // The NodeManager's metric rounds up to a whole gibibyte.
    assert_eq!(told, json!(["sleeper", 256 << 20, 1 << 30]));
}
