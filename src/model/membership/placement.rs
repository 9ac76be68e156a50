//! Which of a container's launches a process goes to, or whether it reveals a new one.

use super::builder::LaunchBuilder;
use super::candidate::{Candidate, Case};
use crate::assessment::Sign;
use crate::facts::{LaunchIndex, ProcessIndex};
use crate::ids::{Pid, Uid};

pub enum Placement {
    Join(LaunchIndex),
    /// It is the payload that this wrapper was waiting for.
    Complete {
        launch: LaunchIndex,
        session: Pid,
        leader: ProcessIndex,
    },
    Open {
        session: Option<Pid>,
        leader: Option<ProcessIndex>,
    },
    /// Nothing names the session, but the process is in one that has lost its leader.
    OpenWithGuess(Pid),
}

impl Placement {
    pub fn of(case: Case, sign: Sign) -> Placement {
        if let Some(key) = case.candidate.proven {
            let has_lone_wrapper = |&it: &LaunchIndex| case.builder.launches[it].key(case.known) == key;
            let current = case.builder.current(case.id).filter(has_lone_wrapper);
            return current.map_or_else(|| Placement::by_session(case, key.session), Placement::Join);
        }
        match sign {
            Sign::Lineage => Placement::by_record(case),
            Sign::PidFile => Placement::by_session(case, Some(case.process.sid)),
            Sign::Environment if case.has_jvm_pid() => Placement::by_session(case, case.jvm_pid()),
            _ => case.session_of.map_or_else(|| Placement::by_age(case), Placement::Join),
        }
    }

    pub fn of_weak_match(case: Case) -> Placement {
        let nearest = case.named_launch().or(case.builder.current(case.id));
        nearest.map_or(Placement::Open { session: None, leader: None }, Placement::Join)
    }

    fn by_record(case: Case) -> Placement {
        let Some(recorded) = case.candidate.recorded else { return Placement::by_age(case) };
        let has_its_wrapper = |&launch: &LaunchIndex| {
            let wrapper = case.builder.launches[launch].wrapper_process().map(|it| case.known.process(it).identity());
            wrapper.is_some() && wrapper == recorded.wrapper.and_then(|it| it.identity())
        };
        match (case.builder.current(case.id).filter(has_its_wrapper), recorded.session) {
            (Some(launch), _) => Placement::Join(launch),
            (None, Some(session)) => Placement::by_session(case, Some(session.pid)),
            (None, None) if case.has_jvm_pid() => Placement::by_session(case, case.jvm_pid()),
            (None, None) => Placement::by_age(case),
        }
    }

    fn by_session(case: Case, session: Option<Pid>) -> Placement {
        if let Some(launch) = case.builder.with_session(case.container(), session) {
            return Placement::Join(launch);
        }
        // A younger process with that pid has only inherited the number.
        let living = session.and_then(|pid| case.known.living(pid).ok()?);
        let leader = living.filter(|&leader| case.known.process(leader).start <= case.process.start);
        match (case.waiting_wrapper(), session, leader) {
            (Some(launch), Some(session), Some(leader)) => Placement::Complete { launch, session, leader },
            _ => Placement::Open { session, leader },
        }
    }

    /// For a process that does not say which launch it is from: the current one, unless it is older than that.
    fn by_age(case: Case) -> Placement {
        let (builder, process) = (case.builder, case.process);
        if let Some(launch) = builder.with_session(case.container(), Some(process.sid)) {
            return Placement::Join(launch);
        }
        let current = case.launches().map(|launches| launches.current).or_else(|| with_same_cgroup(case));
        let is_payload = case.origin().is_ok_and(|origin| origin.is_namespace_init());
        let current = current.filter(|&launch| {
            let launch = &builder.launches[launch];
            let is_later_launch = launch.wrapper.is_some() && launch.start > process.start;
            // A job can make a PID namespace of its own, but not before its session process has started.
            let has_payload = launch.leader.is_some_and(|leader| case.known.process(leader).start <= process.start);
            !is_later_launch && (has_payload || !is_payload)
        });
        let has_lost_leader = process.pgid == process.sid.as_group() && case.known.living(process.sid) == Ok(None);
        match current {
            Some(launch) => Placement::Join(launch),
            None if is_payload => Placement::by_session(case, Some(process.pid)),
            None if has_lost_leader && !builder.is_shared_session(process.sid) => Placement::OpenWithGuess(process.sid),
            None => Placement::by_session(case, None),
        }
    }

    pub fn carry_out<'a>(self, builder: &mut LaunchBuilder<'a>, candidate: &Candidate<'a>) -> LaunchIndex {
        let mut open = || builder.open(&candidate.claim, candidate.context.clone(), None);
        let (launch, session, leader) = match self {
            Placement::Join(launch) => return launch,
            Placement::Complete { launch, session, leader } => (launch, Some(session), Some(leader)),
            Placement::Open { session, leader } => (open(), session, leader),
            Placement::OpenWithGuess(session) => {
                let launch = open();
                builder.mark_session_as_guess(launch);
                (launch, Some(session), None)
            }
        };
        if let Some(recorded) = candidate.recorded {
            builder.launches[launch].start = builder.launches[launch].start.min(recorded.started);
        }
        builder.set_session(launch, session, leader);
        launch
    }
}

/// A process that names no local dir has no account to go by while its NodeManager is down, but its cgroup has one.
fn with_same_cgroup(case: Case) -> Option<LaunchIndex> {
    let (cgroup, launch) = (case.mentions().cgroup?, case.builder.current(case.id)?);
    let launch_found = &case.builder.launches[launch];
    let made_it = launch_found.context.owner.is_some_and(|owner| cgroup.owners.contains(&owner) || owner == Uid::ROOT);
    let is_setuid_wrapper = |wrapper| case.known.origin(wrapper).is_ok_and(|origin| origin.real_root);
    (made_it || launch_found.wrapper_process().is_some_and(is_setuid_wrapper)).then_some(launch)
}
