//! A stand-in `container-executor`: as root, it runs the script that `Job` left beside the pid file, and waits.

use std::path::Path;
use std::process::{Command, exit};

pub fn run() -> ! {
    let private_file = std::env::args().find(|argument| argument.contains("/nmPrivate/")).unwrap();
    let status = Command::new("sh").arg(Path::new(&private_file).with_file_name("start.sh")).status().unwrap();
    exit(status.code().unwrap_or(137))
}
