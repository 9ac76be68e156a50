//! The addresses of TCP sockets that are known only by their inodes.

use std::io::{BufRead, BufReader};

use procfs::net::TcpNetEntry;
use rustc_hash::FxHashSet;

use super::proc_dir::{ProcDir, Task};
use super::sockets::{self, Tables};

/// Sockets, and the tables that they are in.
#[derive(Debug, Default)]
pub struct Wanted {
    pub inodes: FxHashSet<u64>,
    pub tables: Tables,
}

#[derive(Debug, Default)]
pub struct TcpSockets {
    pub entries: Vec<TcpNetEntry>,
    pub is_cut_short: bool,
}

/// Searches the tables of the process's network namespace, and no more than `most_lines` of each.
pub fn find(proc: &ProcDir, task: Task, wanted: &Wanted, most_lines: usize) -> TcpSockets {
    const INODE_COLUMN: usize = 9;
    let mut found = TcpSockets::default();
    for table in wanted.tables.open(proc, task) {
        for (number, line) in BufReader::new(table).lines().map_while(Result::ok).enumerate() {
            if number == most_lines {
                found.is_cut_short = true;
                break;
            }
            let inode = line.split_whitespace().nth(INODE_COLUMN).and_then(|inode| inode.parse().ok());
            if inode.is_some_and(|inode| wanted.inodes.contains(&inode)) {
                found.entries.extend(sockets::parse_line(&line));
            }
        }
    }
    found
}
