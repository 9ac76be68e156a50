//! What `packaging/build.sh` made.

use std::fs;

use lab::process::{is_alive, shell, succeed};
use lab::sandbox::CACHE;
use lab::worker::outlast_kill_window;
use lab::yreap::Run;
use lab::{Account, Job, Sandbox, Site, Worker};

use crate::{OVERLAY, built};

lab::cases![the_deb, the_rpm, the_binary_on_glibc_2_17];

fn run(script: &str) -> String {
    succeed(&mut shell(&format!("set -eo pipefail; {script}"), Account::ROOT))
}

/// A unit's commands, as systemd would run them.
fn start_unit(name: &str, settings: &str) -> Run {
    let unit = fs::read_to_string(format!("/usr/lib/systemd/system/{name}.service")).unwrap();
    let script = unit.lines().filter_map(|line| match line.split_once('=')? {
        ("Environment", assignment) => Some(format!("export {assignment}; {settings}")),
        ("ExecStartPre" | "ExecStart", command) => Some(command.to_owned()),
        _ => None,
    });
    Run::of(&mut shell(&script.collect::<Vec<_>>().join("\n"), Account::ROOT))
}

fn installed_package_handles_the_incident(sandbox: &Sandbox, install: &str) {
    run(&format!("{OVERLAY}; {install}"));
    assert_eq!(run("systemd-analyze verify /usr/lib/systemd/system/yreap-* 2>&1"), "");
    assert!(run("man yreap yreap-kill | cat").contains("--min-age"));
    let complete = ". /usr/share/bash-completion/completions/yreap; COMP_WORDS=(yreap kill --orp); COMP_CWORD=2; _yreap yreap --orp kill; echo $COMPREPLY";
    assert_eq!(run(complete), "--orphans\n");

    let worker = Worker::new(sandbox);
    let (healthy, orphan) = (worker.launch(Job::new(1, 1)), worker.orphan(Job::new(2, 1)));
    outlast_kill_window();
    start_unit("yreap-textfile", "").exits(0);
    assert!(run("cat /var/lib/node_exporter/textfile_collector/yreap.prom").contains("\nyreap_lost_orphans 1\n"));
    start_unit("yreap-cleanup", "").exits(0).says("broke only");
    start_unit("yreap-cleanup", "LIMITS='--min-age 1s --max 5'").exits(0);
    assert!(!is_alive(orphan.jvm) && healthy.is_whole());
}

fn the_deb(sandbox: &Sandbox) {
    installed_package_handles_the_incident(sandbox, &format!("dpkg --path-include='*' -i {}", built(".deb")));
}

fn the_rpm(sandbox: &Sandbox) {
    let rpm = built(".rpm");
    assert_eq!(run(&format!("rpm -qp --qf '%{{PAYLOADCOMPRESSOR}}' {rpm}")), "gzip");
    // This machine's glibc is not in an RPM database.
    installed_package_handles_the_incident(
        sandbox,
        &format!("rpm -i --force-debian --nodeps --dbpath /run/lab/rpm {rpm}"),
    );
}

fn the_binary_on_glibc_2_17(sandbox: &Sandbox) {
    // A name service module stands in for LDAP's: both are loaded by glibc at run time.
    let module = "#include <pwd.h>\nint _nss_lab_getpwuid_r(uid_t uid, struct passwd *entry) { if (uid != 4242) return 0; \
                  *entry = (struct passwd){\"from-directory\", \"x\", uid, uid, \"\", \"/\", \"\"}; return 1; }\n";
    fs::write("/run/lab/module.c", module).unwrap();
    fs::write("/run/lab/nsswitch.conf", "passwd: files lab\n").unwrap();
    run(
        "cd /run/lab; cc -shared -fPIC -nostdlib module.c -o libnss_lab.so.2; mount --bind nsswitch.conf /etc/nsswitch.conf",
    );
    let libraries = format!("{CACHE}/sysroot/x86_64-conda-linux-gnu/sysroot/lib64");
    let on_old_glibc =
        |program: &str| run(&format!("{libraries}/ld-2.17.so --library-path {libraries}:/run/lab {program}"));
    assert!(on_old_glibc(&format!("{libraries}/libc.so.6")).contains("version 2.17"));

    let worker = Worker::start(sandbox, Site { account: Account { name: "", uid: 4242 }, ..Site::default() });
    let orphan = worker.orphan(Job::new(1, 1));
    outlast_kill_window();
    let report =
        lab::yreap::Report(serde_json::from_str(&on_old_glibc(&format!("{} --report", built("/yreap")))).unwrap());
    assert_eq!(
        (report.verdict(orphan.jvm).as_str(), &report.0["node_managers"][0]["user"]),
        ("orphaned session_killed lost", &"from-directory".into())
    );
    on_old_glibc(&format!("{} kill --orphans --yes", built("/yreap")));
    assert!(!is_alive(orphan.jvm));
}
