//! The watcher's unit under a real systemd, which is pid 1 of namespaces of its own.

use std::fs::{self, File};
use std::os::fd::AsRawFd;
use std::path::Path;

use lab::cgroups::CgroupVersion;
use lab::job::quoted;
use lab::process::{self, Pid, shell, succeed, wait_for, wait_until};
use lab::sandbox::{YREAP, cache_outside};
use lab::watcher::Lineage;
use lab::yreap::{Run, items};
use lab::{Account, Job, Sandbox, Site, Worker};
use serde_json::Value;

use crate::in_repository;

lab::cases![the_watchers_unit, a_restart_of_the_node_managers_unit];

/// Nothing of the machine's can be written, and none of its units or generators run.
const PREPARE: &str = "set -e
mount -o remount,bind,ro /
cp /etc/passwd /etc/group /etc/hosts /run/lab/etc
for d in etc usr var; do
  mkdir -p /run/overlay/$d/{upper,work}
  mount -t overlay none -o lowerdir=/$d,upperdir=/run/overlay/$d/upper,workdir=/run/overlay/$d/work /$d
done
cp /run/lab/etc/* /etc
rm -rf /{etc,usr/lib}/systemd/system/*.{wants,requires} /{etc,usr/lib}/systemd/system-generators /var/lib/yreap
mount -t sysfs -o ro none /sys
mount -t cgroup2 none /sys/fs/cgroup
mount --bind -o ro /proc/sys /proc/sys
printf '[Unit]\\nDefaultDependencies=no\\nWants=systemd-journald.service\\n' >/etc/systemd/system/lab.target";

/// Runs with the unit's restrictions, and succeeds only if it cannot even signal itself or write elsewhere.
const PROBE: &str = "[Service]\nExecStartPre=/bin/sh -c '! kill -0 $$$$ && ! touch /var/lib/elsewhere'\n";

/// Returns our pid for systemd.
fn boot(sandbox: &Sandbox, cgroup: &Path) -> Pid {
    fs::write(sandbox.folder("etc").with_file_name("probe.conf"), PROBE).unwrap();
    let inside = format!(
        "{PREPARE}
        cp {YREAP} /usr/bin/yreap
        cp {}/yreap-* /usr/lib/systemd/system
        install -D /run/lab/probe.conf -m 644 /etc/systemd/system/yreap-watch.service.d/probe.conf
        container=lab exec /usr/lib/systemd/systemd --system --unit=lab.target",
        in_repository("packaging/systemd").display()
    );
    let unshare = "unshare --pid --mount --cgroup --uts --fork --kill-child --mount-proc";
    let script = format!(
        "echo 0 >{}/cgroup.procs && exec {unshare} bash -c {} &>/run/lab/boot.log",
        cgroup.display(),
        quoted(&inside)
    );
    let parent = sandbox.daemon(&mut shell(&script, Account::ROOT));
    wait_until("systemd to start", || {
        assert!(process::is_alive(parent), "{}", fs::read_to_string("/run/lab/boot.log").unwrap());
        Path::new("/run/systemd/journal/stdout").exists()
    });
    wait_for("systemd", || process::all().find(|it| it.ppid == parent)).pid
}

/// A worker whose processes systemd's units can see.
fn worker_beside<'a>(sandbox: &'a Sandbox, systemd: Pid, site: Site) -> Worker<'a> {
    let namespace = File::open(format!("/proc/{systemd}/ns/pid")).unwrap();
    let start = || {
        // SAFETY: a plain system call, which changes only where this thread's children go.
        assert_eq!(unsafe { libc::setns(namespace.as_raw_fd(), libc::CLONE_NEWPID) }, 0);
        Worker::start(sandbox, site)
    };
    std::thread::scope(|scope| scope.spawn(start).join().unwrap())
}

fn the_watchers_unit(sandbox: &Sandbox) {
    let cgroups = sandbox.cgroups(CgroupVersion::V2);
    let systemd = boot(sandbox, &cgroups.make("systemd", Account::ROOT));
    let inside =
        |script: &str| shell(&format!("nsenter -t {systemd} --pid --mount bash -c {}", quoted(script)), Account::ROOT);
    let run = |script: &str| succeed(&mut inside(script));
    let times_ready = || run("journalctl -u yreap-watch -o cat").matches("watching 1 NodeManager").count();
    let worker = worker_beside(sandbox, systemd, Site::default());

    let play = format!(
        "cd /run/lab; HOME=/run/lab LANG=C.UTF-8 {} -i here, -c local -e yreap_hosts=here -e yreap_watch=true \
         -e ansible_become=false -e ansible_python_interpreter=/usr/bin/python3 {}",
        cache_outside().join("venv/bin/ansible-playbook").display(),
        in_repository("packaging/ansible/yreap.yml").display()
    );
    Run::of(&mut inside(&play)).exits(0).says("changed=1");
    assert_eq!(run("systemctl is-enabled yreap-watch"), "enabled\n");
    wait_until("the watcher", || times_ready() == 1);
    let capabilities = run("grep CapBnd /proc/$(systemctl show -P MainPID yreap-watch)/status | cut -f2");
    const CAP_KILL: u64 = 1 << 5;
    assert_eq!(u64::from_str_radix(capabilities.trim(), 16).unwrap() & CAP_KILL, 0);

    let container =
        worker.launch(Job::new(1, 1).helper("daemon", "(cd /; env -i /usr/bin/setsid -f {} &>/dev/null)", ""));
    let inner_pid = |pid| *procfs::process::Process::new(pid).unwrap().status().unwrap().nspid.unwrap().last().unwrap();
    let (daemon, session) = (inner_pid(container.helpers["daemon"]), inner_pid(container.session));
    let lineage = || Lineage::read_in(format!("/proc/{systemd}/root/var/lib/yreap"));
    let knows_daemon = || items(&lineage().0["processes"]).iter().any(|it| it[0][0] == daemon && it[1]["launch"] == 0);
    wait_until("the daemon's lineage", knows_daemon);

    run("systemctl kill -s KILL yreap-watch");
    wait_until("systemd to restart it", || times_ready() == 2);
    run(&format!("kill -9 {session}; sleep 1"));
    worker.clean_up(&container);
    let history = || serde_json::from_str::<Value>(&run("yreap history --json")).unwrap();
    wait_until("the leak", || history()["leaks"][0]["id"] == container.id.as_str());
    assert!(knows_daemon() && lineage().signals_to(session)[0]["user"] == "root");
    assert_eq!(
        [&history()["leaks"][0]["reason"], &history()["watcher_up"]],
        [&Value::from("session_killed"), &true.into()]
    );

    run("systemctl stop yreap-watch");
    assert_eq!(run("systemctl show -P Result yreap-watch; stat -c %a /var/lib/yreap"), "success\n700\n");
    assert!(!run("journalctl -u yreap-watch -o cat").contains("yreap: cannot"));
    assert!(process::is_alive(container.jvm));
}

fn a_restart_of_the_node_managers_unit(sandbox: &Sandbox) {
    let cgroups = sandbox.cgroups(CgroupVersion::V2);
    let cgroup = cgroups.make("systemd", Account::ROOT);
    let systemd = boot(sandbox, &cgroup);
    let inside =
        |script: &str| shell(&format!("nsenter -t {systemd} --pid --mount bash -c {}", quoted(script)), Account::ROOT);
    let site = Site::default().with("nodemanager.recovery.enabled", "true");
    let site = site.with("nodemanager.recovery.supervised", "true").with("nodemanager.address", "0.0.0.0:8041");
    let worker = worker_beside(sandbox, systemd, site);
    let container = worker.launch(Job::new(1, 1));
    for (mode, survives) in [("process", true), ("control-group", false)] {
        let unit = format!("nm-{mode}.service");
        succeed(&mut inside(&format!("systemd-run -u {unit} -p DefaultDependencies=no -p KillMode={mode} sleep 600")));
        for pid in [worker.pid, container.wrapper, container.session, container.jvm] {
            fs::write(cgroup.join("system.slice").join(&unit).join("cgroup.procs"), pid.to_string()).unwrap();
        }
        Run::of(&mut inside("yreap check restart"))
            .exits(i32::from(!survives))
            .says(&format!("{unit} has KillMode={mode}"));
        succeed(&mut inside(&format!("systemctl stop {unit}")));
        assert_eq!(process::is_alive(container.jvm), survives);
    }
}
