//! Asking early for what the rules are likely to want, which saves passes. A slip here costs a read, never a verdict.

use super::landmarks::Landmarks;
use super::mentions::is_examined;
use super::process_tree::ProcessTree;
use super::strays::is_abandoned;
use crate::facts::command::{is_executor_name, is_shell};
use crate::facts::{Kind, Known, Parts};

/// A file that is opened for another part tells the uid as well, for less than a lookup of its own costs.
pub fn with_arguments(known: &Known) {
    for index in known.facts.indexes() {
        let process = known.process(index);
        let name = process.name.as_str();
        if name == "java" || is_executor_name(name) || (is_shell(name) && !process.leads_session()) {
            known.prefetch(index, Parts::UID);
        }
    }
}

pub fn around(landmarks: &Landmarks, known: &Known, tree: &ProcessTree) {
    let mut is_wrapper = vec![false; known.facts.processes.len()];
    for wrapper in &landmarks.wrappers {
        is_wrapper[wrapper.process] = true;
        let is_under_jvm = tree.parent(wrapper.process).is_some_and(|parent| known.process(parent).name == "java");
        if !is_under_jvm || wrapper.runtime.is_sandbox() {
            known.prefetch(wrapper.process, Parts::ORIGIN);
        }
        for child in tree.children(wrapper.process) {
            known.prefetch(child, Parts::UID | Parts::ENV);
        }
    }
    for index in known.facts.indexes().filter(|&index| !is_wrapper[index]) {
        if landmarks.below_wrapper[index] {
            known.prefetch(index, Parts::UID);
        } else if is_examined(known, tree, index) {
            let mut parts = Parts::ENV | Parts::PLACES;
            parts.set(Parts::UID, is_abandoned(known, tree, index));
            parts.set(Parts::ORIGIN, known.process(index).name == "java");
            known.prefetch(index, parts);
        }
    }
    for &(index, _) in landmarks.jvms.iter().filter(|(_, kind)| *kind == Some(&Kind::NodeManager)) {
        known.prefetch(index, Parts::ORIGIN | Parts::SHUTDOWN | Parts::FROZEN);
    }
}
