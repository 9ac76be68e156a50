//! Running reads that may never return.
//!
//! `cmdline` and `environ` wait on the target's memory lock, and any path can be on a stalled mount. No flag or signal
//! bounds such a read, so it runs on a thread that can be left behind.

use std::sync::{Arc, Condvar, Mutex, PoisonError, mpsc};
use std::time::{Duration, Instant};

use rustc_hash::FxHashSet;

use super::lock;
use crate::ids::{Namespace, Pid, Uid};

/// How long the queue may stand still before more threads take it over.
const STALL: Duration = Duration::from_millis(100);
/// How long the reads that were overtaken get once the queue is empty. A busy disk is slow without being stuck.
const PATIENCE: Duration = Duration::from_secs(2);
/// One job can have a thousand processes stuck, and they must not keep the reads behind them from being made.
const MOST_THREADS: usize = 4096;
const STACK_SIZE: usize = 1 << 20;

/// What a read may get stuck on. While one read is stuck there, others are skipped, so threads do not pile up.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Resource {
    Stat(Pid),
    /// Its arguments and environment, which wait on its memory lock.
    Process(Pid),
    /// Its links and other small files.
    Links(Pid),
    /// The file system that it stands in.
    Cwd(Pid),
    Config(Pid),
    Log(Pid),
    Disk(Option<Namespace>, String),
    User(Uid),
    /// The cgroups, the mount table and Docker's files.
    Remnants,
}

pub trait Job: Send + Sync + 'static {
    type Output: Send + 'static;

    fn resource(&self) -> Resource;
}

pub struct TimedReader {
    busy: Arc<Mutex<FxHashSet<Resource>>>,
    deadline: Instant,
    /// The thread of the last batch, if nothing stalled it. Starting one costs more than most batches do.
    spare: Mutex<Option<Thread>>,
}

/// It runs what it is sent, and ends once this is dropped.
struct Thread(mpsc::Sender<Work>);

type Work = Box<dyn FnOnce(&mut Vec<u8>) + Send>;

impl Thread {
    fn start() -> Option<Thread> {
        let (sender, receiver) = mpsc::channel::<Work>();
        let mut buffer = Vec::new();
        let serve = move || receiver.into_iter().for_each(|work| work(&mut buffer));
        std::thread::Builder::new().stack_size(STACK_SIZE).spawn(serve).ok().map(|_| Thread(sender))
    }
}

struct Progress<T> {
    started: usize,
    finished: usize,
    results: Vec<Option<T>>,
}

struct Batch<J: Job, F> {
    jobs: Vec<J>,
    work: F,
    busy: Arc<Mutex<FxHashSet<Resource>>>,
    progress: Mutex<Progress<J::Output>>,
    all_done: Condvar,
}

impl TimedReader {
    pub fn new(timeout: Duration) -> TimedReader {
        TimedReader { busy: Arc::default(), deadline: Instant::now() + timeout, spare: Mutex::default() }
    }

    /// Starts the time again, and goes on skipping whatever is still stuck.
    pub fn restart(&mut self, timeout: Duration) {
        self.deadline = Instant::now() + timeout;
    }

    pub fn time_left(&self) -> Duration {
        self.deadline.saturating_duration_since(Instant::now())
    }

    /// The result of each job, or `None` where it did not come in time. `work` also gets a buffer to reuse.
    pub fn run<J, F>(&self, jobs: Vec<J>, work: F) -> Vec<Option<J::Output>>
    where
        J: Job,
        F: Fn(&J, &mut Vec<u8>) -> J::Output + Send + Sync + 'static,
    {
        let count = jobs.len();
        let results = std::iter::repeat_with(|| None).take(count).collect();
        if count == 0 || self.time_left().is_zero() {
            return results;
        }
        let progress = Mutex::new(Progress { started: 0, finished: 0, results });
        let batch = Arc::new(Batch { jobs, work, busy: self.busy.clone(), progress, all_done: Condvar::new() });
        let put_to_work = |thread: Option<Thread>| {
            let batch = batch.clone();
            thread.filter(|thread| thread.0.send(Box::new(move |buffer| batch.drain(buffer))).is_ok())
        };
        let add_thread = || put_to_work(Thread::start());
        let first = put_to_work(lock(&self.spare).take()).or_else(add_thread);
        if first.is_none() {
            // A host that is out of pids is one that needs looking at, so go on without the protection.
            batch.drain(&mut Vec::new());
        }

        let (mut threads, mut seen, mut give_up) = (1, 0, None);
        let mut progress = lock(&batch.progress);
        while progress.finished < count && !self.time_left().is_zero() && give_up.is_none_or(|at| Instant::now() < at) {
            let wait = STALL.min(self.time_left());
            progress = batch.all_done.wait_timeout(progress, wait).unwrap_or_else(PoisonError::into_inner).0;
            if progress.started != seen {
                (seen, give_up) = (progress.started, None);
            } else if progress.started < count && threads < MOST_THREADS {
                let wanted = (3 * threads).min(count - progress.started).min(MOST_THREADS - threads);
                threads += (0..wanted).map_while(|_| add_thread()).count().max(1);
            } else {
                // Later reads need time too.
                give_up.get_or_insert(Instant::now() + PATIENCE.min(self.time_left() / 4));
            }
        }
        *lock(&self.spare) = first.filter(|_| progress.finished == count);
        progress.started = count;
        std::mem::take(&mut progress.results)
    }
}

impl<J: Job, F: Fn(&J, &mut Vec<u8>) -> J::Output> Batch<J, F> {
    fn drain(&self, buffer: &mut Vec<u8>) {
        let mut progress = lock(&self.progress);
        while let Some(job) = self.jobs.get(progress.started) {
            let index = progress.started;
            progress.started += 1;
            drop(progress);

            let resource = job.resource();
            let is_free = lock(&self.busy).insert(resource.clone());
            let result = is_free.then(|| (self.work)(job, buffer));
            if is_free {
                lock(&self.busy).remove(&resource);
            }

            progress = lock(&self.progress);
            // The results are gone if the caller has given up.
            if let Some(slot) = progress.results.get_mut(index) {
                *slot = result;
            }
            progress.finished += 1;
        }
        if progress.finished == self.jobs.len() {
            drop(progress);
            self.all_done.notify_one();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    struct Number(i32);

    impl Job for Number {
        type Output = i32;

        fn resource(&self) -> Resource {
            Resource::Process(Pid(self.0))
        }
    }

    #[test]
    fn a_stuck_job_costs_only_its_own_result_and_is_not_started_twice() {
        let timed = TimedReader::new(Duration::from_secs(4));
        let starts = Arc::new(Mutex::new(0));
        for _ in 0..2 {
            let starts = starts.clone();
            let results = timed.run((0..4).map(Number).collect(), move |job, _| {
                if job.0 == 1 {
                    *lock(&starts) += 1;
                    std::thread::sleep(Duration::from_secs(600));
                }
                job.0
            });
            assert_eq!(results, [Some(0), None, Some(2), Some(3)]);
        }
        assert_eq!(*lock(&starts), 1);
    }
}
