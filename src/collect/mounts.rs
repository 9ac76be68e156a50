//! This process's mount table, read only when needed: it is long on hosts that run images.

use std::sync::OnceLock;

use procfs::process::MountInfo;
use rustix::thread::CapabilitySet;

use super::proc_dir::ProcDir;
use crate::ids::Pid;

#[derive(Default)]
pub struct Mounts(OnceLock<Vec<MountInfo>>);

/// Its text, as it is now.
pub fn table(proc: &ProcDir) -> String {
    let bytes = std::fs::read(proc.path_of(Pid::of_this_process().into(), "mountinfo")).unwrap_or_default();
    String::from_utf8_lossy(&bytes).into_owned()
}

impl Mounts {
    pub fn all(&self, proc: &ProcDir) -> &[MountInfo] {
        self.0.get_or_init(|| table(proc).lines().filter_map(|line| MountInfo::from_line(line).ok()).collect())
    }

    /// With `hidepid`, other users' processes are missing from /proc and no read fails to say so.
    pub fn hides_processes(&self, proc: &ProcDir) -> bool {
        if rustix::thread::capabilities(None).is_ok_and(|sets| sets.effective.contains(CapabilitySet::SYS_PTRACE)) {
            return false;
        }
        let Ok(device) = proc.metadata(".").map(|stat| stat.st_dev) else { return false };
        let device = format!("{}:{}", rustix::fs::major(device), rustix::fs::minor(device));
        let option = self
            .all(proc)
            .iter()
            .find(|mount| mount.majmin == device)
            .and_then(|mount| mount.super_options.get("hidepid"));
        option.is_some_and(|value| !matches!(value.as_deref(), Some("0" | "off")))
    }
}
