//! The forms that a harmless value can have. None of them is a bare word, since any word could be a password.

use std::net::Ipv4Addr;

use crate::facts::jvm::is_qualified_class;
use crate::facts::place;

pub const MASK: &str = "****";

const SCRIPT_EXTENSIONS: &str = "sh bash py pl rb js R jar";
const LOG_EXTENSIONS: &str = "log out err";
const OTHER_EXTENSIONS: &str = "properties xml conf yaml yml json zip so hprof";

/// What an option's name says that its value is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Form {
    /// Nothing is known of it.
    Any,
    /// A count, a size or a duration.
    Number,
    File,
    ClassPath,
    Class,
    Address,
    /// Log4j's `LEVEL,appender`.
    Logger,
    /// The `module/package=ALL-UNNAMED` of `--add-opens`.
    Package,
}

impl Form {
    /// The value, or as much of it as has this form.
    pub fn show(self, value: &str) -> String {
        let fits = match self {
            Form::Any => false,
            Form::Number => is_number(value),
            Form::File => is_file(value),
            Form::ClassPath => return value.split(':').map(class_path_entry).collect::<Vec<_>>().join(":"),
            Form::Class => is_qualified_class(value),
            Form::Address => is_address(value),
            Form::Logger => value.split(',').all(|part| is_listed(LOGGER_WORDS, part)),
            Form::Package => is_jdk_package(value),
        };
        if fits || is_harmless_anywhere(value) { value } else { MASK }.to_owned()
    }
}

const LOGGER_WORDS: &str = "ALL TRACE DEBUG INFO WARN ERROR FATAL OFF CLA CRLA RFA DRFA EWMA console shuffleCLA";

/// `list` is words with spaces between them.
pub fn is_listed(list: &str, word: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

pub fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

fn is_harmless_anywhere(value: &str) -> bool {
    const CONSTANTS: [&str; 10] =
        ["", "true", "false", "UTF-8", "UTC", "syslog", "stdout", "stderr", "kill %p", "kill -9 %p"];
    CONSTANTS.contains(&value) || is_yarn_id(value) || is_in_a_containers_folder(value)
}

fn is_yarn_id(word: &str) -> bool {
    let Some((kind, numbers)) = word.split_once('_') else { return false };
    let is_part = |part: &str| matches!(part, "m" | "r") || is_digits(part.strip_prefix('e').unwrap_or(part));
    is_listed("application appattempt container job task attempt", kind)
        && numbers.contains('_')
        && numbers.split('_').all(is_part)
}

fn is_in_a_containers_folder(path: &str) -> bool {
    is_absolute_path(path) && place::container_in(path).is_some()
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

pub fn is_number(value: &str) -> bool {
    let number = value.trim_end_matches(char::is_alphabetic);
    let unit = value[number.len()..].to_ascii_lowercase();
    number.splitn(2, '.').all(is_digits) && (unit.is_empty() || is_listed("b k kb m mb g gb t ms s min h d", &unit))
}

/// It has none of the characters that bring a login or a parameter into a URL.
fn is_path(text: &str) -> bool {
    !text.starts_with('-') && text.chars().all(|c| c.is_alphanumeric() || "/._-+*%$".contains(c))
}

pub fn is_absolute_path(text: &str) -> bool {
    text.starts_with('/') && is_path(text)
}

fn has_extension(path: &str, extensions: &str) -> bool {
    path.rsplit_once('.').is_some_and(|(_, extension)| is_listed(extensions, extension)) && is_path(path)
}

pub fn is_script(path: &str) -> bool {
    has_extension(path, SCRIPT_EXTENSIONS)
}

/// Where a shell may be shown to send output.
pub fn is_log(path: &str) -> bool {
    matches!(path, "/dev/null" | "&1" | "&2") || has_extension(path, LOG_EXTENSIONS) || is_in_a_containers_folder(path)
}

fn is_file(value: &str) -> bool {
    let path = match value.split_once(':') {
        Some(("file" | "local" | "hdfs" | "viewfs" | "s3" | "s3a" | "gs", path)) => path,
        _ => value,
    };
    // The only colon that may follow is the one before a NameNode's port.
    if let Some((server, below)) = path.strip_prefix("//").and_then(|rest| rest.split_once('/')) {
        return (is_path(server) || is_address(server)) && is_path(below);
    }
    let is_relative = path.starts_with("./") && is_path(path);
    let is_named = [SCRIPT_EXTENSIONS, LOG_EXTENSIONS, OTHER_EXTENSIONS].iter().any(|list| has_extension(path, list));
    is_absolute_path(path) || is_relative || is_named
}

fn class_path_entry(entry: &str) -> &str {
    let is_wildcard = file_name(entry) == "*" && is_path(entry);
    // What follows a URL's scheme is no folder.
    let is_local_file = is_file(entry) && !entry.starts_with("//");
    if matches!(entry, "" | ".") || is_wildcard || is_local_file { entry } else { MASK }
}

/// A host with a domain or a port, or a Spark driver's URL.
fn is_address(value: &str) -> bool {
    let value = value.strip_prefix("spark://CoarseGrainedScheduler@").unwrap_or(value);
    let is_host = |host: &str| host.chars().all(|c| matches!(c, 'a'..='z' | '0'..='9' | '.' | '-'));
    match value.split_once(':') {
        Some((host, port)) => is_host(host) && port.parse::<u16>().is_ok(),
        None => value == "localhost" || value.parse::<Ipv4Addr>().is_ok() || (is_host(value) && value.contains('.')),
    }
}

fn is_jdk_package(value: &str) -> bool {
    let Some(package) = value.strip_suffix("=ALL-UNNAMED") else { return false };
    (package.starts_with("java.") || package.starts_with("jdk.")) && is_path(package)
}
