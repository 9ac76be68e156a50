//! A real ResourceManager and NodeManager, each in a JVM of its own, from the jars that `hadoop/fetch.sh` caches.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::os::unix::fs::chown;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use crate::hadoop_ha;
pub use crate::hadoop_setup::{ROOT, class_path, home};
use crate::hadoop_setup::{configure, java, jvm_options};
use crate::job::Container;
use crate::kerberos::Kdc;
use crate::process::{self, Pid, wait_for, wait_until};
use crate::sandbox::{Account, Sandbox};
use crate::worker::NODE_MANAGER;

pub const NEWEST: &str = "3.5.0";
const RESOURCE_MANAGER: &str = "org.apache.hadoop.yarn.server.resourcemanager.ResourceManager";

pub struct Cluster<'a> {
    pub sandbox: &'a Sandbox,
    pub version: String,
    pub node_manager: Pid,
    pub resource_manager: Pid,
    /// Only a secured cluster has one.
    pub kdc: Option<Kdc>,
    /// More options for the NodeManager's JVM, from its next start on.
    pub node_manager_options: &'static str,
    driver: Child,
    submitted: usize,
}

/// An application whose master is a `Sleeper`.
pub struct Application {
    pub container: Container,
    /// Appears when its `slow-hook` has finished.
    pub hook_marker: PathBuf,
}

impl std::ops::Deref for Application {
    type Target = Container;

    fn deref(&self) -> &Container {
        &self.container
    }
}

impl<'a> Cluster<'a> {
    /// `HADOOP_VERSION` chooses the version. `overrides` go into yarn-site.xml.
    pub fn start(sandbox: &'a Sandbox, overrides: &[(&str, &str)]) -> Cluster<'a> {
        Cluster::start_with(sandbox, None, overrides)
    }

    /// With Kerberos on every port, and HTTPS only.
    pub fn start_secured(sandbox: &'a Sandbox, overrides: &[(&str, &str)]) -> Cluster<'a> {
        Cluster::start_with(sandbox, Some(Kdc::start(sandbox)), overrides)
    }

    fn start_with(sandbox: &'a Sandbox, kdc: Option<Kdc>, overrides: &[(&str, &str)]) -> Cluster<'a> {
        let version = std::env::var("HADOOP_VERSION").unwrap_or(NEWEST.to_owned());
        assert!(home(&version).join("classes").exists(), "Hadoop {version} is not in the cache; use tests/run");
        for folder in ["", "conf", "bin", "tmp", "signs"] {
            fs::create_dir(Path::new(ROOT).join(folder)).unwrap();
            chown(Path::new(ROOT).join(folder), Some(Account::YARN.uid), None).unwrap();
        }
        configure(&version, kdc.is_some(), overrides);
        let daemon = |name: &str, class: &str| start_daemon(sandbox, &version, name, class);
        let resource_manager = if overrides.contains(&hadoop_ha::ENABLED) {
            hadoop_ha::start(&version, |name, id| daemon(name, &format!("-Dlab.rm={id} {RESOURCE_MANAGER}")))
        } else {
            daemon("resourcemanager", RESOURCE_MANAGER)
        };
        wait_for_resource_manager(resource_manager);
        let node_manager = daemon("nodemanager", NODE_MANAGER);
        let mut driver = java(&version, "lab.Driver");
        let driver = driver
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(File::create(log("driver")).unwrap())
            .spawn()
            .unwrap();
        let mut cluster = Cluster {
            sandbox,
            version,
            node_manager,
            resource_manager,
            kdc,
            node_manager_options: "",
            driver,
            submitted: 0,
        };
        cluster.wait_for_rest(0);
        wait_until("the NodeManager to register", || cluster.order("nodes RUNNING") == "1");
        cluster
    }

    pub fn is_hadoop_2(&self) -> bool {
        self.version.starts_with("2.")
    }

    pub fn java(&self, main_class: &str) -> Command {
        java(&self.version, main_class)
    }

    pub fn start_node_manager(&mut self) {
        let earlier_starts = self.registrations();
        let main = format!("{} {NODE_MANAGER}", self.node_manager_options);
        self.node_manager = start_daemon(self.sandbox, &self.version, "nodemanager", &main);
        self.wait_for_rest(earlier_starts);
    }

    /// The NodeManager's current log file.
    pub fn log(&self) -> String {
        fs::read_to_string(log("nodemanager")).unwrap_or_default()
    }

    fn registrations(&self) -> usize {
        self.log().matches("Registered with ResourceManager").count()
    }

    fn wait_for_rest(&self, earlier_starts: usize) {
        wait_until("the NodeManager's REST port", || {
            assert!(process::is_alive(self.node_manager), "the NodeManager has exited");
            if self.kdc.is_some() {
                // It registers after its web server has started, and this client speaks no TLS.
                return self.registrations() > earlier_starts;
            }
            self.get("info").is_some_and(|reply| {
                reply.contains("nodeHealthy")
                    || ["401", "403"].iter().any(|status| reply.starts_with(&format!("HTTP/1.1 {status}")))
            })
        });
    }

    /// The whole HTTP reply for a path below `/ws/v1/node/`.
    fn get(&self, path: &str) -> Option<String> {
        let mut stream = TcpStream::connect("127.0.0.1:8042").ok()?;
        write!(stream, "GET /ws/v1/node/{path} HTTP/1.0\r\nAccept: application/json\r\n\r\n").ok()?;
        std::io::read_to_string(stream).ok()
    }

    /// Gives `lab.Driver` one line, and returns its answer.
    pub fn order(&mut self, order: &str) -> String {
        writeln!(self.driver.stdin.as_mut().unwrap(), "{order}").unwrap();
        let answer = BufReader::new(self.driver.stdout.as_mut().unwrap()).lines().next();
        answer.unwrap_or_else(|| panic!("the driver failed on {order:?}")).unwrap()
    }

    /// As the ResourceManager has it.
    pub fn state(&mut self, container: &Container) -> String {
        self.order(&format!("state {}", container.application))
    }

    /// `yarn application -kill`.
    pub fn kill_application(&mut self, container: &Container) {
        assert_eq!(self.order(&format!("kill {}", container.application)), "0");
    }

    /// `parts` are `Sleeper`'s arguments.
    pub fn submit(&mut self, parts: &str) -> Application {
        self.submit_script("{}", parts)
    }

    /// In `script`, `{}` stands for the JVM's command.
    pub fn submit_script(&mut self, script: &str, parts: &str) -> Application {
        self.start_application("submit", script, parts)
    }

    /// The NodeManager launches it again, under the same id, if it fails. Hadoop 2.9 and later.
    pub fn submit_with_retries(&mut self, script: &str) -> Application {
        self.start_application("submit-with-retries", script, "")
    }

    fn start_application(&mut self, verb: &str, script: &str, parts: &str) -> Application {
        self.submitted += 1;
        let ready = format!("{ROOT}/signs/{}", self.submitted);
        let java = format!(
            "{}/jdk/bin/java {} -cp '{}' lab.Sleeper {ready} {parts} 1><LOG_DIR>/stdout 2><LOG_DIR>/stderr",
            home(&self.version).display(),
            jvm_options(&self.version).join(" "),
            class_path(&self.version)
        );
        self.order(&format!("{verb} {}", script.replace("{}", &java)));
        wait_until("the application master to start", || Path::new(&ready).exists());
        Application { container: self.container_running(&ready), hook_marker: format!("{ready}.hook").into() }
    }

    /// The container of the JVM that has this argument, found without yreap's help.
    pub fn container_running(&self, argument: &str) -> Container {
        let jvm = wait_for("the container's JVM", || {
            let has_it = |process: &procfs::process::Process| {
                process.cmdline().is_ok_and(|line| line.iter().any(|it| it == argument))
            };
            process::all()
                .filter(|stat| stat.comm == "java")
                .filter_map(|stat| procfs::process::Process::new(stat.pid).ok())
                .find(has_it)
        });
        let environ = jvm.environ().unwrap();
        let variable = |name: &str| environ[std::ffi::OsStr::new(name)].to_str().unwrap().to_owned();
        let (id, session) = (variable("CONTAINER_ID"), variable("JVM_PID").parse().unwrap());
        let work_dir = Path::new(&variable("HADOOP_TOKEN_FILE_LOCATION")).parent().unwrap().to_owned();
        let application = work_dir.parent().unwrap().file_name().unwrap().to_str().unwrap().to_owned();
        let pid_files =
            ["a", "b"].map(|disk| PathBuf::from(format!("{ROOT}/tmp/{disk}/nmPrivate/{application}/{id}/{id}.pid")));
        Container {
            wrapper: process::stat(session).unwrap().ppid,
            session,
            jvm: jvm.pid,
            helpers: Default::default(),
            pid_file: pid_files.into_iter().find(|file| file.exists()).unwrap(),
            log_dir: fs::read_link(format!("/proc/{}/fd/1", jvm.pid))
                .unwrap()
                .with_file_name("")
                .components()
                .collect(),
            work_dir,
            id,
            application,
        }
    }

    /// The reliable way to stage the incident.
    pub fn leak(&self, container: &Container) {
        container.delete_pid_file();
        self.sandbox.kill(container.session);
        self.wait_for_clean_up(container);
    }

    pub fn wait_for_clean_up(&self, container: &Container) {
        wait_until("the NodeManager to delete the work dir", || !container.work_dir.exists());
    }
}

impl Drop for Cluster<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            for name in ["driver", "resourcemanager", "nodemanager"] {
                println!("--- {name}\n{}", end_of_log(name));
            }
        }
    }
}

fn log(name: &str) -> String {
    format!("{ROOT}/{name}.log")
}

fn end_of_log(name: &str) -> String {
    let files = [log(name), format!("{ROOT}/{name}.out")];
    let text = files.map(|file| fs::read_to_string(file).unwrap_or_default()).concat();
    let lines: Vec<&str> = text.lines().filter(|line| !line.starts_with("\tat ")).collect();
    lines[lines.len().saturating_sub(25)..].iter().map(|line| format!("{line:.260}\n")).collect()
}

fn start_daemon(sandbox: &Sandbox, version: &str, name: &str, class: &str) -> Pid {
    let logging = format!("-Dhadoop.log.dir={ROOT} -Dhadoop.log.file={name}.log -Dhadoop.root.logger=INFO,RFA");
    sandbox.daemon(&mut java(version, &format!("-Dproc_{name} {logging} {class} >>{ROOT}/{name}.out 2>&1")))
}

/// Without this, a ResourceManager that dies shows only as its clients giving up on it.
fn wait_for_resource_manager(pid: Pid) {
    wait_until("the ResourceManager's ports", || {
        assert!(process::is_alive(pid), "the ResourceManager has exited:\n{}", end_of_log("resourcemanager"));
        [8030, 8031, 8032].iter().all(|&port| TcpStream::connect(("127.0.0.1", port)).is_ok())
    });
}
