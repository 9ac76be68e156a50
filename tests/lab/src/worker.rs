//! A staged worker: a stand-in NodeManager with its configuration and local dirs.

use std::fs;
use std::os::unix::fs::{PermissionsExt, chown};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::json;

use crate::job::{Container, Job};
use crate::process::{self, Pid};
use crate::sandbox::{Account, BIN, Sandbox};

pub const NODE_MANAGER: &str = "org.apache.hadoop.yarn.server.nodemanager.NodeManager";

/// Shell text that makes a root shell begin a new audit session, as a login does.
pub const LOG_IN: &str = "echo 1600 >/proc/self/loginuid;";

#[derive(Clone)]
pub struct Site {
    pub name: &'static str,
    pub account: Account,
    pub port: u16,
    pub disks: usize,
    pub properties: Vec<(String, String)>,
    /// The NodeManager has PID, mount and network namespaces of its own, and we see its files at another path.
    pub in_image: bool,
    /// Each NodeManager is started by hand, from a login of its own.
    pub from_login: bool,
    /// More of the actor's settings.
    pub acting: &'static str,
}

impl Default for Site {
    fn default() -> Site {
        Site {
            name: "yarn",
            account: Account::YARN,
            port: 8042,
            disks: 3,
            properties: Vec::new(),
            in_image: false,
            from_login: false,
            acting: "",
        }
    }
}

impl Site {
    pub fn with(mut self, key: &str, value: &str) -> Site {
        self.properties.push((format!("yarn.{key}"), value.to_owned()));
        self
    }

    pub fn linux_executor() -> Site {
        Site::default().with(
            "nodemanager.container-executor.class",
            "org.apache.hadoop.yarn.server.nodemanager.LinuxContainerExecutor",
        )
    }

    /// Its folder, as the NodeManager sees it.
    pub fn root(&self) -> String {
        if self.in_image { "/run/image".to_owned() } else { format!("/run/{}", self.name) }
    }

    pub fn local_dir(&self, disk: usize) -> String {
        format!("{}/disk{}", self.root(), disk % self.disks)
    }
}

pub fn site_xml<K: AsRef<str>, V: AsRef<str>>(properties: &[(K, V)]) -> String {
    let property = |(key, value): &(K, V)| {
        format!("  <property><name>{}</name><value>{}</value></property>\n", key.as_ref(), value.as_ref())
    };
    format!(
        "<?xml version=\"1.0\"?>\n<configuration>\n{}</configuration>\n",
        properties.iter().map(property).collect::<String>()
    )
}

/// Long enough for a break under the default configuration to count as a leak.
pub fn outlast_kill_window() {
    std::thread::sleep(Duration::from_millis(2400));
}

pub struct Worker<'a> {
    pub sandbox: &'a Sandbox,
    pub site: Site,
    /// The NodeManager's.
    pub pid: Pid,
}

impl<'a> Worker<'a> {
    pub fn new(sandbox: &'a Sandbox) -> Worker<'a> {
        Worker::start(sandbox, Site::default())
    }

    pub fn start(sandbox: &'a Sandbox, site: Site) -> Worker<'a> {
        let mut worker = Worker { sandbox, site, pid: 0 };
        let site = &worker.site;
        let dirs: Vec<String> = (0..site.disks).map(|disk| site.local_dir(disk)).collect();
        let mut properties = vec![
            ("yarn.nodemanager.local-dirs".to_owned(), dirs.join(",")),
            ("yarn.nodemanager.webapp.address".to_owned(), format!("0.0.0.0:{}", site.port)),
        ];
        properties.push(("yarn.nodemanager.recovery.dir".to_owned(), format!("{}/recovery", site.root())));
        properties.extend(site.properties.clone());
        for folder in ["conf.real", "state", "logs", "recovery/yarn-nm-state"] {
            worker.make_dir(&format!("{}/{folder}", site.root()), site.account);
        }
        fs::write(worker.recovery_store().join("CURRENT"), "").unwrap();
        // An absolute link, as the alternatives system makes.
        std::os::unix::fs::symlink(
            format!("{}/conf.real", site.root()),
            worker.outside(&format!("{}/conf", site.root())),
        )
        .unwrap();
        fs::write(worker.site_file(), site_xml(&properties)).unwrap();
        worker.start_node_manager();
        worker
    }

    /// Our path to what the NodeManager calls `path`.
    pub fn outside(&self, path: &str) -> PathBuf {
        path.replacen(&self.site.root(), &format!("/run/{}", self.site.name), 1).into()
    }

    pub fn recovery_store(&self) -> PathBuf {
        self.outside(&format!("{}/recovery/yarn-nm-state", self.site.root()))
    }

    pub fn site_file(&self) -> PathBuf {
        self.outside(&format!("{}/conf.real/yarn-site.xml", self.site.root()))
    }

    fn state(&self, name: &str) -> PathBuf {
        self.outside(&format!("{}/state/{name}", self.site.root()))
    }

    /// Gives every folder that it has to make to `owner`.
    pub(crate) fn make_dir(&self, path: &str, owner: Account) {
        let path = self.outside(path);
        let missing: Vec<&Path> = path.ancestors().take_while(|folder| !folder.exists()).collect();
        for folder in missing.into_iter().rev() {
            fs::create_dir(folder).unwrap();
            chown(folder, Some(owner.uid), None).unwrap();
        }
    }

    /// With whatever state the last one left, as with recovery on.
    pub fn start_node_manager(&mut self) {
        // A real one takes seconds to start. Start times come in ticks of 10 ms, and must tell what was before and after.
        const STARTING: Duration = Duration::from_millis(50);
        std::thread::sleep(STARTING);
        let Site { account, port, acting, .. } = self.site;
        let root = self.site.root();
        for dir in (0..self.site.disks).map(|disk| self.site.local_dir(disk)) {
            self.make_dir(&format!("{dir}/usercache"), account);
            self.make_dir(&format!("{dir}/nmPrivate"), account);
            fs::set_permissions(self.outside(&format!("{dir}/nmPrivate")), fs::Permissions::from_mode(0o700)).unwrap();
        }
        let java = format!(
            "{BIN}/java -Dproc_nodemanager -Dlab.node-manager={root}/state -Dlab.port={port} -Dlab.uid={} {} {acting}",
            account.uid,
            crate::worker_log::options(&root)
        );
        let script = if self.site.in_image {
            fs::create_dir_all(&root).unwrap();
            let inside = format!(
                "mount --bind /run/{} {root}; {java} -Dlab.own-network=1 {NODE_MANAGER} & while :; do sleep 1000; done",
                self.site.name
            );
            format!("exec unshare --pid --net --fork --mount-proc setsid bash -c '{inside}'")
        } else {
            format!("{} exec {java} {NODE_MANAGER}", if self.site.from_login { LOG_IN } else { "" })
        };
        self.pid = self
            .sandbox
            .start_actor(process::shell(&script, Account::ROOT).env("CLASSPATH", format!("{root}/conf:{root}/lib/*")));
        std::thread::sleep(STARTING);
    }

    /// What a NodeManager with recovery off does as it starts: it discards the files, and kills nothing.
    pub fn restart_without_recovery(&mut self, containers: &[&Container]) {
        self.sandbox.kill(self.pid);
        self.retire_local_dirs();
        containers.iter().for_each(|container| self.forget(container));
        self.start_node_manager();
    }

    /// What any NodeManager with recovery off does first, even one that then fails to bind its ports.
    pub fn retire_local_dirs(&self) {
        for dir in (0..self.site.disks).map(|disk| self.site.local_dir(disk)) {
            for name in ["usercache", "nmPrivate"] {
                let (path, retired) =
                    (format!("{dir}/{name}"), self.outside(&format!("{dir}/{name}_DEL_1798880000000")));
                fs::rename(self.outside(&path), &retired).unwrap();
                fs::remove_dir_all(retired).unwrap();
                self.make_dir(&path, self.site.account);
            }
        }
        let logs = self.outside(&format!("{}/logs", self.site.root())).read_dir().unwrap();
        for application in logs.map(|entry| entry.unwrap().path()).filter(|path| path.is_dir()).collect::<Vec<_>>() {
            let retired = format!("{}_DEL_1798880000000", application.display());
            fs::rename(application, &retired).unwrap();
            fs::remove_dir_all(retired).unwrap();
        }
    }

    /// Has the NodeManager start a child.
    pub fn spawn(&self, argv: &[String], cwd: &str, as_root: bool) {
        let order = json!({"argv": argv, "cwd": cwd, "as_root": as_root});
        std::io::Write::write_all(
            &mut UnixStream::connect(self.state("control")).unwrap(),
            order.to_string().as_bytes(),
        )
        .unwrap();
    }

    pub fn launch(&self, job: Job) -> Container {
        job.begin(self);
        job.finish(self)
    }

    pub fn set_state(&self, id: &str, state: &str) {
        fs::write(self.state("next"), state).unwrap();
        fs::rename(self.state("next"), self.state(id)).unwrap();
    }

    /// REST answers "not found" from now on.
    pub fn forget(&self, container: &Container) {
        fs::remove_file(self.state(&container.id)).unwrap();
    }

    /// `hang`, `kerberos`, `redirect`, `foreign`, `name-401`, `name-403`, `no-conf`, or empty for normal answers.
    pub fn set_rest_mode(&self, mode: &str) {
        fs::write(self.state("mode"), mode).unwrap();
    }

    pub fn requests(&self) -> Vec<String> {
        fs::read_to_string(self.state("requests")).unwrap_or_default().lines().map(str::to_owned).collect()
    }

    /// What the NodeManager does after its one attempt to kill.
    pub fn clean_up(&self, container: &Container) {
        container.delete_files();
        self.forget(container);
    }

    /// The incident: the session process is killed by hand, and YARN's clean-up misses.
    pub fn leak(&self, container: &Container) {
        self.kill_session(container);
        self.clean_up(container);
    }

    pub fn kill_session(&self, container: &Container) {
        self.sandbox.kill(container.session);
        process::wait_for_exit(container.wrapper);
    }

    /// Signals the container's group, as YARN's kill does, and waits for its wrapper to notice.
    pub fn signal_group(&self, container: &Container, signal: process::Signal) {
        self.sandbox.signal(-container.session, signal);
        process::wait_for_exit(container.wrapper);
    }

    /// Launches a job and leaks it.
    pub fn orphan(&self, job: Job) -> Container {
        let container = self.launch(job);
        self.leak(&container);
        container
    }
}
