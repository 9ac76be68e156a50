//! Reading the store for the commands that only look.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::boot::Boot;
use super::ledger::Ledger;
use super::store::{SnapshotFile, Stamp, Store, TimedAccess, presence};
use crate::assessment::history::{History, Totals};
use crate::facts::Recorded;
use crate::facts::recorded::Lineage;
use crate::scan::RecordSource;

type Stamps = [Option<Stamp>; 2];

pub struct Source {
    folder: PathBuf,
    state: Mutex<State>,
}

struct State {
    access: TimedAccess,
    /// Of the files that `recorded` was read from.
    stamps: Stamps,
    recorded: Arc<Recorded>,
}

impl Source {
    pub fn new(folder: &Path) -> Source {
        let state = State { access: TimedAccess::new(folder), stamps: [None; 2], recorded: Arc::default() };
        Source { folder: folder.to_owned(), state: Mutex::new(state) }
    }

    pub fn history(&self) -> io::Result<History> {
        self.state().access.run(|folder| Store::open(folder)?.map_or(Ok(History::default()), |store| store.history()))
    }

    pub fn totals(&self) -> io::Result<Totals> {
        self.state().access.run(|folder| {
            let Some(store) = Store::open(folder)? else { return Ok(Totals::default()) };
            Ok(store.load::<Ledger>()?.map(|ledger| ledger.contents.totals).unwrap_or_default())
        })
    }

    pub fn is_watcher_up(&self) -> io::Result<bool> {
        self.state().access.run(|folder| Store::open(folder)?.map_or(Ok(false), |it| presence::is_watcher_up(&it)))
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl RecordSource for Source {
    fn load(&self) -> Arc<Recorded> {
        let mut state = self.state();
        let known = (state.stamps, state.recorded.clone());
        (state.stamps, state.recorded) = state.access.run(move |folder| read(folder, &known)).unwrap_or_else(|error| {
            ([None; 2], Arc::new(Recorded { problem: Some(error.to_string().into()), ..Recorded::default() }))
        });
        state.recorded.clone()
    }

    fn folder(&self) -> &Path {
        &self.folder
    }
}

impl std::fmt::Debug for Source {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.folder.fmt(f)
    }
}

fn read(folder: &Path, known: &(Stamps, Arc<Recorded>)) -> io::Result<(Stamps, Arc<Recorded>)> {
    let Some(store) = Store::open(folder)? else { return Ok(Default::default()) };
    let stamps = [store.stamp(Lineage::NAME), store.stamp(Ledger::NAME)];
    if stamps == known.0 && known.1.problem.is_none() {
        return Ok(known.clone());
    }
    let boot = Boot::current()?;
    let (lineage, ledger) = (of_this_boot::<Lineage>(&store, &boot), of_this_boot::<Ledger>(&store, &boot));
    let problem = lineage.as_ref().err().or(ledger.as_ref().err());
    let problem = problem.map(|error| format!("{}: {error}", folder.display()).into());
    let (mut lineage, ledger) = (lineage.unwrap_or_default(), ledger.unwrap_or_default());
    lineage.processes.sort_by_key(|entry| entry.0);
    let sightings = ledger.leaks.into_iter().filter(|leak| leak.ended.is_none()).map(|leak| leak.sighting).collect();
    Ok((stamps, Arc::new(Recorded { lineage, sightings, applications: ledger.applications, problem })))
}

fn of_this_boot<T: SnapshotFile + Default>(store: &Store, boot: &Boot) -> io::Result<T> {
    Ok(store.load::<T>()?.and_then(|snapshot| snapshot.within(boot)).unwrap_or_default())
}
