//! The fuzzer's checks, on seeded input and on what it has found.

#[path = "../fuzz/checks.rs"]
mod checks;

use proptest::prelude::*;

#[test]
fn seeded_text_breaks_no_parser() {
    let words = include_str!("../fuzz/words.dict")
        .lines()
        .map(|word| word.trim_matches('"').replace(r"\x00", "\0").replace(r"\x0a", "\n").replace(r"\x22", "\""));
    let piece = prop_oneof![proptest::sample::select(words.collect::<Vec<_>>()), "[ -~\0\n]{0,3}", "\\PC"];
    let outcome = crate::seeded(5_000).run(&proptest::collection::vec(piece, 0..8), |pieces| {
        checks::all(&pieces.concat());
        Ok(())
    });
    outcome.unwrap();
}

#[test]
fn a_random_word_is_shown_from_no_position_and_in_no_form() {
    let lines = [
        "java -Xmx1g -cp /a.jar -Djava.io.tmpdir=/tmp a.b.Main --class a.Job --cores 2",
        "java -jar app.jar --hostname a.example --properties-file a.conf",
        "java org.apache.hadoop.mapred.YarnChild 10.0.0.1 4000 attempt_7_0002_m_000000_0 2",
        "timeout 5 env -i python3 -u -m pyspark.daemon",
        "bash -c sleep",
        "sh run.sh ; echo | tee 2> /dev/null",
        "perl -e code",
        "container-executor nobody etl 1 application_7_0002",
        "unknown --port 80",
    ];
    let words = ["[a-z]{12}", "[A-Z][a-z]{11}", "[a-zA-Z0-9]{12,40}", "[a-f][0-9a-f]{31}"];
    let outcome = crate::seeded(2).run(&words, |words| {
        for (line, form) in lines.iter().flat_map(|line| checks::FORMS.map(|form| (line, form))) {
            words.iter().for_each(|word| checks::masking(&line.replace(' ', "\0"), form, word));
        }
        Ok(())
    });
    outcome.unwrap();
}
