//! The small worker that the practice node and the README show.

use crate::job::{Container, Job};
use crate::sandbox::{Account, Sandbox};
use crate::worker::{Site, Worker, outlast_kill_window};

/// Three healthy containers and an orphan whose shutdown hook takes a second. Returns the orphan.
pub fn stage(sandbox: &Sandbox, account: Account) -> Container {
    let worker = Worker::start(sandbox, Site { account, acting: "-Dlab.megabytes=60", ..Site::default() });
    let orphan = worker.orphan(Job::new(2, 1).acting("megabytes=110 cpu=5 listen=40123 term=hook:/run/lab/hook"));
    worker.launch(Job::new(3, 2).acting("megabytes=80 cpu=9"));
    worker.launch(Job::new(3, 3).acting("megabytes=78 cpu=8").prefixed("exec"));
    let executor = Job {
        submitter: "ads".into(),
        main: "org.apache.spark.executor.YarnCoarseGrainedExecutorBackend".into(),
        ..Job::new(4, 2)
    };
    worker.launch(executor.acting("megabytes=95 cpu=3").helper("daemon", "{} &", "group=own megabytes=12"));
    outlast_kill_window();
    orphan
}
