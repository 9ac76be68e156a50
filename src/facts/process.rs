//! One process: its `stat`, which is read for all of them, and the parts that are read on request.

use serde::{Deserialize, Serialize};

use super::{Command, CwdState, Environment, Failure, Image, Origin, Places, Read, Shutdown, is_default};
use crate::ids::{Identity, Pgid, Pid, StartMs, Uid};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Process {
    pub pid: Pid,
    pub start: StartMs,
    pub ppid: Pid,
    pub pgid: Pgid,
    pub sid: Pid,
    /// The kernel's 15-byte name. A title can put a secret there, so it is compared and never shown.
    pub name: String,
    /// The state letter of a live thread, so `Z` only when the whole process is dead.
    pub state: char,
    #[serde(skip_serializing_if = "is_default")]
    pub terminal: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub kernel_thread: bool,
    /// It has run no program of its own since it was forked.
    #[serde(skip_serializing_if = "is_default")]
    pub is_copy: bool,
    /// KILL was sent and has not taken effect.
    #[serde(skip_serializing_if = "is_default")]
    pub kill_pending: bool,
    pub threads: u32,
    pub rss_bytes: u64,
    pub cpu_ms: u64,
    /// Known from the second scan on.
    #[serde(skip)]
    pub cpu_percent: Option<f32>,
    pub details: Details,
}

/// Declares each part once, for `Details` and for `Parts`, which names a set of them.
macro_rules! parts {
    ($($(#[$doc:meta])* $field:ident: $type:ty = $flag:ident << $bit:literal,)*) => {
        #[derive(Clone, Debug, Default, Serialize, Deserialize)]
        #[serde(default, deny_unknown_fields)]
        pub struct Details {
            $($(#[$doc])* #[serde(skip_serializing_if = "Read::is_unread")] pub $field: Read<$type>,)*
        }

        bitflags::bitflags! {
            #[derive(Clone, Copy, Debug, Default, PartialEq)]
            pub struct Parts: u16 { $(const $flag = 1 << $bit;)* }
        }

        impl Details {
            pub fn unread(&self) -> Parts {
                $((if self.$field.is_unread() { Parts::$flag } else { Parts::empty() }))|*
            }

            pub fn failed(&self) -> Parts {
                $((if matches!(self.$field, Read::Failed(_)) { Parts::$flag } else { Parts::empty() }))|*
            }

            /// Takes these parts from `other`.
            pub fn take(&mut self, parts: Parts, other: Details) {
                $(if parts.contains(Parts::$flag) { self.$field = other.$field; })*
            }

            /// Records a failure for those of the parts that have no outcome yet.
            pub fn or_fail(&mut self, parts: Parts, failure: Failure) {
                $(if parts.contains(Parts::$flag) { self.$field.or_fail(failure); })*
            }
        }
    };
}

parts! {
    /// The effective uid.
    uid: Uid = UID << 0,
    command: Box<Command> = COMMAND << 1,
    env: Environment = ENV << 2,
    /// `None` if none of them is a container's.
    places: Option<Box<Places>> = PLACES << 3,
    cwd_state: CwdState = CWD_STATE << 4,
    origin: Box<Origin> = ORIGIN << 5,
    /// From a JVM's thread names, which cost more than all the rest.
    shutdown: Shutdown = SHUTDOWN << 6,
    /// The TCP ports that it listens on.
    ports: Vec<u16> = PORTS << 7,
    /// `None` if no container's folders are mounted for it.
    image: Option<Box<Image>> = IMAGE << 8,
    /// A cgroup's freezer holds it, which its state does not show.
    frozen: bool = FROZEN << 9,
    /// The systemd service that it is in.
    service: Option<String> = SERVICE << 10,
}

impl Details {
    /// For a collector that has to reach its files.
    pub fn is_in_other_mounts(&self) -> bool {
        matches!(&self.origin, Read::Value(origin) if origin.mounts.is_some())
    }

    pub fn forget(&mut self, parts: Parts) {
        self.take(parts, Details::default());
    }
}

impl Process {
    pub fn identity(&self) -> Identity {
        Identity { pid: self.pid, start: self.start }
    }

    pub fn is_alive(&self) -> bool {
        !matches!(self.state, 'Z' | 'X')
    }

    /// By a signal or by a debugger.
    pub fn is_stopped(&self) -> bool {
        matches!(self.state, 'T' | 't')
    }

    pub fn leads_session(&self) -> bool {
        self.sid == self.pid
    }
}

/// A process whose `stat` could not be read, with its parent if that could be had in another way.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct UnreadProcess {
    pub pid: Pid,
    pub failure: Failure,
    pub ppid: Option<Pid>,
}
