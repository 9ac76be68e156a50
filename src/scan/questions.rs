//! Asking the NodeManagers, and no more often than their answers can change.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use rustc_hash::{FxHashMap, FxHashSet};

use crate::collect::http::Session;
use crate::collect::process_table::ProcessTable;
use crate::collect::rest::{self, Inquiry, Replies};
use crate::collect::timed_reader::TimedReader;
use crate::facts::{Answer, Facts, NodeManager, ProcessIndex, Question, Read, Rest, Urgency};
use crate::ids::{ContainerId, Identity};

/// The UI scans every second. A NodeManager with a hundred recovered containers should not be asked that often.
const REMEMBERED_FOR: Duration = Duration::from_secs(10);

pub struct Answers {
    conversations: FxHashMap<Identity, Conversation>,
    /// A login outlasts the answers that it got.
    sessions: FxHashMap<Identity, Session>,
    local_only: bool,
}

struct Conversation {
    began: Instant,
    replies: Replies,
}

impl Answers {
    pub fn new(local_only: bool) -> Answers {
        Answers { conversations: FxHashMap::default(), sessions: FxHashMap::default(), local_only }
    }

    pub fn forget(&mut self) {
        self.conversations.clear();
    }

    /// Fills in each NodeManager's `rest` and `answers`. `questions` has the most urgent first.
    pub fn ask(&mut self, facts: &mut Facts, questions: &[Question], table: &ProcessTable, timed: &TimedReader) {
        self.conversations.retain(|_, conversation| conversation.began.elapsed() < REMEMBERED_FOR);
        self.sessions.retain(|&manager, _| facts.process(manager.pid).is_some_and(|it| it.identity() == manager));
        let mut by_manager: BTreeMap<ProcessIndex, Vec<Question>> = BTreeMap::new();
        for question in questions {
            by_manager.entry(question.node_manager).or_default().push(*question);
        }
        let (mut asked, mut inquiries) = (Vec::new(), Vec::new());
        for (index, questions) in by_manager {
            let Some(ids) = self.still_open(facts, index, &questions) else { continue };
            self.sessions.entry(facts.processes[index].identity()).or_default();
            let inquiry = self.inquiry(facts, index, table);
            let wants_live_config =
                !ids.is_empty() && inquiry.config.as_ref().is_some_and(|config| config.may_be_stale);
            inquiries.push(Inquiry { ids, wants_live_config, ..inquiry });
            asked.push(index);
        }

        // Some time is kept for the reads that follow.
        for (index, replies) in asked.into_iter().zip(rest::ask(&table.proc(), &inquiries, timed.time_left() / 2)) {
            let fresh = || Conversation { began: Instant::now(), replies: Replies::default() };
            let all = &mut self.conversations.entry(facts.processes[index].identity()).or_insert_with(fresh).replies;
            let ids: Vec<ContainerId> = replies.answers.keys().copied().collect();
            all.rest = replies.rest;
            all.answers.extend(replies.answers);
            all.granted_mb.extend(replies.granted_mb);
            all.live_config = replies.live_config.or(all.live_config.take());
            let manager = facts.node_manager_mut(index);
            manager.rest = all.rest.clone();
            copy(all, &ids, manager);
        }
    }

    /// One that asks nothing yet.
    pub fn inquiry(&self, facts: &Facts, index: ProcessIndex, table: &ProcessTable) -> Inquiry {
        let process = &facts.processes[index];
        let config = match facts.node_managers.get(&process.pid).map(|manager| &manager.config) {
            Some(Read::Value(Ok(config))) => Some(config.clone()),
            _ => None,
        };
        Inquiry {
            task: table.task(index),
            uid: if let Read::Value(uid) = process.details.uid { Some(uid) } else { None },
            config,
            is_alone: facts.node_managers.len() == 1,
            ids: Vec::new(),
            wants_live_config: false,
            local_only: self.local_only,
            session: self.sessions.get(&process.identity()).cloned().unwrap_or_default(),
        }
    }

    /// Answers what it can from memory. Returns the rest, or `None` if there is no need to ask.
    fn still_open(&self, facts: &mut Facts, index: ProcessIndex, questions: &[Question]) -> Option<Vec<ContainerId>> {
        let earlier = self.conversations.get(&facts.processes[index].identity()).map(|it| &it.replies);
        let manager = facts.node_manager_mut(index);
        // It has had its time in this scan already.
        if matches!(manager.rest, Rest::Refused(_) | Rest::Silent(_)) {
            return None;
        }
        let (mut open, mut remembered, mut seen) = (Vec::new(), Vec::new(), FxHashSet::default());
        for (id, urgency) in questions.iter().filter_map(|question| Some((question.id?, question.urgency))) {
            let still_holds = |answer: &Answer| urgency == Urgency::Routine || *answer == Answer::NotFound;
            let is_remembered = earlier.and_then(|earlier| earlier.answers.get(&id)).is_some_and(still_holds);
            if seen.insert(id) {
                if is_remembered { &mut remembered } else { &mut open }.push(id);
            }
        }
        let Some(earlier) = earlier else { return Some(open) };
        copy(earlier, &remembered, manager);
        // One that refuses would otherwise cost a login every second.
        if open.is_empty() || matches!(earlier.rest, Rest::Refused(_)) {
            manager.rest = earlier.rest.clone();
            return None;
        }
        Some(open)
    }
}

fn copy(replies: &Replies, ids: &[ContainerId], manager: &mut NodeManager) {
    for &id in ids {
        manager.answers.extend(replies.answers.get(&id).map(|answer| (id, Read::Value(answer.clone()))));
        manager.granted_mb.extend(replies.granted_mb.get(&id).map(|&granted| (id, granted)));
    }
    if let Some(live) = &replies.live_config {
        manager.config = Read::Value(Ok(live.clone()));
    }
}
