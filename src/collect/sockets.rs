//! The TCP ports that a process listens on.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::net::SocketAddr;

use procfs::FromBufReadSI;
use procfs::net::{TcpNetEntries, TcpNetEntry};
use rustc_hash::FxHashSet;
use rustix::io::Result;

use super::proc_dir::{ProcDir, Task};

/// Every listener in the process's network namespace, read as they are asked for.
///
/// The kernel lists listeners first, and then walks its whole table of connections, which is most of the cost.
pub fn listeners(proc: &ProcDir, task: Task) -> impl Iterator<Item = TcpNetEntry> {
    const LISTEN: &str = "0A";
    const ABOUT_A_LINE: usize = 150;
    let tables = ["net/tcp", "net/tcp6"].into_iter().filter_map(move |table| proc.open_of(task, table).ok());
    tables.flat_map(|table| {
        let lines =
            BufReader::with_capacity(ABOUT_A_LINE, File::from(table)).lines().map_while(std::io::Result::ok).skip(1);
        lines.take_while(|line| line.split_whitespace().nth(3) == Some(LISTEN)).filter_map(|line| parse_line(&line))
    })
}

pub fn parse_line(line: &str) -> Option<TcpNetEntry> {
    // The parser skips a heading.
    TcpNetEntries::from_buf_read(format!("\n{line}").as_bytes(), procfs::current_system_info()).ok()?.0.pop()
}

/// The inodes of the sockets that the process has open, lowest descriptor first.
pub fn open_by(proc: &ProcDir, task: Task) -> Result<impl Iterator<Item = u64> + Clone> {
    Ok(proc.numbers(&task.path("fd"), 0)?.into_iter().filter_map(move |(fd, _)| {
        proc.link(&format!("{task}/fd/{fd}")).ok()?.strip_prefix("socket:[")?.strip_suffix(']')?.parse().ok()
    }))
}

pub fn listening(proc: &ProcDir, task: Task) -> Result<Vec<SocketAddr>> {
    let inodes: FxHashSet<u64> = open_by(proc, task)?.collect();
    if inodes.is_empty() {
        return Ok(Vec::new());
    }
    Ok(listeners(proc, task).filter(|entry| inodes.contains(&entry.inode)).map(|entry| entry.local_address).collect())
}
