//! What the watcher takes from its own scans: the NodeManagers, and the members whose forks it did not see.

use std::time::Duration;

use super::family::{Family, FamilyId, launch_of};
use super::probe::Arguments;
use super::table::Table;
use super::tracked::Descent;
use crate::assessment::{Container, Process, Report, Role, Sign, Status};
use crate::facts::SignalTarget;
use crate::facts::recorded::{LaunchProcess, RecordedLaunch};
use crate::ids::{Identity, StartMs};

impl Table {
    /// `began` is when the scan did. `outsiders` are processes that are known to be no container's.
    pub fn learn(&mut self, report: &Report, outsiders: &[Identity], began: Duration) {
        let managers: Vec<Identity> =
            report.verified_node_managers().filter_map(|manager| manager.identity()).collect();
        let members = report.containers.iter().flat_map(members).map(|(_, identity)| identity);
        self.identify(members.chain(managers.iter().chain(outsiders).copied()).map(|identity| identity.pid));

        for &manager in &managers {
            self.learn_node_manager(manager);
        }
        self.may_have_new_node_manager &= self.families.values().any(|it| it.launch.is_some() && !it.is_yarns);
        // These are not stored: a restarted watcher finds them again, and a scan takes none for a container's.
        for &outsider in outsiders {
            if let Some(tracked) = self.find(outsider).filter(|tracked| tracked.descent == Descent::Unknown) {
                tracked.descent = Descent::NoContainer;
            }
        }
        for family in self.families.values_mut() {
            if let Some(look) = family.look.filter(|look| look.due <= began) {
                family.look = look.next(began);
            }
        }
        for container in &report.containers {
            self.learn_container(container);
        }
    }

    fn learn_node_manager(&mut self, manager: Identity) {
        let Some(tracked) = self.find(manager).filter(|it| it.role != Some(SignalTarget::Nodemanager)) else { return };
        tracked.role = Some(SignalTarget::Nodemanager);
        // Under another name than java, it has passed its own descent on to its containers.
        let (descent, known_at) = (tracked.descent, tracked.known_at);
        if &*tracked.name != "java" && descent == Descent::NoContainer {
            let heirs = self.processes.iter().filter(|(_, it)| it.descent == descent && it.known_at > known_at);
            for pid in heirs.map(|(&pid, _)| pid).collect::<Vec<_>>() {
                self.set_descent(pid, Descent::Unknown);
            }
        }
        for family in self.families.values_mut().filter(|family| family.jvm == Some(manager)) {
            family.is_yarns = true;
        }
    }

    fn learn_container(&mut self, container: &Container) {
        let newcomers: Vec<Identity> =
            members(container).map(|(_, identity)| identity).filter(|&member| self.may_be_inferred(member)).collect();
        let id = match (self.family_for(container), newcomers.first()) {
            (Some(id), _) => id,
            (None, Some(oldest)) => {
                let launch = self.infer_launch(container, oldest.start);
                self.add(Family::of(launch))
            }
            (None, None) => return,
        };
        for newcomer in newcomers {
            self.set_descent(newcomer.pid, Descent::Inferred(id));
        }
        let Some(family) = self.families.get_mut(&id) else { return };
        family.is_leak |= container.status == Status::Orphaned;
        let Some(launch) = &mut family.launch else { return };

        let session = members(container).map(|(_, it)| it).find(|member| Some(member.pid) == container.session_id);
        if let Some(session) = session.filter(|&session| launch.session.and_then(|it| it.identity()) != Some(session)) {
            let mistaken = launch.session.replace(living(session)).and_then(|it| it.identity());
            self.has_changed = true;
            if let Some(tracked) = mistaken.and_then(|mistaken| self.find(mistaken)) {
                tracked.role = None;
            }
        }
        self.assign_roles(id);
        let is_healthy = container.status == Status::Running && session.is_some();
        if let Some(family) = self.families.get_mut(&id) {
            // YARN's kill of a launch that still looks healthy may yet miss, so only a look for the payload is over.
            let was_signalled = !family.signals.is_empty();
            if container.is_lost_orphan() || (is_healthy && !was_signalled) {
                family.look = None;
            }
        }
    }

    /// Marks the wrapper and the session process, so that their exits and the signals to them are recorded.
    pub fn assign_roles(&mut self, id: FamilyId) {
        for role in [SignalTarget::Session, SignalTarget::Wrapper] {
            let identity = self.families.get_mut(&id).and_then(|family| family.process_mut(role)?.identity());
            if let Some(tracked) = identity.and_then(|it| self.find(it)).filter(|it| it.descent.family() == Some(id)) {
                (tracked.role, tracked.is_founder) = (Some(role), false);
            }
        }
    }

    fn may_be_inferred(&mut self, member: Identity) -> bool {
        match self.find(member).map(|tracked| tracked.descent) {
            None => false,
            Some(Descent::Unknown) => true,
            // Docker's payload descends from a daemon. On the host, a scan is only taken in by a look-alike.
            Some(Descent::NoContainer) => self.probe.is_on_the_host(member.pid) == Some(false),
            Some(_) => self.family_of(member.pid).and_then(Family::yarns_launch).is_none(),
        }
    }

    /// The launch of this id that one of its members is already known to belong to.
    fn family_for(&mut self, container: &Container) -> Option<FamilyId> {
        members(container).find_map(|(_, member)| {
            let id = self.find(member)?.descent.family()?;
            (self.families.get(&id)?.yarns_launch()?.id == container.id).then_some(id)
        })
    }

    fn infer_launch(&mut self, container: &Container, oldest: StartMs) -> RecordedLaunch {
        let session = container.session_id.map(|pid| LaunchProcess { pid, start: None, exited: None });
        let wrapper = members(container).find(|(process, _)| process.role == Role::Wrapper).map(|(_, it)| it);
        if let Some(Identity { pid, start }) = wrapper
            && let Arguments::Wrapper(read) = self.probe.arguments(pid, Duration::from_millis(start.0))
            && read.place.id == container.id
        {
            return RecordedLaunch { session, ..launch_of(pid, read, None) };
        }
        RecordedLaunch {
            id: container.id,
            user: container.user.as_deref().map(str::to_owned),
            local_dir: None,
            runtime: container.runtime,
            uid: None,
            node_manager: None,
            started: oldest,
            wrapper: wrapper.map(living),
            session,
        }
    }
}

/// Oldest first.
fn members(container: &Container) -> impl Iterator<Item = (&Process, Identity)> {
    let strong = container.processes.iter().filter(|process| process.sign != Sign::Weak);
    strong.filter_map(|process| Some((process, process.identity()?)))
}

fn living(identity: Identity) -> LaunchProcess {
    LaunchProcess { pid: identity.pid, start: Some(identity.start), exited: None }
}
