//! yreap against a real ResourceManager and NodeManager. `HADOOP_VERSION` chooses the version.

mod direct;
mod eight_leaks;
mod incident;
mod leaks;
mod look_alikes;
mod own_word;
mod owners;
mod record;
mod restart;
mod secured;
mod watcher;

fn main() {
    // Tests that use the library log in as the command does, through a copy of the running program.
    if yreap::collect::kerberos::run_if_helper() {
        return;
    }
    lab::suite::run(
        env!("CARGO_BIN_EXE_yreap"),
        2,
        &[
            incident::CASES,
            leaks::CASES,
            look_alikes::CASES,
            own_word::CASES,
            owners::CASES,
            restart::CASES,
            secured::CASES,
            watcher::CASES,
        ],
    );
}
