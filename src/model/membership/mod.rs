//! Which launch each process belongs to, and whether that is proven. This is decided here and nowhere else.
//!
//! Real wrappers come first, with all that descends from them. Every other process that names a container is a
//! candidate: `signs` can prove it, and `vetoes` can doubt it. What is not proven is listed as a weak match.

mod builder;
mod candidate;
mod numbering;
mod pid_files;
mod placement;
mod signs;
mod vetoes;
mod wrappers;

use builder::LaunchBuilder;
use candidate::Candidate;
use placement::Placement;

use super::host::Host;
use super::landmarks::Landmarks;
use super::launch::{Launch, Provenance};
use super::mentions::{Mentions, is_examined};
use crate::assessment::{Doubt, Sign};
use crate::facts::{LaunchIndex, Needs, ProcessIndex};

pub fn launches<'a>(host: Host<'a>, landmarks: &Landmarks<'a>) -> Result<Vec<Launch<'a>>, Box<Needs>> {
    let known = host.known;
    let mut builder = LaunchBuilder::new(host, landmarks);
    wrappers::add(&mut builder, landmarks);
    known.check()?;

    let mut candidates = Vec::new();
    for index in host.tree.oldest_first().filter(|&index| builder.is_free(index)) {
        let is_remembered = known.facts.proven.contains_key(&known.process(index).identity())
            || (known.recorded_launch(index).is_some() && known.process(index).is_alive());
        if is_examined(known, host.tree, index) || is_remembered {
            candidates.push((index, Mentions::of(known, index)));
        }
    }
    for &(index, _) in candidates.iter().filter(|(_, mentions)| mentions.complete().is_err()) {
        builder.note_unreadable(index);
    }
    let candidates: Vec<Candidate> =
        candidates.into_iter().filter_map(|(index, mentions)| Candidate::of(&builder, index, mentions)).collect();
    known.check()?;

    builder.numbering.include(candidates.iter().map(|candidate| candidate.claim.process));
    let mut doubts = Vec::new();
    for sign in signs::LEADING {
        for candidate in &candidates {
            if let Some(launch) = try_to_prove(&mut builder, candidate, sign, None, &mut doubts) {
                add_session_mates(&mut builder, candidate, launch, &mut doubts);
            }
        }
    }
    add_weak_matches(&mut builder, &candidates, doubts);
    let launches = builder.finish(pid_files::says);
    known.check()?;
    Ok(launches)
}

/// Why a process was not proven, and beside which launch to list it if that is known.
struct Doubted {
    process: ProcessIndex,
    doubt: Doubt,
    launch: Option<LaunchIndex>,
}

/// Adds the candidate to a launch if it has this sign, enough to go with it, and no veto.
fn try_to_prove<'a>(
    builder: &mut LaunchBuilder<'a>,
    candidate: &Candidate<'a>,
    sign: Sign,
    session_of: Option<LaunchIndex>,
    doubts: &mut Vec<Doubted>,
) -> Option<LaunchIndex> {
    let process = candidate.claim.process;
    if !builder.is_free(process) {
        return None;
    }
    let case = candidate.case(builder, session_of);
    let weight = signs::weigh(case, sign)?;
    if let Some(doubt) = vetoes::first(case, weight) {
        if doubt == Doubt::Unreadable {
            builder.note_unreadable(process);
        }
        doubts.push(Doubted { process, doubt, launch: session_of });
        return None;
    }
    let (placement, root) = (Placement::of(case, sign), if sign == Sign::PidFile { case.root() } else { process });
    let launch = placement.carry_out(builder, candidate);
    builder.take(launch, root, Provenance::Proven(sign));
    builder.take(launch, process, Provenance::Proven(sign));
    Some(launch)
}

/// Tries the other processes of a new member's session, whose leader is dead and so ties them by no descent.
fn add_session_mates<'a>(
    builder: &mut LaunchBuilder<'a>,
    member: &Candidate<'a>,
    launch: LaunchIndex,
    doubts: &mut Vec<Doubted>,
) {
    let host = builder.host;
    let session = host.known.process(member.claim.process).sid;
    if host.known.living(session) != Ok(None) || !builder.visit_session(session) {
        return;
    }
    let is_launchs_own = builder.is_named_session(launch, session);
    for index in host.tree.reparented_in(session) {
        if !builder.is_free(index) || !host.known.process(index).is_alive() {
            continue;
        }
        let mentions = Mentions::of(host.known, index);
        if !is_launchs_own && mentions.ids().any(|id| id != member.claim.id) {
            continue;
        }
        let mate = member.session_mate(host.known, index, mentions);
        // Its own environment can name another launch of the same container.
        let signs = [Sign::Environment, Sign::Session].into_iter();
        if signs.filter_map(|sign| try_to_prove(builder, &mate, sign, Some(launch), doubts)).next().is_none() {
            doubts.push(Doubted { process: index, doubt: Doubt::OneSign, launch: Some(launch) });
        }
    }
}

/// Nothing is dropped for failing a test.
fn add_weak_matches<'a>(builder: &mut LaunchBuilder<'a>, candidates: &[Candidate<'a>], mut doubts: Vec<Doubted>) {
    // The first doubt about a process is the one that stood against its best sign.
    doubts.sort_by_key(|doubted| doubted.process);
    doubts.dedup_by_key(|doubted| doubted.process);
    for candidate in candidates {
        let process = candidate.claim.process;
        if !builder.is_free(process) {
            continue;
        }
        let case = candidate.case(builder, None);
        let doubted = doubts.binary_search_by_key(&process, |doubted| doubted.process).ok().map(|at| &doubts[at]);
        let doubt = doubted.map_or_else(|| vetoes::of_lone_sign(case), |doubted| doubted.doubt);
        let launch = Placement::of_weak_match(case).carry_out(builder, candidate);
        builder.take(launch, process, Provenance::Doubted(doubt));
    }
    for Doubted { process, doubt, launch } in doubts {
        if let Some(launch) = launch {
            builder.take(launch, process, Provenance::Doubted(doubt));
        }
    }
}
