//! `yreap history`.

use std::io::ErrorKind;

use jiff::Timestamp;
use serde::Serialize;

use super::{Outcome, console};
use crate::assessment::history::History;
use crate::cli::{Cli, HistoryArgs};
use crate::exit::Exit;
use crate::record::Source;
use crate::render::history::{self, Group};
use crate::text::Text;

#[derive(Serialize)]
struct Document<'a> {
    host: Text,
    watcher_up: bool,
    #[serde(flatten)]
    history: &'a History,
    /// Only with `--by`.
    groups: Option<&'a [Group]>,
}

pub fn run(cli: &Cli, arguments: &HistoryArgs) -> Outcome {
    let (source, now) = (Source::new(&cli.state_dir()), Timestamp::now());
    let mut history = source.history().map_err(|error| {
        let needs_root = error.kind() == ErrorKind::PermissionDenied && !rustix::process::geteuid().is_root();
        let advice = if needs_root { "; run as root" } else { "" };
        format!("cannot read the history in {error}{advice}")
    })?;
    history.narrow(arguments.target, arguments.since.map(|since| now - since));
    let groups = arguments.by.map(|by| history::groups(&history.leaks, by));
    let watcher_up = source.is_watcher_up().unwrap_or(false);

    if arguments.json {
        let host = (*rustix::system::uname().nodename().to_string_lossy()).into();
        let document = Document { host, watcher_up, history: &history, groups: groups.as_deref() };
        console::print(&console::json(&document, true)?)?;
    } else {
        console::print(&match arguments.by.zip(groups) {
            Some((by, groups)) => history::group_table(&groups, by),
            None => history::leak_table(&history.leaks),
        })?;
        console::print(&history::footer(&history, watcher_up))?;
    }
    Ok(Exit::success_if(arguments.target.is_none() || !history.is_empty()))
}
