//! The rounds of a kill: signal, wait, and scan for members that appeared meanwhile.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use super::plan::Sent;
use super::thread_dump;
use super::tracker::KillTracker;
use crate::assessment::{Consent, Report, Role};
use crate::collect::proc_dir::ProcDir;
use crate::facts::Process;
use crate::ids::StartMs;
use crate::scan::Scanner;

/// How often to scan again for members that appeared meanwhile, in each phase.
pub const MOST_ROUNDS: usize = 5;
/// KILL takes effect at once, but a large JVM needs a while to give back its memory.
const AFTER_KILL: Duration = Duration::from_secs(3);
const AFTER_KILL_IF_EXITING: Duration = Duration::from_secs(30);
/// However short the grace is. Docker's wrapper looks for its payload only once a second.
const SHORTEST_CLEAN_UP: Duration = Duration::from_secs(5);
const POLL: Duration = Duration::from_millis(25);
const SWEEP_EVERY: Duration = Duration::from_millis(250);

#[derive(Clone, Debug)]
pub struct Settings {
    pub grace: Duration,
    /// Where to save a thread dump of each JVM that is about to get KILL.
    pub thread_dumps: Option<PathBuf>,
}

/// Set from a signal handler or another thread.
#[derive(Clone, Debug, Default)]
pub struct Controls {
    pub interrupt: Arc<AtomicBool>,
    pub skip_grace: Arc<AtomicBool>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Phase {
    Checking,
    Grace {
        until: Instant,
    },
    Killing,
    /// The payloads are gone, and their wrappers are left to end by themselves.
    CleaningUp {
        until: Instant,
    },
}

pub struct Run<'a> {
    pub trackers: Vec<KillTracker>,
    pub scanner: &'a mut Scanner,
    pub proc: Arc<ProcDir>,
    pub controls: &'a Controls,
    pub buffer: Vec<u8>,
    /// The last scan since the first signal.
    pub latest: Option<Report>,
}

impl Run<'_> {
    pub fn is_interrupted(&self) -> bool {
        self.controls.interrupt.load(Relaxed)
    }

    /// TERM and then KILL, to whatever each launch's stage signals.
    pub fn end(&mut self, settings: &Settings, announce: &mut impl FnMut(Phase)) {
        if self.is_interrupted() {
            return;
        }
        let until = Instant::now() + settings.grace;
        if !self.is_over() {
            announce(Phase::Grace { until });
        }
        if !self.terminate(until) && !self.is_interrupted() {
            announce(Phase::Killing);
            self.kill(settings);
        }
    }

    /// Gives the wrappers of the payloads that are gone their time. Returns whether there were any.
    pub fn let_wrappers_clean_up(&mut self, grace: Duration, announce: &mut impl FnMut(Phase)) -> bool {
        self.sweep();
        for tracker in &mut self.trackers {
            tracker.begin_clean_up(&self.proc, &mut self.buffer);
        }
        if self.is_over() {
            return false;
        }
        let (began, controls) = (Instant::now(), self.controls);
        let patience = || if controls.skip_grace.load(Relaxed) { Duration::ZERO } else { grace }.max(SHORTEST_CLEAN_UP);
        announce(Phase::CleaningUp { until: began + patience() });
        self.wait(|| began.elapsed() >= patience());
        true
    }

    fn is_over(&self) -> bool {
        self.trackers.iter().all(KillTracker::is_over)
    }

    /// Returns whether everything ended within the grace.
    fn terminate(&mut self, until: Instant) -> bool {
        for _ in 0..MOST_ROUNDS {
            self.send(Sent::Term);
            let controls = self.controls;
            if !self.wait(|| Instant::now() >= until || controls.skip_grace.load(Relaxed)) {
                return false;
            }
            if !self.discover() {
                return !self.has_unseen_members();
            }
        }
        false
    }

    fn kill(&mut self, settings: &Settings) {
        // Before their parents die, while descent still ties them.
        self.discover();
        if let Some(folder) = &settings.thread_dumps {
            self.dump_threads(folder);
        }
        for _ in 0..MOST_ROUNDS {
            if self.is_interrupted() {
                return;
            }
            self.send(Sent::Kill);
            let facts = self.scanner.facts();
            // Start times are rounded down to a tick.
            let scanned = StartMs((facts.now.duration_since(facts.boot).as_millis() as u64).saturating_sub(10));
            for tracker in &self.trackers {
                tracker.kill_cgroup(scanned, &self.proc, &mut self.buffer);
            }
            let sent = Instant::now();
            if !self.wait(|| sent.elapsed() > AFTER_KILL) && self.survivors_are_exiting() {
                self.wait(|| sent.elapsed() > AFTER_KILL_IF_EXITING);
            }
            if !self.discover() && !self.has_unseen_members() {
                return;
            }
        }
    }

    fn has_unseen_members(&mut self) -> bool {
        self.trackers.iter().any(|it| it.is_pursued() && it.has_unseen_members(&self.proc, &mut self.buffer))
    }

    fn send(&mut self, signal: Sent) {
        for tracker in &mut self.trackers {
            tracker.send(signal, &self.proc, &mut self.buffer);
        }
    }

    /// Returns whether everything ended before the time was up.
    fn wait(&mut self, time_is_up: impl Fn() -> bool) -> bool {
        let mut swept = Instant::now();
        loop {
            for tracker in &mut self.trackers {
                tracker.poll(&self.proc, &mut self.buffer);
            }
            if swept.elapsed() > SWEEP_EVERY {
                self.sweep();
                swept = Instant::now();
            }
            let is_over = self.is_over();
            if is_over || time_is_up() || self.is_interrupted() {
                return is_over;
            }
            std::thread::sleep(POLL);
        }
    }

    /// Reads every process, if that is the only way to learn what keeps a group alive.
    pub fn sweep(&mut self) {
        for tracker in &mut self.trackers {
            tracker.poll(&self.proc, &mut self.buffer);
        }
        if self.trackers.iter().any(KillTracker::has_unexplained_group) {
            let pids = self.proc.numbers(".", 0).unwrap_or_default();
            let everyone: Vec<Process> = pids
                .into_iter()
                .filter_map(|(pid, _)| Some(self.proc.process(pid, &mut self.buffer).ok()?.0))
                .collect();
            for tracker in &mut self.trackers {
                tracker.drop_dead_groups(&everyone, &self.proc, &mut self.buffer);
            }
        }
    }

    fn survivors_are_exiting(&mut self) -> bool {
        let mut survivors = self.trackers.iter().filter(|tracker| tracker.is_active()).flat_map(KillTracker::living);
        survivors.any(|victim| match self.proc.living(victim.identity(), &mut self.buffer) {
            Ok(Some((process, task))) => process.state != 'D' && self.proc.is_exiting(task, &mut self.buffer),
            _ => false,
        })
    }

    /// Scans for new members, and returns whether there were any.
    fn discover(&mut self) -> bool {
        let is_proven =
            |tracker: &&mut KillTracker| tracker.is_active() && tracker.entry.consent != Consent::ForcedWeak;
        for tracker in self.trackers.iter_mut().filter(is_proven) {
            self.scanner.remember(tracker.living().map(|victim| (victim.identity(), tracker.entry.live.key)));
        }
        // A scan that fails finds nobody new. The known processes are still followed one by one.
        let Ok(report) = self.scanner.scan_fresh() else { return false };
        let mut found = false;
        for tracker in self.trackers.iter_mut().filter(is_proven) {
            found |= tracker.follow(&report);
        }
        self.latest = Some(report);
        found
    }

    fn dump_threads(&mut self, folder: &Path) {
        let jvms = self.trackers.iter().enumerate().filter(|(_, tracker)| tracker.is_pursued()).flat_map(
            |(index, tracker)| {
                tracker
                    .living()
                    .filter(|victim| victim.role == Role::Jvm)
                    .map(move |victim| (index, (tracker.entry.id, victim.identity())))
            },
        );
        let (owners, jvms): (Vec<usize>, Vec<_>) = jvms.unzip();
        for (index, dump) in owners.into_iter().zip(thread_dump::take(&self.proc, &jvms, folder)) {
            self.trackers[index].entry.thread_dumps.push(dump);
        }
    }
}
