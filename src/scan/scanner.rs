//! Scans of this host, one after another.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use rustc_hash::FxHashSet;

use super::contact::{self, Contact};
use super::host_reader::HostReader;
use super::impact::Impact;
use super::owners::{Interest, Owners};
use crate::assessment::{self, Gap, GapCode, Report, Role, Status};
use crate::collect::proc_dir::ProcDir;
use crate::facts::{Facts, LivenessChecks, Recorded};
use crate::ids::{Identity, LaunchKey, Pid};
use crate::model::SuspectTimer;
use crate::text::human;

const PROC: &str = "/proc";

#[derive(Clone, Debug)]
pub struct Options {
    pub conf_dir: Option<PathBuf>,
    pub timeout: Duration,
    pub checks: LivenessChecks,
    /// Contact nothing but this host's NodeManagers.
    pub local_only: bool,
    pub record: Option<Arc<dyn RecordSource>>,
}

/// Where a scan gets what the watcher and earlier kills wrote down.
pub trait RecordSource: std::fmt::Debug + Send + Sync {
    /// It neither fails nor waits for long: what cannot be read is left out.
    fn load(&self) -> Arc<Recorded>;

    /// The store's folder, where a kill adds to the record.
    fn folder(&self) -> &Path;
}

#[derive(Debug, thiserror::Error)]
#[error("cannot read {PROC}: {0}")]
pub struct ScanError(#[from] io::Error);

pub struct Scanner {
    options: Options,
    reader: HostReader,
    timer: SuspectTimer,
    impact: Option<Impact>,
    owners: Owners,
    facts: Facts,
    /// The processes whose `stat` the next scan must read again.
    watched: FxHashSet<Pid>,
    proven: BTreeMap<Identity, LaunchKey>,
}

impl Scanner {
    pub fn new(options: Options) -> Result<Scanner, ScanError> {
        let reader = HostReader::open(Path::new(PROC), options.timeout, options.conf_dir.clone(), options.local_only)?;
        Ok(Scanner {
            impact: Some(Impact::new(reader.table.proc())),
            owners: Owners::default(),
            reader,
            options,
            timer: SuspectTimer::default(),
            facts: Facts::default(),
            watched: FxHashSet::default(),
            proven: BTreeMap::new(),
        })
    }

    /// Shares what is known of applications with other scanners.
    pub fn with_owners(self, owners: Owners) -> Scanner {
        Scanner { owners, ..self }
    }

    /// Leaves out the memory balance and what containers hold, for a caller that shows neither.
    pub fn without_impact(self) -> Scanner {
        Scanner { impact: None, ..self }
    }

    pub fn proc(&self) -> Arc<ProcDir> {
        self.reader.table.proc()
    }

    pub fn options(&self) -> &Options {
        &self.options
    }

    /// What the last scan read.
    pub fn facts(&self) -> &Facts {
        &self.facts
    }

    /// Tells later scans of members that an earlier one proved. A kill ends the parents that tied some of them.
    pub fn remember(&mut self, members: impl Iterator<Item = (Identity, LaunchKey)>) {
        self.proven.extend(members);
    }

    /// A quick scan that reuses what the last one read of unchanged processes. Never the ground for a signal.
    pub fn scan_cached(&mut self) -> Result<Report, ScanError> {
        self.reader.timed.restart(self.options.timeout);
        self.run_pass()
    }

    /// A scan that reuses nothing, and does not wait for undated suspects.
    pub fn scan_fresh(&mut self) -> Result<Report, ScanError> {
        self.facts.processes.clear();
        self.reader.answers.forget();
        self.scan_cached()
    }

    /// A scan that reuses nothing, and gives undated suspects their second look.
    pub fn scan_and_recheck(&mut self) -> Result<Report, ScanError> {
        /// On a busy host, each look can meet yet another container in pieces.
        const MOST_LOOKS: usize = 5;
        /// A later pass skips whatever stalled the first.
        const LONGEST_LATER_PASS: Duration = Duration::from_secs(1);
        let began = Instant::now();
        let mut report = self.scan_fresh()?;
        let (time_for_a_pass, mut next_look) = (began.elapsed().min(LONGEST_LATER_PASS), self.timer.second_look_due());
        for _ in 1..MOST_LOOKS {
            let Some(due) = next_look else { break };
            // By the facts' own clock, or a scan that was held up as it began would look again too soon to decide.
            let pause =
                Duration::try_from(due.duration_since(Timestamp::now().max(self.facts.now))).unwrap_or_default();
            if self.reader.timed.time_left() < pause + time_for_a_pass {
                add_timeout(&mut report, "there was no time for a second look at a suspect");
                break;
            }
            self.wait_for_suspects(pause);
            self.reader.answers.forget();
            report = self.run_pass()?;
            next_look = self.timer.quick_second_look_due();
        }
        Ok(report)
    }

    /// Returns early once they have all exited.
    fn wait_for_suspects(&self, pause: Duration) {
        let (proc, mut buffer, until) = (self.proc(), Vec::new(), Instant::now() + pause);
        while Instant::now() < until
            && self.timer.undecided().iter().any(|&it| !matches!(proc.living(it, &mut buffer), Ok(None)))
        {
            std::thread::sleep(Duration::from_millis(100).min(until.saturating_duration_since(Instant::now())));
        }
    }

    /// Starts asking whose jobs the last scan found, and does not wait. Later scans have the answers.
    pub fn ask_about_owners(&self, report: &Report, interest: Interest) {
        self.owners.ask(&self.proc(), report, self.contacts(report), interest);
    }

    /// Asks whose jobs the last scan found, and waits up to a second for the answers.
    pub fn add_owners(&self, report: &mut Report, interest: Interest) {
        self.ask_about_owners(report, interest);
        self.owners.wait(self.time_left());
        self.owners.add_to(report);
    }

    pub(super) fn contacts(&self, report: &Report) -> Vec<Contact> {
        contact::all(report, &self.facts, &self.reader.table, &self.reader.answers, self.options.conf_dir.as_deref())
    }

    /// What the last scan has left of its timeout.
    pub(super) fn time_left(&self) -> Duration {
        self.reader.timed.time_left()
    }

    /// The last scan's facts, with all else that any rule could ask for. Tests replay them.
    pub fn read_everything(&mut self) -> Facts {
        let mut facts = self.facts.clone();
        self.reader.timed.restart(self.options.timeout);
        self.reader.read_everything(&mut facts);
        facts
    }

    fn run_pass(&mut self) -> Result<Report, ScanError> {
        let previous = std::mem::take(&mut self.facts).processes;
        let listed = self.reader.list_processes(previous, &self.watched)?;
        // After the process table, so that the record has had the longest time to learn of those processes.
        let recorded = self.options.record.as_ref().map(|record| record.load()).unwrap_or_default();
        self.facts = Facts { recorded, checks: self.options.checks.clone(), proven: self.proven.clone(), ..listed };
        let mut report = super::assess(&mut self.facts, &mut self.reader, &mut self.timer);
        if self.reader.timed.time_left().is_zero() {
            add_timeout(&mut report, &format!("the scan did not finish in {}", human::seconds(self.options.timeout)));
        }
        if let Some(impact) = &mut self.impact {
            impact.add_to(&mut report, &self.facts.processes, self.reader.timed.time_left());
        }
        self.owners.add_to(&mut report);
        self.watched = worth_watching(&report, self.reader.table.turn());
        Ok(report)
    }
}

fn add_timeout(report: &mut Report, what: &str) {
    report.coverage.gaps.push(Gap::new(GapCode::Timeout, format!("{what}; raise --timeout")));
    report.coverage.complete = false;
}

/// `turn` counts the scans.
fn worth_watching(report: &Report, turn: u32) -> FxHashSet<Pid> {
    /// A healthy container can have hundreds of helpers that sleep. Each is read once in this many scans.
    const SLEEPERS_TURN: u32 = 5;
    let members = report.containers.iter().flat_map(|container| {
        let main = container.main_process().map(|process| process.pid);
        let is_due = move |it: &&assessment::Process| match it.role {
            _ if container.status != Status::Running || it.usage.cpu_percent != Some(0.0) || main == Some(it.pid) => {
                true
            }
            // A healthy chain's shells only wait. When one dies, its child is read for having lost its parent.
            Role::Wrapper | Role::Session => false,
            _ => (it.pid.0 as u32).wrapping_add(turn).is_multiple_of(SLEEPERS_TURN),
        };
        container.processes.iter().filter(is_due).map(|process| process.pid)
    });
    let others = report.node_managers.iter().map(|it| it.pid).chain(report.localizers.iter().map(|it| it.pid));
    members.chain(others).collect()
}
