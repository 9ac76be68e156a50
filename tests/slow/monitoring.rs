//! Real monitoring tools on a staged leak, and real normal kills under constant checks.

use std::fs;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use lab::hadoop::Cluster;
use lab::process::{shell, succeed, wait_until};
use lab::sandbox::{CACHE, YREAP};
use lab::worker::outlast_kill_window;
use lab::{Account, Job, Sandbox, Worker};

use crate::in_repository;

lab::cases![
    the_alert_fires_and_clears,
    promtool_accepts_the_metrics_and_the_rules,
    five_hundred_checks_during_normal_kills
];

fn the_alert_fires_and_clears(sandbox: &Sandbox) {
    let worker = Worker::new(sandbox);
    worker.launch(Job::new(1, 1));
    worker.orphan(Job::new(2, 1));
    let folder = sandbox.folder("prometheus");
    fs::copy(in_repository("packaging/prometheus/alerts.yml"), folder.join("alerts.yml")).unwrap();
    let configuration = "global: {scrape_interval: 1s, evaluation_interval: 1s}\nrule_files: [alerts.yml]\n\
                         scrape_configs: [{job_name: node, static_configs: [{targets: ['127.0.0.1:9100']}]}]\n";
    fs::write(folder.join("prometheus.yml"), configuration).unwrap();
    let bin = format!("{CACHE}/debs/usr/bin");
    for (account, script) in [
        (
            Account::ROOT,
            format!("umask 077; while sleep 1; do {YREAP} --report --format prometheus --output yreap.prom; done"),
        ),
        (
            Account::NOBODY,
            format!(
                "{bin}/prometheus-node-exporter --web.listen-address=127.0.0.1:9100 --collector.disable-defaults --collector.textfile --collector.textfile.directory=."
            ),
        ),
        (
            Account::NOBODY,
            format!(
                "{bin}/prometheus --web.listen-address=127.0.0.1:9090 --config.file=prometheus.yml --storage.tsdb.path=data"
            ),
        ),
    ] {
        sandbox.daemon(shell(&script, account).current_dir(&folder));
    }

    let alerts = || -> Option<Vec<String>> {
        let reply = shell("curl -sf http://127.0.0.1:9090/api/v1/alerts", Account::NOBODY).output().unwrap().stdout;
        let reply: serde_json::Value = serde_json::from_slice(&reply).ok()?;
        Some(
            reply["data"]["alerts"]
                .as_array()?
                .iter()
                .map(|alert| format!("{} {}", alert["labels"]["alertname"], alert["state"]).replace('"', ""))
                .collect(),
        )
    };
    wait_until("the alert to be pending", || alerts().is_some_and(|alerts| alerts == ["YarnContainerLeak pending"]));
    std::thread::sleep(Duration::from_secs(170));
    wait_until("the alert to fire", || alerts().unwrap() == ["YarnContainerLeak firing"]);
    sandbox.yreap("kill --orphans --yes").exits(0);
    wait_until("the alert to clear", || alerts().unwrap().is_empty());
}

fn promtool_accepts_the_metrics_and_the_rules(sandbox: &Sandbox) {
    let worker = Worker::new(sandbox);
    worker.orphan(Job::new(1, 1).prefixed("cd /;"));
    outlast_kill_window();
    sandbox.yreap("--report --output /run/lab/one.json").exits(0);
    fs::write("/run/lab/other.json", fs::read_to_string("/run/lab/one.json").unwrap().replace("nm-0", r#"a\"\\\n"#))
        .unwrap();
    let promtool = format!("{CACHE}/debs/usr/bin/promtool");
    for (arguments, expected) in [
        ("", "age_seconds NaN"),
        ("--from /run/lab/one.json /run/lab/other.json", "host="),
        ("--from /nowhere", "scan_success 0"),
    ] {
        fs::write("/run/lab/metrics", sandbox.yreap(&format!("--format prometheus {arguments}")).says(expected).stdout)
            .unwrap();
        succeed(&mut shell(&format!("{promtool} check metrics </run/lab/metrics"), Account::ROOT));
    }
    succeed(
        shell(&format!("{promtool} test rules alerts.test.yml"), Account::ROOT)
            .current_dir(in_repository("packaging/prometheus")),
    );
}

fn five_hundred_checks_during_normal_kills(sandbox: &Sandbox) {
    let mut cluster = Cluster::start(sandbox, &[]);
    let is_done = AtomicBool::new(false);
    let (lines, kills) = std::thread::scope(|scope| {
        let churn = scope.spawn(|| {
            let mut applications = std::collections::VecDeque::new();
            let parts = ["blocked-hook", "", "slow-hook"].into_iter().cycle().take_while(|_| !is_done.load(Relaxed));
            let kills = parts.filter_map(|parts| {
                applications.push_back(cluster.submit(parts));
                (applications.len() > 2).then(|| cluster.kill_application(&applications.pop_front().unwrap()))
            });
            kills.count()
        });
        let check = |_| {
            std::thread::sleep(Duration::from_millis(100));
            String::from_utf8(sandbox.yreap_as(Account::ROOT, "--report --format nagios").output().unwrap().stdout)
                .unwrap()
        };
        let lines: Vec<String> = (0..500).map(check).collect();
        is_done.store(true, Relaxed);
        (lines, churn.join().unwrap())
    });
    let mid_kill = lines.iter().filter(|line| !line.contains("stopping=0")).count();
    println!("{kills} kills; {mid_kill} of the 500 checks met a container in the middle of one");
    assert_eq!(lines.iter().filter(|line| !line.starts_with("YREAP OK")).collect::<Vec<_>>(), Vec::<&String>::new());
    assert!(kills >= 10 && mid_kill >= 5);
}
