//! Reading one log file from its end backwards, and later only what has been added to it.

use std::collections::BTreeMap;
use std::fs::{File, Metadata};
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::time::Instant;

use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};

use super::clock::Clock;
use super::lines::{self, Line};
use crate::facts::LogEntry;
use crate::ids::ContainerId;

const CONTEXT: u64 = lines::CONTEXT as u64;
const FIRST_STEP: u64 = 32 << 10;
const LARGEST_STEP: u64 = 1 << 20;
/// A launch with no relaunch or recovery has about eight.
const MOST_LINES: usize = 64;
/// The NodeManager logs a launch just before its first process starts, and a file's time is a little behind the clock.
pub const MARGIN: SignedDuration = SignedDuration::from_secs(2);

/// Each container, with the time at which its launch started.
pub type Launches = BTreeMap<ContainerId, Timestamp>;

#[derive(Clone, Copy)]
pub struct Limits {
    /// How far back from the end of this file to go.
    pub bytes: u64,
    pub deadline: Instant,
}

/// What has been read of one file.
#[derive(Default)]
pub struct Reader {
    /// A file that was emptied and has grown again starts differently.
    first_bytes: Vec<u8>,
    size: u64,
    modified: Timestamp,
    clock: Clock,
    searches: BTreeMap<ContainerId, Search>,
}

/// One container's lines, from `from` to the end of the file.
struct Search {
    launched: Timestamp,
    from: u64,
    reaches_launch: bool,
    lines: Vec<Line>,
}

impl Search {
    fn must_go_on(&self) -> bool {
        !self.reaches_launch && self.from > 0
    }
}

pub struct Source<'a> {
    pub file: &'a File,
    pub metadata: &'a Metadata,
    pub zone: Option<&'a TimeZone>,
    pub buffer: &'a mut Vec<u8>,
}

impl Source<'_> {
    fn read(&mut self, range: Range<u64>) -> io::Result<&[u8]> {
        let length = (range.end.min(self.metadata.len()).saturating_sub(range.start)) as usize;
        self.buffer.resize(length.max(self.buffer.len()), 0);
        self.file.read_exact_at(&mut self.buffer[..length], range.start)?;
        Ok(&self.buffer[..length])
    }

    /// The wanted lines that start in `range`, and the text that was read for them.
    fn lines(&mut self, range: Range<u64>, is_wanted: impl Fn(ContainerId) -> bool) -> io::Result<(Vec<Line>, &[u8])> {
        let start = range.start.saturating_sub(CONTEXT);
        let text = self.read(start..range.end + CONTEXT)?;
        // What is left of a line that began earlier would look like the rest of a long message.
        let cut = if start == 0 { 0 } else { memchr::memchr(b'\n', text).map_or(text.len(), |end| end + 1) };
        let mut found = lines::parse(&text[cut..], is_wanted);
        found.iter_mut().for_each(|line| line.offset += start + cut as u64);
        found.retain(|line| range.contains(&line.offset));
        Ok((found, &text[cut..]))
    }

    fn clock(&mut self, modified: Timestamp) -> io::Result<Clock> {
        let (size, zone) = (self.metadata.len(), self.zone);
        // The message that a NodeManager starts with holds its class path, which can be very long.
        for tail in [CONTEXT, LARGEST_STEP] {
            if let Some(last_line) = lines::times(self.read(size.saturating_sub(tail)..size)?).last() {
                return Ok(Clock::checked(zone, last_line, modified));
            }
        }
        Err(io::Error::other("it is not in Hadoop's stock layout"))
    }
}

impl Reader {
    /// After an error, this reader must not be used again.
    pub fn update(&mut self, mut source: Source, launches: &Launches, limits: Limits) -> io::Result<()> {
        self.searches.retain(|id, search| launches.get(id) == Some(&search.launched));
        self.follow(&mut source)?;
        for (&id, &launched) in launches {
            let fresh = Search { launched, from: self.size, reaches_launch: false, lines: Vec::new() };
            self.searches.entry(id).or_insert(fresh);
        }
        self.go_back(&mut source, limits)
    }

    /// Catches up with the end of the file.
    fn follow(&mut self, source: &mut Source) -> io::Result<()> {
        let size = source.metadata.len();
        let modified = Timestamp::try_from(source.metadata.modified()?).map_err(io::Error::other)?;
        if (size, modified) == (self.size, self.modified) {
            return Ok(());
        }
        let first_bytes = source.read(0..64)?.to_vec();
        let has_only_grown = size > self.size && first_bytes.starts_with(&self.first_bytes);
        if !has_only_grown || size - self.size > LARGEST_STEP {
            self.searches.clear();
        }
        // The last lines were judged without what now follows them.
        let again_from = self.size.saturating_sub(CONTEXT);
        let clock = if size == 0 { Clock::default() } else { source.clock(modified)? };
        (self.first_bytes, self.size, self.modified, self.clock) = (first_bytes, size, modified, clock);
        if self.searches.is_empty() {
            return Ok(());
        }
        let (added, _) = source.lines(again_from..size, |id| self.searches.contains_key(&id))?;
        for (id, search) in &mut self.searches {
            search.lines.retain(|line| line.offset < again_from);
            search.lines.extend(added.iter().filter(|line| line.id == *id && line.offset >= search.from).cloned());
            keep_newest(&mut search.lines);
        }
        Ok(())
    }

    fn go_back(&mut self, source: &mut Source, limits: Limits) -> io::Result<()> {
        let floor = self.size.saturating_sub(limits.bytes);
        let mut step = FIRST_STEP;
        while let Some(end) = self.searches.values().filter(|it| it.must_go_on()).map(|it| it.from).max() {
            if end <= floor || Instant::now() > limits.deadline {
                break;
            }
            let start = end.saturating_sub(step).max(floor);
            let needs_it = |search: &Search| search.must_go_on() && search.from > start;
            let (older, text) = source.lines(start..end, |id| self.searches.get(&id).is_some_and(needs_it))?;
            // The latest of many lines, so that a forged one with an old time does not end the search.
            let sample = if start == 0 { 1 } else { 32 };
            let reached = lines::times(text).take(sample).max().map(|time| self.clock.latest(time));
            for (id, search) in self.searches.iter_mut().filter(|(_, search)| needs_it(search)) {
                let own = older.iter().filter(|line| line.id == *id && line.offset < search.from);
                search.lines.splice(..0, own.cloned());
                search.from = start;
                search.reaches_launch = reached.is_some_and(|reached| reached < search.launched - MARGIN);
                keep_newest(&mut search.lines);
            }
            step = LARGEST_STEP.min(2 * step);
        }
        Ok(())
    }

    pub fn reaches_launch(&self, id: ContainerId) -> bool {
        self.searches.get(&id).is_some_and(|search| search.reaches_launch)
    }

    /// The whole file was read, and the launch is older than all of it.
    pub fn needs_older_file(&self, id: ContainerId) -> bool {
        self.searches.get(&id).is_some_and(|search| search.from == 0 && !search.reaches_launch)
    }

    /// Oldest first, without those that are from before the launch, or dated after they were written.
    pub fn entries(&self, id: ContainerId, now: Timestamp) -> Vec<LogEntry> {
        let Some(search) = self.searches.get(&id) else { return Vec::new() };
        let (first, last) = (search.launched - MARGIN, self.modified.min(now) + MARGIN);
        let is_possible =
            |line: &&Line| self.clock.latest(line.time) >= first && self.clock.earliest(line.time) <= last;
        let entry = |line: &Line| LogEntry {
            at: self.clock.exact(line.time),
            event: line.event.clone(),
            line: line.text.clone(),
        };
        search.lines.iter().filter(is_possible).map(entry).collect()
    }
}

fn keep_newest(lines: &mut Vec<Line>) {
    lines.drain(..lines.len().saturating_sub(MOST_LINES));
}
