//! What each parser written here must do with any text. The fuzzer and the seeded tests share these.

use std::collections::HashMap;

use yreap::collect::config::Properties;
use yreap::facts::{Command, Place, command, place};
use yreap::ids::{ContainerId, Target};
use yreap::text::Text;

const SECRET: &str = "HUNTER2";

pub fn all(text: &str) {
    ids(text);
    command_line(text);
    variables(text);
    masking(text, FORMS[text.len() % FORMS.len()], SECRET);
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
