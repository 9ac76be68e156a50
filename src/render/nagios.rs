//! One line and an exit code, as Nagios and its relatives expect of a plugin.

use strum::VariantArray;

use super::describe;
use super::digest::Digest;
use super::saved::Unread;
use crate::assessment::{Health, Status};
use crate::text::{Text, human};

pub fn render(hosts: &[Digest], unread: &[Unread]) -> (Health, String) {
    let states = hosts.iter().map(|host| host.health).chain(unread.first().map(|_| Health::Unknown));
    let state = states.min().unwrap_or(Health::Unknown);
    let mut parts = vec![describe::counts_in_words(hosts.iter().map(|host| &host.summary))];
    match hosts {
        [host] => {
            parts.extend(host.staleness.iter().map(ToString::to_string));
            parts.push(host.node_managers.clone());
            parts.extend(host.worst_container.map(|id| format!("see {id}")));
            parts.extend(host.first_ghost.map(|id| format!("{id} is a ghost")));
            parts.extend(host.first_gap.iter().map(|gap| format!("not seen: {gap}")));
        }
        _ => {
            let name =
                |it: &Digest| it.staleness.as_ref().map_or(it.host.to_string(), |age| format!("{} ({age})", it.host));
            let troubled = human::list(hosts.iter().filter(|host| host.health != Health::Ok).map(name));
            parts.push(human::count(hosts.len(), "host"));
            parts.extend((!troubled.is_empty()).then(|| format!("see {troubled}")));
        }
    }
    if !unread.is_empty() {
        parts.push(format!("{} not read: {}", unread.len(), human::list(unread)));
    }
    let sum = |of: &dyn Fn(&Digest) -> u64| hosts.iter().map(of).fold(0, u64::saturating_add);
    let mut data = vec![format!("lost={};;0;0", sum(&|host| host.summary.lost as u64))];
    data.extend(
        Status::VARIANTS
            .iter()
            .map(|&status| format!("{status}={};;;0", sum(&|host| host.summary.count(status) as u64))),
    );
    data.push(format!("orphaned_rss={}B;;;0", sum(&|host| host.summary.orphaned_rss_bytes)));
    (state, format!("{} | {}\n", headline(state, &parts.join(", ")), data.join(" ")))
}

pub fn failure(error: &str) -> String {
    headline(Health::Unknown, &Text::from(error)) + "\n"
}

/// Nagios starts the performance data at `|`, and reads `\n` as a line break.
fn headline(state: Health, text: &str) -> String {
    format!("YREAP {state} - {}", text.replace(['|', '\\'], "/"))
}
