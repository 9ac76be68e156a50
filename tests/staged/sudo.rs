//! The example sudoers file, under real sudo.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;

use lab::process::{self, is_alive, succeed};
use lab::sandbox::YREAP;
use lab::worker::outlast_kill_window;
use lab::yreap::Run;
use lab::{Account, Job, Sandbox, Worker};

lab::cases![on_call_can_look_and_nothing_more];

const ON_CALL: u32 = 1700;

fn install(sandbox: &Sandbox) {
    let example = concat!(env!("CARGO_MANIFEST_DIR"), "/packaging/sudoers");
    succeed(process::command("visudo", Account::ROOT).args(["-cf", example]));
    // The sandbox's accounts have no shadow entries, and its yreap is at another path.
    let rules = fs::read_to_string(example).unwrap().replace("/usr/bin/yreap", YREAP);
    fs::write("/run/lab/sudoers", format!("Defaults !pam_acct_mgmt, !pam_session\n{rules}")).unwrap();
    fs::set_permissions("/run/lab/sudoers", fs::Permissions::from_mode(0o440)).unwrap();
    sandbox.bind("/run/lab/sudoers", "/etc/sudoers");
    fs::write("/run/lab/group", format!("oncall:x:{ON_CALL}:etl\n{}", fs::read_to_string("/etc/group").unwrap()))
        .unwrap();
}

fn sudo(account: Account, gid: u32, arguments: &str) -> Run {
    Run::of(process::command("sudo", account).gid(gid).args(["-n", YREAP]).args(arguments.split_whitespace()))
}

/// yreap has refusals of its own, on which the rules must not depend.
fn was_refused_by_sudo(run: Run) -> bool {
    run.code == 1 && ["a password is required", "is not allowed to execute"].iter().any(|it| run.stderr.contains(it))
}

fn on_call_can_look_and_nothing_more(sandbox: &Sandbox) {
    install(sandbox);
    let worker = Worker::new(sandbox);
    let orphan = worker.orphan(Job::new(1, 1));
    outlast_kill_window();
    let (id, on_call) = (&orphan.id, |arguments: &str| sudo(Account::ETL, ON_CALL, arguments));

    assert!(on_call("--readonly --report").report().gaps().is_empty());
    for allowed in [
        "--readonly --format text",
        "kill --orphans --dry-run",
        &format!("--readonly explain {id} {}", orphan.jvm),
        &format!("--readonly explain --json {id}"),
    ] {
        on_call(allowed).exits(0).says(id);
    }
    for asked in ["check restart", "check restart --json", "check empty", "check empty --json"] {
        on_call(&format!("--readonly {asked}")).says(id);
    }
    for asked in ["history", "history --json"] {
        assert!(!was_refused_by_sudo(on_call(&format!("--readonly {asked}"))));
    }
    for refused in [
        "",
        "--readonly check restart --conf-dir /run/lab",
        "--readonly history --state-dir /run/lab",
        "kill --orphans --yes",
        "kill --orphans --dry-run --thread-dump /run/lab/written",
        "--readonly --report --output /run/lab/written",
        &format!("--readonly explain {id} --from /run/lab/sudoers"),
        &format!("--readonly explain --json {id} --conf-dir /run/lab"),
        &format!("--readonly explain --from /run/lab/sudoers --json {id}"),
    ] {
        assert!(was_refused_by_sudo(on_call(refused)), "{refused}");
    }
    assert!(was_refused_by_sudo(sudo(Account::STRANGER, Account::STRANGER.uid, "--readonly --report")));

    let as_on_call = format!("setpriv --reuid etl --regid {ON_CALL} --clear-groups");
    let mut terminal = sandbox.terminal(&format!("exec {as_on_call} sudo -n {YREAP} --readonly"), 80, 24);
    terminal.expect("1 orphan");
    terminal.press("X", "sends no signal");
    terminal.send("q");
    assert!(terminal.exit_code() == 0 && is_alive(orphan.jvm) && !fs::exists("/run/lab/written").unwrap());
}
