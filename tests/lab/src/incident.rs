//! The small worker that the practice node and the README show.

use std::fs;
use std::net::TcpListener;

use crate::job::{Container, Job};
use crate::process::Signal;
use crate::resource_manager::ResourceManager;
use crate::sandbox::{Account, Sandbox, open_to_all};
use crate::worker::{Site, Worker, outlast_kill_window};

/// Returns the larger of its two orphans.
pub fn stage(sandbox: &Sandbox, account: Account) -> Container {
    let worker = Worker::start(sandbox, Site { account, acting: "-Dlab.megabytes=60", ..Site::default() });
    fs::create_dir("/run/data").unwrap();
    open_to_all("/run/data");
    // A database for the orphan to be connected to, for as long as this program runs.
    std::mem::forget(TcpListener::bind("127.0.0.1:5432").unwrap());

    // Its session process was killed by hand, and its logs have been aggregated. Its shutdown hook takes a second.
    let harm = "write=/run/data/orders.csv lock=/run/data/orders.lock connect=5432 listen=40123 deleted=20";
    let orphan = worker.orphan(Job::new(2, 1).acting("megabytes=210 cpu=5 term=hook:/run/lab/hook").acting(harm));
    fs::remove_dir_all(&orphan.log_dir).unwrap();

    // YARN's TERM met a hook that blocks, and its KILL never came. The workers share their 60 MiB.
    let stuck = executor(7, 4).acting("megabytes=50 term=block quit=dump");
    let stuck = worker.launch(stuck.helper("daemon", "{} &", "group=own megabytes=60 forks=4"));
    worker.signal_group(&stuck, Signal::TERM);
    worker.clean_up(&stuck);

    let dedupe = worker.launch(Job::new(3, 2).acting("megabytes=80 cpu=9"));
    worker.launch(Job::new(3, 3).acting("megabytes=78 cpu=8").prefixed("exec"));
    let sessions =
        worker.launch(executor(4, 2).acting("megabytes=95 cpu=3").helper("daemon", "{} &", "group=own megabytes=12"));

    // At Hadoop's default address, and for as long as this program runs.
    let resource_manager = ResourceManager::start(8088);
    resource_manager.add(&orphan, "revenue-hourly", "batch", "FAILED");
    resource_manager.add(&stuck, "clicks-ingest", "streaming", "KILLED");
    resource_manager.add(&dedupe, "nightly-dedupe", "batch", "RUNNING");
    resource_manager.add(&sessions, "ad-sessions", "adhoc", "RUNNING");
    outlast_kill_window();
    orphan
}

fn executor(application: usize, sequence: usize) -> Job {
    Job {
        submitter: "ads".into(),
        main: "org.apache.spark.executor.YarnCoarseGrainedExecutorBackend".into(),
        ..Job::new(application, sequence)
    }
}
