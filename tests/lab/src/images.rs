//! How the stand-in executor starts a job under Docker or runC: with the real programs, or with stand-ins for them.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use serde_json::{Value, json};

use crate::job::{Executor, Job, quoted};
use crate::runtimes::{self, IMAGE, PROGRAMS, SYSTEM_MOUNTS};
use crate::sandbox::{BIN, PATH};
use crate::worker::Worker;

/// Where the executor mounts a runC container's root file system.
pub fn runc_root(id: &str) -> String {
    format!("/run/yarn-container-executor/{id}/rootfs")
}

pub(crate) struct Image<'a> {
    pub job: &'a Job,
    pub worker: &'a Worker<'a>,
}

impl Job {
    /// The stand-in for `docker run`, for a test that starts the payload from outside the NodeManager's tree.
    pub fn docker_run_script(&self, worker: &Worker) -> String {
        let [run, ..] = Image { job: self, worker }.stand_in_docker();
        run
    }
}

impl Image<'_> {
    /// The contents of the file that the executor's last argument names.
    pub fn orders(&self) -> Value {
        if self.job.executor == Executor::Runc { self.for_runc() } else { self.for_docker() }
    }

    fn is_entry_point(&self) -> bool {
        self.job.executor == Executor::DockerEntryPoint
    }

    /// YARN mounts the container's log dirs and its application's local dirs, each at its own path.
    fn mounts(&self) -> Vec<String> {
        [self.job.app_dirs(self.worker), vec![self.job.log_dir(self.worker)]].concat()
    }

    fn cwd(&self) -> String {
        if self.is_entry_point() { "/".to_owned() } else { self.job.work_dir(self.worker) }
    }

    fn payload(&self) -> Vec<String> {
        let job = self.job;
        if self.is_entry_point() {
            let line = format!("{BIN}/java -Dlab.tag=jvm {} {}", job.options, job.main);
            return line.split_whitespace().map(str::to_owned).collect();
        }
        vec!["bash".to_owned(), format!("{}/launch_container.sh", job.work_dir(self.worker))]
    }

    fn payload_line(&self) -> String {
        self.payload().iter().map(|word| quoted(word)).collect::<Vec<_>>().join(" ")
    }

    /// The cgroup that holds the container's own, as `/proc/PID/cgroup` names it.
    fn hierarchy(&self) -> Option<String> {
        Some(format!("/{}", self.job.cgroup.as_ref()?.parent()?.file_name()?.display()))
    }

    /// A folder for what the runtime keeps about this launch.
    fn state(&self) -> String {
        let folder = format!("/run/images/{}", self.job.id);
        fs::create_dir_all(&folder).unwrap();
        folder
    }

    fn for_docker(&self) -> Value {
        let (job, logs) = (self.job, self.job.log_dir(self.worker));
        let [run, pid, exit_code] = if job.has_real_runtime { self.real_docker() } else { self.stand_in_docker() };
        let output = format!("exec >>{logs}/stdout.txt 2>>{logs}/stderr.txt");
        json!({
            "attached": self.is_entry_point(),
            "run": format!("{}\n{}\n{run}", job.before_session, if self.is_entry_point() { &output } else { "" }),
            "pid": format!("{}\n{pid}", job.before_pid_file),
            "exit_code": exit_code,
        })
    }

    /// The commands that run it, and that print its pid and its exit code.
    fn real_docker(&self) -> [String; 3] {
        let Job { id, run_as, .. } = self.job;
        let mut options = vec![format!("--name={id} --user={0}:{0} --net=host", run_as.uid)];
        options.extend((!self.is_entry_point()).then(|| format!("-d --workdir={}", self.cwd())));
        options.extend(self.hierarchy().map(|hierarchy| format!("--cgroup-parent={hierarchy}/{id}")));
        let mounts = SYSTEM_MOUNTS.map(str::to_owned).into_iter().chain(self.mounts());
        options.extend(mounts.map(|path| format!("-v {path}:{path}")));
        let inspect = |field| format!("exec {PROGRAMS}/docker inspect --format {{{{.State.{field}}}}} {id}");
        let run = format!("exec {PROGRAMS}/docker run {} {IMAGE} {}", options.join(" "), self.payload_line());
        [run, inspect("Pid"), inspect("ExitCode")]
    }

    fn stand_in_docker(&self) -> [String; 3] {
        let state = self.state();
        let cgroup = self.job.cgroup.as_ref().map(|cgroup| cgroup.join("3f4e9c0a1b2d"));
        let shim = self.in_namespaces("containerd-shim", &format!("{state}/pid"), cgroup.as_deref());
        let remove_cgroup = cgroup.map(|cgroup| format!("rmdir {}", cgroup.display())).unwrap_or_default();
        // The daemon starts the payload, so it is no descendant and has none of the client's files.
        let daemon = quoted(&format!("cd /; {shim}; echo $? >{state}/exit; {remove_cgroup}"));
        let stay = format!("exec tail --pid=$(cat {state}/pid) -s 0.1 -f /dev/null");
        let run = format!(
            "rm -f {state}/pid {state}/exit; setsid -f sh -c {daemon} >/dev/null 2>&1\n\
             until [ -s {state}/pid ]; do sleep 0.01; done\n{}",
            if self.is_entry_point() { &stay } else { "" }
        );
        [run, format!("cat {state}/pid"), format!("cat {state}/exit")]
    }

    fn for_runc(&self) -> Value {
        let (job, root, pid_file) = (self.job, runc_root(&self.job.id), self.job.pid_file(self.worker));
        let run = if job.has_real_runtime {
            fs::write(format!("{}/config.json", self.state()), self.runc_bundle(&root).to_string()).unwrap();
            format!("exec {PROGRAMS}/runc run --pid-file {pid_file} -b {} {}", self.state(), job.id)
        } else {
            let cgroup = job.cgroup.as_ref().map(|cgroup| cgroup.with_file_name(format!("runc-{}", job.id)));
            format!("exec {}", self.in_namespaces("runc", &pid_file, cgroup.as_deref()))
        };
        let (top, lower) = (root.trim_end_matches("/rootfs"), runtimes::image_folder());
        let mount = format!(
            "mkdir -p {root} {top}/upper {top}/work && \
             mount -t overlay overlay -o lowerdir={lower},upperdir={top}/upper,workdir={top}/work {root}"
        );
        json!({"mount": mount, "run": run, "root": root, "pid_file": pid_file, "work_dir": self.cwd()})
    }

    fn runc_bundle(&self, root: &str) -> Value {
        let Job { id, run_as, .. } = self.job;
        let mut mounts = vec![
            json!({"destination": "/proc", "type": "proc", "source": "proc"}),
            json!({"destination": "/dev", "type": "tmpfs", "source": "tmpfs"}),
        ];
        let paths = SYSTEM_MOUNTS.map(str::to_owned).into_iter().chain(self.mounts());
        mounts.extend(paths.map(|it| json!({"destination": it, "type": "bind", "source": it, "options": ["rbind"]})));
        let hierarchy = self.hierarchy().expect("without a cgroup, runC makes one beside the test's own");
        json!({
            "ociVersion": "1.0.0",
            "root": {"path": root},
            "mounts": mounts,
            "process": {
                "args": self.payload(),
                "cwd": self.cwd(),
                "env": [format!("PATH={PATH}")],
                "user": {"uid": run_as.uid, "gid": run_as.uid},
            },
            "linux": {
                "cgroupsPath": format!("{hierarchy}/runc-{id}"),
                "namespaces": [{"type": "pid"}, {"type": "ipc"}, {"type": "uts"}, {"type": "mount"}],
            },
        })
    }

    /// A command that runs the payload as the first process of new namespaces, under a parent with that name.
    fn in_namespaces(&self, parent: &str, pid_file: &str, cgroup: Option<&Path>) -> String {
        let (program, site) = (format!("{}/{parent}", self.state()), &self.worker.site);
        let _ = symlink("/usr/bin/unshare", &program);
        // Until /proc is mounted anew, it shows the number that the payload has outside.
        let mut steps =
            vec![format!("read pid rest </proc/self/stat; printf $pid >{pid_file}.tmp; mv {pid_file}.tmp {pid_file}")];
        steps.extend(cgroup.map(|it| format!("mkdir -p {0}; echo 0 >{0}/cgroup.procs", it.display())));
        steps.push("mount -t proc proc /proc".to_owned());
        // An image sees its own folders, on mount points of its own, and nothing else of the NodeManager's.
        let root = site.root();
        steps.push(format!("cd {root}; mount -t tmpfs -o mode=755 none {root}"));
        let bind = |path: &String| format!("mkdir -p {path}; mount -c --bind .{} {path}", &path[root.len()..]);
        steps.extend(self.mounts().iter().map(bind));
        steps.push(format!("cd {}", quoted(&self.cwd())));
        let uid = self.job.run_as.uid;
        steps.push(format!("exec setpriv --reuid {uid} --regid {uid} --clear-groups {}", self.payload_line()));
        format!("{program} --pid --mount --fork setsid sh -c {}", quoted(&steps.join("\n")))
    }
}
