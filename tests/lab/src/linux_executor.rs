//! The folders, files and arguments with which a job is started under LinuxContainerExecutor.

use std::fs;
use std::os::unix::fs::{PermissionsExt, chown};

use crate::images::Image;
use crate::job::{Executor, Job};
use crate::sandbox::BIN;
use crate::worker::Worker;

impl Job {
    /// LinuxContainerExecutor gives these to the job's account and the NodeManager's group.
    pub(crate) fn make_users_dirs(&self, worker: &Worker) {
        let app_dirs = self.app_dirs(worker);
        let user_dirs = app_dirs.iter().map(|dir| (dir.rsplit_once("/appcache/").unwrap().0.to_owned(), 0o2750));
        let others = [(self.log_dir(worker), 0o2750), (self.work_dir(worker), 0o2710)];
        for (path, mode) in user_dirs.chain(app_dirs.iter().map(|dir| (dir.clone(), 0o2710))).chain(others) {
            worker.make_dir(&path, self.run_as);
            chown(worker.outside(&path), None, Some(worker.site.account.uid)).unwrap();
            fs::set_permissions(worker.outside(&path), fs::Permissions::from_mode(mode)).unwrap();
        }
    }

    /// Writes the private files that the command names.
    pub(crate) fn executor_command(&self, worker: &Worker) -> Vec<String> {
        let (id, program) = (&self.id, format!("{BIN}/container-executor"));
        // The NodeManager chooses a disk for each file, so runC's arguments need not name the pid file's.
        let private = self.private_folder(worker, self.disk + usize::from(self.executor != Executor::Runc));
        worker.make_dir(&private, worker.site.account);
        let file = |name: &str, contents: String| {
            let path = format!("{private}/{name}");
            fs::write(worker.outside(&path), contents).unwrap();
            path
        };
        let orders = || Image { job: self, worker }.orders().to_string();
        let (number, last) = match (self.executor, &self.cgroup) {
            (Executor::Runc, _) => {
                return vec![program, "--run-runc-container".to_owned(), file("runc-config.json", orders())];
            }
            (Executor::Linux, Some(cgroup)) => ("1", format!("cgroups={}/cgroup.procs", cgroup.display())),
            (Executor::Linux, None) => ("1", "cgroups=none".to_owned()),
            _ => ("4", file(&format!("docker.{id}4217.cmd"), orders())),
        };
        let mut command =
            [&program, self.run_as.name, &self.submitter, number, &self.application, id].map(String::from).to_vec();
        command.push(self.work_dir(worker));
        command.extend(["launch_container.sh", &format!("{id}.tokens")].map(|name| file(name, String::new())));
        command.extend(["--http".to_owned(), self.pid_file(worker)]);
        command.extend((0..worker.site.disks).map(|disk| worker.site.local_dir(disk)));
        command.extend([format!("{}/logs", worker.site.root()), last]);
        command
    }
}
