//! Whether the containers would survive a clean restart of their NodeManager.

use super::fate::{self, Position, Steps};
use super::setup::{self, Unit};
use crate::assessment::check::{Answer, Check, CheckedContainer, Fate, Question, Reason, Topic};
use crate::assessment::{Container, EvidenceCode, NodeManagerState, Process, Report, Role, Status};
use crate::collect::proc_dir::ProcDir;
use crate::collect::systemd;
use crate::facts::{Disk, PidFile, Read};
use crate::scan::contact::Contact;
use crate::scan::scanner::Scanner;
use crate::text::human;

/// `report` is the scanner's last.
pub fn restart(scanner: &Scanner, report: &Report) -> Check {
    let mut containers: Vec<CheckedContainer> = report.containers.iter().map(apart_from_the_restart).collect();
    let contacts = scanner.contacts(report);
    let (mut reasons, is_one_of_several) = (Vec::new(), contacts.len() > 1);
    if contacts.is_empty() {
        reasons.push(Reason::new(Topic::Nodemanager, Answer::CannotTell, "No NodeManager is running."));
    }
    for contact in contacts {
        let pid = contact.identity.pid;
        for mut reason in judge(scanner, report, contact, &mut containers) {
            if is_one_of_several {
                reason.text = format!("NodeManager {pid}: {}", reason.text).into();
            }
            reasons.push(reason);
        }
    }
    for (fate, answer, outcome) in [
        (Fate::Leaks, Answer::No, "would leak"),
        (Fate::Killed, Answer::No, "would be killed"),
        (Fate::Unknown, Answer::CannotTell, "could not be judged"),
        (Fate::Survives, Answer::Yes, "would survive"),
    ] {
        let count = containers.iter().filter(|container| container.fate == Some(fate)).count();
        if count > 0 {
            reasons.push(Reason::new(
                Topic::Containers,
                answer,
                format!("{} {outcome}.", human::count(count, "container")),
            ));
        }
    }
    if containers.is_empty() && report.coverage.complete {
        reasons.push(Reason::new(Topic::Containers, Answer::Yes, "There is no container to lose."));
    }
    containers.sort_by_key(|container| container.fate);
    Check::new(Question::Restart, report, reasons, containers)
}

/// What can be said of a container before its NodeManager's setup is known.
fn apart_from_the_restart(container: &Container) -> CheckedContainer {
    let (fate, why) = match container.status {
        Status::Orphaned => (Fate::AlreadyOrphaned, "a restart will not give it back to YARN"),
        Status::Stopping => (Fate::Stopping, "it is ending anyway"),
        Status::Unknown | Status::Unsupervised | Status::Later(_) => {
            (Fate::Unknown, "no NodeManager is known to hold it")
        }
        Status::Running | Status::Degraded => (Fate::Unknown, "its NodeManager's setup is not known"),
    };
    CheckedContainer { fate: Some(fate), why: Some(why.into()), ..CheckedContainer::of(container) }
}

/// Gives this NodeManager's containers their fates. `checked` is in the order of the report's containers.
fn judge(scanner: &Scanner, report: &Report, contact: Contact, checked: &mut [CheckedContainer]) -> Vec<Reason> {
    let (pid, proc) = (contact.identity.pid, scanner.proc());
    let state = report.node_managers.iter().find(|manager| manager.pid == pid).map(|manager| manager.state);
    if let Some(state) = state.filter(|&state| state != NodeManagerState::Running) {
        let text = format!("The NodeManager is {}, so it may not stop cleanly.", state.words());
        return vec![Reason::new(Topic::Nodemanager, Answer::CannotTell, text)];
    }
    let setup = match setup::read(&proc, contact, scanner.time_left()) {
        Ok(setup) => setup,
        Err(why) => return vec![Reason::new(Topic::Configuration, Answer::CannotTell, why)],
    };
    let steps = Steps::of(&setup);
    // Where stopping the unit spares its cgroup, it does not matter who is in it.
    let unit = setup.unit.as_ref().filter(|_| steps.systemd_kills != Some(false));
    let (mut held, mut in_unit) = (0, 0);
    for (container, checked) in report.containers.iter().zip(checked) {
        if container.node_manager_pid != Some(pid) || !matches!(container.status, Status::Running | Status::Degraded) {
            continue;
        }
        let position = position(container, unit, &proc, &scanner.facts().disks);
        held += 1;
        in_unit += usize::from([position.is_payload_in_unit, position.is_wrapper_in_unit] != [Some(false); 2]);
        let (fate, why) = steps.fate(position);
        (checked.fate, checked.why) = (Some(fate), why.map(Into::into));
    }
    let mut reasons = fate::reasons(&setup, steps, if held > 0 { Answer::No } else { Answer::Yes });
    reasons.push(about_systemd(setup.unit.as_ref(), steps, in_unit));
    reasons
}

fn position(container: &Container, unit: Option<&Unit>, proc: &ProcDir, disks: &[Disk]) -> Position {
    let is_in_unit = |process: Option<&Process>| {
        let (Some(unit), Some(process)) = (unit, process) else { return Some(false) };
        let service = systemd::service_of(proc, process.pid.into(), &mut Vec::new()).ok()?;
        Some(service.as_ref() == Some(&unit.service))
    };
    let is_without_pid_file =
        container.shows(EvidenceCode::PidFileGone) || container.shows(EvidenceCode::PidFileUnusable);
    let is_read_only = |disk: &&Disk| matches!(disk.private, Read::Value(Some(private)) if private.read_only);
    let mut on_read_only_disks =
        disks.iter().filter(is_read_only).filter_map(|disk| disk.containers.get(&container.id));
    Position {
        has_pid_file: match container.shows(EvidenceCode::PidFileNamesLaunch) {
            true => Some(true),
            false => is_without_pid_file.then_some(false),
        },
        is_on_read_only_disk: on_read_only_disks.any(|it| matches!(it.pid_file, Read::Value(PidFile::Names { .. }))),
        is_payload_in_unit: is_in_unit(container.main_process()),
        is_wrapper_in_unit: is_in_unit(container.processes.iter().find(|process| process.role == Role::Wrapper)),
    }
}

fn about_systemd(unit: Option<&Unit>, steps: Steps, in_unit: usize) -> Reason {
    let Some(Unit { service, kill_mode }) = unit else {
        return Reason::new(Topic::KillMode, Answer::Yes, "It is in no systemd service.");
    };
    let (name, exposed) = (&service.name, human::count(in_unit, "container"));
    let (answer, text) = match kill_mode {
        Ok(mode) if steps.systemd_kills == Some(false) => (Answer::Yes, format!("{name} has KillMode={mode}.")),
        _ if in_unit == 0 => (Answer::Yes, format!("No container is in the cgroup of {name}.")),
        Ok(mode) => {
            (Answer::No, format!("{name} has KillMode={mode}, and {exposed} in its cgroup. Set KillMode=process."))
        }
        Err(why) => {
            (Answer::CannotTell, format!("{name} has {exposed} in its cgroup, and its KillMode is not known: {why}."))
        }
    };
    Reason::new(Topic::KillMode, answer, text)
}
