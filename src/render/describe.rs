//! The sentences about a host, its daemons and single processes, which the UI, `explain` and the text report share.

use crate::assessment::{
    Container, Control, Doubt, Localizer, NodeManager, NodeManagerState, Process, Reason, Report, Role, Sign, Status,
    Summary,
};
use crate::facts::ProcessDetail;
use crate::ids::Pid;
use crate::text::human;
use std::collections::BTreeMap;

pub fn node_managers(report: &Report) -> String {
    let one = |manager: &NodeManager| match manager.state {
        NodeManagerState::Running => {
            format!("NodeManager {} up {}", manager.pid, human::age(manager.usage.started_at, report.generated_at))
        }
        state => format!("NodeManager {} {}", manager.pid, state.words()),
    };
    match report.verified_node_managers().next() {
        None => "no NodeManager".to_owned(),
        Some(_) => human::list(report.verified_node_managers().map(one)),
    }
}

/// One phrase for each status that occurs, the worst first.
pub fn counts<'a>(summaries: impl Iterator<Item = &'a Summary> + Clone) -> Vec<(Status, String)> {
    let memory = summaries.clone().fold(0u64, |sum, it| sum.saturating_add(it.orphaned_rss_bytes));
    let phrase = |&status: &Status| match summaries.clone().fold(0usize, |sum, it| sum.saturating_add(it.count(status)))
    {
        0 => None,
        count if status == Status::Orphaned => Some((status, orphans(count, memory))),
        count => Some((status, format!("{count} {status}"))),
    };
    let counts: Vec<_> = <Status as strum::VariantArray>::VARIANTS.iter().filter_map(phrase).collect();
    if counts.is_empty() { vec![(Status::Running, "no containers".to_owned())] } else { counts }
}

pub fn counts_in_words<'a>(summaries: impl Iterator<Item = &'a Summary> + Clone) -> String {
    human::list(counts(summaries).into_iter().map(|(_, phrase)| phrase))
}

pub fn orphans(count: usize, rss_bytes: u64) -> String {
    format!("{} holding {}", human::count(count, "orphan"), human::bytes(rss_bytes))
}

pub fn gaps(report: &Report) -> impl Iterator<Item = String> {
    report.coverage.gaps.iter().map(|gap| format!("Not seen: {}", gap.text))
}

pub fn coverage(report: &Report) -> String {
    if report.coverage.complete {
        format!("all {} read", human::count(report.coverage.processes, "process"))
    } else {
        "INCOMPLETE scan".to_owned()
    }
}

/// What to say in place of a tree with nothing in it.
pub fn emptiness(report: &Report) -> Option<&'static str> {
    let is_empty = report.containers.is_empty() && report.node_managers.is_empty() && report.localizers.is_empty();
    is_empty.then_some(if report.coverage.complete {
        "No YARN NodeManager and no containers are running on this host."
    } else {
        "No YARN NodeManager and no containers were found, but not everything could be read."
    })
}

/// What is unusual about one process. Its row, its details and `explain` all show this.
pub fn process_remark(process: &Process) -> Option<String> {
    match (process.doubt, process.sign, &*process.state) {
        (Some(doubt), ..) => Some(format!("it only resembles a member: {}", doubt.words())),
        (_, Sign::Weak, _) => Some("it only resembles a member".to_owned()),
        (.., "T") => Some("it is stopped by a signal".to_owned()),
        _ => None,
    }
}

/// One line for each sign that proved members, and for each doubt that made matches weak.
pub fn membership(container: &Container) -> Vec<String> {
    let mut by_reason: BTreeMap<(Sign, Option<Doubt>), Vec<Pid>> = BTreeMap::new();
    for process in &container.processes {
        by_reason.entry((process.sign, process.doubt)).or_default().push(process.pid);
    }
    let line = |((sign, doubt), pids): ((Sign, Option<Doubt>), Vec<Pid>)| match doubt {
        Some(doubt) => format!("Weak match ({doubt}), pid {}: {}.", human::list(pids), doubt.words()),
        None => format!("Member by {sign}, pid {}: {}.", human::list(pids), sign.words()),
    };
    by_reason.into_iter().map(line).collect()
}

/// The question behind the incident: what happens if I kill this pid?
pub fn if_killed(container: &Container, process: &Process) -> String {
    let (id, application) = (container.id, container.application_id);
    let the_way = match container.reason {
        Some(Reason::PidFileMissing) => "With no pid file, `yarn application -kill` would leak it.".to_owned(),
        _ => format!("`yarn application -kill {application}` is the way to end it."),
    };
    let leads = container.session_id == Some(process.pid);
    match process.role {
        _ if process.sign == Sign::Weak => {
            "YARN would not notice if you killed it; find out whose it is first.".to_owned()
        }
        _ if container.status == Status::Stopping => "YARN appears to be ending it already.".to_owned(),
        _ if container.status == Status::Orphaned && container.yarn_control == Control::Lost => {
            format!(
                "YARN would not notice if you killed it, and any other member would live on. \
                 `yreap kill {id}` ends them all."
            )
        }
        Role::Wrapper => format!(
            "Killing the wrapper can orphan the JVM, and its process group is the NodeManager's: never \
             signal that. {the_way}"
        ),
        Role::Session => format!(
            "Killing the session process can orphan the JVM: YARN marks the container failed, and if its one clean-up \
             misses, the JVM runs on where YARN cannot reach it. {the_way}"
        ),
        Role::Jvm | Role::Child if leads || container.main_process().is_some_and(|main| main.pid == process.pid) => {
            format!(
                "Killing it fails the container, and the application may start it again. After TERM, YARN sets \
                 its shutdown hooks no deadline. {the_way}"
            )
        }
        Role::Later(role) => format!("Only a later yreap knows what killing a process in the role {role} does."),
        Role::Jvm | Role::Child => format!("YARN would not notice if you killed it, but the job may fail. {the_way}"),
    }
}

pub fn node_manager(manager: &NodeManager, report: &Report, detail: Option<&ProcessDetail>) -> Vec<String> {
    let containers = report.containers.iter().filter(|container| container.node_manager_pid == Some(manager.pid));
    let count =
        human::count(containers.filter(|container| container.yarn_control != Control::Lost).count(), "container");
    let mut lines = vec![
        format!("NodeManager {} is {}, with {count}.", manager.pid, manager.state.words()),
        "Killing it ends none of them: unless recovery is on, they leak when it starts again. Stop it \
         through its service."
            .to_owned(),
    ];
    lines.extend(manager.config_file.iter().map(|file| format!("Configuration: {file}")));
    lines.extend((!manager.local_dirs.is_empty()).then(|| format!("Local dirs: {}", human::list(&manager.local_dirs))));
    let ports = detail.map(|detail| &detail.ports).filter(|ports| !ports.is_empty());
    lines.extend(ports.map(|ports| format!("Listens on: {}", human::list(ports))));
    lines.extend(detail.map(|detail| format!("Command: {}", detail.command_line)));
    lines
}

pub fn localizer(localizer: &Localizer) -> String {
    let (pid, container) =
        (localizer.pid, localizer.container_id.map_or_else(|| "a container".to_owned(), |id| id.to_string()));
    if localizer.outlived == Some(true) {
        format!(
            "ContainerLocalizer {pid} has outlived {container}. `kill -- {pid}` ends it; never signal its \
             group, which is the NodeManager's."
        )
    } else {
        format!(
            "ContainerLocalizer {pid} is downloading files for {container}. It is no container, and killing \
             it fails that launch."
        )
    }
}
