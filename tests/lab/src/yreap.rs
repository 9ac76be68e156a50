//! Running the binary under test, and reading what it says.

use std::process::{Child, Command, Stdio};

use serde_json::Value;

use crate::process::{self, Pid};
use crate::sandbox::{Account, Sandbox, YREAP};

#[derive(Debug)]
pub struct Run {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

pub struct Report(pub Value);

impl Sandbox {
    /// `arguments` are split at spaces.
    pub fn yreap_as(&self, account: Account, arguments: &str) -> Command {
        let mut command = process::command(YREAP, account);
        command.args(arguments.split_whitespace()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn yreap(&self, arguments: &str) -> Run {
        Run::of(&mut self.yreap_as(Account::ROOT, arguments))
    }

    /// `yreap check`, blind to any systemd service that the tests themselves run in.
    pub fn check(&self, arguments: &str) -> Run {
        Run::of(&mut process::shell(&format!("exec unshare --cgroup {YREAP} check {arguments}"), Account::ROOT))
    }

    pub fn report(&self) -> Report {
        self.yreap("--report").report()
    }
}

impl Run {
    pub fn of(command: &mut Command) -> Run {
        Run::finish(command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap())
    }

    pub fn finish(child: Child) -> Run {
        let output = child.wait_with_output().unwrap();
        let text = |bytes| String::from_utf8(bytes).expect("output is UTF-8");
        let run =
            Run { code: output.status.code().unwrap_or(-1), stdout: text(output.stdout), stderr: text(output.stderr) };
        // The suite shows this when a test fails.
        println!("exit {}: {:.6000}{:.2000}", run.code, run.stdout, run.stderr);
        run
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Run {
        assert_eq!(self.code, code);
        self
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Run {
        assert!(self.stdout.contains(text) || self.stderr.contains(text), "{text:?} is not in the output");
        self
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap()
    }

    #[track_caller]
    pub fn report(self) -> Report {
        Report(self.exits(0).json())
    }
}

pub fn items(array: &Value) -> &[Value] {
    array.as_array().unwrap()
}

pub fn pids(entry: &Value) -> Vec<Pid> {
    let mut pids: Vec<Pid> =
        items(&entry["processes"]).iter().map(|process| process["pid"].as_i64().unwrap() as Pid).collect();
    pids.sort_unstable();
    pids
}

/// `status reason yarn_control`, with `-` for no reason.
pub fn verdict(entry: &Value) -> String {
    ["status", "reason", "yarn_control"].map(|field| entry[field].as_str().unwrap_or("-")).join(" ")
}

fn field_of_each<'a>(array: &'a Value, field: &str) -> Vec<&'a str> {
    items(array).iter().map(|item| item[field].as_str().unwrap()).collect()
}

pub fn evidence(entry: &Value) -> Vec<&str> {
    field_of_each(&entry["evidence"], "code")
}

pub fn roles(entry: &Value) -> Vec<&str> {
    field_of_each(&entry["processes"], "role")
}

impl Report {
    pub fn containers(&self) -> &[Value] {
        items(&self.0["containers"])
    }

    fn find(&self, pid: Pid) -> Option<(&Value, &Value)> {
        self.containers()
            .iter()
            .find_map(|entry| Some((entry, items(&entry["processes"]).iter().find(|process| process["pid"] == pid)?)))
    }

    /// The entry that holds this process.
    #[track_caller]
    pub fn of(&self, pid: Pid) -> &Value {
        self.find(pid).unwrap_or_else(|| panic!("{pid} is in no container")).0
    }

    #[track_caller]
    pub fn verdict(&self, pid: Pid) -> String {
        verdict(self.of(pid))
    }

    /// What ties the process to its container, or `none`.
    pub fn sign(&self, pid: Pid) -> &str {
        self.find(pid).map_or("none", |(_, process)| process["match"].as_str().unwrap())
    }

    /// Why the process is a weak match, or `none`.
    pub fn doubt(&self, pid: Pid) -> &str {
        self.find(pid).and_then(|(_, process)| process["doubt"].as_str()).unwrap_or("none")
    }

    pub fn gaps(&self) -> Vec<&str> {
        let gaps = field_of_each(&self.0["coverage"]["gaps"], "code");
        assert_eq!(self.0["coverage"]["complete"], gaps.is_empty());
        gaps
    }
}
