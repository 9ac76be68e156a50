//! The fuzzer's checks, on seeded input and on what it has found.

#[path = "../fuzz/checks.rs"]
mod checks;

use proptest::prelude::*;

#[test]
fn seeded_text_breaks_no_parser() {
    let words = include_str!("../fuzz/words.dict").lines().map(|word| word.trim_matches('"').replace(r"\x00", "\0"));
    let piece = prop_oneof![proptest::sample::select(words.collect::<Vec<_>>()), "[ -~\0\n]{0,3}", "\\PC"];
    let outcome = crate::seeded(5_000).run(&proptest::collection::vec(piece, 0..8), |pieces| {
        checks::all(&pieces.concat());
        Ok(())
    });
    outcome.unwrap();
}
