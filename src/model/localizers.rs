//! ContainerLocalizer JVMs, which name a container without being one.

use super::host::Host;
use super::landmarks::Landmarks;
use super::launch::Launch;
use crate::facts::{Answer, Kind, ProcessIndex, Urgency};
use crate::ids::ContainerId;

pub struct Localizer<'a> {
    pub process: ProcessIndex,
    pub id: Option<ContainerId>,
    pub node_manager: Option<ProcessIndex>,
    pub answer: Option<&'a Answer>,
}

pub fn find<'a>(host: Host<'a>, landmarks: &Landmarks, launches: &[Launch]) -> Vec<Localizer<'a>> {
    let is_member = |index| launches.iter().flat_map(|launch| &launch.members).any(|member| member.process == index);
    // One that outlived its NodeManager is the successor's business, if there is no doubt which that is.
    let only_manager = host.managers.verified.first().filter(|_| host.managers.verified.len() == 1);
    let mut found = Vec::new();
    for &(process, kind) in &landmarks.jvms {
        let Some(&Kind::Localizer { id }) = kind else { continue };
        if !is_member(process) {
            let node_manager = host.manager_above(process).or(only_manager).map(|manager| manager.process);
            let answer = node_manager.zip(id).and_then(|(it, id)| host.known.answer(it, id, Urgency::Decisive).ok());
            found.push(Localizer { process, id, node_manager, answer });
        }
    }
    found.sort_by_key(|localizer| localizer.process);
    found
}
