//! What the watcher records under a real NodeManager.

use lab::Sandbox;
use lab::hadoop::Cluster;
use lab::process::{self, wait_for, wait_until};
use lab::sandbox::BIN;
use lab::watcher::Lineage;
use lab::yreap::items;

lab::cases![lineage_signals_and_history];

fn lineage_signals_and_history(sandbox: &Sandbox) {
    let _watcher = sandbox.watcher();
    let mut cluster = Cluster::start(sandbox, &[]);
    let daemon = format!("(cd /; env -i /usr/bin/setsid -f {BIN}/service </dev/null >/dev/null 2>&1)");
    let first_signal_to = |pid| wait_for("a signal", || Lineage::read().signals_to(pid).first().copied().cloned());

    let killed = cluster.submit_script(&format!("{daemon}; {{}}"), "register");
    let escaped = sandbox.next_ready().1;
    let lineage = Lineage::knowing(escaped);
    assert_eq!(lineage.ancestry(escaped), format!("launch {}", killed.id));
    let launch = lineage.launch(escaped);
    assert_eq!(
        [&launch["node_manager"][0], &launch["wrapper"]["pid"], &launch["session"]["pid"]],
        [cluster.node_manager, killed.wrapper, killed.session]
    );
    cluster.kill_application(&killed);
    let by_yarn = first_signal_to(killed.session);
    assert_eq!([&by_yarn["signal"], &by_yarn["source"]], ["TERM", "yarn"]);

    let leaked = cluster.submit("register");
    cluster.leak(&leaked);
    let by_hand = first_signal_to(leaked.session);
    assert_eq!([&by_hand["signal"], &by_hand["source"], &by_hand["user"]], ["KILL", "other", "root"]);
    wait_until("the leak", || items(&sandbox.history()["leaks"]).iter().any(|leak| leak["id"] == leaked.id.as_str()));

    // This container does nothing but start its daemon.
    cluster.order(&format!("submit {daemon}"));
    let left = sandbox.next_ready().1;
    assert!(Lineage::knowing(left).ancestry(left).starts_with("launch ") && process::is_alive(leaked.jvm));
}
