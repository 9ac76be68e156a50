//! Cgroups for staged containers. No namespace holds cgroups, so each test has its own folder and removes it.

use std::fs;
use std::path::{Path, PathBuf};

use rustix::mount::{MountFlags, UnmountFlags, mount, unmount};

use crate::process::{Signal, wait_until};
use crate::sandbox::{Account, Sandbox};
use crate::worker::Site;

#[derive(Clone, Copy, Debug)]
pub enum CgroupVersion {
    V1,
    V2,
}

/// A stand-in for `/hadoop-yarn`. Dropping it empties and removes it.
pub struct Cgroups<'a> {
    sandbox: &'a Sandbox,
    /// One for each controller. The NodeManager uses the first.
    mount_points: Vec<PathBuf>,
}

impl Sandbox {
    pub fn cgroups(&self, version: CgroupVersion) -> Cgroups<'_> {
        let mount_point = self.folder(&format!("cgroup-{version:?}"));
        match version {
            CgroupVersion::V1 => mount("lab", &mount_point, "cgroup", MountFlags::empty(), c"none,name=yreap-lab"),
            CgroupVersion::V2 => mount("lab", &mount_point, "cgroup2", MountFlags::empty(), None),
        }
        .expect("the kernel can mount cgroups of this version");
        Cgroups { sandbox: self, mount_points: vec![mount_point] }
    }

    /// The machine's own controllers, which Docker and runC need. All but the few that they insist on are unmounted.
    pub fn real_cgroups(&self) -> Cgroups<'_> {
        const TOP: &str = "/sys/fs/cgroup";
        let mut mount_points = Vec::new();
        for it in procfs::process::Process::myself().unwrap().mountinfo().unwrap() {
            let is_needed = ["cpu", "devices", "freezer"].iter().any(|&name| it.super_options.contains_key(name));
            match it.fs_type.as_str() {
                "cgroup" | "cgroup2" if is_needed || it.mount_point == Path::new(TOP) => {
                    mount_points.push(it.mount_point)
                }
                "cgroup" | "cgroup2" => unmount(&it.mount_point, UnmountFlags::DETACH).unwrap(),
                _ => {}
            }
        }
        assert!(!mount_points.is_empty(), "no cgroups are mounted at {TOP}");
        Cgroups { sandbox: self, mount_points }
    }
}

impl Cgroups<'_> {
    /// As `/proc/PID/cgroup` names it.
    pub fn hierarchy(&self) -> String {
        let namespace = fs::read_link("/proc/self/ns/pid").unwrap();
        format!("/yreap-lab-{}", namespace.to_string_lossy().replace(|c: char| !c.is_ascii_digit(), ""))
    }

    /// LinuxContainerExecutor, configured with this hierarchy.
    pub fn site(&self) -> Site {
        Site::linux_executor().with("nodemanager.linux-container-executor.cgroups.hierarchy", &self.hierarchy())
    }

    fn roots(&self) -> impl Iterator<Item = PathBuf> {
        self.mount_points.iter().map(|mount_point| mount_point.join(&self.hierarchy()[1..]))
    }

    pub fn make(&self, name: &str, owner: Account) -> PathBuf {
        let folder = self.roots().next().unwrap().join(name);
        fs::create_dir_all(&folder).unwrap();
        std::os::unix::fs::chown(&folder, Some(owner.uid), Some(owner.uid)).unwrap();
        folder
    }

    /// The folders that are named after this container, under any controller.
    pub fn of(&self, id: &str) -> Vec<PathBuf> {
        let folders = self.roots().flat_map(|root| [root.join(id), root.join(format!("runc-{id}"))]);
        folders.filter(|folder| folder.exists()).collect()
    }

    fn remove(&self, folder: &Path) {
        for entry in folder.read_dir().into_iter().flatten().flatten().filter(|entry| entry.path().is_dir()) {
            self.remove(&entry.path());
        }
        wait_until("a cgroup to empty", || {
            let pids = fs::read_to_string(folder.join("cgroup.procs")).unwrap_or_default();
            pids.lines().for_each(|pid| self.sandbox.signal(pid.parse().unwrap(), Signal::KILL));
            fs::remove_dir(folder).is_ok() || !folder.exists()
        });
    }
}

impl Drop for Cgroups<'_> {
    fn drop(&mut self) {
        self.roots().for_each(|root| self.remove(&root));
    }
}
