//! Finds the reports among the lines of one file, and notes whatever else may have been one.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::lines::{self, Form, Line};
use super::unread::{Cause, Unread};
use crate::assessment::{Report, SCHEMA_VERSION};
use crate::text::Text;

/// How yreap starts a report. Inside a JSON string the quote would be escaped, so this is never part of another one.
const REPORT_START: &str = "{\"schema_version\"";
const LONGEST_QUOTE: usize = 160;

pub struct Found<'a> {
    pub report: Report,
    /// The text that it was read from.
    pub json: &'a str,
    /// The name by which pdsh or Ansible reached the worker.
    pub label: Option<&'a str>,
    pub file: &'a Text,
    pub line: usize,
}

/// The lines of one worker, which pdsh may interleave with those of others, or all the lines that name no worker.
#[derive(Default)]
struct Stream {
    open: Option<Object>,
    is_from_ansible: bool,
    is_in_list: bool,
    /// The last thing in it was not a report, so further pieces are of the same damage.
    is_damaged: bool,
    /// It gave a report, or something that is noted as unread.
    is_accounted_for: bool,
    /// Its last line that was no JSON, with the line's number.
    last_words: Option<(usize, Text)>,
}

/// JSON that has begun and not yet ended.
struct Object {
    text: String,
    line: usize,
    indent: usize,
}

pub struct Reader<'a> {
    file: Text,
    take: &'a mut dyn FnMut(Found),
    line: usize,
    streams: BTreeMap<Option<String>, Stream>,
    unread: Vec<Unread>,
    has_reports: bool,
    /// Some report came behind pdsh's `host: `, so any other word before a colon is a worker too.
    has_labels: bool,
}

impl<'a> Reader<'a> {
    pub fn new(file: Text, take: &'a mut dyn FnMut(Found)) -> Reader<'a> {
        let (streams, unread) = Default::default();
        Reader { file, take, line: 0, streams, unread, has_reports: false, has_labels: false }
    }

    pub fn read_line(&mut self, line: &str) {
        self.line += 1;
        let line = lines::without_colours(line.trim_end_matches(['\r', '\n']));
        let Line { host, text, form } = Line::of(&line);
        if form == Form::AnsibleFailure {
            self.note(host, self.line, Cause::NoReport(quote(text)));
            // Without `-o`, Ansible's own JSON follows on lines that name no worker.
            self.streams.entry(None).or_default().is_damaged |= text.ends_with("=> {");
            if !text.contains(REPORT_START) {
                return;
            }
        }
        let key = host.map(str::to_owned);
        let mut stream = self.streams.remove(&key).unwrap_or_default();
        stream.is_from_ansible |= form != Form::Plain;
        self.continue_stream(&mut stream, Line { host, text, form });
        self.streams.insert(key, stream);
    }

    /// A pretty-printed object ends at the first brace that is no further in than the one that began it.
    fn continue_stream(&mut self, stream: &mut Stream, line: Line) {
        let Line { host, text, .. } = line;
        let indent = text.len() - text.trim_start().len();
        if let Some(mut object) = stream.open.take() {
            let is_outermost = |brace| indent <= object.indent && text[indent..].starts_with(brace);
            let (begins_another, ends) = (is_outermost('{') || text.contains(REPORT_START), is_outermost('}'));
            if begins_another {
                self.close(stream, host, object);
            } else if lines::could_be_json(text) {
                object.text.extend(["\n", text]);
                if ends {
                    stream.open = self.parse(stream, host, &object.text, object.line, indent);
                    // A list can begin its next object on this line. The same one cannot go on.
                    if stream.open.take_if(|open| open.text == object.text).is_some() {
                        self.note_damage(stream, host, object.line, Cause::CutShort);
                    }
                } else {
                    stream.open = Some(object);
                }
                return;
            } else {
                stream.open = Some(object);
                return self.read_words(stream, host, text);
            }
        }
        // pdsh joins the next worker's line to one that lacks its end, and the name in front is then the wrong one.
        let (words, json) = text.split_at(lines::object_start(text).unwrap_or(text.len()));
        let is_joined = line.form == Form::Plain && words.ends_with(": ");
        self.read_words(stream, host, words);
        stream.open = self.parse(stream, host.filter(|_| !is_joined), json, self.line, indent);
    }

    /// Takes each report in `text`, and returns the last object if that is unfinished.
    fn parse(
        &mut self,
        stream: &mut Stream,
        mut host: Option<&str>,
        mut text: &str,
        line: usize,
        indent: usize,
    ) -> Option<Object> {
        while let Some(start) = lines::object_start(text) {
            self.read_words(stream, host, &text[..start]);
            text = &text[start..];
            let mut reports = serde_json::Deserializer::from_str(text).into_iter::<Report>();
            let cause = match reports.next()? {
                Ok(report) if report.schema_version > SCHEMA_VERSION => Cause::Newer(report.schema_version.into()),
                Ok(report) => {
                    let (json, rest) = text.split_at(reports.byte_offset());
                    (self.take)(Found { report, json, label: host, file: &self.file, line });
                    (self.has_reports, stream.is_accounted_for, stream.is_damaged) = (true, true, false);
                    self.has_labels |= host.is_some() && !stream.is_from_ansible;
                    text = rest;
                    continue;
                }
                Err(error) if error.is_eof() && !text[1..].contains(REPORT_START) => {
                    return Some(Object { text: text.to_owned(), line, indent });
                }
                Err(error) => why_not_a_report(text, &error),
            };
            self.note_damage(stream, host, line, cause);
            // A line that was cut lacks its end, so another worker's report may follow on the same line.
            text = &text[1 + text[1..].find(REPORT_START)?..];
            host = None;
        }
        self.read_words(stream, host, text);
        None
    }

    fn close(&mut self, stream: &mut Stream, host: Option<&str>, object: Object) {
        if let Some(rest) = self.parse(stream, host, &object.text, object.line, object.indent) {
            self.note_damage(stream, host, rest.line, Cause::CutShort);
        }
    }

    /// Text outside any object: the brackets of a list, a banner, an error, or what is left of a report.
    fn read_words(&mut self, stream: &mut Stream, host: Option<&str>, text: &str) {
        let text = text.trim();
        if text.chars().all(|c| "[], \t\n".contains(c)) {
            if let Some(last) = text.rfind(['[', ']']) {
                stream.is_in_list = text[last..].starts_with('[');
            }
        } else if text.contains("\":") || text.ends_with("]}") {
            self.note_damage(stream, host, self.line, Cause::Piece);
        } else if lines::tells_of_failure(text) {
            stream.is_accounted_for = true;
            self.note(host.or(lines::failed_host(text)), self.line, Cause::NoReport(quote(text)));
        } else {
            stream.last_words = Some((self.line, quote(text)));
        }
    }

    fn note_damage(&mut self, stream: &mut Stream, host: Option<&str>, line: usize, cause: Cause) {
        let is_more_of_the_same = stream.is_damaged && matches!(cause, Cause::Piece);
        (stream.is_damaged, stream.is_accounted_for) = (true, true);
        if !is_more_of_the_same {
            self.note(host, line, cause);
        }
    }

    fn note(&mut self, host: Option<&str>, line: usize, cause: Cause) {
        self.unread.push(Unread { file: self.file.clone(), line: Some(line), host: host.map(quote), cause });
    }

    /// `interruption` is why the file was not read to its end.
    pub fn finish(mut self, interruption: Option<Cause>) -> Vec<Unread> {
        let mut last_words = None;
        for (host, mut stream) in std::mem::take(&mut self.streams) {
            let host = host.as_deref();
            if let Some(object) = stream.open.take() {
                self.close(&mut stream, host, object);
            }
            if stream.is_in_list && !stream.is_damaged {
                self.note_damage(&mut stream, host, self.line, Cause::ListCutShort);
            }
            let is_a_worker = stream.is_from_ansible || (host.is_some() && self.has_labels);
            match stream.last_words {
                Some((line, words)) if is_a_worker && !stream.is_accounted_for => {
                    self.note(host, line, Cause::NoReport(words));
                }
                words => last_words = last_words.max(words),
            }
        }
        let held_nothing = !self.has_reports && self.unread.is_empty();
        let emptiness = held_nothing.then(|| last_words.map_or(Cause::Empty, |(_, words)| Cause::NoReport(words)));
        // ssh and pdsh each have a line about a dead worker, and the first says why.
        let mut named = rustc_hash::FxHashSet::default();
        self.unread.retain(|it| it.host.clone().is_none_or(|host| named.insert(host)));
        self.unread.sort_by_key(|it| it.line);
        let whole = interruption.or(emptiness).map(|cause| Unread { file: self.file, line: None, host: None, cause });
        self.unread.into_iter().chain(whole).collect()
    }
}

fn why_not_a_report(text: &str, error: &serde_json::Error) -> Cause {
    #[derive(Deserialize)]
    struct Version {
        schema_version: Option<u64>,
    }
    // The version alone: a newer report may differ in any other way.
    let version = Version::deserialize(&mut serde_json::Deserializer::from_str(text));
    match version.map(|it| it.schema_version) {
        Ok(Some(newer)) if newer > SCHEMA_VERSION.into() => Cause::Newer(newer),
        Ok(None) => Cause::Piece,
        Err(error) if error.is_eof() => Cause::CutShort,
        Err(error) if error.is_syntax() => Cause::Damaged(quote(&error.to_string())),
        _ => Cause::NotAReport(quote(&error.to_string())),
    }
}

fn quote(text: &str) -> Text {
    Text::clipped(text, LONGEST_QUOTE)
}
