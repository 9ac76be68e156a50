//! `yreap watch`.

use std::sync::Arc;

use signal_hook::consts::{SIGINT, SIGTERM};

use super::{Outcome, console};
use crate::cli::{Cli, WatchArgs};
use crate::exit::Exit;
use crate::record::watch::{self, Settings};
use crate::scan::LivenessChecks;

pub fn run(cli: &Cli, arguments: &WatchArgs) -> Outcome {
    if !rustix::process::geteuid().is_root() {
        return Err("watch needs root".into());
    }
    let stop = Arc::default();
    for signal in [SIGINT, SIGTERM] {
        signal_hook::flag::register(signal, Arc::clone(&stop))?;
    }
    let settings = Settings {
        folder: cli.state_dir(),
        interval: arguments.interval,
        scan: cli.scan_options(LivenessChecks::None),
        log: |line| console::complain(&line),
    };
    watch::run(settings, &stop)?;
    Ok(Exit::Success)
}
