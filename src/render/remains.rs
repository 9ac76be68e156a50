//! The sentences about ghosts, strays and leftovers.

use jiff::Timestamp;

use crate::assessment::{Ghost, Leftover, LeftoverKind, Report, Stray};
use crate::text::human;

pub const ABOUT_A_STRAY: &str = "A stray may be a container's, but nothing ties it to one, so yreap never ends it. Check whose it is before you do.";
const ABOUT_LEFTOVERS: &str = "A leftover runs nothing, and its container is over.";

/// One phrase for each kind that occurs.
pub fn counts<'a>(reports: impl Iterator<Item = &'a Report>) -> Vec<String> {
    let (mut ghosts, mut strays, mut leftovers) = (0, 0, 0);
    for report in reports {
        ghosts += report.ghosts.len();
        strays += report.strays.len();
        leftovers += report.leftovers.len();
    }
    let kinds = [(ghosts, "ghost"), (strays, "stray"), (leftovers, "leftover")];
    kinds.into_iter().filter(|&(count, _)| count > 0).map(|(count, noun)| human::count(count, noun)).collect()
}

pub fn ghost(ghost: &Ghost) -> Vec<String> {
    let what = format!(
        "{} is a ghost: NodeManager {} counts it as {}, but it has no process.",
        ghost.id, ghost.node_manager_pid, ghost.state
    );
    [what].into_iter().chain(ghost.warning.iter().map(|warning| format!("  ! {warning}"))).collect()
}

pub fn stray(stray: &Stray, now: Timestamp) -> String {
    let account = stray.run_as.as_ref().map(|account| format!(" as {account}")).unwrap_or_default();
    format!(
        "Pid {} ({}) has run for {}{account} and holds {}. {}",
        stray.pid,
        stray.command,
        human::age(stray.usage.started_at, now),
        human::bytes(stray.usage.rss_bytes),
        human::sentence(&stray.why),
    )
}

pub fn leftover(leftover: &Leftover) -> Vec<String> {
    vec![
        format!("{} has left the {} {}", leftover.id, kind(leftover), leftover.name),
        format!("  To remove it: {}", leftover.remedy),
    ]
}

pub fn kind(leftover: &Leftover) -> &'static str {
    match leftover.kind {
        LeftoverKind::Later(_) => "leftover",
        LeftoverKind::Cgroup => "empty cgroup",
        LeftoverKind::Mount => "mount",
        LeftoverKind::DockerContainer => "stopped Docker container",
    }
}

pub fn strays(report: &Report) -> Vec<String> {
    let heading = format!("{}. {ABOUT_A_STRAY}", human::count(report.strays.len(), "stray process"));
    let each = report.strays.iter().map(|it| format!("  {}", stray(it, report.generated_at)));
    [heading].into_iter().chain(each).collect()
}

pub fn leftovers(report: &Report) -> Vec<String> {
    let heading = format!("{}. {ABOUT_LEFTOVERS}", human::count(report.leftovers.len(), "leftover"));
    [heading].into_iter().chain(report.leftovers.iter().flat_map(leftover).map(|line| format!("  {line}"))).collect()
}
