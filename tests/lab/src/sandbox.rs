//! Private namespaces, with a /tmp of their own. A wrong kill reaches nothing outside, and nothing outlives them.

use std::env;
use std::fs::{self, File};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};
use std::process::{Command, exit};

use rustix::mount::{self, MountFlags};
use rustix::process::{Signal, WaitOptions};

/// Copies of the running program, which act as what they are named after. See `actor`.
pub const BIN: &str = "/run/lab/bin";
pub const YREAP: &str = "/run/lab/yreap";
/// The cache of Hadoop's jars and the like, at a path that every account can reach.
pub const CACHE: &str = "/run/lab/cache";
/// Where yreap keeps its record. A new sandbox has none.
pub const STORE: &str = "/var/lib/yreap";
pub(crate) const READY_SOCKET: &str = "/run/lab/ready";
pub const PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

const ROLE: &str = "YREAP_LAB_ROLE";
const BINARY: &str = "YREAP_LAB_BINARY";

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Account {
    pub name: &'static str,
    pub uid: u32,
}

impl Account {
    pub const ROOT: Account = Account { name: "root", uid: 0 };
    pub const YARN: Account = Account { name: "yarn", uid: 990 };
    pub const ETL: Account = Account { name: "etl", uid: 1500 };
    /// A tenant who forges things.
    pub const STRANGER: Account = Account { name: "stranger", uid: 1600 };
    pub const NOBODY: Account = Account { name: "nobody", uid: 65534 };
    const ALL: [Account; 5] = [Account::ROOT, Account::YARN, Account::ETL, Account::STRANGER, Account::NOBODY];

    pub(crate) fn named(name: &str) -> Account {
        Account::ALL.into_iter().find(|account| account.name == name).unwrap()
    }
}

/// Proof of being inside.
pub struct Sandbox {
    pub(crate) ready: UnixListener,
}

impl Sandbox {
    /// Call first in `main`. It does not return in the processes that play a part.
    pub fn entered() -> Option<Sandbox> {
        if env::current_exe().is_ok_and(|path| path.starts_with(BIN)) {
            crate::actor::act();
        }
        match (env::var(ROLE).as_deref(), std::process::id(), std::os::unix::process::parent_id()) {
            (Ok("init"), 1, _) => be_init(),
            (Ok("guest"), _, 1) => {
                let ready = UnixListener::bind(READY_SOCKET).unwrap();
                ready.set_nonblocking(true).unwrap();
                open_to_all(READY_SOCKET);
                Some(Sandbox { ready })
            }
            _ => None,
        }
    }

    /// This program again, inside a new sandbox. Without root there is only one account in there.
    pub fn command(yreap: Option<&Path>) -> Command {
        let mut command = Command::new("unshare");
        if !rustix::process::geteuid().is_root() {
            command.arg("--map-root-user");
        }
        command.args(["--pid", "--net", "--mount", "--uts", "--ipc", "--fork", "--kill-child", "--mount-proc"]);
        command.arg(env::current_exe().unwrap()).env(ROLE, "init").envs(yreap.map(|path| (BINARY, path)));
        command
    }

    /// A new folder that every account can write to. It goes with the sandbox.
    pub fn folder(&self, name: &str) -> PathBuf {
        let path = Path::new("/run/lab").join(name);
        fs::create_dir_all(&path).unwrap();
        open_to_all(&path);
        path
    }

    pub fn bind(&self, source: impl AsRef<Path>, target: impl AsRef<Path>) {
        bind(source.as_ref(), target.as_ref());
    }
}

pub fn cache_outside() -> PathBuf {
    let home = || Path::new(&env::var_os("HOME").unwrap_or_default()).join(".cache");
    env::var_os("XDG_CACHE_HOME").map_or_else(home, PathBuf::from).join("yreap")
}

pub fn open_to_all(path: impl AsRef<Path>) {
    fs::set_permissions(path, fs::Permissions::from_mode(0o777)).unwrap();
}

fn be_init() -> ! {
    furnish();
    let guest =
        Command::new(env::current_exe().unwrap()).args(env::args_os().skip(1)).env(ROLE, "guest").spawn().unwrap().id();
    loop {
        let Ok(Some((pid, status))) = rustix::process::wait(WaitOptions::UNTRACED) else { continue };
        if pid.as_raw_nonzero().get() as u32 == guest {
            // No shell in here could resume it after Ctrl-Z.
            if status.stopped() {
                rustix::process::kill_process(pid, Signal::CONT).unwrap();
                continue;
            }
            exit(status.exit_status().unwrap_or(1));
        }
    }
}

fn furnish() {
    rustix::process::umask(rustix::fs::Mode::from_raw_mode(0o022));
    rustix::system::sethostname(b"nm-0").unwrap();
    bring_up_loopback();
    tmpfs("/run");
    fs::create_dir_all(BIN).unwrap();
    open_to_all("/run/lab");
    for name in ["java", "python3", "container-executor", "service"] {
        bind(&env::current_exe().unwrap(), &Path::new(BIN).join(name));
    }
    if let Some(binary) = env::var_os(BINARY) {
        bind(binary.as_ref(), YREAP.as_ref());
    }
    if cache_outside().exists() {
        bind(&cache_outside(), CACHE.as_ref());
    }
    own_tmp();
    own_state();
    own_devices();
    own_accounts();
}

/// Hadoop keeps files at fixed paths under /tmp, and of two ResourceManagers that start on the same ones, one can die.
fn own_tmp() {
    tmpfs("/run/tmp");
    fs::set_permissions("/run/tmp", fs::Permissions::from_mode(0o1777)).unwrap();
    // What the tests need may itself be under /tmp. Cargo keeps programs two levels below the folder of a build.
    let two_up = |path: &Path| path.ancestors().nth(2).unwrap().to_owned();
    let (checkout, build) = (two_up(env!("CARGO_MANIFEST_DIR").as_ref()), two_up(&env::current_exe().unwrap()));
    for needed in [checkout, build, cache_outside()] {
        if let (Ok(below), true) = (needed.strip_prefix("/tmp"), needed.exists()) {
            bind(&needed, &Path::new("/run/tmp").join(below));
        }
    }
    mount::mount_move("/run/tmp", "/tmp").unwrap();
}

/// So that yreap's store is the sandbox's own. The machine may have no folder to mount one on, so its parent is rebuilt.
fn own_state() {
    let (machines, ours) = (Path::new(STORE).parent().unwrap(), Path::new("/run/lib"));
    tmpfs(ours.to_str().unwrap());
    for entry in machines.read_dir().unwrap().map(Result::unwrap).filter(|entry| entry.path() != Path::new(STORE)) {
        match entry.path().read_link() {
            Ok(target) => symlink(target, ours.join(entry.file_name())).unwrap(),
            Err(_) => bind(&entry.path(), &ours.join(entry.file_name())),
        }
    }
    mount::mount_move(ours, machines).unwrap();
}

/// So that staged kills stay out of the real system log.
fn own_devices() {
    tmpfs("/run/dev");
    for name in ["null", "zero", "full", "random", "urandom", "tty", "pts", "fuse"] {
        if Path::new("/dev").join(name).exists() {
            bind(&Path::new("/dev").join(name), &Path::new("/run/dev").join(name));
        }
    }
    for (name, target) in
        [("ptmx", "pts/ptmx"), ("fd", "/proc/self/fd"), ("stdin", "fd/0"), ("stdout", "fd/1"), ("stderr", "fd/2")]
    {
        symlink(target, Path::new("/run/dev").join(name)).unwrap();
    }
    fs::create_dir("/run/dev/shm").unwrap();
    open_to_all("/run/dev/shm");
    mount::mount_move("/run/dev", "/dev").unwrap();
}

fn own_accounts() {
    let accounts = |line: fn(&Account) -> String| Account::ALL.iter().map(line).collect::<String>();
    for (name, contents) in [
        ("passwd", accounts(|it| format!("{}:x:{uid}:{uid}::/run/lab:/bin/sh\n", it.name, uid = it.uid))),
        ("group", accounts(|it| format!("{}:x:{}:\n", it.name, it.uid))),
        ("hosts", "127.0.0.1 localhost nm-0\n".to_owned()),
    ] {
        // Ours come first, and the machine's stay for programs that need their own.
        let machines = fs::read_to_string(Path::new("/etc").join(name)).unwrap();
        fs::write(Path::new("/run/lab").join(name), contents + &machines).unwrap();
        bind(&Path::new("/run/lab").join(name), &Path::new("/etc").join(name));
    }
}

fn tmpfs(path: &str) {
    fs::create_dir_all(path).unwrap();
    mount::mount("lab", path, "tmpfs", MountFlags::empty(), c"mode=755").unwrap();
}

fn bind(source: &Path, target: &Path) {
    match (target.exists(), source.is_dir()) {
        (true, _) => {}
        (false, true) => fs::create_dir_all(target).unwrap(),
        (false, false) => drop(File::create(target).unwrap()),
    }
    mount::mount_bind_recursive(source, target).unwrap_or_else(|error| panic!("cannot bind {target:?}: {error}"));
}

pub(crate) fn bring_up_loopback() {
    use std::os::fd::AsRawFd;
    let socket = std::os::unix::net::UnixDatagram::unbound().unwrap();
    // SAFETY: `ifreq` is plain data, and the ioctl only reads it.
    let result = unsafe {
        let mut request: libc::ifreq = std::mem::zeroed();
        request.ifr_name[..2].copy_from_slice(&[b'l' as _, b'o' as _]);
        request.ifr_ifru.ifru_flags = libc::IFF_UP as _;
        libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &request)
    };
    assert_eq!(result, 0, "cannot bring up the loopback interface");
}
