//! The local dirs: who owns them, and each container's pid file and folders.

use std::collections::BTreeMap;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use jiff::Timestamp;
use rustix::fs::{AtFlags, FileType, Mode, OFlags, Stat};
use rustix::io::Errno;

use super::root::Root;
use super::timed_reader::{Job, Resource, TimedReader};
use crate::facts::place::{self, PRIVATE_DIR};
use crate::facts::{Disk, Folder, PidFile, Presence};
use crate::ids::{ContainerId, Namespace, Pid, Uid};

/// A local dir, and the way into the mount namespace that it belongs to.
#[derive(Clone)]
pub struct Location {
    pub mounts: Option<Namespace>,
    pub path: String,
    /// `/proc/PID/root` of some process in that namespace.
    pub root: Option<PathBuf>,
}

/// What to look up of one container.
pub struct Lookup {
    pub id: ContainerId,
    pub user: Option<String>,
    /// Indexes of disks, like `work_disk`.
    pub disks: Vec<usize>,
    pub work_disk: Option<usize>,
    /// Also read what can date a break, and do not stop at the first pid file.
    pub thorough: bool,
}

impl Location {
    fn open(&self) -> Result<OwnedFd, Errno> {
        let root = Root::open(self.root.as_deref()).map_err(|_| Errno::ACCESS)?;
        let path = root.resolve(Path::new(&self.path));
        rustix::fs::open(path, OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())
    }

    fn unread(&self) -> Disk {
        Disk { mounts: self.mounts, path: self.path.clone(), ..Disk::default() }
    }
}

impl Job for Location {
    type Output = Disk;

    fn resource(&self) -> Resource {
        Resource::Disk(self.mounts, self.path.clone())
    }
}

/// Each disk, and the indexes of those that did not respond.
pub fn survey(locations: &[Location], timed: &TimedReader) -> (Vec<Disk>, Vec<usize>) {
    let results = timed.run(locations.to_vec(), |location, _| {
        let mut disk = location.unread();
        // A link in its place would let anyone borrow the NodeManager's ownership for a folder of their own.
        let found = location
            .open()
            .and_then(|dir| Ok((rustix::fs::statat(&dir, PRIVATE_DIR, AtFlags::SYMLINK_NOFOLLOW)?, dir)));
        if let Some((stat, dir)) = found.ok().filter(|(stat, _)| FileType::from_raw_mode(stat.st_mode).is_dir()) {
            (disk.owner, disk.inode) = (Some(Uid(stat.st_uid)), Some((stat.st_dev, stat.st_ino)));
            if open_private(&dir).is_ok() {
                disk.private = Presence::Present;
            }
        }
        disk
    });
    let stalled = (0..results.len()).filter(|&index| results[index].is_none()).collect();
    (
        results.into_iter().zip(locations).map(|(disk, location)| disk.unwrap_or_else(|| location.unread())).collect(),
        stalled,
    )
}

fn open_private(dir: &OwnedFd) -> Result<OwnedFd, Errno> {
    rustix::fs::openat(
        dir,
        PRIVATE_DIR,
        OFlags::RDONLY | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC,
        Mode::empty(),
    )
}

struct Search {
    disk: usize,
    location: Location,
    lookups: Vec<usize>,
}

#[derive(Default)]
struct Found {
    folders: Vec<(ContainerId, Folder)>,
    user_dir_owners: BTreeMap<String, Uid>,
}

impl Job for Search {
    type Output = Found;

    fn resource(&self) -> Resource {
        self.location.resource()
    }
}

/// Adds what it finds to `disks`, and returns the indexes of those that did not respond.
pub fn look_up(locations: &[Location], disks: &mut [Disk], lookups: Vec<Lookup>, timed: &TimedReader) -> Vec<usize> {
    let mut wanted: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
    for (index, lookup) in lookups.iter().enumerate() {
        for &disk in &lookup.disks {
            wanted.entry(disk).or_default().push(index);
        }
    }
    let searched: Vec<usize> = wanted.keys().copied().collect();
    let jobs = wanted.into_iter().map(|(disk, lookups)| Search { disk, location: locations[disk].clone(), lookups });
    let lookups: Arc<Vec<_>> = Arc::new(lookups.into_iter().map(|lookup| (lookup, OnceLock::<()>::new())).collect());
    let results = timed.run(jobs.collect(), move |job, _| {
        let mut found = Found::default();
        // If the disk was unmounted since the survey, "no such file" would mean nothing.
        let Some(dir) = job.location.open().ok().filter(|dir| open_private(dir).is_ok()) else { return found };
        for (lookup, has_pid_file) in job.lookups.iter().map(|&index| &lookups[index]) {
            let wants_pid_file = lookup.thorough || has_pid_file.get().is_none();
            let folder = folder(&dir, lookup, wants_pid_file, lookup.work_disk == Some(job.disk));
            if matches!(folder.pid_file, PidFile::Names { .. }) {
                has_pid_file.get_or_init(|| ());
            }
            if let Some(user) =
                lookup.user.as_ref().filter(|user| lookup.thorough && !found.user_dir_owners.contains_key(*user))
            {
                found
                    .user_dir_owners
                    .extend(stat(&dir, &place::user_dir(user)).ok().map(|stat| (user.clone(), Uid(stat.st_uid))));
            }
            if folder != Folder::default() {
                found.folders.push((lookup.id, folder));
            }
        }
        found
    });

    let mut stalled = Vec::new();
    for (index, found) in searched.into_iter().zip(results) {
        let Some(found) = found else {
            stalled.push(index);
            continue;
        };
        disks[index].user_dir_owners.extend(found.user_dir_owners);
        for (id, folder) in found.folders {
            let known = disks[index].containers.entry(id).or_default();
            if folder.pid_file != PidFile::Unknown {
                known.pid_file = folder.pid_file;
            }
            (known.changed, known.exited) = (known.changed.max(folder.changed), known.exited.max(folder.exited));
            known.work_dirs.extend(folder.work_dirs);
        }
    }
    stalled
}

fn folder(dir: &OwnedFd, lookup: &Lookup, wants_pid_file: bool, holds_work_dir: bool) -> Folder {
    let mut folder = Folder::default();
    if wants_pid_file {
        let private = place::private_folder(lookup.id);
        let path = format!("{private}/{}.pid", lookup.id);
        folder.pid_file = pid_file(dir, &path);
        if lookup.thorough {
            // After the pid file, so that a deletion that was seen is also dated.
            folder.changed = stat(dir, &private).ok().as_ref().and_then(mtime);
            folder.exited = folder.changed.and_then(|_| mtime(&stat(dir, &format!("{path}.exitcode")).ok()?));
        }
    }
    if let Some(user) = lookup.user.as_ref().filter(|_| holds_work_dir) {
        let presence = match stat(dir, &place::work_dir(user, lookup.id)) {
            Ok(_) => Presence::Present,
            Err(Errno::NOENT) => Presence::Absent,
            Err(_) => Presence::Unknown,
        };
        folder.work_dirs.insert(user.clone(), presence);
    }
    folder
}

/// Under DefaultContainerExecutor any job can put a link, a FIFO or gigabytes in a pid file's place.
fn pid_file(dir: &OwnedFd, path: &str) -> PidFile {
    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    let read = || {
        let file = rustix::fs::openat(dir, path, flags, Mode::empty())?;
        let stat = rustix::fs::fstat(&file)?;
        if !FileType::from_raw_mode(stat.st_mode).is_file() {
            return Ok(None);
        }
        let mut bytes = [0; 4096];
        let length = rustix::io::read(&file, &mut bytes)?;
        // The NodeManager takes the first line that is a positive number.
        Ok(String::from_utf8_lossy(&bytes[..length]).lines().find_map(|line| Pid::parse(line.trim())).zip(mtime(&stat)))
    };
    match read() {
        Ok(Some((pid, written))) => PidFile::Names { pid, written },
        Ok(None) | Err(Errno::LOOP | Errno::NXIO) => PidFile::Garbage,
        Err(Errno::NOENT) => PidFile::Absent,
        Err(_) => PidFile::Unknown,
    }
}

fn stat(dir: &OwnedFd, path: &str) -> Result<Stat, Errno> {
    rustix::fs::statat(dir, path, AtFlags::SYMLINK_NOFOLLOW)
}

fn mtime(stat: &Stat) -> Option<Timestamp> {
    file_time(stat.st_mtime, stat.st_mtime_nsec as i32)
}

pub(super) fn ctime(stat: &Stat) -> Option<Timestamp> {
    file_time(stat.st_ctime, stat.st_ctime_nsec as i32)
}

/// A file's owner can set any time, so keep to a range where adding to it cannot overflow.
fn file_time(seconds: i64, nanoseconds: i32) -> Option<Timestamp> {
    Timestamp::new(seconds.clamp(0, u32::MAX.into()), nanoseconds).ok()
}
