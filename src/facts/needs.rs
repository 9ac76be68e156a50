//! What the model has asked for and nobody has read yet.

use jiff::Timestamp;
use rustc_hash::FxHashSet;

use super::{Disk, DiskIndex, Facts, Failure, Parts, PidFile, PrivateDir, ProcessIndex, Read, RemnantNeed, Rest};
use crate::ids::{ContainerId, Namespace, Uid};

#[derive(Debug, Default)]
pub struct Needs {
    pub processes: Vec<(ProcessIndex, Parts)>,
    pub user_names: Vec<Uid>,
    /// The would-be NodeManagers whose configuration is wanted.
    pub configs: Vec<ProcessIndex>,
    pub disks: Vec<DiskNeed>,
    pub files: Vec<(DiskIndex, FileNeed)>,
    pub questions: Vec<Question>,
    pub logs: Vec<LogNeed>,
    pub remnants: Option<RemnantNeed>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct DiskNeed {
    pub mounts: Option<Namespace>,
    pub path: String,
    pub viewer: Uid,
    /// Lends its rights.
    pub named_by: ProcessIndex,
    /// A process in that mount namespace.
    pub through: ProcessIndex,
}

/// They sort in the order in which they have to be read: a deletion that is seen must also be dated.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum FileNeed {
    PidFile(ContainerId),
    /// It may stay unread once another disk turns out to have one.
    FirstPidFile(ContainerId),
    Dates(ContainerId),
    WorkDir(ContainerId, String),
    UserDir(String),
    /// With the moment at which the NodeManager started.
    Listing(Timestamp),
}

#[derive(Clone, Copy, Debug)]
pub struct Question {
    pub node_manager: ProcessIndex,
    /// `None` only checks that it answers.
    pub id: Option<ContainerId>,
    pub urgency: Urgency,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct LogNeed {
    pub node_manager: ProcessIndex,
    pub id: ContainerId,
    /// How far back to read.
    pub since: Timestamp,
}

/// The most urgent first, for when there is not time for every question.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Urgency {
    /// The verdict depends on the answer.
    Decisive,
    /// Nothing on this host suggests that an earlier answer has changed.
    Routine,
    /// The files already decide it.
    Confirming,
}

impl Needs {
    pub(super) fn len(&self) -> usize {
        let Needs { processes, user_names, configs, disks, files, questions, logs, remnants } = self;
        let of_node_managers = configs.len() + questions.len() + logs.len();
        processes.len() + user_names.len() + disks.len() + files.len() + remnants.iter().len() + of_node_managers
    }

    /// Sorts them and drops repeats.
    pub(super) fn tidied(mut self) -> Needs {
        self.processes.sort_by_key(|&(index, _)| index);
        self.processes.dedup_by(|(index, parts), (kept_index, kept)| {
            if index == kept_index {
                *kept |= *parts;
            }
            index == kept_index
        });
        self.user_names.sort_unstable();
        self.user_names.dedup();
        self.configs.sort_unstable();
        self.configs.dedup();
        self.disks.sort_unstable();
        self.disks.dedup_by(|a, b| (a.mounts, &a.path, a.viewer) == (b.mounts, &b.path, b.viewer));
        self.files.sort_unstable();
        self.files.dedup();
        self.questions.sort_by_key(|question| question.urgency);
        self.logs.sort_unstable();
        self.logs.dedup_by_key(|need| (need.node_manager, need.id));
        self
    }

    /// Records a failure for whatever is still unread, so that nothing is asked for twice.
    pub fn give_up(self, facts: &mut Facts) {
        const LATE: Failure = Failure::Blocked;
        for (index, parts) in self.processes {
            facts.processes[index].details.or_fail(parts, LATE);
        }
        if self.remnants.is_some() {
            facts.remnants.or_fail(LATE);
        }
        for uid in self.user_names {
            facts.user_names.entry(uid).or_default();
        }
        for index in self.configs {
            facts.node_manager_mut(index).config.or_fail(LATE);
        }
        let surveyed: FxHashSet<_> = facts.disks.iter().map(|disk| (disk.mounts, &disk.path, disk.viewer)).collect();
        let missed = self.disks.iter().filter(|need| !surveyed.contains(&(need.mounts, &need.path, need.viewer)));
        let missed: Vec<Disk> = missed.map(|need| need.answered(Read::Failed(LATE))).collect();
        facts.disks.extend(missed);
        let searches = self.files.iter().filter_map(|(disk, need)| match need {
            FileNeed::FirstPidFile(id) if facts.disks[*disk].has_pid_file(*id) => Some(*id),
            _ => None,
        });
        let found: FxHashSet<ContainerId> = searches.collect();
        for (disk, need) in self.files {
            if !matches!(need, FileNeed::FirstPidFile(id) if found.contains(&id)) {
                facts.disks[disk].or_fail(need, LATE);
            }
        }
        for LogNeed { node_manager, id, since } in self.logs {
            let logs = &mut facts.node_manager_mut(node_manager).logs;
            if logs.get(&id).is_none_or(|&(read_since, _)| read_since > since) {
                logs.insert(id, (since, Read::Failed(LATE)));
            }
        }
        for Question { node_manager, id, .. } in self.questions {
            let manager = facts.node_manager_mut(node_manager);
            if let Some(id) = id {
                manager.answers.entry(id).or_default().or_fail(LATE);
            }
            if manager.rest == Rest::NotAsked {
                manager.rest = Rest::Refused("there was no time to ask it".into());
            }
        }
    }
}

impl DiskNeed {
    pub fn answered(&self, private: Read<Option<PrivateDir>>) -> Disk {
        Disk { mounts: self.mounts, path: self.path.clone(), viewer: self.viewer, private, ..Disk::default() }
    }
}

impl Disk {
    /// Adds the files that another reading of the same disk has found.
    pub fn absorb(&mut self, other: Disk) {
        self.user_dir_owners.extend(other.user_dir_owners);
        self.listing.or_take(other.listing);
        for (id, found) in other.containers {
            let folder = self.containers.entry(id).or_default();
            folder.pid_file.or_take(found.pid_file);
            folder.dates.or_take(found.dates);
            folder.work_dirs.extend(found.work_dirs);
        }
    }

    pub(super) fn has_pid_file(&self, id: ContainerId) -> bool {
        let file = self.containers.get(&id).map(|folder| &folder.pid_file);
        matches!(file, Some(Read::Value(PidFile::Names { .. })))
    }

    pub fn or_fail(&mut self, need: FileNeed, failure: Failure) {
        match need {
            FileNeed::PidFile(id) | FileNeed::FirstPidFile(id) => {
                self.containers.entry(id).or_default().pid_file.or_fail(failure)
            }
            FileNeed::Dates(id) => self.containers.entry(id).or_default().dates.or_fail(failure),
            FileNeed::WorkDir(id, user) => {
                self.containers.entry(id).or_default().work_dirs.entry(user).or_default().or_fail(failure)
            }
            FileNeed::UserDir(user) => self.user_dir_owners.entry(user).or_default().or_fail(failure),
            FileNeed::Listing(_) => self.listing.or_fail(failure),
        }
    }
}
