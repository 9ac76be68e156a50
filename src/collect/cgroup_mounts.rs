//! Where each cgroup controller is mounted. Under cgroup v1 a container has a folder below each of them.

use std::path::{Path, PathBuf};

use procfs::process::MountInfo;

use super::mounts;
use super::proc_dir::ProcDir;

pub struct CgroupMounts(Vec<MountInfo>);

impl CgroupMounts {
    pub fn read(proc: &ProcDir) -> CgroupMounts {
        CgroupMounts::parse(&mounts::table(proc))
    }

    pub(super) fn parse(table: &str) -> CgroupMounts {
        let lines = table.lines().filter(|line| line.contains(" - cgroup"));
        CgroupMounts(lines.filter_map(|line| MountInfo::from_line(line).ok()).collect())
    }

    /// The cgroup that a folder shows, such as `/hadoop-yarn` for `/sys/fs/cgroup/cpu/hadoop-yarn`.
    pub fn cgroup_at(&self, folder: &Path) -> Option<PathBuf> {
        // Of two mounts above the folder, the later one hides the earlier.
        let mut latest_first = self.0.iter().rev();
        latest_first.find_map(|it| Some(Path::new(&it.root).join(folder.strip_prefix(&it.mount_point).ok()?)))
    }

    /// Where that cgroup would be under each controller, once for a controller that is mounted twice.
    pub fn folders_of(&self, cgroup: &Path) -> impl Iterator<Item = PathBuf> + use<> {
        let folder =
            |it: &MountInfo| Some((it.majmin.clone(), it.mount_point.join(cgroup.strip_prefix(&it.root).ok()?)));
        let mut folders: Vec<(String, PathBuf)> = self.0.iter().filter_map(folder).collect();
        folders.sort_by(|a, b| a.0.cmp(&b.0));
        folders.dedup_by(|a, b| a.0 == b.0);
        folders.into_iter().map(|(_, folder)| folder)
    }
}
