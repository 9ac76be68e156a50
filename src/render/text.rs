//! The tree as plain text, for a ticket.

use textwrap::core::display_width;

use super::cells::Cells;
use super::tree::{self, Node, Row};
use super::{balance, describe, findings, remains};
use crate::assessment::{Container, Report};
use crate::text::human;

pub fn render(report: &Report) -> String {
    let counts = [describe::counts_in_words([&report.summary].into_iter())]
        .into_iter()
        .chain(remains::counts([report].into_iter()));
    let mut head = vec![
        format!("{}  {}  {}", report.host, describe::node_managers(report), report.generated_at),
        counts.chain([describe::coverage(report)]).collect::<Vec<_>>().join(", "),
    ];
    head.extend(describe::gaps(report));
    head.extend(report.memory.iter().flat_map(balance::lines));

    let mut sections = vec![head];
    let containers = (0..report.containers.len()).map(Node::Container);
    let rows = tree::rows(report, containers.chain((0..report.localizers.len()).map(Node::Localizer)), |_| true);
    sections.push(match describe::emptiness(report) {
        Some(sentence) => vec![sentence.to_owned()],
        None => table(report, &rows),
    });
    let troubled = report.containers.iter().filter(|container| container.status.needs_attention());
    sections.extend(troubled.map(|container| about(container, report)));
    let outlived = report.localizers.iter().filter(|localizer| localizer.outlived == Some(true));
    sections.extend(outlived.map(|localizer| vec![describe::localizer(localizer)]));
    sections.extend(report.ghosts.iter().map(remains::ghost));
    if !report.strays.is_empty() {
        sections.push(remains::strays(report));
    }
    if !report.leftovers.is_empty() {
        sections.push(remains::leftovers(report));
    }
    join(&sections)
}

/// With an empty line between sections.
pub(super) fn join(sections: &[Vec<String>]) -> String {
    sections.iter().map(|lines| lines.join("\n") + "\n").collect::<Vec<_>>().join("\n")
}

/// All that the report holds about a container, other than its processes.
pub(super) fn about(container: &Container, report: &Report) -> Vec<String> {
    let now = report.generated_at;
    let mut lines = vec![findings::verdict(container, now)];
    lines.extend(findings::killed_by(container, now));
    lines.extend(findings::confirmation(container));
    lines.extend(container.evidence.iter().map(|evidence| format!("- {}", evidence.text)));
    lines.extend(container.remedy.iter().map(ToString::to_string));
    lines.extend([findings::job(container), findings::role(container), findings::memory(container)]);
    lines.extend(findings::holds_or_why_not(container));
    lines.extend(findings::deleted_logs(container));
    lines.extend(findings::log_dir(container));
    lines.extend(findings::log_lines(container));
    [findings::title(container)].into_iter().chain(lines.iter().map(|line| format!("  {line}"))).collect()
}

/// The rows of one container alone.
pub(super) fn container_table(report: &Report, index: usize) -> Vec<String> {
    let mut rows = tree::rows(report, [Node::Container(index)], |_| true);
    rows.retain(|row| !matches!(row.node, Node::NodeManager(_)));
    let indent = rows.first().map_or(0, |row| row.guide.chars().count());
    for row in &mut rows {
        row.guide = row.guide.chars().skip(indent).collect();
    }
    table(report, &rows)
}

fn table(report: &Report, rows: &[Row]) -> Vec<String> {
    const NAME_WIDTH: usize = 50;
    let line = |state: &str, name: &str, [pid, memory, limit, age, remark]: [String; 5]| {
        let padding = NAME_WIDTH.saturating_sub(display_width(name));
        let mut line = format!("{state:<13}{name}{:padding$} {pid:>7} {memory:>6} {limit:>5} {age:>5}  {remark}", "");
        line.truncate(line.trim_end().len());
        line
    };
    let headings = ["PID", "RSS", "LIMIT", "AGE", "USER / APPLICATION"];
    let mut lines = vec![line("STATE", "CONTAINER / PROCESS", headings.map(str::to_owned))];
    for row in rows {
        let cells = Cells::of(row.node, report);
        let job = cells.container.map(|container| {
            let user = container.user.as_deref().unwrap_or("?");
            format!("{user} {}", container.application_name.as_deref().unwrap_or_default())
        });
        let columns = [
            cells.pid.map(|pid| pid.to_string()),
            cells.memory(),
            cells.container.and_then(|container| container.limit_bytes).map(human::bytes),
            cells.usage.map(|usage| human::age(usage.started_at, report.generated_at)),
            job.or(cells.remark),
        ];
        // Tickets and mail mangle line-drawing characters.
        let level = |mark| match mark {
            '├' => "|- ",
            '└' => "`- ",
            '│' => "|  ",
            _ => "   ",
        };
        let name = cells.container.map_or(cells.name, container_name);
        let name: String = row.guide.chars().step_by(2).map(level).chain([name.as_str()]).collect();
        lines.push(line(&cells.state, &name, columns.map(Option::unwrap_or_default)));
    }
    lines
}

fn container_name(container: &Container) -> String {
    let master = if container.application_master == Some(true) { " AM" } else { "" };
    format!("{}{master}", container.id.to_string().trim_start_matches("container_"))
}
