//! The signs that tie a process to a container. A strong sign is proof, and so are any two others.
//!
//! Descent from a member and a session that a member leads are the kernel's own facts, and `builder` follows them.

use super::candidate::Case;
use crate::assessment::Sign;
use crate::facts::recorded::Ancestry;
use crate::facts::{Environment, PathKind};

/// How much a sign, or a set of them, shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Weight {
    /// A job or a person can bring it about.
    Supporting,
    /// It is enough alone.
    Strong,
    /// Its ancestry was seen, so no veto applies.
    Certain,
}

/// The name under which a sign is reported, its weight, and its test.
type Rule = (Sign, Weight, fn(Case) -> bool);

const SIGNS: [Rule; 13] = [
    (Sign::Descent, Weight::Certain, was_proven_earlier),
    (Sign::Lineage, Weight::Certain, |case| matches!(case.known.ancestry(case.index), Some(Ancestry::Launch(_)))),
    (Sign::Lineage, Weight::Strong, |case| case.candidate.recorded.is_some()),
    (Sign::PidFile, Weight::Supporting, |case| case.is_in_pid_files_session()),
    (Sign::Environment, Weight::Supporting, has_container_id),
    (Sign::Environment, Weight::Supporting, |case| case.has_jvm_pid()),
    (Sign::Cgroup, Weight::Strong, |case| case.is_in_yarns_cgroup()),
    (Sign::Session, Weight::Strong, is_in_members_launch_session),
    (Sign::Session, Weight::Supporting, |case| case.session_of.is_some()),
    (Sign::Session, Weight::Supporting, has_blank_environment_beside_member),
    (Sign::Folders, Weight::Supporting, is_in_work_dir),
    (Sign::Folders, Weight::Supporting, writes_to_log_dir),
    (Sign::Folders, Weight::Supporting, has_lost_leader_and_kept_output),
];

/// The order in which candidates are tried. Those that name their launch's session come before those that cannot.
pub const LEADING: [Sign; 6] =
    [Sign::Descent, Sign::Lineage, Sign::PidFile, Sign::Environment, Sign::Cgroup, Sign::Folders];

/// How well `sign` proves the candidate, with whatever other signs it has. `None` if it does not.
pub fn weigh(case: Case, sign: Sign) -> Option<Weight> {
    let weight = SIGNS.iter().filter(|rule| rule.0 == sign && rule.2(case)).map(|rule| rule.1).max()?;
    let has_two = || SIGNS.iter().filter(|rule| rule.2(case)).nth(1).is_some();
    (weight > Weight::Supporting || has_two()).then_some(weight)
}

fn was_proven_earlier(case: Case) -> bool {
    case.candidate.proven.is_some()
}

fn has_container_id(case: Case) -> bool {
    case.candidate.claim.env.is_some()
}

/// A dead leader's number may since have gone to another session, so it takes a member inside to vouch for it.
fn is_in_members_launch_session(case: Case) -> bool {
    case.session_of.is_some_and(|launch| case.builder.is_named_session(launch, case.process.sid))
}

/// An ordinary environment without the id would show that the session is some service's, which the member only visits.
fn has_blank_environment_beside_member(case: Case) -> bool {
    case.session_of.is_some() && case.known.env(case.index) == Ok(&Environment::Blank)
}

fn is_in_work_dir(case: Case) -> bool {
    let mentions = case.mentions();
    let has_it_mounted = mentions.image.is_some_and(|image| image.id == case.id && image.place.is_some());
    mentions.cwd_in(case.id).is_some() || mentions.has_path(case.id, PathKind::WorkFile) || has_it_mounted
}

fn writes_to_log_dir(case: Case) -> bool {
    let mentions = case.mentions();
    let has_it_mounted = mentions.image.is_some_and(|image| image.id == case.id);
    [PathKind::LaunchLog, PathKind::OtherLog].iter().any(|&kind| mentions.has_path(case.id, kind)) || has_it_mounted
}

fn has_lost_leader_and_kept_output(case: Case) -> bool {
    case.mentions().has_path(case.id, PathKind::LaunchLog) && case.known.living(case.process.sid) == Ok(None)
}
