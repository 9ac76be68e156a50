//! The database in which a NodeManager keeps its containers for the next one.

use std::path::Path;
use std::sync::Arc;

use super::Request;
use crate::collect::jvm_process;
use crate::collect::proc_dir::ProcDir;
use crate::collect::timed_reader::{Job, Resource, TimedReader};

/// LevelDB opens a database through this file.
const ENTRY_FILE: &str = "yarn-nm-state/CURRENT";

struct Folder(String);

impl Job for Folder {
    type Output = Option<bool>;

    fn resource(&self) -> Resource {
        Resource::Disk(None, self.0.clone())
    }
}

/// Whether the next NodeManager would find one in `folder`. `None` if that cannot be read.
pub fn has_recovery_store(proc: Arc<ProcDir>, of: Request, folder: &str, timed: &TimedReader) -> Option<bool> {
    let look = move |folder: &Folder, buffer: &mut Vec<u8>| {
        let found = jvm_process::with_its_rights(&proc, of.task, of.in_other_mounts, buffer, |process| {
            let file = process.cwd.join(Path::new(&folder.0)).join(ENTRY_FILE);
            process.root.resolve(&file).try_exists().map_err(|error| error.to_string())
        });
        found.ok()
    };
    timed.run(vec![Folder(folder.to_owned())], look).pop()??
}
