//! yreap against a real ResourceManager and NodeManager. `HADOOP_VERSION` chooses the version.

mod incident;
mod leaks;
mod look_alikes;
mod record;
mod watcher;

fn main() {
    lab::suite::run(
        env!("CARGO_BIN_EXE_yreap"),
        2,
        &[incident::CASES, leaks::CASES, look_alikes::CASES, watcher::CASES],
    );
}
