//! The stand-in NodeManager's log, in Hadoop's stock layout. It has only the lines that a test asks for.

use std::fs::File;
use std::io::Write;
use std::path::PathBuf;

use crate::job::Container;
use crate::worker::Worker;

pub(crate) const NAME: &str = "hadoop-yarn-nodemanager-nm-0.log";

/// The JVM's options that name the log and its zone.
pub(crate) fn options(root: &str) -> String {
    format!("-Dhadoop.log.dir={root}/logs -Dhadoop.log.file={NAME} -Duser.timezone=UTC")
}

/// Dated now. `class` is the logger's name below the NodeManager's package.
pub fn line(class: &str, message: &str) -> String {
    let time = jiff::Timestamp::now().strftime("%Y-%m-%d %H:%M:%S,%3f");
    format!("{time} INFO org.apache.hadoop.yarn.server.nodemanager.{class}: {message}\n")
}

pub fn transition_line(id: &str, from: &str, to: &str) -> String {
    line("containermanager.container.ContainerImpl", &format!("Container {id} transitioned from {from} to {to}"))
}

impl Worker<'_> {
    pub fn log_file(&self) -> PathBuf {
        self.outside(&format!("{}/logs/{NAME}", self.site.root()))
    }

    pub fn append_to_log(&self, text: &str) {
        File::options().append(true).open(self.log_file()).unwrap().write_all(text.as_bytes()).unwrap();
    }

    /// One transition from each of the states to the next.
    pub fn log_states(&self, container: &Container, states: &[&str]) {
        for pair in states.windows(2) {
            self.append_to_log(&transition_line(&container.id, pair[0], pair[1]));
        }
    }

    /// What a real one logs when the wrapper exits after the session process was killed.
    pub fn log_failure(&self, container: &Container) {
        self.append_to_log(&line(
            "DefaultContainerExecutor",
            &format!("Exit code from container {} is : 137", container.id),
        ));
        self.log_states(container, &["RUNNING", "EXITED_WITH_FAILURE", "DONE"]);
    }

    /// What a real one logs, over five seconds, when it is to kill a container that has no pid file.
    pub fn log_missed_kill(&self, container: &Container) {
        self.log_states(container, &["RUNNING", "KILLING"]);
        let message = format!("Could not get pid for {}. Waited for 5000 ms.", container.id);
        self.append_to_log(&line("containermanager.launcher.ContainerLaunch", &message));
        self.log_states(container, &["KILLING", "CONTAINER_CLEANEDUP_AFTER_KILL", "DONE"]);
    }

    /// What a real one logs as it takes a container over after a restart.
    pub fn log_recovery(&self, container: &Container) {
        let message = format!("Recovering {} in state LAUNCHED with exit code -1000", container.id);
        self.append_to_log(&line("containermanager.ContainerManagerImpl", &message));
        self.log_states(container, &["NEW", "SCHEDULED", "RUNNING"]);
    }
}
