//! Hands each of the model's needs to the collector that reads it from this host.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rustc_hash::FxHashSet;

use super::Source;
use super::logs::Logs;
use super::questions::Answers;
use crate::collect::disks::{self, Location};
use crate::collect::process_table::ProcessTable;
use crate::collect::timed_reader::TimedReader;
use crate::collect::users::Users;
use crate::collect::{config, remnants};
use crate::facts::{DiskIndex, DiskNeed, Facts, FileNeed, Needs, Parts, Process, ProcessIndex, Read};
use crate::ids::{Pid, Uid};

pub struct HostReader {
    pub table: ProcessTable,
    pub timed: TimedReader,
    pub answers: Answers,
    logs: Logs,
    users: Users,
    conf_dir: Option<PathBuf>,
    /// One for each of `Facts::disks`.
    locations: Vec<Location>,
}

impl HostReader {
    pub fn open(proc: &Path, timeout: Duration, conf_dir: Option<PathBuf>, local_only: bool) -> io::Result<HostReader> {
        let (table, timed) = (ProcessTable::open(proc)?, TimedReader::new(timeout));
        Ok(HostReader {
            table,
            timed,
            answers: Answers::new(local_only),
            logs: Logs::default(),
            users: Users::default(),
            conf_dir,
            locations: Vec::new(),
        })
    }

    /// Begins a scan.
    pub fn list_processes(&mut self, previous: Vec<Process>, watched: &FxHashSet<Pid>) -> io::Result<Facts> {
        self.locations.clear();
        let mut facts = self.table.refresh(previous, watched, &self.timed)?;
        facts.user_names = self.users.known().clone();
        Ok(facts)
    }

    /// Every part of every process, and every file of every container that has been looked up on any disk.
    pub fn read_everything(&mut self, facts: &mut Facts) {
        let processes = facts.indexes().map(|index| (index, facts.processes[index].details.unread())).collect();
        self.read(facts, &Needs { processes, ..Needs::default() });
        let uid = |process: &Process| if let Read::Value(uid) = process.details.uid { Some(uid) } else { None };
        let user_names = facts.processes.iter().filter_map(uid).collect();
        let ids: BTreeSet<_> = facts.disks.iter().flat_map(|disk| disk.containers.keys().copied()).collect();
        let of_id = |&id| [FileNeed::PidFile(id), FileNeed::Dates(id)];
        let on_disk = |disk| ids.iter().flat_map(of_id).map(move |need| (DiskIndex(disk), need));
        let files = (0..facts.disks.len()).flat_map(on_disk).collect();
        self.read(facts, &Needs { user_names, files, ..Needs::default() });
    }

    fn read_user_names(&mut self, facts: &mut Facts, uids: impl Iterator<Item = Uid>) {
        self.users.look_up(uids, &self.timed);
        facts.user_names.extend(self.users.known().clone());
    }

    fn read_configs(&mut self, facts: &mut Facts, managers: &[ProcessIndex]) {
        let wanted = managers.iter().map(|&index| (index, Parts::UID | Parts::ORIGIN)).collect::<Vec<_>>();
        self.table.read(&mut facts.processes, &wanted, &self.timed);
        let uid = |process: &Process| if let Read::Value(uid) = process.details.uid { Some(uid) } else { None };
        let uids: Vec<Uid> = managers.iter().filter_map(|&index| uid(&facts.processes[index])).collect();
        self.read_user_names(facts, uids.into_iter());
        let request = |&index: &ProcessIndex| config::Request {
            task: self.table.task(index),
            user: uid(&facts.processes[index]).and_then(|uid| facts.user_names.get(&uid)?.clone()),
            in_other_mounts: facts.processes[index].details.is_in_other_mounts(),
            conf_dir: self.conf_dir.clone(),
        };
        let configs = config::read(self.table.proc(), managers.iter().map(request).collect(), &self.timed);
        for (&index, config) in managers.iter().zip(configs) {
            facts.node_manager_mut(index).config = Read::Value(config);
        }
    }

    fn survey_disks(&mut self, facts: &mut Facts, needs: &[DiskNeed]) {
        let proc = self.table.proc();
        let locate = |need: &DiskNeed| Location {
            mounts: need.mounts,
            path: need.path.clone(),
            root: need.mounts.map(|_| proc.path_of(self.table.task(need.through), "root")),
            named_by: self.table.task(need.named_by),
        };
        let locations: Vec<Location> = needs.iter().map(locate).collect();
        for (need, private) in needs.iter().zip(disks::survey(proc.clone(), locations.clone(), &self.timed)) {
            facts.disks.push(need.answered(private));
        }
        self.locations.extend(locations);
    }
}

impl Source for HostReader {
    fn read(&mut self, facts: &mut Facts, needs: &Needs) {
        self.table.read(&mut facts.processes, &needs.processes, &self.timed);
        if !needs.user_names.is_empty() {
            self.read_user_names(facts, needs.user_names.iter().copied());
        }
        if !needs.configs.is_empty() {
            self.read_configs(facts, &needs.configs);
        }
        if let Some(need) = &needs.remnants {
            facts.remnants = remnants::read(self.table.proc(), need, &self.timed);
        }
        self.survey_disks(facts, &needs.disks);
        disks::read_files(&self.locations, &mut facts.disks, &needs.files, &self.timed);
        self.answers.ask(facts, &needs.questions, &self.table, &self.timed);
        self.logs.read(facts, &needs.logs, &self.table, &self.timed);
    }
}
