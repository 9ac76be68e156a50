//! What an ended container leaves. Its empty cgroups are removed, which YARN tries only once. The rest is named.

use std::io::{self, ErrorKind};
use std::path::Path;

use super::plan::Entry;
use crate::assessment::{Control, LeftoverKind, Reason, Report};
use crate::collect::cgroup_mounts::CgroupMounts;
use crate::collect::cgroups;
use crate::collect::proc_dir::ProcDir;
use crate::ids::ContainerId;
use crate::render::remains;
use crate::text::{Text, human};

/// `entry` is the launch as it was before the first signal, and `report` is from after the last. Returns what to tell
/// the operator.
pub fn tidy(entry: &Entry, report: &Report, proc: &ProcDir) -> Vec<Text> {
    let mut notes = Vec::new();
    if let Some(cgroup) = entry.live.own_cgroup.as_deref().filter(|_| is_container_over(entry, report)) {
        notes = remove_cgroups(entry.id, cgroup, proc);
    }
    let others = report.leftovers.iter().filter(|it| it.id == entry.id && it.kind != LeftoverKind::Cgroup);
    notes.extend(
        others.map(|it| format!("{} has left a {}. To remove it: {}", it.id, remains::kind(it), it.remedy).into()),
    );
    notes
}

/// YARN will start nothing more in its cgroup. A launch that it has lost, such as runC's unmount helper, needs none.
fn is_container_over(entry: &Entry, report: &Report) -> bool {
    let is_let_go = entry.yarn_control == Control::Lost && entry.reason != Some(Reason::Superseded);
    is_let_go && report.containers.iter().all(|other| other.id != entry.id || other.yarn_control == Control::Lost)
}

/// `seen` is its cgroup under any one controller.
fn remove_cgroups(id: ContainerId, seen: &Path, proc: &ProcDir) -> Vec<Text> {
    let mounts = CgroupMounts::read(proc);
    let Some(hierarchy) = seen.parent().and_then(|parent| mounts.cgroup_at(parent)) else { return Vec::new() };
    let names = [id.to_string(), format!("runc-{id}")];
    let folders = mounts.folders_of(&hierarchy).flat_map(|parent| names.each_ref().map(|name| parent.join(name)));

    let (mut removed, mut notes) = (0, Vec::new());
    for folder in folders.filter(|folder| cgroups::is_empty(folder)) {
        match remove_tree(&folder) {
            Ok(()) => removed += 1,
            Err(error) => notes.push(format!("The cgroup {} could not be removed: {error}.", folder.display()).into()),
        }
    }
    if removed > 0 {
        notes.push(format!("Removed {} of {id}.", human::count(removed, "empty cgroup")).into());
    }
    notes
}

/// It uses rmdir alone, which the kernel refuses for a cgroup that a process has joined meanwhile.
fn remove_tree(folder: &Path) -> io::Result<()> {
    let remove = || {
        for entry in folder.read_dir()? {
            let entry = entry?;
            if entry.file_type()?.is_dir() {
                remove_tree(&entry.path())?;
            }
        }
        std::fs::remove_dir(folder)
    };
    match remove() {
        // Docker, runC or the NodeManager was quicker.
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        result => result,
    }
}
