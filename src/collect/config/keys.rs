//! The keys that are taken from a configuration. The rest can hold passwords, and goes no further.

use std::path::{Path, PathBuf};

use super::properties::Properties;
use crate::facts::{Config, KerberosLogin, Principal};

pub const KILL_DELAY: &str = "yarn.nodemanager.sleep-delay-before-sigkill.ms";
pub const LOCAL_DIRS: &str = "yarn.nodemanager.local-dirs";
const MOST_DIRS: usize = 256;

pub fn web_address(https_only: bool) -> &'static str {
    if https_only { "yarn.nodemanager.webapp.https.address" } else { "yarn.nodemanager.webapp.address" }
}

/// Starting this service adds mapred-site.xml to the NodeManager's configuration.
pub fn has_mapreduce_shuffle(properties: &Properties) -> bool {
    let services = properties.get("yarn.nodemanager.aux-services").unwrap_or_default();
    list(&services).any(|service| service == "mapreduce_shuffle")
}

/// The NodeManager reads some keys before it starts its auxiliary services, from `at_start`, and the rest afterwards.
pub fn extract(at_start: &Properties, in_force: &Properties) -> Result<Config, String> {
    let kill_delay = in_force.get(KILL_DELAY).as_deref().and_then(long);
    let kill_delay = kill_delay.ok_or_else(|| format!("{KILL_DELAY} is not a whole number"))?;
    let executor = at_start.get("yarn.nodemanager.container-executor.class").unwrap_or_default();
    let of_linux_executor = |key: &str| {
        let value = at_start.get(&format!("yarn.nodemanager.linux-container-executor.{key}"));
        value.filter(|_| executor.ends_with(".LinuxContainerExecutor"))
    };
    let https_only = is_https_only(in_force);
    Ok(Config {
        local_dirs: dirs(at_start, LOCAL_DIRS),
        // Its default is a path only where the start script has set `yarn.log.dir`.
        log_dirs: dirs(at_start, "yarn.nodemanager.log-dirs").into_iter().filter(|dir| dir.starts_with('/')).collect(),
        kill_delay_ms: Some(kill_delay),
        local_user: of_linux_executor("nonsecure-mode.local-user"),
        web_port: port(in_force, web_address(https_only)),
        https_only,
        rpc_port: port(in_force, "yarn.nodemanager.address").filter(|&port| port != 0),
        recovery_enabled: is(at_start, "yarn.nodemanager.recovery.enabled", "true"),
        recovery_dir: dirs(at_start, "yarn.nodemanager.recovery.dir").pop().unwrap_or_default(),
        recovery_supervised: is(in_force, "yarn.nodemanager.recovery.supervised", "true"),
        cgroup_hierarchy: of_linux_executor("cgroups.hierarchy").map(|path| format!("/{}", path.trim_matches('/'))),
        cgroup_delete_timeout_ms: of_linux_executor("cgroups.delete-timeout-ms").as_deref().and_then(long),
        memory_mb: in_force.get("yarn.nodemanager.resource.memory-mb").as_deref().and_then(long).filter(|&mb| mb > 0),
        filters_container_list: ["yarn.webapp.filter-entity-list-by-user", "yarn.acl.enable"]
            .iter()
            .all(|key| is(in_force, key, "true")),
        ..Config::default()
    })
}

/// `None` where no principal is configured.
pub fn kerberos(properties: &Properties, krb5_conf: Option<&str>, cwd: &Path) -> Option<KerberosLogin> {
    let absolute = |path: &str| cwd.join(path).to_string_lossy().into_owned();
    let principal = |name_key: &str, keytab_key: &str| {
        Some(Principal { pattern: properties.get(name_key)?, keytab: absolute(&properties.get(keytab_key)?) })
    };
    let daemon = principal("yarn.nodemanager.principal", "yarn.nodemanager.keytab");
    let web = principal("hadoop.http.authentication.kerberos.principal", "hadoop.http.authentication.kerberos.keytab")
        .or_else(|| {
            principal("yarn.nodemanager.webapp.spnego-principal", "yarn.nodemanager.webapp.spnego-keytab-file")
        });
    // A site can secure the web port alone. Its key then serves for both ends.
    let client = daemon.or(web.clone())?;
    let server = web.unwrap_or_else(|| Principal { pattern: "*".to_owned(), keytab: client.keytab.clone() });
    Some(KerberosLogin { client, server, krb5_conf: krb5_conf.map(absolute) })
}

/// Hadoop ignores the host of a `file:` URL.
pub fn without_file_scheme(url: &str) -> &str {
    let Some(path) = url.strip_prefix("file:") else { return url };
    match path.strip_prefix("//") {
        Some(host_and_path) => host_and_path.trim_start_matches(|c| c != '/'),
        None => path,
    }
}

pub fn is_https_only(properties: &Properties) -> bool {
    is(properties, "yarn.http.policy", "HTTPS_ONLY")
}

pub fn is(properties: &Properties, key: &str, expected: &str) -> bool {
    properties.get(key).is_some_and(|value| value.eq_ignore_ascii_case(expected))
}

fn port(properties: &Properties, key: &str) -> Option<u16> {
    properties.get(key)?.rsplit_once(':')?.1.parse().ok()
}

pub fn list(value: &str) -> impl Iterator<Item = &str> {
    value.split([',', '\n']).map(str::trim).filter(|item| !item.is_empty())
}

fn dirs(properties: &Properties, key: &str) -> Vec<String> {
    // Collecting the components spells each path as the kernel would.
    let normal = |dir| Path::new(without_file_scheme(dir)).components().collect::<PathBuf>();
    let value = properties.get(key).unwrap_or_default();
    list(&value).take(MOST_DIRS).map(|dir| normal(dir).to_string_lossy().into_owned()).collect()
}

/// A Java long as Hadoop reads one. What is negative becomes zero.
fn long(text: &str) -> Option<u64> {
    let (is_negative, digits) = text.strip_prefix('-').map_or((false, text), |digits| (true, digits));
    let number = match digits.strip_prefix("0x").or(digits.strip_prefix("0X")) {
        Some(hex) => u64::from_str_radix(hex, 16).ok()?,
        None => digits.parse().ok()?,
    };
    // As milliseconds the cap is seven weeks, so adding it to a date cannot overflow.
    Some(if is_negative { 0 } else { number.min(u32::MAX.into()) })
}
