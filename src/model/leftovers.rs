//! The cgroups, mounts and Docker containers of containers that are over.

use std::collections::BTreeSet;

use super::host::Host;
use super::launch::Launch;
use crate::assessment::{Leftover, LeftoverKind};
use crate::facts::{Remnant, RemnantKind, RemnantNeed};
use crate::ids::ContainerId;

pub fn find(host: Host, launches: &[Launch]) -> Vec<Leftover> {
    // Only LinuxContainerExecutor makes any of these, and only its configuration has a hierarchy.
    let configs = host.managers.verified.iter().filter_map(|manager| manager.config.ok());
    let hierarchies: BTreeSet<String> = configs.filter_map(|config| config.cgroup_hierarchy.clone()).collect();
    if hierarchies.is_empty() {
        return Vec::new();
    }
    let need = RemnantNeed { hierarchies, in_use: launches.iter().map(|launch| launch.id).collect() };
    let remnants = host.known.remnants(&need).unwrap_or_default().iter();
    let mut left: Vec<&Remnant> = remnants.filter(|it| !need.in_use.contains(&it.id) && is_over(host, it.id)).collect();
    left.sort();
    left.into_iter().map(leftover).collect()
}

/// The NodeManager makes a container's private folder before its cgroup or image, keeps it between two launches, and
/// deletes it last. That tells as much as asking it would, and needs no ticket.
fn is_over(host: Host, id: ContainerId) -> bool {
    let known = host.known;
    let disks = host.managers.verified.iter().flat_map(|manager| &manager.owned);
    let dates: Vec<_> = known.without_gaps(|| disks.map(|&disk| known.folder_dates(disk, id)).collect());
    !dates.is_empty() && dates.iter().all(|dates| dates.is_ok_and(|dates| dates.changed.is_none()))
}

fn leftover(&Remnant { id, ref kind }: &Remnant) -> Leftover {
    let quoted = |path| shlex::try_quote(path).unwrap_or_default();
    let (kind, name, remedy) = match kind {
        RemnantKind::EmptyCgroup(folder) => {
            (LeftoverKind::Cgroup, folder.clone(), format!("find {} -depth -type d -delete", quoted(folder)))
        }
        RemnantKind::RuncMount(point) => (LeftoverKind::Mount, point.clone(), format!("umount {}", quoted(point))),
        RemnantKind::StoppedDockerContainer => {
            (LeftoverKind::DockerContainer, id.to_string(), format!("docker rm {id}"))
        }
    };
    Leftover { id, kind, name: name.into(), remedy: remedy.into() }
}
