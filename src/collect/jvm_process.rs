//! Reading the files that a JVM's arguments and environment name, as that JVM would see them and with its rights.

use std::collections::HashMap;
use std::fs::{File, Metadata};
use std::io;
use std::path::Path;

use rustix::fs::{Mode, OFlags};

use super::environment;
use super::proc_dir::{ProcDir, Task};
use super::rights::{Account, as_account};
use super::root::Root;
use crate::facts::jvm::JvmArguments;

pub struct JvmProcess<'a> {
    pub arguments: JvmArguments<'a>,
    /// `None` when we may not read it.
    pub environ: Option<HashMap<String, String>>,
    pub root: Root,
    pub cwd: &'a Path,
}

impl<'a> JvmProcess<'a> {
    /// Each `-Dkey=value` before the main class. Where a key comes twice, the JVM takes the last.
    pub fn system_properties(&self) -> impl Iterator<Item = (&'a str, &'a str)> + use<'a> {
        self.arguments.options.iter().filter_map(|option| option.strip_prefix("-D")?.split_once('='))
    }

    pub fn system_property(&self, key: &str) -> Option<&'a str> {
        self.system_properties().filter(|pair| pair.0 == key).last().map(|pair| pair.1)
    }
}

pub fn with_its_rights<T>(
    proc: &ProcDir,
    task: Task,
    in_other_mounts: bool,
    buffer: &mut Vec<u8>,
    work: impl FnOnce(JvmProcess) -> Result<T, String>,
) -> Result<T, String> {
    let environ = proc.read(task, "environ", buffer).ok().map(|environ| {
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        environment::variables(environ).map(|(name, value)| (text(name), text(value))).collect()
    });
    let cwd = proc.link(&task.path("cwd")).unwrap_or_default();
    let root = Root::open(in_other_mounts.then(|| proc.path_of(task, "root")).as_deref())
        .map_err(|error| format!("its root folder: {error}"))?;
    let account = Account::of(proc, task, buffer).map_err(|error| format!("its account: {error}"))?;
    let with_arguments = |arguments: &[&str]| {
        let arguments = JvmArguments::split(arguments.get(1..).unwrap_or_default());
        as_account(&account, || work(JvmProcess { arguments, environ, root, cwd: cwd.as_ref() }))
            .map_err(|error| format!("its account's rights cannot be taken on: {error}"))?
    };
    proc.with_arguments(task, buffer, with_arguments).map_err(|error| format!("its arguments: {error}"))?
}

/// Anyone can start a process that looks like a NodeManager and points at a device or a FIFO.
pub fn open_regular_file(path: &Path) -> io::Result<(File, Metadata)> {
    if !path.metadata()?.is_file() {
        return Err(io::Error::other("not a regular file"));
    }
    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    let file = File::from(rustix::fs::open(path, flags, Mode::empty())?);
    // A log can be rolled between the two calls, and what is returned must describe the file that was opened.
    let metadata = file.metadata()?;
    Ok((file, metadata))
}
