//! What `yreap watch` and its store cost.

use std::fs;
use std::path::Path;
use std::thread::sleep;
use std::time::{Duration, Instant};

use lab::process::stat;
use lab::sandbox::{STORE, YREAP};
use lab::yreap::items;
use lab::{Pid, Sandbox};
use yreap::record::Source;
use yreap::record::store::history::{FILE, LARGEST};
use yreap::scan::RecordSource;

use crate::ui::{cpu_ms, open};
use crate::{commands, median};

/// One periodic scan falls within it.
const MEASURED: Duration = Duration::from_secs(60);

pub fn compare(sandbox: &Sandbox) {
    let (watcher, top) = (sandbox.watcher(), open(sandbox, "top -d 1"));
    sleep(Duration::from_secs(8));
    let before = [watcher.pid, top.pid()].map(cpu_ms);
    sleep(MEASURED);
    let [own, top] =
        [(0, watcher.pid), (1, top.pid())].map(|(at, pid)| (cpu_ms(pid) - before[at]) / MEASURED.as_secs_f64());
    println!("watch, CPU ms per second: yreap {own:.2}, top {top:.1} (ratio {:.3})", own / top);
    println!("watch, resident: {:.1} MiB", resident_mib(watcher.pid));

    let load_ms = |source: &Source| {
        let began = Instant::now();
        assert!(!source.load().lineage.processes.is_empty());
        began.elapsed().as_secs_f64() * 1e3
    };
    let loads = (0..51).map(|_| Source::new(STORE.as_ref())).map(|source| (load_ms(&source), load_ms(&source)));
    let (first, again) = loads.unzip();
    println!("loading the record for a scan: {:.2} ms, and {:.2} ms when unchanged", median(first), median(again));
    assert!(!watcher.log().contains("lost"), "{}", watcher.log());
}

pub fn soak(sandbox: &Sandbox) {
    let watcher = sandbox.watcher();
    for minute in 1..=30 {
        sleep(Duration::from_secs(60));
        if minute == 1 || minute % 5 == 0 {
            println!("minute {minute}: {:.1} MiB resident", resident_mib(watcher.pid));
        }
    }
}

/// Forks on every CPU at once, by turns without and with the watcher.
pub fn forks(sandbox: &Sandbox) {
    let slowdown = |_| {
        let alone = fork_rate(1_000);
        let watcher = sandbox.watcher();
        let watched = fork_rate(1_000);
        watcher.stop();
        100.0 * (alone / watched - 1.0)
    };
    println!("\n## forks\n\nSlowed by {:.1}%", median((0..31).map(slowdown).collect()));

    // Enough to fill each CPU's buffer more than once.
    let watcher = sandbox.watcher();
    let rate = fork_rate(25_000);
    sleep(Duration::from_secs(1));
    assert!(!watcher.log().contains("lost"), "{}", watcher.log());
    watcher.stop();
    println!("No record lost at {rate:.0} forks a second");
}

/// From a daemon's start, with its parent gone, to its being in the store.
pub fn delay(sandbox: &Sandbox) {
    let (worker, _watcher) = (lab::Worker::new(sandbox), sandbox.watcher());
    let delay_ms = |sequence| {
        let container = worker.launch(lab::Job::new(1, sequence).helper("daemon", "setsid -f {}", ""));
        let began = Instant::now();
        lab::watcher::Lineage::knowing(container.helpers["daemon"]);
        began.elapsed().as_secs_f64() * 1e3
    };
    let delays: Vec<f64> = (1..=30).map(delay_ms).collect();
    let slowest = delays.iter().copied().fold(0.0, f64::max);
    println!("A new daemon is in the store after {:.0} ms, at the slowest {slowest:.0} ms", median(delays));
}

/// A fork whose child exits at once, from a process this small, is the least that a fork can cost.
fn fork_rate(forks: usize) -> f64 {
    let (cpus, began) = (std::thread::available_parallelism().unwrap().get(), Instant::now());
    let start = |work: &dyn Fn()| {
        // SAFETY: the child makes only system calls.
        unsafe {
            let pid = libc::fork();
            assert!(pid >= 0);
            if pid == 0 {
                work();
                libc::_exit(0);
            }
            pid
        }
    };
    // SAFETY: a plain system call.
    let wait = |pid: Pid| assert_eq!(unsafe { libc::waitpid(pid, &mut 0, 0) }, pid);
    let forkers: Vec<Pid> = (0..cpus).map(|_| start(&|| (0..forks).for_each(|_| wait(start(&|| {}))))).collect();
    forkers.into_iter().for_each(wait);
    (cpus * forks) as f64 / began.elapsed().as_secs_f64()
}

/// The store is filled with copies of the node's own leaks, and of their kills.
pub fn full_history(sandbox: &Sandbox) {
    lab::process::succeed(&mut sandbox.yreap_as(lab::Account::ROOT, "kill --orphans --yes"));
    let (path, keys) = (Path::new(STORE).join(FILE), sandbox.history()["leaks"].clone());
    let sample = fs::read_to_string(&path).unwrap();
    let prefix = &keys[0]["key"].as_str().unwrap()[..8];
    let copies = (0..LARGEST / sample.len()).map(|number| sample.replace(prefix, &format!("{number:08}")));
    fs::write(&path, copies.collect::<String>()).unwrap();

    let lines = ["--report", "history", "history --json", "history --by user"];
    let round = |_| lines.map(|arguments| commands::run(&format!("{YREAP} {arguments}"), "C.UTF-8").cpu_ms);
    let rounds: Vec<_> = (0..15).map(round).collect();
    println!("A full history of {} leaks:\n", items(&sandbox.history()["leaks"]).len());
    println!("| command | CPU ms | against a report |\n|---|--:|--:|");
    for (index, arguments) in lines.iter().enumerate() {
        let (cpu, ratio) = rounds.iter().map(|round| (round[index], round[index] / round[0])).unzip();
        println!("| `yreap {arguments}` | {:.1} | {:.2} |", median(cpu), median(ratio));
    }
}

fn resident_mib(pid: Pid) -> f64 {
    (stat(pid).unwrap().rss * procfs::page_size()) as f64 / 1048576.0
}
