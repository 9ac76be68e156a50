//! A NodeManager's own configuration, found from its process and resolved as Hadoop's `Configuration` does.

mod properties;
mod xml;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use properties::Properties;

use super::environment;
use super::proc_dir::{ProcDir, Task};
use super::rights::{Account, as_account};
use super::root::Root;
use super::timed_reader::{Job, Resource, TimedReader};
use crate::facts::Config;
use crate::facts::jvm::JvmArguments;
use crate::text::Text;

pub const SITE_FILE: &str = "yarn-site.xml";
const MOST_LOCAL_DIRS: usize = 256;

pub struct Request {
    pub task: Task,
    pub user: Option<Text>,
    pub in_other_mounts: bool,
    /// In our own mount namespace. Replaces the search of its class path.
    pub conf_dir: Option<PathBuf>,
}

impl Job for Request {
    type Output = Result<Config, String>;

    fn resource(&self) -> Resource {
        Resource::Config(self.task.pid)
    }
}

/// Each configuration, or what is wrong with it.
pub fn read(proc: Arc<ProcDir>, requests: Vec<Request>, timed: &TimedReader) -> Vec<Result<Config, String>> {
    let results = timed.run(requests, move |request, buffer| {
        let environ = proc.read(request.task, "environ", buffer).ok().map(|environ| {
            let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
            environment::variables(environ).map(|(name, value)| (text(name), text(value))).collect()
        });
        let cwd = proc.link(&request.task.path("cwd")).unwrap_or_default();
        let root = Root::open(request.in_other_mounts.then(|| proc.path_of(request.task, "root")).as_deref())
            .map_err(|error| format!("its root folder: {error}"))?;
        let account = Account::of(&proc, request.task, buffer).map_err(|error| format!("its account: {error}"))?;
        let resolve = |arguments: &[&str]| {
            let jvm = JvmArguments::split(arguments.get(1..).unwrap_or_default());
            // Anyone can run this main class, and its arguments choose the files and the keys that reach the report.
            as_account(&account, || resolve(request, jvm, environ, root, cwd.as_ref()))
                .map_err(|error| format!("its account's rights cannot be taken on: {error}"))?
        };
        proc.with_arguments(request.task, buffer, resolve).map_err(|error| format!("its arguments: {error}"))?
    });
    results
        .into_iter()
        .map(|result| result.unwrap_or_else(|| Err("reading it did not finish in time".to_owned())))
        .collect()
}

fn resolve(
    request: &Request,
    jvm: JvmArguments,
    environ: Option<HashMap<String, String>>,
    root: Root,
    cwd: &Path,
) -> Result<Config, String> {
    let has_environ = environ.is_some();
    let environ = environ.unwrap_or_default();
    let files = match &request.conf_dir {
        Some(dir) => xml::Files { root: Root::default(), class_path: vec![dir.clone()] },
        None => xml::Files { root: root.clone(), class_path: class_path(jvm.options, &environ, cwd) },
    };
    let mut system: HashMap<String, String> =
        request.user.iter().map(|user| ("user.name".to_owned(), user.to_string())).collect();
    let definitions = jvm.options.iter().filter_map(|option| option.strip_prefix("-D")?.split_once('='));
    system.extend(definitions.map(|(key, value)| (key.to_owned(), value.to_owned())));
    let mut properties = Properties::new(system, environ);

    let mut site = files.on_class_path(Path::new(SITE_FILE))?;
    if site.is_none() && !has_environ {
        return Err("its class path cannot be read; run as root, or give --conf-dir".to_owned());
    }
    for file in files.on_class_path(Path::new("core-site.xml"))?.iter().chain(&site) {
        files.load(file, &mut properties)?;
    }

    // GenericOptionsParser's options follow the main class, and override the files.
    let mut overrides = Vec::new();
    let mut rest = jvm.rest.iter().copied();
    while let Some(argument) = rest.next() {
        match (argument, argument.strip_prefix("-D")) {
            ("-conf" | "--conf", _) => {
                let file = cwd.join(rest.next().unwrap_or_default());
                xml::Files { root: root.clone(), class_path: files.class_path.clone() }.load(&file, &mut properties)?;
                site.get_or_insert(file);
            }
            (_, Some("")) => overrides.extend(rest.next().and_then(|pair| pair.split_once('='))),
            (_, Some(pair)) => overrides.extend(pair.split_once('=')),
            _ => {}
        }
    }
    for (key, value) in overrides {
        properties.force(key, value);
    }
    extract(&properties, site.as_deref())
}

/// The folders that Hadoop's class loader would search, then the ones that its scripts put there.
fn class_path(options: &[&str], environ: &HashMap<String, String>, cwd: &Path) -> Vec<PathBuf> {
    let option = options
        .windows(2)
        .rev()
        .find(|pair| matches!(pair[0], "-cp" | "-classpath" | "--class-path"))
        .map(|pair| pair[1]);
    let variable = |name| environ.get(name).map(String::as_str);
    let entries = option.or(variable("CLASSPATH")).into_iter().flat_map(|path| path.split(':'));
    let folders = entries.filter(|entry| !entry.ends_with('*') && !entry.ends_with(".jar"));
    folders.chain(variable("HADOOP_CONF_DIR")).chain(variable("YARN_CONF_DIR")).map(|folder| cwd.join(folder)).collect()
}

fn extract(properties: &Properties, site: Option<&Path>) -> Result<Config, String> {
    const DELAY: &str = "yarn.nodemanager.sleep-delay-before-sigkill.ms";
    let file = site.map(|path| path.to_string_lossy().into_owned());
    let kill_delay_ms =
        match properties.get(DELAY) {
            Some(text) => Some(long(&text).ok_or_else(|| {
                format!("{}: {DELAY} is not a whole number", file.as_deref().unwrap_or("its arguments"))
            })?),
            None => site.map(|_| Config::DEFAULT_KILL_DELAY_MS),
        };
    let uses_linux_executor = properties
        .get("yarn.nodemanager.container-executor.class")
        .is_some_and(|class| class.ends_with(".LinuxContainerExecutor"));
    let port =
        properties.get("yarn.nodemanager.webapp.address").and_then(|address| address.rsplit_once(':')?.1.parse().ok());
    let dirs = properties.get("yarn.nodemanager.local-dirs").unwrap_or_default();
    let dirs = dirs.split([',', '\n']).map(str::trim).filter(|dir| !dir.is_empty()).take(MOST_LOCAL_DIRS);
    Ok(Config {
        // Collecting the components spells each path as the kernel would.
        local_dirs: dirs
            .map(|dir| {
                Path::new(dir.strip_prefix("file:").unwrap_or(dir))
                    .components()
                    .collect::<PathBuf>()
                    .to_string_lossy()
                    .into_owned()
            })
            .collect(),
        kill_delay_ms,
        local_user: properties
            .get("yarn.nodemanager.linux-container-executor.nonsecure-mode.local-user")
            .filter(|_| uses_linux_executor),
        web_port: port.or(site.map(|_| Config::DEFAULT_WEB_PORT)),
        https_only: properties.get("yarn.http.policy").is_some_and(|policy| policy.eq_ignore_ascii_case("HTTPS_ONLY")),
        file,
    })
}

/// A Java long as Hadoop reads one. Zero or less means no delay.
fn long(text: &str) -> Option<u64> {
    let (is_negative, digits) = text.strip_prefix('-').map_or((false, text), |digits| (true, digits));
    let number = match digits.strip_prefix("0x").or(digits.strip_prefix("0X")) {
        Some(hex) => u64::from_str_radix(hex, 16).ok()?,
        None => digits.parse().ok()?,
    };
    // Capped at seven weeks, so that adding it to a date cannot overflow.
    Some(if is_negative { 0 } else { number.min(u32::MAX.into()) })
}

#[cfg(test)]
mod tests;
