//! Asking the NodeManagers, and no more often than their answers can change.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use rustc_hash::{FxHashMap, FxHashSet};

use crate::collect::process_table::ProcessTable;
use crate::collect::rest::{self, Inquiry};
use crate::collect::timed_reader::TimedReader;
use crate::facts::{Answer, Facts, ProcessIndex, Question, Read, Rest, Urgency};
use crate::ids::{ContainerId, Identity};

/// The UI scans every second. A NodeManager with a hundred recovered containers should not be asked that often.
const REMEMBERED_FOR: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct Answers(FxHashMap<Identity, Conversation>);

struct Conversation {
    began: Instant,
    rest: Rest,
    answers: FxHashMap<ContainerId, Answer>,
}

impl Answers {
    pub fn forget(&mut self) {
        self.0.clear();
    }

    /// Fills in each NodeManager's `rest` and `answers`. `questions` has the most urgent first.
    pub fn ask(&mut self, facts: &mut Facts, questions: &[Question], table: &ProcessTable, timed: &TimedReader) {
        self.0.retain(|_, conversation| conversation.began.elapsed() < REMEMBERED_FOR);
        let mut by_manager: BTreeMap<ProcessIndex, Vec<Question>> = BTreeMap::new();
        for question in questions {
            by_manager.entry(question.node_manager).or_default().push(*question);
        }
        let is_alone = facts.node_managers.len() == 1;
        let (mut asked, mut inquiries) = (Vec::new(), Vec::new());
        for (index, questions) in by_manager {
            let Some(ids) = self.still_open(facts, index, &questions) else { continue };
            let uid = if let Read::Value(uid) = facts.processes[index].details.uid { Some(uid) } else { None };
            let config =
                if let Read::Value(Ok(it)) = &facts.node_manager_mut(index).config { Some(it.clone()) } else { None };
            inquiries.push(Inquiry { task: table.task(index), uid, config, is_alone, ids });
            asked.push(index);
        }

        // Some time is kept for the reads that follow.
        let replies = rest::ask(&table.proc(), &inquiries, timed.time_left() / 2);
        for (index, (rest, answers)) in asked.into_iter().zip(replies) {
            let fresh = || Conversation { began: Instant::now(), rest: Rest::NotAsked, answers: FxHashMap::default() };
            let conversation = self.0.entry(facts.processes[index].identity()).or_insert_with(fresh);
            conversation.rest = rest.clone();
            conversation.answers.extend(answers.clone());
            let manager = facts.node_manager_mut(index);
            manager.rest = rest;
            manager.answers.extend(answers.into_iter().map(|(id, answer)| (id, Read::Value(answer))));
        }
    }

    /// Answers what it can from memory. Returns the rest, or `None` if there is no need to ask.
    fn still_open(&self, facts: &mut Facts, index: ProcessIndex, questions: &[Question]) -> Option<Vec<ContainerId>> {
        let earlier = self.0.get(&facts.processes[index].identity());
        let manager = facts.node_manager_mut(index);
        // It has had its time in this scan already.
        if matches!(manager.rest, Rest::Refused(_) | Rest::Silent(_)) {
            return None;
        }
        let (mut ids, mut seen) = (Vec::new(), FxHashSet::default());
        for (id, urgency) in questions.iter().filter_map(|question| Some((question.id?, question.urgency))) {
            let remembered = earlier.and_then(|earlier| earlier.answers.get(&id));
            match remembered.filter(|&answer| urgency == Urgency::Routine || *answer == Answer::NotFound) {
                _ if !seen.insert(id) => {}
                Some(answer) => drop(manager.answers.insert(id, Read::Value(answer.clone()))),
                None => ids.push(id),
            }
        }
        match earlier {
            Some(earlier) if ids.is_empty() => {
                manager.rest = earlier.rest.clone();
                None
            }
            _ => Some(ids),
        }
    }
}
