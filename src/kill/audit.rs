//! The record of each kill and refusal, in the system log and the history: who, what and why, then what came of it.

use std::time::Duration;

use super::plan::{Entry, Plan};
use super::recording;
use super::system_log::{SystemLog, value};
use crate::assessment::Report;
use crate::assessment::history::{Kill, KillResult, Refusal};
use crate::ids::Pgid;
use crate::text::Text;
use crate::{record, scan};

/// Log daemons cut messages at a few kilobytes.
const PIDS_PER_MESSAGE: usize = 40;
const CONTAINERS_PER_MESSAGE: usize = 20;

pub struct Audit(SystemLog);

impl Audit {
    pub fn open() -> Audit {
        Audit(SystemLog::open())
    }

    /// `report` is the scan that the entry was last checked against.
    pub fn before(&mut self, entry: &Entry, report: &Report, grace: Duration) {
        let reason = entry.reason.map(|reason| format!(" reason={reason}")).unwrap_or_default();
        let submitter = value(entry.user.as_deref().unwrap_or("?"));
        let why = format!("status={}{reason} yarn_control={} submitter={submitter}", entry.status, entry.yarn_control);
        let what = description(entry, report);
        // Each group is logged beside its members, so that no number of them makes a message too long.
        for victims in entry.processes.chunks(PIDS_PER_MESSAGE) {
            let is_here = |group: &&Pgid| victims.iter().any(|victim| victim.pgid == **group);
            let (groups, pids) = (joined(entry.groups.iter().filter(is_here)), joined(victims.iter().map(|it| it.pid)));
            let how = format!("grace_ms={} groups={groups} pids={pids}", grace.as_millis());
            self.0.log("kill", &format!("container={} {why} {how} {what}", entry.id));
        }
    }

    /// Records the outcome, and adds a note to the plan for each place where that failed.
    pub fn conclude(mut self, plan: &mut Plan, before: &Report, options: &scan::Options) {
        let mut kills = Vec::new();
        for entry in plan.containers.iter().filter(|entry| entry.withheld.is_none()) {
            let result = self.after(entry, plan.interrupted);
            let was_signalled = entry.processes.iter().any(|victim| !victim.signals.is_empty());
            let (at, by) = (record::now(), self.0.operator.clone());
            let kill = Kill { at, id: entry.id, leak: None, status: entry.status, result, by };
            kills.extend(entry.find_in(before).filter(|_| was_signalled).map(|container| (container.clone(), kill)));
        }
        let unwritten = recording::write(options, before, move |update| {
            kills.iter().for_each(|(container, kill)| update.killed(container, kill.clone()))
        });
        plan.notes.extend(self.0.failure());
        plan.notes.extend(unwritten.filter(|note| !plan.notes.contains(note)));
    }

    fn after(&mut self, entry: &Entry, interrupted: bool) -> KillResult {
        let result = match (entry.is_gone(), interrupted) {
            (true, _) => KillResult::Ended,
            (false, true) => KillResult::Interrupted,
            (false, false) => KillResult::Survivors,
        };
        for victims in entry.processes.chunks(PIDS_PER_MESSAGE) {
            let outcomes = joined(victims.iter().map(|victim| format!("{}:{}", victim.pid, victim.outcome)));
            self.0.log("outcome", &format!("container={} result={result} pids={outcomes}", entry.id));
        }
        result
    }
}

/// Returns what to tell the operator if the history could not be written.
pub fn record_refusal(options: &scan::Options, report: &Report, plan: &Plan) -> Option<Text> {
    const MOST_IN_HISTORY: usize = 200;
    let mut log = SystemLog::open();
    let why = Text::clipped(&plan.refusals.iter().map(|it| &**it).collect::<Vec<_>>().join(" "), 400).replace('"', "'");
    let mut lists: Vec<String> = plan.refused.chunks(CONTAINERS_PER_MESSAGE).map(|ids| joined(ids.iter())).collect();
    lists.resize(lists.len().max(1), String::new());
    for list in lists {
        log.log("refusal", &format!("count={} containers={list} why=\"{why}\"", plan.refused.len()));
    }
    let refusal = Refusal {
        at: record::now(),
        reasons: plan.refusals.iter().take(MOST_IN_HISTORY).cloned().collect(),
        containers: plan.refused.iter().take(MOST_IN_HISTORY).copied().collect(),
        by: log.operator,
    };
    recording::write(options, report, move |update| update.refused(refusal.clone()))
}

/// What was lost, for someone who has only the log. The age is the time since it broke.
fn description(entry: &Entry, report: &Report) -> String {
    let container = entry.find_in(report);
    let name = container.and_then(|it| it.application_name.as_deref()).map(|name| format!(" name={}", value(name)));
    let command = value(container.and_then(|it| it.main_process()).map_or("?", |process| &process.command));
    let age = entry.live.broken_for.map(|age| format!(" age_s={}", age.as_secs()));
    let (application, memory) = (entry.application_id, entry.rss_bytes);
    format!(
        "application={application}{} command={command} rss_bytes={memory}{}",
        name.unwrap_or_default(),
        age.unwrap_or_default()
    )
}

fn joined<T: ToString>(items: impl Iterator<Item = T>) -> String {
    items.map(|item| item.to_string()).collect::<Vec<_>>().join(",")
}
