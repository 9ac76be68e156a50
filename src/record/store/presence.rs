//! Whether a watcher is at work: it holds a lock, and keeps touching the lock's file.

use std::fs::{File, TryLockError};
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::time::{Duration, SystemTime};

use super::Store;

const FILE: &str = "watcher.lock";
pub const HEARTBEAT: Duration = Duration::from_secs(10);
/// A watcher that has been silent for this long is stopped or stuck.
const LONGEST_SILENCE: Duration = Duration::from_secs(60);

pub struct Presence(File);

impl Presence {
    pub fn claim(store: &Store) -> io::Result<Presence> {
        let presence = Presence(store.lock(FILE).map_err(|error| match error.kind() {
            ErrorKind::WouldBlock => io::Error::other("another `yreap watch` is using it"),
            _ => error,
        })?);
        presence.beat();
        Ok(presence)
    }

    /// Someone has deleted the store from under the watcher.
    pub fn is_removed(&self) -> bool {
        self.0.metadata().is_ok_and(|metadata| metadata.nlink() == 0)
    }

    pub fn beat(&self) {
        // If this fails, the watcher shows as down, which is right for one that cannot write.
        let _ = self.0.set_modified(SystemTime::now());
    }
}

pub fn is_watcher_up(store: &Store) -> io::Result<bool> {
    let Some(file) = store.existing_file(FILE)? else { return Ok(false) };
    let is_held = matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock));
    let silence = file.metadata()?.modified()?.elapsed().unwrap_or_default();
    Ok(is_held && silence < LONGEST_SILENCE)
}
