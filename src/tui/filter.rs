//! The filter, and the words that it is matched against.

use std::fmt::{Display, Write};

use regex::{Regex, RegexBuilder};
use rustc_hash::FxHashSet;

use crate::assessment::{Health, Report};
use crate::render::tree::{self, Node};
use crate::render::{findings, remains};

#[derive(Default)]
pub struct Filter {
    pub text: String,
    /// `text` is no regex, so it is taken literally.
    pub is_literal: bool,
    regex: Option<Regex>,
}

impl Filter {
    pub fn new(text: String) -> Filter {
        let compile = |pattern: &str| RegexBuilder::new(pattern).case_insensitive(true).multi_line(true).build().ok();
        let regex = compile(&text);
        let is_literal = regex.is_none();
        Filter {
            regex: regex.or_else(|| compile(&regex::escape(&text))).filter(|_| !text.is_empty()),
            is_literal,
            text,
        }
    }

    pub fn is_set(&self) -> bool {
        self.regex.is_some()
    }

    /// Whether it could be looking for a port, as `4040` or `:4040`.
    pub fn may_be_a_port(&self) -> bool {
        let digits = self.text.trim_matches(['^', '$', ':']);
        digits.len() >= 2 && digits.parse::<u16>().is_ok()
    }

    /// Whether it matches within any one of the lines of `words`.
    pub fn accepts(&self, words: &str) -> bool {
        let Some(regex) = &self.regex else { return true };
        match regex.find(words) {
            None => false,
            Some(found) if found.as_str().contains('\n') => words.lines().any(|word| regex.is_match(word)),
            Some(_) => true,
        }
    }

    /// A match anywhere keeps the whole container.
    pub fn keeps(&self, node: Node, report: &Report) -> bool {
        !self.is_set() || self.accepts(words(node, report).trim_end())
    }
}

/// What the list of hosts needs of a report, worked out once so that a key need not go through every container.
pub struct HostIndex {
    pub health: Health,
    /// Each distinct word on a line: the host's name, then the words of its problems, then the rest.
    words: String,
    problems_end: usize,
    has_problems: bool,
}

impl HostIndex {
    pub fn of(report: &Report) -> HostIndex {
        let (problems, others): (Vec<Node>, Vec<Node>) = tree::items(report).partition(|node| node.is_problem(report));
        let parts = [&problems, &others].map(|nodes| nodes.iter().map(|&node| words(node, report)).collect::<String>());
        let (mut all, mut seen) = (report.host.to_string(), FxHashSet::default());
        let [problems_end, _] = parts.each_ref().map(|part| {
            all.extend(part.lines().filter(|&word| seen.insert(word)).flat_map(|word| ["\n", word]));
            all.len()
        });
        all.shrink_to_fit();
        let health = Health::of(report);
        HostIndex { health, words: all, problems_end, has_problems: health != Health::Ok || !problems.is_empty() }
    }

    pub fn matches(&self, filter: &Filter, problems_only: bool) -> bool {
        if problems_only {
            return self.has_problems && filter.accepts(&self.words[..self.problems_end]);
        }
        filter.accepts(&self.words)
    }
}

/// One word or name on each line.
#[derive(Default)]
struct Words(String);

impl Words {
    fn add<T: Display>(&mut self, words: impl IntoIterator<Item = T>) -> &mut Words {
        for word in words {
            // Writing to a string cannot fail.
            let _ = writeln!(self.0, "{word}");
        }
        self
    }
}

fn words(node: Node, report: &Report) -> String {
    let mut words = Words::default();
    match node {
        Node::Container(index) => {
            let it = &report.containers[index];
            words.add([it.id]).add([it.application_id]).add([it.status]).add(it.reason).add(it.session_id);
            let names = [&it.user, &it.framework, &it.application_name, &it.queue, &it.application_state];
            words.add(names.into_iter().flatten());
            words.add(it.processes.iter().map(|process| process.pid));
            words.add(it.processes.iter().map(|process| &process.command));
            if let Some(holds) = &it.holds {
                words.add(findings::ports(holds)).add(&holds.listening).add(&holds.connections);
                words.add(&holds.writing).add(&holds.locks).add(&holds.gpus);
            }
        }
        Node::Localizer(index) => {
            let it = &report.localizers[index];
            words.add(["ContainerLocalizer"]).add([it.pid]).add(it.container_id);
        }
        Node::Ghost(index) => {
            let it = &report.ghosts[index];
            words.add(["ghost"]).add([it.id]).add([it.id.application()]).add(it.session_id);
        }
        Node::Stray(index) => {
            let it = &report.strays[index];
            words.add(["stray"]).add([it.pid]).add([&it.command]).add(&it.run_as);
        }
        Node::Leftover(index) => {
            let it = &report.leftovers[index];
            words.add(["leftover", remains::kind(it), &it.name]).add([it.id]).add([it.id.application()]);
        }
        _ => {}
    }
    words.0
}
