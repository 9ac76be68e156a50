//! What one row of the tree shows.

use super::tree::Node;
use super::{describe, remains};
use crate::assessment::{Container, NodeManagerState, Process, Report, Role, Sign, Status, Usage};
use crate::ids::{ContainerId, Pid};
use crate::text::{Text, human};

#[derive(Default)]
pub struct Cells<'a> {
    pub state: String,
    /// The status that colours `state`.
    pub tone: Option<Status>,
    pub name: String,
    pub user: Option<&'a Text>,
    pub id: Option<ContainerId>,
    pub pid: Option<Pid>,
    pub usage: Option<Usage>,
    /// Set on a container's own row.
    pub container: Option<&'a Container>,
    pub remark: Option<String>,
}

impl<'a> Cells<'a> {
    pub fn of(node: Node, report: &'a Report) -> Cells<'a> {
        let named = |name: &str| Cells { name: name.to_owned(), ..Cells::default() };
        match node {
            Node::NodeManager(index) => {
                let manager = &report.node_managers[index];
                let cells = Cells { user: manager.user.as_ref(), ..named("NodeManager") };
                let cells = cells.running(manager.pid, manager.usage);
                if manager.state == NodeManagerState::Running { cells } else { cells.flag("TROUBLE", Status::Degraded) }
            }
            Node::Localizer(index) => {
                let localizer = &report.localizers[index];
                let cells = named("ContainerLocalizer").running(localizer.pid, localizer.usage);
                if localizer.outlived == Some(true) { cells.flag("OUTLIVED", Status::Degraded) } else { cells }
            }
            Node::Container(index) => of_container(&report.containers[index]),
            Node::Process { container, process } => of_process(&report.containers[container].processes[process]),
            Node::Workers { container, first, count } => {
                named(&format!("{count} x {}", report.containers[container].processes[first].command))
            }
            Node::Gone { container, role } => {
                let container = &report.containers[container];
                let pid = container.session_id.filter(|_| role == Role::Session);
                Cells { pid, ..named(&role.to_string()) }.flag(" gone", container.status)
            }
            Node::Ghost(index) => {
                let ghost = &report.ghosts[index];
                let remark = ghost.warning.as_ref().map(ToString::to_string);
                Cells { id: Some(ghost.id), remark, ..named("no process") }.flag("GHOST", Status::Degraded)
            }
            Node::Strays => {
                let usage = report.strays.iter().map(|stray| stray.usage).reduce(|sum, next| Usage {
                    started_at: sum.started_at.min(next.started_at),
                    rss_bytes: sum.rss_bytes.saturating_add(next.rss_bytes),
                    cpu_ms: sum.cpu_ms.saturating_add(next.cpu_ms),
                    cpu_percent: None,
                });
                Cells { usage, ..named(&human::count(report.strays.len(), "process")) }.flag("stray", Status::Stopping)
            }
            Node::Stray(index) => {
                let stray = &report.strays[index];
                let cells =
                    Cells { user: stray.run_as.as_ref(), remark: Some(stray.why.to_string()), ..named(&stray.command) };
                cells.running(stray.pid, stray.usage)
            }
            Node::Leftovers => named(&human::count(report.leftovers.len(), "item")).flag("leftover", Status::Stopping),
            Node::Leftover(index) => {
                let leftover = &report.leftovers[index];
                Cells {
                    id: Some(leftover.id),
                    remark: Some(leftover.name.to_string()),
                    ..named(remains::kind(leftover))
                }
            }
        }
    }

    /// Its resident size, with `<` where that is an upper bound.
    pub fn memory(&self) -> Option<String> {
        let bound = if self.container.is_some_and(|container| container.rss_is_upper_bound) { "<" } else { "" };
        Some(format!("{bound}{}", human::bytes(self.usage?.rss_bytes)))
    }

    fn running(self, pid: Pid, usage: Usage) -> Cells<'a> {
        Cells { pid: Some(pid), usage: Some(usage), ..self }
    }

    fn flag(self, state: &str, tone: Status) -> Cells<'a> {
        Cells { state: state.to_owned(), tone: Some(tone), ..self }
    }
}

fn of_container(container: &Container) -> Cells<'_> {
    let mut state = container.status.to_string();
    if container.status.needs_attention() {
        state.make_ascii_uppercase();
    }
    // Where nobody has told its name, what it runs is the next best thing.
    let program = || container.main_process().map(|main| main.command.strip_prefix("java ").unwrap_or(&main.command));
    let name = container.application_name.as_deref().or_else(program).unwrap_or_default().to_owned();
    let cells = Cells {
        name,
        user: container.user.as_ref(),
        id: Some(container.id),
        usage: Some(container.usage),
        container: Some(container),
        ..Cells::default()
    };
    cells.flag(&state, container.status)
}

fn of_process(process: &Process) -> Cells<'_> {
    let name = match process.role {
        Role::Wrapper => "wrapper".to_owned(),
        Role::Session => format!("session ({})", process.command),
        Role::Jvm | Role::Child | Role::Later(_) => process.command.to_string(),
    };
    let cells = Cells { name, remark: describe::process_remark(process), ..Cells::default() };
    let cells = cells.running(process.pid, process.usage);
    match (process.sign, &*process.state) {
        (Sign::Weak, _) => cells.flag(" weak", Status::Unknown),
        (_, "T") => cells.flag(" stopped", Status::Degraded),
        _ => cells,
    }
}
