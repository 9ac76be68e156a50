//! Saved reports, through the binary. `fixtures/reports` keeps one of each schema version for good.

use std::path::Path;
use std::process::Command;

use lab::yreap::Run;
use serde_json::Value;

use crate::fixture;
use crate::frames::driver::full_report;

/// The fixture grows older every day, so its age is allowed unless a test says otherwise.
pub fn yreap(files: &[&Path], arguments: &str) -> Run {
    let arguments = if arguments.contains("--max-age") { arguments } else { &format!("{arguments} --max-age 3650d") };
    Run::of(Command::new(env!("CARGO_BIN_EXE_yreap")).args(arguments.split_whitespace()).arg("--from").args(files))
}

pub fn with_file(bytes: impl AsRef<[u8]>, arguments: &str) -> Run {
    let file = tempfile::Builder::new().suffix("-saved.json").tempfile().unwrap();
    std::fs::write(&file, bytes).unwrap();
    yreap(&[file.path()], arguments)
}

pub fn sample() -> String {
    std::fs::read_to_string(fixture("reports/v1.json")).unwrap()
}

pub fn edited(edit: impl FnOnce(&mut Value)) -> String {
    let mut report = serde_json::from_str(&sample()).unwrap();
    edit(&mut report);
    format!("{report}\n")
}

/// Whatever `new` has added.
fn holds_all_of(new: &Value, old: &Value) -> bool {
    match (new, old) {
        (Value::Object(new), Value::Object(old)) => {
            old.iter().all(|(key, old)| new.get(key).is_some_and(|new| holds_all_of(new, old)))
        }
        (Value::Array(new), Value::Array(old)) => {
            new.len() == old.len() && new.iter().zip(old).all(|(new, old)| holds_all_of(new, old))
        }
        _ => new == old,
    }
}

#[test]
fn a_version_1_report_opens_whole() {
    let reopened = yreap(&[&fixture("reports/v1.json")], "--report").exits(0).json();
    assert!(holds_all_of(&reopened, &serde_json::from_str(&sample()).unwrap()));
}

#[test]
fn every_rendering_of_a_saved_report() {
    for (name, arguments) in [
        ("text", ""),
        ("nagios", "--format nagios"),
        ("prometheus", "--format prometheus"),
        ("explain", "explain 11 15"),
    ] {
        insta::assert_snapshot!(name, yreap(&[&fixture("reports/v1.json")], arguments).stdout);
    }
}

#[test]
fn a_report_as_people_save_it_reads_like_a_clean_one() {
    let expected = with_file(sample(), "--report").exits(0).stdout;
    let pretty = serde_json::to_string_pretty(&serde_json::from_str::<Value>(&sample()).unwrap()).unwrap();
    let utf16: Vec<u8> = format!("\u{feff}{pretty}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for variant in
        [format!("\u{feff}{pretty}").into(), format!("\n\n{pretty}\n \n").replace('\n', "\r\n").into(), utf16]
    {
        assert_eq!(with_file(variant, "--report").exits(0).stdout, expected);
    }
}

#[test]
fn many_reports_are_one_view_with_the_worst_host_first() {
    let healthy = |host: &str, time: &str| {
        edited(|report| {
            (report["host"], report["generated_at"]) = (host.into(), time.into());
            report["containers"].as_array_mut().unwrap().retain(|container| container["status"] == "running");
            for count in ["orphaned", "lost", "orphaned_rss_bytes"] {
                report["summary"][count] = 0.into();
            }
        })
    };
    let cluster = [healthy("a\"|\\", "2027-01-01T00:00:00Z"), sample(), healthy("b", "2027-01-01T00:00:00Z")].concat();
    let hosts: Vec<Value> = with_file(&cluster, "--report")
        .stdout
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap()["host"].clone())
        .collect();
    assert_eq!(hosts, ["nm-0", "a\"|\\", "b"]);
    with_file(&cluster, "--format nagios").exits(2).says("3 hosts, see nm-0 | lost=1");
    with_file(&cluster, "--format prometheus")
        .says(r#"yreap_containers{host="a\"|\\",status="running"} 3"#)
        .says(r#"yreap_lost_orphans{host="nm-0"} 1"#);
}

#[test]
fn a_bad_file_is_named_with_its_cause() {
    for (contents, cause) in [
        (String::new(), "it is empty"),
        (sample()[..400].to_owned(), "cut short"),
        ("YREAP OK - 3 running".to_owned(), "no report, but: YREAP OK"),
        ("{\"a\": 1}".to_owned(), "other JSON"),
        ("[".repeat(100_000), "cut short"),
        (edited(|report| report["containers"][0]["id"] = "x; reboot".into()), "expected an id like"),
        ("{\"schema_version\": 2, \"containers\": {}}".to_owned(), "schema version 2"),
    ] {
        assert_eq!(with_file(&contents, "--report").exits(1).says("-saved.json:").says(cause).stdout, "");
    }
    yreap(&[Path::new("/nowhere.json")], "--format nagios").exits(3).says("UNKNOWN - /nowhere.json: No such file");
}

#[test]
fn a_doctored_report_stays_text_and_a_tree() {
    let doctored = edited(|report| {
        report["host"] = "\x1b[2J\nFORGED".into();
        report["containers"][0]["processes"] = Value::Array(Vec::new());
        let processes = &mut report["containers"][1]["processes"];
        processes[0]["ppid"] = processes[2]["pid"].clone();
    });
    for arguments in ["", "--format nagios", "explain application_1667473260420_0002 application_1667473260420_0003"] {
        let run = with_file(&doctored, arguments);
        assert!(run.stderr.is_empty() && !run.stdout.contains(['\x1b']) && !run.stdout.contains("\nFORGED"));
    }
    assert_eq!(with_file(&doctored, "").stdout.matches("java YarnChild").count(), 2);
}

#[test]
fn every_field_of_a_full_report_is_shown() {
    let full = serde_json::to_string(&full_report()).unwrap();
    insta::assert_snapshot!("full-text", with_file(&full, "").stdout);
    let others = "application_1667473260420_0001 appattempt_1667473260420_0005_000001 655";
    insta::assert_snapshot!("full-explain", with_file(&full, &format!("explain 9 {others}")).exits(0).stdout);

    let explained = with_file(&full, "explain --json 11 99").exits(1).json();
    let (found, missing) = (&explained["targets"][0], &explained["targets"][1]);
    let report: Value = serde_json::from_str(&full).unwrap();
    assert_eq!(found["hosts"][0]["containers"], serde_json::json!([report["containers"][0]]));
    assert_eq!([&explained["complete"], &found["found"], &missing["found"]], [true, true, false]);
}

#[test]
fn each_kind_of_sender_is_one_sentence() {
    for (sender, sentence) in [
        (r#""source": "yarn""#, "YARN sent TERM to its wrapper at 2027-01-01 23:00:00 UTC."),
        (r#""source": "oom_killer""#, "The kernel ran out of memory and killed its wrapper at"),
        (r#""source": "other""#, "An unknown process sent TERM to its wrapper at"),
        (r#""source": "other", "uid": 7, "command": "reaper""#, "A process of uid 7 sent TERM to its wrapper at"),
        (r#""source": "other", "user": "etl", "login_user": "etl""#, "User etl sent TERM"),
    ] {
        let signal = format!(r#"{{"signal": "TERM", "at": "2027-01-01T23:00:00Z", "target": "wrapper", {sender}}}"#);
        with_file(edited(|report| report["containers"][0]["killed_by"] = serde_json::from_str(&signal).unwrap()), "")
            .says(sentence);
    }
}

#[test]
fn an_incomplete_report_does_not_deny_what_it_may_have_missed() {
    let blind = edited(|report| {
        report["coverage"]["complete"] = false.into();
        report["coverage"]["gaps"] = serde_json::json!([{"code": "timeout", "text": "the scan did not finish"}]);
    });
    let run = with_file(&blind, "explain application_1_0001").exits(1).says("The scan of nm-0 was incomplete");
    assert!(!run.says("the scan did not finish").stdout.contains("is not part of"));
    assert_eq!(with_file(&blind, "explain --json application_1_0001").json()["complete"], false);
}

#[test]
fn an_application_on_several_hosts_starts_with_the_list_of_them() {
    let calm = edited(|report| {
        report["host"] = "calm".into();
        report["containers"][0]["status"] = "running".into();
    });
    let run = with_file(sample() + &calm, "explain job_1667473260420_0002").exits(0).says("On nm-0 at");
    assert!(
        run.stdout.starts_with("application_1667473260420_0002 is in 2 reports:") && !run.stdout.contains("On calm")
    );
    run.says("  calm at 2027-01-02T09:31:56Z: 1 running");
}
