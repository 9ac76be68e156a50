//! The lines of a NodeManager's log in Hadoop's stock layout, `%d{ISO8601} %p %c: %m%n`.

use jiff::SignedDuration;
use jiff::civil::DateTime;

use crate::facts::LogEvent;
use crate::ids::ContainerId;
use crate::text::Text;

/// How much text on each side of a line is needed to judge it. The log quotes 4 KiB of a failed job's error file.
pub const CONTEXT: usize = 8 << 10;
/// A thread takes the time before it waits for its turn to write, so true lines can be a little out of order.
const DISORDER: SignedDuration = SignedDuration::from_secs(1);
const TIME_SHAPE: &[u8; 24] = b"0000-00-00 00:00:00,000 ";
const PACKAGE: &[u8] = b"org.apache.hadoop.yarn.server.nodemanager.";

#[derive(Clone, Debug)]
pub struct Line {
    /// Where it starts in the text.
    pub offset: u64,
    pub id: ContainerId,
    pub time: DateTime,
    pub event: LogEvent,
    pub text: Text,
}

/// The first line of a message.
#[derive(Clone, Copy)]
struct Header<'a> {
    /// Comparing two of these as bytes compares the times.
    time: &'a [u8],
    logger: &'a [u8],
    message: &'a [u8],
}

/// The lines about the wanted containers, without those that can be recognized as forged.
///
/// The NodeManager quotes a failed job's output inside one of its own messages, line breaks and all. A line is taken to
/// be such a quotation when:
/// - it follows a message of several lines and is older than that message, as the job wrote it first;
/// - more of a message follows it, or follows the known lines after it, since no true line of these shapes has a second;
/// - its time does not lie between those of the NodeManager's lines around it.
pub fn parse(text: &[u8], is_wanted: impl Fn(ContainerId) -> bool) -> Vec<Line> {
    let mut found: Vec<Line> = Vec::new();
    // How many of `found` came before the present unbroken run of known lines.
    let mut before_run = 0;
    let mut previous: Option<Header> = None;
    let mut previous_was_found = false;
    let mut last_continuation = None;
    for (offset, line) in whole_lines(text) {
        let Some(header) = Header::parse(line) else {
            found.truncate(before_run);
            (last_continuation, previous_was_found) = (Some(offset), false);
            continue;
        };
        let Some(class) = header.node_manager_class() else {
            before_run = found.len();
            continue;
        };
        let follows_long_message = last_continuation.is_some_and(|at| offset - at <= CONTEXT);
        let is_older = previous.is_some_and(|previous| header.time < previous.time);
        if follows_long_message && is_older {
            continue;
        }
        // Either of the two may be the false one, so neither is believed.
        let is_out_of_order = is_older && previous.is_some_and(|previous| header.is_far_before(previous));
        if is_out_of_order && previous_was_found {
            found.pop();
            before_run = before_run.min(found.len());
        }
        (previous, previous_was_found, last_continuation) = (Some(header), false, None);

        let Some((id, event, message)) = known_message(class, header.message) else {
            before_run = found.len();
            continue;
        };
        if is_out_of_order || !is_wanted(id) {
            continue;
        }
        if let Some(time) = header.local_time() {
            let text = format!("{} {message}", String::from_utf8_lossy(header.time)).into();
            found.push(Line { offset: offset as u64, id, time, event, text });
            previous_was_found = true;
        }
    }
    found
}

/// The time of each message in the text.
pub fn times(text: &[u8]) -> impl Iterator<Item = DateTime> {
    whole_lines(text).filter_map(|(_, line)| Header::parse(line)?.local_time())
}

/// With their offsets. A last line that has no end is still being written.
fn whole_lines(text: &[u8]) -> impl Iterator<Item = (usize, &[u8])> {
    let mut next = 0;
    memchr::memchr_iter(b'\n', text).map(move |end| {
        let start = std::mem::replace(&mut next, end + 1);
        (start, &text[start..end])
    })
}

impl<'a> Header<'a> {
    fn parse(line: &'a [u8]) -> Option<Header<'a>> {
        let (time, rest) = line.split_at_checked(TIME_SHAPE.len())?;
        let fits = |(&byte, &shape): (&u8, &u8)| if shape == b'0' { byte.is_ascii_digit() } else { byte == shape };
        if !time.iter().zip(TIME_SHAPE).all(fits) {
            return None;
        }
        let levels: [&[u8]; 6] = [b"INFO ", b"WARN ", b"ERROR ", b"DEBUG ", b"TRACE ", b"FATAL "];
        let rest = levels.into_iter().find_map(|level| rest.strip_prefix(level))?;
        let space = memchr::memchr(b' ', rest)?;
        let logger = rest[..space].strip_suffix(b":")?;
        Some(Header { time: time.trim_ascii_end(), logger, message: &rest[space + 1..] })
    }

    /// The logger's last part, if it is one of the NodeManager's own.
    fn node_manager_class(&self) -> Option<&'a [u8]> {
        let name = self.logger.strip_prefix(PACKAGE)?;
        Some(&name[memchr::memrchr(b'.', name).map_or(0, |dot| dot + 1)..])
    }

    fn local_time(&self) -> Option<DateTime> {
        str::from_utf8(self.time).ok()?.parse().ok()
    }

    fn is_far_before(&self, other: Header) -> bool {
        match (self.local_time(), other.local_time()) {
            (Some(own), Some(other)) => other.duration_since(own) > DISORDER,
            _ => true,
        }
    }
}

/// The whole message must fit, so that what is quoted from it can hold no secret.
///
/// `ContainerExecutor` is left out on purpose: it logs each line of a job's output as a message of its own.
fn known_message<'a>(class: &[u8], message: &'a [u8]) -> Option<(ContainerId, LogEvent, &'a str)> {
    const LONGEST: usize = 250;
    let text = || str::from_utf8(message).ok().filter(|text| text.len() <= LONGEST);
    let (id, event) = match class {
        // Before Hadoop 2.7, the class logs under the name of its interface.
        b"ContainerImpl" | b"Container" => {
            let [id, from, to] = fields(text()?, ["Container ", " transitioned from ", " to "], "")?;
            (id, LogEvent::Transition { from: state(from)?.into(), to: state(to)?.into() })
        }
        b"DefaultContainerExecutor" | b"LinuxContainerExecutor" => {
            let [id, code] = fields(text()?, ["Exit code from container ", " is : "], "")?;
            (id, LogEvent::ExitCode(code.parse().ok()?))
        }
        b"ContainerLaunch" => {
            let [id, wait] = fields(text()?, ["Could not get pid for ", ". Waited for "], " ms.")?;
            wait.parse::<u64>().ok()?;
            (id, LogEvent::KillMissed)
        }
        b"ContainerManagerImpl" => {
            let [id, stored, code] = fields(text()?, ["Recovering ", " in state ", " with exit code "], "")?;
            state(stored).zip(code.parse::<i32>().ok())?;
            (id, LogEvent::Recovering)
        }
        b"RecoveredContainerLaunch" => {
            let [id] = fields(text()?, ["Unable to locate pid file for container "], "")?;
            (id, LogEvent::NoPidFileOnRecovery)
        }
        _ => return None,
    };
    Some((id.parse().ok()?, event, text()?))
}

/// The word that follows each of the `fixed` parts, if the message is those and the `ending` and nothing else.
fn fields<'a, const N: usize>(message: &'a str, fixed: [&str; N], ending: &str) -> Option<[&'a str; N]> {
    let (mut words, mut rest) = ([""; N], message);
    for (word, fixed) in words.iter_mut().zip(fixed) {
        rest = rest.strip_prefix(fixed)?;
        (*word, rest) = rest.split_at(rest.find([' ', '.']).unwrap_or(rest.len()));
    }
    (rest == ending).then_some(words)
}

fn state(word: &str) -> Option<&str> {
    let is_state = (1..=40).contains(&word.len()) && word.bytes().all(|byte| matches!(byte, b'A'..=b'Z' | b'_'));
    is_state.then_some(word)
}
