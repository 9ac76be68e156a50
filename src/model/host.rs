//! What every later step of the model starts from.

use super::node_managers::{Manager, NodeManagers};
use super::process_tree::ProcessTree;
use crate::facts::{Known, ProcessIndex};

#[derive(Clone, Copy)]
pub struct Host<'a> {
    pub known: &'a Known<'a>,
    pub tree: &'a ProcessTree,
    pub managers: &'a NodeManagers<'a>,
}

impl<'a> Host<'a> {
    /// The verified NodeManager that is this process's parent.
    pub fn manager_above(self, process: ProcessIndex) -> Option<&'a Manager<'a>> {
        Some(&self.managers.verified[self.managers.index_of(self.tree.parent(process)?)?])
    }
}
