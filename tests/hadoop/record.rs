//! Checking verdicts on a real worker and, with `RECORD_FIXTURES=1`, keeping it in `fixtures/recorded`.

use std::time::Duration;

use lab::Pid;
use lab::hadoop::Cluster;
use lab::yreap::{Report, pids};
use serde_json::{Value, json};
use yreap::scan::{LivenessChecks, Options, Scanner};

/// `expected` has one process and the verdict of every entry that the report should have.
#[track_caller]
pub fn check(cluster: &Cluster, name: &str, expected: &[(Pid, &str)]) -> Report {
    let report = cluster.sandbox.report();
    let found: Vec<(Pid, String)> = expected.iter().map(|&(pid, _)| (pid, report.verdict(pid))).collect();
    assert_eq!(found.iter().map(|(pid, verdict)| (*pid, verdict.as_str())).collect::<Vec<_>>(), expected);
    assert_eq!((report.containers().len(), report.gaps()), (expected.len(), vec![]));

    if std::env::var_os("RECORD_FIXTURES").is_some() {
        let mut scanner = Scanner::new(Options {
            conf_dir: None,
            timeout: Duration::from_secs(10),
            checks: LivenessChecks::None,
            local_only: false,
            record: None,
        })
        .unwrap();
        scanner.scan_and_recheck().unwrap();
        let expect = expected.iter().map(|&(pid, verdict)| {
            let entry = report.of(pid);
            json!({"verdict": verdict, "pids": pids(entry), "framework": entry["framework"]})
        });
        let fixture = json!({
            "about": format!("Recorded from Apache Hadoop {} with DefaultContainerExecutor.", cluster.version),
            "expect": expect.collect::<Vec<_>>(),
            "facts": scanner.read_everything(),
        });
        let path = format!("{}/fixtures/recorded/{name}-{}.json", env!("CARGO_MANIFEST_DIR"), cluster.version);
        std::fs::write(path, compact(&fixture, 0) + "\n").unwrap();
    }
    report
}

/// One line for each process or disk.
fn compact(value: &Value, depth: usize) -> String {
    let indent = "  ".repeat(depth);
    let block = |open, items: Vec<String>, close| {
        format!("{open}\n{indent}  {}\n{indent}{close}", items.join(&format!(",\n{indent}  ")))
    };
    match value {
        Value::Object(fields) if depth < 2 => block(
            '{',
            fields.iter().map(|(key, value)| format!("{key:?}: {}", compact(value, depth + 1))).collect(),
            '}',
        ),
        Value::Array(items) if !items.is_empty() => block('[', items.iter().map(Value::to_string).collect(), ']'),
        _ => value.to_string(),
    }
}
