//! Past leaks, as a list, in groups, or explained one by one.

use std::fmt::Write;

use jiff::Timestamp;
use rustc_hash::FxHashMap;
use serde::Serialize;
use textwrap::core::display_width;

use super::findings;
use crate::assessment::history::{EndedBy, Ending, History, KillResult, Leak, Sender};
use crate::assessment::{SignalSource, Status};
use crate::ids::Target;
use crate::text::{Text, human};

/// How many of the latest refusals, and of kills that ended no leak, are shown under the table.
const MOST_REMARKS: usize = 5;

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum, strum::Display)]
#[strum(serialize_all = "UPPERCASE")]
pub enum Grouping {
    Application,
    Name,
    User,
    Reason,
}

#[derive(Debug, PartialEq, Serialize)]
pub struct Group {
    /// `None` for the leaks of which it is unknown.
    pub key: Option<Text>,
    pub leaks: usize,
    /// How many are not known to have ended.
    pub open: usize,
    pub rss_bytes: u64,
    /// When the latest began.
    pub latest: Timestamp,
}

/// Those with the most leaks first.
pub fn groups(leaks: &[Leak], by: Grouping) -> Vec<Group> {
    let mut groups: FxHashMap<Option<Text>, Group> = FxHashMap::default();
    for leak in leaks {
        let key = match by {
            Grouping::Application => Some(leak.application_id.to_string().into()),
            Grouping::Name => leak.application_name.clone(),
            Grouping::User => leak.user.clone(),
            Grouping::Reason => leak.reason.map(|reason| reason.to_string().into()),
        };
        let group =
            groups.entry(key.clone()).or_insert(Group { key, leaks: 0, open: 0, rss_bytes: 0, latest: leak.began });
        group.leaks += 1;
        group.open += usize::from(leak.ended.is_none());
        group.rss_bytes = group.rss_bytes.saturating_add(leak.rss_bytes);
        group.latest = group.latest.max(leak.began);
    }
    let mut groups: Vec<Group> = groups.into_values().collect();
    groups.sort_by(|a, b| (b.leaks, b.rss_bytes, &a.key).cmp(&(a.leaks, a.rss_bytes, &b.key)));
    groups
}

pub fn group_table(groups: &[Group], by: Grouping) -> String {
    let rows = groups.iter().map(|group| {
        let (leaks, open) = (group.leaks.to_string(), group.open.to_string());
        [leaks, open, human::bytes(group.rss_bytes), group.latest.to_string(), or_dash(&group.key)]
    });
    table(["LEAKS", "OPEN", "MEM", "LATEST", &by.to_string()], rows.collect())
}

pub fn leak_table(leaks: &[Leak]) -> String {
    let rows = leaks.iter().map(|leak| {
        let name = leak.application_name.as_deref().map(|name| Text::clipped(name, 24));
        let ended = leak.ended.as_ref().map_or("not ended".to_owned(), |ended| ending(leak, ended));
        let (began, memory) = (leak.began.to_string(), human::bytes(leak.rss_bytes));
        [began, leak.id.to_string(), or_dash(&name), or_dash(&leak.user), or_dash(&leak.reason), memory, ended]
    });
    table(["BEGAN", "CONTAINER", "NAME", "USER", "REASON", "MEM", "END"], rows.collect())
}

/// The count, and what the table does not show.
pub fn footer(history: &History, watcher_up: bool) -> String {
    let mut lines = remarks(history);
    let open = history.leaks.iter().filter(|leak| leak.ended.is_none()).count();
    let counts =
        [(history.kills.len(), "kill"), (history.refusals.len(), "refusal")].map(|(n, it)| human::count(n, it));
    lines.push(format!("{}, {open} not ended; {}.", human::count(history.leaks.len(), "leak"), counts.join("; ")));
    if history.skipped_lines > 0 {
        let lines_skipped = human::count(history.skipped_lines, "line");
        lines.push(format!("Skipped {lines_skipped} of the store: damaged, or written by a later yreap."));
    }
    if !watcher_up {
        lines.push("`yreap watch` is not running, so only what `yreap kill` finds is being recorded.".to_owned());
    }
    lines.join("\n") + "\n"
}

/// What `explain` says of a target that has no processes any more. `None` if the history has nothing on it.
pub fn explain_gone(mut history: History, target: Target) -> Option<String> {
    history.narrow(Some(target), None);
    if history.is_empty() {
        return None;
    }
    let mut lines = Vec::new();
    for leak in &history.leaks {
        let reason = leak.reason.map(|reason| format!(" ({reason})")).unwrap_or_default();
        lines.push(format!("{} is gone. It was orphaned{reason} from {}.", leak.id, leak.began));
        let labelled = [("name", &leak.application_name), ("queue", &leak.queue), ("user", &leak.user)];
        let known = labelled.iter().filter_map(|(label, value)| Some(format!(", {label} {}", value.as_ref()?)));
        lines.push(format!("  {}{}", leak.application_id, known.collect::<String>()));
        let (pid, command, memory) = (or_dash(&leak.pid), or_dash(&leak.command), human::bytes(leak.rss_bytes));
        lines.push(format!("  It held {memory}. Its main process was pid {pid}, {command}."));
        // No signal is as old as the epoch, so the sentence always has the date.
        let signal = leak.killed_by.as_deref().map(|it| findings::breaking_signal(it, Timestamp::UNIX_EPOCH));
        lines.extend(signal.map(|sentence| format!("  {sentence}")));
        lines.push(match &leak.ended {
            Some(ended) => format!("  End: {}, at {}.", ending(leak, ended), ended.at),
            None => "  Its end has not been recorded.".to_owned(),
        });
    }
    lines.extend(remarks(&history));
    Some(lines.join("\n") + "\n")
}

fn remarks(history: &History) -> Vec<String> {
    let kills = history.kills.iter().filter(|kill| kill.status != Status::Orphaned || kill.result != KillResult::Ended);
    let mut remarks: Vec<String> = (kills.rev().take(MOST_REMARKS))
        .map(|it| format!("{}  Kill of {} ({}) by {}: {}.", it.at, it.id, it.status, who(&it.by), it.result))
        .collect();
    let refusals = history.refusals.iter().rev().take(MOST_REMARKS);
    remarks.extend(refusals.map(|it| format!("{}  Refused for {}: {}", it.at, who(&it.by), human::list(&it.reasons))));
    remarks.sort();
    remarks
}

fn ending(leak: &Leak, ended: &Ending) -> String {
    let (lasted, by) = (human::age(leak.began, ended.at), ended.by.as_deref().map_or("someone".to_owned(), who));
    match ended.how {
        EndedBy::Itself => format!("by itself after {lasted}"),
        EndedBy::Signal => format!("signal from {by} after {lasted}"),
        EndedBy::Yreap => format!("killed by {by} after {lasted}"),
        EndedBy::Reboot => "gone after a reboot".to_owned(),
        EndedBy::Unknown => format!("gone within {lasted}"),
    }
}

/// Such as `alice as root (kill, pts/3)`.
fn who(sender: &Sender) -> String {
    let account = sender.user.clone().or(sender.uid.map(|uid| format!("uid {uid}").into()));
    let person = match (sender.source, &sender.login_user, &account) {
        (SignalSource::Yarn, ..) => return "YARN".to_owned(),
        (SignalSource::OomKiller, ..) => return "the OOM killer".to_owned(),
        (_, Some(login), Some(account)) if login != account => format!("{login} as {account}"),
        (_, Some(name), _) | (_, _, Some(name)) => name.to_string(),
        (_, None, None) => return sender.command.as_deref().unwrap_or("an unknown process").to_owned(),
    };
    let details: Vec<&str> = sender.command.iter().chain(&sender.terminal).map(|text| &**text).collect();
    if details.is_empty() { person } else { format!("{person} ({})", details.join(", ")) }
}

fn or_dash(value: &Option<impl ToString>) -> String {
    value.as_ref().map_or("-".to_owned(), ToString::to_string)
}

fn table<const N: usize>(headings: [&str; N], mut rows: Vec<[String; N]>) -> String {
    if rows.is_empty() {
        return String::new();
    }
    rows.insert(0, headings.map(str::to_owned));
    let width = |cell: &str| if cell.is_ascii() { cell.len() } else { display_width(cell) };
    let widths: [usize; N] = std::array::from_fn(|at| rows.iter().map(|row| width(&row[at])).max().unwrap_or(0));
    let mut out = String::new();
    for row in &rows {
        for (cell, column) in row[..N - 1].iter().zip(widths) {
            out.push_str(cell);
            out.extend(std::iter::repeat_n(' ', column + 2 - width(cell)));
        }
        // Writing to a String cannot fail.
        let _ = writeln!(out, "{}", row[N - 1]);
    }
    out
}
