//! What must hold on any host, however absurd.

use std::cell::Cell;
use std::collections::BTreeSet;

use yreap::assessment::{Report, Sign};
use yreap::facts::{Facts, PidFile, Process, Read};
use yreap::ids::{Pid, Target};
use yreap::kill::select::{self, Limits, Selection};
use yreap::model::ProcessTree;
use yreap::render::tree::{self, Node};

use crate::hosts::{host, ids};
use crate::invariants::{self, named_ids, planned, replay};

/// Init, the NodeManagers, and the observer with its ancestors.
fn protected(facts: &Facts, report: &Report) -> BTreeSet<Pid> {
    let tree = ProcessTree::new(&facts.processes);
    let ancestors = facts.index_of(facts.observer).into_iter().flat_map(|index| tree.ancestors(index));
    let managers = report.verified_node_managers().map(|manager| manager.pid);
    ancestors.map(|index| facts.processes[index].pid).chain(managers).chain([Pid::INIT, facts.observer]).collect()
}

/// Everything that any sign could reach, worked out with none of the model's tests. The rest are surely strangers.
fn reachable(facts: &Facts) -> BTreeSet<Pid> {
    let in_pid_file = |pid| {
        let mut folders = facts.disks.iter().flat_map(|disk| disk.containers.values());
        folders.any(|folder| matches!(folder.pid_file, Read::Value(PidFile::Names { pid: named, .. }) if named == pid))
    };
    let is_nested = |it: &Process| matches!(&it.details.origin, Read::Value(origin) if origin.nested.is_some());
    let has_sign = |it: &&Process| !named_ids(it).is_empty() || in_pid_file(it.pid) || is_nested(it);
    let mut reached: Vec<&Process> = facts.processes.iter().filter(has_sign).collect();
    for _ in 0..facts.processes.len() {
        let is_tied = |it: &&Process| {
            reached.iter().any(|known| {
                [it.pid, it.ppid, it.sid].contains(&known.pid) || known.sid == it.sid || known.sid == it.pid
            })
        };
        reached = facts.processes.iter().filter(is_tied).collect();
    }
    reached.iter().map(|process| process.pid).collect()
}

fn check_report(report: &Report) {
    let members: Vec<Pid> = report.containers.iter().flat_map(|it| &it.processes).map(|process| process.pid).collect();
    assert_eq!(members.iter().collect::<BTreeSet<_>>().len(), members.len(), "a process is in two launches");
    let keys: std::collections::HashSet<_> = report.containers.iter().map(|it| it.live.as_ref().unwrap().key).collect();
    assert_eq!(keys.len(), report.containers.len(), "two launches cannot be told apart");

    let rows = tree::rows(report, (0..report.containers.len()).map(Node::Container), |_| true);
    assert_eq!(
        rows.iter().filter(|row| matches!(row.node, Node::Process { .. })).count(),
        members.len(),
        "the tree hides a process"
    );
}

/// Returns how many processes and groups the plan signals.
fn check_plan(facts: &Facts, report: &Report, scope: &Selection) -> (usize, usize) {
    let plan = select::plan(report, scope, &Limits::default());
    if plan.containers.is_empty() {
        return (0, 0);
    }
    let (protected, reachable) = (protected(facts, report), reachable(facts));
    for entry in &plan.containers {
        let container = entry.find_in(report).unwrap();
        let victims: BTreeSet<Pid> = entry.processes.iter().map(|victim| victim.pid).collect();
        assert!(victims.is_disjoint(&protected) && victims.is_subset(&reachable));
        assert!(victims.iter().all(|&pid| container.process(pid).is_some()));
        if matches!(scope, Selection::Orphans) {
            assert!(
                container.is_lost_orphan()
                    && victims.iter().all(|&pid| container.process(pid).unwrap().sign != Sign::Weak)
            );
        }
        for &group in &entry.groups {
            let mut occupants = facts.processes.iter().filter(|process| process.pgid == group && process.is_alive());
            assert!(group.0 > 1 && occupants.all(|it| victims.contains(&it.pid) && container.process(it.pid).unwrap().sign != Sign::Wrapper));
        }
    }
    (plan.victims().count(), plan.containers.iter().map(|entry| entry.groups.len()).sum())
}

#[test]
fn no_plan_signals_a_protected_process_or_a_non_member() {
    let (unattended, groups) = (Cell::new(0), Cell::new(0));
    let outcome = crate::seeded(2_000).run(&host(8), |facts| {
        let report = replay::selectively(&facts);
        assert_eq!(report, replay::exhaustively(&facts));
        check_report(&report);
        let (victims, whole_groups) = check_plan(&facts, &report, &Selection::Orphans);
        unattended.set(unattended.get() + victims);
        groups.set(groups.get() + whole_groups);
        let processes = facts.processes.iter().map(|process| Target::Process(process.pid));
        for target in processes.chain(ids().map(Target::Container)) {
            check_plan(&facts, &report, &Selection::Targets { targets: vec![target], force: true });
        }
        Ok(())
    });
    outcome.unwrap();
    assert!(unattended.get() > 500 && groups.get() > 200, "too few cases led to a kill: {unattended:?} {groups:?}");
}

#[test]
fn the_invariants_hold_on_generated_workers() {
    let cases = std::env::var("GENERATED_HOSTS").map_or(300, |count| count.parse().unwrap());
    let (victims, shared, doubts) = (Cell::new(0), Cell::new(0), std::cell::RefCell::new(BTreeSet::new()));
    let outcome = crate::seeded(cases).run(&host(0), |facts| {
        let report = invariants::check_all(&facts);
        victims.set(victims.get() + planned(&report).len());
        shared.set(shared.get() + report.containers.iter().filter(|it| !it.in_use_by.is_empty()).count());
        let processes = report.containers.iter().flat_map(|container| &container.processes);
        doubts.borrow_mut().extend(processes.filter_map(|process| process.doubt));
        Ok(())
    });
    outcome.unwrap();
    assert!(victims.get() > 300 && shared.get() > 3 && doubts.borrow().len() >= 7, "{victims:?} {shared:?} {doubts:?}");
}
