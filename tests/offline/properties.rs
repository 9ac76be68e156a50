//! What must hold for any process tree, however absurd.
//!
//! Every value is drawn from a small pool, so that pids, sessions, ids and paths collide all the time.

use std::cell::Cell;
use std::collections::BTreeSet;

use jiff::Timestamp;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::{collection, option};
use yreap::assessment::{Report, Sign};
use yreap::facts::*;
use yreap::ids::{ContainerId, Namespace, Pgid, Pid, StartMs, Target, Uid};
use yreap::kill::select::{self, Limits, Selection};
use yreap::model::node_managers;
use yreap::model::process_tree::ProcessTree;
use yreap::render::tree::{self, Node};

use crate::scenarios::assess;

const PIDS: i32 = 14;
const YARN: Uid = Uid(990);

fn ids() -> Vec<ContainerId> {
    ["container_7_0001_01_000001", "container_7_0001_01_000002"].map(|id| id.parse().unwrap()).to_vec()
}

fn pid() -> impl Strategy<Value = Pid> {
    (0..=PIDS + 2).prop_map(Pid)
}

fn uid() -> impl Strategy<Value = Uid> {
    select(vec![YARN, YARN, YARN, YARN, Uid::ROOT, Uid(1600)])
}

fn time() -> impl Strategy<Value = Timestamp> {
    (0..6i64).prop_map(|minutes| Timestamp::from_second(minutes * 60).unwrap())
}

fn place() -> impl Strategy<Value = Place> {
    (select(ids()), select(vec!["/a", "/a", "/b"])).prop_map(|(id, dir)| Place {
        id,
        local_dir: dir.into(),
        user: Some("etl".into()),
    })
}

fn kind() -> impl Strategy<Value = Kind> {
    let runtime = select(vec![Runtime::Default, Runtime::Default, Runtime::Linux, Runtime::Docker, Runtime::Runc]);
    prop_oneof![
        6 => Just(Kind::Other),
        3 => Just(Kind::Jvm { main_class: None }),
        1 => Just(Kind::NodeManager),
        1 => Just(Kind::SessionScript),
        1 => option::of(select(ids())).prop_map(|id| Kind::Localizer { id }),
        2 => (runtime, place()).prop_map(|(runtime, place)| Kind::Wrapper { runtime, place }),
    ]
}

prop_compose! {
    fn env()(place in place(), jvm_pid in option::weighted(0.9, pid())) -> JobEnv {
        let (id, user, work_disk) = (place.id, place.user, Some(place.local_dir));
        JobEnv { id, jvm_pid, user, work_disk, local_dirs: vec!["/a".into()], log_dir: None, http_port: None, application_master: false }
    }
}

prop_compose! {
    fn traces()(
        cwd in option::weighted(0.3, (place(), any::<[bool; 3]>(), uid(), time())),
        cgroup in option::weighted(0.1, (select(ids()), uid())),
        nested in option::weighted(0.05, (pid(), pid())),
        login in option::weighted(0.1, 1..3u32),
        typed in proptest::bool::weighted(0.05),
        real_root in any::<bool>(),
    ) -> Traces {
        Traces {
            cwd: cwd.map(|(place, [top, retired, deleted], owner, changed)| Cwd { place, top, retired, deleted, owner: Some(owner), changed: Some(changed) }),
            cgroup: cgroup.map(|(id, owner)| Cgroup { id, owners: vec![owner], folder: None }),
            nested: nested.map(|(pid, sid)| Nested { namespace: Namespace(5), pid, sid }),
            login,
            typed,
            real_root,
            runs_executor: real_root,
            ..Traces::default()
        }
    }
}

prop_compose! {
    fn process()(
        (ppid, sid, pgid) in (pid(), option::weighted(0.7, pid()), option::weighted(0.3, pid())),
        minute in 0..4u64,
        state in select(vec!['S', 'S', 'S', 'S', 'S', 'D', 'T', 'Z']),
        terminal in proptest::bool::weighted(0.1),
        (uid, kind, env, traces) in (uid(), kind(), option::weighted(0.3, env()), traces()),
    ) -> Process {
        // `facts` gives it its pid, and takes -1 for "its own" and "its session's".
        Process {
            start: StartMs(minute * 60_000),
            ppid,
            sid: sid.unwrap_or(Pid(-1)),
            pgid: pgid.map_or(Pgid(-1), Pid::as_group),
            name: "bash".into(),
            state,
            terminal,
            uid: Some(uid),
            command: Some(Box::new(Command { label: "x".into(), kind })),
            env: env.map(Box::new),
            traces: Some(Box::new(traces)),
            ..Process::default()
        }
    }
}

prop_compose! {
    fn folder()(
        pid_file in prop_oneof![
            (pid(), time()).prop_map(|(pid, written)| PidFile::Names { pid, written }),
            select(vec![PidFile::Absent, PidFile::Absent, PidFile::Garbage, PidFile::Unknown]),
        ],
        work_dir in select(vec![Presence::Present, Presence::Absent, Presence::Unknown]),
        changed in option::of(time()),
    ) -> Folder {
        Folder { pid_file, work_dirs: [("etl".into(), work_dir)].into(), changed, exited: None }
    }
}

prop_compose! {
    fn facts()(
        mut processes in collection::vec(process(), 1..=PIDS as usize),
        folders in collection::vec(folder(), 4),
        answers in collection::vec(option::of(select(vec![Answer::NotFound, Answer::State("RUNNING".into()), Answer::State("KILLING".into())])), 2),
        observer in pid(),
    ) -> Facts {
        for (process, pid) in processes.iter_mut().zip((1..).map(Pid)) {
            process.pid = pid;
            process.sid = if process.sid.0 < 0 { pid } else { process.sid };
            process.pgid = if process.pgid.0 < 0 { process.sid.as_group() } else { process.pgid };
        }
        let disks = ["/a", "/b"].into_iter().zip(folders.chunks(2)).zip(1..).map(|((path, folders), inode)| Disk {
            path: path.into(),
            private: Presence::Present,
            owner: Some(YARN),
            inode: Some((1, inode)),
            containers: ids().into_iter().zip(folders.iter().cloned()).collect(),
            ..Disk::default()
        });
        let mut facts = Facts { now: Timestamp::from_second(3600).unwrap(), observer, processes, disks: disks.collect(), ..Facts::default() };
        let managers = node_managers::find(&facts, &ProcessTree::new(&facts.processes)).into_iter().map(|index| NodeManager {
            pid: facts.processes[index].pid,
            config: Some(Config { local_dirs: vec!["/a".into(), "/b".into()], ..Config::default() }),
            rest: Rest::NotAsked,
            answers: ids().into_iter().zip(answers.clone()).filter_map(|(id, answer)| Some((id, answer?))).collect(),
        });
        facts.node_managers = managers.collect();
        facts
    }
}

/// Init, the NodeManagers, and the observer with its ancestors.
fn protected(facts: &Facts) -> BTreeSet<Pid> {
    let tree = ProcessTree::new(&facts.processes);
    let ancestors = facts.index_of(facts.observer).into_iter().flat_map(|index| tree.ancestors(index));
    let managers = facts.node_managers.iter().map(|manager| manager.pid);
    ancestors.map(|index| facts.processes[index].pid).chain(managers).chain([Pid::INIT, facts.observer]).collect()
}

/// Everything that any sign could reach, worked out with none of the model's tests. The rest are surely strangers.
fn reachable(facts: &Facts) -> BTreeSet<Pid> {
    let in_pid_file = |pid| {
        let mut folders = facts.disks.iter().flat_map(|disk| disk.containers.values());
        folders.any(|folder| matches!(folder.pid_file, PidFile::Names { pid: named, .. } if named == pid))
    };
    let has_sign = |it: &Process| {
        it.kind().is_wrapper() || it.env.is_some() || it.traces().cwd.is_some() || it.traces().cgroup.is_some()
    };
    let mut reached: Vec<&Process> = facts
        .processes
        .iter()
        .filter(|it| has_sign(it) || in_pid_file(it.pid) || it.traces().nested.is_some())
        .collect();
    for _ in 0..PIDS {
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
    let (protected, reachable) = (protected(facts), reachable(facts));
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
    let outcome = crate::seeded(10_000).run(&facts(), |facts| {
        let report = assess(facts.clone());
        check_report(&report);
        let (victims, whole_groups) = check_plan(&facts, &report, &Selection::Orphans);
        unattended.set(unattended.get() + victims);
        groups.set(groups.get() + whole_groups);
        let processes = (1..=PIDS).map(|pid| Target::Process(Pid(pid)));
        for target in processes.chain(ids().into_iter().map(Target::Container)) {
            check_plan(&facts, &report, &Selection::Targets { targets: vec![target], force: true });
        }
        Ok(())
    });
    outcome.unwrap();
    assert!(unattended.get() > 500 && groups.get() > 200, "too few cases led to a kill: {unattended:?} {groups:?}");
}
