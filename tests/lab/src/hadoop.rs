//! A real ResourceManager and NodeManager, each in a JVM of its own, from the jars that `hadoop/fetch.sh` caches.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::os::unix::fs::chown;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use crate::job::Container;
use crate::process::{self, Pid, wait_for, wait_until};
use crate::sandbox::{Account, CACHE, PATH, Sandbox, open_to_all};
use crate::worker::{NODE_MANAGER, site_xml};

pub const NEWEST: &str = "3.5.0";
pub const ROOT: &str = "/run/hadoop";
const RESOURCE_MANAGER: &str = "org.apache.hadoop.yarn.server.resourcemanager.ResourceManager";

pub struct Cluster<'a> {
    pub sandbox: &'a Sandbox,
    pub version: String,
    pub node_manager: Pid,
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
        let version = std::env::var("HADOOP_VERSION").unwrap_or(NEWEST.to_owned());
        assert!(home(&version).join("classes").exists(), "Hadoop {version} is not in the cache; use tests/run");
        for folder in ["", "conf", "bin", "tmp", "signs"] {
            fs::create_dir(Path::new(ROOT).join(folder)).unwrap();
            chown(Path::new(ROOT).join(folder), Some(Account::YARN.uid), None).unwrap();
        }
        configure(&version, overrides);
        let daemon = |name, class| start_daemon(sandbox, &version, name, class);
        wait_for_resource_manager(daemon("resourcemanager", RESOURCE_MANAGER));
        let node_manager = daemon("nodemanager", NODE_MANAGER);
        let mut driver = java(&version, "lab.Driver");
        let driver = driver
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(File::create(log("driver")).unwrap())
            .spawn()
            .unwrap();
        let mut cluster = Cluster { sandbox, version, node_manager, driver, submitted: 0 };
        cluster.wait_for_rest();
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
        self.node_manager = start_daemon(self.sandbox, &self.version, "nodemanager", NODE_MANAGER);
        self.wait_for_rest();
    }

    fn wait_for_rest(&self) {
        wait_until("the NodeManager's REST port", || {
            assert!(process::is_alive(self.node_manager), "the NodeManager has exited");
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

pub fn home(version: &str) -> PathBuf {
    Path::new(CACHE).join(format!("hadoop-{version}"))
}

pub fn class_path(version: &str) -> String {
    format!("{ROOT}/conf:{home}/classes:{home}/lib/*", home = home(version).display())
}

fn log(name: &str) -> String {
    format!("{ROOT}/{name}.log")
}

fn end_of_log(name: &str) -> String {
    let text = fs::read_to_string(log(name)).unwrap_or_default();
    let lines: Vec<&str> = text.lines().filter(|line| !line.starts_with("\tat ")).collect();
    lines[lines.len().saturating_sub(25)..].iter().map(|line| format!("{line:.260}\n")).collect()
}

/// For a quick start on a small machine.
fn jvm_options(version: &str) -> Vec<String> {
    let mut options =
        ["-Xmx384m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData"].map(str::to_owned).to_vec();
    options.extend((!version.starts_with("2.")).then(|| "--add-opens=java.base/java.lang=ALL-UNNAMED".to_owned()));
    options
}

/// As Hadoop's scripts do it: 2.x passes the class path as an argument, and 3.x in the environment.
fn java(version: &str, arguments: &str) -> Command {
    let mut command = process::command("bash", Account::YARN);
    let class_path = if version.starts_with("2.") {
        format!("-classpath '{}'", class_path(version))
    } else {
        command.env("CLASSPATH", class_path(version));
        String::new()
    };
    let options = jvm_options(version).join(" ");
    command.args(["-c", &format!("exec $JAVA_HOME/bin/java {options} -Djava.io.tmpdir={ROOT}/tmp -Dyarn.log.dir={ROOT}/logs {class_path} {arguments}")]);
    command.env("JAVA_HOME", home(version).join("jdk")).env("PATH", format!("{ROOT}/bin:{PATH}")).current_dir(ROOT);
    command
}

fn start_daemon(sandbox: &Sandbox, version: &str, name: &str, class: &str) -> Pid {
    sandbox.daemon(&mut java(version, &format!("-Dproc_{name} {class} >>{} 2>&1", log(name))))
}

/// Without this, a ResourceManager that dies shows only as its clients giving up on it.
fn wait_for_resource_manager(pid: Pid) {
    wait_until("the ResourceManager's ports", || {
        assert!(process::is_alive(pid), "the ResourceManager has exited:\n{}", end_of_log("resourcemanager"));
        [8030, 8031, 8032].iter().all(|&port| TcpStream::connect(("127.0.0.1", port)).is_ok())
    });
}

fn configure(version: &str, overrides: &[(&str, &str)]) {
    let write = |name: &str, contents: &str| fs::write(Path::new(ROOT).join(name), contents).unwrap();
    let tmp = format!("{ROOT}/tmp");
    write("conf/core-site.xml", &site_xml(&[("hadoop.tmp.dir", &*tmp), ("ipc.client.connect.retry.interval", "200")]));
    let yarn = [
        ("yarn.resourcemanager.hostname", "127.0.0.1"),
        ("yarn.resourcemanager.am.max-attempts", "1"),
        ("yarn.resourcemanager.connect.retry-interval.ms", "200"),
        ("yarn.resourcemanager.nodemanagers.heartbeat-interval-ms", "200"),
        ("yarn.scheduler.minimum-allocation-mb", "128"),
        ("yarn.nodemanager.hostname", "127.0.0.1"),
        ("yarn.nodemanager.address", "127.0.0.1:8041"),
        ("yarn.nodemanager.local-dirs", "${hadoop.tmp.dir}/a,${hadoop.tmp.dir}/b"),
        ("yarn.nodemanager.log-dirs", "${yarn.log.dir}/a,${yarn.log.dir}/b,${yarn.log.dir}/c"),
        ("yarn.nodemanager.resource.memory-mb", "16384"),
        ("yarn.nodemanager.pmem-check-enabled", "false"),
        ("yarn.nodemanager.vmem-check-enabled", "false"),
    ];
    write("conf/yarn-site.xml", &site_xml(&[&yarn, overrides].concat()));
    let queues = [("root.queues", "default"), ("root.default.capacity", "100"), ("maximum-am-resource-percent", "1")];
    write(
        "conf/capacity-scheduler.xml",
        &site_xml(&queues.map(|(key, value)| (format!("yarn.scheduler.capacity.{key}"), value))),
    );
    write(
        "conf/log4j.properties",
        "log4j.rootLogger=INFO,e\nlog4j.appender.e=org.apache.log4j.ConsoleAppender\nlog4j.appender.e.target=System.err\n\
         log4j.appender.e.layout=org.apache.log4j.PatternLayout\nlog4j.appender.e.layout.ConversionPattern=%d %p %c{1}: %m%n\n",
    );
    // Hadoop 2.6 and 2.7 run `kill -15 -PGID` with no `--`, which some versions of procps turn into kill(-1).
    if version.starts_with("2.") {
        write("bin/kill", "#!/bin/bash\nbuiltin kill \"$1\" -- \"$2\"\n");
        open_to_all(Path::new(ROOT).join("bin/kill"));
    }
}
