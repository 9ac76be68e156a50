//! What a NodeManager's log says of a launch. A job can forge a line, so `verdict` never acts on this alone.

use std::time::Duration;

use jiff::Timestamp;

use super::host::Host;
use super::node_context::{NodeContext, OwningNodeManager};
use crate::facts::{Answer, Fact, Known, LogEntry, LogEvent, ProcessIndex};
use crate::ids::ContainerId;

/// A container's first lines are logged just before its wrapper starts.
const MARGIN: Duration = Duration::from_secs(2);

/// The entries about one container, oldest first.
#[derive(Clone, Copy, Debug, Default)]
pub struct Log<'a>(&'a [LogEntry]);

impl<'a> Log<'a> {
    /// The entries from `since` on. With no NodeManager that is surely its own, there are none.
    pub fn of(host: Host<'a>, context: &NodeContext, id: ContainerId, since: Timestamp) -> Fact<Log<'a>> {
        let OwningNodeManager::Known(manager) = context.manager else { return Ok(Log::default()) };
        Log::in_file_of(host.known, host.managers.verified[manager].process, id, since)
    }

    pub fn in_file_of(known: &Known<'a>, manager: ProcessIndex, id: ContainerId, since: Timestamp) -> Fact<Log<'a>> {
        let entries = &known.log(manager, id, since)?.entries;
        let is_older = |entry: &LogEntry| entry.at.is_some_and(|at| at + MARGIN < since);
        Ok(Log(&entries[entries.iter().rposition(is_older).map_or(0, |older| older + 1)..]))
    }

    pub fn entries(self) -> &'a [LogEntry] {
        self.0
    }

    pub fn has(self, event: &LogEvent) -> bool {
        self.0.iter().any(|entry| entry.event == *event)
    }

    /// Each state that the container entered, and when.
    fn states(self) -> impl DoubleEndedIterator<Item = (Answer, Option<Timestamp>)> {
        self.0.iter().filter_map(|entry| match &entry.event {
            LogEvent::Transition { to, .. } => Some((Answer::State(to.clone()), entry.at)),
            _ => None,
        })
    }

    /// Only the last state counts, because a recovery starts again from `NEW`.
    pub fn last_state(self) -> Option<(Answer, Option<Timestamp>)> {
        self.states().next_back()
    }

    pub fn shows_the_end(self) -> bool {
        self.last_state().is_some_and(|(state, _)| state.is_final())
    }

    /// When it entered the first of the finished states that it has not left since.
    pub fn ended_at(self) -> Option<Timestamp> {
        self.states().rev().take_while(|(state, _)| state.is_final()).last()?.1
    }

    /// When the NodeManager last took a step towards ending it.
    pub fn let_go_at(self) -> Option<Timestamp> {
        match self.last_state()? {
            (state, at) if state.is_killing() => at,
            _ => self.ended_at(),
        }
    }

    pub fn shows_a_kill(self) -> bool {
        self.states().any(|(state, _)| state.is_killing())
    }
}
