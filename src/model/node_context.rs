//! Which NodeManager and which local dirs speak for a process that names a container.

use jiff::Timestamp;

use super::host::Host;
use super::node_managers::Manager;
use crate::facts::{
    Config, DiskIndex, Fact, FolderDates, JobEnv, Known, ManagerIndex, PidFile, PrivateDir, ProcessIndex, Unreadable,
    View,
};
use crate::ids::{ContainerId, Namespace, Uid};

/// What a process says about where its container lives. Nothing in it is believed yet.
#[derive(Clone, Copy)]
pub struct Claim<'a> {
    pub process: ProcessIndex,
    pub id: ContainerId,
    /// The submitter.
    pub user: Option<&'a str>,
    /// The local dir that holds the work dir.
    pub work_disk: Option<&'a str>,
    /// Its environment, or for a wrapper its session process's, if that names the same container.
    pub env: Option<&'a JobEnv>,
    /// For a wrapper, the NodeManager that is its parent.
    pub parent: Option<ManagerIndex>,
}

#[derive(Clone, Debug)]
pub struct NodeContext {
    pub manager: OwningNodeManager,
    /// The account that the NodeManager's files belong to, whether or not it is running now.
    pub owner: Option<Uid>,
    pub work_disk: Option<DiskIndex>,
    /// Everywhere the pid file could be.
    pub disks: Vec<DiskIndex>,
    /// All of the launch's own local dirs are among `disks`. Only then can a pid file be gone.
    has_all_disks: bool,
    /// The PID namespace that the pid file is numbered in.
    pub pid_namespace: Option<Namespace>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OwningNodeManager {
    Known(ManagerIndex),
    /// It runs as the right account, but could be another NodeManager on this host, which would not know the id.
    Presumed(ManagerIndex),
    /// There are several that it could be, or one could not be read.
    Ambiguous,
    Down,
}

impl OwningNodeManager {
    pub fn index(self) -> Option<ManagerIndex> {
        match self {
            OwningNodeManager::Known(index) | OwningNodeManager::Presumed(index) => Some(index),
            OwningNodeManager::Ambiguous | OwningNodeManager::Down => None,
        }
    }
}

impl NodeContext {
    pub fn of<'a>(host: Host<'a>, claim: &Claim<'a>) -> NodeContext {
        let known = host.known;
        let listed = claim.env.map_or(&[][..], |env| &env.local_dirs);
        let work_disk = claim.work_disk.and_then(|path| locate(host, claim, path));
        let listed: Vec<Option<DiskIndex>> = listed.iter().map(|path| locate(host, claim, path)).collect();
        // The work dir's disk can have failed, and any other of its local dirs tells as well whose they are.
        let named: Vec<DiskIndex> = work_disk.iter().chain(listed.iter().flatten()).copied().collect();
        let witness = named.iter().find_map(|&disk| Some((disk, private_dir(known, disk)?)));

        let manager = owning_manager(host, claim, &named, witness.map(|(_, private)| private.owner));
        let found = manager.index().map(|index| &host.managers.verified[index]);
        let files_owner =
            |manager: &Manager| manager.owned.first().and_then(|&it| private_dir(known, it)).map(|it| it.owner);
        let owner = witness.map(|(_, private)| private.owner).or(found.map(|it| files_owner(it).unwrap_or(it.uid)));

        // A job can add to its list, but what it adds counts only where `nmPrivate` has the right owner.
        let is_usable = |&disk: &DiskIndex| private_dir(known, disk).is_some_and(|it| Some(it.owner) == owner);
        let mut disks: Vec<DiskIndex> =
            named.iter().chain(found.iter().flat_map(|it| &it.owned)).copied().filter(is_usable).collect();
        disks.sort_unstable();
        disks.dedup();
        // The launch's own list leaves out the disks that had already failed.
        let has_all_disks = match found {
            _ if !listed.is_empty() => listed.iter().all(|disk| disk.as_ref().is_some_and(is_usable)),
            Some(manager) => !manager.configured.is_empty() && manager.configured.iter().all(is_usable),
            None => false,
        };
        let pid_namespace = match (found, witness) {
            (Some(manager), _) => manager.pid_namespace(),
            (None, Some((disk, _))) if known.facts.disks[disk].mounts.is_some() => {
                known.origin(claim.process).ok().and_then(|origin| origin.pid_namespace())
            }
            (None, _) => None,
        };
        NodeContext { manager, owner, work_disk: work_disk.filter(is_usable), disks, has_all_disks, pid_namespace }
    }

    pub fn node_manager<'a>(&self, host: Host<'a>) -> Option<&'a Manager<'a>> {
        Some(&host.managers.verified[self.manager.index()?])
    }

    pub fn config<'a>(&self, host: Host<'a>) -> Option<&'a Config> {
        self.node_manager(host)?.config.ok()
    }

    /// Whether a container that DefaultContainerExecutor started here can run as this account.
    pub fn is_node_managers_account(&self, host: Host, uid: Uid) -> bool {
        // Once root has started the NodeManager, `nmPrivate` is root's, and only the local dir shows the usual account.
        let was_usual = |&disk: &DiskIndex| {
            private_dir(host.known, disk).is_some_and(|it| it.owner == Uid::ROOT && it.parent_owner == uid)
        };
        self.owner == Some(uid)
            || self.node_manager(host).is_some_and(|it| it.uid == uid)
            || self.disks.iter().any(was_usual)
    }

    /// The newest pid file, with its disk. A relaunch can leave several.
    pub fn pid_file(&self, known: &Known, id: ContainerId) -> Fact<(PidFile, Option<DiskIndex>)> {
        let files: Vec<_> = self.disks.iter().map(|&disk| (known.pid_file(disk, id), Some(disk))).collect();
        let rank = |file: PidFile| match file {
            PidFile::Names { written, .. } => Some(Some(written)),
            PidFile::Garbage => Some(None),
            PidFile::Absent => None,
        };
        let newest = files.iter().filter_map(|&(file, disk)| Some((file.ok()?, disk))).max_by_key(|it| rank(it.0));
        match newest {
            Some(found) if found.0 != PidFile::Absent => Ok(found),
            _ if self.has_all_disks && files.iter().all(|(file, _)| file.is_ok()) => Ok((PidFile::Absent, None)),
            _ => Err(Unreadable),
        }
    }

    /// The newest of each date on any disk.
    pub fn dates(&self, known: &Known, id: ContainerId) -> Fact<FolderDates> {
        let all: Vec<Fact<FolderDates>> = self.disks.iter().map(|&disk| known.folder_dates(disk, id)).collect();
        all.into_iter().try_fold(FolderDates::default(), |newest, dates| {
            dates
                .map(|it| FolderDates { changed: newest.changed.max(it.changed), exited: newest.exited.max(it.exited) })
        })
    }

    /// When the pid file left its folder, if it is gone and the folder is not.
    pub fn pid_file_removed(&self, known: &Known, id: ContainerId) -> Fact<Option<Timestamp>> {
        let (file, dates) = (self.pid_file(known, id), self.dates(known, id));
        let is_there = matches!(file, Ok((PidFile::Names { .. } | PidFile::Garbage, _)));
        Ok(dates?.changed.filter(|_| !is_there))
    }
}

fn private_dir<'a>(known: &Known<'a>, disk: DiskIndex) -> Option<&'a PrivateDir> {
    known.private_dir(disk).ok().flatten()
}

/// The local dir that a claim means by this path.
fn locate<'a>(host: Host<'a>, claim: &Claim<'a>, path: &'a str) -> Option<DiskIndex> {
    let known = host.known;
    let mounts = match claim.parent {
        Some(parent) => host.managers.verified[parent].view().mounts,
        None => known.origin(claim.process).ok().and_then(|origin| origin.mounts),
    };
    let of_managers = || {
        let owned = host.managers.verified.iter().flat_map(|manager| &manager.owned);
        owned.copied().filter(|&disk| known.facts.disks[disk].path == path)
    };
    if let Some(disk) = of_managers().find(|&disk| known.facts.disks[disk].mounts == mounts) {
        return Some(disk);
    }
    let own = known.disk(View { mounts, through: claim.process }, path, claim.process).ok()?;
    // An image sees its work dir but not `nmPrivate`. One that is root's, in a job that is not, is only a mount point.
    let is_real =
        private_dir(known, own).is_some_and(|it| it.owner != Uid::ROOT || known.uid(claim.process) == Ok(Uid::ROOT));
    if mounts.is_none() || is_real {
        return Some(own);
    }
    of_managers().next().or_else(|| known.disk(View { mounts: None, through: claim.process }, path, claim.process).ok())
}

/// The first test that fits any NodeManager decides. `named` are the claim's local dirs, and `owner` is theirs.
fn owning_manager(host: Host, claim: &Claim, named: &[DiskIndex], owner: Option<Uid>) -> OwningNodeManager {
    let (known, managers) = (host.known, host.managers);
    let has_right_account = |manager: &Manager| owner.is_none_or(|owner| manager.can_use_files_of(owner));
    if let Some(parent) = claim.parent.filter(|&parent| has_right_account(&managers.verified[parent])) {
        return OwningNodeManager::Known(parent);
    }
    let those = |test: &dyn Fn(&Manager) -> bool| -> Vec<ManagerIndex> {
        let fits = |manager: &Manager| has_right_account(manager) && test(manager);
        managers.indexes().filter(|&index| fits(&managers.verified[index])).collect()
    };
    let inode = |&disk: &DiskIndex| private_dir(known, disk).map(|private| private.inode);
    let path = |&disk: &DiskIndex| known.facts.disks[disk].path.as_str();
    let shares_a_local_dir = |manager: &Manager| match (owner, claim.work_disk) {
        (Some(_), _) => named.iter().filter_map(inode).any(|it| manager.owned.iter().any(|own| inode(own) == Some(it))),
        // A dir that cannot be read can still be one of a NodeManager's by name.
        (None, Some(work_disk)) => manager.configured.iter().any(|disk| path(disk) == work_disk),
        (None, None) => !manager.owned.is_empty() && may_have_made_cgroup(known, claim, manager),
    };
    let port = claim.env.and_then(|env| env.http_port);
    let holds_its_port = |manager: &Manager| port.is_some_and(|port| manager.listens_on(known, port));

    let sharing = those(&shares_a_local_dir);
    let is_certain = |&index: &ManagerIndex| managers.verified[index].is_certain;
    if let ([only], false) = (&sharing[..], managers.may_miss_one) {
        return if is_certain(only) { OwningNodeManager::Known(*only) } else { OwningNodeManager::Presumed(*only) };
    }
    // Only one process can hold a port. With no local dir to go by, anyone could have taken it from a dead NodeManager.
    // In an image of its own, each has the same paths and ports as the next.
    let is_in_view = |manager: &Manager| named.iter().all(|&it| known.facts.disks[it].mounts == manager.view().mounts);
    let is_plausible = |manager: &Manager| (owner.is_some() && is_in_view(manager)) || shares_a_local_dir(manager);
    match those(&|manager| is_plausible(manager) && holds_its_port(manager))[..] {
        [only] if is_certain(&only) => return OwningNodeManager::Known(only),
        [only] => return OwningNodeManager::Presumed(only),
        _ => {}
    }
    let could_be_its_own = |manager: &Manager| match manager.configured.is_empty() {
        true => true,
        // Its disk may have been taken out of the configuration, and it has no port to say otherwise.
        false => port.is_none() && is_plausible(manager),
    };
    let possible = if sharing.is_empty() { those(&could_be_its_own) } else { sharing };
    match possible[..] {
        [only] => OwningNodeManager::Presumed(only),
        [] if !managers.may_miss_one => OwningNodeManager::Down,
        _ => OwningNodeManager::Ambiguous,
    }
}

/// Keeps a tenant's own NodeManager from speaking for a process whose cgroup another account made.
fn may_have_made_cgroup(known: &Known, claim: &Claim, manager: &Manager) -> bool {
    let cgroup = known.places(claim.process).ok().and_then(|places| places.cgroup.as_ref());
    let mut makers = cgroup.into_iter().flat_map(|cgroup| &cgroup.owners).filter(|&&maker| maker != Uid::ROOT);
    makers.next().is_none_or(|&maker| manager.can_use_files_of(maker))
}
