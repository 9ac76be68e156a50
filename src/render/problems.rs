//! `--problems`: a line for each thing that is wrong, and nothing for what is not.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;

use super::digest::{Digest, Leak};
use super::saved::Unread;
use super::{describe, findings, remains};
use crate::assessment::{Health, Report, Status};
use crate::ids::ApplicationId;
use crate::text::{Text, human};

pub fn of_host(report: &Report) -> String {
    let mut lines = Vec::new();
    for container in report.containers.iter().filter(|container| container.is_problem()) {
        let (title, verdict) = (findings::title(container), findings::verdict(container, report.generated_at));
        let memory = human::bytes(container.usage.rss_bytes);
        lines.push(format!("{title}: {verdict} It holds {memory}. {}", findings::job(container)));
    }
    if !report.node_managers_are_up() {
        lines.push(human::sentence(&describe::node_managers(report)));
    }
    lines.extend(report.ghosts.iter().map(|ghost| remains::ghost(ghost).concat()));
    lines.extend(report.localizers.iter().filter(|it| it.outlived == Some(true)).map(describe::localizer));
    lines.extend(describe::gaps(report));
    lines.into_iter().map(|line| line + "\n").collect()
}

pub fn of_fleet(hosts: &[Digest], unread: &[Unread]) -> String {
    let troubled = hosts.iter().filter_map(|host| {
        let found = phrases(host);
        let is_fine = host.health == Health::Ok && found.is_empty();
        (!is_fine).then(|| format!("{:<8}  {}: {}\n", host.health, host.host, found.join("; ")))
    });
    let unread = unread.iter().map(|it| format!("{:<8}  {it}\n", Health::Unknown));
    troubled.chain(unread).chain(widespread_leaks(hosts)).collect()
}

fn phrases(host: &Digest) -> Vec<String> {
    let mut phrases = Vec::from_iter(host.staleness.iter().map(ToString::to_string));
    phrases.extend(host.problems.iter().map(|&(status, count)| match status {
        Status::Orphaned => describe::orphans(count, host.summary.orphaned_rss_bytes),
        _ => format!("{count} {status}"),
    }));
    if !host.node_managers_are_up {
        phrases.push(host.node_managers.clone());
    }
    let others = [(host.ghosts, "ghost"), (host.outlived_localizers, "outlived localizer")];
    phrases.extend(others.iter().filter(|(count, _)| *count > 0).map(|&(count, noun)| human::count(count, noun)));
    if !host.is_complete {
        phrases.push(format!("not seen: {}", host.first_gap.as_deref().unwrap_or("the scan was incomplete")));
    }
    phrases
}

/// The applications that leak on several hosts, those on the most first.
fn widespread_leaks(hosts: &[Digest]) -> Vec<String> {
    let mut places: FxHashMap<ApplicationId, Vec<&Text>> = FxHashMap::default();
    for host in hosts {
        for leak in &host.leaks {
            places.entry(leak.application).or_default().push(&host.host);
        }
    }
    let mut totals = Leak::totals(hosts.iter().flat_map(|host| host.leaks.iter().cloned()));
    totals.retain(|total| places[&total.application].len() > 1);
    totals.sort_by_key(|total| (Reverse((places[&total.application].len(), total.rss_bytes)), total.application));
    let line = |total: Leak| {
        let hosts = &places[&total.application];
        let known = human::list(total.name.iter().chain(&total.user));
        let whose = if known.is_empty() { known } else { format!(" ({known})") };
        let orphans = describe::orphans(total.orphans, total.rss_bytes);
        format!("{}{whose} has {orphans} on {} hosts: {}\n", total.application, hosts.len(), human::list(hosts))
    };
    totals.into_iter().map(line).collect()
}
