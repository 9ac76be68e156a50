//! Each file in `fixtures/recorded` and `fixtures/written` holds a worker's facts and the verdicts they must get.

use std::path::Path;

use lab::yreap::{pids, verdict};
use serde::Deserialize;
use yreap::facts::Facts;

use crate::{fixture, invariants};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Scenario {
    about: String,
    expect: Vec<Expected>,
    facts: Facts,
}

#[derive(Debug, Deserialize, PartialEq, Eq, PartialOrd, Ord)]
#[serde(deny_unknown_fields)]
struct Expected {
    pids: Vec<i32>,
    verdict: String,
    framework: Option<String>,
}

fn load(path: &Path) -> Scenario {
    serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap_or_else(|error| panic!("{path:?}: {error}"))
}

#[test]
fn every_scenario_gets_its_verdicts() {
    for folder in ["recorded", "written"] {
        let paths: Vec<_> = fixture(folder).read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
        assert!(!paths.is_empty());
        for path in paths {
            let Scenario { about, mut expect, facts } = load(&path);
            println!("{path:?}");
            let report = lab::yreap::Report(serde_json::to_value(invariants::check_all(&facts)).unwrap());
            let found = report.containers().iter().map(|entry| Expected {
                pids: pids(entry),
                verdict: verdict(entry),
                framework: entry["framework"].as_str().map(str::to_owned),
            });
            let mut found: Vec<_> = found.collect();
            found.sort();
            expect.sort();
            assert_eq!(found, expect, "{path:?}: {about}");
        }
    }
}
