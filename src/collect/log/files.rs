//! Finding the log that a NodeManager writes, and its rolled copies.

use std::cmp::Reverse;
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::collect::jvm_process::JvmProcess;
use crate::collect::proc_dir::{ProcDir, Task};

/// Hadoop's stock configuration keeps 20.
const MOST_COPIES: usize = 64;

/// The paths of the files that the process has open only for writing, as it would name them.
pub fn written_by(proc: &ProcDir, task: Task) -> rustix::io::Result<Vec<PathBuf>> {
    let descriptors = proc.numbers(&task.path("fd"), 0)?.into_iter().map(|(fd, _)| format!("{task}/fd/{fd}"));
    // Most are jars and sockets.
    let written = descriptors.filter(|descriptor| proc.is_write_only(descriptor));
    Ok(written.filter_map(|descriptor| proc.link(&descriptor).ok()).map(PathBuf::from).collect())
}

/// The one of `written` that is its log.
///
/// It must be in the log folder, because a NodeManager also writes files whose names a job has chosen.
pub fn current<'a>(process: &JvmProcess, written: &'a [PathBuf]) -> Result<&'a PathBuf, String> {
    let folder = process.system_property("hadoop.log.dir").ok_or("no -Dhadoop.log.dir says where it is")?;
    let identity = |path: &Path| process.root.resolve(path).metadata().map(|it| (it.dev(), it.ino()));
    let folder_identity = identity(&process.cwd.join(folder)).map_err(|error| format!("{folder}: {error}"))?;
    let configured = process.system_property("hadoop.log.file");
    let mut candidates: Vec<_> = written.iter().filter_map(|path| Some((rank(path, configured)?, path))).collect();
    candidates.sort();
    let is_in_folder = |path: &&PathBuf| path.parent().is_some_and(|it| identity(it).ok() == Some(folder_identity));
    let found = candidates.into_iter().map(|(_, path)| path).find(is_in_folder);
    found.ok_or_else(|| format!("it has no log open in {folder}"))
}

/// Lower is likelier.
fn rank(path: &Path, configured: Option<&str>) -> Option<u8> {
    let name = path.file_name()?.to_str()?;
    if configured == Some(name) {
        return Some(0);
    }
    // logrotate has renamed it, and the NodeManager goes on writing there.
    if configured.is_some_and(|configured| name.starts_with(configured)) {
        return Some(1);
    }
    // A log4j.properties can name the file itself.
    let name = name.to_ascii_lowercase();
    let is_another_log = ["audit", "gc.", "gc-"].iter().any(|word| name.contains(word));
    (name.contains("nodemanager") && name.contains(".log") && !is_another_log).then_some(2)
}

/// Newest first, whether they are numbered or dated. Each comes with the time of its last write.
pub fn rolled_copies(current: &Path, metadata: &Metadata) -> Vec<(SystemTime, PathBuf)> {
    let (Some(folder), Some(name)) = (current.parent(), current.file_name()) else { return Vec::new() };
    let copy = |entry: std::fs::DirEntry| {
        let its_name = entry.file_name();
        let suffix = its_name.as_encoded_bytes().strip_prefix(name.as_encoded_bytes())?;
        let is_rolled = suffix.len() > 1 && suffix.iter().all(|byte| matches!(byte, b'0'..=b'9' | b'.' | b'-'));
        if !is_rolled {
            return None;
        }
        // Others may be able to write to the folder.
        let found = entry.metadata().ok().filter(|it| it.is_file() && it.uid() == metadata.uid())?;
        Some((found.modified().ok()?, entry.path()))
    };
    let mut copies: Vec<_> = folder.read_dir().into_iter().flatten().flatten().filter_map(copy).collect();
    copies.sort_by_key(|copy| Reverse(copy.0));
    copies.truncate(MOST_COPIES);
    copies
}
