//! Printing that does not panic when the reader has gone, as `println!` does.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};

use serde::Serialize;

use crate::text::Text;

/// A closed pipe is the reader's choice, as with `| head`, and no error.
pub fn print(text: &str) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result.map_err(|error| io::Error::other(format!("cannot write to standard output: {error}"))),
    }
}

/// For the course of a kill, which must not stop half way because nobody is reading.
pub fn print_lines(lines: &[String]) {
    if let Err(error) = print(&lines.iter().map(|line| format!("{line}\n")).collect::<String>()) {
        complain(&error);
    }
}

pub fn tell(text: &str) {
    let _ = io::stderr().write_all(text.as_bytes());
}

/// An error can quote a file name or a file's contents.
pub fn complain(error: &dyn Display) {
    tell(&format!("yreap: {}\n", Text::from(error.to_string())));
}

/// One line unless a person is reading, so that the output of many hosts can share a file.
pub fn json(value: &impl Serialize, to_stdout: bool) -> serde_json::Result<String> {
    let text = if to_stdout && io::stdout().is_terminal() {
        serde_json::to_string_pretty(value)
    } else {
        serde_json::to_string(value)
    };
    Ok(text? + "\n")
}
