//! The files under `--state-dir`. docs/watcher.md describes them.

mod folder;
pub mod history;
pub mod presence;
mod snapshot;

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

pub use folder::{Stamp, Store};
pub use snapshot::{Snapshot, SnapshotFile};

use crate::collect::timed_reader::{Job, Resource, TimedReader};

pub const DEFAULT_FOLDER: &str = "/var/lib/yreap";
/// Raised only for a change that an earlier yreap would misread. A new field needs none.
pub const VERSION: u32 = 1;
/// `TimedReader` gives up on a lone job that is stuck after a quarter of this.
const TIME_LIMIT: Duration = Duration::from_secs(8);

/// Runs work on the store on a thread that can be left behind, since the store's disk can hang.
pub struct TimedAccess {
    folder: PathBuf,
    timed: TimedReader,
}

struct Work<F> {
    folder: PathBuf,
    run: F,
}

impl<T: Send + 'static, F: Fn(&Path) -> io::Result<T> + Send + Sync + 'static> Job for Work<F> {
    type Output = io::Result<T>;

    fn resource(&self) -> Resource {
        Resource::Disk(None, self.folder.display().to_string())
    }
}

impl TimedAccess {
    pub fn new(folder: &Path) -> TimedAccess {
        TimedAccess { folder: folder.to_owned(), timed: TimedReader::new(TIME_LIMIT) }
    }

    /// An error names the folder.
    pub fn run<T: Send + 'static>(
        &mut self,
        work: impl Fn(&Path) -> io::Result<T> + Send + Sync + 'static,
    ) -> io::Result<T> {
        self.timed.restart(TIME_LIMIT);
        let job = Work { folder: self.folder.clone(), run: work };
        let result = self.timed.run(vec![job], |job, _| (job.run)(&job.folder)).pop().flatten();
        let result = result.unwrap_or_else(|| Err(io::Error::new(io::ErrorKind::TimedOut, "it does not answer")));
        result.map_err(|error| about(self.folder.display(), error))
    }
}

pub fn about(subject: impl std::fmt::Display, error: io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("{subject}: {error}"))
}
