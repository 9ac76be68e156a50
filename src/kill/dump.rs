//! What came of one thread dump. It is part of the output of `kill --json`.

use serde::Serialize;

use crate::ids::Pid;
use crate::text::Text;

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Dump {
    pub pid: Pid,
    pub file: Option<Text>,
    /// Where its shutdown hook is blocked, if it is in one.
    pub blocked_at: Option<Text>,
    pub error: Option<Text>,
    /// The dump itself, for the UI.
    #[serde(skip)]
    pub lines: Vec<Text>,
    /// The index of the line that begins the thread of its shutdown hook.
    #[serde(skip)]
    pub hook_line: Option<usize>,
}

impl Dump {
    pub fn sentence(&self) -> String {
        let pid = self.pid;
        match (&self.file, &self.blocked_at) {
            (Some(file), Some(frame)) => {
                format!("The shutdown hook of {pid} is blocked at {frame}. Thread dump: {file}")
            }
            (Some(file), None) => format!("Thread dump of {pid}: {file}"),
            (None, _) => format!("No thread dump of {pid}: {}.", self.error.as_deref().unwrap_or_default()),
        }
    }
}
