//! Many saved reports as one result: their age, workers that share a name, later versions and `--problems`.

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use yreap::assessment::Report;

use crate::frames::driver::full_report;
use crate::saved::{edited, sample, with_file};

/// The sample without its orphan, with its fields in the order that yreap gives them.
pub fn calm(host: &str) -> String {
    let edited = edited(|report| {
        report["host"] = host.into();
        report["containers"].as_array_mut().unwrap().remove(0);
        for count in ["orphaned", "lost", "orphaned_rss_bytes"] {
            report["summary"][count] = 0.into();
        }
    });
    serde_json::to_string(&serde_json::from_str::<Report>(&edited).unwrap()).unwrap() + "\n"
}

fn with(report: &str, fields: Value) -> String {
    let mut report: Value = serde_json::from_str(report).unwrap();
    report.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    format!("{report}\n")
}

fn minutes_ago(minutes: i64) -> Timestamp {
    Timestamp::now() - SignedDuration::from_mins(minutes)
}

#[test]
fn a_stale_report_is_never_ok_and_its_age_is_said() {
    let aged = |report: &str, minutes| with(report, json!({"generated_at": minutes_ago(minutes)}));
    with_file(aged(&calm("a"), 10), "--format nagios --max-age 15m").exits(0);
    with_file(aged(&sample(), 200), "--format nagios --max-age 15m").exits(2);
    for (minutes, said) in [(200, "report 3h old"), (-200, "report dated 3h in the future")] {
        let one = aged(&calm("a"), minutes);
        for file in [one.clone(), one + &aged(&calm("b"), 0)] {
            let run = |arguments| with_file(&file, &format!("{arguments} --max-age 15m"));
            run("--format nagios").exits(3).says(said);
            for arguments in ["", "--report", "--problems", "explain 15"] {
                run(arguments).exits(0).says(said);
            }
            let metrics = run("--format prometheus").stdout;
            assert!(metrics.contains("coverage_complete 0") || metrics.contains("coverage_complete{host=\"a\"} 0"));
        }
    }
}

#[test]
fn only_the_same_worker_replaces_a_report_with_a_leak() {
    let leak = |id: Option<&str>| with(&sample(), json!({"host_id": id, "generated_at": minutes_ago(2)}));
    let clean = |id: Option<&str>, age| with(&calm("nm-0"), json!({"host_id": id, "generated_at": minutes_ago(age)}));
    for (file, code, words) in [
        (leak(Some("x")) + &clean(Some("x"), 1), 0, "NodeManager 4"),
        (leak(Some("x")) + &clean(Some("y"), 1), 2, "2 hosts"),
        (leak(Some("x")) + &clean(Some("x"), -60), 2, "2 hosts"),
        (leak(None) + &clean(Some("x"), 1), 2, "2 hosts"),
        (leak(None) + &clean(None, 1), 2, "2 hosts"),
        (format!("w1: {}w2: {}", leak(None), clean(None, 1)), 2, "see nm-0 (w1)"),
        (format!("w1: {}w1: {}", leak(None), clean(None, 1)), 0, "NodeManager 4"),
        (format!("w1: {}w1: no newlinew2: {}", leak(None), clean(None, 1)), 2, "2 hosts"),
        (clean(None, 2) + &clean(None, 1), 0, "NodeManager 4"),
        (leak(None).repeat(2), 2, "lost=1;"),
    ] {
        with_file(&file, "--format nagios").exits(code).says(words);
    }
    let namesakes = format!("w1: {}w2: {}", leak(Some("x")), clean(Some("y"), 1));
    with_file(namesakes, "--format prometheus").says("orphans{host=\"nm-0 (w1)\"} 1").says("{host=\"nm-0 (w2)\"} 0");
}

#[test]
fn names_and_fields_from_a_later_yreap_are_kept() {
    let mut later = serde_json::to_value(full_report()).unwrap();
    later["coverage"]["gaps"] = json!([{"code": "", "text": "something new"}]);
    let of_container = "status reason yarn_control runtime evidence/0/code killed_by/source killed_by/target \
        processes/0/role processes/0/match processes/0/doubt";
    let others = ["/node_managers/0/state", "/coverage/gaps/0/code", "/leftovers/0/kind"].map(str::to_owned);
    for pointer in of_container.split(' ').map(|name| format!("/containers/0/{name}")).chain(others) {
        *later.pointer_mut(&pointer).unwrap() = "brand_new".into();
    }
    later["containers"][0]["processes"][0]["energy"] = json!({"joules": 3});
    assert_eq!(with_file(later.to_string(), "--report").exits(0).json(), later);
    with_file(later.to_string(), "explain 11").exits(0).says("(brand_new)");

    later["note"] = json!([{"a\u{202e}": "\u{9b}2J"}]);
    assert!(with_file(later.to_string(), "--report").exits(0).stdout.is_ascii());

    let paused = calm("a").replace(r#""status":"running""#, r#""status":"paused""#);
    with_file(&paused, "--format nagios").exits(3);
    with_file(&paused, "--problems").says("UNKNOWN   a: 3 paused");
}

#[test]
fn problems_are_a_line_for_each_host_and_then_the_applications_on_several() {
    assert_eq!(with_file(calm("a") + &calm("b"), "--problems").exits(0).stdout, "");
    let full = serde_json::to_string(&full_report()).unwrap();
    let blind = json!({"complete": false, "processes": 1, "gaps": [{"code": "timeout", "text": "it timed out"}]});
    let cluster = [
        calm("fine"),
        calm("frozen").replace(r#""state":"running""#, r#""state":"stopped""#),
        with(&calm("blind"), json!({"coverage": blind})),
        with(&calm("haunted"), json!({"ghosts": full_report().ghosts})),
        with(&sample(), json!({"host": "nm-1"})),
        full,
    ];
    insta::assert_snapshot!("problems", with_file(cluster.concat(), "--report --problems").exits(0).stdout);
    with_file(sample(), "--problems --format json").exits(3);
}

#[test]
fn the_problems_of_one_host_are_a_line_each() {
    let problems = |report: &str| yreap::render::problems::of_host(&serde_json::from_str(report).unwrap());
    assert_eq!(problems(&calm("a")), "");
    let mut report = serde_json::to_value(full_report()).unwrap();
    report["node_managers"][0]["state"] = "not_answering".into();
    report["coverage"]["gaps"] = json!([{"code": "timeout", "text": "it timed out"}]);
    insta::assert_snapshot!("host-problems", problems(&report.to_string()));
}
