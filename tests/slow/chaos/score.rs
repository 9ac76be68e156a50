//! Judging the clean-up by the record.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::Path;
use std::time::{Duration, Instant};

use lab::sandbox::STORE;
use lab::yreap::items;
use lab::{Account, Pid, Sandbox};

use super::node::{Ending, Node};
use super::record::{Owner, Started};

/// A NodeManager waits 5 s for a lost pid file before it gives up, and yreap then waits out the kill window.
const TIME_TO_FIND_A_LEAK: Duration = Duration::from_secs(12);
const TIME_TO_MEET_A_NODE_MANAGER: Duration = Duration::from_secs(5);
/// A leak is missed when this many runs that began after those times have all left it alive.
const CHANCES: usize = 3;

/// One run of `yreap kill --orphans`.
pub struct CleanUp {
    began: Instant,
    ended: Instant,
    /// What it said, if it did not succeed.
    failure: Option<String>,
    /// Each with the container and the reason that yreap gave.
    signalled: Vec<(Pid, String)>,
}

impl CleanUp {
    pub fn run(sandbox: &Sandbox) -> CleanUp {
        let began = Instant::now();
        let output = sandbox.yreap_as(Account::ROOT, "kill --orphans --yes --json --grace 1s").output().unwrap();
        let outcome: serde_json::Value =
            serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("the clean-up gave {output:?}"));
        let mut signalled = Vec::new();
        for entry in items(&outcome["containers"]) {
            for process in items(&entry["processes"]).iter().filter(|it| !items(&it["signals"]).is_empty()) {
                let verdict = format!("as {} of {}", entry["reason"], entry["id"]).replace('"', "");
                signalled.push((process["pid"].as_i64().unwrap() as Pid, verdict));
            }
        }
        let failure = (!output.status.success()).then(|| format!("{} {}", outcome["refusals"], outcome["notes"]));
        CleanUp { began, ended: Instant::now(), failure, signalled }
    }
}

/// Processes are known here by their index in the record.
#[derive(Default)]
pub struct Score {
    runs: usize,
    failed_runs: Vec<String>,
    pub leaks_ended: BTreeSet<usize>,
    wrongly_ended: BTreeSet<usize>,
    chances_used: BTreeMap<usize, usize>,
    pub wrong_kills: Vec<String>,
    pub missed_leaks: Vec<String>,
    /// Those that had dropped every tie.
    pub missed_untraceable: Vec<String>,
}

impl Score {
    pub fn add(&mut self, node: &Node, run: &CleanUp) {
        self.runs += 1;
        self.failed_runs.extend(run.failure.clone());
        for (pid, verdict) in &run.signalled {
            // Whatever lives on in a job is on the record, so this is one of YARN's daemons, or a job as it starts.
            let Some(index) = node.record.holder_of(*pid, run.began) else {
                self.wrong_kills.push(format!("pid {pid}, which is not on the record, was signalled {verdict}"));
                continue;
            };
            let process = &node.record.processes[index];
            if needed_until(node, process).is_some_and(|until| until < run.ended) {
                self.leaks_ended.insert(index);
            } else if self.wrongly_ended.insert(index) {
                self.wrong_kills.push(format!("{} was signalled {verdict}", describe(node, process)));
            }
        }
        if run.began > node.steady_since + TIME_TO_MEET_A_NODE_MANAGER {
            self.count_survivors(node, run);
        }
    }

    fn count_survivors(&mut self, node: &Node, run: &CleanUp) {
        for (index, process) in living(node) {
            if !leaked_since(node, process).is_some_and(|since| since + TIME_TO_FIND_A_LEAK < run.began) {
                continue;
            }
            let used = self.chances_used.entry(index).or_default();
            *used += 1;
            if *used == CHANCES {
                let list =
                    if process.has_dropped_every_tie() { &mut self.missed_untraceable } else { &mut self.missed_leaks };
                list.push(format!("{}, with {:?}", describe(node, process), node.settings));
                if !process.has_dropped_every_tie() || Path::new(STORE).join("lineage.json").exists() {
                    node.print_explanation(process.pid);
                }
            }
        }
    }

    /// A signal that yreap did not own up to, as one to a whole group could be, shows as a death that nothing explains.
    pub fn count_deaths(&mut self, node: &Node) {
        for (index, process) in node.record.processes.iter().enumerate() {
            let Some(gone) = process.gone else { continue };
            let was_needed = needed_until(node, process).is_none_or(|until| gone < until);
            if was_needed && self.wrongly_ended.insert(index) {
                self.wrong_kills.push(format!("{} died", describe(node, process)));
            }
        }
    }

    /// Whether every process of every job has either died or been counted as missed.
    pub fn is_settled(&self, node: &Node) -> bool {
        let is_missed = |index| self.chances_used.get(&index).is_some_and(|&used| used >= CHANCES);
        living(node).all(|(index, process)| process.owner == Owner::Bystander || is_missed(index))
    }
}

fn living<'a>(node: &'a Node) -> impl Iterator<Item = (usize, &'a Started)> {
    node.record.processes.iter().enumerate().filter(|(_, process)| process.gone.is_none())
}

/// When the last job that it belongs to or serves ended. `None` while one runs, and for a bystander.
fn needed_until(node: &Node, process: &Started) -> Option<Instant> {
    let Owner::Job(job) = process.owner else { return None };
    if process.role == "server" { leaked_since(node, process) } else { Some(node.jobs[job].ended?.0) }
}

/// While a job's server is in use, the clean-up may leave the rest of that job alone too.
fn leaked_since(node: &Node, process: &Started) -> Option<Instant> {
    let Owner::Job(job) = process.owner else { return None };
    let mut last = node.jobs[job].ended?.0;
    for client in node.jobs.iter().filter(|other| other.uses == Some(job)) {
        last = last.max(client.ended?.0);
    }
    // A worker that a server has started is also the server's child, so the server's job holds it for as long as it runs.
    if let Some(server) = node.jobs[job].uses.filter(|_| process.role == "client") {
        last = last.max(leaked_since(node, node.record.find(server, "server")?)?);
    }
    Some(last)
}

fn describe(node: &Node, process: &Started) -> String {
    let Owner::Job(job) = process.owner else { return format!("bystander {} (pid {})", process.role, process.pid) };
    let ending: Option<Ending> = node.jobs[job].ended.map(|(_, ending)| ending);
    let state = ending.map_or("running".to_owned(), |ending| format!("{ending:?}"));
    format!("{} (pid {}) of job {job} ({state})", process.role, process.pid)
}

impl fmt::Display for Score {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{} clean-up runs", self.runs)?;
        writeln!(f, "{} leaked processes ended", self.leaks_ended.len())?;
        for (what, list) in [
            ("runs that exited 1", &self.failed_runs),
            ("wrong kills", &self.wrong_kills),
            ("missed leaks", &self.missed_leaks),
            ("missed leaks that had dropped every tie", &self.missed_untraceable),
        ] {
            writeln!(f, "{} {what}", list.len())?;
            list.iter().try_for_each(|line| writeln!(f, "    {line}"))?;
        }
        Ok(())
    }
}
