//! The only way from a rule to a fact.
//!
//! Asking for something that is unread notes a need, and a pass of the model that has noted one is thrown away and run
//! again once it is read. So no result ever rests on an unread fact, and what else has been read makes no difference.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use rustc_hash::FxHashMap;

use super::*;
use crate::ids::{ContainerId, Namespace};

pub struct Known<'a> {
    pub facts: &'a Facts,
    disks: FxHashMap<(Option<Namespace>, &'a str, Uid), DiskIndex>,
    needs: RefCell<Needs>,
    failures: RefCell<BTreeMap<ProcessIndex, Failure>>,
    stalled_disks: RefCell<BTreeSet<DiskIndex>>,
}

/// Whose view of the file system a path belongs to.
#[derive(Clone, Copy, Debug)]
pub struct View {
    pub mounts: Option<Namespace>,
    /// A process in that mount namespace.
    pub through: ProcessIndex,
}

impl<'a> Known<'a> {
    pub fn new(facts: &'a Facts) -> Known<'a> {
        let key = |(index, disk): (usize, &'a Disk)| ((disk.mounts, disk.path.as_str(), disk.viewer), DiskIndex(index));
        let disks = facts.disks.iter().enumerate().map(key).collect();
        Known {
            facts,
            disks,
            needs: RefCell::default(),
            failures: RefCell::default(),
            stalled_disks: RefCell::default(),
        }
    }

    /// Fails with all that has been asked for in vain so far.
    pub fn check(&self) -> Result<(), Box<Needs>> {
        let needs = self.needs.take();
        if needs.len() == 0 { Ok(()) } else { Err(Box::new(needs.tidied())) }
    }

    /// `None` if the rule asked for something unread, so that this pass is lost. What it would do next can then wait,
    /// and may turn out not to be needed.
    pub fn if_read<T>(&self, rule: impl FnOnce() -> T) -> Option<T> {
        let before = self.needs.borrow().len();
        let result = rule();
        (self.needs.borrow().len() == before).then_some(result)
    }

    /// For a rule that decides no verdict, so that what it cannot read is no gap in the report.
    pub fn without_gaps<T>(&self, rule: impl FnOnce() -> T) -> T {
        let before = (self.failures.borrow().clone(), self.stalled_disks.borrow().clone());
        let result = rule();
        (*self.failures.borrow_mut(), *self.stalled_disks.borrow_mut()) = before;
        result
    }

    /// The living processes of which a rule wanted something that could not be read.
    pub fn failures(&self) -> Vec<(Pid, Failure)> {
        let failures = self.failures.borrow();
        let living = failures.iter().filter(|&(&index, _)| self.process(index).is_alive());
        living.map(|(&index, &failure)| (self.process(index).pid, failure)).collect()
    }

    /// So far, no rule has wanted anything of a process in vain.
    pub fn has_read_all(&self) -> bool {
        self.facts.unread.is_empty() && self.failures.borrow().keys().all(|&index| !self.process(index).is_alive())
    }

    fn get<T>(&self, read: Option<&'a Read<T>>, need: impl FnOnce(&mut Needs)) -> Fact<&'a T> {
        match read {
            Some(Read::Value(value)) => return Ok(value),
            Some(Read::Failed(_)) => {}
            Some(Read::NotRead) | None => need(&mut self.needs.borrow_mut()),
        }
        Err(Unreadable)
    }

    fn part<T>(&self, index: ProcessIndex, part: Parts, of: fn(&Details) -> &Read<T>) -> Fact<&'a T> {
        let read = of(&self.process(index).details);
        if let Read::Failed(failure) = read {
            self.failures.borrow_mut().entry(index).or_insert(*failure);
        }
        self.get(Some(read), |needs| needs.processes.push((index, part)))
    }

    /// Asks for parts that a rule is likely to want, so that they are read together.
    pub fn prefetch(&self, index: ProcessIndex, parts: Parts) {
        let parts = parts & self.process(index).details.unread();
        if !parts.is_empty() && self.process(index).is_alive() {
            self.needs.borrow_mut().processes.push((index, parts));
        }
    }

    pub fn process(&self, index: ProcessIndex) -> &'a Process {
        &self.facts.processes[index]
    }

    /// The living process with this pid, if there is one.
    pub fn living(&self, pid: Pid) -> Fact<Option<ProcessIndex>> {
        match self.facts.index_of(pid) {
            Some(index) => Ok(Some(index).filter(|&index| self.process(index).is_alive())),
            None if self.facts.unread.iter().any(|process| process.pid == pid) => Err(Unreadable),
            None => Ok(None),
        }
    }

    pub fn started(&self, index: ProcessIndex) -> Timestamp {
        self.facts.time_of(self.process(index).start)
    }

    /// Where the watcher saw it come from, if it saw that.
    pub fn ancestry(&self, index: ProcessIndex) -> Option<recorded::Ancestry> {
        self.facts.recorded.lineage.ancestry(self.process(index).identity())
    }

    pub fn recorded_launch(&self, index: ProcessIndex) -> Option<&'a recorded::RecordedLaunch> {
        self.facts.recorded.lineage.launch_of(self.process(index).identity())
    }

    pub fn uid(&self, index: ProcessIndex) -> Fact<Uid> {
        self.part(index, Parts::UID, |it| &it.uid).copied()
    }

    pub fn command(&self, index: ProcessIndex) -> Fact<&'a Command> {
        self.part(index, Parts::COMMAND, |it| &it.command).map(Box::as_ref)
    }

    /// Everything that YARN runs has one of a few names, so the arguments of the others need no reading.
    pub fn kind(&self, index: ProcessIndex) -> Fact<&'a Kind> {
        let process = self.process(index);
        let name = process.name.as_str();
        if process.is_alive() && (name == "java" || command::is_shell(name) || command::is_executor_name(name)) {
            Ok(&self.command(index)?.kind)
        } else {
            Ok(&Kind::Other)
        }
    }

    pub fn env(&self, index: ProcessIndex) -> Fact<&'a Environment> {
        self.part(index, Parts::ENV, |it| &it.env)
    }

    pub fn job_env(&self, index: ProcessIndex) -> Fact<Option<&'a JobEnv>> {
        Ok(match self.env(index)? {
            Environment::Job(env) => Some(env),
            Environment::Blank | Environment::Other => None,
        })
    }

    pub fn places(&self, index: ProcessIndex) -> Fact<&'a Places> {
        static NONE: Places = Places { cwd: None, paths: Vec::new(), cgroup: None };
        Ok(self.part(index, Parts::PLACES, |it| &it.places)?.as_deref().unwrap_or(&NONE))
    }

    pub fn cwd_state(&self, index: ProcessIndex) -> Fact<CwdState> {
        self.part(index, Parts::CWD_STATE, |it| &it.cwd_state).copied()
    }

    pub fn origin(&self, index: ProcessIndex) -> Fact<&'a Origin> {
        self.part(index, Parts::ORIGIN, |it| &it.origin).map(Box::as_ref)
    }

    pub fn shutdown(&self, index: ProcessIndex) -> Fact<Shutdown> {
        self.part(index, Parts::SHUTDOWN, |it| &it.shutdown).copied()
    }

    /// By a signal, a debugger or a cgroup's freezer.
    pub fn is_frozen(&self, index: ProcessIndex) -> bool {
        self.process(index).is_stopped() || self.part(index, Parts::FROZEN, |it| &it.frozen) == Ok(&true)
    }

    pub fn ports(&self, index: ProcessIndex) -> Fact<&'a [u16]> {
        self.part(index, Parts::PORTS, |it| &it.ports).map(Vec::as_slice)
    }

    pub fn image(&self, index: ProcessIndex) -> Fact<Option<&'a Image>> {
        self.part(index, Parts::IMAGE, |it| &it.image).map(Option::as_deref)
    }

    pub fn service(&self, index: ProcessIndex) -> Fact<Option<&'a str>> {
        self.part(index, Parts::SERVICE, |it| &it.service).map(Option::as_deref)
    }

    pub fn remnants(&self, need: &RemnantNeed) -> Fact<&'a [Remnant]> {
        self.get(Some(&self.facts.remnants), |needs| needs.remnants = Some(need.clone())).map(Vec::as_slice)
    }

    pub fn user_name(&self, uid: Uid) -> Option<&'a Text> {
        let name = self.facts.user_names.get(&uid);
        if name.is_none() {
            self.needs.borrow_mut().user_names.push(uid);
        }
        name?.as_ref()
    }

    fn node_manager(&self, index: ProcessIndex) -> Option<&'a NodeManager> {
        self.facts.node_managers.get(&self.process(index).pid)
    }

    /// The configuration, or what is wrong with it.
    pub fn config(&self, index: ProcessIndex) -> Result<&'a Config, &'a str> {
        let read = self.node_manager(index).map(|manager| &manager.config);
        match self.get(read, |needs| needs.configs.push(index)) {
            Ok(config) => config.as_ref().map_err(String::as_str),
            Err(Unreadable) => Err("reading it did not finish in time"),
        }
    }

    pub fn answer(&self, node_manager: ProcessIndex, id: ContainerId, urgency: Urgency) -> Fact<&'a Answer> {
        let read = self.node_manager(node_manager).and_then(|manager| manager.answers.get(&id));
        self.get(read, |needs| needs.questions.push(Question { node_manager, id: Some(id), urgency }))
    }

    /// What its log says of the container, from `since` on at least.
    pub fn log(&self, node_manager: ProcessIndex, id: ContainerId, since: Timestamp) -> Fact<&'a ContainerLog> {
        let found = self.node_manager(node_manager).and_then(|manager| manager.logs.get(&id));
        let read = found.filter(|&&(read_since, _)| read_since <= since).map(|(_, read)| read);
        self.get(read, |needs| needs.logs.push(LogNeed { node_manager, id, since }))
    }

    /// Known only for a container that it has answered about.
    pub fn granted_mb(&self, node_manager: ProcessIndex, id: ContainerId) -> Option<u64> {
        self.node_manager(node_manager)?.granted_mb.get(&id).copied()
    }

    pub fn log_problem(&self, node_manager: ProcessIndex) -> Option<&'a Text> {
        self.node_manager(node_manager)?.log_problem.as_ref()
    }

    /// How asking it went. With `must_ask`, it is checked for answering even if there was no question.
    pub fn rest(&self, node_manager: ProcessIndex, must_ask: bool) -> &'a Rest {
        let rest = self.node_manager(node_manager).map_or(&Rest::NotAsked, |manager| &manager.rest);
        if must_ask && *rest == Rest::NotAsked {
            self.needs.borrow_mut().questions.push(Question { node_manager, id: None, urgency: Urgency::Routine });
        }
        rest
    }

    /// A local dir, as the process that names it would see it.
    pub fn disk(&self, view: View, path: &'a str, named_by: ProcessIndex) -> Fact<DiskIndex> {
        let (View { mounts, through }, viewer) = (view, self.uid(named_by)?);
        self.disks.get(&(mounts, path, viewer)).copied().ok_or_else(|| {
            self.needs.borrow_mut().disks.push(DiskNeed { mounts, path: path.to_owned(), viewer, named_by, through });
            Unreadable
        })
    }

    pub fn private_dir(&self, disk: DiskIndex) -> Result<Option<&'a PrivateDir>, Failure> {
        match &self.facts.disks[disk].private {
            Read::Value(private) => Ok(private.as_ref()),
            Read::Failed(failure) => Err(*failure),
            Read::NotRead => unreachable!("a disk is listed only once it has been read"),
        }
    }

    /// It did not answer for something that a rule wanted.
    pub fn has_stalled(&self, disk: DiskIndex) -> bool {
        self.private_dir(disk) == Err(Failure::Blocked) || self.stalled_disks.borrow().contains(&disk)
    }

    fn folder(&self, disk: DiskIndex, id: ContainerId) -> Option<&'a Folder> {
        self.facts.disks[disk].containers.get(&id)
    }

    fn file<T: Copy>(&self, read: Option<&'a Read<T>>, disk: DiskIndex, need: impl FnOnce() -> FileNeed) -> Fact<T> {
        if let Some(Read::Failed(Failure::Blocked)) = read {
            self.stalled_disks.borrow_mut().insert(disk);
        }
        self.get(read, |needs| needs.files.push((disk, need()))).copied()
    }

    pub fn pid_file(&self, disk: DiskIndex, id: ContainerId) -> Fact<PidFile> {
        self.file(self.folder(disk, id).map(|it| &it.pid_file), disk, || FileNeed::PidFile(id))
    }

    /// Whether the pid file on any of the disks passes the test. The search stops at the first file, if that one does.
    pub fn has_pid_file(&self, disks: &[DiskIndex], id: ContainerId, test: impl Fn(Pid) -> bool) -> bool {
        let passes = |file: &PidFile| matches!(*file, PidFile::Names { pid, .. } if test(pid));
        let read = |&disk: &DiskIndex| self.folder(disk, id).map(|folder| &folder.pid_file);
        if disks.iter().filter_map(read).any(|read| matches!(read, Read::Value(file) if passes(file))) {
            return true;
        }
        let is_first_search = !disks.iter().any(|&disk| self.facts.disks[disk].has_pid_file(id));
        for disk in disks {
            let need = if is_first_search { FileNeed::FirstPidFile } else { FileNeed::PidFile };
            let _ = self.file(read(disk), *disk, || need(id));
        }
        false
    }

    /// The containers that have a folder in `nmPrivate`, at least of the applications that were there at `moment`.
    pub fn private_folders(&self, disk: DiskIndex, moment: Timestamp) -> Fact<&'a [ContainerId]> {
        let need = |needs: &mut Needs| needs.files.push((disk, FileNeed::Listing(moment)));
        self.get(Some(&self.facts.disks[disk].listing), need).map(Vec::as_slice)
    }

    pub fn folder_dates(&self, disk: DiskIndex, id: ContainerId) -> Fact<FolderDates> {
        self.file(self.folder(disk, id).map(|it| &it.dates), disk, || FileNeed::Dates(id))
    }

    pub fn has_work_dir(&self, disk: DiskIndex, id: ContainerId, user: &str) -> Fact<bool> {
        let read = self.folder(disk, id).and_then(|folder| folder.work_dirs.get(user));
        self.file(read, disk, || FileNeed::WorkDir(id, user.to_owned()))
    }

    pub fn user_dir_owner(&self, disk: DiskIndex, user: &str) -> Fact<Option<Uid>> {
        self.file(self.facts.disks[disk].user_dir_owners.get(user), disk, || FileNeed::UserDir(user.to_owned()))
    }
}
