//! A report as the rows of a tree, for the UI and the text format.

use rustc_hash::FxHashMap;

use super::describe;
use crate::assessment::{Container, EvidenceCode, Report, Role, Sign};

/// Deeper levels are drawn at this one, so that a long chain still leaves room for names.
const DEEPEST: usize = 8;
const FEWEST_WORKERS: usize = 3;

/// The numbers are indexes into the report's lists.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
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
    /// Sibling processes with one command, such as PySpark's workers, folded into one row.
    Workers {
        container: usize,
        first: usize,
        count: usize,
    },
    Ghost(usize),
    /// The row that heads the strays.
    Strays,
    Stray(usize),
    /// The row that heads the leftovers.
    Leftovers,
    Leftover(usize),
}

#[derive(Clone, Debug)]
pub struct Row {
    pub node: Node,
    /// The lines that lead to it.
    pub guide: String,
    /// `None` if it cannot be folded.
    pub open: Option<bool>,
}

impl Node {
    /// The container that it is, or is part of.
    pub fn container(self) -> Option<usize> {
        match self {
            Node::Container(container)
            | Node::Process { container, .. }
            | Node::Workers { container, .. }
            | Node::Gone { container, .. } => Some(container),
            _ => None,
        }
    }

    /// Whether an operator should look at it.
    pub fn is_problem(self, report: &Report) -> bool {
        match self {
            Node::Container(index) => report.containers[index].status.needs_attention(),
            Node::Localizer(index) => report.localizers[index].outlived == Some(true),
            Node::Ghost(_) | Node::Stray(_) | Node::Leftover(_) => true,
            _ => false,
        }
    }

    fn parent(self, report: &Report) -> Option<Node> {
        let manager = match self {
            Node::Stray(_) => return Some(Node::Strays),
            Node::Leftover(_) => return Some(Node::Leftovers),
            _ if self.is_problem(report) => return None,
            Node::Container(index) => report.containers[index].node_manager_pid,
            Node::Localizer(index) => report.localizers[index].node_manager_pid,
            _ => return None,
        };
        report.node_managers.iter().position(|it| Some(it.pid) == manager).map(Node::NodeManager)
    }
}

/// All that `rows` can be asked to show of a report.
pub fn items(report: &Report) -> impl Iterator<Item = Node> {
    let each = |count, node: fn(usize) -> Node| (0..count).map(node);
    each(report.containers.len(), Node::Container)
        .chain(each(report.localizers.len(), Node::Localizer))
        .chain(each(report.ghosts.len(), Node::Ghost))
        .chain(each(report.strays.len(), Node::Stray))
        .chain(each(report.leftovers.len(), Node::Leftover))
}

/// Problems come first, each on its own, then strays and leftovers; the rest hang from their NodeManager.
pub fn rows(report: &Report, items: impl IntoIterator<Item = Node>, is_open: impl Fn(Node) -> bool) -> Vec<Row> {
    let mut below: FxHashMap<Node, Vec<Node>> = FxHashMap::default();
    let mut top = Vec::new();
    for node in items {
        node.parent(report).map_or(&mut top, |parent| below.entry(parent).or_default()).push(node);
    }
    top.extend([Node::Strays, Node::Leftovers].into_iter().filter(|group| below.contains_key(group)));
    top.extend((0..report.node_managers.len()).map(Node::NodeManager));

    let mut rows = Vec::new();
    let mut chain = Chain::default();
    // Each with its own guide and the guide that its children continue.
    let mut pending: Vec<(Node, String, String)> =
        top.into_iter().rev().map(|node| (node, String::new(), String::new())).collect();
    while let Some((node, guide, mut trunk)) = pending.pop() {
        let can_fold = matches!(node, Node::Container(_) | Node::Workers { .. }) || below.contains_key(&node);
        let open = can_fold.then(|| is_open(node));
        rows.push(Row { node, guide, open });
        if open == Some(false) {
            continue;
        }
        if let Node::Container(index) = node {
            chain = Chain::of(index, &report.containers[index]);
        }
        let children = match node.container() {
            Some(index) => chain.take_children(node, &report.containers[index], &is_open),
            None => below.remove(&node).unwrap_or_default(),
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

    /// A run of like workers is one row, unless `is_open` unfolds it.
    fn take_children(&mut self, node: Node, container: &Container, is_open: impl Fn(Node) -> bool) -> Vec<Node> {
        let slot = match node {
            Node::Container(_) => Slot::Top,
            Node::Process { process, .. } => Slot::Process(process),
            Node::Gone { role, .. } => Slot::Gone(role),
            _ => return Vec::new(),
        };
        let children = self.0.remove(&slot).unwrap_or_default();
        let plain_leaf = |node: &Node| {
            let Node::Process { process: at, .. } = *node else { return None };
            let process = &container.processes[at];
            let is_plain = !self.0.contains_key(&Slot::Process(at)) && describe::process_remark(process).is_none();
            is_plain.then_some(&process.command)
        };
        let mut shown = Vec::new();
        for run in children.chunk_by(|a, b| plain_leaf(a).is_some() && plain_leaf(a) == plain_leaf(b)) {
            let workers = match run[0] {
                Node::Process { container, process } if run.len() >= FEWEST_WORKERS => {
                    Some(Node::Workers { container, first: process, count: run.len() })
                }
                _ => None,
            };
            match workers {
                Some(workers) if !is_open(workers) => shown.push(workers),
                _ => shown.extend(run),
            }
        }
        shown
    }
}
