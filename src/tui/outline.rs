//! The rows on show and the cursor among them. The cursor holds on to a process, never to a row.

use rustc_hash::FxHashMap;

use super::arrangement::{Filter, Sort};
use super::keys::Step;
use crate::assessment::{Container, Health, LaunchKey, Report, Role};
use crate::ids::{Pid, StartMs};
use crate::render::tree::{self, Node};

/// Up to this many containers, the healthy ones start unfolded too.
const FEW: usize = 4;

#[derive(Default)]
pub struct Outline {
    pub reports: Vec<Report>,
    pub rows: Vec<Row>,
    /// Where the cursor is, or was when what it held went away.
    pub position: usize,
    /// The first row on the screen.
    pub top: usize,
    pub filter: Filter,
    pub problems_only: bool,
    pub sort: Sort,
    cursor: Option<Key>,
    folds: FxHashMap<Key, bool>,
    /// Whether a container that has not been folded by hand is open. `None` opens the problems.
    all_open: Option<bool>,
}

pub struct Row {
    /// An index into the reports.
    pub host: usize,
    /// `None` for the row that heads a host, when there are several.
    pub node: Option<Node>,
    pub guide: String,
    pub open: Option<bool>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Key(usize, Subject);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Subject {
    Host,
    Daemon(Pid),
    Launch(LaunchKey, Part),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Part {
    Whole,
    Process(Pid, Option<StartMs>),
    Gone(Role),
}

impl Outline {
    pub fn show(&mut self, reports: Vec<Report>) {
        if self.reports.is_empty() && reports.iter().map(|report| report.containers.len()).sum::<usize>() <= FEW {
            self.all_open = Some(true);
        }
        self.reports = reports;
        let reports = &self.reports;
        self.folds.retain(|&Key(host, subject), _| match subject {
            Subject::Launch(key, _) => reports[host].containers.iter().any(|container| launch_key(container) == key),
            Subject::Host | Subject::Daemon(_) => true,
        });
        self.rebuild();
    }

    /// Call after changing the filter, the sort or `problems_only`.
    pub fn rearrange(&mut self) {
        self.rebuild();
        // The operator hid it, so unlike a container that ends, this cannot move the cursor behind their back.
        if self.selected().is_none() {
            self.select(0);
        }
    }

    pub fn selected(&self) -> Option<&Row> {
        self.rows.get(self.position).filter(|row| Some(self.key(row)) == self.cursor)
    }

    pub fn container(&self, row: &Row) -> Option<&Container> {
        Some(&self.reports[row.host].containers[row.node?.container()?])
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

    /// Folding inside a container folds the container.
    pub fn fold(&mut self, open: bool) {
        let Some(Key(host, subject)) = self.selected().map(|row| self.key(row)) else { return };
        let key = Key(
            host,
            if let Subject::Launch(launch, _) = subject { Subject::Launch(launch, Part::Whole) } else { subject },
        );
        self.folds.insert(key, open);
        self.rebuild();
    }

    pub fn fold_all(&mut self) {
        self.all_open = Some(self.all_open != Some(true));
        self.folds.retain(|key, _| !matches!(key.1, Subject::Launch(..)));
        self.rebuild();
    }

    pub fn keep_in_view(&mut self, height: usize) {
        self.top = self
            .top
            .max((self.position + 1).saturating_sub(height))
            .min(self.position)
            .min(self.rows.len().saturating_sub(height));
    }

    fn select(&mut self, position: usize) {
        if let Some(row) = self.rows.get(position) {
            (self.cursor, self.position) = (Some(self.key(row)), position);
        }
    }

    fn key(&self, row: &Row) -> Key {
        key_of(row.host, &self.reports[row.host], row.node)
    }

    fn rebuild(&mut self) {
        self.rows = (0..self.reports.len()).flat_map(|host| self.rows_of(host)).collect();
        self.position = self.position.min(self.rows.len().saturating_sub(1));
        let Some(cursor @ Key(host, subject)) = self.cursor else {
            return self.select(self.rows.iter().position(|row| row.node.is_some()).unwrap_or(0));
        };
        let same = self.rows.iter().position(|row| self.key(row) == cursor);
        // A process that ends leaves the cursor on its container, which is the same thing to kill. So does a wrapper
        // whose launch gets its session. Anything else leaves it nowhere, until the operator moves it.
        let its_container = || {
            let Subject::Launch(launch, _) = subject else { return None };
            let is_it = |it: &Container| {
                launch_key(it) == launch
                    || (it.id == launch.id
                        && it.processes.first().is_some_and(|first| Some(first.pid) == launch.lone_wrapper))
            };
            self.rows.iter().position(|row| row.host == host && self.container(row).is_some_and(is_it))
        };
        if let Some(position) = same.or_else(its_container) {
            self.select(position);
        }
    }

    fn rows_of(&self, host: usize) -> Vec<Row> {
        let report = &self.reports[host];
        let is_cluster = self.reports.len() > 1;
        let is_filtered = !self.filter.text.is_empty();
        let host_matches = is_cluster && self.filter.accepts(&report.host);
        let is_troubled = Health::of(report) != Health::Ok;

        let mut containers: Vec<usize> = (0..report.containers.len()).collect();
        containers.retain(|&index| {
            let container = &report.containers[index];
            (!self.problems_only || container.status.needs_attention())
                && (host_matches || self.filter.keeps(container))
        });
        containers.sort_by(|&a, &b| self.sort.compare(&report.containers[a], &report.containers[b]));
        let mut localizers: Vec<usize> = (0..report.localizers.len()).collect();
        localizers.retain(|&index| {
            let localizer = &report.localizers[index];
            let names = format!(
                "ContainerLocalizer {} {}",
                localizer.pid,
                localizer.container_id.map(String::from).unwrap_or_default()
            );
            (!self.problems_only || localizer.outlived == Some(true)) && (host_matches || self.filter.accepts(&names))
        });

        let is_open = |node: Option<Node>| {
            self.folds.get(&key_of(host, report, node)).copied().unwrap_or_else(|| match node {
                None => is_troubled || is_filtered,
                Some(Node::Container(index)) => {
                    self.all_open.unwrap_or(is_filtered || report.containers[index].status.needs_attention())
                }
                Some(_) => !is_cluster || is_filtered,
            })
        };
        let mut rows = Vec::new();
        if is_cluster {
            if containers.is_empty() && !(host_matches && (is_troubled || !self.problems_only)) {
                return rows;
            }
            rows.push(Row { host, node: None, guide: String::new(), open: Some(is_open(None)) });
        }
        if !is_cluster || is_open(None) {
            let tree = tree::rows(report, &containers, &localizers, |node| is_open(Some(node))).into_iter();
            rows.extend(tree.map(|row| Row {
                host,
                node: Some(row.node),
                guide: if is_cluster { format!("  {}", row.guide) } else { row.guide },
                open: row.open,
            }));
        }
        rows
    }
}

/// A saved report has no keys, but it never changes, so any process of the launch will do.
fn launch_key(container: &Container) -> LaunchKey {
    let saved = || LaunchKey {
        id: container.id,
        owner: None,
        session: container.processes.first().map(|process| process.pid),
        lone_wrapper: None,
    };
    container.live.as_ref().map_or_else(saved, |live| live.key)
}

fn key_of(host: usize, report: &Report, node: Option<Node>) -> Key {
    let launch = |index: usize, part| Subject::Launch(launch_key(&report.containers[index]), part);
    let subject = match node {
        None => Subject::Host,
        Some(Node::NodeManager(index)) => Subject::Daemon(report.node_managers[index].pid),
        Some(Node::Localizer(index)) => Subject::Daemon(report.localizers[index].pid),
        Some(Node::Container(index)) => launch(index, Part::Whole),
        Some(Node::Gone { container, role }) => launch(container, Part::Gone(role)),
        Some(Node::Process { container, process }) => {
            let process = &report.containers[container].processes[process];
            launch(container, Part::Process(process.pid, process.live.map(|live| live.start)))
        }
    };
    Key(host, subject)
}
