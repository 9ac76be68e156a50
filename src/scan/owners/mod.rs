//! Whose job each container is, and what YARN has given out. It follows the verdicts, never changes one, and is no gap.
//!
//! The servers are asked on threads of their own. A scan only takes what has arrived, and whoever can afford to waits.

mod known;

use std::cmp::Reverse;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;

use super::contact::Contact;
use crate::assessment::{Container, Report};
use crate::collect::proc_dir::ProcDir;
use crate::collect::{resource_manager, rest};
use crate::ids::{ApplicationId, Identity};
use known::{Known, Turn};

/// The longest that anyone waits for an inquiry, from its start.
const LONGEST_WAIT: Duration = Duration::from_secs(1);
/// An inquiry goes on for longer than that, for the sake of later scans.
const TIME_LIMIT: Duration = Duration::from_secs(5);

/// Which applications the ResourceManager is asked about.
#[derive(Clone, Copy)]
pub enum Interest<'a> {
    /// Those with a container in trouble. Where there is none, not even the NodeManager is asked.
    Trouble,
    Only(&'a [ApplicationId]),
    Everything,
}

/// Clones share what is known.
#[derive(Clone, Default)]
pub struct Owners(Arc<Shared>);

#[derive(Default)]
struct Shared {
    by_node_manager: Mutex<FxHashMap<Identity, Known>>,
    inquiry_ended: Condvar,
}

impl Interest<'_> {
    fn covers(self, container: &Container) -> bool {
        match self {
            Interest::Trouble => container.is_problem(),
            Interest::Only(ids) => ids.contains(&container.application_id),
            Interest::Everything => true,
        }
    }
}

impl Owners {
    /// Begins the inquiries that are due, and returns at once.
    pub(super) fn ask(&self, proc: &Arc<ProcDir>, report: &Report, contacts: Vec<Contact>, interest: Interest) {
        let mut all = self.lock();
        all.retain(|&identity, _| contacts.iter().any(|contact| contact.identity == identity));
        if matches!(interest, Interest::Trouble) && !report.containers.iter().any(Container::is_problem) {
            return all.clear();
        }
        for contact in contacts {
            // Anyone can run a NodeManager, so each one speaks only for its own containers.
            let is_its_own = |container: &&Container| container.node_manager_pid == Some(contact.identity.pid);
            let containers: Vec<&Container> = report.containers.iter().filter(is_its_own).collect();
            let known = all.entry(contact.identity).or_default();
            known.forget_all_but(&containers);

            let mut wanted: Vec<&Container> = containers.iter().copied().filter(|it| interest.covers(it)).collect();
            wanted.sort_by_key(|container| (container.status, Reverse(container.usage.rss_bytes)));
            let due = known.applications_due(&wanted);
            if !due.is_empty() && !contact.inquiry.local_only {
                self.ask_resource_manager(proc.clone(), &contact, known, due);
            }
            if contact.is_responsive && known.are_allocations_due(&containers) {
                self.ask_node_manager(proc.clone(), contact, known, &containers);
            }
        }
    }

    /// Waits for the inquiries that are under way, for at most `limit`.
    pub(super) fn wait(&self, limit: Duration) {
        let all = self.lock();
        let time_left = |all: &FxHashMap<Identity, Known>| {
            let turns = all.values().flat_map(|known| [known.resource_manager, known.node_manager]);
            let left = turns.filter_map(|turn| match turn {
                Turn::UnderWay(began) => LONGEST_WAIT.checked_sub(began.elapsed()),
                _ => None,
            });
            left.max()
        };
        let Some(left) = time_left(&all) else { return };
        drop(self.0.inquiry_ended.wait_timeout_while(all, left.min(limit), |all| time_left(all).is_some()));
    }

    /// Fills in what has arrived.
    pub(super) fn add_to(&self, report: &mut Report) {
        let all = self.lock();
        let managers: Vec<_> = report.verified_node_managers().map(|it| (it.pid, it.identity())).collect();
        let known = |identity: Option<Identity>| all.get(&identity?);
        for container in &mut report.containers {
            let manager = managers.iter().find(|(pid, _)| Some(*pid) == container.node_manager_pid);
            if let Some(known) = manager.and_then(|&(_, identity)| known(identity)) {
                known.fill(container);
            }
        }
        // With several NodeManagers, a sum that lacked one would mislead.
        let total = |part: fn(&Known) -> Option<u64>| {
            let parts: Option<Vec<u64>> = managers.iter().map(|&(_, identity)| part(known(identity)?)).collect();
            parts?.into_iter().reduce(u64::saturating_add).map(known::bytes)
        };
        if let Some(memory) = &mut report.memory {
            memory.yarn_capacity_bytes = total(|known| known.allocations.capacity_mb);
            memory.yarn_allocated_bytes = total(|known| known.allocations.allocated_mb);
        }
    }

    fn ask_resource_manager(&self, proc: Arc<ProcDir>, contact: &Contact, known: &mut Known, ids: Vec<ApplicationId>) {
        let Some(config) = &contact.inquiry.config else { return };
        let inquiry = resource_manager::Inquiry {
            node_manager: contact.files.clone(),
            uid: contact.inquiry.uid,
            login: config.kerberos.clone(),
            servers: config.resource_managers.clone(),
            ids,
            contacts: known.contacts.clone(),
        };
        let identity = contact.identity;
        known.resource_manager = self.in_background(move |owners, deadline| {
            let mut was_answered = false;
            resource_manager::ask(proc, inquiry, deadline, |id, application| {
                was_answered = true;
                owners.update(identity, |known| known.note_application(id, application));
            });
            owners.update(identity, |known| known.resource_manager = Turn::ended(was_answered));
        });
    }

    fn ask_node_manager(&self, proc: Arc<ProcDir>, contact: Contact, known: &mut Known, containers: &[&Container]) {
        let inquiry = rest::Inquiry {
            ids: containers.iter().map(|container| container.id).collect(),
            session: known.session.get_or_insert(contact.inquiry.session).clone(),
            ..contact.inquiry
        };
        known.node_manager = self.in_background(move |owners, deadline| {
            let allocations = rest::allocations(&proc, &inquiry, deadline);
            owners.update(contact.identity, |known| known.note_allocations(allocations, &inquiry.ids));
        });
    }

    /// The caller holds the lock, so the turn that is returned is stored before `work` can end it.
    fn in_background(&self, work: impl FnOnce(&Owners, Instant) + Send + 'static) -> Turn {
        let (owners, began) = (self.clone(), Instant::now());
        let thread = std::thread::Builder::new().spawn(move || {
            work(&owners, began + TIME_LIMIT);
            owners.0.inquiry_ended.notify_all();
        });
        if thread.is_ok() { Turn::UnderWay(began) } else { Turn::Unanswered(began) }
    }

    fn update(&self, node_manager: Identity, change: impl FnOnce(&mut Known)) {
        if let Some(known) = self.lock().get_mut(&node_manager) {
            change(known);
        }
    }

    fn lock(&self) -> MutexGuard<'_, FxHashMap<Identity, Known>> {
        self.0.by_node_manager.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
