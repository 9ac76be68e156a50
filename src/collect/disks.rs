//! The local dirs: who owns them, and each container's pid file and folders.

use std::collections::BTreeMap;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use jiff::Timestamp;
use rustc_hash::FxHashSet;
use rustix::fs::{AtFlags, FileType, Mode, OFlags, Stat, StatVfsMountFlags};
use rustix::io::{Errno, Result};

use super::proc_dir::{ProcDir, Task, optional};
use super::rights::{Account, as_account};
use super::root::Root;
use super::timed_reader::{Job, Resource, TimedReader};
use super::{lock, private_folders};
use crate::facts::place::{self, PRIVATE_DIR};
use crate::facts::{Disk, DiskIndex, Failure, FileNeed, FolderDates, PidFile, PrivateDir, Read};
use crate::ids::{ContainerId, Namespace, Pid, Uid};

/// A local dir, and the way into the mount namespace that it belongs to.
#[derive(Clone)]
pub struct Location {
    pub mounts: Option<Namespace>,
    pub path: String,
    /// `/proc/PID/root` of some process in that namespace.
    pub root: Option<PathBuf>,
    /// The process that named it.
    pub named_by: Task,
}

impl Location {
    fn root(&self) -> Result<Root> {
        Root::open(self.root.as_deref()).map_err(errno)
    }

    fn open(&self, root: &Root) -> Result<OwnedFd> {
        let path = root.resolve(Path::new(&self.path));
        rustix::fs::open(path, OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())
    }
}

impl Job for Location {
    type Output = Result<Option<PrivateDir>>;

    fn resource(&self) -> Resource {
        Resource::Disk(self.mounts, self.path.clone())
    }
}

fn errno(error: std::io::Error) -> Errno {
    Errno::from_io_error(&error).unwrap_or(Errno::IO)
}

/// Each is looked at with the rights of the process that named it. Root goes on only to fixed names in what that finds.
pub fn survey(proc: Arc<ProcDir>, locations: Vec<Location>, timed: &TimedReader) -> Vec<Read<Option<PrivateDir>>> {
    let results = timed.run(locations, move |location, buffer| {
        let (account, root) = (Account::of(&proc, location.named_by, buffer).map_err(errno)?, location.root()?);
        as_account(&account, || optional(private_dir(location, &root))).map_err(errno)?.map(Option::flatten)
    });
    results.into_iter().map(|result| result.map_or(Read::Failed(Failure::Blocked), Read::from)).collect()
}

fn private_dir(location: &Location, root: &Root) -> Result<Option<PrivateDir>> {
    let dir = location.open(root)?;
    // A link in its place would let anyone borrow the NodeManager's ownership for a folder of their own.
    let (private, parent) = (stat(&dir, PRIVATE_DIR)?, rustix::fs::fstat(&dir)?);
    let is_writable = |stat: &Stat| Mode::from_raw_mode(stat.st_mode).contains(Mode::WUSR);
    let is_mounted_read_only = rustix::fs::fstatvfs(&dir)?.f_flag.contains(StatVfsMountFlags::RDONLY);
    Ok(FileType::from_raw_mode(private.st_mode).is_dir().then_some(PrivateDir {
        owner: Uid(private.st_uid),
        parent_owner: Uid(parent.st_uid),
        inode: (private.st_dev, private.st_ino),
        read_only: is_mounted_read_only || !is_writable(&parent),
    }))
}

struct Search {
    location: Location,
    needs: Vec<FileNeed>,
}

impl Job for Search {
    /// A disk that holds only what was found.
    type Output = Disk;

    fn resource(&self) -> Resource {
        self.location.resource()
    }
}

/// Adds what it finds to `disks`. `needs` is sorted.
pub fn read_files(locations: &[Location], disks: &mut [Disk], needs: &[(DiskIndex, FileNeed)], timed: &TimedReader) {
    let mut by_disk: BTreeMap<DiskIndex, Vec<FileNeed>> = BTreeMap::new();
    for (disk, need) in needs {
        by_disk.entry(*disk).or_default().push(need.clone());
    }
    let searched: Vec<DiskIndex> = by_disk.keys().copied().collect();
    let jobs = by_disk.into_iter().map(|(disk, needs)| Search { location: locations[disk].clone(), needs });
    let with_pid_file = Mutex::default();
    let results = timed.run(jobs.collect(), move |job, _| search(job, &with_pid_file));
    for (index, found) in searched.into_iter().zip(results) {
        if let Some(found) = found {
            disks[index].absorb(found);
        }
    }
}

fn search(job: &Search, with_pid_file: &Mutex<FxHashSet<ContainerId>>) -> Disk {
    let mut found = Disk::default();
    // If the disk was unmounted since the survey, "no such file" would mean nothing.
    let open = || {
        let dir = job.location.open(&job.location.root()?)?;
        let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        rustix::fs::openat(&dir, PRIVATE_DIR, flags, Mode::empty()).map(|_| dir)
    };
    let dir = match open() {
        Ok(dir) => dir,
        Err(error) => {
            job.needs.iter().for_each(|need| found.or_fail(need.clone(), error.into()));
            return found;
        }
    };
    for need in &job.needs {
        match need {
            FileNeed::FirstPidFile(id) if lock(with_pid_file).contains(id) => {}
            FileNeed::PidFile(id) | FileNeed::FirstPidFile(id) => {
                let file = pid_file(&dir, *id);
                if let Ok(PidFile::Names { .. }) = file {
                    lock(with_pid_file).insert(*id);
                }
                found.containers.entry(*id).or_default().pid_file = file.into();
            }
            FileNeed::Dates(id) => found.containers.entry(*id).or_default().dates = dates(&dir, *id).into(),
            FileNeed::WorkDir(id, user) => {
                let exists = optional(stat(&dir, &place::work_dir(user, *id))).map(|stat| stat.is_some());
                found.containers.entry(*id).or_default().work_dirs.insert(user.clone(), exists.into());
            }
            FileNeed::Listing(moment) => found.listing = private_folders::older_than(&dir, *moment).into(),
            FileNeed::UserDir(user) => {
                let owner = optional(stat(&dir, &place::user_dir(user))).map(|stat| stat.map(|it| Uid(it.st_uid)));
                found.user_dir_owners.insert(user.clone(), owner.into());
            }
        }
    }
    found
}

fn dates(dir: &OwnedFd, id: ContainerId) -> Result<FolderDates> {
    let Some(folder) = optional(stat(dir, &place::private_folder(id)))? else { return Ok(FolderDates::default()) };
    let exit_code = optional(stat(dir, &(place::pid_file(id) + ".exitcode")))?;
    Ok(FolderDates { changed: Some(mtime(&folder)), exited: exit_code.as_ref().map(mtime) })
}

/// Under DefaultContainerExecutor any job can put a link, a FIFO or gigabytes in a pid file's place.
fn pid_file(dir: &OwnedFd, id: ContainerId) -> Result<PidFile> {
    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    let file = match rustix::fs::openat(dir, place::pid_file(id), flags, Mode::empty()) {
        Err(Errno::NOENT) => return Ok(PidFile::Absent),
        Err(Errno::LOOP | Errno::NXIO) => return Ok(PidFile::Garbage),
        result => result?,
    };
    let stat = rustix::fs::fstat(&file)?;
    if !FileType::from_raw_mode(stat.st_mode).is_file() {
        return Ok(PidFile::Garbage);
    }
    let mut bytes = [0; 4096];
    let length = rustix::io::read(&file, &mut bytes)?;
    // The NodeManager takes the first line that is a positive number.
    let pid = String::from_utf8_lossy(&bytes[..length]).lines().find_map(|line| Pid::parse(line.trim()));
    Ok(pid.map_or(PidFile::Garbage, |pid| PidFile::Names { pid, written: mtime(&stat) }))
}

fn stat(dir: &OwnedFd, path: &str) -> Result<Stat> {
    rustix::fs::statat(dir, path, AtFlags::SYMLINK_NOFOLLOW)
}

fn mtime(stat: &Stat) -> Timestamp {
    file_time(stat.st_mtime, stat.st_mtime_nsec as i32)
}

pub(super) fn ctime(stat: &Stat) -> Timestamp {
    file_time(stat.st_ctime, stat.st_ctime_nsec as i32)
}

/// A file's owner can set any time, so keep to a range where adding to it cannot overflow.
fn file_time(seconds: i64, nanoseconds: i32) -> Timestamp {
    Timestamp::new(seconds.clamp(0, u32::MAX.into()), nanoseconds).unwrap_or_default()
}
