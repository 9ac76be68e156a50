//! The invariants that the offline suite checks on generated hosts, checked on the sandbox as it is now.

use std::time::Duration;

use lab::Sandbox;
use yreap::scan::{LivenessChecks, Options, Scanner};

pub fn check(_: &Sandbox) {
    let options = Options {
        conf_dir: None,
        timeout: Duration::from_secs(20),
        checks: LivenessChecks::None,
        local_only: false,
        record: None,
    };
    let mut scanner = Scanner::new(options).unwrap();
    scanner.scan_fresh().unwrap();
    crate::invariants::check_all(&scanner.read_everything());
}
