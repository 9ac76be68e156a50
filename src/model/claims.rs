//! Processes that say they belong to a container. Nothing is believed yet.

use super::process_tree::ProcessTree;
use crate::facts::{Facts, JobEnv, Kind, Place, Process};
use crate::ids::{ContainerId, Namespace, Pid};

#[derive(Clone, Debug)]
pub struct Claim {
    pub process: usize,
    pub id: ContainerId,
    /// The submitter.
    pub user: Option<String>,
    /// The local dir that holds the work dir.
    pub work_disk: Option<String>,
    /// The mount namespace that its paths belong to.
    pub mounts: Option<Namespace>,
    /// For a wrapper, the NodeManager that is its parent.
    pub parent_node_manager: Option<usize>,
    env_holder: Option<usize>,
}

impl Claim {
    /// The candidate's environment, or for a wrapper its session process's, if it names the same container.
    pub fn env<'a>(&self, facts: &'a Facts) -> Option<&'a JobEnv> {
        facts.processes[self.env_holder?].env.as_deref()
    }

    /// Every local dir that it mentions.
    pub fn local_dirs<'a>(&'a self, facts: &'a Facts) -> impl Iterator<Item = &'a str> {
        self.work_disk.iter().chain(self.env(facts).into_iter().flat_map(|env| &env.local_dirs)).map(String::as_str)
    }
}

/// The processes whose place in the tree does not already say whose they are.
pub fn candidates(facts: &Facts, tree: &ProcessTree) -> Vec<usize> {
    let below_wrapper = tree.below(|index| facts.processes[index].kind().is_wrapper());
    tree.oldest_first()
        .filter(|&index| {
            let process = &facts.processes[index];
            let is_loose = tree.is_detached(index) && !process.terminal && !process.kernel_thread;
            process.is_alive()
                && process.pid != Pid::INIT
                && !below_wrapper[index]
                && (is_loose || process.kind().is_wrapper())
        })
        .collect()
}

/// Oldest first, so that a parent is judged before its children.
pub fn claims(facts: &Facts, tree: &ProcessTree) -> Vec<Claim> {
    candidates(facts, tree)
        .into_iter()
        .filter(|&index| facts.node_managers.iter().all(|manager| manager.pid != facts.processes[index].pid))
        .filter_map(|index| match facts.processes[index].kind() {
            Kind::Wrapper { place, .. } => Some(of_wrapper(facts, tree, index, place)),
            _ => of_traces(&facts.processes[index], index),
        })
        .collect()
}

fn of_wrapper(facts: &Facts, tree: &ProcessTree, index: usize, place: &Place) -> Claim {
    let wrapper = &facts.processes[index];
    let parent_node_manager = facts.node_managers.iter().position(|manager| manager.pid == wrapper.ppid);
    let names_it = |&child: &usize| facts.processes[child].env.as_ref().is_some_and(|env| env.id == place.id);
    let children = || tree.children(index);
    let env_holder = children().chain(children().flat_map(|child| tree.children(child))).find(names_it);
    let viewer = parent_node_manager.and(facts.process(wrapper.ppid)).unwrap_or(wrapper);
    Claim {
        process: index,
        id: place.id,
        user: place.user.clone().or_else(|| facts.processes[env_holder?].env.as_ref()?.user.clone()),
        work_disk: Some(place.local_dir.clone()),
        mounts: viewer.traces().mounts,
        parent_node_manager,
        env_holder,
    }
}

fn of_traces(process: &Process, index: usize) -> Option<Claim> {
    let traces = process.traces();
    let cwd = traces.cwd.as_ref().map(|cwd| &cwd.place);
    // A job can write any id into its environment, but cannot leave its cgroup.
    let id = (traces.cgroup.as_ref().map(|cgroup| cgroup.id))
        .or(process.env.as_ref().map(|env| env.id))
        .or(cwd.map(|place| place.id))
        .or(traces.stream)?;
    let env = process.env.as_deref().filter(|env| env.id == id);
    let (user, work_disk) = match (cwd.filter(|place| place.id == id), env) {
        (Some(place), _) => (place.user.clone(), Some(place.local_dir.clone())),
        (None, Some(env)) => (env.user.clone(), env.work_disk.as_ref().or(env.local_dirs.first()).cloned()),
        (None, None) => (None, None),
    };
    Some(Claim {
        process: index,
        id,
        user,
        work_disk,
        mounts: traces.mounts,
        parent_node_manager: None,
        env_holder: env.map(|_| index),
    })
}
