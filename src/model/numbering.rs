//! Translating pids that were written down in another PID namespace.

use rustc_hash::FxHashMap;

use crate::facts::Facts;
use crate::ids::{Namespace, Pid};

pub struct Numbering(FxHashMap<(Namespace, Pid), Pid>);

impl Numbering {
    pub fn new(facts: &Facts) -> Numbering {
        let mut ours = FxHashMap::default();
        for process in &facts.processes {
            if let Some(nested) = process.traces().nested {
                ours.insert((nested.namespace, nested.pid), process.pid);
                // A session keeps its dead leader's number.
                ours.insert((nested.namespace, nested.sid), process.sid);
            }
        }
        Numbering(ours)
    }

    /// Our number for `pid`, or `None` if nothing in that namespace still bears it.
    pub fn translate(&self, namespace: Option<Namespace>, pid: Pid) -> Option<Pid> {
        namespace.map_or(Some(pid), |namespace| self.0.get(&(namespace, pid)).copied())
    }
}
