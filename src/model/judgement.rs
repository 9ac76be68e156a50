//! Everything that is concluded about one launch.

use jiff::Timestamp;

use super::dating::{self, Dating};
use super::host::Host;
use super::launch::Launch;
use super::launch_evidence::LaunchEvidence;
use super::record;
use super::sharing::{HeldLaunches, Sharing};
use super::suspect_timer::Round;
use super::verdict::Verdict;
use crate::assessment::{Consent, Control, Status};
use crate::facts::{Needs, Parts};

pub struct Judgement<'a> {
    pub launch: &'a Launch<'a>,
    pub evidence: LaunchEvidence<'a>,
    pub verdict: Verdict,
    /// When it broke, if it has and something dates that.
    pub since: Option<Timestamp>,
    pub sharing: Sharing,
    is_date_unreadable: bool,
}

pub fn of_all<'a>(
    host: Host<'a>,
    launches: &'a [Launch<'a>],
    timer: &mut Round,
) -> Result<Vec<Judgement<'a>>, Box<Needs>> {
    let mut judgements: Vec<Judgement> = launches.iter().map(|launch| Judgement::of(host, launch)).collect();
    host.known.check()?;

    for it in judgements.iter().filter(|it| it.verdict.status == Status::Unknown) {
        timer.ask_for_quick_second_look(it.launch.key(host.known), it.verdict, it.launch.identities(host.known));
    }
    if !judgements.iter().any(|it| it.verdict.is_suspect()) {
        return Ok(judgements);
    }
    let with_control = judgements.iter().map(|it| (it.launch, it.verdict.control == Control::Lost));
    let held = HeldLaunches::new(host, with_control);
    for it in judgements.iter_mut().filter(|it| it.verdict.is_suspect()) {
        it.sharing = held.sharing(it.launch);
        let dating = dating::of(host, it.launch, &it.evidence, it.verdict);
        // It may have broken only a moment ago.
        it.is_date_unreadable = dating.is_err();
        let Dating { since, extra_window } = dating.unwrap_or_default();
        it.since = since;
        it.evidence.kill_window = it.evidence.kill_window.map(|window| window + extra_window);
        let members = it.launch.identities(host.known);
        // Having been seen so by an earlier run is as good as a second look, and dates what nothing else does.
        if since.is_none() && it.verdict.status == Status::Orphaned {
            it.since = record::first_seen(host.known, it.launch, it.verdict);
            if it.since.is_some() {
                continue;
            }
        }
        if !timer.is_settled(it.launch.key(host.known), it.verdict, it.since, it.evidence.kill_window, members) {
            it.verdict = Verdict { status: Status::Stopping, reason: None, ..it.verdict };
        }
    }
    Ok(judgements)
}

impl<'a> Judgement<'a> {
    fn of(host: Host<'a>, launch: &'a Launch<'a>) -> Judgement<'a> {
        let mut evidence = LaunchEvidence::of(host, launch);
        let from_files = Verdict::of(&evidence);
        evidence.ask_node_manager(host, launch, from_files.control == Control::Lost);
        if from_files.is_suspect() {
            prefetch(host, launch);
            let _ = dating::of(host, launch, &evidence, from_files);
        }
        Judgement {
            launch,
            verdict: Verdict::of(&evidence),
            evidence,
            since: None,
            sharing: Sharing::default(),
            is_date_unreadable: false,
        }
    }

    pub fn consent(&self) -> Consent {
        let is_all_read = self.sharing.unreadable.is_empty() && !self.is_date_unreadable;
        let is_surely_leaked =
            self.verdict.control == Control::Lost && self.sharing.in_use_by.is_empty() && is_all_read;
        match self.verdict.status {
            Status::Orphaned if is_surely_leaked => Consent::Unattended,
            Status::Orphaned => Consent::Named,
            _ if self.evidence.only_weak => Consent::ForcedWeak,
            _ => Consent::Forced,
        }
    }
}

fn prefetch(host: Host, launch: &Launch) {
    for index in launch.core() {
        let mut parts = Parts::UID | Parts::COMMAND | Parts::ENV | Parts::PLACES;
        parts.set(Parts::SHUTDOWN, host.known.process(index).name == "java");
        host.known.prefetch(index, parts);
    }
}
