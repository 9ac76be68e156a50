//! What must hold on every host, generated, recorded or staged. The suites share this module.
//!
//! The checks read the facts directly, and use none of the model's own tests.

pub mod replay;

use std::collections::BTreeSet;
use std::time::Duration;

use yreap::assessment::{Container, Control, Reason, Report, Sign, Status};
use yreap::facts::{Answer, Details, Environment, Facts, Failure, Kind, Parts, Process, Read, UnreadProcess};
use yreap::ids::{ContainerId, Pid};
use yreap::kill::select::{self, Limits, Selection};

pub fn check_all(facts: &Facts) -> Report {
    let report = replay::selectively(facts);
    assert_eq!(report, replay::exhaustively(facts), "a selective scan differs from one that reads everything");
    nothing_that_names_a_container_is_dropped(facts, &report);
    nothing_that_yarn_holds_is_planned(facts, &report);
    no_failed_read_adds_to_the_plan(facts, &report);
    report
}

/// What `kill --orphans` would signal.
pub fn planned(report: &Report) -> BTreeSet<Pid> {
    select::plan(report, &Selection::Orphans, &Limits::default()).victims().map(|victim| victim.pid).collect()
}

pub fn named_ids(process: &Process) -> BTreeSet<ContainerId> {
    let mut ids = BTreeSet::new();
    if let Read::Value(Environment::Job(env)) = &process.details.env {
        ids.extend(env.other_ids.iter().chain([&env.id]));
    }
    if let Read::Value(Some(places)) = &process.details.places {
        ids.extend(places.cwd.iter().map(|cwd| cwd.place.id).chain(places.cgroup.iter().map(|cgroup| cgroup.id)));
        ids.extend(places.paths.iter().map(|path| path.0));
    }
    if let Read::Value(command) = &process.details.command
        && let Kind::Wrapper { place, .. } = &command.kind
    {
        ids.insert(place.id);
    }
    ids
}

fn nothing_that_names_a_container_is_dropped(facts: &Facts, report: &Report) {
    let is_member = |pid| report.containers.iter().any(|container| container.process(pid).is_some());
    for process in facts.processes.iter().filter(|it| it.is_alive() && !named_ids(it).is_empty()) {
        let parent = facts.process(process.ppid).filter(|it| it.sid == process.sid && it.start <= process.start);
        let is_copy_of_outsider = process.is_copy && parent.is_some_and(|it| it.pid != Pid::INIT && !is_member(it.pid));
        let is_listed = is_member(process.pid) || report.node_managers.iter().any(|manager| manager.pid == process.pid);
        let is_exempt = is_copy_of_outsider || [Pid::INIT, facts.observer].contains(&process.pid);
        assert!(is_listed || is_exempt, "{} names a container, and is not in the report", process.pid);
    }
}

fn nothing_that_yarn_holds_is_planned(facts: &Facts, report: &Report) {
    let is_proven = |container: &&Container| container.processes.iter().any(|it| it.sign != Sign::Weak);
    for pid in planned(report) {
        let own = report.containers.iter().find(|container| container.process(pid).is_some()).unwrap();
        let says_running = |id| {
            let answer = own.node_manager_pid.and_then(|pid| facts.node_managers.get(&pid)?.answers.get(&id));
            answer == Some(&Read::Value(Answer::State("RUNNING".into())))
        };
        assert!(own.reason == Some(Reason::Superseded) || !says_running(own.id), "{pid} is a running container's");
        for id in named_ids(facts.process(pid).unwrap()).into_iter().filter(|&id| id != own.id) {
            let launches: Vec<_> = report.containers.iter().filter(is_proven).filter(|it| it.id == id).collect();
            let is_held =
                launches.iter().any(|it| it.yarn_control != Control::Lost) || (launches.is_empty() && says_running(id));
            assert!(!is_held, "{pid} is tied to {id}, which YARN holds");
        }
    }
}

fn no_failed_read_adds_to_the_plan(facts: &Facts, report: &Report) {
    let allowed = planned(report);
    const FAILURE: Failure = Failure::Blocked;
    let check = |what: String, spoil: &dyn Fn(&mut Facts)| {
        let mut spoiled = facts.clone();
        spoil(&mut spoiled);
        let worse = replay::exhaustively(&spoiled);
        // With YARN's delay unread, one that it is still ending is waited for instead, and then checked again.
        let is_stopping =
            |pid| report.containers.iter().any(|it| it.status == Status::Stopping && it.process(pid).is_some());
        let plan = select::plan(&worse, &Selection::Orphans, &Limits::default());
        let is_waited_for = |pid| is_stopping(pid) && plan.time_to_wait() > Some(Duration::from_secs(30));
        let added: Vec<Pid> =
            plan.victims().map(|it| it.pid).filter(|&it| !allowed.contains(&it) && !is_waited_for(it)).collect();
        assert!(
            added.is_empty(),
            "without {what}, {added:?} would be signalled too:\n{}{}",
            brief(report),
            brief(&worse)
        );
    };
    for index in facts.indexes() {
        let &Process { pid, ppid, .. } = &facts.processes[index];
        for part in Parts::all().iter() {
            check(format!("{part:?} of {pid}"), &|facts| {
                facts.processes[index].details.take(part, Details::default());
                facts.processes[index].details.or_fail(part, FAILURE);
            });
        }
        if pid != facts.observer {
            check(format!("the stat of {pid}"), &|facts| {
                facts.processes.remove(index.0);
                facts.unread.push(UnreadProcess { pid, failure: FAILURE, ppid: Some(ppid) });
            });
        }
    }
    for (index, disk) in facts.disks.iter().enumerate() {
        check(disk.path.clone(), &|facts| facts.disks[index].private = Read::Failed(FAILURE));
        for id in disk.containers.keys() {
            let name = |what| format!("the {what} of {id} in {}", disk.path);
            let folder = |facts: &mut Facts, spoil: fn(&mut yreap::facts::Folder)| {
                spoil(facts.disks[index].containers.get_mut(id).unwrap())
            };
            check(name("pid file"), &|facts| folder(facts, |it| it.pid_file = Read::Failed(FAILURE)));
            check(name("dates"), &|facts| folder(facts, |it| it.dates = Read::Failed(FAILURE)));
            check(name("work dir"), &|facts| folder(facts, |it| it.work_dirs.clear()));
        }
    }
    for pid in facts.node_managers.keys() {
        let manager = |facts: &mut Facts, spoil: fn(&mut yreap::facts::NodeManager)| {
            spoil(facts.node_managers.get_mut(pid).unwrap())
        };
        check(format!("the configuration of {pid}"), &|facts| manager(facts, |it| it.config = Read::Failed(FAILURE)));
        check(format!("the answers of {pid}"), &|facts| manager(facts, |it| it.answers.clear()));
        check(format!("the log of {pid}"), &|facts| manager(facts, |it| it.logs.clear()));
    }
}

fn brief(report: &Report) -> String {
    let line = |it: &Container| {
        let members: Vec<_> = it.processes.iter().map(|it| (it.pid.0, it.sign, it.doubt)).collect();
        let evidence: Vec<_> = it.evidence.iter().map(|evidence| evidence.code).collect();
        format!("  {} {} {:?} {} {members:?} {evidence:?}\n", it.id, it.status, it.reason, it.yarn_control)
    };
    format!("The report:\n{}", report.containers.iter().map(line).collect::<String>())
}
