//! The little that the formats for a whole cluster need of each report, and which reports speak for the present.

use jiff::{SignedDuration, Timestamp};
use rustc_hash::{FxHashMap, FxHashSet};

use super::describe;
use super::saved::{Found, Freshness, Rank, Staleness};
use crate::assessment::{Container, Health, Report, Status, Summary};
use crate::ids::{ApplicationId, ContainerId, Pid};
use crate::text::Text;

#[derive(Debug, PartialEq)]
pub struct Digest {
    /// After `current`, no two digests have the same.
    pub host: Text,
    pub generated_at: Timestamp,
    /// With the report's age taken into account.
    pub health: Health,
    pub staleness: Option<Staleness>,
    pub summary: Summary,
    pub is_complete: bool,
    pub first_gap: Option<Text>,
    pub node_managers: String,
    pub node_managers_are_up: bool,
    /// How many of its containers are problems, by status, the worst first.
    pub problems: Vec<(Status, usize)>,
    pub worst_container: Option<ContainerId>,
    pub ghosts: usize,
    pub first_ghost: Option<ContainerId>,
    pub outlived_localizers: usize,
    /// By application.
    pub leaks: Vec<Leak>,
    rank: Rank,
    worker: Worker,
}

/// The orphans of one application.
#[derive(Clone, Debug, PartialEq)]
pub struct Leak {
    pub application: ApplicationId,
    pub name: Option<Text>,
    pub user: Option<Text>,
    pub orphans: usize,
    pub rss_bytes: u64,
}

/// What tells a worker from another of the same name.
#[derive(Debug, PartialEq)]
struct Worker {
    id: Option<Text>,
    label: Option<Text>,
    node_manager: Option<(Pid, Timestamp)>,
    is_well: bool,
}

/// A digest, and the file and line that it came from.
pub struct Sourced(Digest, String);

impl Digest {
    pub fn of(report: &Report, freshness: Freshness) -> Digest {
        let problems: Vec<&Container> = report.containers.iter().filter(|it| it.is_problem()).collect();
        let mut statuses: Vec<Status> = problems.iter().map(|it| it.status).collect();
        statuses.sort_unstable();
        let orphans = problems.iter().filter(|it| it.status == Status::Orphaned);
        Digest {
            host: report.host.clone(),
            generated_at: report.generated_at,
            health: freshness.health(report),
            staleness: freshness.staleness(report.generated_at),
            summary: report.summary.clone(),
            is_complete: report.coverage.complete,
            first_gap: report.coverage.gaps.first().map(|gap| Text::clipped(&gap.text, 200)),
            node_managers: describe::node_managers(report),
            node_managers_are_up: report.node_managers_are_up(),
            problems: statuses.chunk_by(|a, b| a == b).map(|same| (same[0], same.len())).collect(),
            worst_container: problems.first().map(|it| it.id),
            ghosts: report.ghosts.len(),
            first_ghost: report.ghosts.first().map(|it| it.id),
            outlived_localizers: report.localizers.iter().filter(|it| it.outlived == Some(true)).count(),
            leaks: Leak::totals(orphans.map(|it| Leak::of(it))),
            rank: freshness.rank(report),
            worker: Worker {
                id: report.host_id.clone(),
                label: None,
                node_manager: report.verified_node_managers().next().map(|it| (it.pid, it.usage.started_at)),
                is_well: Health::of(report) == Health::Ok,
            },
        }
    }

    pub fn of_saved(found: Found, freshness: Freshness) -> Sourced {
        let mut digest = Digest::of(&found.report, freshness);
        digest.worker.label = found.label.map(Text::from);
        Sourced(digest, format!("{}:{}", found.file, found.line))
    }

    /// When in doubt they are two workers, since a clean report must never hide another worker's leak.
    fn replaces(&self, older: &Digest) -> bool {
        if self == older {
            return true;
        }
        // A clock that was wrong would otherwise hide every report made since.
        if matches!(self.staleness, Some(Staleness::Future(_))) {
            return false;
        }
        let (new, old) = (&self.worker, &older.worker);
        if let (Some(new), Some(old)) = (&new.id, &old.id) {
            return new == old;
        }
        if let (Some(new), Some(old)) = (&new.label, &old.label) {
            return new == old;
        }
        // Clones that boot together can have the same NodeManager too, so that is enough only where nothing is lost.
        let (Some((new_pid, new_start)), Some((old_pid, old_start))) = (new.node_manager, old.node_manager) else {
            return false;
        };
        old.is_well && new_pid == old_pid && new_start.duration_since(old_start).abs() <= SignedDuration::from_secs(1)
    }
}

/// The newest report of each worker, the worst first. Workers that share a name get their origin added to it.
pub fn current(mut all: Vec<Sourced>) -> Vec<Digest> {
    all.sort_by(|Sourced(a, _), Sourced(b, _)| {
        (&a.host, b.generated_at, &a.rank).cmp(&(&b.host, a.generated_at, &b.rank))
    });
    let mut kept: Vec<Sourced> = Vec::new();
    for Sourced(digest, place) in all {
        let mut namesakes = kept.iter().rev().take_while(|Sourced(newer, _)| newer.host == digest.host);
        if !namesakes.any(|Sourced(newer, _)| newer.replaces(&digest)) {
            kept.push(Sourced(digest, place));
        }
    }
    for namesakes in kept.chunk_by_mut(|a, b| a.0.host == b.0.host).filter(|namesakes| namesakes.len() > 1) {
        let mut origins = FxHashSet::default();
        for (index, Sourced(digest, place)) in namesakes.iter_mut().enumerate() {
            let origin = digest.worker.label.as_deref().unwrap_or(place).to_owned();
            let number = if origins.insert(origin.clone()) { String::new() } else { format!(" #{}", index + 1) };
            digest.host = format!("{} ({origin}{number})", digest.host).into();
        }
    }
    let mut digests: Vec<Digest> = kept.into_iter().map(|Sourced(digest, _)| digest).collect();
    digests.sort_by(|a, b| a.rank.cmp(&b.rank));
    digests
}

impl Leak {
    fn of(orphan: &Container) -> Leak {
        Leak {
            application: orphan.application_id,
            name: orphan.application_name.as_deref().map(|name| Text::clipped(name, 60)),
            user: orphan.user.clone(),
            orphans: 1,
            rss_bytes: orphan.usage.rss_bytes,
        }
    }

    /// One for each application, in no order.
    pub fn totals(leaks: impl Iterator<Item = Leak>) -> Vec<Leak> {
        let mut totals: FxHashMap<ApplicationId, Leak> = FxHashMap::default();
        for leak in leaks {
            let total = totals.entry(leak.application).or_insert(Leak {
                name: None,
                user: None,
                orphans: 0,
                rss_bytes: 0,
                ..leak
            });
            total.orphans += leak.orphans;
            total.rss_bytes = total.rss_bytes.saturating_add(leak.rss_bytes);
            total.name = total.name.take().or(leak.name);
            total.user = total.user.take().or(leak.user);
        }
        totals.into_values().collect()
    }
}
