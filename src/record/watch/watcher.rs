//! The watcher's loop.

use std::error::Error;
use std::mem::take;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{self, Receiver, Sender, SyncSender, TryRecvError, TrySendError};
use std::thread::{Builder, sleep};
use std::time::Duration;

use super::event::{Event, Timed};
use super::kernel::Kernel;
use super::probe::Probe;
use super::saving::{SETTLING, Urgency};
use super::schedule::{Schedule, Wanted};
use super::signals::Signals;
use super::table::Table;
use super::workers::{LineageWriter, Log, Request, ScanKind, ScanWorker, Scanned};
use crate::facts::recorded::Lineage;
use crate::record::boot::{self, Boot};
use crate::record::store::about;
use crate::record::store::presence::HEARTBEAT;
use crate::scan::{self, Scanner};
use crate::text::human;

/// The longest that records wait to be read.
const ROUND: Duration = Duration::from_millis(150);
/// Where nothing wakes the watcher for a launch, it has to look this often to catch a short container's wrapper.
const SHORT_ROUND: Duration = Duration::from_millis(20);
/// However often it is woken, the watcher rests this long between two rounds.
const SHORTEST_ROUND: Duration = Duration::from_millis(2);
const SAVE_AT_LEISURE: Duration = Duration::from_secs(3);

pub struct Settings {
    pub folder: PathBuf,
    /// Between two scans when nothing suggests trouble.
    pub interval: Duration,
    pub scan: scan::Options,
    pub log: Log,
}

struct Watcher {
    /// `None` where the kernel refuses its records.
    kernel: Option<Kernel>,
    in_host_namespace: bool,
    table: Table,
    signals: Signals,
    schedule: Schedule,
    requests: Sender<Request>,
    answers: Receiver<Option<Scanned>>,
    lineages: SyncSender<Option<Lineage>>,
    is_scanning: bool,
    /// The table has processes of unknown descent that a survey could place.
    wants_survey: bool,
    /// A quick scan leaves undated suspects undecided.
    second_look: Option<Duration>,
    is_ready: bool,
    saved: Duration,
    /// The writer was still busy at the last save.
    must_save_again: bool,
    checked: Duration,
    reported_drops: u64,
    log: Log,
}

/// Returns once `stop` is set.
pub fn run(Settings { folder, interval, scan, log }: Settings, stop: &AtomicBool) -> Result<(), Box<dyn Error>> {
    let (boot, now) = (Boot::current()?, boot::uptime());
    let (writer, earlier) = LineageWriter::open(&folder, &boot).map_err(|error| about(folder.display(), error))?;
    let scans = ScanWorker { scanner: Scanner::new(scan)?, probe: Probe::open()?, folder, log };
    let ((requests, to_do), (done, answers)) = (mpsc::channel(), mpsc::channel());
    let (lineages, to_write) = mpsc::sync_channel(1);
    Builder::new().spawn(move || scans.serve(&to_do, &done))?;
    let writing = Builder::new().spawn(move || writer.serve(&to_write, log))?;

    let mut watcher = Watcher {
        kernel: None,
        in_host_namespace: boot.is_host_namespace(),
        table: Table::new(Probe::open()?),
        signals: Signals::new(boot.is_host_namespace()),
        schedule: Schedule::new(interval, now),
        requests,
        answers,
        lineages,
        is_scanning: false,
        wants_survey: true,
        second_look: None,
        is_ready: false,
        saved: now,
        must_save_again: false,
        checked: now,
        reported_drops: 0,
        log,
    };
    watcher.open_kernel(interval);
    watcher.signals.to_node_managers = watcher.table.restore(earlier);
    watcher.begin_scan()?;
    while !stop.load(Relaxed) {
        watcher.round(interval)?;
    }
    watcher.follow();
    watcher.lineages.send(Some(watcher.table.take_lineage(&watcher.signals.to_node_managers)))?;
    drop(watcher);
    writing.join().map_err(|_| "the thread that writes the store failed".into())
}

impl Watcher {
    fn open_kernel(&mut self, interval: Duration) {
        self.kernel = None;
        match Kernel::open(self.in_host_namespace) {
            Ok(kernel) => {
                if let Some(error) = &kernel.no_signals {
                    (self.log)(&format!("cannot trace signals ({error}), so who kills a container is not recorded"));
                }
                self.kernel = Some(kernel);
            }
            Err(error) => (self.log)(&format!(
                "the kernel refuses its records of forks ({error}), so lineage and signals are not recorded; \
                 going on with a scan every {}",
                human::seconds(interval)
            )),
        }
        // After the records have begun, so that no process falls between the two.
        self.table.list_again();
        self.wants_survey = true;
    }

    fn round(&mut self, interval: Duration) -> Result<(), Box<dyn Error>> {
        let began = boot::uptime();
        self.follow();
        let has_unread_founders = self.table.read_founders_again();
        self.report_endings()?;
        let has_scanned = self.take_answer()?;

        let now = boot::uptime();
        let looks = self.table.unsettled_launches().filter_map(|family| family.look);
        let is_look_due = looks.map(|look| look.due).chain(self.second_look).any(|due| due <= now);
        let wanted = Wanted {
            for_trouble: is_look_due || self.wants_survey || self.table.has_lost_node_manager,
            for_new_node_manager: self.table.may_have_new_node_manager,
        };
        if !self.is_scanning && self.schedule.begin(now, wanted) {
            self.begin_scan()?;
        }
        let must_save = self.signals.has_unsaved || has_scanned || self.must_save_again;
        let urgency = if must_save { Urgency::Now } else { self.table.urgency(now) };
        if urgency == Urgency::Now || (urgency > Urgency::None && now >= self.saved + SAVE_AT_LEISURE) {
            self.save(now)?;
        }
        if now >= self.checked + HEARTBEAT {
            self.check_up(now, interval);
        }

        let is_hurried = urgency == Urgency::Settling || self.is_scanning;
        match &self.kernel {
            None => sleep(ROUND),
            Some(_) if has_unread_founders => {}
            Some(kernel) if !kernel.wakes_on_launch => kernel.wait(SHORT_ROUND),
            Some(kernel) => kernel.wait(if is_hurried { SETTLING } else { ROUND }),
        }
        sleep((began + SHORTEST_ROUND).saturating_sub(boot::uptime()));
        Ok(())
    }

    fn follow(&mut self) {
        for Timed { at, event } in self.kernel.as_mut().map(Kernel::take).unwrap_or_default() {
            match event {
                Event::Fork { parent, child } => self.table.fork(parent, child, at),
                Event::NewThread(pid) => self.table.new_thread(pid),
                Event::Exec { pid, name } => self.table.exec(pid, &name),
                Event::Exit { pid, is_first_thread } => self.table.exit(pid, is_first_thread, at),
                Event::Signal { from, to, name } => self.signals.sent(&mut self.table, from, to, name, at),
                Event::Delivery { host_pid, pid } => self.signals.delivered(&mut self.table, host_pid, pid, at),
                Event::OomVictim(_) => {}
                Event::Lost => {
                    if !self.wants_survey {
                        (self.log)("records were lost, so what was started meanwhile is judged by scans alone");
                    }
                    self.table.list_again();
                    self.wants_survey = true;
                }
            }
        }
    }

    fn report_endings(&mut self) -> Result<(), Box<dyn Error>> {
        let sees_signals = self.kernel.as_ref().is_some_and(|kernel| kernel.no_signals.is_none());
        for (id, ending) in self.table.ended.drain(..).filter_map(|(leak, at)| leak.ending(at, sees_signals)) {
            self.requests.send(Request::LeakEnded(id, ending))?;
        }
        Ok(())
    }

    fn begin_scan(&mut self) -> Result<(), Box<dyn Error>> {
        let about_node_manager =
            take(&mut self.table.has_lost_node_manager) | take(&mut self.table.may_have_new_node_manager);
        let kind = match (take(&mut self.wants_survey), about_node_manager) {
            (true, _) => ScanKind::Survey,
            // A new NodeManager's containers are stored only once a scan has listed it, so that scan must not linger.
            (false, true) => ScanKind::Quick,
            (false, false) => ScanKind::Full,
        };
        (self.is_scanning, self.second_look) = (true, None);
        Ok(self.requests.send(Request::Scan(kind))?)
    }

    /// Returns whether a scan has come back.
    fn take_answer(&mut self) -> Result<bool, Box<dyn Error>> {
        let scanned = match self.answers.try_recv() {
            Ok(scanned) => scanned,
            Err(TryRecvError::Empty) => return Ok(false),
            Err(TryRecvError::Disconnected) => return Err("the thread that scans has failed".into()),
        };
        self.is_scanning = false;
        let Some(Scanned { report, outsiders, began, kind }) = scanned else { return Ok(false) };
        if self.kernel.is_none() {
            self.table.list_again();
        }
        self.table.learn(&report, &outsiders, began);
        self.second_look =
            (kind != ScanKind::Full && report.summary.stopping > 0).then(|| began + Duration::from_secs(3));
        if !std::mem::replace(&mut self.is_ready, true) {
            let (managers, containers) = (report.node_managers.len(), report.containers.len());
            let found = [human::count(managers, "NodeManager"), human::count(containers, "container")];
            (self.log)(&format!("watching {}", found.join(" and ")));
        }
        Ok(true)
    }

    fn save(&mut self, now: Duration) -> Result<(), Box<dyn Error>> {
        let lineage = self.table.take_lineage(&self.signals.to_node_managers);
        (self.saved, self.signals.has_unsaved) = (now, false);
        self.must_save_again = match self.lineages.try_send(Some(lineage)) {
            Ok(()) => false,
            Err(TrySendError::Full(_)) => true,
            Err(TrySendError::Disconnected(_)) => return Err("the thread that writes the store has failed".into()),
        };
        Ok(())
    }

    fn check_up(&mut self, now: Duration, interval: Duration) {
        self.checked = now;
        let _ = self.lineages.try_send(None);
        let Some(kernel) = &self.kernel else { return };
        let dropped = kernel.dropped();
        if dropped > self.reported_drops {
            (self.log)(&format!("the kernel has dropped {dropped} records so far"));
        }
        self.reported_drops = dropped;
        if !kernel.covers_every_cpu() {
            (self.log)("the set of CPUs has changed, so what was started meanwhile is judged by scans alone");
            self.open_kernel(interval);
        }
    }
}
