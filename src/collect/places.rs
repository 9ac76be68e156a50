//! Where the kernel shows a container's id: a process's working directory, output, cgroup and mounts.

use std::io::Read;

use procfs::process::MountInfo;
use rustix::io::{Errno, Result};

use super::mounts::Mounts;
use super::proc_dir::{LARGEST_FILE, ProcDir, Task, optional, undeleted};
use super::{cgroups, disks};
use crate::facts::place::{self, AppPath};
use crate::facts::{Cwd, CwdState, Image, PathKind, Place, Places};
use crate::ids::{ContainerId, Uid};

/// It reads links and follows none, so no file system that a job stands in can make it wait.
pub fn read(proc: &ProcDir, task: Task, mounts: &Mounts, buffer: &mut Vec<u8>) -> Result<Option<Box<Places>>> {
    let mut places = Places::default();
    if let Some(link) = link(proc, task, "cwd")? {
        places.cwd = cwd(&link);
        let folder = place::container_in(undeleted(&link).0).filter(|_| places.cwd.is_none());
        places.paths.extend(folder.map(|id| (id, PathKind::Folder)));
    }
    for stream in ["fd/1", "fd/2"] {
        places.paths.extend(link(proc, task, stream)?.and_then(|link| output(undeleted(&link).0)));
    }
    places.paths.dedup();
    places.cgroup = optional(proc.read(task, "cgroup", buffer))?.and_then(|it| cgroups::parse(it, || mounts.all(proc)));
    Ok((places != Places::default()).then(|| Box::new(places)))
}

/// A path that is too long to be told names no container, and must not make the process unreadable.
fn link(proc: &ProcDir, task: Task, name: &str) -> Result<Option<String>> {
    match optional(proc.link(&task.path(name))) {
        Err(Errno::NAMETOOLONG) => Ok(None),
        result => result,
    }
}

fn cwd(link: &str) -> Option<Cwd> {
    let (path, deleted) = undeleted(link);
    let app_path = AppPath::parse(path)?;
    let (place, below) = app_path.work_dir()?;
    Some(Cwd { place, top: below.is_empty(), retired: app_path.retired, deleted })
}

fn output(path: &str) -> Option<(ContainerId, PathKind)> {
    let id = place::container_in(path)?;
    // What the launch script and the frameworks' commands redirect to, such as `AppMaster.stderr` or `taskmanager.out`.
    let is_launchs = ["stdout", "stderr", ".out", ".err"].iter().any(|ending| path.ends_with(ending));
    let kind = match Place::of_work_path(path) {
        Some(_) => PathKind::WorkFile,
        None if is_launchs && !path.ends_with("/nohup.out") => PathKind::LaunchLog,
        None => PathKind::OtherLog,
    };
    Some((id, kind))
}

pub fn cwd_state(proc: &ProcDir, task: Task) -> Result<CwdState> {
    let stat = proc.metadata(&task.path("cwd"))?;
    Ok(CwdState { owner: Uid(stat.st_uid), unlinked: stat.st_nlink == 0, changed: disks::ctime(&stat) })
}

/// YARN mounts a container's log dir and its application's local dirs into the image, each at its own path.
pub fn image(proc: &ProcDir, task: Task) -> Result<Option<Box<Image>>> {
    let mut bytes = Vec::new();
    let mut file = std::fs::File::from(proc.open_of(task, "mountinfo")?).take(LARGEST_FILE as u64);
    file.read_to_end(&mut bytes).map_err(|error| Errno::from_io_error(&error).unwrap_or(Errno::IO))?;
    let text = String::from_utf8_lossy(&bytes);
    let mounts =
        text.lines().filter(|line| line.contains("application_")).filter_map(|it| MountInfo::from_line(it).ok());
    let points: Vec<String> = mounts.map(|mount| mount.mount_point.to_string_lossy().into_owned()).collect();
    let log_dirs = points.iter().filter(|point| AppPath::parse(point).is_none());
    let Some(id) = log_dirs.filter_map(|point| place::container_in(point)).next() else { return Ok(None) };
    let app_dir = points.iter().filter_map(|point| AppPath::parse(point)).find(|it| it.application == id.application());
    let place = app_dir.map(|it| Place { id, local_dir: it.local_dir.to_owned(), user: Some(it.user.to_owned()) });
    Ok(Some(Box::new(Image { id, place })))
}
