//! Containers that a NodeManager counts as running, and that have no process of their own.
//!
//! A NodeManager sees the end of a container that it started, because the wrapper is its child. Of one that it has
//! recovered it knows only the number in the pid file, and takes whatever holds that number for the container. So only
//! a pid file that is older than the NodeManager can be a ghost's.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::CLOCK_SLACK;
use super::host::Host;
use super::launch::Launch;
use super::node_manager_log::Log;
use super::node_managers::Manager;
use super::suspect_timer::Round;
use crate::assessment::Ghost;
use crate::facts::{Answer, DiskIndex, Known, ManagerIndex, PidFile, ProcessIndex, Urgency};
use crate::ids::{ContainerId, Pid};
use crate::text::Text;

/// The listings can be read together with the launches' own pid files.
pub fn prefetch(host: Host) {
    for manager in &host.managers.verified {
        inherited_folders(host.known, manager).for_each(drop);
    }
}

#[derive(Default)]
pub struct Ghosts {
    pub found: Vec<Ghost>,
    /// Those whose files look like a ghost's, and about which neither the NodeManager nor its log says anything.
    pub undecided: Vec<(ManagerIndex, ContainerId)>,
}

pub fn find(host: Host, launches: &[Launch], timer: &mut Round) -> Ghosts {
    let (known, mut ghosts) = (host.known, Ghosts::default());
    // A process that could not be read may be the container's own. The report has a gap for it.
    if !known.has_read_all() {
        return ghosts;
    }
    let launched: BTreeSet<ContainerId> = launches.iter().filter(|it| !it.is_weak()).map(|it| it.id).collect();
    for (index, manager) in host.managers.verified.iter().enumerate() {
        let process = known.process(manager.process);
        for (disk, id) in inherited_folders(known, manager).filter(|(_, id)| !launched.contains(id)) {
            let Some(suspect) = known.without_gaps(|| suspect(known, manager, launches, disk, id)) else { continue };
            let word = known.without_gaps(|| word_on(known, manager, id));
            // With no holder, a kill of the container could hit nothing.
            if word.is_none() && suspect.holder.is_some() {
                ghosts.undecided.push((ManagerIndex(index), id));
            }
            let Some(Answer::State(state)) = word else { continue };
            if &*state == "RUNNING" && timer.has_stayed_a_ghost(process.identity(), id) {
                let warning = suspect.holder.map(|holder| known.without_gaps(|| warning(known, holder)));
                let session_id = Some(suspect.number);
                ghosts.found.push(Ghost { id, state, node_manager_pid: process.pid, session_id, warning });
            }
        }
    }
    ghosts.found.sort_by_key(|ghost| (ghost.id, ghost.node_manager_pid));
    ghosts.found.dedup_by_key(|ghost| (ghost.id, ghost.node_manager_pid));
    ghosts
}

fn inherited_folders(known: &Known, manager: &Manager) -> impl Iterator<Item = (DiskIndex, ContainerId)> {
    let started = known.started(manager.process);
    manager.owned.iter().flat_map(move |&disk| {
        known.private_folders(disk, started).unwrap_or_default().iter().map(move |&id| (disk, id))
    })
}

/// The number in a pid file that leads to none of the container's processes, and the oldest process that it leads to.
struct Suspect {
    number: Pid,
    holder: Option<ProcessIndex>,
}

fn suspect(known: &Known, manager: &Manager, launches: &[Launch], disk: DiskIndex, id: ContainerId) -> Option<Suspect> {
    let PidFile::Names { pid, written } = known.pid_file(disk, id).ok()? else { return None };
    if written > known.started(manager.process) {
        return None;
    }
    let holders = holders(known, manager, pid);
    if holders.iter().any(|&holder| may_be_its_own(known, launches, holder, id, written)) {
        return None;
    }
    // When the number is free, the NodeManager waits some seconds for the exit code before it gives the container up.
    if holders.is_empty() && known.folder_dates(disk, id).ok()?.exited.is_none() {
        return None;
    }
    Some(Suspect { number: pid, holder: holders.into_iter().min_by_key(|&holder| known.process(holder).start) })
}

/// Its answer or, if it gives none, the last state in its log. A forged line can cause a warning, and nothing worse.
fn word_on(known: &Known, manager: &Manager, id: ContainerId) -> Option<Answer> {
    if let Ok(answer) = known.if_read(|| known.answer(manager.process, id, Urgency::Decisive))? {
        return Some(answer.clone());
    }
    let log = Log::in_file_of(known, manager.process, id, known.started(manager.process)).ok()?;
    log.last_state().map(|(state, _)| state)
}

/// The processes that the NodeManager reaches by that number.
fn holders(known: &Known, manager: &Manager, number: Pid) -> Vec<ProcessIndex> {
    let holds_it = |&index: &ProcessIndex| {
        let process = known.process(index);
        let Some(namespace) = manager.pid_namespace() else {
            return process.pid == number || process.pgid == number.as_group();
        };
        let nested = known.origin(index).ok().and_then(|origin| origin.nested);
        nested.is_some_and(|it| it.namespace == namespace && (it.pid == number || it.sid == number))
    };
    known.facts.indexes().filter(|&index| known.process(index).is_alive()).filter(holds_it).collect()
}

/// A process that had the number when the pid file was written has not inherited it, whatever else it shows.
fn may_be_its_own(
    known: &Known,
    launches: &[Launch],
    holder: ProcessIndex,
    id: ContainerId,
    written: Timestamp,
) -> bool {
    let mut weak_matches = launches.iter().filter(|launch| launch.id == id).flat_map(|launch| &launch.members);
    known.started(holder) < written + CLOCK_SLACK || weak_matches.any(|member| member.process == holder)
}

fn warning(known: &Known, holder: ProcessIndex) -> Text {
    let label = known.command(holder).map_or("?", |command| &command.label);
    format!(
        "The NodeManager takes pid {} ({label}) for this container, and will kill it when the application is killed \
         or ends. Stop or restart that process first; the NodeManager then lets the container go.",
        known.process(holder).pid
    )
    .into()
}
