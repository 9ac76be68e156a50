//! A report as the rows of a tree, for the UI and the text format.

use rustc_hash::FxHashMap;

use crate::assessment::{Container, EvidenceCode, NodeManagerState, Report, Role, Sign, Status, Usage};
use crate::ids::Pid;

/// Deeper levels are drawn at this one, so that a long chain still leaves room for names.
const DEEPEST: usize = 8;

/// The numbers are indexes into the report's lists.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Node {
    NodeManager(usize),
    Localizer(usize),
    Container(usize),
    Process {
        container: usize,
        process: usize,
    },
    /// A missing link of the chain.
    Gone {
        container: usize,
        role: Role,
    },
}

#[derive(Clone, Debug)]
pub struct Row {
    pub node: Node,
    /// The lines that lead to it.
    pub guide: String,
    /// `None` if it cannot be folded.
    pub open: Option<bool>,
}

/// What a row shows.
pub struct Cells {
    pub state: String,
    /// The status that colours `state`.
    pub tone: Status,
    pub name: String,
    pub pid: Option<Pid>,
    pub usage: Option<Usage>,
}

impl Node {
    pub fn container(self) -> Option<usize> {
        match self {
            Node::Container(container) | Node::Process { container, .. } | Node::Gone { container, .. } => {
                Some(container)
            }
            Node::NodeManager(_) | Node::Localizer(_) => None,
        }
    }

    pub fn cells(self, report: &Report) -> Cells {
        let cells = |state: &str, tone, name: &str, pid, usage| Cells {
            state: state.to_owned(),
            tone,
            name: name.to_owned(),
            pid,
            usage,
        };
        match self {
            Node::NodeManager(index) => {
                let manager = &report.node_managers[index];
                let state = if manager.state == NodeManagerState::Running { "" } else { "TROUBLE" };
                cells(state, Status::Degraded, "NodeManager", Some(manager.pid), Some(manager.usage))
            }
            Node::Localizer(index) => {
                let localizer = &report.localizers[index];
                let state = if localizer.outlived == Some(true) { "OUTLIVED" } else { "" };
                cells(state, Status::Degraded, "ContainerLocalizer", Some(localizer.pid), Some(localizer.usage))
            }
            Node::Container(index) => {
                let container = &report.containers[index];
                let mut state = container.status.to_string();
                if container.status.needs_attention() {
                    state.make_ascii_uppercase();
                }
                let id = container.id.to_string();
                let master = if container.application_master == Some(true) { " AM" } else { "" };
                cells(
                    &state,
                    container.status,
                    &format!("{}{master}", id.trim_start_matches("container_")),
                    None,
                    Some(container.usage),
                )
            }
            Node::Process { container, process } => {
                let process = &report.containers[container].processes[process];
                let (state, tone) = match (process.sign, &*process.state) {
                    (Sign::Weak, _) => (" weak", Status::Unknown),
                    (_, "T") => (" stopped", Status::Degraded),
                    _ => ("", Status::Running),
                };
                let name = match process.role {
                    Role::Wrapper => "wrapper".to_owned(),
                    Role::Session => format!("session ({})", process.command),
                    Role::Jvm | Role::Child => process.command.to_string(),
                };
                cells(state, tone, &name, Some(process.pid), Some(process.usage))
            }
            Node::Gone { container, role } => {
                let container = &report.containers[container];
                cells(
                    " gone",
                    container.status,
                    &role.to_string(),
                    container.session_id.filter(|_| role == Role::Session),
                    None,
                )
            }
        }
    }
}

/// Problems come first, each on its own; the rest hang from their NodeManager. `containers` are indexes, in order.
pub fn rows(report: &Report, containers: &[usize], localizers: &[usize], is_open: impl Fn(Node) -> bool) -> Vec<Row> {
    let manager_at = |pid: Option<Pid>| report.node_managers.iter().position(|manager| Some(manager.pid) == pid);
    let mut below_managers = vec![Vec::new(); report.node_managers.len()];
    let mut top = Vec::new();
    let containers = containers.iter().map(|&index| {
        let container = &report.containers[index];
        (Node::Container(index), container.node_manager_pid.filter(|_| !container.status.needs_attention()))
    });
    let localizers = localizers.iter().map(|&index| {
        let localizer = &report.localizers[index];
        (Node::Localizer(index), localizer.node_manager_pid.filter(|_| localizer.outlived != Some(true)))
    });
    for (node, manager) in containers.chain(localizers) {
        manager_at(manager).map_or(&mut top, |manager| &mut below_managers[manager]).push(node);
    }
    top.extend((0..report.node_managers.len()).map(Node::NodeManager));

    let mut rows = Vec::new();
    let mut chain = Chain::default();
    // Each with its own guide and the guide that its children continue.
    let mut pending: Vec<(Node, String, String)> =
        top.into_iter().rev().map(|node| (node, String::new(), String::new())).collect();
    while let Some((node, guide, mut trunk)) = pending.pop() {
        let open = matches!(node, Node::NodeManager(_) | Node::Container(_)).then(|| is_open(node));
        rows.push(Row { node, guide, open });
        let children = match node {
            _ if open == Some(false) => continue,
            Node::NodeManager(index) => std::mem::take(&mut below_managers[index]),
            Node::Container(index) => {
                chain = Chain::of(index, &report.containers[index]);
                chain.take_children(node)
            }
            _ => chain.take_children(node),
        };
        if trunk.chars().count() > 2 * DEEPEST {
            trunk = trunk.chars().take(2 * DEEPEST).collect();
        }
        for (from_end, child) in children.into_iter().rev().enumerate() {
            let (branch, onward) = if from_end == 0 { ("└ ", "  ") } else { ("├ ", "│ ") };
            pending.push((child, [&trunk, branch].concat(), [&trunk, onward].concat()));
        }
    }
    rows
}

/// One container's rows by parent: the wrapper, the session process below it, and all else below that.
#[derive(Default)]
struct Chain(FxHashMap<Slot, Vec<Node>>);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Slot {
    Top,
    Process(usize),
    Gone(Role),
}

impl Chain {
    fn of(index: usize, container: &Container) -> Chain {
        let mut chain = Chain::default();
        let mut add = |parent, node| chain.0.entry(parent).or_default().push(node);
        let mut gone = |parent, role, code| {
            container.shows(code).then(|| add(parent, Node::Gone { container: index, role })).map(|()| Slot::Gone(role))
        };
        let living = |test: &dyn Fn(&crate::assessment::Process) -> bool| {
            container.processes.iter().position(test).map(Slot::Process)
        };
        let wrapper = living(&|it| it.role == Role::Wrapper)
            .or_else(|| gone(Slot::Top, Role::Wrapper, EvidenceCode::WrapperGone));
        let wrapper = wrapper.unwrap_or(Slot::Top);
        let session = living(&|it| Some(it.pid) == container.session_id && it.role != Role::Wrapper);
        let session = session.or_else(|| gone(wrapper, Role::Session, EvidenceCode::SessionGone)).unwrap_or(wrapper);

        // Only an earlier process can be a parent, so even a doctored report cannot make a loop.
        let mut earlier = FxHashMap::default();
        for (at, process) in container.processes.iter().enumerate() {
            let slot = Slot::Process(at);
            let is_after_session = !matches!(session, Slot::Process(session) if session > at);
            let parent = match earlier.get(&process.ppid) {
                _ if slot == wrapper => Slot::Top,
                Some(&parent) => parent,
                None if process.sign == Sign::Weak => Slot::Top,
                None if slot == session || !is_after_session => wrapper,
                None => session,
            };
            add(parent, Node::Process { container: index, process: at });
            earlier.insert(process.pid, slot);
        }
        chain
    }

    fn take_children(&mut self, node: Node) -> Vec<Node> {
        let slot = match node {
            Node::Container(_) => Slot::Top,
            Node::Process { process, .. } => Slot::Process(process),
            Node::Gone { role, .. } => Slot::Gone(role),
            Node::NodeManager(_) | Node::Localizer(_) => return Vec::new(),
        };
        self.0.remove(&slot).unwrap_or_default()
    }
}
