//! Keeping track of one launch's processes and groups while it is being ended.

use std::path::Path;
use std::time::{Duration, Instant};

use rustc_hash::FxHashSet;
use rustix::io::Errno;
use rustix::process::Signal;

use super::plan::{Entry, Outcome, Sent, Victim};
use super::stage::Stage;
use super::{advice, signal};
use crate::assessment::{Consent, Report};
use crate::collect::cgroups;
use crate::collect::proc_dir::{ProcDir, means_gone};
use crate::facts::Process;
use crate::ids::{Identity, Pgid, Pid, StartMs};

/// A group's number cannot be reused while the group exists. With no member to check, that is known only by having
/// probed it without a break, and this is the longest break that is still none: pids do not wrap that fast.
const LONGEST_LAPSE: Duration = Duration::from_secs(5);

pub struct KillTracker {
    pub entry: Entry,
    stage: Stage,
    groups: Vec<Group>,
    known: FxHashSet<Identity>,
}

struct Group {
    pgid: Pgid,
    verified: Instant,
    /// No member is older than its leader.
    oldest_member: StartMs,
    has_living_victim: bool,
    termed: bool,
}

impl KillTracker {
    /// `entry` must come from a scan that was made just now.
    pub fn new(entry: Entry) -> KillTracker {
        let known = entry.processes.iter().map(Victim::identity).collect();
        let mut tracker = KillTracker { stage: Stage::Payload, groups: Vec::new(), known, entry };
        for pgid in tracker.entry.groups.clone() {
            tracker.track(pgid);
        }
        tracker
    }

    pub fn is_active(&self) -> bool {
        self.entry.withheld.is_none()
    }

    /// More signals may still be sent to it.
    pub fn is_pursued(&self) -> bool {
        self.is_active() && self.stage != Stage::GivenUp
    }

    /// Its present stage has nothing left to wait for.
    pub fn is_over(&self) -> bool {
        !self.is_pursued() || (self.groups.is_empty() && !self.living().any(|victim| self.stage.waits_for(victim)))
    }

    pub fn begin_clean_up(&mut self, proc: &ProcDir, buffer: &mut Vec<u8>) {
        let is_payload_gone = self.is_over() && !self.has_unseen_members(proc, buffer);
        self.stage = Stage::after_payload(&mut self.entry, is_payload_gone);
    }

    pub fn end_clean_up(&mut self, proc: &ProcDir, buffer: &mut Vec<u8>) {
        if self.is_pursued() {
            self.stage = Stage::after_clean_up(&mut self.entry, proc, buffer);
        }
    }

    pub fn living(&self) -> impl Iterator<Item = &Victim> {
        self.entry.processes.iter().filter(|victim| !victim.is_gone())
    }

    fn track(&mut self, pgid: Pgid) {
        let oldest_member =
            self.living().filter(|victim| victim.pgid == pgid).map(|victim| victim.start).min().unwrap_or_default();
        self.groups.push(Group {
            pgid,
            verified: Instant::now(),
            oldest_member,
            has_living_victim: true,
            termed: false,
        });
    }

    /// Returns whether it is new.
    fn add(&mut self, victim: Victim) -> bool {
        self.known.insert(victim.identity()) && {
            self.entry.processes.push(victim);
            true
        }
    }

    /// Takes in what a later scan shows of the same launch, and returns whether there was more.
    pub fn follow(&mut self, report: &Report) -> bool {
        let container = self.entry.find_in(report);
        // With no session to tell launches apart, the key could by now be a later launch's.
        let is_same = |fresh: &Entry| {
            let has_own_key = fresh.session_id.or(fresh.live.key.lone_wrapper).is_some();
            let has_known_member = fresh.processes.iter().any(|victim| self.known.contains(&victim.identity()));
            fresh.consent != Consent::ForcedWeak && (has_own_key || has_known_member || fresh.consent <= Consent::Named)
        };
        // What a running container has started there since is no part of what was agreed to.
        let is_newly_shared =
            self.entry.consent == Consent::Unattended && container.is_some_and(|it| !it.in_use_by.is_empty());
        let Some(fresh) = container.and_then(Entry::of).filter(|fresh| is_same(fresh) && !is_newly_shared) else {
            if report.containers.iter().any(|other| other.id == self.entry.id) {
                self.entry.live.own_cgroup = None;
            }
            return false;
        };
        let added = fresh.processes.into_iter().filter(|victim| self.add(victim.clone())).count();
        for pgid in fresh.groups {
            if self.groups.iter().all(|group| group.pgid != pgid) {
                self.track(pgid);
            }
            if !self.entry.groups.contains(&pgid) {
                self.entry.groups.push(pgid);
            }
        }
        self.entry.live = fresh.live;
        added > 0
    }

    /// Notes who has ended or changed group, and drops each group that is gone or can no longer be vouched for.
    pub fn poll(&mut self, proc: &ProcDir, buffer: &mut Vec<u8>) {
        let mut occupied = FxHashSet::default();
        for victim in self.entry.processes.iter_mut().filter(|victim| !victim.is_gone()) {
            match proc.living(victim.identity(), buffer) {
                Ok(Some((process, _))) => {
                    victim.pgid = process.pgid;
                    occupied.insert(process.pgid);
                }
                Ok(None) => {
                    victim.note = None;
                    victim.outcome = match victim.signals.last() {
                        None => Outcome::AlreadyGone,
                        Some(Sent::Term) => Outcome::Terminated,
                        Some(Sent::Kill) => Outcome::Killed,
                    };
                }
                Err(_) => {}
            }
        }
        let (known, unverifiable) = (&self.known, &mut self.entry.surviving_groups);
        self.groups.retain_mut(|group| {
            group.has_living_victim = occupied.contains(&group.pgid);
            if !group.has_living_victim {
                let is_usurper = |(leader, _): (Process, _)| {
                    leader.start > group.oldest_member && !known.contains(&leader.identity())
                };
                if !signal::group_exists(group.pgid) || proc.process(Pid(group.pgid.0), buffer).is_ok_and(is_usurper) {
                    return false;
                }
                if group.verified.elapsed() > LONGEST_LAPSE {
                    unverifiable.push(group.pgid);
                    return false;
                }
            }
            group.verified = Instant::now();
            true
        });
    }

    /// A group exists, and none of its known members is alive.
    pub fn has_unexplained_group(&self) -> bool {
        self.groups.iter().any(|group| !group.has_living_victim)
    }

    /// Drops each such group that holds only zombies. A sweep of all processes can miss a member that forks and exits
    /// fast, so finding nothing proves nothing, and finding only zombies is settled by a KILL that they cannot feel.
    pub fn drop_dead_groups(&mut self, everyone: &[Process], proc: &ProcDir, buffer: &mut Vec<u8>) {
        self.poll(proc, buffer);
        let unexplained: Vec<Pgid> =
            self.groups.iter().filter(|group| !group.has_living_victim).map(|group| group.pgid).collect();
        for pgid in unexplained {
            let (living, zombies): (Vec<&Process>, Vec<&Process>) =
                everyone.iter().filter(|it| it.pgid == pgid).partition(|it| it.is_alive());
            if living.is_empty()
                && !zombies.is_empty()
                && (!self.is_active() || signal::to_group(pgid, Signal::KILL) != Err(Errno::PERM))
            {
                self.groups.retain(|group| group.pgid != pgid);
            }
        }
    }

    /// TERM reaches each process once: a second one could cut short what the first began.
    pub fn send(&mut self, sent: Sent, proc: &ProcDir, buffer: &mut Vec<u8>) {
        if !self.is_pursued() {
            return;
        }
        self.poll(proc, buffer);
        // TERM stays pending on a stopped process until CONT.
        let (first, then) = if sent == Sent::Term { (Signal::TERM, Some(Signal::CONT)) } else { (Signal::KILL, None) };
        let deliver = |send: &dyn Fn(Signal) -> rustix::io::Result<()>| send(first).inspect(|()| _ = then.map(send));
        let mut reached = FxHashSet::default();
        for group in self.groups.iter_mut().filter(|group| sent == Sent::Kill || !group.termed) {
            group.termed = true;
            reached.extend(deliver(&|it| signal::to_group(group.pgid, it)).ok().map(|()| group.pgid));
        }
        let is_due = |it: &&mut Victim| !it.is_gone() && self.stage.signals(it) && !it.signals.contains(&sent);
        for victim in self.entry.processes.iter_mut().filter(is_due) {
            let result = if reached.contains(&victim.pgid) {
                Ok(())
            } else {
                deliver(&|it| signal::to_process(proc, victim.identity(), it))
            };
            match result {
                Ok(()) => victim.signals.push(sent),
                Err(error) if means_gone(error) => {}
                Err(error) => victim.note = Some(advice::for_failed_signal(error)),
            }
        }
    }

    /// YARN starts nothing more in the cgroup of a container that it is done with.
    fn own_cgroup(&self) -> Option<&Path> {
        self.entry.live.own_cgroup.as_deref().filter(|_| self.is_active() && self.entry.consent == Consent::Unattended)
    }

    /// Reaches members that fork and change group faster than any scan.
    ///
    /// Anything in the cgroup that is not in the plan must have started since `scanned`, and so be a member's child.
    pub fn kill_cgroup(&self, scanned: StartMs, proc: &ProcDir, buffer: &mut Vec<u8>) {
        let is_ours = |pid: Pid| match proc.process(pid, buffer) {
            Ok((process, _)) => {
                self.known.contains(&process.identity()) || (process.start >= scanned && !process.terminal)
            }
            Err(error) => pid.0 > 0 && means_gone(error),
        };
        if let Some(folder) = self
            .own_cgroup()
            .filter(|folder| cgroups::occupants(folder).is_ok_and(|pids| pids.into_iter().all(is_ours)))
        {
            // Cgroup v1 and older kernels lack the file. What survives for that reason is reported.
            let _ = signal::to_cgroup(folder);
        }
    }

    /// Its cgroup holds something that no scan was quick enough to see. A person's shell does not count.
    pub fn has_unseen_members(&self, proc: &ProcDir, buffer: &mut Vec<u8>) -> bool {
        let is_unseen = |pid| {
            proc.process(pid, buffer).map_or(true, |(it, _)| !it.terminal && !self.known.contains(&it.identity()))
        };
        self.own_cgroup()
            .is_some_and(|folder| cgroups::occupants(folder).is_ok_and(|pids| pids.into_iter().any(is_unseen)))
    }

    pub fn finish(mut self, interrupted: bool, proc: &ProcDir, buffer: &mut Vec<u8>) -> Entry {
        self.poll(proc, buffer);
        self.entry.cgroup_occupied = self.has_unseen_members(proc, buffer);
        self.entry
            .surviving_groups
            .extend(self.groups.iter().filter(|group| !group.has_living_victim).map(|group| group.pgid));
        for victim in self.entry.processes.iter_mut().filter(|victim| !victim.is_gone()) {
            victim.outcome = if victim.signals.is_empty() { Outcome::NotSignalled } else { Outcome::Survived };
            if victim.outcome == Outcome::Survived && victim.note.is_none() {
                let process = proc.living(victim.identity(), buffer).ok().flatten().map(|(process, _)| process);
                victim.note = Some(advice::for_survivor(victim, process.as_ref(), interrupted));
            }
        }
        self.entry
    }
}
