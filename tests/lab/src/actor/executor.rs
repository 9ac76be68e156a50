//! A stand-in `container-executor`. It has the real one's arguments, accounts and files, and waits as that does.
//!
//! For Docker and runC, the file that its last argument names holds the shell commands that `crate::images` wrote.

use std::fs::{self, File};
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Command, ExitStatus, exit};
use std::thread::sleep;
use std::time::Duration;

use serde_json::Value;

use crate::sandbox::{Account, PATH};

pub fn run() -> ! {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let arguments: Vec<&str> = arguments.iter().map(String::as_str).collect();
    exit(match arguments[..] {
        ["--run-runc-container", file] => runc(&orders(file)),
        [run_as, _, "1", _, _, work_dir, script, tokens, "--http", pid_file, .., cgroups] => {
            let _held_open = [script, tokens].map(|path| File::open(path).unwrap());
            plain(Account::named(run_as), work_dir, pid_file, cgroups.strip_prefix("cgroups=").unwrap())
        }
        [_, _, "4", _, _, work_dir, _, _, "--http", pid_file, .., file] => docker(&orders(file), work_dir, pid_file),
        _ => panic!("no such command: {arguments:?}"),
    })
}

fn orders(file: &str) -> Value {
    serde_json::from_slice(&fs::read(file).unwrap()).unwrap()
}

fn shell(script: &Value) -> Command {
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", script.as_str().unwrap()]).env("PATH", PATH);
    shell
}

fn code(status: ExitStatus) -> i32 {
    status.code().unwrap_or_else(|| 128 + status.signal().unwrap())
}

/// With no newline, and for the NodeManager alone. It fails once the NodeManager has deleted the folder.
fn record(path: &str, number: i32) -> std::io::Result<()> {
    let (temporary, folder) = (format!("{path}.tmp"), Path::new(path).parent().unwrap().metadata()?);
    fs::write(&temporary, number.to_string())?;
    fs::set_permissions(&temporary, fs::Permissions::from_mode(0o700))?;
    chown(&temporary, Some(folder.uid()), Some(folder.uid()))?;
    fs::rename(temporary, path)
}

fn record_exit(pid_file: &str, code: i32) -> i32 {
    let _ = record(&format!("{pid_file}.exitcode"), code);
    code
}

fn plain(run_as: Account, work_dir: &str, pid_file: &str, cgroup: &str) -> i32 {
    let (uid, own_pid_file, cgroup) = (run_as.uid, pid_file.to_owned(), cgroup.to_owned());
    let mut session = Command::new("/bin/bash");
    session.arg(format!("{work_dir}/launch_container.sh")).current_dir(work_dir).env("PATH", PATH);
    // SAFETY: this process has one thread, so its fork can do anything. The rest are plain system calls.
    unsafe {
        session.pre_exec(move || {
            record(&own_pid_file, rustix::process::setsid()?.as_raw_nonzero().get())?;
            if cgroup != "none" {
                fs::write(&cgroup, "0")?;
            }
            libc::umask(0o027);
            assert_eq!([libc::setgroups(0, std::ptr::null()), libc::setgid(uid), libc::setuid(uid)], [0; 3]);
            Ok(())
        });
        let mut session = session.spawn().unwrap();
        assert_eq!([libc::setegid(uid), libc::seteuid(uid)], [0; 2]);
        let status = session.wait().unwrap();
        assert_eq!(libc::seteuid(0), 0);
        record_exit(pid_file, code(status))
    }
}

#[expect(clippy::zombie_processes, reason = "the real one never waits for an attached client either")]
fn docker(orders: &Value, work_dir: &str, pid_file: &str) -> i32 {
    std::env::set_current_dir(work_dir).unwrap();
    let mut client = shell(&orders["run"]).spawn().unwrap();
    if orders["attached"] == false {
        assert!(client.wait().unwrap().success());
    }
    let inspect = |what| String::from_utf8(shell(&orders[what]).output().ok()?.stdout).ok()?.trim().parse::<i32>().ok();
    let pid = crate::process::wait_for("the payload to start", || inspect("pid").filter(|&pid| pid > 0));
    record(pid_file, pid).unwrap();
    while Path::new(&format!("/proc/{pid}")).exists() {
        sleep(Duration::from_secs(1));
    }
    // It takes 0 to mean that Docker does not know yet, so a container that succeeds keeps it for 30 seconds.
    for _ in 0..10 {
        match inspect("exit_code") {
            Some(0) | None => sleep(Duration::from_secs(3)),
            Some(code) => return record_exit(pid_file, code),
        }
    }
    record_exit(pid_file, 0)
}

fn runc(orders: &Value) -> i32 {
    std::env::set_current_dir(orders["work_dir"].as_str().unwrap()).unwrap();
    assert!(shell(&orders["mount"]).status().unwrap().success());
    let code = record_exit(orders["pid_file"].as_str().unwrap(), code(shell(&orders["run"]).status().unwrap()));
    // A fork with the same arguments unmounts, and nothing waits for it.
    if super::fork() == 0 {
        let root = Path::new(orders["root"].as_str().unwrap());
        for _ in 0..300 {
            if rustix::mount::unmount(root, rustix::mount::UnmountFlags::empty()).is_ok() {
                fs::remove_dir_all(root.parent().unwrap()).unwrap();
                break;
            }
            sleep(Duration::from_millis(100));
        }
    }
    code
}
