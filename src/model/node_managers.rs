//! Which processes are NodeManagers. Anyone can run that main class, so one is verified before it is believed.

use super::landmarks::{Landmarks, WouldBeWrapper};
use super::mentions::{Mentions, is_examined};
use super::process_tree::ProcessTree;
use crate::facts::recorded::Ancestry;
use crate::facts::{
    Config, DiskIndex, Fact, Kind, Known, ManagerIndex, Origin, PathKind, ProcessIndex, Unreadable, View,
};
use crate::ids::{Namespace, Pid, Uid};

pub struct NodeManagers<'a> {
    pub verified: Vec<Manager<'a>>,
    /// They are listed, and that is all: nothing is asked of them or believed.
    pub unverified: Vec<ProcessIndex>,
    /// A JVM could not be read well enough to say that it is no NodeManager.
    pub may_miss_one: bool,
}

pub struct Manager<'a> {
    pub process: ProcessIndex,
    pub uid: Uid,
    /// Without root this cannot be read.
    pub origin: Fact<&'a Origin>,
    pub config: Result<&'a Config, &'a str>,
    /// Its configured local dirs, if they can be believed: it owns at least one.
    pub configured: Vec<DiskIndex>,
    /// The local dirs that it owns, among the configured ones and those that its wrappers name.
    pub owned: Vec<DiskIndex>,
    /// All that could have shown it to be some job's was read.
    pub is_certain: bool,
}

impl Manager<'_> {
    pub fn view(&self) -> View {
        View { mounts: self.origin.ok().and_then(|origin| origin.mounts), through: self.process }
    }

    pub fn pid_namespace(&self) -> Option<Namespace> {
        self.origin.ok().and_then(Origin::pid_namespace)
    }

    /// A NodeManager that was started by root goes on using the files of its usual account.
    pub fn can_use_files_of(&self, owner: Uid) -> bool {
        self.uid == owner || self.uid == Uid::ROOT
    }

    pub fn listens_on(&self, known: &Known, port: u16) -> bool {
        known.ports(self.process).is_ok_and(|ports| ports.contains(&port))
    }

    fn owns(&self, known: &Known, disk: DiskIndex) -> bool {
        matches!(known.private_dir(disk), Ok(Some(private)) if self.can_use_files_of(private.owner))
    }
}

impl NodeManagers<'_> {
    pub fn indexes(&self) -> impl Iterator<Item = ManagerIndex> + use<> {
        (0..self.verified.len()).map(ManagerIndex)
    }

    pub fn index_of(&self, process: ProcessIndex) -> Option<ManagerIndex> {
        self.indexes().find(|&index| self.verified[index].process == process)
    }
}

pub fn find<'a>(known: &Known<'a>, tree: &ProcessTree, landmarks: &Landmarks<'a>) -> NodeManagers<'a> {
    // A process whose `stat` could not be read may be anything, unless it is a job's.
    let is_jobs_child = |ppid: Pid| {
        let parent = known.facts.index_of(ppid);
        parent.is_some_and(|it| landmarks.below_wrapper[it] || Mentions::of(known, it).ids().next().is_some())
    };
    let may_miss_one = known.facts.unread.iter().any(|process| !process.ppid.is_some_and(is_jobs_child));
    let mut found = NodeManagers { verified: Vec::new(), unverified: Vec::new(), may_miss_one };
    let mut wrappers_by_parent: Vec<_> = landmarks.wrappers.iter().map(|it| (tree.parent(it.process), *it)).collect();
    wrappers_by_parent.sort_by_key(|&(parent, _)| parent);
    for &(index, kind) in &landmarks.jvms {
        let first = wrappers_by_parent.partition_point(|&(parent, _)| parent < Some(index));
        let children = wrappers_by_parent[first..].iter().take_while(|&&(parent, _)| parent == Some(index));
        let wrappers: Vec<WouldBeWrapper> = children.map(|&(_, wrapper)| wrapper).collect();
        let has_main_class = kind == Some(&Kind::NodeManager);
        if kind.is_none() && wrappers.is_empty() {
            found.may_miss_one |= Mentions::of(known, index).ids().next().is_none();
        }
        // Wrappers also reveal a MiniYARNCluster, whose NodeManagers are threads of a JVM with another main class.
        // Between fork and exec, each child that a NodeManager starts is a copy of it.
        let is_fork = known.process(index).is_copy && tree.parent(index).is_some_and(|it| known.kind(it).ok() == kind);
        if wrappers.is_empty() && (!has_main_class || is_fork) {
            continue;
        }
        let is_job = was_started_by_job(known, tree, index, has_main_class && !wrappers.is_empty());
        if is_job == Ok(true) {
            continue;
        }
        match verify(known, index, &wrappers, landmarks, is_job.is_ok()) {
            Ok(Some(manager)) => found.verified.push(manager),
            outcome => {
                found.may_miss_one |= outcome.is_err();
                found.unverified.extend(has_main_class.then_some(index));
            }
        }
    }
    found.verified.sort_by_key(|manager| manager.process);
    found
}

/// A real one that was restarted from a debugging shell can inherit a job's variables, so against a NodeManager that is
/// at work they count only together with that job's folders.
fn was_started_by_job(known: &Known, tree: &ProcessTree, index: ProcessIndex, is_at_work: bool) -> Fact<bool> {
    let mentions = Mentions::of(known, index);
    let has_log = |id| mentions.has_path(id, PathKind::LaunchLog);
    let is_job = match mentions.env {
        _ if mentions.cgroup.is_some() || matches!(known.ancestry(index), Some(Ancestry::Launch(_))) => true,
        _ if known.ancestry(index) == Some(Ancestry::NoContainer) => return Ok(false),
        Some(env) => !is_at_work || mentions.is_in_folders_of(env.id),
        None => mentions.cwd.is_some_and(|cwd| has_log(cwd.place.id)),
    };
    if is_job {
        return Ok(true);
    }
    mentions.complete()?;
    if is_at_work {
        return Ok(false);
    }
    // A job can start it with an empty environment, but is then its ancestor or shares its session.
    let is_examined = |&relative: &ProcessIndex| is_examined(known, tree, relative);
    for ancestor in tree.ancestors(index).filter(is_examined) {
        if known.job_env(ancestor)?.is_some() {
            return Ok(true);
        }
    }
    let session = known.process(index).sid;
    for mate in tree.reparented_in(session).filter(is_examined) {
        if known.job_env(mate)?.is_some_and(|env| env.jvm_pid == Some(session)) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// `None` unless it has a real wrapper or holds its web port.
fn verify<'a>(
    known: &Known<'a>,
    index: ProcessIndex,
    wrappers: &[WouldBeWrapper<'a>],
    landmarks: &Landmarks,
    is_certain: bool,
) -> Fact<Option<Manager<'a>>> {
    // Its files are not even opened for a process that has neither.
    if wrappers.is_empty() && known.ports(index)?.is_empty() {
        return Ok(None);
    }
    let (uid, origin, config) = (known.uid(index)?, known.origin(index), known.config(index));
    let is_certain = is_certain && origin.is_ok();
    let mut manager =
        Manager { process: index, uid, origin, config, configured: Vec::new(), owned: Vec::new(), is_certain };
    let view = manager.view();
    let disk = |path: &'a String| known.disk(view, path, index).ok();
    let disks = || {
        let configured = known.config(index).into_iter().flat_map(|config| &config.local_dirs).filter_map(disk);
        (configured.collect(), wrappers.iter().filter_map(|wrapper| disk(&wrapper.place.local_dir)).collect())
    };
    // Its disks nearly always settle it, and the other ways to tell are costly to read.
    let (configured, shown): (Vec<DiskIndex>, Vec<DiskIndex>) = known.if_read(disks).ok_or(Unreadable)?;
    manager.owned = configured.iter().chain(&shown).copied().filter(|&disk| manager.owns(known, disk)).collect();
    manager.owned.sort_unstable();
    manager.owned.dedup();

    let is_someone_elses = |&disk: &DiskIndex| matches!(known.private_dir(disk), Ok(Some(_)));
    let owns_one = configured.iter().any(|disk| manager.owned.contains(disk));
    let is_impostor = !owns_one && configured.iter().any(is_someone_elses);
    if !is_impostor {
        manager.configured = configured;
    }
    // With its work dir's disk lost, a wrapper is still real if it is the setuid program, or on a configured disk.
    let has_real_wrapper = shown.iter().any(|disk| manager.owned.contains(disk) || manager.configured.contains(disk))
        || wrappers.iter().any(|wrapper| known.origin(wrapper.process).is_ok_and(|origin| origin.runs_executor));
    if has_real_wrapper || (!is_impostor && holds_web_port(known, &manager, landmarks)?) {
        return Ok(Some(manager));
    }
    let is_unknown = |&disk: &DiskIndex| known.private_dir(disk).is_err();
    if shown.iter().any(is_unknown) { Err(Unreadable) } else { Ok(None) }
}

/// Where its configuration is unreadable or out of date, the port that its containers were told stands in for it.
fn holds_web_port(known: &Known, manager: &Manager, landmarks: &Landmarks) -> Fact<bool> {
    const DEFAULT_PORTS: [u16; 2] = [Config::DEFAULT_WEB_PORT, Config::DEFAULT_HTTPS_PORT];
    let ports = known.ports(manager.process)?;
    let configured = manager.config.ok().and_then(|config| config.web_port);
    let takes_any_port = configured == Some(0) && !ports.is_empty() && !manager.owned.is_empty();
    if takes_any_port || configured.iter().chain(&DEFAULT_PORTS).any(|port| ports.contains(port)) {
        return Ok(true);
    }
    let names_its_port = |&(jvm, _): &(ProcessIndex, _)| {
        let port = known.job_env(jvm).ok().flatten().and_then(|env| env.http_port);
        port.is_some_and(|port| ports.contains(&port)) && known.uid(jvm) == Ok(manager.uid)
    };
    Ok(landmarks.jvms.iter().any(names_its_port))
}
