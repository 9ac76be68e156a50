//! Looking containers up in the NodeManagers' logs.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use crate::collect::log::{self, Launches, Memory, Request};
use crate::collect::process_table::ProcessTable;
use crate::collect::timed_reader::TimedReader;
use crate::facts::{Facts, Failure, LogNeed, ProcessIndex, Read};
use crate::ids::Identity;

/// What has been read of each NodeManager's log, so that a later scan reads only what was added.
#[derive(Default)]
pub struct Logs(FxHashMap<Identity, Memory>);

impl Logs {
    pub fn read(&mut self, facts: &mut Facts, needs: &[LogNeed], table: &ProcessTable, timed: &TimedReader) {
        self.0.retain(|&manager, _| facts.process(manager.pid).is_some_and(|process| process.identity() == manager));
        let mut by_manager: BTreeMap<ProcessIndex, Launches> = BTreeMap::new();
        for need in needs {
            by_manager.entry(need.node_manager).or_default().insert(need.id, need.since);
        }
        let request = |(&index, launches): (&ProcessIndex, &Launches)| Request {
            task: table.task(index),
            in_other_mounts: facts.processes[index].details.is_in_other_mounts(),
            launches: launches.clone(),
            memory: self.0.entry(facts.processes[index].identity()).or_default().clone(),
        };
        let results = log::read(table.proc(), by_manager.iter().map(request).collect(), timed);
        for ((index, launches), result) in by_manager.into_iter().zip(results) {
            let manager = facts.node_manager_mut(index);
            let mut logs = result.map_err(|problem| manager.log_problem = Some(problem.into()));
            for (id, since) in launches {
                let log = logs.as_mut().map(|logs| logs.remove(&id).unwrap_or_default());
                manager.logs.insert(id, (since, log.map_or(Read::Failed(Failure::Blocked), Read::Value)));
            }
        }
    }
}
