//! The options that are known by name, and the form of each one's value.

use super::values::{Form, MASK, is_listed, is_number};

/// The JVM's, and those of Spark, Flink, Tez, DistributedShell and YARN services.
const OPTIONS: [(Form, &str); 7] = [
    (Form::ClassPath, "-cp -classpath --class-path --module-path"),
    (Form::Package, "--add-opens --add-exports"),
    (Form::Class, "--class --job-classname"),
    (Form::Address, "--driver-url --hostname --bind-address --host"),
    (
        Form::File,
        "-jar --jar --primary-py-file --primary-r-file --properties-file --dist-cache-conf --user-class-path \
         --resourcesFile --configDir -conf --config -yarnfile",
    ),
    (
        Form::Number,
        "--executor-id --cores --resourceProfileId --num-executors --executor-cores --executor-memory --port \
         --container_memory --container_vcores --num_containers --priority",
    ),
    // Their names help to read a line, though their values stay hidden.
    (
        Form::Any,
        "--app-id --arg --conf --session --debug --verbose --name --queue --user --password --token --secret --key \
         --input --output --module --enable-preview -server -client -ea -da -esa -dsa -noverify -verbose \
         -verbose:gc -verbose:class -Xint -Xrs -Xshare:off -Xshare:auto -Dproc_nodemanager -Dproc_llapdaemon",
    ),
];

/// What the last word of a property's name says about its value.
const PROPERTY_ENDINGS: [(Form, &str); 4] = [
    (Form::File, "dir tmpdir home path file logfile config configuration configurationFile conf"),
    (Form::Number, "size filesize backups port mb memory min max cores threads timeout interval numberOfTaskSlots"),
    (Form::Address, "address host hostname"),
    (Form::Logger, "logger level"),
];

/// The form of the value that goes with an option, or `None` if `name` is not known to be an option.
pub fn value_form(name: &str) -> Option<Form> {
    if matches!(name.as_bytes(), [b'-', letter] if letter.is_ascii_alphabetic()) {
        return Some(Form::Any);
    }
    OPTIONS.iter().find(|(_, names)| is_listed(names, name)).map(|&(form, _)| form)
}

/// A known option, with or without `=value`, or a `-Dproperty`.
pub fn option(word: &str) -> Option<String> {
    if value_form(word).is_some() {
        return Some(word.to_owned());
    }
    if let Some(setting) = word.strip_prefix("-D") {
        return Some(format!("-D{}", property(setting)));
    }
    let (name, value) = word.split_once('=')?;
    Some(format!("{name}={}", value_form(name)?.show(value)))
}

/// `a.dotted.name=value`.
pub fn property(setting: &str) -> String {
    let is_name =
        |name: &str| name.contains('.') && name.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c));
    let Some((name, value)) = setting.split_once('=').filter(|(name, _)| is_name(name)) else {
        return MASK.to_owned();
    };
    let ending = name.rsplit(['.', '-', '_']).next().unwrap_or(name);
    let form = PROPERTY_ENDINGS.iter().find(|(_, endings)| is_listed(endings, ending)).map_or(Form::Any, |it| it.0);
    format!("{name}={}", form.show(value))
}

/// An `-X` option or an agent, among a JVM's own options.
pub fn jvm_option(word: &str) -> Option<String> {
    if ["-Xmx", "-Xms", "-Xmn", "-Xss"].iter().any(|name| word.strip_prefix(name).is_some_and(is_number)) {
        return Some(word.to_owned());
    }
    let (name, setting) = word.split_once(':')?;
    let shown = match (name, setting.split_once('=')) {
        // A JVM does not start with a flag that it does not know, so the name of one is no secret.
        ("-XX", None) if setting.strip_prefix(['+', '-']).is_some_and(is_flag_name) => setting.to_owned(),
        ("-XX", Some((flag, value))) if is_flag_name(flag) => {
            let form = if flag.ends_with("Path") || flag.ends_with("File") { Form::File } else { Form::Number };
            format!("{flag}={}", form.show(value))
        }
        ("-javaagent" | "-agentpath", Some((agent, _))) => format!("{}={MASK}", Form::File.show(agent)),
        ("-javaagent" | "-agentpath" | "-Xloggc", None) => Form::File.show(setting),
        ("-agentlib" | "-Xlog", _) => MASK.to_owned(),
        _ => return None,
    };
    Some(format!("{name}:{shown}"))
}

fn is_flag_name(name: &str) -> bool {
    name.starts_with(char::is_uppercase) && name.chars().all(|c| c.is_ascii_alphanumeric())
}
