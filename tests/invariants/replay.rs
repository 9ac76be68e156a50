//! The real pipeline over recorded facts.

use std::time::Duration;

use yreap::assessment::Report;
use yreap::facts::{Details, Facts, FileNeed, Needs, ProcessIndex, Read};
use yreap::model::SuspectTimer;
use yreap::scan::{self, Source};

/// Gives what it is asked for and no more. What the recording lacks counts as a read that did not return.
struct Recording<'a>(&'a Facts);

impl Source for Recording<'_> {
    fn read(&mut self, facts: &mut Facts, needs: &Needs) {
        let all = self.0;
        for &(index, parts) in &needs.processes {
            facts.processes[index].details.take(parts, all.processes[index].details.clone());
        }
        facts
            .user_names
            .extend(needs.user_names.iter().filter_map(|uid| Some((*uid, all.user_names.get(uid)?.clone()))));
        if needs.remnants.is_some() {
            facts.remnants = all.remnants.clone();
        }
        let manager = |index: ProcessIndex| all.node_managers.get(&all.processes[index].pid);
        for &index in &needs.configs {
            facts.node_manager_mut(index).config = manager(index).map(|it| it.config.clone()).unwrap_or_default();
        }
        for question in &needs.questions {
            let Some(recorded) = manager(question.node_manager) else { continue };
            let asked = facts.node_manager_mut(question.node_manager);
            (asked.rest, asked.granted_mb) = (recorded.rest.clone(), recorded.granted_mb.clone());
            asked.answers.extend(question.id.and_then(|id| Some((id, recorded.answers.get(&id)?.clone()))));
        }
        for need in &needs.logs {
            let log = manager(need.node_manager).and_then(|manager| manager.logs.get(&need.id));
            let asked = facts.node_manager_mut(need.node_manager);
            asked.log_problem = manager(need.node_manager).and_then(|manager| manager.log_problem.clone());
            asked.logs.extend(log.filter(|&&(since, _)| since <= need.since).map(|log| (need.id, log.clone())));
        }

        let disk = |mounts, path: &str| all.disks.iter().find(|disk| disk.mounts == mounts && disk.path == path);
        for need in &needs.disks {
            facts.disks.extend(disk(need.mounts, &need.path).map(|disk| need.answered(disk.private.clone())));
        }
        for (index, need) in &needs.files {
            let asked = &mut facts.disks[*index];
            let Some(recorded) = disk(asked.mounts, &asked.path) else { continue };
            let folder = |id| recorded.containers.get(id).cloned().unwrap_or_default();
            match need {
                FileNeed::PidFile(id) | FileNeed::FirstPidFile(id) => {
                    asked.containers.entry(*id).or_default().pid_file = folder(id).pid_file
                }
                FileNeed::Dates(id) => asked.containers.entry(*id).or_default().dates = folder(id).dates,
                FileNeed::WorkDir(id, user) => {
                    let exists = folder(id).work_dirs.remove(user).unwrap_or(Read::NotRead);
                    asked.containers.entry(*id).or_default().work_dirs.insert(user.clone(), exists);
                }
                FileNeed::Listing(_) => asked.listing = recorded.listing.clone(),
                FileNeed::UserDir(user) => {
                    let owner = recorded.user_dir_owners.get(user).cloned().unwrap_or_default();
                    asked.user_dir_owners.insert(user.clone(), owner);
                }
            }
        }
    }
}

/// As a scan does it: it begins with each process's `stat`, and reads only what the model asks for.
pub fn selectively(all: &Facts) -> Report {
    let mut facts =
        Facts { node_managers: Default::default(), disks: Vec::new(), user_names: Default::default(), ..all.clone() };
    facts.remnants = Read::NotRead;
    facts.processes.iter_mut().for_each(|process| process.details = Details::default());
    assess(facts, all)
}

/// With everything read beforehand.
pub fn exhaustively(all: &Facts) -> Report {
    assess(all.clone(), all)
}

/// Undated suspects are looked at again, and here nothing has changed by then.
fn assess(mut facts: Facts, all: &Facts) -> Report {
    let mut timer = SuspectTimer::default();
    let report = scan::assess(&mut facts, &mut Recording(all), &mut timer);
    let Some(due) = timer.second_look_due() else { return report };
    assert!(due <= facts.now + Duration::from_secs(2));
    facts.now = due;
    let report = scan::assess(&mut facts, &mut Recording(all), &mut timer);
    assert_eq!(timer.second_look_due(), None, "a look that was due left something undecided");
    report
}
