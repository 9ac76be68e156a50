//! Listing the containers' folders in a local dir's `nmPrivate`.

use std::ffi::CStr;
use std::os::fd::{AsFd, OwnedFd};
use std::str::FromStr;

use jiff::Timestamp;
use rustix::fs::{AtFlags, Dir, Mode, OFlags, StatxFlags};
use rustix::io::Result;
use rustix::path::Arg;

use crate::facts::place::PRIVATE_DIR;
use crate::ids::{ApplicationId, ContainerId};

/// Under DefaultContainerExecutor any job can fill these folders.
const MOST_ENTRIES: usize = 10_000;

/// The containers of every application whose own folder may have been there before `moment`.
pub fn older_than(local_dir: &OwnedFd, moment: Timestamp) -> Result<Vec<ContainerId>> {
    let mut private = open(local_dir, PRIVATE_DIR)?;
    let mut containers = Vec::new();
    for (_, name) in named::<ApplicationId>(&mut private) {
        if containers.len() >= MOST_ENTRIES || was_made_after(&private, &name, moment) {
            continue;
        }
        // The NodeManager may be deleting it.
        if let Ok(mut application) = open(private.fd()?, &name) {
            containers.extend(named::<ContainerId>(&mut application).into_iter().map(|(id, _)| id));
        }
    }
    Ok(containers)
}

fn open(parent: impl AsFd, name: impl Arg) -> Result<Dir> {
    let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    Dir::new(rustix::fs::openat(parent, name, flags, Mode::empty())?)
}

/// The entries whose names are ids of that type.
fn named<T: FromStr>(folder: &mut Dir) -> Vec<(T, std::ffi::CString)> {
    let entries = folder.take(MOST_ENTRIES).map_while(Result::ok);
    entries.filter_map(|it| Some((it.file_name().to_str().ok()?.parse().ok()?, it.file_name().to_owned()))).collect()
}

/// False where the kernel or the file system does not tell when a folder was made.
fn was_made_after(parent: &Dir, name: &CStr, moment: Timestamp) -> bool {
    let stat = parent.fd().and_then(|fd| rustix::fs::statx(fd, name, AtFlags::SYMLINK_NOFOLLOW, StatxFlags::BTIME));
    stat.is_ok_and(|it| it.stx_mask & StatxFlags::BTIME.bits() != 0 && it.stx_btime.tv_sec > moment.as_second())
}
