//! What pdsh, clush, ssh, sudo and Ansible put around a report, or in its place.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;

/// These stand before a colon at the start of a message, as a host's name does.
const NOT_HOSTS: [&str; 11] =
    ["sudo", "ssh", "bash", "-bash", "sh", "yreap", "clush", "warning", "note", "notice", "error"];

/// Signs that a worker was not reached, or that yreap did not run there to its end.
const FAILURES: [&str; 19] = [
    "yreap: ",
    "[FAILURE]",
    "Permission denied (",
    "Permission denied, please",
    "Host key verification failed",
    "_exchange_identification",
    "Connection closed by",
    "Connection reset by",
    "Connection timed out",
    "closed by remote host",
    "Received disconnect from",
    "Broken pipe",
    "Unable to negotiate with",
    "a password is required",
    "a terminal is required",
    "no tty present",
    "you must have a tty",
    "is not in the sudoers",
    "is not allowed to execute",
];

/// A line without what the tool that gathered it put in front.
pub struct Line<'a> {
    pub host: Option<&'a str>,
    pub text: &'a str,
    pub form: Form,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    /// As the worker printed it, or after pdsh's `host: `.
    Plain,
    /// All that a worker printed, as `ansible -o` shows it.
    AnsibleOutput,
    AnsibleFailure,
}

impl<'a> Line<'a> {
    pub fn of(line: &'a str) -> Line<'a> {
        let is_in_name = |c: char| c.is_alphanumeric() || "._-".contains(c);
        let (host, rest) = line.split_at(line.find(|c| !is_in_name(c)).unwrap_or(line.len()));
        let plain = Line { host: None, text: line, form: Form::Plain };
        if host.is_empty() || NOT_HOSTS.iter().any(|word| word.eq_ignore_ascii_case(host)) {
            return plain;
        }
        if let Some(text) = rest.strip_prefix(": ") {
            return Line { host: Some(host), text, form: Form::Plain };
        }
        let Some(result) = rest.strip_prefix(" | ") else { return plain };
        if ["FAILED", "UNREACHABLE", "SKIPPED"].iter().any(|word| result.starts_with(word)) {
            return Line { host: Some(host), text: result, form: Form::AnsibleFailure };
        }
        match result.split_once("| (stdout)") {
            Some(_) => Line { host: Some(host), text: result, form: Form::AnsibleOutput },
            None => plain,
        }
    }
}

/// Ansible and jq colour what they print through `ssh -t` or `script`. JSON never holds a raw escape.
pub fn without_colours(line: &str) -> Cow<'_, str> {
    static COLOUR: LazyLock<Regex> = LazyLock::new(|| Regex::new("\x1b\\[[0-9;]*[mK]").expect("it is a regex"));
    if line.contains('\x1b') { COLOUR.replace_all(line, "") } else { line.into() }
}

pub fn tells_of_failure(text: &str) -> bool {
    let is_from_a_tool = ["ssh: ", "pdsh@", "clush: "].iter().any(|tool| text.starts_with(tool));
    is_from_a_tool || FAILURES.iter().any(|sign| text.contains(sign))
}

/// The worker that pdsh, clush or ssh complains about.
pub fn failed_host(text: &str) -> Option<&str> {
    let after = ["connect to host ", "resolve hostname ", "clush: "].iter().find_map(|words| text.split_once(words));
    let (_, rest) = after.or_else(|| text.strip_prefix("pdsh@")?.split_once(": "))?;
    rest.split([' ', ':']).next()
}

/// Where the first JSON object starts. A banner can have braces too.
pub fn object_start(text: &str) -> Option<usize> {
    text.match_indices('{').map(|(at, _)| at).find(|&at| match text[at + 1..].trim_start().chars().next() {
        Some(next) => next == '"',
        None => text[..at].trim_end().chars().next_back().is_none_or(|before| "[,}".contains(before)),
    })
}

/// Whether it could be a line from within a pretty-printed report.
pub fn could_be_json(text: &str) -> bool {
    let text = text.trim_start();
    let is_bracket = text.starts_with('[') && !text[1..].starts_with(char::is_alphabetic);
    is_bracket || text.starts_with(['"', '{', '}', ']', ','])
}
