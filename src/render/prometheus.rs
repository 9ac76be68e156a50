//! Metrics for node_exporter's textfile collector. No label holds an id or a pid: each would be a new series.

use std::fmt::Write;
use std::time::Duration;

use jiff::Timestamp;
use strum::VariantArray;

use super::digest::Digest;
use crate::assessment::history::Totals;
use crate::assessment::{Health, Status};

type Gauge = (&'static str, &'static str, fn(&Digest) -> f64);

const SUCCESS: Gauge = ("scan_success", "Whether the scan produced a report.", |_| 1.0);
const TIMESTAMP: Gauge =
    ("scan_timestamp_seconds", "When the scan ran, in Unix time.", |it| it.generated_at.as_second() as f64);

const GAUGES: [Gauge; 9] = [
    ("lost_orphans", "Orphans that YARN no longer controls.", |it| it.summary.lost as f64),
    ("orphaned_rss_bytes", "Resident memory held by orphans.", |it| it.summary.orphaned_rss_bytes as f64),
    (
        "oldest_orphan_age_seconds",
        "Time since the oldest orphan broke: 0 with no orphans, NaN if none is dated.",
        |it| match it.summary.oldest_orphan_since {
            Some(since) => it.generated_at.duration_since(since).as_secs() as f64,
            None if it.summary.orphaned == 0 => 0.0,
            None => f64::NAN,
        },
    ),
    ("outlived_localizers", "ContainerLocalizer JVMs that outlived their container.", |it| {
        it.outlived_localizers as f64
    }),
    ("ghosts", "Containers that the NodeManager counts as running, and that have no process.", |it| it.ghosts as f64),
    ("nodemanager_up", "Whether a NodeManager is running and not known to be unresponsive.", |it| {
        it.node_managers_are_up.into()
    }),
    // A stale report, or a status that is not understood, must not read as a host where all was seen.
    ("coverage_complete", "Whether the scan could read all that it needed.", |it| {
        (it.is_complete && it.staleness.is_none() && it.health != Health::Unknown).into()
    }),
    SUCCESS,
    TIMESTAMP,
];

/// With several reports, each series gets a `host` label. `duration` is known only for a scan of this host.
pub fn render(reports: &[Digest], duration: Option<Duration>) -> String {
    let labels = |report: &Digest, status: Option<Status>| {
        let host =
            (reports.len() > 1).then(|| format!("host=\"{}\"", report.host.replace('\\', r"\\").replace('"', "\\\"")));
        let labels: Vec<String> = host.into_iter().chain(status.map(|status| format!("status=\"{status}\""))).collect();
        if labels.is_empty() { String::new() } else { format!("{{{}}}", labels.join(",")) }
    };
    let mut out = String::new();
    let by_status = reports.iter().flat_map(|report| {
        Status::VARIANTS.iter().map(|&status| (labels(report, Some(status)), report.summary.count(status) as f64))
    });
    family(&mut out, "containers", "Container launches by status.", by_status);
    for (name, help, value) in GAUGES {
        family(&mut out, name, help, reports.iter().map(|report| (labels(report, None), value(report))));
    }
    if let Some(duration) = duration {
        family(&mut out, "scan_duration_seconds", "How long the scan took.", [(String::new(), duration.as_secs_f64())]);
    }
    out
}

/// For saved reports: how many things may have been one, and could not be read.
pub fn unread(count: usize) -> String {
    let mut out = String::new();
    family(&mut out, "unread_reports", "Saved reports that are missing or damaged.", [(String::new(), count as f64)]);
    out
}

/// What the store says. What could not be read is left out, since a zero would read as a reset or an outage.
pub fn record(totals: Option<Totals>, watcher_up: Option<bool>) -> String {
    let mut out = String::new();
    if let Some(is_up) = watcher_up {
        family(&mut out, "watcher_up", "Whether yreap watch is running.", [(String::new(), is_up.into())]);
    }
    let Some(Totals { leaks, kills, refusals }) = totals else { return out };
    for (name, help, count) in [
        ("leaks_total", "Orphans that the watcher or a kill has found.", leaks),
        ("kills_total", "Container launches that yreap has signalled.", kills),
        ("refusals_total", "Runs of yreap kill that refused to signal anything.", refusals),
    ] {
        family(&mut out, name, help, [(String::new(), count as f64)]);
    }
    out
}

/// No counts: a zero would read as "no leak".
pub fn failure(now: Timestamp) -> String {
    let mut out = String::new();
    for ((name, help, _), value) in [(SUCCESS, 0.0), (TIMESTAMP, now.as_second() as f64)] {
        family(&mut out, name, help, [(String::new(), value)]);
    }
    out
}

fn family(out: &mut String, name: &str, help: &str, samples: impl IntoIterator<Item = (String, f64)>) {
    let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
    // Writing to a String cannot fail.
    let _ = writeln!(out, "# HELP yreap_{name} {help}\n# TYPE yreap_{name} {kind}");
    for (labels, value) in samples {
        let _ = writeln!(out, "yreap_{name}{labels} {value}");
    }
}
