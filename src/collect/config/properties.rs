//! Hadoop's rules for overriding keys and expanding `${variables}`.

use std::collections::{HashMap, HashSet};

use jiff::Timestamp;

/// Hadoop's own limit on the substitutions in one value.
const MOST_SUBSTITUTIONS: usize = 20;
const LONGEST_VALUE: usize = 1 << 20;

/// What core-default.xml says about the keys that are asked for, and the keys that those use.
const CORE_DEFAULTS: [(&str, &str); 1] = [("hadoop.tmp.dir", "/tmp/hadoop-${user.name}")];
/// The same for yarn-default.xml.
const YARN_DEFAULTS: [(&str, &str); 16] = [
    ("yarn.http.policy", "HTTP_ONLY"),
    ("yarn.nodemanager.address", "${yarn.nodemanager.hostname}:0"),
    ("yarn.nodemanager.container-executor.class", "org.apache.hadoop.yarn.server.nodemanager.DefaultContainerExecutor"),
    ("yarn.nodemanager.hostname", "0.0.0.0"),
    ("yarn.nodemanager.keytab", "/etc/krb5.keytab"),
    ("yarn.nodemanager.linux-container-executor.cgroups.hierarchy", "/hadoop-yarn"),
    ("yarn.nodemanager.linux-container-executor.nonsecure-mode.local-user", "nobody"),
    ("yarn.nodemanager.local-dirs", "${hadoop.tmp.dir}/nm-local-dir"),
    ("yarn.nodemanager.log-dirs", "${yarn.log.dir}/userlogs"),
    ("yarn.nodemanager.recovery.dir", "${hadoop.tmp.dir}/yarn-nm-recovery"),
    ("yarn.nodemanager.recovery.enabled", "false"),
    ("yarn.nodemanager.recovery.supervised", "false"),
    ("yarn.nodemanager.resource.memory-mb", "-1"),
    ("yarn.nodemanager.sleep-delay-before-sigkill.ms", "250"),
    ("yarn.nodemanager.webapp.address", "${yarn.nodemanager.hostname}:8042"),
    ("yarn.nodemanager.webapp.https.address", "0.0.0.0:8044"),
];

#[derive(Clone)]
pub struct Properties {
    values: HashMap<String, String>,
    finals: HashSet<String>,
    system: HashMap<String, String>,
    environ: HashMap<String, String>,
    /// How much has been read for it, so that no number of files can add up to more than one may hold.
    pub bytes_read: usize,
    /// When the newest of the files that were read for it last changed.
    pub last_change: Option<Timestamp>,
}

impl Properties {
    /// With the NodeManager's JVM system properties and its environment.
    pub fn new(system: HashMap<String, String>, environ: HashMap<String, String>) -> Properties {
        let values = CORE_DEFAULTS.iter().map(|&(key, value)| (key.to_owned(), value.to_owned())).collect();
        Properties { values, finals: HashSet::new(), system, environ, bytes_read: 0, last_change: None }
    }

    /// Hadoop loads these after core-site.xml, so a YARN key in that file has no effect unless it is final.
    pub fn offer_yarn_defaults(&mut self) {
        for (key, value) in YARN_DEFAULTS {
            self.offer(key, value, false);
        }
    }

    /// A property from a file.
    pub fn offer(&mut self, key: &str, value: &str, is_final: bool) {
        if !value.is_empty() && !self.finals.contains(key) {
            self.force(key, value);
        }
        if is_final {
            self.finals.insert(key.to_owned());
        }
    }

    /// A property from the command line, which even `final` does not stop.
    pub fn force(&mut self, key: &str, value: &str) {
        self.values.insert(key.to_owned(), value.to_owned());
    }

    /// Expanded and trimmed. An unknown variable stays as it is, and so does everything after it.
    pub fn get(&self, key: &str) -> Option<String> {
        let mut value = self.values.get(key)?.trim().to_owned();
        for _ in 0..MOST_SUBSTITUTIONS {
            let Some((start, name)) = first_variable(&value) else { break };
            let Some(replacement) = self.variable(name).filter(|_| value.len() <= LONGEST_VALUE) else { break };
            value = [&value[..start], replacement, &value[start + name.len() + "${}".len()..]].concat();
        }
        Some(value.trim().to_owned())
    }

    fn variable<'a>(&'a self, name: &'a str) -> Option<&'a str> {
        let outside = match name.strip_prefix("env.") {
            Some(spec) => match spec.split_once('-') {
                Some((variable, default)) => Some(
                    match variable.strip_suffix(':') {
                        Some(variable) => self.environ.get(variable).filter(|value| !value.is_empty()),
                        None => self.environ.get(variable),
                    }
                    .map_or(default, String::as_str),
                ),
                None => self.environ.get(spec).map(String::as_str),
            },
            None => self.system.get(name).map(String::as_str),
        };
        outside.or_else(|| Some(self.values.get(name)?.trim()))
    }
}

/// The offset and name of the first `${name}` that holds no other.
fn first_variable(value: &str) -> Option<(usize, &str)> {
    value.match_indices("${").find_map(|(start, _)| {
        let rest = &value[start + 2..];
        let end = rest.find(['}', '$', ' '])?;
        (end > 0 && rest[end..].starts_with('}')).then_some((start, &rest[..end]))
    })
}
