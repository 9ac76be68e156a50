//! Files of reports as pdsh, ssh, Ansible and jq leave them.

use std::fs::{self, File};
use std::process::Command;

use lab::yreap::Run;
use serde_json::Value;

use crate::fleet::calm;
use crate::frames::driver::{frame, open_saved};
use crate::saved::{sample, with_file, yreap};

const BANNER: &str = "*** Authorized use only {ACME} ***\nWARNING: all activity is logged\n\
    Warning: Permanently added 'a' (ED25519) to the list of known hosts.\n\
    sudo: unable to resolve host a: Name or service not known\n[INFO] Last login: Sat\n";

fn pretty(json: &str) -> String {
    serde_json::to_string_pretty(&serde_json::from_str::<Value>(json).unwrap()).unwrap() + "\n"
}

fn prefixed(host: &str, text: &str) -> String {
    text.lines().map(|line| format!("{host}: {line}\n")).collect()
}

#[test]
fn every_form_gives_the_result_of_a_clean_file() {
    let (a, b) = (calm("a"), calm("b"));
    let expected = with_file(format!("{a}{b}"), "--report").exits(0).stdout;
    let (lines_a, lines_b) = (prefixed("a", &pretty(&a)), prefixed("b", &pretty(&b)));
    let ansible = format!(
        "[WARNING]: Platform linux is using the discovered Python\nOrigin: <adhoc 'shell' task>\n\
         a | CHANGED | rc=0 | (stdout) Welcome\\n{} (stderr) sudo: unable to resolve host a\n\
         \x1b[0;33mb | SUCCESS | rc=0 | (stdout) {}\x1b[0m\n",
        a.trim(),
        b.trim()
    );
    for form in [
        prefixed("a", &format!("{BANNER}{a}")) + "sudo: unable to resolve host admin\n" + &prefixed("b.example", &b),
        lines_a.lines().zip(lines_b.lines()).map(|(a, b)| format!("{a}\n{b}\n")).collect(),
        format!("{BANNER}{a}Connection to a closed.\r\n{BANNER}{}", pretty(&b)),
        ansible,
        format!("a | CHANGED | rc=0 >>\n{a}b | CHANGED | rc=0 >>\n{b}"),
        pretty(&format!("[{a},{b}]")),
        format!("[{},{}]", a.trim(), b.trim()),
        format!("[{}, {}]", pretty(&a).trim(), pretty(&b).trim()),
        format!("{}{}", a.trim(), b.trim()),
        format!("\u{feff}{a}\u{feff}{b}"),
    ] {
        let run = with_file(&form, "--report");
        assert!(run.stdout == expected && run.stderr.is_empty(), "{}\n{form}", run.stderr);
        with_file(&form, "--format nagios").exits(0).says("2 hosts");
    }
}

#[test]
fn a_folder_and_standard_input_are_read() {
    let folder = tempfile::tempdir().unwrap();
    yreap(&[folder.path()], "--report").exits(1).says("it is empty");
    fs::create_dir(folder.path().join("rack")).unwrap();
    for (name, contents) in [("a.json", calm("a")), ("rack/b", calm("b")), (".a.json.swp", "junk".to_owned())] {
        fs::write(folder.path().join(name), contents).unwrap();
    }
    yreap(&[folder.path()], "--format nagios").exits(0).says("2 hosts");
    let input = File::open(folder.path().join("a.json")).unwrap();
    let output = Command::new(env!("CARGO_BIN_EXE_yreap")).args(["--report", "--from", "-"]).stdin(input).output();
    assert_eq!(serde_json::from_slice::<Value>(&output.unwrap().stdout).unwrap()["host"], "a");

    fs::write(folder.path().join("dead.json"), "").unwrap();
    fs::write(folder.path().join("old.json.gz"), b"\x1f\x8b\x08\0\0\0").unwrap();
    let run: Run = yreap(&[folder.path()], "--problems").exits(1).says("dead.json: it is empty");
    run.says("old.json.gz: it is compressed; unpack it first, or pipe it in: zcat FILE");
}

#[test]
fn what_may_have_been_a_report_is_named_once_and_is_never_ok() {
    let (a, b, leak) = (calm("a"), calm("b"), sample());
    let half = |text: &str| text.lines().take(40).map(|line| format!("{line}\n")).collect::<String>();
    let around = |bad: &str| format!("{a}{bad}{b}");
    let among_named = |bad: &str| prefixed("a", &a) + bad + &prefixed("b", &b);
    let list = pretty(&format!("[{a},{b}]"));
    for (file, named) in [
        (around(&format!("{}\n", &leak[..400])), ":2: the report is cut short"),
        (around(&leak[..400]), ":2: the report is cut short"),
        (around(&leak[..20]), ":2: the report is cut short"),
        (around(&leak[400..]), ":2: it is a piece of a report"),
        (pretty(&a) + &half(&pretty(&leak)) + &pretty(&b), "the report is cut short"),
        (list.trim_end_matches([']', '\n']).to_owned(), "the list of reports is cut short"),
        (around(&leak.replace("version\":1", "version\":2")), "schema version 2"),
        (
            around("ssh: connect to host c port 22: No route to host\npdsh@admin: c: ssh exited with exit code 255\n"),
            "c (",
        ),
        (around("ops@c: Permission denied (publickey).\n"), "Permission denied"),
        (around("sudo: yreap: command not found\n"), "command not found"),
        (around("c | UNREACHABLE!: Failed to connect to the host via ssh\n"), "c ("),
        (around("c | UNREACHABLE! => {\n    \"changed\": false,\n    \"unreachable\": true\n}\n"), "c ("),
        (around("c | FAILED | rc=2 | (stdout)  (stderr) no\nc | FAILED! => {\"changed\": true}\n"), "c ("),
        (around("c | CHANGED | rc=0 | (stdout) \n"), "c ("),
        (among_named("c: Welcome\npdsh@admin: c: ssh exited with exit code 1\n"), "ssh exited"),
        (among_named("c: This account is currently not available.\n"), "no report, but: This account"),
        (among_named(&format!("c: {}", &leak[..400])), "c ("),
        (among_named(&format!("c: {}", &leak[400..])), "c ("),
    ] {
        with_file(&file, "--format nagios").exits(3).says("2 hosts, 1 not read: ").says(named);
        for arguments in ["", "--report", "--problems", "--format prometheus", "explain 15", "explain --json 15"] {
            with_file(&file, arguments).exits(1).says(named);
        }
    }
    let file = around("ssh: Could not resolve hostname c: Name or service not known\n");
    with_file(&file, "--format prometheus").says("yreap_unread_reports 1");
    with_file(&file, "explain 99").says("it may have been missed");
    assert_eq!(with_file(&file, "explain --json 15").json()["complete"], false);
    with_file(file + &leak, "--format nagios").exits(2);
}

#[test]
fn the_ui_names_what_it_could_not_read() {
    let file = calm("a") + &calm("b") + "pdsh@admin: c: ssh exited with exit code 255\n";
    let mut reports = Vec::new();
    let unread = yreap::render::saved::read_stream("all".into(), file.as_bytes(), &mut |it| reports.push(it.report));
    let now = reports[0].generated_at;
    let drawn = frame(&mut open_saved(reports, unread, now), "", 80, 24);
    assert!(drawn.contains("Not read: c (all:3): no report") && !drawn.contains("every scan complete"), "{drawn}");
}
