//! Generated workers: real shapes with the habits of jobs and people, then mishaps, then a few facts changed at random.

use std::collections::BTreeMap;

use jiff::Timestamp;
use proptest::prelude::*;
use proptest::test_runner::TestRng;
use yreap::facts::*;
use yreap::ids::{ContainerId, Namespace, Pid, StartMs, Uid};

const YARN: Uid = Uid(990);
const ACCOUNTS: [Uid; 4] = [YARN, Uid::ROOT, Uid(1600), Uid(65534)];
const DISKS: [&str; 2] = ["/a", "/b"];
const PORT: u16 = 8042;
const MINUTE: u64 = 60_000;

pub fn ids() -> [ContainerId; 3] {
    [1, 2, 3].map(|number| format!("container_7_000{number}_01_000001").parse().unwrap())
}

/// `changes` is how many facts are changed at random, which makes hosts that no worker could be.
pub fn host(changes: usize) -> impl Strategy<Value = Facts> {
    Just(()).prop_perturb(move |(), random| {
        let facts = Facts { now: time(StartMs(600 * MINUTE)), observer: Pid(2), ..Facts::default() };
        let mut worker = Worker { facts, random, answers: BTreeMap::new(), login: None };
        worker.stage();
        (0..changes).for_each(|_| worker.change_something());
        worker.facts
    })
}

fn time(start: StartMs) -> Timestamp {
    Timestamp::from_millisecond(start.0 as i64).unwrap()
}

fn place(id: ContainerId) -> Place {
    Place { id, local_dir: DISKS[0].into(), user: Some("etl".into()) }
}

fn job_env(id: ContainerId, jvm_pid: Option<Pid>) -> Read<Environment> {
    Read::Value(Environment::Job(Box::new(JobEnv {
        id,
        other_ids: Vec::new(),
        jvm_pid,
        user: Some("etl".into()),
        work_disk: Some(DISKS[0].into()),
        local_dirs: DISKS.map(String::from).to_vec(),
        log_dir: None,
        host: None,
        http_port: Some(PORT),
        application_master: false,
    })))
}

fn run(process: &mut Process, name: &str, kind: Kind) {
    process.name = name.into();
    process.details.command = Read::Value(Box::new(Command { label: name.into(), kind }));
}

fn places(process: &mut Process) -> &mut Places {
    let Read::Value(places) = &mut process.details.places else { unreachable!() };
    places.get_or_insert_default()
}

fn origin(process: &mut Process) -> &mut Origin {
    let Read::Value(origin) = &mut process.details.origin else { unreachable!() };
    origin
}

fn enter(process: &mut Process, id: ContainerId) {
    places(process).cwd = Some(Cwd { place: place(id), top: true, retired: false, deleted: false });
}

fn open_session(process: &mut Process) {
    (process.sid, process.pgid) = (process.pid, process.pid.as_group());
}

struct Worker {
    facts: Facts,
    random: TestRng,
    answers: BTreeMap<ContainerId, Read<Answer>>,
    login: Option<u32>,
}

impl Worker {
    fn chance(&mut self, percent: u32) -> bool {
        self.random.next_u32() % 100 < percent
    }

    fn pick<T: Clone>(&mut self, from: &[T]) -> T {
        from[self.random.next_u32() as usize % from.len()].clone()
    }

    fn get(&mut self, pid: Pid) -> &mut Process {
        let index = self.facts.index_of(pid).unwrap();
        &mut self.facts.processes[index]
    }

    /// Each process starts a minute after the last, and inherits what a real child would.
    fn fork(&mut self, parent: Pid, change: impl FnOnce(&mut Process)) -> Pid {
        let pid = Pid(self.facts.processes.last().unwrap().pid.0 + 1);
        let mut child =
            Process { pid, ppid: parent, start: StartMs(pid.0 as u64 * MINUTE), ..self.get(parent).clone() };
        run(&mut child, "other", Kind::Other);
        child.details.ports = Read::Value(Vec::new());
        change(&mut child);
        self.facts.processes.push(child);
        pid
    }

    /// It stays as a zombie, so that no pid is used twice.
    fn end(&mut self, pid: Pid) {
        self.get(pid).state = 'Z';
        self.facts.processes.iter_mut().filter(|it| it.ppid == pid).for_each(|child| child.ppid = Pid::INIT);
    }

    fn folder(&mut self, id: ContainerId) -> &mut Folder {
        self.facts.disks[0].containers.get_mut(&id).unwrap()
    }

    fn stage(&mut self) {
        let details = Details {
            uid: Read::Value(Uid::ROOT),
            command: Read::Value(Box::new(Command { label: "init".into(), kind: Kind::Other })),
            env: Read::Value(Environment::Other),
            places: Read::Value(None),
            cwd_state: Read::Value(CwdState { owner: YARN, unlinked: false, changed: time(StartMs(0)) }),
            origin: Read::Value(Box::default()),
            shutdown: Read::Value(Shutdown::default()),
            ports: Read::Value(Vec::new()),
            image: Read::Value(None),
            frozen: Read::Value(false),
            service: Read::Value(None),
        };
        let (pid, pgid) = (Pid::INIT, Pid::INIT.as_group());
        self.facts.processes.push(Process {
            pid,
            sid: pid,
            pgid,
            state: 'S',
            threads: 1,
            details,
            ..Process::default()
        });
        self.fork(Pid::INIT, open_session);
        for (path, inode) in DISKS.into_iter().zip(1..) {
            let private = PrivateDir { owner: YARN, parent_owner: YARN, inode: (1, inode), read_only: false };
            let work_dirs = [("etl".into(), Read::Value(false))].into();
            let empty = Folder {
                pid_file: Read::Value(PidFile::Absent),
                dates: Read::Value(FolderDates::default()),
                work_dirs,
            };
            self.facts.disks.push(Disk {
                path: path.into(),
                viewer: YARN,
                private: Read::Value(Some(private)),
                user_dir_owners: [("etl".into(), Read::Value(Some(YARN)))].into(),
                containers: ids().map(|id| (id, empty.clone())).into(),
                ..Disk::default()
            });
        }
        self.login = self.pick(&[None, Some(3)]);
        let manager = self.start_node_manager();
        let launches = ids().map(|id| (id, self.launch(manager, id)));
        for (id, (_, _, jvm)) in launches {
            while self.chance(45) {
                self.job_habit(id, jvm);
            }
            while self.chance(25) {
                self.outsider(id, jvm);
            }
        }
        if self.chance(30) {
            self.end(manager);
            if self.chance(70) {
                self.start_node_manager();
            }
        }
        for (id, chain) in launches {
            self.mishap(id, chain);
        }
        let answers = if self.chance(75) { self.answers.clone() } else { BTreeMap::new() };
        self.facts.node_managers.values_mut().for_each(|manager| manager.answers = answers.clone());
        if self.chance(50) {
            self.facts.processes.retain(Process::is_alive);
        }
    }

    fn start_node_manager(&mut self) -> Pid {
        let login = self.login;
        let pid = self.fork(Pid::INIT, |it| {
            open_session(it);
            run(it, "java", Kind::NodeManager);
            (it.details.uid, it.details.ports) = (Read::Value(YARN), Read::Value(vec![PORT]));
            origin(it).audit_session = login;
        });
        let local_dirs = DISKS.map(String::from).to_vec();
        let config = Config { local_dirs, kill_delay_ms: Some(250), web_port: Some(PORT), ..Config::default() };
        let manager = NodeManager {
            config: Read::Value(Ok(config)),
            rest: Rest::Answering { port: PORT },
            ..NodeManager::default()
        };
        self.facts.node_managers.insert(pid, manager);
        pid
    }

    /// Returns the wrapper, the session process and the JVM.
    fn launch(&mut self, manager: Pid, id: ContainerId) -> (Pid, Pid, Pid) {
        let has_cgroup = self.chance(25);
        let wrapper = self.fork(manager, |it| {
            run(it, "bash", Kind::Wrapper { runtime: Runtime::Default, place: place(id) });
            enter(it, id);
        });
        let session = self.fork(wrapper, |it| {
            open_session(it);
            run(it, "bash", Kind::Other);
            it.details.env = job_env(id, Some(it.pid));
            places(it).paths = vec![(id, PathKind::LaunchLog)];
            places(it).cgroup = has_cgroup.then(|| Cgroup { id, owners: vec![YARN], folder: None });
        });
        let written = time(self.get(session).start);
        *self.folder(id) = Folder {
            pid_file: Read::Value(PidFile::Names { pid: session, written }),
            dates: Read::Value(FolderDates { changed: Some(written), exited: None }),
            work_dirs: [("etl".into(), Read::Value(true))].into(),
        };
        self.answers.insert(id, Read::Value(Answer::State("RUNNING".into())));
        (wrapper, session, self.fork(session, |it| run(it, "java", Kind::Jvm { main_class: None })))
    }

    fn job_habit(&mut self, id: ContainerId, jvm: Pid) {
        let [setsid, daemon, title, leaves, silent, forwards, copy] =
            [40, 50, 30, 30, 30, 20, 20].map(|it| self.chance(it));
        let (other, jvm_pid) = (self.pick(&ids()), self.pick(&[Pid(31000), Pid(jvm.0 - 1)]));
        let serves_other = self.chance(20);
        let parent = self.fork(jvm, |it| {
            it.is_copy = copy;
            if setsid {
                open_session(it);
            }
        });
        self.fork(parent, |it| {
            it.is_copy = false;
            if forwards {
                it.details.env = job_env(other, Some(jvm_pid));
            } else if title {
                it.details.env = Read::Value(Environment::Blank);
            }
            if leaves {
                places(it).cwd = None;
            } else if serves_other {
                enter(it, if forwards { other } else { id });
            }
            if silent {
                places(it).paths.clear();
            }
        });
        if daemon {
            self.end(parent);
        }
    }

    /// A person or a service that names the container.
    fn outsider(&mut self, id: ContainerId, jvm: Pid) {
        let [terminal, nohup, has_env, enters, detaches] = [30, 20, 60, 50, 50].map(|percent| self.chance(percent));
        let (uid, login) = (self.pick(&ACCOUNTS), self.pick(&[None, Some(2), Some(9)]));
        let shell = self.fork(Pid::INIT, |it| {
            open_session(it);
            run(it, "bash", Kind::Other);
            (it.terminal, it.details.uid) = (terminal, Read::Value(uid));
            (origin(it).audit_session, origin(it).stdin_is_terminal) = (login, terminal || nohup);
        });
        let jvm_pid = self.pick(&[None, Some(shell), Some(Pid(jvm.0 - 1)), Some(Pid(31000))]);
        self.fork(shell, |it| {
            if has_env {
                it.details.env = job_env(id, jvm_pid);
            }
            if enters {
                enter(it, id);
            }
        });
        if detaches && !terminal {
            self.end(shell);
        }
    }

    fn mishap(&mut self, id: ContainerId, (wrapper, session, jvm): (Pid, Pid, Pid)) {
        let (ended, is_over): (&[Pid], bool) = match self.random.next_u32() % 9 {
            0 | 1 => (&[wrapper, session], true),
            2 => (&[wrapper, session, jvm], true),
            3 => (&[wrapper], true),
            4 => (&[], true),
            5 => (&[wrapper], false),
            6 => (&[wrapper, session], false),
            _ => (&[], false),
        };
        ended.iter().for_each(|&pid| self.end(pid));
        let when = time(StartMs(500 * MINUTE));
        if is_over || self.chance(15) {
            self.folder(id).pid_file = Read::Value(PidFile::Absent);
            self.folder(id).dates = Read::Value(FolderDates { changed: Some(when), exited: None });
        }
        if is_over {
            self.answers.insert(id, Read::Value(Answer::NotFound));
        }
        if is_over && self.chance(80) {
            let work_dirs = [("etl".into(), Read::Value(false))].into();
            *self.folder(id) =
                Folder { dates: Read::Value(FolderDates::default()), work_dirs, ..self.folder(id).clone() };
            for process in &mut self.facts.processes {
                if let Some(cwd) = places(process).cwd.as_mut().filter(|cwd| cwd.place.id == id) {
                    cwd.deleted = true;
                    process.details.cwd_state = Read::Value(CwdState { owner: YARN, unlinked: true, changed: when });
                }
            }
        }
    }

    fn change_something(&mut self) {
        let pids: Vec<Pid> = self.facts.processes.iter().map(|process| process.pid).collect();
        let (pid, other, id, uid) = (self.pick(&pids[1..]), self.pick(&pids), self.pick(&ids()), self.pick(&ACCOUNTS));
        let runtime = self.pick(&[Runtime::Default, Runtime::Linux, Runtime::Docker, Runtime::Runc]);
        let (choice, start) = (self.random.next_u32() % 15, self.get(other).start);
        let it = self.get(pid);
        match choice {
            0 => it.ppid = other,
            1 => it.sid = other,
            2 => it.pgid = other.as_group(),
            3 => it.start = start,
            4 => it.details.uid = Read::Value(uid),
            5 => it.details.env = job_env(id, Some(other)),
            6 => enter(it, id),
            7 => it.terminal = true,
            8 => run(it, "java", Kind::NodeManager),
            9 => {
                run(it, "bash", Kind::Wrapper { runtime, place: place(id) });
                (origin(it).real_root, origin(it).runs_executor) = (true, true);
            }
            10 => places(it).cgroup = Some(Cgroup { id, owners: vec![uid], folder: None }),
            11 => origin(it).nested = Some(Nested { namespace: Namespace(5), pid: Pid::INIT, sid: Pid::INIT }),
            12 => it.state = 'Z',
            13 => self.facts.observer = pid,
            _ => self.folder(id).pid_file = Read::Value(PidFile::Names { pid: other, written: time(start) }),
        }
    }
}
