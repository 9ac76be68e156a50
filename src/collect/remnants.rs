//! Empty cgroups, runC's mounts and stopped Docker containers that are named after a container.

use std::path::Path;
use std::sync::Arc;

use procfs::process::MountInfo;

use super::cgroup_mounts::CgroupMounts;
use super::proc_dir::ProcDir;
use super::timed_reader::{Job, Resource, TimedReader};
use super::{cgroups, docker, mounts};
use crate::facts::{Failure, Read, Remnant, RemnantKind, RemnantNeed};

/// For each controller, for runC and for Docker. A node can have gathered thousands, and a report must stay cheap.
const MOST_OF_A_KIND: usize = 32;

impl Job for RemnantNeed {
    type Output = Vec<Remnant>;

    fn resource(&self) -> Resource {
        Resource::Remnants
    }
}

pub fn read(proc: Arc<ProcDir>, need: &RemnantNeed, timed: &TimedReader) -> Read<Vec<Remnant>> {
    let found = timed.run(vec![need.clone()], move |need, buffer| find(&proc, need, buffer)).pop().flatten();
    found.map_or(Read::Failed(Failure::Blocked), Read::Value)
}

fn find(proc: &ProcDir, need: &RemnantNeed, buffer: &mut Vec<u8>) -> Vec<Remnant> {
    let table = mounts::table(proc);
    let mounts = CgroupMounts::parse(&table);
    let is_unused = |remnant: &Remnant| !need.in_use.contains(&remnant.id);
    let mut found = Vec::new();
    for parent in need.hierarchies.iter().flat_map(|hierarchy| mounts.folders_of(Path::new(hierarchy))) {
        found.extend(empty_cgroups(&parent, need).take(MOST_OF_A_KIND));
    }
    found.extend(table.lines().filter_map(runc_mount).filter(is_unused).take(MOST_OF_A_KIND));
    let stopped = docker::stopped_containers(proc, buffer).into_iter().flatten();
    let stopped = stopped.map(|id| Remnant { id, kind: RemnantKind::StoppedDockerContainer });
    found.extend(stopped.filter(is_unused).take(MOST_OF_A_KIND));
    found
}

fn empty_cgroups(parent: &Path, need: &RemnantNeed) -> impl Iterator<Item = Remnant> {
    parent.read_dir().into_iter().flatten().flatten().filter_map(|entry| {
        let id = cgroups::id_of(entry.file_name().as_ref()).filter(|id| !need.in_use.contains(id))?;
        let folder = entry.path();
        cgroups::is_empty(&folder).then(|| Remnant { id, kind: RemnantKind::EmptyCgroup(folder.display().to_string()) })
    })
}

/// `<run root>/<container>/rootfs`. The run root is `/run/yarn-container-executor` unless the site has moved it.
fn runc_mount(line: &str) -> Option<Remnant> {
    // Parsing every line would cost more than reading them does.
    let point = line.split(' ').nth(4)?.strip_suffix("/rootfs")?;
    let id = point.rsplit_once('/')?.1.parse().ok()?;
    // A user can mount FUSE wherever they can write, but not an overlay.
    let mount = MountInfo::from_line(line).ok().filter(|mount| mount.fs_type == "overlay")?;
    Some(Remnant { id, kind: RemnantKind::RuncMount(mount.mount_point.display().to_string()) })
}
