//! The practice node: yreap's UI on a staged worker, in namespaces where it can see and signal nothing else.
//!
//! Arguments go to yreap, so `-- explain PID` and `-- --report` work too.

use std::process::ExitCode;

use lab::{Account, Sandbox};

fn main() -> ExitCode {
    let Some(sandbox) = Sandbox::entered() else {
        eprintln!("Staging a practice worker. Where the system allows no user namespaces, run this as root.");
        return match Sandbox::command(None).args(std::env::args_os().skip(1)).status() {
            Ok(status) => ExitCode::from(status.code().unwrap_or(1) as u8),
            Err(error) => {
                eprintln!("The practice node needs unshare, from util-linux: {error}");
                ExitCode::FAILURE
            }
        };
    };
    // Without real root, the sandbox has only the one account.
    let _stage = lab::incident::stage(&sandbox, Account::ROOT);
    let _log = sandbox.system_log();
    yreap::run(std::env::args_os()).into()
}
