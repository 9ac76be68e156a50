//! ContainerLocalizer JVMs, which name a container without being one.

use super::launch::Launch;
use super::node_context::is_impostor;
use crate::facts::{Facts, Kind};
use crate::ids::ContainerId;

pub struct Localizer {
    pub process: usize,
    pub id: Option<ContainerId>,
    /// An index into `Facts::node_managers`.
    pub node_manager: Option<usize>,
}

pub fn find(facts: &Facts, launches: &[Launch]) -> Vec<Localizer> {
    let is_member = |index| launches.iter().flat_map(|launch| &launch.members).any(|member| member.process == index);
    let managers = || facts.node_managers.iter().enumerate();
    let mut found = Vec::new();
    for (index, process) in facts.processes.iter().enumerate() {
        let &Kind::Localizer { id } = process.kind() else { continue };
        if process.is_alive() && !is_member(index) {
            let parent = managers().find(|(_, manager)| manager.pid == process.ppid);
            // One that outlived its NodeManager is the successor's business, if there is no doubt which that is.
            let mut real = managers().filter(|(_, manager)| !is_impostor(facts, manager));
            let only = real.next().filter(|_| real.next().is_none());
            found.push(Localizer { process: index, id, node_manager: parent.or(only).map(|(index, _)| index) });
        }
    }
    found
}
