//! The history: one JSON line for each event. Lines are only added, until the oldest must make room.

use std::io::{self, Write};
use std::os::unix::fs::FileExt;

use rustc_hash::FxHashMap;
use rustix::fs::OFlags;
use serde::{Deserialize, Serialize};

use super::{Store, VERSION, about};
use crate::assessment::history::{EndedBy, Ending, History, Kill, KillResult, Leak, LeakKey, Refusal};

pub const FILE: &str = "history.jsonl";
/// About as much as can be read and shown in the time of one report.
pub const LARGEST: usize = 2 << 20;
/// What is kept when it is full. The rest is room for the next lines, so that it is seldom rewritten.
const KEPT: usize = LARGEST / 4 * 3;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    Leak(Leak),
    Ending { leak: LeakKey, ended: Ending },
    Kill(Kill),
    Refusal(Refusal),
}

#[derive(Serialize, Deserialize)]
struct Line<E> {
    version: u32,
    event: E,
}

impl Store {
    /// The caller holds the ledger's lock. All of the events are added, or none.
    pub fn append(&self, events: &[Event]) -> io::Result<()> {
        let mut file = self.file(FILE, OFlags::RDWR | OFlags::CREATE | OFlags::APPEND)?;
        let size = file.metadata()?.len();
        let mut last = [b'\n'];
        file.read_at(&mut last, size.saturating_sub(1))?;
        // A writer that was killed can have left half a line, which must not spoil the next.
        let mut lines = if last == [b'\n'] { Vec::new() } else { vec![b'\n'] };
        for event in events {
            serde_json::to_writer(&mut lines, &Line { version: VERSION, event })?;
            lines.push(b'\n');
        }
        if size as usize + lines.len() > LARGEST {
            let all = [self.read(FILE)?.unwrap_or_default(), lines].concat();
            return self.replace(FILE, newest_lines(&all), true);
        }
        file.write_all(&lines).and_then(|()| file.sync_data()).map_err(|error| {
            let _ = file.set_len(size);
            about(FILE, error)
        })
    }

    pub fn history(&self) -> io::Result<History> {
        Ok(parse(&self.read(FILE)?.unwrap_or_default()))
    }
}

fn newest_lines(all: &[u8]) -> &[u8] {
    let tail = &all[all.len().saturating_sub(KEPT)..];
    memchr::memchr(b'\n', tail).map_or(&[], |end| &tail[end + 1..])
}

pub fn parse(bytes: &[u8]) -> History {
    let mut history = History::default();
    let mut positions: FxHashMap<LeakKey, usize> = FxHashMap::default();
    for line in String::from_utf8_lossy(bytes).lines().filter(|line| !line.trim().is_empty()) {
        let Ok(Line { version: VERSION, event }) = serde_json::from_str(line) else {
            history.skipped_lines += 1;
            continue;
        };
        match event {
            // A writer that was killed before it could save the ledger writes the same leak again.
            Event::Leak(leak) => {
                positions.entry(leak.key.clone()).or_insert_with(|| {
                    history.leaks.push(leak);
                    history.leaks.len() - 1
                });
            }
            Event::Ending { leak, ended } => {
                let Some(&position) = positions.get(&leak) else { continue };
                let known = &mut history.leaks[position].ended;
                if known.as_ref().is_none_or(|known| known.how == EndedBy::Unknown) {
                    *known = Some(ended);
                }
            }
            // The watcher can see the same end first, and knows less about it.
            Event::Kill(kill) => {
                let position = kill.leak.as_ref().and_then(|leak| positions.get(leak));
                if let (Some(&position), KillResult::Ended) = (position, kill.result) {
                    let by = Some(Box::new(kill.by.clone()));
                    history.leaks[position].ended = Some(Ending { at: kill.at, how: EndedBy::Yreap, by });
                }
                history.kills.push(kill);
            }
            Event::Refusal(refusal) => history.refusals.push(refusal),
        }
    }
    history
}
