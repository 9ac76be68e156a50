//! What takes too long for CI, or needs more programs. `tests/run slow` fetches them and builds the packages first.

mod ansible;
mod chaos;
mod frameworks;
mod ghost;
mod high_availability;
#[path = "../staged/image_cases.rs"]
mod image_cases;
#[path = "../invariants/mod.rs"]
mod invariants;
#[path = "../staged/invariants_here.rs"]
mod invariants_here;
mod monitoring;
mod packages;
#[path = "../hadoop/record.rs"]
mod record;
mod relaunch;
mod runtimes;
mod systemd;

use std::path::{Path, PathBuf};

fn main() {
    lab::suite::run(
        env!("CARGO_BIN_EXE_yreap"),
        2,
        &[
            chaos::CASES,
            monitoring::CASES,
            high_availability::CASES,
            frameworks::CASES,
            relaunch::CASES,
            packages::CASES,
            ansible::CASES,
            systemd::CASES,
            runtimes::CASES,
            ghost::CASES,
        ],
    );
}

fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// The file in `target/packages` whose name ends so.
fn built(ending: &str) -> String {
    built_in("packages", ending)
}

fn built_in(folder: &str, ending: &str) -> String {
    let files = in_repository("target").join(folder).read_dir().expect("run packaging/build.sh first");
    files.map(|file| file.unwrap().path().display().to_string()).find(|path| path.ends_with(ending)).unwrap()
}

/// Shell text that sends every later write to the system's folders into memory, so that a package can be installed.
const OVERLAY: &str = "for d in usr var; do o=$(mktemp -d -p /run/lab); mkdir $o/upper $o/work; \
                       mount -t overlay none -o lowerdir=/$d,upperdir=$o/upper,workdir=$o/work /$d || exit; done";
