//! What YARN has told about one NodeManager's containers, and when it is worth asking again.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use crate::assessment::Container;
use crate::collect::http::Session;
use crate::collect::resource_manager::{Application, Contacts};
use crate::collect::rest::Allocations;
use crate::ids::{ApplicationId, ContainerId};

/// How long an application's state is good for, if a container of it is in trouble and if none is.
const TROUBLED_KEPT_FOR: Duration = Duration::from_secs(30);
const HEALTHY_KEPT_FOR: Duration = Duration::from_secs(300);
const ALLOCATIONS_KEPT_FOR: Duration = Duration::from_secs(15);
/// The shortest time from one inquiry to the next, where new containers keep coming.
const PAUSE: Duration = Duration::from_secs(3);
const PAUSE_AFTER_SILENCE: Duration = Duration::from_secs(30);
/// For one inquiry. A scanner that runs on gets to the rest in its next ones.
const MOST_APPLICATIONS: usize = 32;

#[derive(Default)]
pub struct Known {
    pub resource_manager: Turn,
    pub node_manager: Turn,
    pub contacts: Contacts,
    pub session: Option<Session>,
    pub allocations: Allocations,
    /// When each was last answered for.
    asked: BTreeMap<ApplicationId, Instant>,
    applications: BTreeMap<ApplicationId, Application>,
    /// They outlast the NodeManager's memory of the container. `None` where it was asked and did not tell.
    limits_mb: BTreeMap<ContainerId, Option<u64>>,
}

/// The last inquiry to one server.
#[derive(Clone, Copy, Default)]
pub enum Turn {
    #[default]
    Never,
    UnderWay(Instant),
    Answered(Instant),
    Unanswered(Instant),
}

impl Turn {
    pub fn ended(was_answered: bool) -> Turn {
        if was_answered { Turn::Answered(Instant::now()) } else { Turn::Unanswered(Instant::now()) }
    }

    fn allows_another(self, pause: Duration) -> bool {
        match self {
            Turn::Never => true,
            Turn::UnderWay(_) => false,
            Turn::Answered(at) => at.elapsed() >= pause,
            Turn::Unanswered(at) => at.elapsed() >= PAUSE_AFTER_SILENCE,
        }
    }
}

impl Known {
    /// `containers` are all that this NodeManager has.
    pub fn forget_all_but(&mut self, containers: &[&Container]) {
        let is_here = |id: &ApplicationId| containers.iter().any(|it| it.application_id == *id);
        self.asked.retain(|id, _| is_here(id));
        self.applications.retain(|id, _| is_here(id));
        self.limits_mb.retain(|&id, _| containers.iter().any(|it| it.id == id));
    }

    /// In the order of `wanted`, and each once.
    pub fn applications_due(&self, wanted: &[&Container]) -> Vec<ApplicationId> {
        // A leak is recorded when it is first seen, so the name of a new one cannot wait.
        let has_new_trouble = wanted.iter().any(|it| it.is_problem() && !self.asked.contains_key(&it.application_id));
        if !self.resource_manager.allows_another(if has_new_trouble { Duration::ZERO } else { PAUSE }) {
            return Vec::new();
        }
        let mut due = Vec::new();
        for container in wanted.iter().filter(|container| self.is_due(container)) {
            if due.len() < MOST_APPLICATIONS && !due.contains(&container.application_id) {
                due.push(container.application_id);
            }
        }
        due
    }

    fn is_due(&self, container: &Container) -> bool {
        let Some(asked) = self.asked.get(&container.application_id) else { return true };
        let Some(application) = self.applications.get(&container.application_id) else {
            return asked.elapsed() > HEALTHY_KEPT_FOR;
        };
        let kept_for = if container.is_problem() { TROUBLED_KEPT_FOR } else { HEALTHY_KEPT_FOR };
        !is_over(application) && asked.elapsed() > kept_for
    }

    pub fn are_allocations_due(&self, containers: &[&Container]) -> bool {
        let has_new = containers.iter().any(|container| !self.limits_mb.contains_key(&container.id));
        self.node_manager.allows_another(if has_new { PAUSE } else { ALLOCATIONS_KEPT_FOR })
    }

    pub fn note_application(&mut self, id: ApplicationId, application: Option<Application>) {
        self.asked.insert(id, Instant::now());
        let Some(application) = application else { return drop(self.applications.remove(&id)) };
        if let Some((container, megabytes)) = application.master {
            self.limits_mb.entry(container).or_default().get_or_insert(megabytes);
        }
        self.applications.insert(id, application);
    }

    /// `present` were on the host when it was asked.
    pub fn note_allocations(&mut self, allocations: Allocations, present: &[ContainerId]) {
        for &id in present {
            self.limits_mb.entry(id).or_default();
        }
        self.limits_mb.extend(allocations.granted_mb.iter().map(|(&id, &megabytes)| (id, Some(megabytes))));
        self.node_manager = Turn::ended(allocations.allocated_mb.is_some());
        self.allocations = allocations;
    }

    /// What the record gave stays where YARN has not told.
    pub fn fill(&self, container: &mut Container) {
        let limit = self.limits_mb.get(&container.id).copied().flatten();
        container.limit_bytes = container.limit_bytes.or(limit.map(bytes));
        let Some(application) = self.applications.get(&container.application_id) else { return };
        container.application_name = application.name.clone().or(container.application_name.take());
        container.queue = application.queue.clone().or(container.queue.take());
        // A name stays true when the ResourceManager falls silent, and RUNNING may not.
        let is_current = is_over(application) || !matches!(self.resource_manager, Turn::Unanswered(_));
        container.application_state = is_current.then(|| application.state.clone());
    }
}

fn is_over(application: &Application) -> bool {
    matches!(&*application.state, "FINISHED" | "FAILED" | "KILLED")
}

pub fn bytes(megabytes: u64) -> u64 {
    megabytes.saturating_mul(1 << 20)
}
