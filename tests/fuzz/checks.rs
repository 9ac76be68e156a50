//! What each parser written here must do with any text. The fuzzer and the seeded tests share these.

use std::collections::HashMap;

use yreap::collect::config::Properties;
use yreap::collect::log;
use yreap::facts::{Command, Place, command, place};
use yreap::ids::{ContainerId, Target};
use yreap::render::saved;
use yreap::text::Text;

const SECRET: &str = "HUNTER2";

pub fn all(text: &str) {
    ids(text);
    command_line(text);
    variables(text);
    masking(text, FORMS[text.len() % FORMS.len()], SECRET);
    log_lines(text);
    saved_reports(text);
}

/// Whatever stands before or after a report, it is read. Whatever cuts one short, that is named.
fn saved_reports(text: &str) {
    const REPORT: &str = concat!(
        r#"{"schema_version":1,"host":"good","generated_at":"2024-07-01T12:00:00Z","#,
        r#""coverage":{"complete":true,"processes":1,"gaps":[]},"node_managers":[],"localizers":[],"#,
        r#""summary":{"containers":0,"running":0,"stopping":0,"orphaned":0,"unsupervised":0,"degraded":0,"#,
        r#""unknown":0,"lost":0,"orphaned_rss_bytes":0},"containers":[]}"#,
    );
    let read = |file: &str| {
        let mut reports = 0;
        let unread = saved::read_stream("file".into(), file.as_bytes(), &mut |_| reports += 1);
        assert!(reports + unread.len() > 0 && unread.iter().all(|it| !it.sentence().contains(char::is_control)));
        (reports, unread.len())
    };
    read(text);
    // A line that starts as a compressed file does ends the reading.
    let (reports, unread) = read(&format!("{REPORT}\n{text}\nw1: {REPORT}\n{REPORT}\n"));
    assert!(
        reports >= 3 || (unread > 0 && ["BZh", "PK\x03\x04", "\x04\"M\x18"].iter().any(|start| text.contains(start)))
    );
    let cut = &REPORT[..1 + text.len() % (REPORT.len() - 1)];
    assert!(read(&format!("{REPORT}\n{text}\n{cut}\n{REPORT}\n")).1 > 0);
}

fn ids(text: &str) {
    if let Ok(id) = text.parse::<ContainerId>() {
        assert_eq!(id.to_string().parse::<Target>().unwrap(), Target::Container(id));
    }
    if let Some((place, _)) = Place::of_work_path(text) {
        assert!(text.starts_with(&place.local_dir) && place::container_in(text).is_some());
    }
}

fn command_line(text: &str) {
    for program in ["", "java\0", "bash\0", "python3\0", "container-executor\0"] {
        let line = format!("{program}{text}");
        let label = Command::parse(&line.split('\0').collect::<Vec<_>>(), || None).label;
        assert!(!label.contains(char::is_control) && Text::from(&*label) == label && label.len() < 3000);
    }
}

fn variables(text: &str) {
    let mut properties = Properties::new(HashMap::new(), HashMap::from([("A".to_owned(), text.to_owned())]));
    for (key, value) in ["a", "b", "c"].into_iter().zip(text.split('\0')) {
        properties.offer(key, value, false);
    }
    let (given, expanded) = (text.split('\0').next().unwrap().trim(), properties.get("a").unwrap_or_default());
    assert!(if given.contains("${") { expanded.len() <= 21 * text.len() } else { expanded == given });
}

/// Whatever a job has the NodeManager log, a line that is kept is a whole line of it, and quotes nothing of the job's.
fn log_lines(text: &str) {
    const HEADER: &str = "2024-07-01 12:00:00,000 INFO org.apache.hadoop.yarn.server.nodemanager.ContainerImpl: ";
    const MESSAGE: &str = "Container container_1_2_3_4 transitioned from NEW to DONE";
    for log in [text.to_owned(), format!("{HEADER}{MESSAGE}{text}\n{HEADER}{text}\n{text}{HEADER}{MESSAGE}\n")] {
        for line in log::parse(log.as_bytes(), |_| true) {
            let (before, rest) = log.split_at(line.offset as usize);
            let (time, message) = line.text.split_at("2024-07-01 12:00:00,000".len());
            let whole = rest.split('\n').next().unwrap();
            assert!(
                (before.is_empty() || before.ends_with('\n')) && whole.starts_with(time) && whole.ends_with(message)
            );
            assert!(message.chars().all(|c| c.is_ascii_alphanumeric() || " _.:+-".contains(c)), "{message}");
        }
    }
}

/// The ways in which a secret, `{}`, is passed. A `|` separates arguments.
pub const FORMS: [&str; 26] = [
    "{}",
    "-{}",
    "--{}",
    "-p{}",
    "-a|{}",
    "user/{}",
    "user:{}",
    "{}=1",
    "KEY={}",
    "-D{}",
    "-D{}=true",
    "-Ddb.url={}",
    "-Djava.io.tmpdir={}",
    "-D|a.secret={}",
    "--password={}",
    "--password|/{}",
    "--arg|{}",
    "-XX:OnError={}",
    "-javaagent:/a.jar={}",
    "pool: {} idle",
    "https://etl:{}@host/",
    "--jar|s3a://key:{}@bucket/a.jar",
    "--driver-url|spark://{}@host:1",
    "jdbc:x://host/db?password={}",
    ">{}",
    "{\"password\":\"{}\"}",
];

/// Wherever among these arguments a word is put in this form, it is in neither the label nor the line.
pub fn masking(text: &str, form: &str, secret: &str) {
    if text.contains(secret) {
        return;
    }
    let around: Vec<&str> = text.split('\0').take(12).collect();
    let form = form.replace("{}", secret);
    for position in 0..=around.len() {
        let arguments = [&around[..position], &form.split('|').collect::<Vec<_>>(), &around[position..]].concat();
        let quoted: Vec<String> = arguments.iter().map(|word| format!("'{}'", word.replace('\'', r"'\''"))).collect();
        for arguments in [&arguments[..], &["bash", "-c", &quoted.join(" ")]] {
            let executable = || Some("file".to_owned());
            let shown =
                [Command::parse(arguments, executable).label.to_string(), command::masked(arguments, executable)];
            assert!(!shown.concat().contains(secret), "{arguments:?} gave {shown:?}");
        }
    }
}
