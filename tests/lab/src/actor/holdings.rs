//! The files and sockets that an actor keeps open.

use std::fs::{self, File};
use std::io::Write;
use std::net::{TcpListener, TcpStream};
use std::os::fd::OwnedFd;

use rustix::fs::{FlockOperation, flock};

use super::{number, setting};

pub fn open() -> Vec<OwnedFd> {
    let mut held: Vec<OwnedFd> = Vec::new();
    held.extend(number("listen").map(|port| TcpListener::bind(("127.0.0.1", port as u16)).unwrap().into()));
    held.extend(number("connect").map(|port| TcpStream::connect(("127.0.0.1", port as u16)).unwrap().into()));
    held.extend(setting("read").map(|path| File::open(path).unwrap().into()));
    held.extend(setting("write").map(|path| File::create(path).unwrap().into()));
    if let Some(path) = setting("lock") {
        fs::write(&path, "").unwrap();
        // Opened only for reading, as flock(1) does.
        let file = File::open(path).unwrap();
        flock(&file, FlockOperation::LockExclusive).unwrap();
        held.push(file.into());
    }
    if let Some(megabytes) = number("deleted") {
        let path = format!("/tmp/spill-{}", std::process::id());
        let mut file = File::create(&path).unwrap();
        file.write_all(&vec![1; (megabytes << 20) as usize]).unwrap();
        fs::remove_file(path).unwrap();
        held.push(file.into());
    }
    held
}
