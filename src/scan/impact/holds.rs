//! From the descriptors of a container's processes to what the container holds.

use std::net::SocketAddr;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use procfs::net::{TcpNetEntry, TcpState};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Budget, Impact};
use crate::assessment::{Container, DeletedLog, Holds, Process};
use crate::collect::connections::{self, TcpSockets, Wanted};
use crate::collect::open_files::{self, DeletedFile, OpenFile, OpenFiles};
use crate::facts::place::{self, AppPath};
use crate::ids::{ContainerId, Identity, Namespace, Pid};
use crate::text::Text;

const LONGEST_LIST: usize = 32;
const LONGEST_PATH: usize = 300;

/// What was read for all the containers together, since they share the tables of sockets.
struct Readings {
    open: FxHashMap<Identity, OpenFiles>,
    deleted: FxHashMap<Identity, Option<Vec<DeletedFile>>>,
    sockets: FxHashMap<Namespace, Option<TcpSockets>>,
}

/// For each container, what it holds, or `None` if none of its processes could be read.
pub fn read(impact: &Impact, containers: &[&Container], budget: Budget) -> Vec<Option<Holds>> {
    let members: Vec<Vec<Identity>> = containers.iter().map(|container| main_process_first(container)).collect();
    let open = read_descriptors(impact, &members.concat(), budget.descriptors);
    let sockets = read_sockets(impact, &open, budget.socket_lines);
    // Last, because only this can wait on a disk.
    let readings = Readings { deleted: read_deleted(impact, &open), open, sockets };
    containers.iter().zip(&members).map(|(container, members)| readings.holds(container.id, members)).collect()
}

fn main_process_first(container: &Container) -> Vec<Identity> {
    let main = container.main_process().and_then(Process::identity);
    let mut members: Vec<Identity> = container.counted_processes().filter_map(Process::identity).collect();
    members.sort_by_key(|&member| Some(member) != main);
    members
}

fn read_descriptors(impact: &Impact, processes: &[Identity], most: usize) -> FxHashMap<Identity, OpenFiles> {
    /// What reading a process costs before its first descriptor, in descriptors.
    const OVERHEAD: usize = 5;
    let spent = AtomicUsize::new(0);
    // Each process costs at least the overhead, so the budget could not reach those that are left out here.
    let requests = processes.iter().take(most / OVERHEAD).map(|&identity| (identity, ()));
    let results = impact.read_each(requests, move |proc, task, (), buffer| {
        let left = most.checked_sub(spent.fetch_add(OVERHEAD, Relaxed) + OVERHEAD)?;
        let open = open_files::read(proc, task, left, buffer).ok()?;
        spent.fetch_add(open.examined, Relaxed);
        Some(open)
    });
    processes.iter().zip(results).filter_map(|(&identity, open)| Some((identity, open?))).collect()
}

fn read_sockets(
    impact: &Impact,
    open: &FxHashMap<Identity, OpenFiles>,
    most_lines: usize,
) -> FxHashMap<Namespace, Option<TcpSockets>> {
    let mut wanted: FxHashMap<Namespace, (Identity, Wanted)> = FxHashMap::default();
    for (&identity, files) in open {
        let Some(network) = files.network else { continue };
        let (reader, sockets) = wanted.entry(network).or_insert((identity, Wanted::default()));
        sockets.inodes.extend(&files.sockets);
        sockets.tables |= files.tables;
        // The oldest process is the least likely to exit before the table is read through it.
        if identity.start < reader.start {
            *reader = identity;
        }
    }
    let (networks, requests): (Vec<_>, Vec<_>) = wanted.into_iter().unzip();
    let tables = impact.read_each(requests.into_iter(), move |proc, task, sockets, _| {
        Some(connections::find(proc, task, sockets, most_lines))
    });
    networks.into_iter().zip(tables).collect()
}

fn read_deleted(
    impact: &Impact,
    open: &FxHashMap<Identity, OpenFiles>,
) -> FxHashMap<Identity, Option<Vec<DeletedFile>>> {
    let deleted = |open: &OpenFiles| open.files.iter().filter(|it| it.is_deleted).map(|it| it.descriptor).collect();
    let mut requests: Vec<(Identity, Vec<i32>)> = open.iter().map(|(&it, open)| (it, deleted(open))).collect();
    requests.retain(|(_, descriptors)| !descriptors.is_empty());
    let processes: Vec<Identity> = requests.iter().map(|&(identity, _)| identity).collect();
    let files = impact.read_each(requests.into_iter(), |proc, task, descriptors, _| {
        Some(descriptors.iter().filter_map(|&descriptor| open_files::deleted_file(proc, task, descriptor)).collect())
    });
    processes.into_iter().zip(files).collect()
}

impl Readings {
    fn holds(&self, id: ContainerId, members: &[Identity]) -> Option<Holds> {
        if !members.iter().any(|member| self.open.contains_key(member)) {
            return None;
        }
        let mut holds = Holds { complete: true, ..Holds::default() };
        let mut deleted: FxHashSet<DeletedFile> = FxHashSet::default();
        let mut sockets: Vec<&TcpNetEntry> = Vec::new();
        for member in members {
            let Some(open) = self.open.get(member) else {
                holds.complete = false;
                continue;
            };
            holds.complete &= !open.is_cut_short;
            open.files.iter().for_each(|file| add_file(&mut holds, id, member.pid, file));
            match self.deleted.get(member) {
                Some(Some(files)) => deleted.extend(files),
                Some(None) => holds.complete = false,
                None => {}
            }
            match open.network.map(|network| &self.sockets[&network]) {
                Some(Some(table)) => {
                    holds.complete &= !table.is_cut_short;
                    let own: FxHashSet<u64> = open.sockets.iter().copied().collect();
                    sockets.extend(table.entries.iter().filter(|entry| own.contains(&entry.inode)));
                }
                Some(None) => holds.complete = false,
                None => {}
            }
        }
        holds.deleted_bytes = deleted.iter().fold(0, |sum, file| sum.saturating_add(file.disk_bytes));
        add_sockets(&mut holds, &sockets);
        holds.deleted_logs.sort_by(|a, b| a.name.cmp(&b.name));
        let fit = [
            shorten(&mut holds.writing),
            shorten(&mut holds.locks),
            shorten(&mut holds.gpus),
            shorten(&mut holds.listening),
            shorten(&mut holds.connections),
        ];
        holds.complete &= !fit.contains(&false);
        Some(holds)
    }
}

fn add_file(holds: &mut Holds, id: ContainerId, pid: Pid, file: &OpenFile) {
    let path = &*file.path;
    let shown = || Text::clipped(path, LONGEST_PATH);
    if is_gpu(path) {
        return holds.gpus.push(shown());
    }
    let is_device = path.starts_with("/dev/") && !path.starts_with("/dev/shm/");
    // Every JVM writes and locks its own performance counters.
    let is_counters = path.contains("/hsperfdata_");
    if is_device || is_counters || !(file.is_written || file.is_locked) {
        return;
    }
    if file.is_locked && !file.is_deleted {
        holds.locks.push(shown());
    }
    let is_scratch = AppPath::parse(path).is_some_and(|scratch| scratch.application == id.application());
    let is_log = !is_scratch && place::container_in(path) == Some(id);
    if !file.is_written || is_scratch {
        return;
    }
    match (is_log, file.is_deleted) {
        (false, false) => holds.writing.push(shown()),
        (true, true) => {
            let name = Text::from(path.rsplit('/').next().unwrap_or(path));
            if holds.deleted_logs.len() < LONGEST_LIST && holds.deleted_logs.iter().all(|log| log.name != name) {
                holds
                    .deleted_logs
                    .push(DeletedLog { name, path: format!("/proc/{pid}/fd/{}", file.descriptor).into() });
            }
        }
        _ => {}
    }
}

/// NVIDIA's cards, and those of AMD and Intel. `/dev/nvidiactl` and its like are no card.
fn is_gpu(path: &str) -> bool {
    let number = path.strip_prefix("/dev/nvidia").or_else(|| path.strip_prefix("/dev/dri/renderD"));
    number.is_some_and(|number| number.parse::<u32>().is_ok())
}

fn add_sockets(holds: &mut Holds, sockets: &[&TcpNetEntry]) {
    // A JVM reaches IPv4 hosts through IPv6 sockets.
    let plain = |address: SocketAddr| SocketAddr::new(address.ip().to_canonical(), address.port());
    let (listeners, connected): (Vec<&TcpNetEntry>, Vec<_>) =
        sockets.iter().partition(|it| it.state == TcpState::Listen);
    holds.listening = listeners.iter().map(|listener| plain(listener.local_address)).collect();
    let own_ports: FxHashSet<u16> = holds.listening.iter().map(SocketAddr::port).collect();
    let outgoing = connected.iter().filter(|socket| !own_ports.contains(&socket.local_address.port()));
    holds.connections = outgoing.map(|socket| plain(socket.remote_address)).collect();
}

/// Sorts the list and drops repeats. Returns whether all the rest were kept.
fn shorten<T: Ord>(list: &mut Vec<T>) -> bool {
    list.sort_unstable();
    list.dedup();
    let fits = list.len() <= LONGEST_LIST;
    list.truncate(LONGEST_LIST);
    fits
}
