//! What the list of hosts needs of a report, worked out once so that a key need not go through every container.

use rustc_hash::FxHashSet;

use super::filter::{Filter, ID_CHARACTERS, words};
use crate::assessment::{Health, Report};
use crate::render::tree::{self, Node};

pub struct HostIndex {
    pub health: Health,
    /// The host's name, and the words of its problems.
    problems: Words,
    others: Words,
    has_problems: bool,
}

/// Each distinct word on a line. The ids are apart, because most filters need not be run over them.
#[derive(Default)]
struct Words {
    names: String,
    ids: String,
}

impl HostIndex {
    pub fn of(report: &Report, health: Health) -> HostIndex {
        let (problems, others): (Vec<Node>, Vec<Node>) = tree::items(report).partition(|node| node.is_problem(report));
        let text = |nodes: &[Node]| nodes.iter().map(|&node| words(node, report)).collect::<String>();
        HostIndex {
            health,
            problems: Words::of(&format!("{}\n{}", report.host, text(&problems))),
            others: Words::of(&text(&others)),
            has_problems: health != Health::Ok || !problems.is_empty(),
        }
    }

    pub fn matches(&self, filter: &Filter, problems_only: bool) -> bool {
        if problems_only {
            return self.has_problems && self.problems.match_with(filter);
        }
        self.problems.match_with(filter) || self.others.match_with(filter)
    }
}

impl Words {
    fn of(text: &str) -> Words {
        let mut seen = FxHashSet::default();
        let (ids, names): (Vec<&str>, Vec<&str>) = (text.lines().filter(|&word| seen.insert(word)))
            .partition(|word| word.bytes().all(|byte| ID_CHARACTERS.contains(&byte)));
        Words { names: names.join("\n"), ids: ids.join("\n") }
    }

    fn match_with(&self, filter: &Filter) -> bool {
        let accepts = |words: &str| !words.is_empty() && filter.accepts(words);
        !filter.is_set() || accepts(&self.names) || (!filter.excludes_ids && accepts(&self.ids))
    }
}
