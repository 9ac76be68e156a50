//! What a row stands for, in a form that stays the same from scan to scan.

use crate::assessment::{Container, LaunchKey, Report, Role};
use crate::ids::{ContainerId, Pid, StartMs};
use crate::render::tree::Node;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RowKey {
    /// An index into the reports.
    pub host: usize,
    pub item: Item,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Item {
    Host,
    /// A process that is in no container.
    Process(Pid),
    Launch(LaunchKey, Part),
    Ghost(ContainerId),
    Strays,
    Leftovers,
    /// The number tells apart the leftovers of one container.
    Leftover(ContainerId, usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Part {
    Whole,
    Process(Pid, Option<StartMs>),
    /// By their parent.
    Workers(Pid),
    Gone(Role),
}

impl RowKey {
    /// `node` is `None` for the row that heads a host.
    pub fn of(host: usize, report: &Report, node: Option<Node>) -> RowKey {
        let launch = |index: usize, part| Item::Launch(launch_key(&report.containers[index]), part);
        let item = match node {
            None => Item::Host,
            Some(Node::NodeManager(index)) => Item::Process(report.node_managers[index].pid),
            Some(Node::Localizer(index)) => Item::Process(report.localizers[index].pid),
            Some(Node::Stray(index)) => Item::Process(report.strays[index].pid),
            Some(Node::Ghost(index)) => Item::Ghost(report.ghosts[index].id),
            Some(Node::Strays) => Item::Strays,
            Some(Node::Leftovers) => Item::Leftovers,
            Some(Node::Leftover(index)) => {
                let id = report.leftovers[index].id;
                Item::Leftover(id, report.leftovers[..index].iter().rev().take_while(|it| it.id == id).count())
            }
            Some(Node::Container(index)) => launch(index, Part::Whole),
            Some(Node::Gone { container, role }) => launch(container, Part::Gone(role)),
            Some(Node::Workers { container, first, .. }) => {
                launch(container, Part::Workers(report.containers[container].processes[first].ppid))
            }
            Some(Node::Process { container, process }) => {
                let process = &report.containers[container].processes[process];
                launch(container, Part::Process(process.pid, process.live.map(|live| live.start)))
            }
        };
        RowKey { host, item }
    }
}

/// A saved report has no keys, but it never changes, so any process of the launch will do.
pub fn launch_key(container: &Container) -> LaunchKey {
    container.launch_key().unwrap_or_else(|| LaunchKey {
        id: container.id,
        owner: None,
        session: container.processes.first().map(|process| process.pid),
        lone_wrapper: None,
    })
}
