//! The nodes that are measured.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use lab::process::{self, Signal, shell};
use lab::sandbox::BIN;
use lab::{Account, Container, Job, Sandbox, Site, Worker};

#[derive(Clone, Copy)]
pub struct Node {
    pub name: &'static str,
    containers: usize,
    processes: usize,
    threads: usize,
    argument_bytes: usize,
    orphan_percent: usize,
    disks: usize,
    /// The size of each session among the processes that are not YARN's.
    session_size: usize,
    /// How many generations of descendants each JVM has.
    depth: usize,
    /// The NodeManager has been restarted with recovery on.
    recovered: bool,
    /// Ten containers start and end each second.
    churn: bool,
}

const USUAL: Node = Node {
    name: "usual",
    containers: 100,
    processes: 1_000,
    threads: 60,
    argument_bytes: 2_000,
    orphan_percent: 2,
    disks: 4,
    session_size: 5,
    depth: 0,
    recovered: false,
    churn: false,
};

pub const NODES: [Node; 10] = [
    USUAL,
    Node { name: "large", containers: 1_000, processes: 10_000, threads: 8, ..USUAL },
    Node { name: "small", containers: 10, processes: 100, orphan_percent: 10, ..USUAL },
    Node { name: "deep-chains", containers: 10, depth: 90, orphan_percent: 10, ..USUAL },
    Node { name: "many-threads", containers: 10, threads: 2_000, orphan_percent: 10, ..USUAL },
    Node { name: "long-class-paths", argument_bytes: 100_000, ..USUAL },
    Node { name: "all-orphaned", orphan_percent: 100, ..USUAL },
    Node { name: "all-daemons", session_size: 1, ..USUAL },
    Node { name: "recovered", recovered: true, disks: 12, ..USUAL },
    Node { name: "churn", churn: true, ..USUAL },
];

pub fn named(name: &str) -> Node {
    *NODES.iter().find(|node| node.name == name).unwrap_or_else(|| panic!("there is no node named {name}"))
}

impl Node {
    /// Stages it, and calls `measure` with one of its orphans.
    pub fn with(self, sandbox: &Sandbox, measure: impl FnOnce(&Container) + Send) {
        let mut worker =
            Worker::start(sandbox, Site { disks: self.disks, acting: "-Dlab.threads=200", ..Site::default() });
        let orphans: Vec<Container> = (0..self.containers)
            .filter_map(|index| {
                let container = worker.launch(self.job(index));
                (index * self.orphan_percent % 100 < self.orphan_percent)
                    .then(|| worker.leak(&container))
                    .map(|()| container)
            })
            .collect();
        if self.recovered {
            sandbox.kill(worker.pid);
            worker.start_node_manager();
        }
        for _ in 0..self.processes.saturating_sub(process::all().count()) / self.session_size {
            let service = format!("exec {BIN}/service -Dlab.children={}", self.session_size - 1);
            sandbox.start_actor(&mut shell(&service, Account::ROOT));
        }
        std::thread::sleep(Duration::from_secs(4));

        let report = sandbox.yreap_as(Account::ROOT, "--report").output().unwrap().stdout;
        let report: serde_json::Value = serde_json::from_slice(&report).unwrap();
        assert_eq!(
            [&report["summary"]["lost"], &report["summary"]["running"]],
            [orphans.len(), self.containers - orphans.len()]
        );
        println!(
            "\n## {}: {} containers, {} orphaned, {} processes\n",
            self.name,
            self.containers,
            orphans.len(),
            report["coverage"]["processes"]
        );

        let is_done = AtomicBool::new(!self.churn);
        std::thread::scope(|scope| {
            scope.spawn(|| {
                (self.containers..)
                    .take_while(|_| !is_done.load(Relaxed))
                    .for_each(|index| self.come_and_go(&worker, index))
            });
            measure(&orphans[0]);
            is_done.store(true, Relaxed);
        });
    }

    fn job(self, index: usize) -> Job {
        let class_path = "/opt/hadoop/share/lib/a-library-1.0.jar:".repeat(self.argument_bytes / 40);
        let exports: String = (0..80).map(|number| format!("export SETTING_{number}={}\n", "x".repeat(80))).collect();
        let job = Job { options: format!("-cp {class_path}"), exports, ..Job::new(1 + index / 10, 1 + index % 10) };
        job.acting(&format!("threads={} depth={}", self.threads, self.depth))
    }

    fn come_and_go(self, worker: &Worker, index: usize) {
        let container = worker.launch(self.job(index));
        std::thread::sleep(Duration::from_millis(80));
        worker.signal_group(&container, Signal::KILL);
        worker.clean_up(&container);
        std::fs::remove_dir_all(&container.log_dir).unwrap();
    }
}
