//! One staged container, started through the same chain of scripts as a real one.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use crate::process::{self, Pid};
use crate::sandbox::{Account, BIN};
use crate::worker::Worker;

const CLUSTER: u64 = 1_667_473_260_420;
pub const MAP_TASK: &str = "org.apache.hadoop.mapred.YarnChild";
pub const MAP_MASTER: &str = "org.apache.hadoop.mapreduce.v2.app.MRAppMaster";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Executor {
    Default,
    /// DefaultContainerExecutor on a host that has no `setsid`.
    NoSetsid,
    Linux,
    Docker,
    /// No launch script, so none of YARN's variables.
    DockerEntryPoint,
    Runc,
}

#[derive(Clone)]
pub struct Job {
    pub id: String,
    pub application: String,
    pub submitter: String,
    pub executor: Executor,
    /// Who it runs as under LinuxContainerExecutor.
    pub run_as: Account,
    /// JVM options, which is where the actor's settings go.
    pub options: String,
    pub main: String,
    /// Shell text to put before the JVM's command, such as `exec` or `timeout 99`.
    pub prefix: String,
    /// Shell text that the launch script runs after YARN's own exports.
    pub exports: String,
    /// Shell text that the session process runs before it writes its pid file.
    pub before_session: String,
    /// Shell text that holds up Docker's answer about the payload's pid.
    pub before_pid_file: String,
    /// The cgroup that the NodeManager made. Docker makes its own below that, and runC beside it.
    pub cgroup: Option<PathBuf>,
    /// Docker or runC itself runs it. See `runtimes`.
    pub has_real_runtime: bool,
    pub disk: usize,
    pub helpers: Vec<String>,
}

pub struct Container {
    pub id: String,
    pub application: String,
    pub wrapper: Pid,
    pub session: Pid,
    pub jvm: Pid,
    /// By tag.
    pub helpers: BTreeMap<String, Pid>,
    pub work_dir: PathBuf,
    pub pid_file: PathBuf,
    pub log_dir: PathBuf,
}

impl Job {
    pub fn new(application: usize, sequence: usize) -> Job {
        Job {
            id: format!("container_e02_{CLUSTER}_{application:04}_01_{sequence:06}"),
            application: format!("application_{CLUSTER}_{application:04}"),
            submitter: "etl".to_owned(),
            executor: Executor::Default,
            run_as: Account::NOBODY,
            options: String::new(),
            main: if sequence == 1 { MAP_MASTER } else { MAP_TASK }.to_owned(),
            prefix: String::new(),
            exports: String::new(),
            before_session: String::new(),
            before_pid_file: String::new(),
            cgroup: None,
            has_real_runtime: false,
            disk: application + sequence,
            helpers: Vec::new(),
        }
    }

    /// Adds actor settings, such as `term=block threads=60`.
    pub fn acting(mut self, settings: &str) -> Job {
        self.options += &flags(settings);
        self
    }

    pub fn under(self, executor: Executor) -> Job {
        Job { executor, ..self }
    }

    pub fn prefixed(self, prefix: &str) -> Job {
        Job { prefix: prefix.to_owned(), ..self }
    }

    /// Starts one more actor before the JVM. In `script`, `{}` stands for its command.
    pub fn helper(mut self, tag: &str, script: &str, settings: &str) -> Job {
        self.helpers
            .push(script.replace("{}", &format!("{BIN}/python3 -m pyspark.daemon -Dlab.tag={tag}{}", flags(settings))));
        self
    }

    fn app_dir(&self, worker: &Worker, disk: usize) -> String {
        format!("{}/usercache/{}/appcache/{}", worker.site.local_dir(disk), self.submitter, self.application)
    }

    pub(crate) fn app_dirs(&self, worker: &Worker) -> Vec<String> {
        (0..worker.site.disks).map(|disk| self.app_dir(worker, disk)).collect()
    }

    pub fn work_dir(&self, worker: &Worker) -> String {
        format!("{}/{}", self.app_dir(worker, self.disk), self.id)
    }

    pub(crate) fn private_folder(&self, worker: &Worker, disk: usize) -> String {
        format!("{}/nmPrivate/{}/{}", worker.site.local_dir(disk), self.application, self.id)
    }

    /// On another disk than the work dir, as it usually is.
    pub(crate) fn pid_file(&self, worker: &Worker) -> String {
        format!("{}/{}.pid", self.private_folder(worker, self.disk + 1), self.id)
    }

    pub(crate) fn log_dir(&self, worker: &Worker) -> String {
        format!("{}/logs/{}/{}", worker.site.root(), self.application, self.id)
    }

    /// YARN's variables, as shell text. `JVM_PID` is left to the caller.
    pub fn variables(&self, worker: &Worker) -> String {
        format!(
            "CONTAINER_ID={} USER={} PWD={} LOCAL_DIRS={} LOG_DIRS={} NM_HTTP_PORT={}",
            self.id,
            quoted(&self.submitter),
            quoted(&self.work_dir(worker)),
            quoted(&self.app_dirs(worker).join(",")),
            self.log_dir(worker),
            worker.site.port
        )
    }

    /// Has the NodeManager start it, and does not wait.
    pub fn begin(&self, worker: &Worker) {
        let (work, pid_file, logs) = (self.work_dir(worker), self.pid_file(worker), self.log_dir(worker));
        let private = pid_file.rsplit_once('/').unwrap().0;
        let is_default = matches!(self.executor, Executor::Default | Executor::NoSetsid);
        let owner = if is_default { worker.site.account } else { self.run_as };
        worker.make_dir(private, worker.site.account);
        if !is_default {
            self.make_users_dirs(worker);
        }
        worker.make_dir(&work, owner);
        worker.make_dir(&logs, owner);
        let write = |path: String, script: String| fs::write(worker.outside(&path), script + "\n").unwrap();

        let java = format!(
            "{} {BIN}/java -Dlab.tag=jvm {} {} 1>{logs}/stdout 2>{logs}/stderr",
            self.prefix, self.options, self.main
        );
        let payload = quoted(&[self.helpers.clone(), vec![java]].concat().join("\n"));
        let launch =
            format!("export {} JVM_PID=$$\n{}\nexec /bin/bash -c {payload}", self.variables(worker), self.exports);
        write(format!("{work}/launch_container.sh"), launch);
        let in_work = |name: &str| quoted(&format!("{work}/{name}"));
        let record = |value: &str, file: &str| format!("echo {value} >{file}.tmp && mv -f {file}.tmp {file}");
        worker.set_state(&self.id, "RUNNING");

        if is_default {
            let setsid = if self.executor == Executor::Default { "setsid" } else { "" };
            let session = format!(
                "{}\n{}\nexec {setsid} /bin/bash {}",
                self.before_session,
                record("$$", &pid_file),
                in_work("launch_container.sh")
            );
            write(format!("{work}/default_container_executor_session.sh"), session);
            let exit_code = record("$status", &format!("{pid_file}.exitcode"));
            let wrapper = format!(
                "/bin/bash {}\nstatus=$?\n{exit_code}\nexit $status",
                in_work("default_container_executor_session.sh")
            );
            write(format!("{work}/default_container_executor.sh"), wrapper);
            return worker.spawn(&["bash".to_owned(), format!("{work}/default_container_executor.sh")], &work, false);
        }

        worker.spawn(&self.executor_command(worker), "/", true);
    }

    /// Waits until all of its actors have started.
    pub fn finish(&self, worker: &Worker) -> Container {
        let mut helpers: BTreeMap<String, Pid> =
            (0..=self.helpers.len()).map(|_| worker.sandbox.next_ready()).collect();
        let jvm = helpers.remove("jvm").unwrap();
        let stat = |pid| process::stat(pid).unwrap();
        let pid_file = worker.outside(&self.pid_file(worker));
        let (wrapper, session) = if matches!(self.executor, Executor::Default | Executor::NoSetsid | Executor::Linux) {
            let chain: Vec<Pid> = std::iter::successors(Some(jvm), |&pid| Some(stat(pid).ppid))
                .take_while(|&pid| pid != worker.pid)
                .collect();
            (chain[chain.len() - 1], chain[chain.len() - 2])
        } else {
            let payload = stat(jvm).session.to_string();
            process::wait_until("the pid file", || fs::read_to_string(&pid_file).is_ok_and(|pid| pid == payload));
            (process::all().filter(|it| it.ppid == worker.pid).map(|it| it.pid).max().unwrap(), stat(jvm).session)
        };
        Container {
            id: self.id.clone(),
            application: self.application.clone(),
            wrapper,
            session,
            jvm,
            helpers,
            work_dir: worker.outside(&self.work_dir(worker)),
            pid_file,
            log_dir: worker.outside(&self.log_dir(worker)),
        }
    }
}

impl Container {
    pub fn delete_pid_file(&self) {
        // Nearer to the launch than this, yreap takes a date for the launch's own.
        std::thread::sleep(std::time::Duration::from_millis(80));
        fs::remove_file(&self.pid_file).unwrap();
    }

    pub fn delete_files(&self) {
        // The same folder can be on each local dir.
        let (folder, local_dir) = (self.pid_file.parent().unwrap(), self.pid_file.ancestors().nth(4).unwrap());
        fs::remove_dir_all(folder).unwrap();
        for other in local_dir.parent().map(Path::read_dir).unwrap().unwrap() {
            let _ = fs::remove_dir_all(other.unwrap().path().join(folder.strip_prefix(local_dir).unwrap()));
        }
        fs::remove_dir_all(&self.work_dir).unwrap();
    }

    pub fn pids(&self) -> Vec<Pid> {
        let mut pids: Vec<Pid> =
            [self.wrapper, self.session, self.jvm].into_iter().chain(self.helpers.values().copied()).collect();
        pids.sort_unstable();
        pids.dedup();
        pids
    }

    pub fn living(&self) -> Vec<Pid> {
        self.pids().into_iter().filter(|&pid| process::is_alive(pid)).collect()
    }

    pub fn is_whole(&self) -> bool {
        self.living() == self.pids()
    }

    /// The id as the tree shows it.
    pub fn short_id(&self) -> &str {
        &self.id[self.id.rmatch_indices('_').nth(2).unwrap().0 + 1..]
    }
}

fn flags(settings: &str) -> String {
    settings.split_whitespace().map(|setting| format!(" -Dlab.{setting}")).collect()
}

pub fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}
