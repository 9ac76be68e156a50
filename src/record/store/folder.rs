//! The store's folder and its files, used only if nobody but root can have written them.

use std::fs::{self, DirBuilder, File, Metadata, TryLockError};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rustix::fs::{Mode, OFlags};

use super::about;

/// Well above what yreap writes to any one file.
const LARGEST_FILE: u64 = 16 << 20;
const WRITABLE_BY_OTHERS: u32 = 0o022;
/// In a folder with this bit, as in /tmp, others cannot replace what root owns.
const STICKY: u32 = 0o1000;

#[derive(Clone, Debug)]
pub struct Store {
    path: PathBuf,
}

/// Changes whenever a file is replaced, written or given other rights.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Stamp {
    inode: u64,
    size: u64,
    changed: (i64, i64),
}

impl Store {
    /// `None` if there is no such folder.
    pub fn open(path: &Path) -> io::Result<Option<Store>> {
        let metadata = match path.metadata() {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            other => other?,
        };
        if !metadata.is_dir() {
            return Err(ErrorKind::NotADirectory.into());
        }
        if !is_roots_alone(&metadata) {
            return Err(untrusted("it"));
        }
        Ok(Some(Store { path: trusted_path(path)? }))
    }

    pub fn create(path: &Path) -> io::Result<Store> {
        if let Some(existing) = path.ancestors().find(|folder| folder.exists()) {
            trusted_path(existing)?;
        }
        DirBuilder::new().recursive(true).mode(0o700).create(path)?;
        Store::open(path)?.ok_or(ErrorKind::NotFound.into())
    }

    pub fn stamp(&self, name: &str) -> Option<Stamp> {
        let file = self.path.join(name).symlink_metadata().ok()?;
        Some(Stamp { inode: file.ino(), size: file.size(), changed: (file.ctime(), file.ctime_nsec()) })
    }

    pub(super) fn file(&self, name: &str, flags: OFlags) -> io::Result<File> {
        let open = || {
            // Without NONBLOCK, a FIFO in a file's place would never open.
            let flags = flags | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
            let file = File::from(rustix::fs::open(self.path.join(name), flags, Mode::RUSR | Mode::WUSR)?);
            match file.metadata()? {
                metadata if !metadata.is_file() => Err(io::Error::other("it is not a regular file")),
                metadata if !is_roots_alone(&metadata) => Err(untrusted("it")),
                _ => Ok(file),
            }
        };
        open().map_err(|error| about(name, error))
    }

    pub(super) fn existing_file(&self, name: &str) -> io::Result<Option<File>> {
        match self.file(name, OFlags::RDONLY) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            other => other.map(Some),
        }
    }

    pub(super) fn read(&self, name: &str) -> io::Result<Option<Vec<u8>>> {
        let Some(file) = self.existing_file(name)? else { return Ok(None) };
        let mut bytes = Vec::with_capacity(file.metadata()?.len().min(LARGEST_FILE) as usize);
        file.take(LARGEST_FILE).read_to_end(&mut bytes).map_err(|error| about(name, error))?;
        Ok(Some(bytes))
    }

    /// A reader sees the old file or the new one. `durable` makes that hold through a loss of power too.
    ///
    /// Each file has one writer at a time, so the draft has a fixed name, and crashes cannot pile drafts up.
    pub(super) fn replace(&self, name: &str, contents: &[u8], durable: bool) -> io::Result<()> {
        let draft = format!("{name}.new");
        let mut file = self.file(&draft, OFlags::WRONLY | OFlags::CREATE | OFlags::TRUNC)?;
        let mut finish = || {
            file.write_all(contents)?;
            if durable {
                file.sync_data()?;
            }
            fs::rename(self.path.join(&draft), self.path.join(name))
        };
        finish().map_err(|error| {
            let _ = fs::remove_file(self.path.join(&draft));
            about(name, error)
        })
    }

    /// The lock lasts as long as the file is open. `WouldBlock` means that another process kept it all the while.
    pub fn lock(&self, name: &str) -> io::Result<File> {
        const PATIENCE: Duration = Duration::from_millis(1500);
        let (file, began) = (self.file(name, OFlags::RDWR | OFlags::CREATE)?, Instant::now());
        loop {
            match file.try_lock() {
                Ok(()) => return Ok(file),
                Err(TryLockError::WouldBlock) if began.elapsed() < PATIENCE => {
                    std::thread::sleep(Duration::from_millis(5))
                }
                Err(TryLockError::WouldBlock) => {
                    return Err(io::Error::new(ErrorKind::WouldBlock, format!("another yreap holds {name}")));
                }
                Err(TryLockError::Error(error)) => return Err(about(name, error)),
            }
        }
    }
}

fn is_roots_alone(metadata: &Metadata) -> bool {
    metadata.uid() == 0 && metadata.mode() & WRITABLE_BY_OTHERS == 0
}

/// The path without links, if only root can change where it leads.
fn trusted_path(path: &Path) -> io::Result<PathBuf> {
    let mut has_links = false;
    for step in path.ancestors() {
        let metadata = step.symlink_metadata()?;
        let has_harmless_mode = metadata.is_symlink() || metadata.mode() & STICKY != 0;
        let is_trusted = is_roots_alone(&metadata) || (metadata.uid() == 0 && has_harmless_mode);
        if !is_trusted {
            return Err(untrusted(step.display()));
        }
        has_links |= metadata.is_symlink();
    }
    if has_links { trusted_path(&path.canonicalize()?) } else { Ok(path.to_owned()) }
}

fn untrusted(what: impl std::fmt::Display) -> io::Error {
    io::Error::other(format!("someone other than root can write to {what}"))
}
