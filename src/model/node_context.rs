//! Which NodeManager and which disks speak for a claim.

use jiff::Timestamp;
use rustc_hash::FxHashMap;

use super::claims::Claim;
use crate::facts::{Config, Disk, Facts, Folder, NodeManager, PidFile, Presence, Process};
use crate::ids::{ContainerId, Namespace, Uid};

#[derive(Clone, Debug)]
pub struct NodeContext {
    pub owning_manager: OwningNodeManager,
    /// Who runs the NodeManager, whether or not it is running now.
    pub owner: Option<Uid>,
    pub work_disk: Option<usize>,
    /// Everywhere the pid file could be.
    pub disks: Vec<usize>,
    /// The launch's own local dirs, if they are known and all readable. Only then can a pid file be "gone".
    own_disks: Option<Vec<usize>>,
    /// The PID namespace that the pid file is numbered in.
    pub pid_namespace: Option<Namespace>,
}

/// The indexes are into `Facts::node_managers`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OwningNodeManager {
    Known(usize),
    /// It runs as the right user, but its local dirs are unknown, so it could be another NodeManager on this host.
    Presumed(usize),
    Ambiguous,
    Down,
}

impl OwningNodeManager {
    pub fn index(self) -> Option<usize> {
        match self {
            OwningNodeManager::Known(index) | OwningNodeManager::Presumed(index) => Some(index),
            OwningNodeManager::Ambiguous | OwningNodeManager::Down => None,
        }
    }
}

impl NodeContext {
    pub fn node_manager<'a>(&self, facts: &'a Facts) -> Option<&'a NodeManager> {
        Some(&facts.node_managers[self.owning_manager.index()?])
    }

    pub fn node_manager_process<'a>(&self, facts: &'a Facts) -> Option<&'a Process> {
        facts.process(self.node_manager(facts)?.pid)
    }

    pub fn config<'a>(&self, facts: &'a Facts) -> Option<&'a Config> {
        self.node_manager(facts)?.config.as_ref()
    }

    pub fn folders<'a>(&'a self, facts: &'a Facts, id: ContainerId) -> impl Iterator<Item = &'a Folder> {
        self.disks.iter().filter_map(move |&disk| facts.disks[disk].containers.get(&id))
    }

    pub fn pid_file(&self, facts: &Facts, id: ContainerId) -> PidFile {
        let written = |file: &PidFile| match *file {
            PidFile::Names { written, .. } => Some(Some(written)),
            PidFile::Garbage => Some(None),
            PidFile::Absent | PidFile::Unknown => None,
        };
        let found = self.folders(facts, id).map(|folder| folder.pid_file).filter(|file| written(file).is_some());
        let is_absent = |&disk: &usize| {
            facts.disks[disk].containers.get(&id).is_some_and(|folder| folder.pid_file == PidFile::Absent)
        };
        found.max_by_key(written).unwrap_or(match &self.own_disks {
            Some(disks) if disks.iter().all(is_absent) => PidFile::Absent,
            _ => PidFile::Unknown,
        })
    }

    pub fn work_dir(&self, facts: &Facts, id: ContainerId, user: Option<&str>) -> Presence {
        let seen = || facts.disks[self.work_disk?].containers.get(&id)?.work_dirs.get(user?).copied();
        seen().unwrap_or(Presence::Unknown)
    }

    /// When a file last came or went in the container's own private folder.
    pub fn folder_changed(&self, facts: &Facts, id: ContainerId) -> Option<Timestamp> {
        self.folders(facts, id).filter_map(|folder| folder.changed).max()
    }
}

/// Whether a NodeManager run by `owner` can have started a process that shows no local dir.
///
/// Without this, any user could start a NodeManager of their own and have it disown other people's processes.
pub fn may_keep(owner: Uid, process: &Process) -> bool {
    let made_its_cgroup = process.traces().cgroup.as_ref().is_some_and(|cgroup| cgroup.owners.contains(&owner));
    owner.is_system_account() || process.uid == Some(owner) || made_its_cgroup
}

/// Every local dir that `contexts` may ask about, with the mount namespace to look in.
pub fn wanted_disks<'a>(facts: &'a Facts, claims: &'a [Claim]) -> Vec<(Option<Namespace>, &'a str)> {
    let mut wanted = rustc_hash::FxHashSet::default();
    let mut hosts = vec![None];
    for manager in &facts.node_managers {
        let mounts = mounts_of(facts, manager);
        hosts.push(mounts);
        wanted.extend(configured_dirs(manager).map(|path| (mounts, path)));
    }
    let configured = wanted.clone();
    for claim in claims {
        for path in claim.local_dirs(facts) {
            wanted.insert((claim.mounts, path));
            if claim.mounts.is_some() && claim.parent_node_manager.is_none() {
                wanted.extend(hosts.iter().map(|&mounts| (mounts, path)));
            }
        }
    }
    let mut wanted: Vec<_> = wanted.into_iter().collect();
    // The NodeManagers' own come first, so that no number of stalled paths in jobs' environments can crowd them out.
    wanted.sort_unstable_by_key(|disk| (!configured.contains(disk), *disk));
    wanted
}

/// One for each claim.
pub fn contexts(facts: &Facts, claims: &[Claim]) -> Vec<NodeContext> {
    let dir_sets = LocalDirIndex::new(facts, claims);
    claims.iter().map(|claim| dir_sets.context(claim)).collect()
}

/// The NodeManager's local dirs exist, and all belong to somebody else.
pub fn is_impostor(facts: &Facts, manager: &NodeManager) -> bool {
    let (uid, mounts) = (facts.process(manager.pid).and_then(|process| process.uid), mounts_of(facts, manager));
    let configured = facts
        .disks
        .iter()
        .filter(|disk| disk.mounts == mounts && configured_dirs(manager).any(|path| path == disk.path));
    let mut owners = configured.filter_map(|disk| disk.owner).peekable();
    owners.peek().is_some() && owners.all(|owner| Some(owner) != uid)
}

fn mounts_of(facts: &Facts, manager: &NodeManager) -> Option<Namespace> {
    facts.process(manager.pid)?.traces().mounts
}

fn configured_dirs(manager: &NodeManager) -> impl Iterator<Item = &str> {
    manager.config.iter().flat_map(|config| &config.local_dirs).map(String::as_str)
}

/// What one NodeManager holds.
struct LocalDirs {
    uid: Option<Uid>,
    mounts: Option<Namespace>,
    /// Its configured dirs, if they can be believed: it owns at least one.
    configured: Option<Vec<usize>>,
    /// The dirs that it owns among those and its wrappers' work disks.
    owned: Vec<usize>,
}

struct LocalDirIndex<'a> {
    facts: &'a Facts,
    disks: FxHashMap<(Option<Namespace>, &'a str), usize>,
    dir_sets: Vec<LocalDirs>,
}

impl<'a> LocalDirIndex<'a> {
    fn new(facts: &'a Facts, claims: &[Claim]) -> LocalDirIndex<'a> {
        let disks =
            facts.disks.iter().enumerate().map(|(index, disk)| ((disk.mounts, disk.path.as_str()), index)).collect();
        let mut this = LocalDirIndex { facts, disks, dir_sets: Vec::new() };
        for (index, manager) in facts.node_managers.iter().enumerate() {
            let (uid, mounts) = (facts.process(manager.pid).and_then(|process| process.uid), mounts_of(facts, manager));
            let owns = |&disk: &usize| uid.is_some() && facts.disks[disk].owner == uid;
            let configured: Vec<usize> = configured_dirs(manager).filter_map(|path| this.disk(mounts, path)).collect();
            let wrappers = claims.iter().filter(|claim| claim.parent_node_manager == Some(index));
            let shown = wrappers.filter_map(|claim| this.disk(mounts, claim.work_disk.as_deref()?));
            let mut owned: Vec<usize> = configured.iter().copied().chain(shown).filter(owns).collect();
            owned.sort_unstable();
            owned.dedup();
            let configured = configured.iter().any(owns).then_some(configured);
            this.dir_sets.push(LocalDirs { uid, mounts, configured, owned });
        }
        this
    }

    fn disk(&self, mounts: Option<Namespace>, path: &str) -> Option<usize> {
        self.disks.get(&(mounts, path)).copied()
    }

    /// An image sees its work dir but not `nmPrivate`, so its paths are looked up where the NodeManagers are.
    fn work_disk(&self, claim: &Claim) -> Option<usize> {
        let path = claim.work_disk.as_deref()?;
        let owner = |disk: usize| self.facts.disks[disk].owner;
        // One that belongs to root, in the image of a job that is not root, is only a mount point.
        let is_root = self.facts.processes[claim.process].uid == Some(Uid::ROOT);
        let is_real = |&disk: &usize| claim.mounts.is_none() || is_root || owner(disk) != Some(Uid::ROOT);
        let elsewhere = self
            .dir_sets
            .iter()
            .map(|dir_set| dir_set.mounts)
            .chain([None])
            .filter_map(|mounts| self.disk(mounts, path));
        self.disk(claim.mounts, path).filter(is_real).into_iter().chain(elsewhere).find(|&disk| owner(disk).is_some())
    }

    fn owning_manager_of(&self, claim: &Claim, work_disk: Option<&Disk>) -> OwningNodeManager {
        let disks = &self.facts.disks;
        let is_owner = |dir_set: &LocalDirs| work_disk.is_none_or(|disk| dir_set.uid == disk.owner);
        if let Some(parent) = claim.parent_node_manager.filter(|&parent| is_owner(&self.dir_sets[parent])) {
            return OwningNodeManager::Known(parent);
        }
        if let Some(disk) = work_disk {
            return self.owning_manager(
                |dir_set| dir_set.owned.iter().any(|&owned| disks[owned].inode == disk.inode),
                is_owner,
            );
        }
        let may_keep =
            |dir_set: &LocalDirs| dir_set.uid.is_some_and(|uid| may_keep(uid, &self.facts.processes[claim.process]));
        // A dir that cannot be read can still be one of a NodeManager's by name.
        let fits = |dir_set: &LocalDirs| match &claim.work_disk {
            Some(path) => dir_set.configured.iter().flatten().any(|&disk| disks[disk].path == *path),
            None => !dir_set.owned.is_empty(),
        };
        self.owning_manager(|dir_set| may_keep(dir_set) && fits(dir_set), may_keep)
    }

    fn context(&self, claim: &Claim) -> NodeContext {
        let disks = &self.facts.disks;
        let work_disk = self.work_disk(claim);
        let disk_owner = work_disk.and_then(|disk| disks[disk].owner);
        let owning_manager = self.owning_manager_of(claim, work_disk.map(|disk| &disks[disk]));
        let dir_set = owning_manager.index().map(|index| &self.dir_sets[index]);
        let owner = disk_owner.or(dir_set.and_then(|dir_set| dir_set.uid));
        let mounts =
            work_disk.map(|disk| disks[disk].mounts).or(dir_set.map(|dir_set| dir_set.mounts)).unwrap_or(claim.mounts);

        // The launch's own list leaves out disks that had already failed. A job can add to it, but what it adds counts
        // only where the NodeManager's user owns `nmPrivate`.
        let listed = claim.env(self.facts).map(|env| &env.local_dirs).filter(|dirs| !dirs.is_empty());
        let own_disks: Option<Vec<usize>> = match listed {
            Some(dirs) => dirs.iter().map(|path| self.disk(mounts, path)).collect(),
            None => dir_set.and_then(|dir_set| dir_set.configured.clone()),
        };
        let is_usable =
            |&disk: &usize| owner.is_some() && disks[disk].owner == owner && disks[disk].private == Presence::Present;
        let mut searched: Vec<usize> = (claim.local_dirs(self.facts).filter_map(|path| self.disk(mounts, path)))
            .chain(dir_set.iter().flat_map(|dir_set| &dir_set.owned).copied())
            .filter(is_usable)
            .collect();
        searched.sort_unstable();
        searched.dedup();

        let pid_namespace =
            match owning_manager.index().and_then(|index| self.facts.process(self.facts.node_managers[index].pid)) {
                Some(manager) => manager.pid_namespace(),
                None => self.facts.processes[claim.process].pid_namespace().filter(|_| mounts == claim.mounts),
            };
        let own_disks = own_disks.filter(|own| own.iter().all(is_usable));
        NodeContext { owning_manager, owner, work_disk, disks: searched, own_disks, pid_namespace }
    }

    fn owning_manager(
        &self,
        holds: impl Fn(&LocalDirs) -> bool,
        could_hold: impl Fn(&LocalDirs) -> bool,
    ) -> OwningNodeManager {
        let those = |test: &dyn Fn(&LocalDirs) -> bool| -> Vec<usize> {
            (0..self.dir_sets.len()).filter(|&index| test(&self.dir_sets[index])).collect()
        };
        match those(&holds)[..] {
            [index] => OwningNodeManager::Known(index),
            [] => match those(&|dir_set| dir_set.configured.is_none() && could_hold(dir_set))[..] {
                [index] => OwningNodeManager::Presumed(index),
                [] => OwningNodeManager::Down,
                _ => OwningNodeManager::Ambiguous,
            },
            _ => OwningNodeManager::Ambiguous,
        }
    }
}
