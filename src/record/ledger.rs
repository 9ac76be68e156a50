//! Which leaks are open, so that the watcher and any number of kills record each one once between them.

use std::collections::BTreeMap;
use std::hash::BuildHasher;
use std::io;
use std::path::Path;
use std::time::Duration;

use rustc_hash::FxBuildHasher;
use serde::{Deserialize, Serialize};

use super::boot::{self, Boot};
use super::store::history::Event;
use super::store::{SnapshotFile, Store};
use crate::assessment::history::{EndedBy, Ending, Kill, KillResult, Leak, LeakKey, Refusal, Totals, shortened};
use crate::assessment::{Container, Control, Report, Sign, Status};
use crate::collect::proc_dir::ProcDir;
use crate::facts::recorded::{Application, Sighting};
use crate::ids::{ApplicationId, ContainerId, Identity, StartMs};

const LOCK: &str = "ledger.lock";
const MOST_MEMBERS: usize = 16;
const MOST_LEAKS: usize = 5_000;
/// A leak stays in the ledger this long after its end, so that a slower writer's older scan does not open it again.
const KEPT_AFTER_END_MS: u64 = 3_600_000;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Ledger {
    pub totals: Totals,
    pub leaks: Vec<KnownLeak>,
    pub applications: BTreeMap<ApplicationId, Application>,
    /// A hash of the last refusal. A timer that repeats it would otherwise push the leaks out of the history.
    last_refusal: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct KnownLeak {
    key: LeakKey,
    pub sighting: Sighting,
    pub ended: Option<StartMs>,
}

impl SnapshotFile for Ledger {
    const NAME: &str = "ledger.json";
    const DURABLE: bool = true;
}

/// Changes to the ledger and lines for the history, which are written together.
pub struct Update {
    ledger: Ledger,
    events: Vec<Event>,
    boot: Boot,
    proc: ProcDir,
    now: StartMs,
}

/// Makes the store if there is none.
pub fn update(folder: &Path, change: impl FnOnce(&mut Update)) -> io::Result<()> {
    let store = Store::create(folder)?;
    let _lock = store.lock(LOCK)?;
    let (boot, proc) = (Boot::current()?, ProcDir::open(Path::new("/proc"))?);
    let (written_in, before) =
        store.load_to_replace::<Ledger>()?.map_or((boot.clone(), Ledger::default()), |it| (it.boot, it.contents));
    let mut update =
        Update { ledger: before.clone(), events: Vec::new(), boot, proc, now: boot::as_ms(boot::uptime()) };
    if written_in != update.boot {
        update.end_earlier_boot();
    }
    change(&mut update);
    let Update { mut ledger, events, boot, now, .. } = update;
    ledger.leaks.retain(|leak| leak.ended.is_none_or(|ended| now.0.saturating_sub(ended.0) < KEPT_AFTER_END_MS));
    // The history first: a leak that is written twice is read once, and one that is never written is lost.
    if !events.is_empty() {
        store.append(&events)?;
    }
    if ledger != before || written_in != boot {
        store.save(&boot, &ledger)?;
    }
    Ok(())
}

impl Update {
    /// Opens the leaks that are new in the report, and ends those that have gone.
    pub fn observe(&mut self, report: &Report) {
        let mut listed = vec![false; self.ledger.leaks.len()];
        for container in &report.containers {
            let members = oldest_members(container);
            match self.position(container, &members) {
                Some(position) => {
                    listed[position] = true;
                    self.ledger.leaks[position].refresh(container, members, self.now);
                }
                None if container.status == Status::Orphaned && self.open(container, members) => listed.push(true),
                None => {}
            }
        }
        let unseen = Ending { at: boot::now(), how: EndedBy::Unknown, by: None };
        for position in (0..listed.len()).filter(|&position| !listed[position]) {
            self.end_if_gone(position, &unseen);
        }
        self.remember_applications(report);
    }

    /// The watcher saw the last process of one of this container's launches exit.
    pub fn launch_ended(&mut self, id: ContainerId, ending: &Ending) {
        const WATCHERS_DELAY_MS: u64 = 60_000;
        for position in 0..self.ledger.leaks.len() {
            let leak = &self.ledger.leaks[position];
            match leak.ended {
                _ if leak.sighting.id != id => {}
                None => self.end_if_gone(position, ending),
                // A scan can find it gone a moment before the watcher tells how. The history keeps the better account.
                Some(ended) if self.now.0.saturating_sub(ended.0) < WATCHERS_DELAY_MS => {
                    self.events.push(Event::Ending { leak: leak.key.clone(), ended: ending.clone() })
                }
                Some(_) => {}
            }
        }
    }

    /// `container` is from the scan before the kill, which must have been observed.
    pub fn killed(&mut self, container: &Container, kill: Kill) {
        let position = self.position(container, &oldest_members(container));
        let leak = position.map(|position| &mut self.ledger.leaks[position]).map(|leak| {
            if kill.result == KillResult::Ended {
                leak.ended.get_or_insert(self.now);
            }
            leak.key.clone()
        });
        self.ledger.totals.kills += 1;
        self.events.push(Event::Kill(Kill { leak, ..kill }));
    }

    pub fn refused(&mut self, refusal: Refusal) {
        self.ledger.totals.refusals += 1;
        let hash = FxBuildHasher.hash_one((&refusal.reasons, &refusal.containers, &refusal.by.login_user));
        if self.ledger.last_refusal.replace(hash) != Some(hash) {
            self.events.push(Event::Refusal(refusal));
        }
    }

    fn position(&self, container: &Container, members: &[Identity]) -> Option<usize> {
        let leaks = &self.ledger.leaks;
        // A leak whose processes keep replacing themselves has only its session left to know it by.
        let has_its_session = |leak: &KnownLeak| {
            let Sighting { id, session, .. } = leak.sighting;
            leak.ended.is_none() && id == container.id && session.is_some() && session == container.session_id
        };
        let by_member = leaks.iter().position(|leak| leak.sighting.is_of(container.id, members));
        by_member.or_else(|| leaks.iter().position(has_its_session))
    }

    /// Returns whether there was room for it.
    fn open(&mut self, container: &Container, members: Vec<Identity>) -> bool {
        let leaks = &self.ledger.leaks;
        let Some(oldest) = members.first().filter(|_| leaks.len() < MOST_LEAKS) else { return false };
        let key = LeakKey(format!("{:.8}-{}-{}", self.boot.id, oldest.pid, oldest.start).into());
        self.events.push(Event::Leak(Leak::of(container, key.clone(), boot::now())));
        self.ledger.totals.leaks += 1;
        let sighting = Sighting { id: container.id, session: None, members: Vec::new(), orphaned: None, lost: None };
        let mut leak = KnownLeak { key, sighting, ended: None };
        leak.refresh(container, members, self.now);
        self.ledger.leaks.push(leak);
        true
    }

    fn end_if_gone(&mut self, position: usize, ending: &Ending) {
        let leak = &mut self.ledger.leaks[position];
        let is_gone = |&member: &Identity| match self.proc.living(member, &mut Vec::new()) {
            // The kernel tells the watcher of an exit before a large process has given back its memory.
            Ok(Some((_, task))) => self.proc.is_exiting(task, &mut Vec::new()),
            other => other.is_ok(),
        };
        if leak.ended.is_none() && leak.sighting.members.iter().all(is_gone) {
            leak.ended = Some(self.now);
            self.events.push(Event::Ending { leak: leak.key.clone(), ended: ending.clone() });
        }
    }

    fn end_earlier_boot(&mut self) {
        let at = boot::date_of(Duration::from_millis(self.boot.init_started.0));
        for leak in self.ledger.leaks.drain(..).filter(|leak| leak.ended.is_none()) {
            self.events.push(Event::Ending { leak: leak.key, ended: Ending { at, how: EndedBy::Reboot, by: None } });
        }
    }

    /// YARN forgets an application long before its leaks end.
    fn remember_applications(&mut self, report: &Report) {
        let mut earlier = std::mem::take(&mut self.ledger.applications);
        let mut current: BTreeMap<ApplicationId, Application> = BTreeMap::new();
        for container in &report.containers {
            let known = earlier.get(&container.application_id);
            let application = current
                .entry(container.application_id)
                .or_insert_with(|| Application { limit_bytes: BTreeMap::new(), ..known.cloned().unwrap_or_default() });
            application.name = container.application_name.as_deref().map(shortened).or(application.name.take());
            application.queue = container.queue.as_deref().map(shortened).or(application.queue.take());
            let limit = container.limit_bytes.or_else(|| known?.limit_bytes.get(&container.id).copied());
            application.limit_bytes.extend(limit.map(|limit| (container.id, limit)));
        }
        current.retain(|_, application| *application != Application::default());
        // A scan that could not see everything does not show that the others have left.
        if report.coverage.complete || earlier.len() > MOST_LEAKS {
            earlier.clear();
        }
        earlier.extend(current);
        self.ledger.applications = earlier;
    }
}

impl KnownLeak {
    fn refresh(&mut self, container: &Container, members: Vec<Identity>, now: StartMs) {
        let sighting = &mut self.sighting;
        (sighting.session, sighting.members) = (container.session_id, members);
        match container.status {
            Status::Orphaned => sighting.orphaned = sighting.orphaned.or(Some(now)),
            Status::Running => sighting.orphaned = None,
            _ => {}
        }
        if container.is_lost_orphan() {
            sighting.lost.get_or_insert(now);
        } else if container.yarn_control == Control::Held {
            sighting.lost = None;
        }
    }
}

fn oldest_members(container: &Container) -> Vec<Identity> {
    let members = container.processes.iter().filter(|process| process.sign != Sign::Weak);
    members.filter_map(|process| process.identity()).take(MOST_MEMBERS).collect()
}
