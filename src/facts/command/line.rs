//! A whole command line, as it may be shown.
//!
//! A password can stand anywhere and look like anything, so a word is shown only when its place and its form both say
//! that it is harmless. Every other word becomes `****`. A line that is misread therefore shows less, and never more.

use super::options::{self, jvm_option, option, property};
use super::programs::{self, is_launcher, is_shell};
use super::values::{Form, MASK, file_name, is_absolute_path, is_log, is_script};
use crate::facts::jvm::JvmArguments;

/// How many shells and launchers, one inside the other, are followed.
const DEEPEST: usize = 8;

/// These take the host and port of their application master as their first arguments, and then only ids and numbers.
const TASK_CLASSES: [&str; 2] = ["org.apache.hadoop.mapred.YarnChild", "org.apache.tez.runtime.task.TezChild"];

/// The arguments as one line. `executable` gives the file name of the program that the process really runs.
pub fn masked(arguments: &[&str], executable: impl FnOnce() -> Option<String>) -> String {
    // A process title leaves empty arguments where the old ones were.
    let end = arguments.iter().rposition(|argument| !argument.is_empty()).map_or(0, |last| last + 1);
    let Some((&first, rest)) = arguments[..end].split_first() else { return executable().unwrap_or_default() };
    if programs::known(first).is_some() {
        return command(&arguments[..end], 0).join(" ");
    }
    let program = match executable() {
        Some(name) if name == file_name(first) => name,
        Some(name) => format!("{MASK} ({name})"),
        None => MASK.to_owned(),
    };
    [vec![program], plain_arguments(rest)].concat().join(" ")
}

/// A program and its arguments.
fn command(words: &[&str], depth: usize) -> Vec<String> {
    let Some((&path, arguments)) = words.split_first() else { return Vec::new() };
    let Some(program) = programs::known(path).filter(|_| depth < DEEPEST) else {
        let shown = if is_script(path) { path } else { MASK };
        return [vec![shown.to_owned()], plain_arguments(arguments)].concat();
    };
    let shown = match (program, arguments) {
        ("java", _) => jvm_arguments(arguments),
        ("sleep", _) => arguments.iter().map(|word| Form::Number.show(word)).collect(),
        (_, [flag @ ("-c" | "-lc" | "-ec"), text, rest @ ..]) if is_shell(program) => {
            [vec![flag.to_string(), shell_text(text, depth + 1)], plain_arguments(rest)].concat()
        }
        _ if is_launcher(program) => launcher_arguments(program, arguments, depth + 1),
        _ => {
            let mut shown = plain_arguments(arguments);
            if let Some(script) = programs::script_position(program, arguments) {
                shown[script] = arguments[script].to_owned();
            }
            shown
        }
    };
    [vec![if is_absolute_path(path) { path } else { program }.to_owned()], shown].concat()
}

fn launcher_arguments(launcher: &str, arguments: &[&str], depth: usize) -> Vec<String> {
    let is_own = |word: &str| word.starts_with(|c: char| c == '-' || c.is_ascii_digit()) || word.contains('=');
    let (own, launched) = arguments.split_at(arguments.iter().take_while(|word| is_own(word)).count());
    let form = if matches!(launcher, "timeout" | "nice") { Form::Number } else { Form::Any };
    own.iter().map(|word| option(word).unwrap_or_else(|| form.show(word))).chain(command(launched, depth)).collect()
}

fn jvm_arguments(arguments: &[&str]) -> Vec<String> {
    let jvm = JvmArguments::split(arguments);
    let mut shown = plain_arguments(arguments);
    for (shown, word) in shown.iter_mut().zip(jvm.options) {
        if let Some(option) = jvm_option(word) {
            *shown = option;
        }
    }
    let Some(class) = jvm.main_class() else { return shown };
    let main = jvm.options.len();
    shown[main] = class.to_owned();
    if TASK_CLASSES.contains(&class) {
        for (index, word) in jvm.rest.iter().enumerate().take(5) {
            shown[main + 1 + index] = if index == 0 { Form::Address } else { Form::Number }.show(word);
        }
    }
    shown
}

/// One word for each argument, judged only by itself and by the option before it.
fn plain_arguments(arguments: &[&str]) -> Vec<String> {
    let previous = [""].into_iter().chain(arguments.iter().copied());
    let show = |(previous, word): (&str, &&str)| match previous {
        "-D" | "--conf" => property(word),
        _ => option(word).unwrap_or_else(|| options::value_form(previous).unwrap_or(Form::Any).show(word)),
    };
    previous.zip(arguments).map(show).collect()
}

/// What follows a shell's `-c`. This is not the shell's whole grammar, only enough to find the commands in it.
fn shell_text(text: &str, depth: usize) -> String {
    let spaced = text.replace(['\n', ';'], " ; ").replace('(', " ( ").replace(')', " ) ");
    let Some(words) = shlex::split(&spaced) else { return MASK.to_owned() };
    let words: Vec<&str> = words.iter().map(String::as_str).collect();
    let is_separator = |word: &&str| matches!(*word, ";" | "&" | "&&" | "|" | "||" | "(" | ")");
    let mut shown = Vec::new();
    for part in words.split_inclusive(is_separator) {
        let (simple, separator) = part.split_at(part.len() - usize::from(part.last().is_some_and(is_separator)));
        let (variables, simple) = simple.split_at(simple.iter().take_while(|word| word.contains('=')).count());
        let (run, redirected) = simple.split_at(simple.iter().take_while(|word| redirection(word).is_none()).count());
        shown.extend(variables.iter().map(|_| MASK.to_owned()));
        shown.extend(command(run, depth));
        shown.extend(redirected.iter().map(|word| shown_redirection(word)));
        shown.extend(separator.iter().map(|word| word.to_string()));
    }
    format!("'{}'", shown.join(" "))
}

/// The operator, and the target unless that is the next word.
fn redirection(word: &str) -> Option<(&str, &str)> {
    let operators = ["1>>", "2>>", "&>>", ">>", "1>", "2>", "&>", ">", "<"];
    operators.into_iter().find_map(|operator| Some((operator, word.strip_prefix(operator)?)))
}

fn shown_redirection(word: &str) -> String {
    let (operator, target) = redirection(word).unwrap_or(("", word));
    format!("{operator}{}", if target.is_empty() || is_log(target) { target } else { MASK })
}

#[cfg(test)]
mod tests {
    use super::*;

    const LOGS: &str = "/logs/application_7_0002/container_7_0002_01_000001";

    fn shown(line: &str) -> String {
        masked(&line.split('|').collect::<Vec<_>>(), || Some("tool".to_owned()))
    }

    #[test]
    fn what_an_operator_needs_stays() {
        for line in [
            "/jdk/bin/java -Xmx820m -XX:+UseG1GC -XX:MaxMetaspaceSize=256m -Djava.io.tmpdir=/data/tmp \
             -Dhadoop.root.logger=INFO,CLA -Dlog4j.configuration=container-log4j.properties \
             --add-opens=java.base/java.io=ALL-UNNAMED -Djava.net.preferIPv4Stack=true -cp /etc/conf:lib/*:job.jar \
             org.apache.hadoop.mapred.YarnChild 10.0.0.1 40123 attempt_7_0002_m_000000_0 2",
            "java -server -Dspark.driver.port=4041 org.apache.spark.executor.YarnCoarseGrainedExecutorBackend \
             --driver-url spark://CoarseGrainedScheduler@nm-0:4041 --executor-id 1 --hostname nm-1.example.com \
             --cores 4 --app-id application_7_0002 --user-class-path file:/data/__app__.jar",
            "java org.apache.spark.deploy.yarn.ApplicationMaster --class com.x.KeyCount --jar hdfs://nn:8020/a.jar",
            "java -Dlog.file=/logs/tm.log org.apache.flink.yarn.YarnTaskExecutorRunner \
             -D taskmanager.memory.network.max=134217730b --configDir ./conf",
            "java -javaagent:/opt/jmx.jar -Xloggc:/logs/gc.log -XX:HeapDumpPath=/dumps -jar /opt/app.jar",
            "timeout 90m python3.11 -u train.py --port 80",
            "python3 -m pyspark.daemon",
        ] {
            assert_eq!(shown(&line.replace(' ', "|")), line);
            let text = format!("exec {line} 1>{LOGS}/stdout 2> {LOGS}/stderr && ./after.sh >/dev/null 2>&1");
            assert_eq!(shown(&format!("/bin/bash|-c|{text}")), format!("/bin/bash -c '{text}'"));
        }
    }

    #[test]
    fn everything_else_is_hidden() {
        for (line, expected) in [
            ("./tool|hunter2|-a|hunter2|user/hunter2|-phunter2|1234", "tool **** -a **** **** **** ****"),
            ("pool: hunter2|||", "**** (tool)"),
            ("--password=a/java|a.Main", "java a.Main"),
            ("sh|-c|echo hunter2 && PGPASSWORD=hunter2 psql >hunter2", "sh -c 'echo **** && **** **** >****'"),
            ("sh|-c|java --password 'hunter2", "sh -c ****"),
            ("java|-Ddb.pin=1234|-Dhunter2=1|a.Main|--arg|/hunter2", "java -Ddb.pin=**** -D**** a.Main --arg ****"),
            ("java|-javaagent:/a.jar=key=hunter2|a.Main|b.Hunter2", "java -javaagent:/a.jar=**** a.Main ****"),
            ("java|-Da.file=s3a://key:hunter2@bucket/a.jar", "java -Da.file=****"),
        ] {
            assert_eq!(shown(line), expected);
        }
    }
}
