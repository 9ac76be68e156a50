//! What is known of a process only while someone is looking at it.

use std::collections::BTreeMap;

use crate::ids::Pid;
use crate::text::Text;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ProcessDetail {
    /// The full command, with secrets masked.
    pub command_line: Text,
    pub ports: Vec<u16>,
    pub in_shutdown: bool,
}

pub type ProcessDetails = BTreeMap<Pid, ProcessDetail>;
