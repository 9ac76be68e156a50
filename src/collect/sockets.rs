//! The TCP ports that a process listens on.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::net::SocketAddr;

use procfs::FromBufReadSI;
use procfs::net::{TcpNetEntries, TcpNetEntry};
use rustc_hash::FxHashMap;
use rustix::io::Result;

use super::proc_dir::{ProcDir, Task};

bitflags::bitflags! {
    /// The kernel's tables of TCP sockets. Reading one walks all the host's connections, which takes milliseconds.
    #[derive(Clone, Copy, Debug, Default)]
    pub struct Tables: u8 {
        const IPV4 = 1;
        const IPV6 = 2;
    }
}

impl Tables {
    /// The table that has this socket: none if it is not TCP, and either if the kernel does not say.
    pub fn of(proc: &ProcDir, descriptor: &str) -> Tables {
        let mut name = [0; 32];
        match proc.attribute(descriptor, "system.sockprotoname", &mut name) {
            Ok(b"TCP\0") => Tables::IPV4,
            Ok(b"TCPv6\0") => Tables::IPV6,
            Ok(b"UNIX\0" | b"UNIX-STREAM\0" | b"UDP\0" | b"UDPv6\0" | b"NETLINK\0") => Tables::empty(),
            _ => Tables::all(),
        }
    }

    /// Those of the process's network namespace. A host without IPv6 has no such table.
    pub fn open(self, proc: &ProcDir, task: Task) -> impl Iterator<Item = File> {
        let names = [(Tables::IPV4, "net/tcp"), (Tables::IPV6, "net/tcp6")].into_iter();
        names.filter(move |it| self.contains(it.0)).filter_map(move |it| proc.open_of(task, it.1).ok()).map(File::from)
    }
}

/// Every listener in the process's network namespace, read as they are asked for. The kernel lists them first.
pub fn listeners(proc: &ProcDir, task: Task, tables: Tables) -> impl Iterator<Item = TcpNetEntry> {
    const LISTEN: &str = "0A";
    const ABOUT_A_LINE: usize = 150;
    tables.open(proc, task).flat_map(|table| {
        let lines = BufReader::with_capacity(ABOUT_A_LINE, table).lines().map_while(std::io::Result::ok).skip(1);
        lines.take_while(|line| line.split_whitespace().nth(3) == Some(LISTEN)).filter_map(|line| parse_line(&line))
    })
}

pub fn parse_line(line: &str) -> Option<TcpNetEntry> {
    // The parser skips a heading.
    TcpNetEntries::from_buf_read(format!("\n{line}").as_bytes(), procfs::current_system_info()).ok()?.0.pop()
}

/// A listening socket that a process was seen to hold. While it does, no other can take connections to that address.
#[derive(Clone, Debug)]
pub struct HeldListener {
    pub address: SocketAddr,
    descriptor: String,
    inode: u64,
}

impl HeldListener {
    /// One system call, so it can be asked just before each use.
    pub fn is_still_held(&self, proc: &ProcDir) -> bool {
        socket_inode(proc, &self.descriptor) == Some(self.inode)
    }
}

/// The process's own listener on this port, if it has one. It stops reading descriptors when it has found it.
pub fn listener_on(proc: &ProcDir, task: Task, port: u16) -> Result<Option<HeldListener>> {
    let sockets = open_by(proc, task)?;
    let held = |entry: TcpNetEntry| {
        let (descriptor, inode) = sockets.clone().find(|socket| socket.1 == entry.inode)?;
        Some(HeldListener { address: entry.local_address, descriptor, inode })
    };
    Ok(listeners(proc, task, Tables::all()).filter(|entry| entry.local_address.port() == port).find_map(held))
}

pub fn held_listeners(proc: &ProcDir, task: Task) -> Result<Vec<HeldListener>> {
    let descriptors: FxHashMap<u64, String> = open_by(proc, task)?.map(|(path, inode)| (inode, path)).collect();
    let tables = descriptors.values().map(|descriptor| Tables::of(proc, descriptor)).collect();
    let held = |entry: TcpNetEntry| {
        let descriptor = descriptors.get(&entry.inode)?.clone();
        Some(HeldListener { address: entry.local_address, descriptor, inode: entry.inode })
    };
    Ok(listeners(proc, task, tables).filter_map(held).collect())
}

pub fn listening(proc: &ProcDir, task: Task) -> Result<Vec<SocketAddr>> {
    Ok(held_listeners(proc, task)?.into_iter().map(|listener| listener.address).collect())
}

/// The path under /proc and the inode of each socket that the process has open, lowest descriptor first.
fn open_by(proc: &ProcDir, task: Task) -> Result<impl Iterator<Item = (String, u64)> + Clone> {
    Ok(proc.numbers(&task.path("fd"), 0)?.into_iter().filter_map(move |(fd, _)| {
        let descriptor = format!("{task}/fd/{fd}");
        socket_inode(proc, &descriptor).map(|inode| (descriptor, inode))
    }))
}

fn socket_inode(proc: &ProcDir, descriptor: &str) -> Option<u64> {
    proc.link(descriptor).ok()?.strip_prefix("socket:[")?.strip_suffix(']')?.parse().ok()
}

/// The ports that the process listens on. Without the right to see its descriptors, those that its account listens on.
pub fn ports(proc: &ProcDir, task: Task) -> Result<Vec<u16>> {
    match listening(proc, task) {
        Err(rustix::io::Errno::ACCESS) => {
            let uid = proc.metadata(&task.pid.to_string())?.st_uid;
            let own = listeners(proc, task, Tables::all()).filter(|entry| entry.uid == uid);
            Ok(own.map(|entry| entry.local_address.port()).collect())
        }
        own => Ok(own?.iter().map(SocketAddr::port).collect()),
    }
}
