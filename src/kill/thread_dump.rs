//! A JVM's thread dump with no JDK: SIGQUIT makes it print one to its own standard output.

use std::fs::File;
use std::io::{self, Write};
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustix::fs::{Mode, OFlags};
use rustix::process::Signal;

use super::dump::Dump;
use super::signal;
use super::system_log::SystemLog;
use crate::collect::proc_dir::{ProcDir, Task, signal_bit};
use crate::collect::timed_reader::{Job, Resource, TimedReader};
use crate::ids::{ContainerId, Identity, Pid};
use crate::text::Text;

/// For all JVMs together. One that cannot reach a safepoint prints nothing.
const TIME_LIMIT: Duration = Duration::from_secs(5);
const LARGEST_DUMP: u64 = 16 << 20;
const BEGINNING: &str = "Full thread dump";
const END: &str = "JNI global ref";

/// One for each JVM, saved in `folder`.
pub fn take(proc: &Arc<ProcDir>, jvms: &[(ContainerId, Identity)], folder: &Path) -> Vec<Dump> {
    // The output is on a disk of the job's choosing, which may be stalled.
    let timed = TimedReader::new(4 * TIME_LIMIT);
    let reader = proc.clone();
    let outputs = timed
        .run(jvms.iter().map(|&(_, jvm)| Jvm(jvm)).collect(), move |jvm, buffer| Output::of(&reader, jvm.0, buffer));
    let mut audit = SystemLog::open();
    let ask = |(&(id, jvm), output): (&(ContainerId, Identity), Option<io::Result<Output>>)| {
        let output = output.ok_or_else(stalled)??;
        audit.thread_dump(id, jvm.pid);
        signal::to_process(proc, output.jvm, Signal::QUIT)?;
        Ok(output)
    };
    let outputs: Vec<io::Result<Output>> = jvms.iter().zip(outputs).map(ask).collect();
    let deadline = Instant::now() + TIME_LIMIT;

    let collect = |(&(id, jvm), output): (&(ContainerId, Identity), io::Result<Output>)| {
        let saved = output
            .and_then(|output| output.wait(deadline, &timed))
            .and_then(|text| Ok((save(&text, id, jvm.pid, folder)?, text)));
        match saved {
            Ok((path, text)) => Dump {
                pid: jvm.pid,
                file: Some((*path.to_string_lossy()).into()),
                blocked_at: hook(&text).and_then(|hook| blocked_at(&text[hook])),
                error: None,
                lines: text.lines().map(|line| line.replace('\t', "  ").into()).collect(),
                hook_line: hook(&text).map(|hook| text[..hook.start].matches('\n').count()),
            },
            Err(error) => Dump { pid: jvm.pid, error: Some(error.to_string().into()), ..Dump::default() },
        }
    };
    jvms.iter().zip(outputs).map(collect).collect()
}

struct Jvm(Identity);

impl Job for Jvm {
    type Output = io::Result<Output>;

    fn resource(&self) -> Resource {
        Resource::Process(self.0.pid)
    }
}

#[derive(Clone)]
struct Output {
    jvm: Identity,
    link: PathBuf,
    length_before: u64,
}

impl Job for Output {
    type Output = io::Result<String>;

    fn resource(&self) -> Resource {
        Resource::Process(self.jvm.pid)
    }
}

impl Output {
    fn of(proc: &ProcDir, jvm: Identity, buffer: &mut Vec<u8>) -> io::Result<Output> {
        let (_, task): (_, Task) = proc.living(jvm, buffer)?.ok_or_else(|| io::Error::other("it has exited"))?;
        if proc.stat(task, buffer)?.sigcatch & signal_bit(Signal::QUIT) == 0 {
            return Err(io::Error::other("it does not handle SIGQUIT (as with -Xrs), which would end it"));
        }
        let link = proc.path_of(task, "fd/1");
        Ok(Output { jvm, length_before: open_regular(&link)?.metadata()?.len(), link })
    }

    fn wait(self, deadline: Instant, timed: &TimedReader) -> io::Result<String> {
        loop {
            let text =
                timed.run(vec![self.clone()], |output, _| output.new_text()).pop().flatten().ok_or_else(stalled)??;
            let dump = text.find(BEGINNING).map(|start| &text[start..]);
            match dump {
                Some(dump) if dump.contains(END) || Instant::now() > deadline => return Ok(dump.to_owned()),
                None if Instant::now() > deadline => return Err(io::Error::other("it printed none in time")),
                _ => std::thread::sleep(Duration::from_millis(50)),
            }
        }
    }

    fn new_text(&self) -> io::Result<String> {
        let file = open_regular(&self.link)?;
        let length = file.metadata()?.len();
        // A log that was truncated under the JVM grows by a hole first.
        let start = self.length_before.max(length.saturating_sub(LARGEST_DUMP)).min(length);
        let mut bytes = vec![0; (length - start) as usize];
        file.read_exact_at(&mut bytes, start)?;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }
}

fn stalled() -> io::Error {
    io::Error::other("its standard output does not respond")
}

/// Looks before it opens: opening a device or a FIFO has effects, and the JVM can swap its output at any moment.
fn open_regular(link: &Path) -> io::Result<File> {
    let handle = File::from(rustix::fs::open(link, OFlags::PATH | OFlags::CLOEXEC, Mode::empty())?);
    if !handle.metadata()?.is_file() {
        return Err(io::Error::other("its standard output is not a regular file"));
    }
    File::open(format!("/proc/self/fd/{}", handle.as_raw_fd()))
}

/// Mode 0600 and a new name: thread names and log lines can hold secrets, and the folder may be shared.
fn save(dump: &str, id: ContainerId, pid: Pid, folder: &Path) -> io::Result<PathBuf> {
    let mut file = tempfile::Builder::new().prefix(&format!("{id}-{pid}-")).suffix(".txt").tempfile_in(folder)?;
    let safe =
        |line: &str| line.split('\t').map(|part| Text::from(part).to_string()).collect::<Vec<_>>().join("\t") + "\n";
    file.as_file_mut().write_all(dump.lines().map(safe).collect::<String>().as_bytes())?;
    Ok(file.keep()?.1)
}

/// Where the dump has the thread that runs a shutdown hook.
fn hook(dump: &str) -> Option<Range<usize>> {
    dump.find("ApplicationShutdownHooks.runHooks")?;
    let starts: Vec<usize> = dump.match_indices("\n\"").map(|(at, _)| at + 1).chain([dump.len()]).collect();
    let threads = || starts.windows(2).map(|pair| pair[0]..pair[1]).filter(|it| dump[it.clone()].contains("\tat "));
    let head = |thread: &Range<usize>| dump[thread.clone()].lines().next().unwrap_or_default();
    // Hadoop runs its hooks on a thread of its own. A plain hook is usually an unnamed thread that is no daemon.
    let is_plain_hook =
        |thread: &Range<usize>| head(thread).starts_with("\"Thread-") && !head(thread).contains(" daemon ");
    threads().find(|thread| head(thread).starts_with("\"shutdown-hook-")).or_else(|| threads().find(is_plain_hook))
}

/// The innermost frame of the hook that is not the JDK's own, and the call that it is waiting in.
fn blocked_at(hook: &str) -> Option<Text> {
    let mut frames = hook.lines().filter_map(|line| line.strip_prefix("\tat "));
    let top = frames.next()?;
    let is_own = |frame: &&str| !["java.", "jdk.", "sun."].iter().any(|package| frame.starts_with(package));
    let text = match frames.find(is_own) {
        Some(own) if !is_own(&top) => format!("{own}, in {}", top.split('(').next().unwrap_or(top)),
        _ => top.to_owned(),
    };
    Some(Text::clipped(&text, 300))
}
