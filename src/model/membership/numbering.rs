//! Translating pids that were written down in another PID namespace.

use std::cell::OnceCell;

use rustc_hash::FxHashMap;

use crate::facts::{Known, ProcessIndex};
use crate::ids::{Namespace, Pid};

pub struct Numbering<'a> {
    known: &'a Known<'a>,
    /// The processes that a pid file or a `JVM_PID` can mean. They are read only if there is something to translate.
    processes: Vec<ProcessIndex>,
    ours: OnceCell<FxHashMap<(Namespace, Pid), Pid>>,
}

impl<'a> Numbering<'a> {
    pub fn new(known: &'a Known<'a>) -> Numbering<'a> {
        Numbering { known, processes: Vec::new(), ours: OnceCell::new() }
    }

    pub fn include(&mut self, processes: impl Iterator<Item = ProcessIndex>) {
        self.processes.extend(processes.filter(|&index| self.known.process(index).is_alive()));
        self.ours.take();
    }

    /// Our number for `pid`, or `None` if nothing in that namespace still bears it.
    pub fn translate(&self, namespace: Option<Namespace>, pid: Pid) -> Option<Pid> {
        let Some(namespace) = namespace else { return Some(pid) };
        self.ours.get_or_init(|| self.table()).get(&(namespace, pid)).copied()
    }

    fn table(&self) -> FxHashMap<(Namespace, Pid), Pid> {
        let mut ours = FxHashMap::default();
        for &index in &self.processes {
            if let Some(nested) = self.known.origin(index).ok().and_then(|origin| origin.nested) {
                let process = self.known.process(index);
                ours.insert((nested.namespace, nested.pid), process.pid);
                // A session keeps its dead leader's number.
                ours.insert((nested.namespace, nested.sid), process.sid);
            }
        }
        ours
    }
}
