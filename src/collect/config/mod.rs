//! A NodeManager's own configuration, found from its process and resolved as Hadoop's `Configuration` does.

mod keys;
mod properties;
mod recovery_store;
mod request;
mod resource_managers;
mod trust_store;
mod xml;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use rustix::process::getuid;
use rustix::time::ClockId;
use serde::Deserialize;

pub use properties::Properties;
pub use recovery_store::has_recovery_store;
pub use request::Request;
pub use trust_store::trusted_certificates;

use super::jvm_process::{self, JvmProcess};
use super::proc_dir::{ProcDir, Task, start_of};
use super::timed_reader::TimedReader;
use crate::facts::Config;
use crate::ids::Pid;
use crate::text::human;

pub const SITE_FILE: &str = "yarn-site.xml";

/// Each configuration, or what is wrong with it.
pub fn read(proc: Arc<ProcDir>, requests: Vec<Request>, timed: &TimedReader) -> Vec<Result<Config, String>> {
    let results = timed.run(requests, move |request, buffer| {
        let was_running_at = |time| was_running_at(&proc, request.task.pid, time);
        // Anyone can run this main class, and its arguments choose the files and the keys that reach the report.
        jvm_process::with_its_rights(&proc, request.task, request.in_other_mounts, buffer, |process| {
            resolve(request, process, was_running_at)
        })
    });
    results
        .into_iter()
        .map(|result| result.unwrap_or_else(|| Err("reading it did not finish in time".to_owned())))
        .collect()
}

/// The configuration that the NodeManager's `/conf` page gives as JSON. `on_disk` supplies what the page does not.
pub(super) fn from_live(json: &[u8], on_disk: Option<&Config>) -> Option<Config> {
    #[derive(Deserialize)]
    struct Page {
        properties: Vec<Property>,
    }
    #[derive(Deserialize)]
    struct Property {
        key: String,
        value: Option<String>,
    }

    let page: Page = serde_json::from_slice(json).ok()?;
    let mut properties = Properties::new(HashMap::new(), HashMap::new());
    properties.offer_yarn_defaults();
    for property in &page.properties {
        properties.offer(&property.key, property.value.as_deref().unwrap_or(""), false);
    }
    // yarn-default.xml has this key in every version, so a page without it is not a NodeManager's.
    page.properties.iter().find(|property| property.key == keys::LOCAL_DIRS)?;
    Some(Config {
        file: on_disk.and_then(|config| config.file.clone()),
        kerberos: on_disk.and_then(|config| config.kerberos.clone()),
        resource_managers: on_disk.map(|config| config.resource_managers.clone()).unwrap_or_default(),
        ..keys::extract(&properties, &properties).ok()?
    })
}

/// `was_running_at` says whether its JVM had already started at that time.
fn resolve(
    request: &Request,
    process: JvmProcess,
    was_running_at: impl FnOnce(Timestamp) -> bool,
) -> Result<Config, String> {
    let (files, mut properties) = (request.files(&process), request.empty_properties(&process));
    let from_environ = || process.environ.as_ref()?.get("KRB5_CONFIG").map(String::as_str);
    let krb5_conf = process.system_property("java.security.krb5.conf").or_else(from_environ).map(str::to_owned);
    let JvmProcess { arguments: jvm, environ, root, cwd } = process;

    let site = files.find(SITE_FILE, &mut properties)?;
    if site.is_none() && environ.is_none() {
        return Err(format!(
            "its class path cannot be read; {}, or give --conf-dir",
            human::rights_advice(getuid().is_root())
        ));
    }
    files.load_from_class_path("core-site.xml", &mut properties)?;
    properties.offer_yarn_defaults();
    if let Some(site) = &site {
        files.load(site, &mut properties)?;
    }

    let own_files = xml::Files { root, class_path: files.class_path.clone() };
    let overrides = Overrides::parse(jvm.rest, cwd);
    let at_start = overrides.apply(properties.clone(), &own_files)?;
    let with_mapred = if keys::has_mapreduce_shuffle(&at_start) {
        files.load_from_class_path("mapred-site.xml", &mut properties)?;
        Some(overrides.apply(properties, &own_files)?)
    } else {
        None
    };
    let in_force = with_mapred.as_ref().unwrap_or(&at_start);

    let file = site.as_ref().or(overrides.files.first()).map(|path| path.to_string_lossy().into_owned());
    let mut config = keys::extract(&at_start, in_force)
        .map_err(|fault| format!("{}: {fault}", file.as_deref().unwrap_or("its arguments")))?;
    config.kerberos = keys::kerberos(in_force, krb5_conf.as_deref(), cwd);
    config.resource_managers = resource_managers::extract(in_force);
    config.may_be_stale = request.conf_dir.is_some() || in_force.last_change.is_some_and(was_running_at);
    // With no file, the site's own values may be somewhere that was not found, such as in a jar.
    let is_only_a_default = |key| file.is_none() && !overrides.sets(key);
    if config.may_be_stale || is_only_a_default(keys::KILL_DELAY) {
        config.kill_delay_ms = None;
    }
    if is_only_a_default(keys::web_address(config.https_only)) {
        config.web_port = None;
    }
    Ok(Config { file, ..config })
}

/// GenericOptionsParser's options, which follow the main class and override the files on the class path.
#[derive(Default)]
struct Overrides<'a> {
    files: Vec<PathBuf>,
    values: Vec<(&'a str, &'a str)>,
}

impl<'a> Overrides<'a> {
    fn parse(arguments: &[&'a str], cwd: &Path) -> Overrides<'a> {
        let mut overrides = Overrides::default();
        let mut rest = arguments.iter().copied();
        while let Some(argument) = rest.next() {
            match (argument, argument.strip_prefix("-D")) {
                ("-conf" | "--conf", _) => overrides.files.push(cwd.join(rest.next().unwrap_or_default())),
                (_, Some("")) => overrides.values.extend(rest.next().and_then(|pair| pair.split_once('='))),
                (_, Some(pair)) => overrides.values.extend(pair.split_once('=')),
                _ => {}
            }
        }
        overrides
    }

    fn apply(&self, mut properties: Properties, files: &xml::Files) -> Result<Properties, String> {
        for file in &self.files {
            files.load(file, &mut properties)?;
        }
        for (key, value) in &self.values {
            properties.force(key, value);
        }
        Ok(properties)
    }

    fn sets(&self, key: &str) -> bool {
        self.values.iter().any(|pair| pair.0 == key)
    }
}

/// Whether the JVM had started by `time`. If that cannot be read, it is taken that it had.
fn was_running_at(proc: &ProcDir, pid: Pid, time: Timestamp) -> bool {
    // Start times are cut to ticks of 10 ms, and no JVM reads a file this soon after it starts.
    const MARGIN: Duration = Duration::from_millis(30);
    let uptime = rustix::time::clock_gettime(ClockId::Boottime);
    let boot = Timestamp::now() - Duration::new(uptime.tv_sec as u64, uptime.tv_nsec as u32);
    let started_later = |task| {
        let stat = proc.stat(task, &mut Vec::new());
        stat.is_ok_and(|stat| boot + Duration::from_millis(start_of(&stat).0) + MARGIN > time)
    };
    if started_later(Task::from(pid)) {
        return false;
    }
    // Cloudera's start script rewrites the files and then becomes the JVM, whose second thread dates that moment.
    let threads = proc.numbers(&format!("{pid}/task"), 0).unwrap_or_default();
    !threads.get(1).is_some_and(|&(thread, _)| started_later(Task { pid, thread: Some(thread) }))
}

#[cfg(test)]
mod tests;
