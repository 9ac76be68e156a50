//! A real NodeManager with Kerberos and HTTPS: healthy, and with a leak that needs a login. Then a search of a full log.

use std::sync::Arc;
use std::time::{Duration, Instant};

use lab::hadoop::Cluster;
use lab::worker::outlast_kill_window;
use lab::{Job, Sandbox, Worker, worker_log};
use yreap::collect::log;
use yreap::collect::proc_dir::ProcDir;
use yreap::collect::timed_reader::TimedReader;
use yreap::facts::{LogEntry, LogEvent};
use yreap::ids::Pid;

use crate::{commands, median};

pub fn reports(sandbox: &Sandbox) {
    let mut cluster = Cluster::start_secured(sandbox, &[]);
    let applications: Vec<_> = (0..10).map(|_| cluster.submit("")).collect();
    let measure = |cluster: &Cluster, title: &str| {
        println!("\n## secured, {title}\n");
        let kdc = cluster.kdc.as_ref().unwrap();
        let before = kdc.requests();
        commands::compare(&applications[0]);
        println!("\nRequests to the KDC in all these runs: {}", kdc.requests() - before);
    };
    measure(&cluster, "10 healthy containers");
    cluster.leak(&applications[0]);
    outlast_kill_window();
    measure(&cluster, "one of them leaked");
}

pub fn full_log(sandbox: &Sandbox) {
    let worker = Worker::new(sandbox);
    let (launched, container) = (jiff::Timestamp::now(), worker.launch(Job::new(1, 1)));
    worker.log_failure(&container);
    let other = Job::new(2, 1).id;
    let usage =
        format!("Memory usage of ProcessTree 4242 for container-id {other}: 1.2 GB of 2 GB physical memory used");
    let block = worker_log::line("containermanager.monitor.ContainersMonitorImpl", &usage).repeat(9)
        + &worker_log::transition_line(&other, "NEW", "SCHEDULED");
    let megabyte = block.repeat((1 << 20) / block.len());
    (0..256).for_each(|_| worker.append_to_log(&megabyte));

    let proc = Arc::new(ProcDir::open("/proc".as_ref()).unwrap());
    let search_ms = |memory: &log::Memory| {
        let (id, began) = (container.id.parse().unwrap(), Instant::now());
        let (task, launches) = (Pid(worker.pid).into(), [(id, launched)].into());
        let request = log::Request { task, in_other_mounts: false, launches, memory: memory.clone() };
        let logs = log::read(proc.clone(), vec![request], &TimedReader::new(Duration::from_secs(10))).remove(0);
        let is_exit = |entry: &LogEntry| entry.event == LogEvent::ExitCode(137);
        assert!(logs.unwrap()[&id].entries.iter().any(is_exit), "the search ran out of time");
        began.elapsed().as_secs_f64() * 1e3
    };
    let memory = log::Memory::default();
    search_ms(&memory);
    let first = median((0..5).map(|_| search_ms(&log::Memory::default())).collect());
    let again = |_| {
        worker.append_to_log(&block);
        search_ms(&memory)
    };
    let again = median((0..15).map(again).collect());
    println!(
        "\n## full-log\n\nA launch 256 MiB back in a cached log: {first:.0} ms. After 10 more lines: {again:.2} ms"
    );
}
