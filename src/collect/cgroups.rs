//! The cgroup that LinuxContainerExecutor names after a container.

use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use procfs::process::MountInfo;

use crate::facts::Cgroup;
use crate::ids::{ContainerId, Pid, Uid};

/// From the contents of `/proc/PID/cgroup`.
pub(super) fn parse<'m>(bytes: &[u8], mounts: impl FnOnce() -> &'m [MountInfo]) -> Option<Cgroup> {
    memchr::memmem::find(bytes, b"container_")?;
    let text = String::from_utf8_lossy(bytes);
    // From the end, where the v2 line is.
    let (controllers, folder, id) = text.lines().rev().find_map(|line| {
        let (controllers, path) = line.split_once(':')?.1.split_once(':')?;
        // The outermost match: Docker adds a level below it, and a job could add more.
        let named = Path::new(path).ancestors().filter_map(|folder| Some((folder, id_of(folder)?))).last()?;
        Some((controllers, named.0, named.1))
    })?;
    let mounted = mounts()
        .iter()
        .filter(|mount| serves(mount, controllers))
        .find_map(|mount| Some(mount.mount_point.join(folder.strip_prefix(&mount.root).ok()?)));
    let folders = mounted.iter().flat_map(|folder| folder.ancestors().take(2));
    let owners = folders.map_while(|folder| Some(Uid(folder.metadata().ok()?.uid()))).collect();
    Some(Cgroup { id, owners, folder: mounted })
}

pub(super) fn id_of(folder: &Path) -> Option<ContainerId> {
    let name = folder.file_name()?.to_str()?;
    name.strip_prefix("runc-").unwrap_or(name).parse().ok()
}

fn serves(mount: &MountInfo, controllers: &str) -> bool {
    match controllers.split(',').next().filter(|first| !first.is_empty()) {
        None => mount.fs_type == "cgroup2",
        Some(controller) => {
            let (key, value) = controller.split_once('=').map_or((controller, None), |(key, value)| (key, Some(value)));
            mount.fs_type == "cgroup" && mount.super_options.get(key).is_some_and(|found| found.as_deref() == value)
        }
    }
}

/// The systemd service that the contents of `/proc/PID/cgroup` put a process in. A login is a scope, and no service.
pub(super) fn service(bytes: &[u8]) -> Option<String> {
    let text = String::from_utf8_lossy(bytes);
    let is_unit = |part: &&str| part.ends_with(".service") || part.ends_with(".scope");
    let mut systemds = text.lines().rev().filter(|line| line.starts_with("0::") || line.contains(":name=systemd:"));
    let unit = systemds.find_map(|line| line.rsplit('/').find(is_unit))?;
    unit.ends_with(".service").then(|| unit.to_owned())
}

/// It exists, and has no process in or below it.
pub fn is_empty(folder: &Path) -> bool {
    occupants(folder).is_ok_and(|pids| pids.is_empty())
}

/// Every process in a cgroup and the ones below it. One outside our PID namespace is listed as 0.
pub fn occupants(folder: &Path) -> io::Result<Vec<Pid>> {
    let (mut pids, mut pending) = (Vec::new(), vec![PathBuf::from(folder)]);
    while let Some(folder) = pending.pop() {
        pids.extend(
            std::fs::read_to_string(folder.join("cgroup.procs"))?
                .lines()
                .map(|line| Pid::parse(line).unwrap_or_default()),
        );
        for entry in folder.read_dir()? {
            let entry = entry?;
            if entry.file_type()?.is_dir() {
                pending.push(entry.path());
            }
        }
    }
    Ok(pids)
}
