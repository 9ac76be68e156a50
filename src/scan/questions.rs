//! The part of a scan that asks the NodeManagers.

use std::time::{Duration, Instant};

use rustc_hash::{FxHashMap, FxHashSet};

use super::LivenessChecks;
use crate::assessment::Control;
use crate::collect::http::Session;
use crate::collect::process_table::ProcessTable;
use crate::collect::rest::{self, Inquiry, Replies};
use crate::collect::timed_reader::TimedReader;
use crate::facts::{Answer, Config, Facts, Rest};
use crate::ids::{ContainerId, Identity};
use crate::model::launch::{Launch, PidFileSays};
use crate::model::launch_evidence::LaunchEvidence;
use crate::model::localizers;
use crate::model::verdict::Verdict;

/// The UI scans every second. A NodeManager with a hundred recovered containers should not be asked that often.
const REMEMBERED_FOR: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct Memory(FxHashMap<Identity, Conversation>, FxHashMap<Identity, Session>);

struct Conversation {
    began: Instant,
    rest: Rest,
    answers: FxHashMap<ContainerId, Answer>,
    live_config: Option<Config>,
}

#[derive(Clone, Copy)]
struct Question {
    node_manager: usize,
    id: ContainerId,
    /// The files already decide it, so it can go unanswered when time is short.
    is_decided: bool,
    /// Nothing on this host suggests that a live state has changed.
    is_quiet: bool,
}

impl Memory {
    /// Keeps the logins.
    pub fn forget_answers(&mut self) {
        self.0.clear();
    }

    /// Fills in each NodeManager's `rest` and `answers`.
    pub fn ask(
        &mut self,
        facts: &mut Facts,
        launches: &[Launch],
        table: &ProcessTable,
        timed: &TimedReader,
        checks: &LivenessChecks,
    ) {
        self.0.retain(|_, conversation| conversation.began.elapsed() < REMEMBERED_FOR);
        let questions = questions(facts, launches);
        let (mut asked, mut inquiries) = (Vec::new(), Vec::new());
        for index in 0..facts.node_managers.len() {
            let Some(at) = facts.index_of(facts.node_managers[index].pid) else { continue };
            let is_alone = facts.node_managers.len() == 1;
            let (process, manager) = (&facts.processes[at], &mut facts.node_managers[index]);
            let earlier = self.0.get(&process.identity());
            let (mut ids, mut seen) = (Vec::new(), FxHashSet::default());
            for question in questions.iter().filter(|question| question.node_manager == index) {
                let remembered = earlier.and_then(|earlier| earlier.answers.get(&question.id));
                match remembered.filter(|&answer| question.is_quiet || *answer == Answer::NotFound) {
                    Some(answer) => drop(manager.answers.insert(question.id, answer.clone())),
                    None => ids.extend(seen.insert(question.id).then_some(question.id)),
                }
            }
            manager.rest = earlier.map(|earlier| earlier.rest.clone()).unwrap_or_default();
            if let Some(live) = earlier.and_then(|earlier| earlier.live_config.clone()) {
                manager.config = Some(live);
            }
            let wants_live_config =
                !ids.is_empty() && manager.config.as_ref().is_some_and(|config| config.may_be_stale);
            if !ids.is_empty() || (checks.include(manager.pid) && earlier.is_none()) {
                asked.push((index, process.identity()));
                inquiries.push(Inquiry {
                    task: table.task(at),
                    uid: process.uid,
                    config: manager.config.clone(),
                    is_alone,
                    ids,
                    wants_live_config,
                    local_only: false,
                    session: self.1.entry(process.identity()).or_default().clone(),
                });
            }
        }

        // Some time is kept for the reads that follow.
        let replies = rest::ask(&table.proc(), &inquiries, timed.time_left() / 2);
        for ((index, identity), Replies { rest, answers, live_config, .. }) in asked.into_iter().zip(replies) {
            let fresh = || Conversation {
                began: Instant::now(),
                rest: Rest::NotAsked,
                answers: FxHashMap::default(),
                live_config: None,
            };
            let conversation = self.0.entry(identity).or_insert_with(fresh);
            conversation.rest = rest.clone();
            conversation.answers.extend(answers.clone());
            if live_config.is_some() {
                conversation.live_config = live_config.clone();
                facts.node_managers[index].config = live_config;
            }
            facts.node_managers[index].rest = rest;
            facts.node_managers[index].answers.extend(answers);
        }
    }
}

fn questions(facts: &Facts, launches: &[Launch]) -> Vec<Question> {
    let of_launch = |launch: &Launch| {
        let found = LaunchEvidence::of(facts, launch);
        let node_manager = found.owning_manager.index().filter(|_| !found.is_plainly_healthy())?;
        let is_quiet = found.session_alive && found.pid_file == PidFileSays::ThisLaunch;
        Some(Question {
            node_manager,
            id: launch.id,
            is_decided: Verdict::of(&found).control == Control::Lost,
            is_quiet,
        })
    };
    let of_localizer = |localizer: localizers::Localizer| {
        Some(Question { node_manager: localizer.node_manager?, id: localizer.id?, is_decided: false, is_quiet: false })
    };
    let mut questions: Vec<Question> = launches.iter().filter_map(of_launch).collect();
    questions.extend(localizers::find(facts, launches).into_iter().filter_map(of_localizer));
    questions.sort_by_key(|question| (question.is_decided, question.is_quiet));
    questions
}
