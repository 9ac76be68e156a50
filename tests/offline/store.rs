//! The sample of store version 1, which never changes, and which every later yreap opens whole.

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use yreap::assessment::history::{EndedBy, History};
use yreap::facts::recorded::Lineage;
use yreap::record::ledger::Ledger;
use yreap::record::store::Snapshot;
use yreap::record::store::history::{self as stored, Event};
use yreap::render::history::{self, Grouping};

fn sample(name: &str) -> String {
    std::fs::read_to_string(format!("{}/fixtures/store/v1/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

/// Fields may have been added since.
fn is_within(old: &Value, new: &Value) -> bool {
    match (old, new) {
        (Value::Object(old), Value::Object(new)) => {
            old.iter().all(|(name, value)| new.get(name).is_some_and(|kept| is_within(value, kept)))
        }
        (Value::Array(old), Value::Array(new)) => {
            old.len() == new.len() && old.iter().zip(new).all(|(old, new)| is_within(old, new))
        }
        _ => old == new,
    }
}

#[track_caller]
fn assert_opens_whole<T: Serialize + DeserializeOwned>(old: &Value) {
    let new = serde_json::to_value(serde_json::from_value::<T>(old.clone()).unwrap()).unwrap();
    assert!(is_within(old, &new), "{old}\nbecame\n{new}");
}

fn sample_history() -> History {
    stored::parse(sample("history.jsonl").as_bytes())
}

#[test]
fn version_1_opens_whole() {
    let json = |text: &str| serde_json::from_str::<Value>(text).unwrap();
    assert_opens_whole::<Snapshot<Lineage>>(&json(&sample("lineage.json")));
    assert_opens_whole::<Snapshot<Ledger>>(&json(&sample("ledger.json")));
    sample("history.jsonl").lines().for_each(|line| assert_opens_whole::<Event>(&json(line)["event"]));

    let history = sample_history();
    let endings: Vec<_> = history.leaks.iter().map(|leak| leak.ended.as_ref().map(|it| it.how)).collect();
    let ended = [EndedBy::Reboot, EndedBy::Unknown, EndedBy::Itself, EndedBy::Signal, EndedBy::Yreap].map(Some);
    assert_eq!(endings, [&ended[..], &[None]].concat());
    assert_eq!((history.kills.len(), history.refusals.len(), history.skipped_lines), (2, 1, 0));
}

#[test]
fn bad_lines_cost_only_themselves() {
    let (text, whole) = (sample("history.jsonl"), sample_history());
    let later = text.lines().next().unwrap().replace(r#""version":1"#, r#""version":2"#);
    let spoilt = [b"\0\xff\n", later.as_bytes(), b"\n\n", text.replace('\n', "\r\n").as_bytes(), b"{\"ver"].concat();
    assert_eq!(stored::parse(&spoilt), History { skipped_lines: 3, ..whole });
}

#[test]
fn the_history_in_words() {
    let past = sample_history();
    let groups = [Grouping::Application, Grouping::Name, Grouping::User, Grouping::Reason]
        .map(|by| history::group_table(&history::groups(&past.leaks, by), by));
    let explain = |target: &str| history::explain_gone(past.clone(), target.parse().unwrap());
    assert_eq!(explain("application_1667473260420_0099"), None);
    let list = history::leak_table(&past.leaks) + &history::footer(&past, false);
    let explained = explain("application_1667473260420_0005").unwrap();
    insta::assert_snapshot!("history", [list, groups.join("\n"), explained].join("\n"));
}
