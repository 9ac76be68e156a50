//! Tests that start no container and send no signal.

mod fleet;
mod frames;
mod gathered;
mod hosts;
#[path = "../invariants/mod.rs"]
mod invariants;
mod layers;
mod manual;
mod parsers;
mod properties;
mod saved;
mod scenarios;
mod store;

use std::path::PathBuf;

use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};

fn fixture(name: &str) -> PathBuf {
    [env!("CARGO_MANIFEST_DIR"), "fixtures", name].iter().collect()
}

/// The same cases on every run.
fn seeded(cases: u32) -> TestRunner {
    let config = Config { cases, failure_persistence: None, ..Config::default() };
    TestRunner::new_with_rng(config, TestRng::deterministic_rng(RngAlgorithm::ChaCha))
}
