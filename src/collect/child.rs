//! The output of a child process that may never finish.

use std::io::{self, Read};
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::thread;
use std::time::Instant;

const LARGEST_OUTPUT: u64 = 256 << 10;

/// `None` if the deadline came first. The child is never signalled, so it has to end itself.
pub fn output_by(command: &mut Command, deadline: Instant) -> io::Result<Option<Vec<u8>>> {
    let mut child = command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
    let mut pipe = child.stdout.take().ok_or(io::ErrorKind::BrokenPipe)?.take(LARGEST_OUTPUT);
    let (sender, output) = mpsc::channel();
    thread::Builder::new().spawn(move || {
        let mut bytes = Vec::new();
        let _ = pipe.read_to_end(&mut bytes);
        drop((pipe, sender.send(bytes)));
        child.wait()
    })?;
    Ok(output.recv_timeout(deadline.saturating_duration_since(Instant::now())).ok())
}
