//! Which parts of which processes are worth their system calls, step by step.

use rustc_hash::FxHashSet;

use crate::assessment::{self, Report, Role, Status};
use crate::collect::process_table::Parts;
use crate::facts::command::{is_executor_name, is_shell};
use crate::facts::{Facts, Kind, Process};
use crate::ids::Pid;
use crate::model::claims;
use crate::model::launch::Launch;
use crate::model::launch_evidence::LaunchEvidence;
use crate::model::process_tree::ProcessTree;
use crate::model::verdict::Verdict;

type List = Vec<(usize, Parts)>;

const EVERYTHING: Parts = Parts::all().difference(Parts::SHUTDOWN);

/// The arguments of whatever could be a NodeManager, a localizer or a wrapper.
pub fn landmarks(facts: &Facts, tree: &ProcessTree) -> List {
    let processes = &facts.processes;
    // A wrapper has a session below it, except just as it starts or ends, and then its parent is a JVM or a reaper.
    let could_be_wrapper = |index: usize| {
        let parent = tree.parent(index).map(|parent| &processes[parent]);
        let is_session_process = processes[index].leads_session()
            && parent.is_some_and(|it| is_shell(&it.name) || is_executor_name(&it.name));
        (tree.is_detached(index) && !is_session_process)
            || parent.is_some_and(|parent| parent.name == "java" || parent.threads > 1)
            || tree.children(index).any(|child| processes[child].leads_session())
    };
    let is_landmark = |&index: &usize| match processes[index].name.as_str() {
        "java" => true,
        name => is_executor_name(name) || (is_shell(name) && could_be_wrapper(index)),
    };
    (0..processes.len()).filter(is_landmark).map(|index| (index, Parts::COMMAND | Parts::UID)).collect()
}

/// Where an id can show: around each wrapper, and in every process that the tree does not account for.
pub fn surroundings(facts: &Facts, tree: &ProcessTree) -> List {
    let processes = &facts.processes;
    let mut list = List::new();
    for index in claims::candidates(facts, tree) {
        let Kind::Wrapper { runtime, .. } = processes[index].kind() else {
            list.push((index, Parts::ENV | Parts::PLACES));
            continue;
        };
        let parent = tree.parent(index);
        let is_under_jvm = parent.is_some_and(|parent| processes[parent].kind().is_jvm());
        list.push((index, if is_under_jvm && !runtime.is_sandbox() { Parts::UID } else { EVERYTHING - Parts::ENV }));
        list.extend(
            parent
                .filter(|&parent| is_under_jvm || processes[parent].pid != Pid::INIT)
                .map(|parent| (parent, EVERYTHING)),
        );
        for child in tree.children(index) {
            // Its arguments tell how far it has got, which with a child of its own is not in question.
            let is_launched = processes[child].leads_session() && tree.children(child).next().is_some();
            list.push((child, Parts::UID | Parts::ENV | if is_launched { Parts::empty() } else { Parts::COMMAND }));
            list.extend(tree.children(child).filter(|_| runtime.is_sandbox()).map(|payload| (payload, Parts::ENV)));
        }
    }
    list.extend(
        (0..processes.len())
            .filter(|&index| *processes[index].kind() == Kind::NodeManager)
            .map(|index| (index, EVERYTHING)),
    );
    list
}

/// What it takes to test those who named a container, and those who share a session with them.
pub fn credentials(facts: &Facts, tree: &ProcessTree) -> List {
    let processes = &facts.processes;
    let names_one = |process: &Process| {
        let traces = process.traces();
        process.env.is_some() || traces.cwd.is_some() || traces.stream.is_some() || traces.cgroup.is_some()
    };
    let candidates = claims::candidates(facts, tree);
    let (wrappers, others): (Vec<usize>, Vec<usize>) =
        candidates.into_iter().partition(|&index| processes[index].kind().is_wrapper());
    let sessions: FxHashSet<Pid> =
        others.iter().map(|&index| &processes[index]).filter(|it| names_one(it)).map(|it| it.sid).collect();
    let mut list: List = (others.into_iter().filter(|&index| sessions.contains(&processes[index].sid)))
        .map(|index| (index, if names_one(&processes[index]) { EVERYTHING } else { Parts::UID }))
        .collect();

    // Under a NodeManager in an image, the pid files hold the image's numbers.
    let is_nested = |index: usize| processes[index].pid_namespace().is_some();
    for wrapper in
        wrappers.into_iter().filter(|&wrapper| is_nested(wrapper) || tree.parent(wrapper).is_some_and(is_nested))
    {
        list.extend(tree.children(wrapper).map(|child| (child, Parts::ORIGIN)));
    }
    list
}

/// What the report shows of each member and, where there is trouble, what dates and explains it.
pub fn members(facts: &Facts, tree: &ProcessTree, launches: &[Launch]) -> List {
    /// A launch's first few processes have the same cwd and cgroup as its thousands.
    const MOST_EXAMINED: usize = 16;
    let mut list = List::new();
    for launch in launches {
        let is_troubled = Verdict::of(&LaunchEvidence::of(facts, launch)).status != Status::Running;
        for (rank, member) in launch.members.iter().enumerate() {
            // The shell above a JVM is `bash -c`, which its name says as well as its arguments would.
            let mut parts = Parts::UID;
            let is_above_jvm = tree.children(member.process).any(|child| facts.processes[child].kind().is_jvm());
            parts.set(Parts::COMMAND, !(Some(member.process) == launch.leader && is_above_jvm));
            parts.set(Parts::PLACES, is_troubled && rank < MOST_EXAMINED);
            parts.set(Parts::SHUTDOWN, is_troubled && facts.processes[member.process].kind().is_jvm());
            list.push((member.process, parts));
        }
    }
    let managers = facts.node_managers.iter().filter_map(|manager| facts.index_of(manager.pid));
    list.extend(managers.map(|index| (index, Parts::SHUTDOWN)));
    list
}

/// The processes whose `stat` the next scan must read again.
pub fn watched(facts: &Facts, report: &Report) -> FxHashSet<Pid> {
    // A healthy chain's shells only wait. When one dies, its child is read for having lost its parent.
    let members = report.containers.iter().flat_map(|container| {
        let is_idle = move |it: &assessment::Process| {
            container.status == Status::Running
                && matches!(it.role, Role::Wrapper | Role::Session)
                && it.usage.cpu_percent == Some(0.0)
                && container.processes.last().is_some_and(|last| last.pid != it.pid)
        };
        container.processes.iter().filter(move |it| !is_idle(it)).map(|process| process.pid)
    });
    let others = facts.node_managers.iter().map(|it| it.pid).chain(report.localizers.iter().map(|it| it.pid));
    members.chain(others).collect()
}
