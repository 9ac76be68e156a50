//! Whose configuration is wanted, and where that process looks for it.

use std::collections::HashMap;
use std::path::PathBuf;

use super::properties::Properties;
use super::xml::Files;
use crate::collect::jvm_process::JvmProcess;
use crate::collect::proc_dir::Task;
use crate::collect::root::Root;
use crate::collect::timed_reader::{Job, Resource};
use crate::facts::Config;
use crate::text::Text;

#[derive(Clone)]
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

impl Request {
    pub(super) fn files(&self, process: &JvmProcess) -> Files {
        match &self.conf_dir {
            Some(dir) => Files { root: Root::default(), class_path: vec![dir.clone()] },
            None => Files { root: process.root.clone(), class_path: class_path(process) },
        }
    }

    /// With the variables that the process would expand, and no file read yet.
    pub(super) fn empty_properties(&self, process: &JvmProcess) -> Properties {
        let mut system: HashMap<String, String> =
            self.user.iter().map(|user| ("user.name".to_owned(), user.to_string())).collect();
        system.extend(process.system_properties().map(|(key, value)| (key.to_owned(), value.to_owned())));
        Properties::new(system, process.environ.clone().unwrap_or_default())
    }
}

/// The folders that Hadoop's class loader would search, then the ones that its scripts put there.
fn class_path(process: &JvmProcess) -> Vec<PathBuf> {
    let mut pairs = process.arguments.options.windows(2);
    let option = pairs.rfind(|pair| matches!(pair[0], "-cp" | "-classpath" | "--class-path")).map(|pair| pair[1]);
    let variable = |name: &str| process.environ.as_ref()?.get(name).map(String::as_str);
    let entries = option.or(variable("CLASSPATH")).into_iter().flat_map(|path| path.split(':'));
    let folders = entries.filter(|entry| !entry.ends_with('*') && !entry.ends_with(".jar"));
    let folders = folders.chain(variable("HADOOP_CONF_DIR")).chain(variable("YARN_CONF_DIR"));
    folders.map(|folder| process.cwd.join(folder)).collect()
}
