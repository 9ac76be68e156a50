//! The tree as plain text, for a ticket.

use textwrap::core::display_width;

use super::describe;
use super::tree::{self, Node, Row};
use crate::assessment::{Container, Report};
use crate::text::human;

pub fn render(report: &Report) -> String {
    let counts = format!("{}, {}", describe::counts_in_words([report].into_iter()), describe::coverage(report));
    let mut lines =
        vec![format!("{}  {}  {}", report.host, describe::node_managers(report), report.generated_at), counts];
    lines.extend(describe::gaps(report));
    lines.push(String::new());
    match describe::emptiness(report) {
        Some(sentence) => lines.push(sentence.to_owned()),
        None => {
            let all = |count| (0..count).collect::<Vec<_>>();
            lines.extend(table(
                report,
                &tree::rows(report, &all(report.containers.len()), &all(report.localizers.len()), |_| true),
            ));
        }
    }
    for container in report.containers.iter().filter(|container| container.status.needs_attention()) {
        lines.push(String::new());
        lines.extend(findings(container, report));
    }
    for localizer in report.localizers.iter().filter(|localizer| localizer.outlived == Some(true)) {
        lines.extend([String::new(), describe::localizer(localizer)]);
    }
    lines.join("\n") + "\n"
}

pub(super) fn findings(container: &Container, report: &Report) -> Vec<String> {
    let mut lines = vec![
        describe::title(container),
        format!("  {}", describe::ownership(container)),
        format!("  {}", describe::verdict(container, report.generated_at)),
    ];
    lines.extend(container.evidence.iter().map(|evidence| format!("  - {}", evidence.text)));
    lines.extend(container.remedy.iter().map(|remedy| format!("  {remedy}")));
    lines
}

/// The rows of one container alone.
pub(super) fn container_table(report: &Report, index: usize) -> Vec<String> {
    let mut rows = tree::rows(report, &[index], &[], |_| true);
    rows.retain(|row| !matches!(row.node, Node::NodeManager(_)));
    let indent = rows.first().map_or(0, |row| row.guide.chars().count());
    for row in &mut rows {
        row.guide = row.guide.chars().skip(indent).collect();
    }
    table(report, &rows)
}

fn table(report: &Report, rows: &[Row]) -> Vec<String> {
    const NAME_WIDTH: usize = 50;
    let line = |state: &str, name: &str, [pid, memory, age]: [String; 3]| {
        let padding = NAME_WIDTH.saturating_sub(display_width(name));
        let mut line = format!("{state:<13}{name}{:padding$} {pid:>7} {memory:>6} {age:>5}", "");
        line.truncate(line.trim_end().len());
        line
    };
    let mut lines = vec![line("STATE", "CONTAINER / PROCESS", ["PID", "RSS", "AGE"].map(str::to_owned))];
    for row in rows {
        let cells = row.node.cells(report);
        let numbers = [
            cells.pid.map(|pid| pid.to_string()),
            cells.usage.map(|usage| human::bytes(usage.rss_bytes)),
            cells.usage.map(|usage| human::age(usage.started_at, report.generated_at)),
        ];
        // Tickets and mail mangle line-drawing characters.
        let level = |mark| match mark {
            '├' => "|- ",
            '└' => "`- ",
            '│' => "|  ",
            _ => "   ",
        };
        let name: String = row.guide.chars().step_by(2).map(level).chain([cells.name.as_str()]).collect();
        lines.push(line(&cells.state, &name, numbers.map(Option::unwrap_or_default)));
    }
    lines
}
