//! Which rows there are: what the filter keeps, in what order, and what is unfolded.

use std::cmp::Ordering;

use rustc_hash::FxHashMap;

use super::filter::Filter;
use super::host_index::HostIndex;
use super::row_key::RowKey;
use super::sort::Sort;
use crate::assessment::Report;
use crate::render::tree::{self, Node};

/// A filter unfolds what it matches when that is no more than this many hosts or containers.
const FEW_MATCHES: usize = 3;

pub struct Row {
    /// An index into the reports.
    pub host: usize,
    /// `None` for the row that heads a host, when there are several.
    pub node: Option<Node>,
    pub guide: String,
    /// `None` if it cannot be folded.
    pub open: Option<bool>,
}

#[derive(Default)]
pub struct Arrangement {
    pub filter: Filter,
    pub problems_only: bool,
    pub sort: Sort,
    /// What was folded or unfolded by hand.
    pub folds: FxHashMap<RowKey, bool>,
    /// Whether any other container is open. `None` opens the problems.
    pub all_open: Option<bool>,
}

/// How many hosts, or containers and the like, are shown of how many.
#[derive(Clone, Copy, Default)]
pub struct Matches {
    pub shown: usize,
    pub of: usize,
}

impl Arrangement {
    pub fn rows_of_one_host(&self, report: &Report) -> (Vec<Row>, Matches) {
        let items = self.items(report, false);
        let matches = Matches { shown: items.len(), of: tree::items(report).count() };
        (self.tree(0, report, items, "").collect(), matches)
    }

    /// A folded host costs one search of its index, and nothing for each container.
    pub fn rows_of_fleet(&self, reports: &[Report], indexes: &[HostIndex]) -> (Vec<Row>, Matches) {
        let hosts: Vec<usize> =
            (0..reports.len()).filter(|&host| indexes[host].matches(&self.filter, self.problems_only)).collect();
        let mut rows = Vec::with_capacity(hosts.len());
        for &host in &hosts {
            let report = &reports[host];
            let by_hand = self.folds.get(&RowKey::of(host, report, None)).copied();
            let is_open = by_hand.unwrap_or(self.filter.is_set() && hosts.len() <= FEW_MATCHES);
            rows.push(Row { host, node: None, guide: String::new(), open: Some(is_open) });
            if is_open {
                rows.extend(self.tree(host, report, self.items(report, self.filter.accepts(&report.host)), "  "));
            }
        }
        (rows, Matches { shown: hosts.len(), of: reports.len() })
    }

    fn items(&self, report: &Report, whole_host_matches: bool) -> Vec<Node> {
        let mut items: Vec<Node> = tree::items(report).collect();
        items.retain(|&node| !self.problems_only || node.is_problem(report));
        items.retain(|&node| whole_host_matches || self.filter.keeps(node, report));
        items.sort_by(|a, b| match (a.container(), b.container()) {
            (Some(a), Some(b)) => self.sort.compare(&report.containers[a], &report.containers[b]),
            (Some(_), None) => Ordering::Less,
            (None, Some(_)) => Ordering::Greater,
            (None, None) => Ordering::Equal,
        });
        items
    }

    fn tree(&self, host: usize, report: &Report, items: Vec<Node>, indent: &'static str) -> impl Iterator<Item = Row> {
        let has_few_matches = self.filter.is_set() && items.len() <= FEW_MATCHES;
        let has_room = report.containers.is_empty();
        let is_open = |node: Node| {
            let unless_by_hand = match node {
                Node::Container(_) => self.all_open.unwrap_or(has_few_matches || node.is_problem(report)),
                Node::Workers { .. } => has_few_matches,
                Node::Strays | Node::Leftovers => self.filter.is_set() || has_room,
                _ => true,
            };
            self.folds.get(&RowKey::of(host, report, Some(node))).copied().unwrap_or(unless_by_hand)
        };
        tree::rows(report, items, is_open).into_iter().map(move |mut row| {
            row.guide.insert_str(0, indent);
            Row { host, node: Some(row.node), guide: row.guide, open: row.open }
        })
    }
}
