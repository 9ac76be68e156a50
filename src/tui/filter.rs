//! The filter, and the words that it is matched against.

use std::fmt::{Display, Write};

use regex::{Regex, RegexBuilder};
use regex_syntax::ParserBuilder;
use regex_syntax::hir::{Class, Hir, HirKind};

use crate::assessment::Report;
use crate::render::tree::Node;
use crate::render::{findings, remains};

#[derive(Default)]
pub struct Filter {
    pub text: String,
    /// `text` is no regex, so it is taken literally.
    pub is_literal: bool,
    /// It cannot match a word that has only `ID_CHARACTERS`.
    pub excludes_ids: bool,
    regex: Option<Regex>,
}

impl Filter {
    pub fn new(text: String) -> Filter {
        let compile = |pattern: &str| RegexBuilder::new(pattern).case_insensitive(true).multi_line(true).build().ok();
        let regex = compile(&text);
        let is_literal = regex.is_none();
        let regex = regex.or_else(|| compile(&regex::escape(&text))).filter(|_| !text.is_empty());
        let parse = |regex: &Regex| ParserBuilder::new().case_insensitive(true).build().parse(regex.as_str()).ok();
        let excludes_ids = regex.as_ref().and_then(parse).is_some_and(|pattern| !may_match_an_id(&pattern));
        Filter { regex, is_literal, excludes_ids, text }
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

/// All the characters of pids, container ids and application ids, which are most of a cluster's words.
pub const ID_CHARACTERS: &[u8] = b"0123456789_aceilnoprt";

/// False only if every match needs a character that no id has.
fn may_match_an_id(pattern: &Hir) -> bool {
    match pattern.kind() {
        HirKind::Empty | HirKind::Look(_) | HirKind::Class(Class::Bytes(_)) => true,
        HirKind::Literal(literal) => literal.0.iter().all(|byte| ID_CHARACTERS.contains(byte)),
        HirKind::Class(Class::Unicode(class)) => class
            .iter()
            .any(|range| ID_CHARACTERS.iter().any(|&byte| (range.start()..=range.end()).contains(&byte.into()))),
        HirKind::Repetition(repeated) => repeated.min == 0 || may_match_an_id(&repeated.sub),
        HirKind::Capture(group) => may_match_an_id(&group.sub),
        HirKind::Concat(parts) => parts.iter().all(may_match_an_id),
        HirKind::Alternation(choices) => choices.iter().any(may_match_an_id),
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

pub fn words(node: Node, report: &Report) -> String {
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
