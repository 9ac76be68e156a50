//! YARN's ids, and the kernel's numbers that look alike but must not be mixed.

mod target;

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

pub use target::{Subject, Target, TaskAttempt};

macro_rules! number {
    ($(#[$doc:meta])* $name:ident($inner:ty)) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[cfg_attr(test, derive(schemars::JsonSchema))]
        #[serde(transparent)]
        pub struct $name(pub $inner);

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }
    };
}

number! {
    /// A process id. A session's id is the pid of the process that opened it.
    Pid(i32)
}
number! {
    /// A process group id.
    Pgid(i32)
}
number! {
    /// A user id.
    Uid(u32)
}
number! {
    /// When a process started, in milliseconds since boot.
    StartMs(u64)
}
number! {
    /// The inode number of a mount or PID namespace.
    Namespace(u64)
}

impl Pid {
    pub const INIT: Pid = Pid(1);

    pub fn of_this_process() -> Pid {
        Pid(rustix::process::getpid().as_raw_nonzero().get())
    }

    /// The group that this process leads, if it leads one.
    pub fn as_group(self) -> Pgid {
        Pgid(self.0)
    }

    /// Only plain positive numbers: 0 and negatives mean "many processes" to kill(2).
    pub fn parse(text: &str) -> Option<Pid> {
        digits(text).filter(|&pid| pid > 0).map(Pid)
    }
}

impl Uid {
    pub const ROOT: Uid = Uid(0);
}

/// One process for all time: a pid alone is reused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Identity {
    pub pid: Pid,
    pub start: StartMs,
}

/// Tells one launch from every other, from scan to scan.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct LaunchKey {
    pub id: ContainerId,
    /// Who runs its NodeManager. Anyone can start a process that claims the same id and session.
    pub owner: Option<Uid>,
    pub session: Option<Pid>,
    /// The wrapper, until there is a session.
    pub lone_wrapper: Option<Pid>,
}

#[derive(Debug, thiserror::Error)]
#[error("expected {0}")]
pub struct BadId(&'static str);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct ApplicationId {
    cluster: u64,
    number: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct ContainerId {
    application: ApplicationId,
    attempt: u32,
    epoch: u32,
    sequence: u64,
}

impl ApplicationId {
    /// When the ResourceManager that numbered it started, which is before any of its containers ran.
    pub fn cluster_start(self) -> jiff::Timestamp {
        jiff::Timestamp::from_millisecond(self.cluster as i64).unwrap_or_default()
    }
}

/// One attempt at a whole application. A container's id says which attempt asked for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AttemptId {
    application: ApplicationId,
    number: u32,
}

impl ContainerId {
    pub fn attempt(self) -> AttemptId {
        AttemptId { application: self.application, number: self.attempt }
    }

    /// The end of the id, which tells containers of one cluster apart: `0002_01_000001`.
    pub fn short(self) -> String {
        format!("{:04}_{:02}_{:06}", self.application.number, self.attempt, self.sequence)
    }

    pub fn application(self) -> ApplicationId {
        self.application
    }
}

/// `str::parse` alone would also take a sign.
fn digits<T: FromStr>(text: &str) -> Option<T> {
    text.bytes().all(|byte| byte.is_ascii_digit()).then(|| text.parse().ok())?
}

impl FromStr for ApplicationId {
    type Err = BadId;

    fn from_str(text: &str) -> Result<Self, BadId> {
        let parse = || {
            let (cluster, number) = text.strip_prefix("application_")?.split_once('_')?;
            Some(ApplicationId { cluster: digits(cluster)?, number: digits(number)? })
        };
        parse().ok_or(BadId("an id like application_1667473260420_0002"))
    }
}

impl FromStr for ContainerId {
    type Err = BadId;

    fn from_str(text: &str) -> Result<Self, BadId> {
        let parse = || {
            let mut fields = text.strip_prefix("container_")?.split('_').peekable();
            let epoch = match fields.next_if(|field| field.starts_with('e')) {
                Some(field) => digits(&field[1..])?,
                None => 0,
            };
            let id = ContainerId {
                application: ApplicationId { cluster: digits(fields.next()?)?, number: digits(fields.next()?)? },
                attempt: digits(fields.next()?)?,
                epoch,
                sequence: digits(fields.next()?)?,
            };
            fields.next().is_none().then_some(id)
        };
        parse().ok_or(BadId("an id like container_e02_1667473260420_0002_01_000001"))
    }
}

impl fmt::Display for ApplicationId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "application_{}_{:04}", self.cluster, self.number)
    }
}

/// Hadoop's own spelling, which is also the name of the container's folders.
impl fmt::Display for ContainerId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("container_")?;
        if self.epoch > 0 {
            write!(f, "e{:02}_", self.epoch)?;
        }
        let ApplicationId { cluster, number } = self.application;
        write!(f, "{cluster}_{number:04}_{:02}_{:06}", self.attempt, self.sequence)
    }
}

macro_rules! stored_as_string {
    ($($name:ident),*) => {$(
        impl TryFrom<String> for $name {
            type Error = BadId;

            fn try_from(text: String) -> Result<Self, BadId> {
                text.parse()
            }
        }

        impl From<$name> for String {
            fn from(id: $name) -> String {
                id.to_string()
            }
        }
    )*};
}
stored_as_string!(ApplicationId, ContainerId);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_are_spelled_as_hadoop_spells_them() {
        for (given, spelled) in [
            ("container_1667473260420_0002_01_000001", "container_1667473260420_0002_01_000001"),
            ("container_e103_1667473260420_12345_100_1234567", "container_e103_1667473260420_12345_100_1234567"),
            ("container_e2_7_2_1_1", "container_e02_7_0002_01_000001"),
        ] {
            assert_eq!(given.parse::<ContainerId>().unwrap().to_string(), spelled);
        }
    }
}
