//! The addresses of TCP sockets that are known only by their inodes.

use std::fs::File;
use std::io::{BufRead, BufReader};

use procfs::net::TcpNetEntry;
use rustc_hash::FxHashSet;

use super::proc_dir::{ProcDir, Task};
use super::sockets;

#[derive(Debug, Default)]
pub struct TcpSockets {
    pub entries: Vec<TcpNetEntry>,
    pub is_cut_short: bool,
}

/// Searches the tables of the process's network namespace, and no more than `most_lines` of each.
pub fn find(proc: &ProcDir, task: Task, inodes: &FxHashSet<u64>, most_lines: usize) -> TcpSockets {
    const INODE_COLUMN: usize = 9;
    let mut found = TcpSockets::default();
    // A host without IPv6 has no such table. Where it has, a JVM's sockets are there.
    for table in ["net/tcp6", "net/tcp"].into_iter().filter_map(|table| proc.open_of(task, table).ok()) {
        for (number, line) in BufReader::new(File::from(table)).lines().map_while(Result::ok).enumerate() {
            if number == most_lines {
                found.is_cut_short = true;
                break;
            }
            let inode = line.split_whitespace().nth(INODE_COLUMN).and_then(|inode| inode.parse().ok());
            if inode.is_some_and(|inode| inodes.contains(&inode)) {
                found.entries.extend(sockets::parse_line(&line));
            }
        }
    }
    found
}
