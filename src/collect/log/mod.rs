//! Looking up containers in a NodeManager's log. docs/secured-clusters.md says how far it can be believed.

mod clock;
mod files;
mod lines;
mod reader;

use std::collections::BTreeMap;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use jiff::tz::TimeZone;
use rustc_hash::FxHashMap;

pub use lines::{Line, parse};
pub use reader::Launches;
use reader::{Limits, MARGIN, Reader, Source};

use super::jvm_process::{self, open_regular_file};
use super::lock;
use super::proc_dir::{ProcDir, Task};
use super::timed_reader::{Job, Resource, TimedReader};
use crate::facts::ContainerLog;
use crate::ids::ContainerId;

/// Counted back from the end of the log. It is two files of the stock size.
const MOST_BYTES: u64 = 512 << 20;
const TIME_LIMIT: Duration = Duration::from_secs(1);

pub struct Request {
    pub task: Task,
    pub in_other_mounts: bool,
    pub launches: Launches,
    /// Keep one for each NodeManager process, so that a later scan reads only what has been added.
    pub memory: Memory,
}

impl Job for Request {
    type Output = Result<Logs, String>;

    fn resource(&self) -> Resource {
        Resource::Log(self.task.pid)
    }
}

pub type Logs = BTreeMap<ContainerId, ContainerLog>;

/// Clones share what is remembered.
#[derive(Clone, Default)]
pub struct Memory(Arc<Mutex<Remembered>>);

#[derive(Default)]
struct Remembered {
    /// The file that the NodeManager was seen to write, by its own name for it and by identity.
    current: Option<(PathBuf, FileId)>,
    /// By identity, which a file keeps when it is rolled.
    readers: FxHashMap<FileId, Reader>,
}

/// Device and inode.
type FileId = (u64, u64);

/// For each request, a log for each of its launches, or why the NodeManager's log cannot be used.
pub fn read(proc: Arc<ProcDir>, requests: Vec<Request>, timed: &TimedReader) -> Vec<Result<Logs, String>> {
    // Less than `timed` waits for a read, so that a long search ends with what it has found.
    let time_limit = TIME_LIMIT.min(timed.time_left() / 5);
    let results = timed.run(requests, move |request, buffer| {
        // No lock is held while a disk may hang.
        let mut remembered = std::mem::take(&mut *lock(&request.memory.0));
        let limits = Limits { bytes: MOST_BYTES, deadline: Instant::now() + time_limit };
        let logs = remembered.read(&proc, request, limits, buffer)?;
        *lock(&request.memory.0) = remembered;
        Ok(logs)
    });
    results
        .into_iter()
        .map(|result| result.unwrap_or_else(|| Err("reading it did not finish in time".to_owned())))
        .collect()
}

impl Remembered {
    fn read(
        &mut self,
        proc: &ProcDir,
        request: &Request,
        limits: Limits,
        buffer: &mut Vec<u8>,
    ) -> Result<Logs, String> {
        let Request { task, in_other_mounts, ref launches, .. } = *request;
        let mut text = Vec::new();
        // Listing a NodeManager's descriptors costs more than all the rest, so it is done only when the file has changed.
        if let Some((name, known)) = self.current.clone() {
            let logs = jvm_process::with_its_rights(proc, task, in_other_mounts, buffer, |process| {
                let path = process.root.resolve(&name);
                if file_id(&path).ok() != Some(known) {
                    return Ok(None);
                }
                self.search(&path, clock::zone_of(&process).as_ref(), launches, limits, &mut text)
                    .map(Some)
                    .map_err(|error| problem(&name, error))
            })?;
            if let Some(logs) = logs {
                return Ok(logs);
            }
        }
        let written = files::written_by(proc, task).map_err(|error| format!("its open files: {error}"))?;
        jvm_process::with_its_rights(proc, task, in_other_mounts, buffer, |process| {
            let name = files::current(&process, &written)?;
            let path = process.root.resolve(name);
            self.current = file_id(&path).ok().map(|id| (name.clone(), id));
            self.search(&path, clock::zone_of(&process).as_ref(), launches, limits, &mut text)
                .map_err(|error| problem(name, error))
        })
    }

    /// Reads the file at `path`, and then its rolled copies for as long as some launch is older still.
    fn search(
        &mut self,
        path: &Path,
        zone: Option<&TimeZone>,
        launches: &Launches,
        mut limits: Limits,
        buffer: &mut Vec<u8>,
    ) -> io::Result<Logs> {
        let mut earlier = std::mem::take(&mut self.readers);
        let mut logs: Logs = launches.keys().map(|&id| (id, ContainerLog::default())).collect();
        let mut pending = launches.clone();
        let mut read_file = |path: &Path, pending: &mut Launches, logs: &mut Logs| {
            let (file, metadata) = open_regular_file(path)?;
            let file_id = (metadata.dev(), metadata.ino());
            if self.readers.contains_key(&file_id) {
                return Err(io::Error::other("it was rolled while it was being read"));
            }
            let mut reader = earlier.remove(&file_id).unwrap_or_default();
            reader.update(Source { file: &file, metadata: &metadata, zone, buffer }, pending, limits)?;
            limits.bytes = limits.bytes.saturating_sub(metadata.len());
            let now = Timestamp::now();
            for (&id, log) in logs.iter_mut().filter(|(id, _)| pending.contains_key(id)) {
                log.entries.splice(..0, reader.entries(id, now));
                log.reaches_launch = reader.reaches_launch(id);
            }
            pending.retain(|&id, _| reader.needs_older_file(id));
            self.readers.insert(file_id, reader);
            Ok(metadata)
        };

        let metadata = read_file(path, &mut pending, &mut logs)?;
        if pending.is_empty() {
            return Ok(logs);
        }
        for (modified, copy) in files::rolled_copies(path, &metadata) {
            let modified = Timestamp::try_from(modified).map_err(io::Error::other)?;
            for (id, log) in &mut logs {
                if pending.get(id).is_some_and(|&launched| modified < launched - MARGIN) {
                    log.reaches_launch = true;
                    pending.remove(id);
                }
            }
            // What is older than a copy that cannot be read would leave a hole in the story.
            if pending.is_empty() || read_file(&copy, &mut pending, &mut logs).is_err() {
                break;
            }
        }
        Ok(logs)
    }
}

fn file_id(path: &Path) -> io::Result<FileId> {
    path.metadata().map(|metadata| (metadata.dev(), metadata.ino()))
}

fn problem(path: &Path, error: io::Error) -> String {
    format!("{}: {error}", path.display())
}

#[cfg(test)]
mod tests;
