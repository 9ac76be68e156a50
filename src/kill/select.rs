//! From what the operator asked for to a plan, or to a refusal.

use std::collections::BTreeSet;
use std::time::Duration;

use super::plan::{Entry, Plan};
use crate::assessment::{Consent, Container, LaunchKey, Report, Sign, Status};
use crate::ids::{ContainerId, Pid, Target};
use crate::render::describe;
use crate::text::{Text, human};

pub enum Selection {
    Orphans,
    Targets {
        targets: Vec<Target>,
        force: bool,
    },
    /// Chosen in the UI, whose dialog asks for the consent that each needs.
    Launches(Vec<LaunchKey>),
}

/// For unattended use.
#[derive(Default)]
pub struct Limits {
    pub min_age: Option<Duration>,
    /// Both count container ids, since one container can leave many launches.
    pub max: Option<usize>,
    pub max_unconfirmed: Option<usize>,
    pub exclude: Vec<Target>,
}

pub fn plan(report: &Report, scope: &Selection, limits: &Limits) -> Plan {
    let mut plan = Plan::default();
    let is_chosen = |container: &Container| match scope {
        Selection::Orphans => container.status == Status::Orphaned,
        Selection::Targets { targets, .. } => targets.iter().any(|&target| container.matches(target)),
        Selection::Launches(keys) => container.live.as_ref().is_some_and(|live| keys.contains(&live.key)),
    };
    let consent = match scope {
        Selection::Orphans => Consent::Unattended,
        Selection::Targets { force: false, .. } => Consent::Named,
        Selection::Targets { force: true, .. } | Selection::Launches(_) => Consent::ForcedWeak,
    };
    let mut unconfirmed = BTreeSet::new();
    for container in report.containers.iter().filter(|container| is_chosen(container)) {
        let Some(entry) = Entry::of(container) else { continue };
        if let Some(why) = reason_to_leave(container, consent, limits) {
            plan.notes.push(format!("Left alone: {}: {why}.", container.id).into());
        } else if entry.processes.is_empty() {
            plan.refusals
                .push(format!("Nothing in {} may be signalled. {}", entry.id, human::list(&entry.warnings)).into());
        } else {
            unconfirmed.extend((!container.confirmed).then_some(entry.id));
            plan.containers.push(entry);
        }
    }

    match scope {
        Selection::Targets { targets, .. } => {
            plan.refusals.extend(targets.iter().filter_map(|&target| refusal(report, target, consent)))
        }
        Selection::Orphans if plan.containers.is_empty() && !report.coverage.complete => {
            plan.refusals.push("No orphan was found to end, but the scan could not see everything.".into());
        }
        _ => {}
    }
    let ids: BTreeSet<ContainerId> = plan.containers.iter().map(|entry| entry.id).collect();
    if let Some(max) = limits.max.filter(|&max| ids.len() > max) {
        let count = human::count(ids.len(), "container");
        plan.refusals.push(format!("{count} would be ended, which is over --max {max}. Look at them first.").into());
    }
    if let Some(max) = limits.max_unconfirmed.filter(|&max| unconfirmed.len() > max) {
        let count = human::count(unconfirmed.len(), "container");
        let why = format!("{count} would be ended without the NodeManager's word, which is over --max-unconfirmed");
        plan.refusals.push(format!("{why} {max}. Look at them first.").into());
    }
    if !plan.refusals.is_empty() {
        plan.containers.clear();
        plan.notes.extend(ids.iter().map(|id| {
            let word = if unconfirmed.contains(id) { "unconfirmed" } else { "confirmed by its NodeManager" };
            Text::from(format!("Not ended: {id}, {word}."))
        }));
        plan.refused = ids.into_iter().collect();
    }
    plan.notes.extend(describe::gaps(report).map(Text::from));
    plan
}

fn reason_to_leave(container: &Container, consent: Consent, limits: &Limits) -> Option<String> {
    let (needed, age) = container.live.as_ref().map(|live| (live.consent, live.broken_for))?;
    match (limits.min_age, age) {
        _ if needed > consent && !container.in_use_by.is_empty() => {
            Some(format!("it is in use by {}; name it to end it", human::list(&container.in_use_by)))
        }
        _ if needed > consent && container.is_lost_orphan() => {
            Some("some of it could not be read; name it to end it".to_owned())
        }
        _ if needed > consent && needed == Consent::Named => {
            Some("YARN may still want it; name it to end it".to_owned())
        }
        _ if needed > consent => Some(format!("it is {}", container.status)),
        _ if limits.exclude.iter().any(|&target| container.matches(target)) => Some("it is excluded".to_owned()),
        (Some(_), None) => Some("nothing dates it, so it cannot meet --min-age".to_owned()),
        (Some(least), Some(age)) if age < least => {
            Some(format!("it broke only {} ago", human::seconds(Duration::from_secs(age.as_secs()))))
        }
        _ => None,
    }
}

/// Why a named target cannot be acted on at all. One that holds both orphans and healthy launches gives up its orphans.
fn refusal(report: &Report, target: Target, consent: Consent) -> Option<Text> {
    let Some(worst) = report.matching(target).next() else { return Some(stranger(report, target).into()) };
    let needed = worst.live.as_ref()?.consent;
    let is_weak_match =
        matches!(target, Target::Process(pid) if worst.process(pid).is_some_and(|it| it.sign == Sign::Weak));
    if is_weak_match && needed != Consent::ForcedWeak {
        Some(format!("{target} only resembles a member of {}, so it is not signalled.", worst.id).into())
    } else if needed > consent {
        let (status, application) = (worst.status, worst.application_id);
        let advice = match &worst.remedy {
            Some(remedy) => format!("{remedy} To end it anyway, add --force."),
            None => format!("Use `yarn application -kill {application}`, or insist with --force."),
        };
        Some(format!("{target} is {status}, not orphaned. {advice}").into())
    } else {
        None
    }
}

fn stranger(report: &Report, target: Target) -> String {
    let Target::Process(pid) = target else { return format!("{target} has no processes on this host.") };
    if pid == Pid::INIT {
        "pid 1 is never signalled.".to_owned()
    } else if report.verified_node_managers().any(|manager| manager.pid == pid) {
        format!("{target} is a NodeManager, which is never signalled.")
    } else if let Some(localizer) = report.localizers.iter().find(|localizer| localizer.pid == pid) {
        describe::localizer(localizer)
    } else {
        format!("{target} is not part of any YARN container.")
    }
}
