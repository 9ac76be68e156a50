//! Each file in `fixtures/recorded` and `fixtures/written` holds a worker's facts and the verdicts they must get.

use std::path::Path;
use std::time::Duration;

use lab::yreap::{pids, verdict};
use serde::Deserialize;
use yreap::assessment::Report;
use yreap::facts::Facts;
use yreap::model::process_tree::ProcessTree;
use yreap::model::{self, SuspectTimer, node_managers};

use crate::fixture;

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

/// As a scan does it: undated suspects are looked at again, and here nothing has changed.
pub fn assess(mut facts: Facts) -> Report {
    let mut timer = SuspectTimer::default();
    let report = model::assess(&facts, &mut timer);
    let Some(due) = timer.second_look_due() else { return report };
    assert_eq!(due, facts.now + Duration::from_secs(2));
    facts.now = due;
    let report = model::assess(&facts, &mut timer);
    assert_eq!(timer.second_look_due(), None, "a look that was due left something undecided");
    report
}

#[test]
fn every_scenario_gets_its_verdicts() {
    for folder in ["recorded", "written"] {
        let paths: Vec<_> = fixture(folder).read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
        assert!(!paths.is_empty());
        for path in paths {
            let Scenario { about, mut expect, facts } = load(&path);
            let found = node_managers::find(&facts, &ProcessTree::new(&facts.processes));
            let listed: Vec<_> = facts.node_managers.iter().filter_map(|manager| facts.index_of(manager.pid)).collect();
            assert_eq!(found, listed, "{path:?}: {about}");
            let report = lab::yreap::Report(serde_json::to_value(assess(facts)).unwrap());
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
