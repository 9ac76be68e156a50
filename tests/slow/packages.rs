//! What `packaging/build.sh` made.

use std::fs;

use lab::process::{is_alive, shell, succeed};
use lab::sandbox::{CACHE, open_to_all};
use lab::worker::outlast_kill_window;
use lab::yreap::Run;
use lab::{Account, Job, Sandbox, Site, Worker};

use crate::{OVERLAY, built, built_in, in_repository};

lab::cases![the_deb, the_rpm, the_binary_on_glibc_2_17, the_arm_packages, the_offline_tests_on_arm];

fn run(script: &str) -> String {
    succeed(&mut shell(&format!("set -eo pipefail; {script}"), Account::ROOT))
}

/// A unit's commands, as systemd would run them after `systemctl edit` had added these settings.
fn start_unit(name: &str, settings: &str) -> Run {
    let unit = fs::read_to_string(format!("/usr/lib/systemd/system/{name}.service")).unwrap();
    let script = unit.lines().filter_map(|line| match line.split_once('=')? {
        ("Environment", assignment) => Some(format!("export {assignment}")),
        ("ExecStart", command) => Some(format!("{settings}\n{command}")),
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
    metrics_go_where_the_exporter_reads();
    start_unit("yreap-cleanup", "").exits(0).says("broke only");
    start_unit("yreap-cleanup", "LIMITS='--min-age 1s --max 5'").exits(0);
    assert!(!is_alive(orphan.jvm) && healthy.is_whole());
}

fn metrics_go_where_the_exporter_reads() {
    let has_the_leak = |folder: &str| run(&format!("cat {folder}/yreap.prom")).contains("\nyreap_lost_orphans 1\n");
    run("rm -rf /var/lib/prometheus /var/lib/node_exporter");
    start_unit("yreap-textfile", "").exits(1).says("TEXTFILE_DIR");
    start_unit("yreap-textfile", "export TEXTFILE_DIR='/var/lib/my metrics'").exits(0);
    assert!(has_the_leak("'/var/lib/my metrics'"));
    for folder in ["/var/lib/prometheus/node-exporter", "/var/lib/node_exporter/textfile_collector"] {
        run(&format!("test ! -e /var/lib/node_exporter; mkdir -p {folder}"));
        start_unit("yreap-textfile", "").exits(0);
        assert!(has_the_leak(folder));
    }
}

/// No systemd runs here. The real systemctl enables and disables, and what would go to the daemon is only written down.
fn units_outlive_an_upgrade_and_not_a_removal(upgrade: &str, remove: &str) {
    let systemctl = "#!/bin/sh\ncase $1 in stop | try-restart | daemon-reload) echo \"$*\" >>/run/lab/asked ;; \
                     *) SYSTEMD_OFFLINE=1 exec /run/lab/systemctl \"$@\" ;; esac\n";
    run("mount -t tmpfs none /etc/systemd/system; mkdir -p /run/systemd/system; cp /usr/bin/systemctl /run/lab/");
    fs::write("/usr/bin/systemctl", systemctl).unwrap();
    let enabled = || run("find /etc/systemd/system -name 'yreap-*' -printf '%f\\n' | sort");
    let units = run("cd /usr/lib/systemd/system; grep -l '^.Install' yreap-* | sort");
    assert!(units.contains("yreap-cleanup.timer\nyreap-textfile.timer\n"));

    run(upgrade);
    assert_eq!(enabled(), "", "installing enables nothing");
    run(&format!("systemctl enable {}; {upgrade}", units.replace('\n', " ")));
    assert_eq!(enabled(), units);
    assert!(!run("cat /run/lab/asked").contains("stop"));

    run(&format!("{remove}; test ! -e /usr/bin/yreap"));
    assert_eq!(enabled(), "");
    let asked = run("cat /run/lab/asked");
    assert!(units.lines().all(|unit| asked.contains(&format!("stop {unit}\n"))) && asked.ends_with("daemon-reload\n"));
}

fn the_deb(sandbox: &Sandbox) {
    let install = format!("dpkg --path-include='*' -i {}", built(".deb"));
    installed_package_handles_the_incident(sandbox, &install);
    units_outlive_an_upgrade_and_not_a_removal(&install, "dpkg -r yreap");
}

fn the_rpm(sandbox: &Sandbox) {
    let file = built(".rpm");
    assert_eq!(run(&format!("rpm -qp --qf '%{{PAYLOADCOMPRESSOR}}' {file}")), "gzip");
    // This machine's glibc is not in an RPM database.
    let rpm = "rpm --force-debian --nodeps --dbpath /run/lab/rpm";
    installed_package_handles_the_incident(sandbox, &format!("{rpm} -i {file}"));
    units_outlive_an_upgrade_and_not_a_removal(&format!("{rpm} --reinstall {file}"), &format!("{rpm} -e yreap"));
}

/// The start of a command that runs an Arm program on glibc 2.17.
fn on_arm() -> String {
    format!("qemu-aarch64 -L {CACHE}/sysroot/aarch64-conda-linux-gnu/sysroot")
}

fn the_arm_packages(sandbox: &Sandbox) {
    let [deb, rpm] = [".deb", ".rpm"].map(|ending| built_in("packages-aarch64", ending));
    assert_eq!(run(&format!("dpkg -f {deb} Architecture; rpm -qp --qf '%{{ARCH}}' {rpm}")), "arm64\naarch64");
    run(&format!(
        "cd /run/lab; dpkg -x {deb} deb; rpm2archive -n <{rpm} | tar -xO ./usr/bin/yreap | cmp - deb/usr/bin/yreap"
    ));

    let worker = Worker::new(sandbox);
    let (healthy, orphan) = (worker.launch(Job::new(1, 1)), worker.orphan(Job::new(2, 1)));
    outlast_kill_window();
    let yreap =
        |arguments| Run::of(&mut shell(&format!("{} /run/lab/deb/usr/bin/yreap {arguments}", on_arm()), Account::ROOT));
    let report = yreap("--report").report();
    assert_eq!(
        [healthy.jvm, orphan.jvm].map(|pid| report.verdict(pid)),
        ["running - held", "orphaned session_killed lost"]
    );
    assert_eq!(report.gaps(), [""; 0]);
    yreap("kill --orphans --yes").exits(0);
    assert!(!is_alive(orphan.jvm) && healthy.is_whole());
}

fn the_offline_tests_on_arm(sandbox: &Sandbox) {
    let build = in_repository("target/aarch64-unknown-linux-gnu/debug");
    // The tests start yreap, and the kernel cannot run an Arm program. So a script that can is put in its place.
    let script = format!("#!/bin/sh\nexec {} {} \"$@\"\n", on_arm(), built_in("packages-aarch64", "/yreap"));
    fs::write("/run/lab/yreap-on-arm", script).unwrap();
    open_to_all("/run/lab/yreap-on-arm");
    sandbox.bind("/run/lab/yreap-on-arm", build.join("yreap"));

    let newest = format!("$(ls -t {}/deps/offline-???????????????? | head -1)", build.display());
    let printed = run(&format!("cd {}; INSTA_WORKSPACE_ROOT=$PWD {} {newest}", in_repository("").display(), on_arm()));
    println!("{printed}");
    assert!(printed.contains("test result: ok.") && !printed.contains("ok. 0 passed"));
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
