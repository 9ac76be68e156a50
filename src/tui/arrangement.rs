//! Which containers are shown, and in what order.

use std::cmp::Ordering;

use regex::{Regex, RegexBuilder};

use crate::assessment::Container;

#[derive(Clone, Copy, Debug, Default, PartialEq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Sort {
    #[default]
    Id,
    Memory,
    Cpu,
    Age,
}

#[derive(Default)]
pub struct Filter {
    pub text: String,
    /// `text` is no regex, so it is taken literally.
    pub is_literal: bool,
    regex: Option<Regex>,
}

impl Filter {
    pub fn new(text: String) -> Filter {
        let compile = |pattern: &str| RegexBuilder::new(pattern).case_insensitive(true).build().ok();
        let regex = compile(&text);
        let is_literal = regex.is_none();
        Filter {
            regex: regex.or_else(|| compile(&regex::escape(&text))).filter(|_| !text.is_empty()),
            is_literal,
            text,
        }
    }

    pub fn accepts(&self, text: &str) -> bool {
        self.regex.as_ref().is_none_or(|regex| regex.is_match(text))
    }

    /// A match anywhere keeps the whole container.
    pub fn keeps(&self, it: &Container) -> bool {
        let names = || {
            [it.id.to_string(), it.application_id.to_string(), it.status.to_string()]
                .into_iter()
                .chain(it.reason.map(|reason| reason.to_string()))
        };
        self.regex.is_none()
            || it
                .user
                .iter()
                .chain(&it.framework)
                .chain(it.processes.iter().map(|process| &process.command))
                .any(|text| self.accepts(text))
            || names().chain(it.processes.iter().map(|process| process.pid.to_string())).any(|text| self.accepts(&text))
    }
}

impl Sort {
    pub fn next(self) -> Sort {
        match self {
            Sort::Id => Sort::Memory,
            Sort::Memory => Sort::Cpu,
            Sort::Cpu => Sort::Age,
            Sort::Age => Sort::Id,
        }
    }

    pub fn compare(self, a: &Container, b: &Container) -> Ordering {
        let (x, y) = (a.usage, b.usage);
        a.status.cmp(&b.status).then(b.is_lost_orphan().cmp(&a.is_lost_orphan())).then(match self {
            Sort::Id => Ordering::Equal,
            Sort::Memory => y.rss_bytes.cmp(&x.rss_bytes),
            Sort::Cpu => y.cpu_percent.unwrap_or(0.0).total_cmp(&x.cpu_percent.unwrap_or(0.0)),
            Sort::Age => x.started_at.cmp(&y.started_at),
        })
    }
}
