//! The systemd service that a process is in, and what stopping that service does to its other processes.

use std::process::Command;
use std::time::Instant;

use super::child;
use super::proc_dir::{ProcDir, Task};

#[derive(Clone, Debug, PartialEq)]
pub struct Service {
    pub name: String,
    /// Its cgroup, in the hierarchy by which systemd tracks processes.
    pub cgroup: String,
}

/// `None` for a process that is in none, such as one that was started from a login.
pub fn service_of(proc: &ProcDir, task: Task, buffer: &mut Vec<u8>) -> rustix::io::Result<Option<Service>> {
    Ok(parse(&String::from_utf8_lossy(proc.read(task, "cgroup", buffer)?)))
}

fn parse(cgroups: &str) -> Option<Service> {
    let path_in = |hierarchy: &str| cgroups.lines().find_map(|line| line.split_once(':')?.1.strip_prefix(hierarchy));
    ["name=systemd:", ":"].into_iter().filter_map(path_in).find_map(service_at)
}

fn service_at(path: &str) -> Option<Service> {
    // The outermost one, because a service can make cgroups of any name below its own.
    let parts: Vec<&str> = path.split('/').collect();
    let depth = parts.iter().position(|part| part.ends_with(".service"))?;
    Some(Service { name: parts[depth].to_owned(), cgroup: parts[..=depth].join("/") })
}

/// The service's `KillMode`, with drop-ins applied.
pub fn kill_mode(service: &Service, deadline: Instant) -> Result<String, String> {
    if service.name.starts_with("user@") {
        return Err("it runs under a user's own systemd".to_owned());
    }
    let mut command = Command::new("systemctl");
    command.env_clear().env("PATH", "/usr/bin:/bin");
    command.args(["show", "--property=KillMode", "--property=LoadState", "--", &service.name]);
    let output = child::output_by(&mut command, deadline).map_err(|error| format!("systemctl: {error}"))?;
    let output = output.ok_or("systemctl did not answer in time")?;
    let output = String::from_utf8_lossy(&output);
    let property = |key: &str| output.lines().find_map(|line| line.strip_prefix(key));
    // For a unit that it does not know, it prints the defaults.
    match (property("LoadState="), property("KillMode=")) {
        (Some("loaded"), Some(mode)) => Ok(mode.to_owned()),
        _ => Err("systemctl does not show that unit".to_owned()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_service_is_taken_from_systemds_own_hierarchy() {
        let cgroup = |text| parse(text).map(|service| service.cgroup);
        let in_service = Some("/system.slice/nm.service".to_owned());
        assert_eq!(cgroup("4:cpu:/hadoop-yarn/c\n1:name=systemd:/system.slice/nm.service\n0::/\n"), in_service);
        assert_eq!(cgroup("0::/system.slice/nm.service/hadoop-yarn/own.service\n"), in_service);
        assert_eq!(cgroup("0::/user.slice/user-0.slice/session-4.scope\n"), None);
    }
}
