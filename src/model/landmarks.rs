//! The processes whose arguments are a wrapper's, a NodeManager's or a localizer's. Anyone can give a process those.

use super::process_tree::ProcessTree;
use crate::facts::command::{is_executor_name, is_shell};
use crate::facts::{Kind, Known, Place, ProcessIndex, Runtime};

pub struct Landmarks<'a> {
    /// Oldest first.
    pub wrappers: Vec<WouldBeWrapper<'a>>,
    /// The JVMs that are below none of those wrappers. The kind is `None` where the arguments could not be read.
    pub jvms: Vec<(ProcessIndex, Option<&'a Kind>)>,
    pub below_wrapper: Vec<bool>,
}

#[derive(Clone, Copy)]
pub struct WouldBeWrapper<'a> {
    pub process: ProcessIndex,
    pub runtime: Runtime,
    pub place: &'a Place,
}

pub fn find<'a>(known: &Known<'a>, tree: &ProcessTree) -> Landmarks<'a> {
    let below_wrapper = vec![false; known.facts.processes.len()];
    let mut found = Landmarks { wrappers: Vec::new(), jvms: Vec::new(), below_wrapper };
    let mut is_wrapper = found.below_wrapper.clone();
    for index in tree.oldest_first() {
        let process = known.process(index);
        let is_below = tree.parent(index).is_some_and(|parent| is_wrapper[parent] || found.below_wrapper[parent]);
        found.below_wrapper[index] = is_below;
        if !process.is_alive() || (is_shell(&process.name) && !could_be_wrapper(known, tree, index)) {
            continue;
        }
        match known.kind(index) {
            Ok(&Kind::Wrapper { runtime, ref place }) => {
                is_wrapper[index] = true;
                found.wrappers.push(WouldBeWrapper { process: index, runtime, place });
            }
            kind if process.name == "java" && !is_below => found.jvms.push((index, kind.ok())),
            _ => {}
        }
    }
    found
}

/// A wrapper has a session below it, except just as it starts or ends, and then its parent is a JVM or has died.
///
/// A shell that fails this is still read later, like any other process, unless it turns out to be a member.
fn could_be_wrapper(known: &Known, tree: &ProcessTree, shell: ProcessIndex) -> bool {
    let parent = tree.parent(shell).map(|parent| known.process(parent));
    let is_session_process = known.process(shell).leads_session()
        && parent.is_some_and(|it| is_shell(&it.name) || is_executor_name(&it.name));
    (tree.is_detached(shell) && !is_session_process)
        || parent.is_some_and(|parent| parent.name == "java" || parent.threads > 1)
        || tree.children(shell).any(|child| known.process(child).leads_session())
}
