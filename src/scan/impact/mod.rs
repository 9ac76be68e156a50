//! The memory balance, and what containers in trouble cost and hold. It follows the verdicts, and never changes one.

mod holds;
mod sizes;

use std::cmp::Reverse;
use std::marker::PhantomData;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustc_hash::{FxHashMap, FxHashSet};

use crate::assessment::{Container, Footprint, LaunchKey, Memory, OtherProcess, Report};
use crate::collect::memory::{self, HostMemory};
use crate::collect::proc_dir::{ProcDir, Task};
use crate::collect::timed_reader::{Job, Resource, TimedReader};
use crate::facts;
use crate::ids::{Identity, Pid};
use crate::text::Text;

/// The longest that all of this may add to a scan.
const TIME_LIMIT: Duration = Duration::from_secs(2);
/// How long a scanner that runs again and again goes on using what it has read.
const KEPT_FOR: Duration = Duration::from_secs(60);
/// Sooner than that, it measures forks again when there are new ones.
const NEW_FORKS_AFTER: Duration = Duration::from_secs(10);
const LARGEST_OTHERS: usize = 3;

/// How much one look may read of open files.
#[derive(Clone, Copy)]
struct Budget {
    containers: usize,
    descriptors: usize,
    socket_lines: usize,
}

const FOR_A_SCAN: Budget = Budget { containers: 10, descriptors: 2_000, socket_lines: 5_000 };
const ON_REQUEST: Budget = Budget { containers: usize::MAX, descriptors: 200_000, socket_lines: 200_000 };

/// How much of a footprint is wanted.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Depth {
    Holds,
    /// Also its swap and its shared pages.
    Full,
}

pub struct Impact {
    proc: Arc<ProcDir>,
    /// Not the scan's own reader, which skips a process while a read of it is stuck: that could cost a verdict.
    timed: TimedReader,
    footprints: FxHashMap<LaunchKey, (Instant, Footprint)>,
    labels: FxHashMap<Identity, Option<Text>>,
}

/// A read about one process, with what it needs to know.
struct Request<Input, Output> {
    process: Identity,
    input: Input,
    output: PhantomData<fn() -> Output>,
}

impl<Input: Send + Sync + 'static, Output: Send + 'static> Job for Request<Input, Output> {
    type Output = Option<Output>;

    fn resource(&self) -> Resource {
        Resource::Process(self.process.pid)
    }
}

impl Impact {
    pub fn new(proc: Arc<ProcDir>) -> Impact {
        let timed = TimedReader::new(TIME_LIMIT);
        Impact { proc, timed, footprints: FxHashMap::default(), labels: FxHashMap::default() }
    }

    /// Fills in the report's memory, and the footprints of its containers in trouble.
    pub fn add_to(&mut self, report: &mut Report, processes: &[facts::Process], time_left: Duration) {
        self.timed.restart(TIME_LIMIT.min(time_left));
        let host = memory::of_host(&self.proc);
        let has_swapped = has_swapped(host);
        if let Some(host) = host {
            let largest_others = self.largest_others(report, processes);
            report.memory = Some(Memory {
                total_bytes: host.total_bytes,
                available_bytes: host.available_bytes,
                swap_used_bytes: host.swap_used_bytes,
                largest_others,
                ..report.memory.take().unwrap_or_default()
            });
        }
        for container in &mut report.containers {
            container.rss_is_upper_bound = !container.possible_forks(|_| 0).is_empty();
            container.swap_bytes = if has_swapped { None } else { Some(0) };
        }
        self.refresh_footprints(report, has_swapped);
        report.apply(|key| self.footprints.get(&key).map(|(_, footprint)| footprint));
    }

    /// Looks at containers that a person has asked about, in trouble or not.
    pub fn inspect(
        &mut self,
        containers: &[&Container],
        depth: Depth,
        timeout: Duration,
    ) -> FxHashMap<LaunchKey, Footprint> {
        self.timed.restart(timeout);
        let footprints = match depth {
            Depth::Full => self.measure(containers, has_swapped(memory::of_host(&self.proc)), ON_REQUEST),
            Depth::Holds => {
                let holds = holds::read(self, containers, ON_REQUEST);
                holds.into_iter().map(|holds| Footprint { holds, ..Footprint::default() }).collect()
            }
        };
        containers.iter().zip(footprints).filter_map(|(it, footprint)| Some((it.launch_key()?, footprint))).collect()
    }

    /// The first container with a process that was given `argument`, as a MapReduce task is given its attempt's id.
    pub fn first_with_argument<'a>(&self, containers: &[&'a Container], argument: &str) -> Option<&'a Container> {
        let members = |&container: &&'a Container| {
            container.counted_processes().filter_map(move |process| Some((container, process.identity()?)))
        };
        let (owners, processes): (Vec<_>, Vec<_>) = containers.iter().flat_map(members).unzip();
        let requests = processes.into_iter().map(|process| (process, argument.to_owned()));
        let found = self.read_each(requests, |proc, task, argument, buffer| {
            proc.with_arguments(task, buffer, |arguments| arguments.contains(&argument.as_str())).ok()
        });
        owners.into_iter().zip(found).find(|&(_, found)| found == Some(true)).map(|(container, _)| container)
    }

    fn refresh_footprints(&mut self, report: &Report, has_swapped: bool) {
        let mut troubled: Vec<&Container> = report.containers.iter().filter(|it| it.status.needs_attention()).collect();
        let keys: FxHashSet<LaunchKey> = troubled.iter().filter_map(|container| container.launch_key()).collect();
        self.footprints.retain(|key, _| keys.contains(key));

        troubled.retain(|container| self.is_due(container));
        troubled.sort_by_key(|container| (container.status, Reverse(container.usage.rss_bytes)));
        let footprints = self.measure(&troubled, has_swapped, FOR_A_SCAN);
        for (container, footprint) in troubled.iter().zip(footprints) {
            self.footprints.extend(container.launch_key().map(|key| (key, (Instant::now(), footprint))));
        }
    }

    fn is_due(&self, container: &Container) -> bool {
        let Some((read_at, footprint)) = container.launch_key().and_then(|key| self.footprints.get(&key)) else {
            return true;
        };
        let is_measured = |identity| footprint.shared_bytes.iter().any(|&(it, _)| Some(it) == identity);
        let has_new_forks = container.possible_forks(|_| 0).iter().any(|process| !is_measured(process.identity()));
        read_at.elapsed() > if has_new_forks { NEW_FORKS_AFTER } else { KEPT_FOR }
    }

    /// One footprint for each container. The first ones get the budget.
    fn measure(&self, containers: &[&Container], has_swapped: bool, budget: Budget) -> Vec<Footprint> {
        let holds = holds::read(self, &containers[..containers.len().min(budget.containers)], budget);
        let mut footprints = sizes::read(self, containers, has_swapped);
        for (footprint, holds) in footprints.iter_mut().zip(holds) {
            footprint.holds = holds;
        }
        footprints
    }

    fn largest_others(&mut self, report: &Report, processes: &[facts::Process]) -> Vec<OtherProcess> {
        let mut left_out: FxHashSet<Pid> =
            report.containers.iter().flat_map(Container::counted_processes).map(|process| process.pid).collect();
        left_out.insert(Pid::of_this_process());
        let mut others: Vec<&facts::Process> =
            processes.iter().filter(|process| process.rss_bytes > 0 && !left_out.contains(&process.pid)).collect();
        others.sort_by_key(|process| Reverse(process.rss_bytes));
        others.truncate(LARGEST_OTHERS);

        self.labels.retain(|&identity, _| others.iter().any(|process| process.identity() == identity));
        let new: Vec<Identity> =
            others.iter().map(|process| process.identity()).filter(|it| !self.labels.contains_key(it)).collect();
        let labels =
            self.read_each(new.iter().map(|&it| (it, ())), |proc, task, (), buffer| memory::label(proc, task, buffer));
        self.labels.extend(new.into_iter().zip(labels));
        let other = |process: &&facts::Process| OtherProcess {
            pid: process.pid,
            command: self.labels[&process.identity()].clone(),
            rss_bytes: process.rss_bytes,
        };
        others.iter().map(other).collect()
    }

    /// Reads something of each process. `None` where it has exited, may not be read, or did not answer in time.
    fn read_each<T: Send + Sync + 'static, Output: Send + 'static>(
        &self,
        requests: impl Iterator<Item = (Identity, T)>,
        read: impl Fn(&ProcDir, Task, &T, &mut Vec<u8>) -> Option<Output> + Send + Sync + 'static,
    ) -> Vec<Option<Output>> {
        let proc = self.proc.clone();
        let jobs = requests.map(|(process, input)| Request { process, input, output: PhantomData }).collect();
        let results = self.timed.run(jobs, move |request: &Request<T, Output>, buffer| {
            let (_, task) = proc.living(request.process, buffer).ok()??;
            read(&proc, task, &request.input, buffer)
        });
        results.into_iter().map(Option::flatten).collect()
    }
}

/// If it has not, no process has any swap to read.
fn has_swapped(host: Option<HostMemory>) -> bool {
    host.is_none_or(|host| host.swap_used_bytes > 0)
}
