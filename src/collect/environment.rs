//! The variables that are taken from a job's environment. The rest holds credentials and is never kept.

use std::borrow::Cow;

use crate::facts::place::{self, AppPath};
use crate::facts::{Environment, JobEnv};
use crate::ids::{ContainerId, Pid};

/// Far more disks than a worker has. Each one named costs a lookup.
const MOST_LOCAL_DIRS: usize = 64;
const LONGEST_NAME: usize = 255;
const LONGEST_PATH: usize = 4096;

/// The name and value of each variable in the contents of an `environ` file.
pub fn variables(environ: &[u8]) -> impl Iterator<Item = (&[u8], &[u8])> {
    let mut start = 0;
    memchr::memchr_iter(0, environ).chain([environ.len()]).filter_map(move |end| {
        let entry = &environ[std::mem::replace(&mut start, end + 1)..end];
        memchr::memchr(b'=', entry).map(|at| (&entry[..at], &entry[at + 1..]))
    })
}

pub fn parse(environ: &[u8]) -> Environment {
    // Nearly every process that is read is no job's, and this is quicker than taking its environment apart.
    if memchr::memmem::find(environ, b"container_").is_some()
        && let Some(env) = job_env(environ)
    {
        return Environment::Job(Box::new(env));
    }
    if variables(environ).any(|(name, _)| name == b"PATH") { Environment::Other } else { Environment::Blank }
}

fn job_env(environ: &[u8]) -> Option<JobEnv> {
    const NAMES: [&str; 11] = [
        "CONTAINER_ID",
        "JVM_PID",
        "USER",
        "PWD",
        "LOCAL_DIRS",
        "LOG_DIRS",
        "PRELAUNCH_OUT",
        "HADOOP_TOKEN_FILE_LOCATION",
        "NM_HOST",
        "NM_HTTP_PORT",
        "APPLICATION_WEB_PROXY_BASE",
    ];
    let mut values: [Option<Cow<str>>; NAMES.len()] = Default::default();
    for (name, value) in variables(environ) {
        if let Some(index) = NAMES.iter().position(|wanted| wanted.as_bytes() == name) {
            values[index].get_or_insert_with(|| String::from_utf8_lossy(value));
        }
    }
    let [id, jvm_pid, user, pwd, local_dirs, log_dirs, prelaunch, tokens, host, http_port, proxy_base] =
        values.each_ref().map(Option::as_deref);

    // These still name the container when a job has unset or replaced `CONTAINER_ID`. Any shell sets `PWD`.
    let paths = [log_dirs.and_then(|dirs| dirs.split(',').next()), prelaunch, tokens];
    let mut other_ids: Vec<ContainerId> = paths.into_iter().flatten().filter_map(place::container_in).collect();
    let id: ContainerId = id.and_then(|id| id.parse().ok()).or(other_ids.first().copied())?;
    other_ids.retain(|&other| other != id);
    other_ids.dedup();
    let own = |path| AppPath::parse(path).filter(|path| path.application == id.application());
    let work = pwd.and_then(own);
    let local_dirs: Vec<AppPath> = local_dirs.unwrap_or("").split(',').filter_map(own).take(MOST_LOCAL_DIRS).collect();
    // It becomes part of a path.
    let is_name = |user: &&str| user.len() <= LONGEST_NAME && !user.contains('/') && !user.starts_with('.');
    let is_log_dir =
        |path: &&str| path.len() <= LONGEST_PATH && path.starts_with('/') && place::container_in(path) == Some(id);
    // Of all its log dirs, one gets its standard output. Since Hadoop 2.9, `prelaunch.out` shows which.
    let chosen = prelaunch.and_then(|file| file.rsplit_once('/')).map(|(folder, _)| folder);
    let mut log_dirs = chosen.into_iter().chain(log_dirs.unwrap_or("").split(','));
    Some(JobEnv {
        id,
        other_ids,
        jvm_pid: jvm_pid.and_then(Pid::parse),
        user: work.iter().chain(&local_dirs).map(|path| path.user).next().or(user).filter(is_name).map(str::to_owned),
        work_disk: work.map(|path| path.local_dir.to_owned()),
        local_dirs: local_dirs.iter().map(|path| path.local_dir.to_owned()).collect(),
        log_dir: log_dirs.find(is_log_dir).map(str::to_owned),
        host: host.filter(|host| host.len() <= LONGEST_NAME).map(str::to_owned),
        http_port: http_port.and_then(|port| port.parse().ok()),
        application_master: proxy_base.is_some(),
    })
}
