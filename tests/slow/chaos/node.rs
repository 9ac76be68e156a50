//! The real worker, and what is done to it.

use std::fs;
use std::path::Path;
use std::time::{Duration, Instant};

use lab::hadoop::{self, Cluster, ROOT};
use lab::process::{Signal, shell, succeed, wait_for_exit, wait_until};
use lab::sandbox::open_to_all;
use lab::worker::NODE_MANAGER;
use lab::{Account, Pid, Sandbox};

use super::record::{FOLDER, Record};

const RECOVERY: &str = "yarn.nodemanager.recovery.enabled";
const ANONYMOUS: &str = "hadoop.http.authentication.simple.anonymous.allowed";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ending {
    PayloadExits,
    ApplicationKilled,
    SessionKilled,
    WrapperKilled,
    KillMissed,
    NodeManagerRestarted,
}

#[derive(Clone, Copy, Debug)]
pub struct Settings {
    pub recovery: bool,
    pub rest_needs_login: bool,
}

pub struct Job {
    application: String,
    pub container: String,
    pub work_dir: String,
    pub output: String,
    /// The job whose build server it uses.
    pub uses: Option<usize>,
    /// When and how YARN stopped running it.
    pub ended: Option<(Instant, Ending)>,
}

pub struct Node<'a> {
    cluster: Cluster<'a>,
    pub settings: Settings,
    pub jobs: Vec<Job>,
    pub record: Record,
    /// Since when there has been one NodeManager, and the same one.
    pub steady_since: Instant,
}

impl<'a> Node<'a> {
    pub fn start(sandbox: &'a Sandbox, settings: Settings) -> Node<'a> {
        // The machine's own may let only root open a terminal.
        succeed(&mut shell("mount -t devpts -o newinstance,ptmxmode=666 none /dev/pts", Account::ROOT));
        let secret = sandbox.folder("chaos").join("secret");
        fs::write(&secret, "cookie").unwrap();
        let overrides = [
            (RECOVERY, &*settings.recovery.to_string()),
            (ANONYMOUS, &(!settings.rest_needs_login).to_string()),
            ("hadoop.http.filter.initializers", "org.apache.hadoop.security.AuthenticationFilterInitializer"),
            ("hadoop.http.authentication.signature.secret.file", secret.to_str().unwrap()),
        ];
        let cluster = Cluster::start(sandbox, &overrides);
        let jvm = format!(
            "exec {}/jdk/bin/java -XX:TieredStopAtLevel=1 -XX:+UseSerialGC -cp '{}' lab.Sleeper $1 blocked-hook",
            hadoop::home(&cluster.version).display(),
            hadoop::class_path(&cluster.version)
        );
        for (name, contents) in [
            ("job.sh", include_str!("job.sh")),
            ("record.sh", include_str!("record.sh")),
            ("jvm.sh", &jvm),
            ("record", ""),
        ] {
            fs::write(format!("{FOLDER}/{name}"), contents).unwrap();
            open_to_all(format!("{FOLDER}/{name}"));
        }
        Node { cluster, settings, jobs: Vec::new(), record: Record::default(), steady_since: Instant::now() }
    }

    pub fn print_explanation(&self, pid: Pid) {
        let output = self.cluster.sandbox.yreap_as(Account::ROOT, &format!("explain {pid}")).output().unwrap();
        println!("{}", String::from_utf8_lossy(&output.stdout));
    }

    pub fn running(&self) -> Vec<usize> {
        (0..self.jobs.len()).filter(|&job| self.jobs[job].ended.is_none()).collect()
    }

    /// `payload` and `habits` are job.sh's arguments.
    pub fn submit(&mut self, payload: &str, habits: &[String], uses: Option<usize>) {
        let job = self.jobs.len();
        let command = format!("{FOLDER}/job.sh {job} {payload} {}", habits.join(" "));
        let application = self.cluster.order(&format!("submit {command} 1><LOG_DIR>/stdout 2><LOG_DIR>/stderr"));
        let roles = habits.iter().map(|habit| habit.split(':').next().unwrap());
        for role in roles.chain(["payload"]) {
            wait_until(&format!("the {role} of {command}"), || {
                self.record.update();
                self.record.find(job, role).is_some()
            });
        }
        if payload == "jvm" {
            wait_until("the JVM to start", || Path::new(&format!("{FOLDER}/{job}/jvm-ready")).exists());
        }
        let places = fs::read_to_string(format!("{FOLDER}/{job}/places")).unwrap();
        let [container, work_dir, output] = places.lines().map(str::to_owned).collect::<Vec<_>>().try_into().unwrap();
        self.jobs.push(Job { application, container, work_dir, output, uses, ended: None });
    }

    /// Starts a process of the NodeManager's account that is no job's. In `script`, `{}` puts a command on the record.
    pub fn start_bystander(&mut self, role: &str, script: &str) {
        let script = script.replace("{}", &format!("{FOLDER}/record.sh bystander {role}"));
        self.cluster.sandbox.daemon(shell(&script, Account::YARN).env("SHELL", "/bin/bash"));
        wait_until(&format!("the bystander {role}"), || {
            self.record.update();
            self.record.processes.iter().any(|process| process.role == role)
        });
    }

    pub fn end(&mut self, job: usize, ending: Ending) {
        // Deaths are noted before this, and next after it, so the ones that it causes are not taken for wrong kills.
        self.record.update();
        if matches!(ending, Ending::SessionKilled | Ending::WrapperKilled | Ending::KillMissed) {
            let Job { application, container, .. } = &self.jobs[job];
            for disk in ["a", "b"] {
                // It is on one of the disks, unless a second NodeManager has removed it.
                let _ =
                    fs::remove_file(format!("{ROOT}/tmp/{disk}/nmPrivate/{application}/{container}/{container}.pid"));
            }
        }
        match ending {
            Ending::PayloadExits => self.kill_and_let_yarn_notice(job, "payload"),
            Ending::SessionKilled => self.kill_and_let_yarn_notice(job, "session"),
            Ending::WrapperKilled => self.kill_and_let_yarn_notice(job, "wrapper"),
            Ending::ApplicationKilled | Ending::KillMissed | Ending::NodeManagerRestarted => {}
        }
        self.jobs[job].ended = Some((Instant::now(), ending));
        if !self.is_over(job) {
            self.cluster.order(&format!("kill {}", self.jobs[job].application));
        }
    }

    /// A NodeManager does not notice for a container that it has recovered, and then YARN is still running the job.
    fn kill_and_let_yarn_notice(&mut self, job: usize, role: &str) {
        let process = self.record.find(job, role).unwrap();
        if process.is_alive() {
            self.cluster.sandbox.signal(process.pid, Signal::KILL);
        }
        let began = Instant::now();
        while !self.is_over(job) && began.elapsed() < Duration::from_millis(1500) {
            std::thread::sleep(Duration::from_millis(50));
        }
    }

    fn is_over(&mut self, job: usize) -> bool {
        let state = self.cluster.order(&format!("state {}", self.jobs[job].application));
        matches!(&*state, "FINISHED" | "FAILED" | "KILLED")
    }

    /// A crash. The jobs go on only if recovery is on both before and after.
    pub fn restart(&mut self, settings: Settings) {
        self.cluster.sandbox.kill(self.cluster.node_manager);
        // The clean-up gets to see the node with no NodeManager.
        std::thread::sleep(Duration::from_secs(3));
        if !(self.settings.recovery && settings.recovery) {
            // The ResourceManager would otherwise try each of them again.
            self.running().into_iter().for_each(|job| self.end(job, Ending::NodeManagerRestarted));
            let _ = fs::remove_dir_all(format!("{ROOT}/tmp/yarn-nm-recovery"));
        }
        set(RECOVERY, settings.recovery);
        set(ANONYMOUS, !settings.rest_needs_login);
        self.settings = settings;
        self.cluster.start_node_manager();
        self.steady_since = Instant::now();
    }

    /// With recovery off, it deletes the first one's folders before it finds that the ports are taken.
    pub fn start_second_node_manager(&mut self) {
        let mut second = self.cluster.java(&format!("-Dproc_nodemanager {NODE_MANAGER} >>{ROOT}/nodemanager.log 2>&1"));
        wait_for_exit(self.cluster.sandbox.daemon(&mut second));
        self.steady_since = Instant::now();
    }
}

/// Changes a switch in yarn-site.xml.
fn set(key: &str, value: bool) {
    let file = format!("{ROOT}/conf/yarn-site.xml");
    let text = fs::read_to_string(&file).unwrap();
    let (before, after) = text.split_at(text.find(key).unwrap());
    let (property, rest) = after.split_at(after.find("</value>").unwrap());
    let property = property.replace(&(!value).to_string(), &value.to_string());
    fs::write(file, [before, &property, rest].concat()).unwrap();
}
