//! What each parser written here must do with any text. The fuzzer and the seeded tests share these.

use std::collections::HashMap;

use yreap::collect::config::Properties;
use yreap::collect::log;
use yreap::facts::{Command, Place, place};
use yreap::ids::{ContainerId, Target};
use yreap::text::{Text, mask};

/// In capitals, which no path or number that is shown unmasked can hold.
const SECRET: &str = "HUNTER2";

pub fn all(text: &str) {
    ids(text);
    command_line(text);
    variables(text);
    masking(text);
    log_lines(text);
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
        let label = Command::parse("name", &line.split('\0').collect::<Vec<_>>()).label;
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

/// Whatever stands around a secret, and whatever else is in it, it stays hidden.
fn masking(text: &str) {
    let (before, inside) = text.rsplit_once('\0').unwrap_or(("", text));
    // After `-c`, an argument is shell text, in which a space does end a word.
    if text.contains(SECRET) || before.ends_with("-c") {
        return;
    }
    let value = format!("{inside}{SECRET}");
    let forms = [
        vec![format!("-Ddb.password={value}")],
        vec![format!("-Dinnocent={SECRET}{inside}")],
        vec!["-D".to_owned(), format!("a.secret={value}")],
        vec!["--password".to_owned(), value.clone()],
        vec![format!("https://etl:{value}@host/")],
        vec![format!("jdbc:x://host/db?password={value}")],
    ];
    for form in forms {
        let arguments: Vec<&str> = before.split('\0').chain(form.iter().map(String::as_str)).collect();
        let shown = mask::command_line(&arguments);
        assert!(!shown.contains(SECRET), "{arguments:?} gave {shown}");
        let quoted: Vec<String> = arguments.iter().map(|word| format!("'{}'", word.replace('\'', r"'\''"))).collect();
        let shown = mask::command_line(&["bash", "-c", &format!("java {}", quoted.join(" "))]);
        assert!(!shown.contains(SECRET), "{quoted:?} gave {shown}");
    }
}
