//! What a process has open, from what /proc says of its descriptors. None of the files is ever opened.

use rustix::fs::{AtFlags, CWD, OFlags, StatxFlags};
use rustix::io::{Errno, Result};

use super::proc_dir::{ProcDir, Task};
use super::sockets::Tables;
use crate::ids::Namespace;

#[derive(Debug, Default)]
pub struct OpenFiles {
    pub files: Vec<OpenFile>,
    /// By inode.
    pub sockets: Vec<u64>,
    pub tables: Tables,
    /// Its network namespace, if it has a socket.
    pub network: Option<Namespace>,
    /// How many descriptors were looked at.
    pub examined: usize,
    pub is_cut_short: bool,
}

#[derive(Debug)]
pub struct OpenFile {
    pub descriptor: i32,
    pub path: String,
    pub is_deleted: bool,
    pub is_written: bool,
    pub is_locked: bool,
}

/// A file with no name left.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct DeletedFile {
    device: u64,
    inode: u64,
    pub disk_bytes: u64,
}

/// Looks at no more than `most` descriptors, the lowest first.
pub fn read(proc: &ProcDir, task: Task, most: usize, buffer: &mut Vec<u8>) -> Result<OpenFiles> {
    let descriptors = proc.numbers(&task.path("fd"), 0)?;
    let examined = descriptors.len().min(most);
    let mut open = OpenFiles { examined, is_cut_short: examined < descriptors.len(), ..OpenFiles::default() };
    for &(descriptor, _) in &descriptors[..examined] {
        let link = format!("{task}/fd/{descriptor}");
        let target = match proc.link(&link) {
            Ok(target) => target,
            Err(Errno::NOENT) => continue,
            Err(_) => {
                open.is_cut_short = true;
                continue;
            }
        };
        if let Some(inode) = target.strip_prefix("socket:[") {
            open.sockets.extend(inode.trim_end_matches(']').parse::<u64>());
            open.tables |= Tables::of(proc, &link);
        } else if target.starts_with('/') && target != "/dev/null" && !target.starts_with("/memfd:") {
            open.files.push(file(proc, task, descriptor.0, &target, buffer));
        }
    }
    if !open.sockets.is_empty() {
        open.network = Some(proc.namespace(task, "net")?);
    }
    Ok(open)
}

fn file(proc: &ProcDir, task: Task, descriptor: i32, target: &str, buffer: &mut Vec<u8>) -> OpenFile {
    let deleted = target.strip_suffix(" (deleted)");
    let path = deleted.unwrap_or(target).to_owned();
    let mut file = OpenFile { descriptor, path, is_deleted: deleted.is_some(), is_written: false, is_locked: false };
    // Most of a JVM's descriptors are its class path. One call on the link rules those out, where `fdinfo` takes three.
    if file.path.ends_with(".jar") && is_read_only(proc, task, descriptor) {
        return file;
    }
    let info = proc.read(task, &format!("fdinfo/{descriptor}"), buffer).unwrap_or_default();
    for line in String::from_utf8_lossy(info).lines() {
        if let Some(flags) = line.strip_prefix("flags:").and_then(|flags| u32::from_str_radix(flags.trim(), 8).ok()) {
            file.is_written = OFlags::from_bits_retain(flags).intersects(OFlags::WRONLY | OFlags::RDWR);
        }
        file.is_locked |= line.starts_with("lock:");
    }
    file
}

/// The mode of a link under `fd` says how that file was opened.
fn is_read_only(proc: &ProcDir, task: Task, descriptor: i32) -> bool {
    proc.path_of(task, &format!("fd/{descriptor}")).symlink_metadata().is_ok_and(|link| link.permissions().readonly())
}

/// `None` if the file has a name after all. This reaches the file's own file system, which may be stalled.
pub fn deleted_file(proc: &ProcDir, task: Task, descriptor: i32) -> Option<DeletedFile> {
    const BLOCK_BYTES: u64 = 512;
    let link = format!("fd/{descriptor}");
    let wanted = StatxFlags::INO | StatxFlags::NLINK | StatxFlags::BLOCKS;
    // The flag keeps NFS and FUSE from asking their server, and from writing the file's pages back first.
    let (device, inode, is_nameless, blocks) =
        match rustix::fs::statx(CWD, proc.path_of(task, &link), AtFlags::STATX_DONT_SYNC, wanted) {
            Ok(it) => {
                let device = rustix::fs::makedev(it.stx_dev_major, it.stx_dev_minor);
                (device, it.stx_ino, it.stx_nlink == 0, it.stx_blocks)
            }
            // Before Linux 4.11.
            Err(Errno::NOSYS) => {
                let it = proc.metadata(&task.path(&link)).ok()?;
                (it.st_dev, it.st_ino, it.st_nlink == 0, it.st_blocks as u64)
            }
            Err(_) => return None,
        };
    is_nameless.then_some(DeletedFile { device, inode, disk_bytes: blocks.saturating_mul(BLOCK_BYTES) })
}
