//! The parts of a real host that tests need: a system log, an old kernel and a stalled mount.

use std::ffi::CString;
use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixDatagram;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use rustix::mount::{MountFlags, mount};

use crate::sandbox::Sandbox;

impl Sandbox {
    pub fn system_log(&self) -> SystemLog {
        let socket = UnixDatagram::bind("/dev/log").unwrap();
        socket.set_nonblocking(true).unwrap();
        SystemLog(socket)
    }

    /// Every access below `path` waits, though KILL ends the wait, as on a hard NFS mount whose server has gone.
    pub fn stall(&self, path: &Path) -> File {
        let device = File::options().read(true).write(true).open("/dev/fuse").expect("the kernel has FUSE");
        let options =
            CString::new(format!("fd={},rootmode=40755,user_id=0,group_id=0,allow_other", device.as_raw_fd())).unwrap();
        mount("lab", path, "fuse", MountFlags::empty(), &*options).unwrap();
        device
    }

    /// Like `stall`, but a request is taken and never answered, and not even KILL ends that wait.
    ///
    /// `provoke` must make some process access the mount. Dropping the result frees that process.
    pub fn stall_for_good(&self, path: &Path, provoke: impl FnOnce()) -> File {
        let mut device = self.connected(path);
        provoke();
        assert!(device.read(&mut vec![0; 1 << 20]).unwrap() > 0);
        device
    }

    /// Like `stall`, but processes can first enter the mount, while `enter` runs.
    pub fn serve_then_stall(&self, path: &Path, enter: impl FnOnce() + Send) -> File {
        let mut device = self.connected(path);
        rustix::fs::fcntl_setfl(&device, rustix::fs::OFlags::NONBLOCK).unwrap();
        std::thread::scope(|scope| {
            let (entering, mut request) = (scope.spawn(enter), vec![0; 1 << 20]);
            while !entering.is_finished() {
                match device.read(&mut request) {
                    // "Not implemented" to the question of access lets everyone in.
                    Ok(length) => device.write_all(&reply(&request[..length], -libc::ENOSYS, &[])).unwrap_or(()),
                    Err(_) => std::thread::sleep(std::time::Duration::from_millis(5)),
                }
            }
        });
        device
    }

    fn connected(&self, path: &Path) -> File {
        let (mut device, mut request) = (self.stall(path), vec![0; 1 << 20]);
        assert!(device.read(&mut request).unwrap() > 0);
        // The reply to FUSE_INIT: protocol 7.22 with no features.
        device.write_all(&reply(&request, 0, &[7, 22, 0, 0, 0, 4096])).unwrap();
        device
    }
}

/// A FUSE reply: its length, an error, the request's number, and a body.
fn reply(request: &[u8], error: i32, body: &[u32]) -> Vec<u8> {
    let words = |words: &[u32]| words.iter().flat_map(|word| word.to_ne_bytes()).collect::<Vec<u8>>();
    [words(&[16 + 4 * body.len() as u32, error as u32]), request[8..16].to_vec(), words(body)].concat()
}

pub struct SystemLog(UnixDatagram);

impl SystemLog {
    /// The messages since the last call.
    pub fn take(&self) -> Vec<String> {
        let mut bytes = [0; 8192];
        std::iter::from_fn(|| {
            self.0.recv(&mut bytes).ok().map(|length| String::from_utf8(bytes[..length].to_vec()).unwrap())
        })
        .collect()
    }
}

/// Makes the pidfd system calls fail as they do before Linux 5.1.
pub fn without_pidfd(command: &mut Command) -> &mut Command {
    let step = |code: u32, k: u32, jt: u8| libc::sock_filter { code: code as u16, jt, jf: 0, k };
    let mut filter = [
        step(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0),
        step(libc::BPF_JMP | libc::BPF_JEQ, libc::SYS_pidfd_open as u32, 2),
        step(libc::BPF_JMP | libc::BPF_JEQ, libc::SYS_pidfd_send_signal as u32, 1),
        step(libc::BPF_RET, libc::SECCOMP_RET_ALLOW, 0),
        step(libc::BPF_RET, libc::SECCOMP_RET_ERRNO | libc::ENOSYS as u32, 0),
    ];
    // SAFETY: between fork and exec this only makes system calls, on a filter that the closure owns.
    unsafe {
        command.pre_exec(move || {
            let program = libc::sock_fprog { len: filter.len() as u16, filter: filter.as_mut_ptr() };
            libc::prctl(libc::PR_SET_SECCOMP, libc::SECCOMP_MODE_FILTER, &program);
            let is_missing =
                rustix::process::pidfd_open(rustix::process::getpid(), rustix::process::PidfdFlags::empty()).is_err();
            if is_missing { Ok(()) } else { Err(std::io::ErrorKind::Unsupported.into()) }
        })
    }
}
