//! The manual names every term of the report, and has the same sentence for each rule as `explain` prints.

use strum::VariantArray;
use yreap::assessment::{Doubt, Reason, Sign, Status};

const VERDICTS: &str = include_str!("../../docs/verdicts.md");

#[track_caller]
fn assert_row(name: impl std::fmt::Display, words: &str) {
    let has_both = |row: &str| row.starts_with('|') && row.contains(&format!("`{name}`")) && row.contains(words);
    assert!(VERDICTS.lines().any(has_both), "docs/verdicts.md has no row for {name}: {words}");
}

#[test]
fn every_sign_and_veto_has_its_sentence() {
    Sign::VARIANTS.iter().for_each(|sign| assert_row(sign, sign.words()));
    Doubt::VARIANTS.iter().for_each(|doubt| assert_row(doubt, doubt.words()));
}

#[test]
fn every_status_and_reason_has_a_row() {
    Status::VARIANTS.iter().for_each(|status| assert_row(status, ""));
    Reason::VARIANTS.iter().for_each(|reason| assert_row(reason, ""));
}
