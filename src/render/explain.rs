//! All that is known about one pid, container or application.

use std::collections::BTreeMap;

use super::{describe, text};
use crate::assessment::{Container, Doubt, Report, Sign};
use crate::facts::ProcessDetails;
use crate::ids::{Identity, Pid, Target};
use crate::text::human;

/// The processes to take a closer look at before `render`.
pub fn subjects(report: &Report, target: Target) -> Vec<Identity> {
    let members = report.matching(target).flat_map(|container| container.notable_processes(target.pid()));
    let managers = report.node_managers.iter().filter(|manager| Some(manager.pid) == target.pid());
    members.filter_map(|process| process.identity()).chain(managers.filter_map(|manager| manager.identity())).collect()
}

/// `None` if the report knows nothing of the target.
pub fn render(report: &Report, target: Target, details: &ProcessDetails) -> Option<String> {
    let is_target = |pid| target == Target::Process(pid);
    let mut sections: Vec<Vec<String>> = Vec::new();
    for (index, container) in report.containers.iter().enumerate().filter(|(_, container)| container.matches(target)) {
        if let Some(process) = target.pid().and_then(|pid| container.process(pid)) {
            let what = format!(
                "Pid {} ({}) has the role `{}` in {}.",
                process.pid, process.command, process.role, container.id
            );
            sections.push(vec![what, describe::if_killed(container, process)]);
        }
        sections.push(about(container, report, target, details));
        sections.push(text::container_table(report, index));
    }
    for manager in report.node_managers.iter().filter(|manager| is_target(manager.pid)) {
        sections.push(describe::node_manager(manager, report, details.get(&manager.pid)));
    }
    for localizer in &report.localizers {
        if is_target(localizer.pid) || localizer.container_id.map(Target::Container) == Some(target) {
            sections.push(vec![describe::localizer(localizer)]);
        }
    }
    (!sections.is_empty()).then(|| sections.iter().map(|lines| lines.join("\n") + "\n").collect::<Vec<_>>().join("\n"))
}

/// What the scan could not see, which bears on every answer.
pub fn caveats(report: &Report) -> String {
    describe::gaps(report).map(|line| line + "\n").collect()
}

fn about(container: &Container, report: &Report, target: Target, details: &ProcessDetails) -> Vec<String> {
    let seen =
        || container.notable_processes(target.pid()).filter_map(|process| Some((process, details.get(&process.pid)?)));
    let mut lines = text::findings(container, report);
    if describe::needs_stuck_note(container, seen().map(|(_, detail)| detail.in_shutdown)) {
        lines.push(format!("  {}", describe::STUCK));
    }
    lines.push(format!("  YARN's control: {}", container.yarn_control));
    lines.extend(membership(container));
    lines.extend(describe::ports(seen().map(|(_, detail)| detail)).map(|ports| format!("  Listens on: {ports}")));
    lines.extend(container.log_dir.iter().map(|dir| format!("  Logs: {dir}")));
    lines.extend(seen().map(|(process, detail)| format!("  Command of {}: {}", process.pid, detail.command_line)));
    lines
}

/// One line for each sign that proved members, and for each doubt that made matches weak.
fn membership(container: &Container) -> Vec<String> {
    let mut by_reason: BTreeMap<(Sign, Option<Doubt>), Vec<Pid>> = BTreeMap::new();
    for process in &container.processes {
        by_reason.entry((process.sign, process.doubt)).or_default().push(process.pid);
    }
    let line = |((sign, doubt), pids): ((Sign, Option<Doubt>), Vec<Pid>)| match doubt {
        Some(doubt) => format!("  Pid {} is a weak match ({doubt}): {}.", human::list(pids), doubt.words()),
        None => format!("  Pid {} ({sign}): {}.", human::list(pids), sign.words()),
    };
    by_reason.into_iter().map(line).collect()
}
