//! What yreap costs beside ps, pgrep, top and htop, on staged nodes. See docs/performance.md.
//!
//! Arguments choose nodes by name, or one of `OTHERS`, `soak` or `watch-soak`. With none, everything but the soaks runs.

mod commands;
mod fleet;
mod nodes;
mod secured;
mod ui;
mod watcher;

use std::path::Path;
use std::time::Instant;

use lab::sandbox::YREAP;
use lab::worker::outlast_kill_window;
use lab::{Job, Sandbox, Worker};

const OTHERS: [&str; 9] =
    ["kill", "relaunches", "secured", "full-log", "fleet", "watch", "watch-calm", "forks", "history"];

fn main() {
    let chosen: Vec<String> =
        std::env::args_os().skip(1).filter_map(|it| it.into_string().ok()).filter(|it| !it.starts_with('-')).collect();
    if let Some(sandbox) = Sandbox::entered() {
        return measure(&sandbox, &chosen[0]);
    }
    assert!(rustix::process::geteuid().is_root(), "the benchmark needs root");
    let all = nodes::NODES.iter().map(|node| node.name).chain(OTHERS).map(str::to_owned);
    for name in if chosen.is_empty() { all.collect() } else { chosen } {
        let status = Sandbox::command(Some(Path::new(env!("CARGO_BIN_EXE_yreap")))).arg(&name).status().unwrap();
        assert!(status.success(), "{name} failed");
    }
}

fn measure(sandbox: &Sandbox, name: &str) {
    match name {
        "kill" => kill_many(sandbox),
        "relaunches" => relaunches(sandbox),
        "secured" => secured::reports(sandbox),
        "full-log" => secured::full_log(sandbox),
        "fleet" => {
            fleet::stream();
            fleet::filter();
        }
        "watch" => nodes::named("churn").with(sandbox, |_| watcher::compare(sandbox)),
        "watch-calm" => nodes::named("usual").with(sandbox, |_| watcher::compare(sandbox)),
        "forks" => {
            watcher::forks(sandbox);
            watcher::delay(sandbox);
        }
        "history" => nodes::named("usual").with(sandbox, |_| watcher::full_history(sandbox)),
        "watch-soak" => nodes::named("churn").with(sandbox, |_| watcher::soak(sandbox)),
        "soak" => nodes::named("churn").with(sandbox, |_| ui::soak(sandbox)),
        _ => nodes::named(name).with(sandbox, |orphan| {
            commands::compare(orphan);
            ui::compare(sandbox);
        }),
    }
}

fn kill_many(sandbox: &Sandbox) {
    let worker = Worker::new(sandbox);
    let orphans: Vec<_> =
        (1..=200).map(|sequence| worker.orphan(Job::new(1, sequence).acting("term=ignore"))).collect();
    outlast_kill_window();
    let began = Instant::now();
    let status = sandbox.yreap_as(lab::Account::ROOT, "kill --orphans --yes --grace 5s").output().unwrap().status;
    assert!(status.success() && orphans.iter().all(|orphan| orphan.living().is_empty()));
    println!("\n## kill\n\n200 orphans that ignore TERM, with a grace of 5 s: {:.2} s", began.elapsed().as_secs_f64());
}

/// A report's cost should grow no faster than the number of launches that share one container id.
fn relaunches(sandbox: &Sandbox) {
    let (worker, mut launched) = (Worker::new(sandbox), 0);
    let [few, many] = [500, 2_000].map(|launches| {
        (std::mem::replace(&mut launched, launches)..launches).for_each(|_| drop(worker.launch(Job::new(1, 1))));
        outlast_kill_window();
        let report = sandbox.yreap_as(lab::Account::ROOT, "--report").output().unwrap().stdout;
        assert_eq!(serde_json::from_slice::<serde_json::Value>(&report).unwrap()["summary"]["containers"], launches);
        median((0..9).map(|_| commands::run(&format!("{YREAP} --report"), "C.UTF-8").cpu_ms).collect())
    });
    println!("\n## relaunches\n\n500 of one id: {few:.0} ms. 2,000: {many:.0} ms, {:.1} times as much", many / few);
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}
