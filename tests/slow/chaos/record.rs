//! Who started what. The scripts write it themselves, so none of it comes from yreap.

use std::fs;
use std::time::Instant;

use lab::Pid;
use lab::process::{is_alive, stat};

pub const FOLDER: &str = "/run/lab/chaos";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Owner {
    Job(usize),
    Bystander,
}

pub struct Started {
    pub owner: Owner,
    /// Its habit, or `wrapper`, `session` or `payload`.
    pub role: String,
    pub pid: Pid,
    start_ticks: u64,
    /// When it was first seen to be dead.
    pub gone: Option<Instant>,
}

impl Started {
    fn parse(line: &str) -> Started {
        let [owner, role, pid, start] = line.split(' ').collect::<Vec<_>>()[..] else { panic!("{line:?}") };
        Started {
            owner: if owner == "bystander" { Owner::Bystander } else { Owner::Job(owner.parse().unwrap()) },
            role: role.to_owned(),
            pid: pid.parse().unwrap(),
            start_ticks: start.parse().unwrap(),
            gone: None,
        }
    }

    pub fn is_alive(&self) -> bool {
        is_alive(self.pid) && stat(self.pid).is_some_and(|stat| stat.starttime == self.start_ticks)
    }

    /// It has left the session and the folders, and has lost its parent, its variables and its output. Only something
    /// that saw it start can know whose it is.
    pub fn has_dropped_every_tie(&self) -> bool {
        self.role.starts_with("untraceable")
    }
}

#[derive(Default)]
pub struct Record {
    pub processes: Vec<Started>,
}

impl Record {
    /// Takes in the new lines, and notes who has died.
    pub fn update(&mut self) {
        let text = fs::read_to_string(format!("{FOLDER}/record")).unwrap();
        let whole_lines = text.split_inclusive('\n').filter_map(|line| line.strip_suffix('\n'));
        self.processes.extend(whole_lines.skip(self.processes.len()).map(Started::parse));
        for process in self.processes.iter_mut().filter(|process| process.gone.is_none()) {
            if !process.is_alive() {
                process.gone = Some(Instant::now());
            }
        }
    }

    pub fn find(&self, job: usize, role: &str) -> Option<&Started> {
        self.processes.iter().find(|process| process.owner == Owner::Job(job) && process.role == role)
    }

    /// The index of the process that had this pid at that time or later.
    pub fn holder_of(&self, pid: Pid, since: Instant) -> Option<usize> {
        self.processes.iter().rposition(|process| process.pid == pid && process.gone.is_none_or(|gone| gone > since))
    }
}
