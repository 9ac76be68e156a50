//! The threads that scan, look closer and kill, so that nothing slow stands between a key and its frame.

use std::error::Error;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::Builder;
use std::time::{Duration, Instant};

use super::app::{Message, Work};
use crate::assessment::Container;
use crate::collect::proc_dir::ProcDir;
use crate::collect::process_detail;
use crate::collect::timed_reader::TimedReader;
use crate::ids::Identity;
use crate::kill::dump::Dump;
use crate::kill::plan::Plan;
use crate::kill::thread_dump;
use crate::kill::{self, Controls, Settings};
use crate::scan::impact::{Depth, Impact};
use crate::scan::owners::{Interest, Owners};
use crate::scan::{self, LivenessChecks, Scanner};

const REFRESH: Duration = Duration::from_secs(1);
const DETAIL_REFRESH: Duration = Duration::from_secs(5);

/// Empty for saved reports, where there is no host to work on.
pub struct Workers(Option<Host>);

struct Host {
    options: scan::Options,
    proc: Arc<ProcDir>,
    /// A kill makes scans of its own, and its record should have the names that the screen showed.
    owners: Owners,
    messages: Sender<Message>,
    subjects: Sender<Vec<Identity>>,
    inspections: Sender<(Vec<Container>, Depth)>,
    controls: Controls,
}

impl Workers {
    pub fn start(options: Option<scan::Options>, messages: Sender<Message>) -> Result<Workers, Box<dyn Error>> {
        let Some(options) = options else { return Ok(Workers(None)) };
        let owners = Owners::default();
        let scanner = Scanner::new(options.clone())?.with_owners(owners.clone());
        let (subjects, requests) = mpsc::channel();
        let (inspections, to_inspect) = mpsc::channel();
        let host = Host {
            proc: scanner.proc(),
            owners,
            options,
            messages: messages.clone(),
            subjects,
            inspections,
            controls: Controls::default(),
        };
        let (proc, timeout, details) = (scanner.proc(), host.options.timeout, messages.clone());
        let (impact, footprints) = (Impact::new(scanner.proc()), messages.clone());
        Builder::new().spawn(move || keep_inspecting(impact, timeout, &to_inspect, &footprints))?;
        Builder::new().spawn(move || keep_scanning(scanner, &messages))?;
        Builder::new().spawn(move || keep_looking(&proc, timeout, &requests, &details))?;
        Ok(Workers(Some(host)))
    }

    pub fn begin(&mut self, work: Work) {
        let Some(host) = &mut self.0 else { return };
        match work {
            Work::LookAt(subjects) => drop(host.subjects.send(subjects)),
            Work::Inspect(containers, depth) => drop(host.inspections.send((containers, depth))),
            Work::SkipGrace => host.controls.skip_grace.store(true, Relaxed),
            Work::Interrupt => host.controls.interrupt.store(true, Relaxed),
            Work::Kill { plan, grace, not_before } => {
                host.controls = Controls::default();
                let (options, owners, controls, messages) =
                    (host.options.clone(), host.owners.clone(), host.controls.clone(), host.messages.clone());
                host.once(
                    move || {
                        while Instant::now() < not_before && !controls.interrupt.load(Relaxed) {
                            std::thread::sleep(Duration::from_millis(50));
                        }
                        Message::Killed(carry_out(plan, grace, options, owners, &controls, &messages))
                    },
                    |error| Message::Killed(Err(error)),
                );
            }
            Work::DumpThreads(id, jvm) => {
                let proc = host.proc.clone();
                host.once(
                    move || Message::Dumped(thread_dump::take(&proc, &[(id, jvm)], &std::env::temp_dir()).remove(0)),
                    |error| Message::Dumped(Dump { pid: jvm.pid, error: Some(error.into()), ..Dump::default() }),
                );
            }
        }
    }
}

impl Host {
    fn once(&self, work: impl FnOnce() -> Message + Send + 'static, failure: impl FnOnce(String) -> Message) {
        let messages = self.messages.clone();
        // A send fails only when the UI has gone.
        if let Err(error) = Builder::new().spawn(move || drop(messages.send(work()))) {
            let _ = self.messages.send(failure(format!("cannot start a thread: {error}")));
        }
    }
}

fn carry_out(
    plan: Plan,
    grace: Duration,
    options: scan::Options,
    owners: Owners,
    controls: &Controls,
    messages: &Sender<Message>,
) -> Result<Plan, String> {
    let announce = |phase| drop(messages.send(Message::Killing(phase)));
    Scanner::new(scan::Options { checks: LivenessChecks::None, ..options })
        .map(|scanner| scanner.with_owners(owners))
        .and_then(|mut scanner| {
            kill::execute(plan, &mut scanner, &Settings { grace, thread_dumps: None }, controls, announce)
        })
        .map_err(|error| error.to_string())
}

fn keep_scanning(mut scanner: Scanner, messages: &Sender<Message>) {
    let mut report = scanner.scan_and_recheck();
    let mut began = Instant::now();
    loop {
        if let Ok(report) = &report {
            scanner.ask_about_owners(report, Interest::Everything);
        }
        if messages.send(Message::Scanned(report.map(Box::new).map_err(|error| error.to_string()))).is_err() {
            return;
        }
        // A slow scan still leaves the host half of the time.
        std::thread::sleep(REFRESH.saturating_sub(began.elapsed()).max(REFRESH / 2));
        began = Instant::now();
        report = scanner.scan_cached();
    }
}

fn keep_inspecting(
    mut impact: Impact,
    timeout: Duration,
    requests: &Receiver<(Vec<Container>, Depth)>,
    messages: &Sender<Message>,
) {
    for (containers, depth) in requests {
        let footprints = impact.inspect(&Vec::from_iter(&containers), depth, timeout);
        // A send fails only when the UI has gone, and then the requests end too.
        let _ = messages.send(Message::Inspected(footprints));
    }
}

fn keep_looking(
    proc: &Arc<ProcDir>,
    timeout: Duration,
    requests: &Receiver<Vec<Identity>>,
    messages: &Sender<Message>,
) {
    let mut timed = TimedReader::new(timeout);
    let mut subjects = Vec::new();
    loop {
        match requests.recv_timeout(DETAIL_REFRESH) {
            Ok(first) => subjects = requests.try_iter().last().unwrap_or(first),
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => return,
        }
        timed.restart(timeout);
        let details = process_detail::read(proc.clone(), &subjects, &timed);
        if messages.send(Message::Looked { subjects: subjects.clone(), details }).is_err() {
            return;
        }
    }
}
