//! Every known kind of leak at once on one real NodeManager, beside a healthy and a recovered container.

use std::time::Duration;

use lab::hadoop::{Application, Cluster};
use lab::process::{self, is_alive, wait_for, wait_for_exit, wait_until};
use lab::worker::outlast_kill_window;
use lab::{Container, Pid};

pub const RECOVERY: (&str, &str) = ("yarn.nodemanager.recovery.enabled", "true");

pub struct Leak {
    pub name: &'static str,
    pub container: Container,
    /// The process that YARN leaves behind.
    pub survivor: Pid,
    /// Events that the NodeManager logs for it in every version.
    pub logged: &'static [&'static str],
}

pub struct EightLeaks {
    pub leaks: Vec<Leak>,
    pub healthy: Application,
    pub recovered: Application,
}

impl EightLeaks {
    /// The cluster must have `RECOVERY` on. Returns once YARN has done all that it will.
    pub fn stage(cluster: &mut Cluster) -> EightLeaks {
        let sandbox = cluster.sandbox;
        let [recovered, missed_after_recovery, lost_while_down] = [(); 3].map(|()| cluster.submit(""));
        sandbox.kill(cluster.node_manager);
        lost_while_down.delete_pid_file();
        cluster.start_node_manager();

        let [healthy, in_work_dir, wrapper_killed, missed] = [(); 4].map(|()| cluster.submit(""));
        let away = cluster.submit_script("cd /; {}", "");
        let with_child = cluster.submit_script("setsid sleep 9001 & {}", "");
        let with_daemon = cluster.submit_script("(cd /; setsid sleep 9002 </dev/null >/dev/null 2>&1 &); {}", "");
        let (child, daemon) = (sleeping("9001"), sleeping("9002"));

        for application in [&in_work_dir, &away, &wrapper_killed, &missed, &missed_after_recovery] {
            application.delete_pid_file();
        }
        for pid in [in_work_dir.session, away.session, wrapper_killed.wrapper] {
            sandbox.kill(pid);
        }
        for application in [&with_child, &with_daemon, &missed, &missed_after_recovery] {
            cluster.kill_application(application);
        }
        if cluster.is_hadoop_2() {
            // Its NodeManager does not notice the wrapper's death.
            cluster.kill_application(&wrapper_killed);
        }
        for application in [&with_child, &with_daemon] {
            wait_for_exit(application.jvm);
        }
        for application in [&missed, &missed_after_recovery] {
            let killing = format!("{} transitioned from RUNNING to KILLING", application.id);
            wait_until("the NodeManager to try its kill", || cluster.log().contains(&killing));
        }
        // It waits up to 5 s for a pid file.
        std::thread::sleep(Duration::from_secs(6));
        // Hadoop 2 makes those waits one after another, and holds up every other container meanwhile.
        let is_done = |line: &str| line.contains(&with_daemon.id) && line.ends_with("to DONE");
        wait_until("the NodeManager to catch up", || cluster.log().lines().any(is_done));
        outlast_kill_window();

        let leak = |name, survivor: Option<Pid>, application: Application, logged| Leak {
            name,
            logged,
            survivor: survivor.unwrap_or(application.jvm),
            container: application.container,
        };
        let leaks = vec![
            leak(
                "session killed in the work dir",
                None,
                in_work_dir,
                &["ExitCode(137) EXITED_WITH_FAILURE", "KillMissed"],
            ),
            leak(
                "session killed away from the work dir",
                None,
                away,
                &["ExitCode(137) EXITED_WITH_FAILURE", "KillMissed"],
            ),
            leak("wrapper killed", None, wrapper_killed, &["KillMissed"]),
            leak("missed kill", None, missed, &["KILLING KillMissed"]),
            leak("missed kill after recovery", None, missed_after_recovery, &["Recovering", "KILLING KillMissed"]),
            leak(
                "pid file lost while the NodeManager was down",
                None,
                lost_while_down,
                &["Recovering", "NoPidFileOnRecovery", "EXITED_WITH_FAILURE"],
            ),
            leak("child in a new session", Some(child), with_child, &["KILLING"]),
            leak("daemon in /", Some(daemon), with_daemon, &["KILLING ExitCode(143)"]),
        ];
        let staged = EightLeaks { leaks, healthy, recovered };
        assert_eq!(staged.surviving().len(), 8, "YARN has ended some by itself");
        staged
    }

    /// The names of the leaks that are still there.
    pub fn surviving(&self) -> Vec<&'static str> {
        self.leaks.iter().filter(|leak| is_alive(leak.survivor)).map(|leak| leak.name).collect()
    }
}

fn sleeping(seconds: &str) -> Pid {
    let is_it = |pid: &Pid| {
        std::fs::read(format!("/proc/{pid}/cmdline")).is_ok_and(|line| line == format!("sleep\0{seconds}\0").as_bytes())
    };
    wait_for("the job's own daemon", || process::all().map(|stat| stat.pid).find(is_it))
}
