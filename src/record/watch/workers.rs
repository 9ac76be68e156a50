//! The threads that scan and write, so that neither a sick host nor a slow disk keeps the records waiting.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{Receiver, Sender};
use std::time::Duration;

use super::outsiders;
use super::probe::Probe;
use crate::assessment::Report;
use crate::assessment::history::Ending;
use crate::facts::recorded::Lineage;
use crate::ids::{ContainerId, Identity};
use crate::record::boot::{self, Boot};
use crate::record::ledger;
use crate::record::store::Store;
use crate::record::store::presence::Presence;
use crate::scan::Scanner;
use crate::scan::owners::Interest;

/// Writes one line to the watcher's log.
pub type Log = fn(&str);

#[derive(Clone, Copy, PartialEq)]
pub enum ScanKind {
    Full,
    /// It does not wait for undated suspects.
    Quick,
    /// A quick scan that also finds the processes that are no container's.
    Survey,
}

pub enum Request {
    Scan(ScanKind),
    LeakEnded(ContainerId, Ending),
}

pub struct Scanned {
    pub report: Report,
    pub outsiders: Vec<Identity>,
    pub began: Duration,
    pub kind: ScanKind,
}

/// Says each failure once, and not again until something else has happened.
struct Complaint {
    log: Log,
    last: Option<String>,
}

impl Complaint {
    fn note<T>(&mut self, what: &str, result: Result<T, impl std::fmt::Display>) -> Option<T> {
        let text = result.as_ref().err().map(|error| format!("cannot {what}: {error}"));
        match &text {
            Some(new) if text != self.last => (self.log)(new),
            None if self.last.is_some() => (self.log)(&format!("can {what} again")),
            _ => {}
        }
        self.last = text;
        result.ok()
    }
}

pub struct ScanWorker {
    pub scanner: Scanner,
    pub probe: Probe,
    pub folder: PathBuf,
    pub log: Log,
}

impl ScanWorker {
    /// Each scan gets one answer, which is `None` if it failed.
    pub fn serve(mut self, requests: &Receiver<Request>, answers: &Sender<Option<Scanned>>) {
        let [mut scanning, mut writing] = [(); 2].map(|()| Complaint { log: self.log, last: None });
        let what = format!("write the history in {}", self.folder.display());
        while let Ok(first) = requests.recv() {
            let (mut endings, mut scan) = (Vec::new(), None);
            for request in std::iter::once(first).chain(requests.try_iter()) {
                match request {
                    Request::LeakEnded(id, ending) => endings.push((id, ending)),
                    Request::Scan(kind) => scan = Some(kind),
                }
            }
            let scanned = scan.map(|kind| scanning.note("scan", self.scan(kind)));
            let written = ledger::update(&self.folder, |update| {
                endings.iter().for_each(|(id, ending)| update.launch_ended(*id, ending));
                scanned.iter().flatten().for_each(|scanned| update.observe(&scanned.report));
            });
            writing.note(&what, written);
            if scanned.is_some_and(|scanned| answers.send(scanned).is_err()) {
                return;
            }
        }
    }

    fn scan(&mut self, kind: ScanKind) -> Result<Scanned, crate::scan::ScanError> {
        let began = boot::uptime();
        let mut report =
            if kind == ScanKind::Full { self.scanner.scan_and_recheck()? } else { self.scanner.scan_fresh()? };
        let outsiders =
            if kind == ScanKind::Survey { outsiders::find(&mut self.probe, &report, began) } else { Vec::new() };
        self.scanner.add_owners(&mut report, Interest::Trouble);
        Ok(Scanned { report, outsiders, began, kind })
    }
}

pub struct LineageWriter {
    folder: PathBuf,
    boot: Boot,
    store: Store,
    presence: Presence,
}

impl LineageWriter {
    /// Also returns what the last watcher of this boot left.
    pub fn open(folder: &Path, boot: &Boot) -> io::Result<(LineageWriter, Lineage)> {
        let store = Store::create(folder)?;
        let presence = Presence::claim(&store)?;
        let earlier = store.load_to_replace::<Lineage>()?.and_then(|snapshot| snapshot.within(boot));
        let writer = LineageWriter { folder: folder.to_owned(), boot: boot.clone(), store, presence };
        Ok((writer, earlier.unwrap_or_default()))
    }

    /// A request with no lineage only shows that the watcher is at work.
    pub fn serve(mut self, requests: &Receiver<Option<Lineage>>, log: Log) {
        let mut writing = Complaint { log, last: None };
        let what = format!("write the lineage in {}", self.folder.display());
        let mut latest = Lineage::default();
        for request in requests {
            let is_needed = request.is_some() || writing.last.is_some() || self.presence.is_removed();
            latest = request.unwrap_or(latest);
            if !is_needed || writing.note(&what, self.save(&latest)).is_some() {
                self.presence.beat();
            }
        }
    }

    fn save(&mut self, lineage: &Lineage) -> io::Result<()> {
        if self.presence.is_removed() {
            *self = LineageWriter::open(&self.folder, &self.boot)?.0;
        }
        self.store.save(&self.boot, lineage)
    }
}
