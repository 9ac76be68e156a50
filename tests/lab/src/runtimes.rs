//! The real dockerd and runC, from the cache that `tests/lab/runtimes/fetch.sh` fills.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use crate::cgroups::Cgroups;
use crate::process::{self, shell, succeed, wait_until};
use crate::sandbox::{Account, PATH, Sandbox};

pub const PROGRAMS: &str = "/run/lab/cache/runtimes/usr/bin";
pub(crate) const IMAGE: &str = "lab";
/// The image is all but empty. It borrows the machine's programs and the actors.
pub(crate) const SYSTEM_MOUNTS: [&str; 2] = ["/usr", "/run/lab"];

pub(crate) fn image_folder() -> &'static str {
    const FOLDER: &str = "/run/image-root";
    if fs::create_dir(FOLDER).is_ok() {
        for name in ["bin", "sbin", "lib", "lib64"] {
            symlink(format!("usr/{name}"), Path::new(FOLDER).join(name)).unwrap();
        }
    }
    FOLDER
}

/// Runs a script as root, with the runtimes' programs at hand, and returns what it printed.
#[track_caller]
pub fn run(script: &str) -> String {
    succeed(shell(script, Account::ROOT).env("PATH", path()))
}

fn path() -> String {
    format!("{PROGRAMS}:{PROGRAMS}/../sbin:{PATH}")
}

impl Sandbox {
    /// With no network of its own and one image. It starts its own containerd, and keeps all its files under /run.
    pub fn start_docker(&self, cgroups: &Cgroups) {
        assert!(Path::new(PROGRAMS).exists(), "run tests/lab/runtimes/fetch.sh first");
        // It would otherwise leave a key in the machine's /etc/docker, and folders in /opt.
        run("for d in etc opt; do o=$(mktemp -d -p /run); mkdir $o/upper $o/work; \
             mount -t overlay none -o lowerdir=/$d,upperdir=$o/upper,workdir=$o/work /$d || exit; done; \
             cp /run/lab/passwd /run/lab/group /run/lab/hosts /etc; rm -rf /etc/docker");
        let daemon = format!(
            "exec dockerd --data-root /run/docker-data -s vfs --bridge=none --iptables=false --ip6tables=false \
             --ip-forward=false --ip-masq=false --userland-proxy=false --exec-opt native.cgroupdriver=cgroupfs \
             --cgroup-parent {}/docker >/run/dockerd.log 2>&1",
            cgroups.hierarchy()
        );
        let pid = self.daemon(shell(&daemon, Account::ROOT).env("PATH", path()));
        wait_until("dockerd to answer", || {
            assert!(process::is_alive(pid), "dockerd ended:\n{}", fs::read_to_string("/run/dockerd.log").unwrap());
            shell("docker version", Account::ROOT).env("PATH", path()).output().unwrap().status.success()
        });
        run(&format!("tar -C {} -c . | docker import - {IMAGE}", image_folder()));
    }
}
