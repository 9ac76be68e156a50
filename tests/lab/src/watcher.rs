//! `yreap watch` in the background, and what it has stored.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::process::{self, Pid, Signal, wait_for, wait_until};
use crate::sandbox::{Account, STORE, Sandbox, YREAP};
use crate::yreap::items;

pub struct Watcher<'a> {
    sandbox: &'a Sandbox,
    pub pid: Pid,
    log: PathBuf,
}

/// The contents of `lineage.json`.
pub struct Lineage(pub Value);

impl Sandbox {
    /// Returns once its first scan is in the store.
    pub fn watcher(&self) -> Watcher<'_> {
        self.watcher_with("", "")
    }

    /// `launcher` is a command to run it through, such as `setpriv` with its options.
    pub fn watcher_with(&self, launcher: &str, arguments: &str) -> Watcher<'_> {
        let folder = self.folder("watcher");
        let log = folder.join(format!("{}.log", folder.read_dir().unwrap().count()));
        let script = format!("exec {launcher} {YREAP} watch {arguments} 2>{}", log.display());
        let watcher = Watcher { sandbox: self, pid: self.daemon(&mut process::shell(&script, Account::ROOT)), log };
        watcher.expect("watching ");
        wait_until("the watcher to write", || Path::new(STORE).join("lineage.json").exists());
        watcher
    }

    /// The output of `yreap history --json`.
    pub fn history(&self) -> Value {
        let output = process::succeed(&mut self.yreap_as(Account::ROOT, "history --json"));
        serde_json::from_str(&output).unwrap()
    }
}

impl Watcher<'_> {
    pub fn log(&self) -> String {
        fs::read_to_string(&self.log).unwrap_or_default()
    }

    #[track_caller]
    pub fn expect(&self, text: &str) {
        wait_until(&format!("the watcher to say {text:?}"), || {
            assert!(process::is_alive(self.pid), "the watcher has ended: {}", self.log());
            self.log().contains(text)
        });
    }

    pub fn stop(self) {
        self.sandbox.signal(self.pid, Signal::TERM);
        process::wait_for_exit(self.pid);
    }

    pub fn crash(self) {
        self.sandbox.kill(self.pid);
    }
}

impl Lineage {
    pub fn read() -> Lineage {
        Lineage::read_in(STORE)
    }

    pub fn read_in(store: impl AsRef<Path>) -> Lineage {
        let bytes = fs::read(store.as_ref().join("lineage.json")).unwrap();
        Lineage(serde_json::from_slice::<Value>(&bytes).unwrap()["contents"].take())
    }

    /// Waits until the store knows where this process comes from.
    #[track_caller]
    pub fn knowing(pid: Pid) -> Lineage {
        wait_for(&format!("the lineage of {pid}"), || Some(Lineage::read()).filter(|it| it.ancestry(pid) != "unknown"))
    }

    /// `launch ID`, `inferred ID`, `no_container` or `unknown`, for the process that has this pid now.
    pub fn ancestry(&self, pid: Pid) -> String {
        match self.entry(pid) {
            None => "unknown".to_owned(),
            Some(Value::String(origin)) => origin.clone(),
            Some(origin) => {
                let how = origin.as_object().unwrap().keys().next().unwrap();
                format!("{how} {}", self.launch(pid)["id"].as_str().unwrap())
            }
        }
    }

    pub fn launch(&self, member: Pid) -> &Value {
        let index = self.entry(member).unwrap().as_object().unwrap().values().next().unwrap();
        &self.0["launches"][index.as_u64().unwrap() as usize]
    }

    /// The `killed_by` of each signal to this pid.
    pub fn signals_to(&self, pid: Pid) -> Vec<&Value> {
        items(&self.0["signals"]).iter().filter(|it| it["target"][0] == pid).map(|it| &it["killed_by"]).collect()
    }

    fn entry(&self, pid: Pid) -> Option<&Value> {
        let start = process::stat(pid)?.starttime * 1000 / procfs::ticks_per_second();
        items(&self.0["processes"]).iter().find(|it| it[0][0] == pid && it[0][1] == start).map(|it| &it[1])
    }
}
