//! What is read only for a process that someone is looking at. None of it enters a report.

use std::sync::Arc;

use super::proc_dir::ProcDir;
use super::timed_reader::{Job, Resource, TimedReader};
use super::{shutdown, sockets};
use crate::facts::{ProcessDetail, ProcessDetails, command};
use crate::ids::Identity;
use crate::text::Text;

/// A screenful. A class path can take 100 KB, so each argument is cut too, and the main class still shows.
const LONGEST_COMMAND: usize = 8_000;
const LONGEST_ARGUMENT: usize = 1_000;
/// How many of a JVM's newest threads have their names read.
const MOST_THREADS: u32 = 128;

struct Subject(Identity);

impl Job for Subject {
    type Output = Option<ProcessDetail>;

    fn resource(&self) -> Resource {
        Resource::Process(self.0.pid)
    }
}

/// Leaves out any that has exited or cannot be read.
pub fn read(proc: Arc<ProcDir>, subjects: &[Identity], timed: &TimedReader) -> ProcessDetails {
    let results = timed.run(subjects.iter().copied().map(Subject).collect(), move |subject, buffer| {
        let (process, task) = proc.living(subject.0, buffer).ok()??;
        let masked =
            proc.with_arguments(task, buffer, |arguments| command::masked(arguments, || proc.executable_name(task)));
        let command_line = clipped(&masked.ok()?);
        let mut ports: Vec<u16> =
            sockets::listening(&proc, task).unwrap_or_default().iter().map(|address| address.port()).collect();
        ports.sort_unstable();
        ports.dedup();
        let in_shutdown = process.threads > 1
            && shutdown::read(&proc, task.pid, process.threads.saturating_sub(MOST_THREADS), buffer)
                .is_ok_and(|shutdown| shutdown.has_begun);
        Some(ProcessDetail { command_line, ports, in_shutdown })
    });
    subjects.iter().zip(results).filter_map(|(subject, detail)| Some((subject.pid, detail??))).collect()
}

fn clipped(masked: &str) -> Text {
    let words: Vec<String> =
        masked.split(' ').take(LONGEST_COMMAND).map(|word| Text::clipped(word, LONGEST_ARGUMENT).to_string()).collect();
    Text::clipped(&words.join(" "), LONGEST_COMMAND)
}
