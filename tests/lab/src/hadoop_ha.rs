//! Two real ResourceManagers, of which the one that is configured first is the standby.

use std::net::TcpStream;

use crate::hadoop_setup::java;
use crate::process::{Pid, succeed, wait_until};

pub(crate) const ENABLED: (&str, &str) = ("yarn.resourcemanager.ha.enabled", "true");

/// Give these to `Cluster::start`. Failover is by hand, so it needs no ZooKeeper.
pub const SETTINGS: &[(&str, &str)] = &[
    ENABLED,
    ("yarn.resourcemanager.ha.automatic-failover.enabled", "false"),
    ("yarn.resourcemanager.ha.rm-ids", "standby,active"),
    ("yarn.resourcemanager.ha.id", "${lab.rm}"),
    ("yarn.resourcemanager.hostname.standby", "127.0.0.2"),
    ("yarn.resourcemanager.hostname.active", "127.0.0.1"),
];

/// `start_daemon` takes the name of a log and an id. Returns the active one.
pub(crate) fn start(version: &str, start_daemon: impl Fn(&str, &str) -> Pid) -> Pid {
    start_daemon("standby", "standby");
    let active = start_daemon("resourcemanager", "active");
    let is_up = |host: &&str| [8033, 8088].iter().all(|&port| TcpStream::connect((*host, port)).is_ok());
    wait_until("both ResourceManagers", || ["127.0.0.1", "127.0.0.2"].iter().all(is_up));
    succeed(&mut java(
        version,
        "-Dlab.rm=active org.apache.hadoop.yarn.client.cli.RMAdminCLI -transitionToActive active",
    ));
    active
}
