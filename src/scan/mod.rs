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
use crate::collect::guard::Guard;
use crate::collect::proc_dir::ProcDir;
use crate::collect::table::{Parts, Table};
use crate::collect::users::Users;
use crate::facts::{Facts, NodeManager};
use crate::ids::Pid;
use crate::model::forest::Forest;
use crate::model::{self, Watch, claims, membership, node_managers};
use crate::text::human;

const PROC: &str = "/proc";

#[derive(Clone, Debug)]
pub struct Options {
    pub conf_dir: Option<PathBuf>,
    pub timeout: Duration,
    pub checks: Checks,
}

/// Which NodeManagers are checked for answering even when there is nothing to ask them.
#[derive(Clone, Debug)]
pub enum Checks {
    None,
    Only(Vec<Pid>),
    All,
}

impl Checks {
    fn include(&self, pid: Pid) -> bool {
        match self {
            Checks::None => false,
            Checks::Only(pids) => pids.contains(&pid),
            Checks::All => true,
        }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("cannot read {PROC}: {0}")]
pub struct ScanError(#[from] io::Error);

pub struct Scanner {
    options: Options,
    guard: Guard,
    table: Table,
    users: Users,
    answers: questions::Memory,
    watch: Watch,
    facts: Facts,
    watched: FxHashSet<Pid>,
}

impl Scanner {
    pub fn new(options: Options) -> Result<Scanner, ScanError> {
        Ok(Scanner {
            guard: Guard::new(options.timeout),
            options,
            table: Table::open(Path::new(PROC))?,
            users: Users::default(),
            answers: questions::Memory::default(),
            watch: Watch::default(),
            facts: Facts::default(),
            watched: FxHashSet::default(),
        })
    }

    pub fn proc(&self) -> Arc<ProcDir> {
        self.table.proc()
    }

    /// What the last scan read.
    pub fn facts(&self) -> &Facts {
        &self.facts
    }

    /// A quick scan that reuses what the last one read of unchanged processes. Never the ground for a signal.
    pub fn refresh(&mut self) -> Result<Report, ScanError> {
        self.guard.restart(self.options.timeout);
        self.look()
    }

    /// A scan that reuses nothing, and does not wait for undated suspects.
    pub fn rescan(&mut self) -> Result<Report, ScanError> {
        self.facts.processes.clear();
        self.answers = questions::Memory::default();
        self.refresh()
    }

    /// A scan that reuses nothing, and gives undated suspects their second look.
    pub fn scan(&mut self) -> Result<Report, ScanError> {
        let began = Instant::now();
        let mut report = self.rescan()?;
        let Some(due) = self.watch.second_look_due() else { return Ok(report) };
        // By the facts' own clock, or a scan that was held up as it began would look again too soon to decide.
        let pause = Duration::try_from(due.duration_since(Timestamp::now().max(self.facts.now))).unwrap_or_default();
        let look_again = Instant::now() + pause;
        if self.guard.time_left() < pause + began.elapsed() {
            report
                .coverage
                .gaps
                .push(Gap::new(GapCode::Timeout, "there was no time for a second look at a suspect; raise --timeout"));
            report.coverage.complete = false;
            return Ok(report);
        }
        let (proc, mut buffer) = (self.proc(), Vec::new());
        while Instant::now() < look_again
            && self.watch.undecided().iter().any(|&it| !matches!(proc.living(it, &mut buffer), Ok(None)))
        {
            std::thread::sleep(Duration::from_millis(100).min(look_again.saturating_duration_since(Instant::now())));
        }
        self.answers = questions::Memory::default();
        self.look()
    }

    fn look(&mut self) -> Result<Report, ScanError> {
        let previous = std::mem::take(&mut self.facts).processes;
        self.facts = self.table.refresh(previous, &self.watched, &self.guard)?;
        let forest = Forest::new(&self.facts.processes);

        self.read(reading_list::landmarks(&self.facts, &forest));
        self.read(reading_list::surroundings(&self.facts, &forest));
        self.read(reading_list::credentials(&self.facts, &forest));
        self.read_user_names();
        self.read_node_managers(&forest);

        let claims = claims::claims(&self.facts, &forest);
        let homes = local_dirs::read(&mut self.facts, &forest, &claims, &self.table, &self.guard);
        let launches = membership::launches(&self.facts, &forest, &claims, &homes);
        drop((claims, homes));

        self.answers.ask(&mut self.facts, &launches, &self.table, &self.guard, &self.options.checks);
        self.read(reading_list::members(&self.facts, &forest, &launches));
        self.read_user_names();

        self.facts.gaps.extend(self.table.gaps(&self.facts));
        if self.guard.time_left().is_zero() {
            let text = format!("the scan did not finish in {}; raise --timeout", human::seconds(self.options.timeout));
            self.facts.gaps.push(Gap::new(GapCode::Timeout, text));
        }
        let report = model::report(&self.facts, &forest, &launches, &mut self.watch);
        self.watched = reading_list::watched(&self.facts, &report);
        Ok(report)
    }

    fn read(&mut self, wanted: Vec<(usize, Parts)>) {
        self.table.read(&mut self.facts.processes, wanted, &self.guard);
    }

    fn read_user_names(&mut self) {
        self.facts.user_names =
            self.users.names(self.facts.processes.iter().filter_map(|process| process.uid), &self.guard);
    }

    fn read_node_managers(&mut self, forest: &Forest) {
        let found = node_managers::find(&self.facts, forest);
        let requests = found.iter().map(|&index| {
            let process = &self.facts.processes[index];
            config::Request {
                task: self.table.task(index),
                user: process.uid.and_then(|uid| self.facts.user_names.get(&uid)).cloned(),
                in_other_mounts: process.traces().mounts.is_some(),
                conf_dir: self.options.conf_dir.clone(),
            }
        });
        let configs = config::read(self.proc(), requests.collect(), &self.guard);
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
