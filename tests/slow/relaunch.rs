//! A real relaunch. It is here because Hadoop 2.6, which also runs the `hadoop` suite, has none.

use lab::Sandbox;
use lab::hadoop::Cluster;
use lab::process::{self, is_alive};
use lab::worker::outlast_kill_window;

use crate::record::check;

lab::cases![the_first_launch_is_superseded];

fn the_first_launch_is_superseded(sandbox: &Sandbox) {
    let mut cluster = Cluster::start(sandbox, &[]);
    let second = cluster.submit_with_retries("if mkdir tried; then sleep 9001 & exit 1; fi; {}");
    let leftover = process::all().find(|stat| stat.comm == "sleep").unwrap().pid;
    outlast_kill_window();
    check(&cluster, "relaunch", &[(leftover, "orphaned superseded lost"), (second.jvm, "running - held")]);
    sandbox.yreap("kill --orphans --yes").exits(0);
    assert!(!is_alive(leftover) && second.is_whole());
}
