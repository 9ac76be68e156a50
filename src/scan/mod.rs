//! One scan of this host: `collect` reads, and after each step `model` says what else is worth reading.

mod local_dirs;
mod questions;
mod reading_list;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use rustc_hash::FxHashSet;

use crate::assessment::{Gap, GapCode, Report};
use crate::collect::config;
use crate::collect::proc_dir::ProcDir;
use crate::collect::process_table::{Parts, ProcessTable};
use crate::collect::timed_reader::TimedReader;
use crate::collect::users::Users;
use crate::facts::{Facts, NodeManager, Recorded};
use crate::ids::Pid;
use crate::model::process_tree::ProcessTree;
use crate::model::{self, SuspectTimer, claims, membership, node_managers};
use crate::text::human;

const PROC: &str = "/proc";

#[derive(Clone, Debug)]
pub struct Options {
    pub conf_dir: Option<PathBuf>,
    pub timeout: Duration,
    pub checks: LivenessChecks,
    pub record: Option<Arc<dyn RecordSource>>,
}

/// Where a scan gets what the watcher and earlier kills wrote down.
pub trait RecordSource: std::fmt::Debug + Send + Sync {
    /// It neither fails nor waits for long: what cannot be read is left out.
    fn load(&self) -> Arc<Recorded>;

    /// The store's folder, where a kill adds to the record.
    fn folder(&self) -> &Path;
}

/// Which NodeManagers are checked for answering even when there is nothing to ask them.
#[derive(Clone, Debug)]
pub enum LivenessChecks {
    None,
    Only(Vec<Pid>),
    All,
}

impl LivenessChecks {
    fn include(&self, pid: Pid) -> bool {
        match self {
            LivenessChecks::None => false,
            LivenessChecks::Only(pids) => pids.contains(&pid),
            LivenessChecks::All => true,
        }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("cannot read {PROC}: {0}")]
pub struct ScanError(#[from] io::Error);

pub struct Scanner {
    options: Options,
    timed: TimedReader,
    table: ProcessTable,
    users: Users,
    answers: questions::Memory,
    timer: SuspectTimer,
    facts: Facts,
    watched: FxHashSet<Pid>,
}

impl Scanner {
    pub fn new(options: Options) -> Result<Scanner, ScanError> {
        Ok(Scanner {
            timed: TimedReader::new(options.timeout),
            options,
            table: ProcessTable::open(Path::new(PROC))?,
            users: Users::default(),
            answers: questions::Memory::default(),
            timer: SuspectTimer::default(),
            facts: Facts::default(),
            watched: FxHashSet::default(),
        })
    }

    pub fn proc(&self) -> Arc<ProcDir> {
        self.table.proc()
    }

    pub fn options(&self) -> &Options {
        &self.options
    }

    /// What the last scan read.
    pub fn facts(&self) -> &Facts {
        &self.facts
    }

    /// A quick scan that reuses what the last one read of unchanged processes. Never the ground for a signal.
    pub fn scan_cached(&mut self) -> Result<Report, ScanError> {
        self.timed.restart(self.options.timeout);
        self.run_pass()
    }

    /// A scan that reuses nothing, and does not wait for undated suspects.
    pub fn scan_fresh(&mut self) -> Result<Report, ScanError> {
        self.facts.processes.clear();
        self.answers = questions::Memory::default();
        self.scan_cached()
    }

    /// A scan that reuses nothing, and gives undated suspects their second look.
    pub fn scan_and_recheck(&mut self) -> Result<Report, ScanError> {
        let began = Instant::now();
        let mut report = self.scan_fresh()?;
        let Some(due) = self.timer.second_look_due() else { return Ok(report) };
        // By the facts' own clock, or a scan that was held up as it began would look again too soon to decide.
        let pause = Duration::try_from(due.duration_since(Timestamp::now().max(self.facts.now))).unwrap_or_default();
        let look_again = Instant::now() + pause;
        if self.timed.time_left() < pause + began.elapsed() {
            report
                .coverage
                .gaps
                .push(Gap::new(GapCode::Timeout, "there was no time for a second look at a suspect; raise --timeout"));
            report.coverage.complete = false;
            return Ok(report);
        }
        let (proc, mut buffer) = (self.proc(), Vec::new());
        while Instant::now() < look_again
            && self.timer.undecided().iter().any(|&it| !matches!(proc.living(it, &mut buffer), Ok(None)))
        {
            std::thread::sleep(Duration::from_millis(100).min(look_again.saturating_duration_since(Instant::now())));
        }
        self.answers = questions::Memory::default();
        self.run_pass()
    }

    fn run_pass(&mut self) -> Result<Report, ScanError> {
        let previous = std::mem::take(&mut self.facts).processes;
        self.facts = self.table.refresh(previous, &self.watched, &self.timed)?;
        // After the process table, so that the record has had the longest time to learn of those processes.
        self.facts.recorded = self.options.record.as_ref().map(|record| record.load()).unwrap_or_default();
        let tree = ProcessTree::new(&self.facts.processes);

        self.read(reading_list::landmarks(&self.facts, &tree));
        self.read(reading_list::surroundings(&self.facts, &tree));
        self.read(reading_list::credentials(&self.facts, &tree));
        self.read_user_names();
        self.read_node_managers(&tree);

        let claims = claims::claims(&self.facts, &tree);
        let contexts = local_dirs::read(&mut self.facts, &tree, &claims, &self.table, &self.timed);
        let launches = membership::launches(&self.facts, &tree, &claims, &contexts);
        drop((claims, contexts));

        self.answers.ask(&mut self.facts, &launches, &self.table, &self.timed, &self.options.checks);
        self.read(reading_list::members(&self.facts, &tree, &launches));
        self.read_user_names();

        self.facts.gaps.extend(self.table.gaps(&self.facts));
        if self.timed.time_left().is_zero() {
            let text = format!("the scan did not finish in {}; raise --timeout", human::seconds(self.options.timeout));
            self.facts.gaps.push(Gap::new(GapCode::Timeout, text));
        }
        let report = model::report(&self.facts, &tree, &launches, &mut self.timer);
        self.watched = reading_list::watched(&self.facts, &report);
        Ok(report)
    }

    fn read(&mut self, wanted: Vec<(usize, Parts)>) {
        self.table.read(&mut self.facts.processes, wanted, &self.timed);
    }

    fn read_user_names(&mut self) {
        self.facts.user_names =
            self.users.names(self.facts.processes.iter().filter_map(|process| process.uid), &self.timed);
    }

    fn read_node_managers(&mut self, tree: &ProcessTree) {
        let found = node_managers::find(&self.facts, tree);
        let requests = found.iter().map(|&index| {
            let process = &self.facts.processes[index];
            config::Request {
                task: self.table.task(index),
                user: process.uid.and_then(|uid| self.facts.user_names.get(&uid)).cloned(),
                in_other_mounts: process.traces().mounts.is_some(),
                conf_dir: self.options.conf_dir.clone(),
            }
        });
        let configs = config::read(self.proc(), requests.collect(), &self.timed);
        for (index, config) in found.into_iter().zip(configs) {
            let pid = self.facts.processes[index].pid;
            if let Err(problem) = &config {
                self.facts.gaps.push(Gap::new(
                    GapCode::ConfigUnreadable,
                    format!("the configuration of NodeManager {pid}: {problem}"),
                ));
            }
            self.facts.node_managers.push(NodeManager { pid, config: config.ok(), ..NodeManager::default() });
        }
    }
}
