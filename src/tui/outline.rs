//! The rows on show and the cursor among them. The cursor holds on to a process, never to a row.

use super::arrangement::{Arrangement, Matches, Row};
use super::host_index::HostIndex;
use super::keys::Step;
use super::row_key::{Item, Part, RowKey, launch_key};
use crate::assessment::{Container, Report};
use crate::render::saved::Freshness;
use crate::render::tree::Node;

#[derive(Default)]
pub struct Outline {
    pub reports: Vec<Report>,
    /// One for each report, when there are several.
    pub hosts: Vec<HostIndex>,
    pub arrangement: Arrangement,
    pub rows: Vec<Row>,
    pub matches: Matches,
    /// Where the cursor is, or was when what it held went away.
    pub position: usize,
    /// The first row on the screen.
    pub top: usize,
    cursor: Option<RowKey>,
}

impl Outline {
    pub fn show(&mut self, reports: Vec<Report>, freshness: Freshness) {
        let index = |report| HostIndex::of(report, freshness.health(report));
        self.hosts = if reports.len() > 1 { reports.iter().map(index).collect() } else { Vec::new() };
        self.arrangement.folds.retain(|key, _| match key.item {
            Item::Launch(launch, _) => reports[key.host].containers.iter().any(|it| launch_key(it) == launch),
            _ => true,
        });
        self.reports = reports;
        self.rebuild();
    }

    pub fn is_fleet(&self) -> bool {
        !self.hosts.is_empty()
    }

    /// Call after changing the arrangement.
    pub fn rearrange(&mut self) {
        self.rebuild();
        // The operator hid it, so unlike a container that ends, this cannot move the cursor behind their back.
        let is_heading = |row: &Row| matches!(row.node, Some(Node::NodeManager(_) | Node::Strays | Node::Leftovers));
        let is_filtered = self.arrangement.filter.is_set();
        if self.selected().is_none_or(|row| is_filtered && is_heading(row)) {
            self.select(self.rows.iter().position(|row| !is_heading(row)).unwrap_or(0));
        }
    }

    pub fn selected(&self) -> Option<&Row> {
        self.rows.get(self.position).filter(|row| Some(self.key(row)) == self.cursor)
    }

    pub fn container(&self, row: &Row) -> Option<&Container> {
        Some(&self.reports[row.host].containers[row.node?.container()?])
    }

    pub fn selected_container(&self) -> Option<&Container> {
        self.container(self.selected()?)
    }

    pub fn step(&mut self, step: Step, page: usize) {
        // With the selected row gone, the one now in its place is the next one down.
        let stays = self.selected().is_none() && step == Step::Down;
        self.select(if stays {
            self.position
        } else {
            step.apply(self.position, self.rows.len().saturating_sub(1), page)
        });
    }

    pub fn step_to_next_container(&mut self) {
        let is_next = |&position: &usize| matches!(self.rows[position].node, Some(Node::Container(_)));
        if let Some(next) = (self.position + 1..self.rows.len()).find(is_next) {
            self.select(next);
        }
    }

    /// Returns whether the selected row was folded.
    pub fn unfold(&mut self) -> bool {
        let Some(key) = self.selected().filter(|row| row.open == Some(false)).map(|row| self.key(row)) else {
            return false;
        };
        self.arrangement.folds.insert(key, true);
        self.rebuild();
        true
    }

    /// Folds the selected row, or else the nearest that it hangs from. Returns whether there was one.
    pub fn fold(&mut self) -> bool {
        let Some(selected) = self.selected() else { return false };
        let depth = |row: &Row| row.guide.chars().count();
        let mut shallowest = depth(selected) + 1;
        let mut ancestors = (0..=self.position).rev().filter(|&position| {
            let is_above = depth(&self.rows[position]) < shallowest;
            shallowest = shallowest.min(depth(&self.rows[position]));
            is_above
        });
        let Some(position) = ancestors.find(|&position| self.rows[position].open == Some(true)) else { return false };
        self.select(position);
        self.arrangement.folds.insert(self.key(&self.rows[position]), false);
        self.rebuild();
        true
    }

    /// Unfolds every container on show, or folds them all if none is folded. Returns whether there are any.
    pub fn fold_all(&mut self) -> bool {
        let containers = || self.rows.iter().filter(|row| matches!(row.node, Some(Node::Container(_))));
        if containers().next().is_none() {
            return false;
        }
        self.arrangement.all_open = Some(containers().any(|row| row.open == Some(false)));
        self.arrangement.folds.retain(|key, _| !matches!(key.item, Item::Launch(..)));
        self.rebuild();
        true
    }

    /// Scrolls to the cursor, and to the rest of its container as far as that fits.
    pub fn keep_in_view(&mut self, height: usize) {
        let container_of = |row: &Row| Some((row.host, row.node?.container()?));
        let selected = self.selected().and_then(container_of);
        let is_part = |row: &&Row| selected.is_some() && container_of(row) == selected;
        let (before, after) = self.rows.split_at(self.position.min(self.rows.len()));
        let first = self.position - before.iter().rev().take_while(is_part).count();
        let end = self.position + after.iter().take_while(is_part).count().max(1);
        self.top = self
            .top
            .max(end.saturating_sub(height))
            .min(first)
            .max((self.position + 1).saturating_sub(height))
            .min(self.position)
            .min(self.rows.len().saturating_sub(height));
    }

    pub fn rebuild(&mut self) {
        (self.rows, self.matches) = match &self.reports[..] {
            [] => Default::default(),
            [report] => self.arrangement.rows_of_one_host(report),
            reports => self.arrangement.rows_of_fleet(reports, &self.hosts),
        };
        self.position = self.position.min(self.rows.len().saturating_sub(1));
        let Some(cursor) = self.cursor else { return self.select(0) };
        let same = self.rows.iter().position(|row| row.host == cursor.host && self.key(row) == cursor);
        if let Some(position) = same.or_else(|| self.container_row_of(cursor)) {
            self.select(position);
        }
    }

    /// A process that ends leaves the cursor on its container, which is the same thing to kill. So does a wrapper
    /// whose launch gets its session. Anything else leaves it nowhere, until the operator moves it.
    fn container_row_of(&self, cursor: RowKey) -> Option<usize> {
        let Item::Launch(launch, part) = cursor.item else { return None };
        let is_it = |it: &Container| {
            launch_key(it) == launch
                || (it.id == launch.id
                    && it.processes.first().is_some_and(|first| Some(first.pid) == launch.lone_wrapper))
        };
        let is_in_it = |row: &Row| row.host == cursor.host && self.container(row).is_some_and(is_it);
        // Workers that were just unfolded have taken their row's place.
        let stays = matches!(part, Part::Workers(_)) && self.rows.get(self.position).is_some_and(is_in_it);
        if stays { Some(self.position) } else { self.rows.iter().position(is_in_it) }
    }

    fn select(&mut self, position: usize) {
        if let Some(row) = self.rows.get(position) {
            (self.cursor, self.position) = (Some(self.key(row)), position);
        }
    }

    fn key(&self, row: &Row) -> RowKey {
        RowKey::of(row.host, &self.reports[row.host], row.node)
    }
}
