//! What it takes to ask more of a NodeManager that a scan has verified.

use super::questions::Answers;
use crate::assessment::{NodeManagerState, Report};
use crate::collect::process_table::ProcessTable;
use crate::collect::{config, rest};
use crate::facts::{Facts, Rest};
use crate::ids::Identity;

pub struct Contact {
    pub identity: Identity,
    /// It is running, and has not left a question of this scan unanswered.
    pub is_responsive: bool,
    pub files: config::Request,
    /// It has no ids yet.
    pub inquiry: rest::Inquiry,
}

/// One for each verified NodeManager. `report` was made from `facts`.
pub fn all(
    report: &Report,
    facts: &Facts,
    table: &ProcessTable,
    answers: &Answers,
    conf_dir: Option<&std::path::Path>,
) -> Vec<Contact> {
    let contacts = report.verified_node_managers().filter_map(|manager| {
        let index = facts.index_of(manager.pid)?;
        let process = &facts.processes[index];
        let is_silent = facts.node_managers.get(&manager.pid).is_some_and(|it| matches!(it.rest, Rest::Silent(_)));
        let mut inquiry = answers.inquiry(facts, index, table);
        // A login that fails here must not make the next scan go without its answers.
        inquiry.session = inquiry.session.detached();
        let files = config::Request {
            task: inquiry.task,
            user: manager.user.clone(),
            in_other_mounts: process.details.is_in_other_mounts(),
            conf_dir: conf_dir.map(Into::into),
        };
        let is_responsive = manager.state == NodeManagerState::Running && !is_silent;
        Some(Contact { identity: process.identity(), is_responsive, files, inquiry })
    });
    contacts.collect()
}
