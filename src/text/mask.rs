//! Hiding secrets in command lines.
//!
//! A password can sit behind any key, so the value of a `key=value` is shown only when its key or its shape says that
//! it is harmless. A word on its own is shown unless the words before it announce a secret.

const MASK: &str = "****";

/// How deep shell commands quoted inside arguments are opened.
const DEEPEST: usize = 4;

/// A key that holds one of these names a secret.
const SECRET_PARTS: &[&str] = &[
    "pass",
    "pwd",
    "secret",
    "token",
    "credential",
    "auth",
    "key",
    "signature",
    "cookie",
    "private",
    "jaas",
    "bearer",
];

/// A key whose last word is one of these names a secret. They are too short to look for inside words.
const SECRET_WORDS: &[&str] = &["p", "pw", "pin", "otp", "sig", "sas", "sk", "ak", "cred", "creds", "basic"];

/// A key whose last word is one of these names a setting, unless it also names a secret.
const HARMLESS_WORDS: &[&str] = &[
    "address",
    "class",
    "configuration",
    "configurationfile",
    "dir",
    "dirs",
    "encoding",
    "file",
    "filesize",
    "host",
    "hostname",
    "id",
    "level",
    "logfile",
    "logger",
    "mode",
    "name",
    "path",
    "port",
    "queue",
    "size",
    "timezone",
    "tmpdir",
    "uri",
    "url",
    "user",
    "username",
    "version",
];

/// The arguments as one line, with every secret replaced by `****`.
pub fn command_line<S: AsRef<str>>(arguments: &[S]) -> String {
    words(arguments, 0)
}

#[derive(Clone, Copy, PartialEq)]
enum Expect {
    Anything,
    Secret,
    /// Spark passes each of an application's own arguments after an `--arg`.
    ApplicationArgument,
    /// `-u name:password`, as curl takes it.
    Login,
    /// What follows a shell's `-c`.
    ShellText,
}

fn words<S: AsRef<str>>(words: &[S], depth: usize) -> String {
    let mut expect = Expect::Anything;
    let mut shown = Vec::with_capacity(words.len());
    for word in words.iter().map(AsRef::as_ref) {
        if word == "--arg" {
            if expect != Expect::Secret {
                expect = Expect::ApplicationArgument;
            }
            shown.push(word.to_owned());
            continue;
        }
        let is_option = word.starts_with('-');
        shown.push(match expect {
            Expect::Secret => MASK.to_owned(),
            Expect::ApplicationArgument if !is_option && !is_harmless_value(word) => MASK.to_owned(),
            Expect::Login if could_hold_password(word) => MASK.to_owned(),
            Expect::ShellText if word.contains(' ') => shell_text(word, depth),
            _ => one_word(word, depth),
        });
        expect = match word {
            "-c" => Expect::ShellText,
            _ if announces_secret(word) => Expect::Secret,
            _ if is_option && is_login_key(word) => Expect::Login,
            _ => Expect::Anything,
        };
    }
    shown.join(" ")
}

/// `--password`, `db.password`, `password:`, `password=`, `=` after those, or `Bearer`.
fn announces_secret(word: &str) -> bool {
    let key = word.trim_end_matches([':', '=']);
    let is_bare_key = !key.contains(['=', '/']) && !key.contains(char::is_whitespace) && !key.starts_with("-XX:");
    word == "=" || (is_bare_key && (word.starts_with('-') || key != word || !is_class_name(key)) && is_secret_key(key))
}

/// A command line in one argument. If its quotes do not pair up, nothing says where a secret ends.
fn shell_text(text: &str, depth: usize) -> String {
    match shlex::split(text).filter(|_| depth < DEEPEST) {
        Some(inner) => format!("'{}'", words(&inner, depth + 1)),
        None => MASK.to_owned(),
    }
}

fn one_word(word: &str, depth: usize) -> String {
    // Spark and Flink pass dozens of these.
    if word.strip_suffix("=ALL-UNNAMED").is_some_and(|opened| {
        opened.trim_start_matches("--add-opens=").chars().all(|c| c.is_ascii_lowercase() || "./".contains(c))
    }) {
        return word.to_owned();
    }
    if let Some((key, value)) = word.split_once('=').filter(|(key, _)| key.chars().all(is_key_char)) {
        let is_setting = key.starts_with("-XX:") || HARMLESS_WORDS.contains(&last_word(key).as_str());
        let value = match is_secret_key(key) {
            false if is_login_key(key) && could_hold_password(value) => MASK.to_owned(),
            false if is_setting && depth < DEEPEST => one_word(value, depth + 1),
            false if is_harmless_value(value) => value.to_owned(),
            _ => MASK.to_owned(),
        };
        return format!("{key}={value}");
    }
    // MySQL's `-pSECRET`, and curl's `-uNAME:SECRET`.
    let is_known_option = ["-password", "-path", "-port", "-print", "-profile"].contains(&word);
    if (word.len() > 2 && word.starts_with("-p") && !is_known_option)
        || (word.starts_with("-u") && could_hold_password(word))
    {
        return format!("{}{MASK}", &word[..2]);
    }
    // A space can be part of a password, so the word is masked whole before it is taken for several.
    let masked = one_value(word);
    if masked.contains(char::is_whitespace) { shell_text(&masked, depth) } else { masked }
}

/// A URL, a JDBC string, a piece of JSON, or just a word.
fn one_value(value: &str) -> String {
    // `scheme://name:password@host`, and Oracle's `jdbc:oracle:thin:name/password@host`.
    let login = value.rfind('@').and_then(|at| {
        let start =
            value[..at].find("://").map(|scheme| scheme + 3).or(value[..at].find([':', '/']).map(|end| end + 1));
        Some(start?..at)
    });
    // Nothing says where a parameter's value ends when it may hold any separator, so all the rest goes with it.
    match (login, first_hidden_parameter(value)) {
        (Some(login), Some(cut)) if cut <= login.end => format!("{}{MASK}", &value[..cut.min(login.start)]),
        (Some(login), Some(cut)) => format!("{}{MASK}{}{MASK}", &value[..login.start], &value[login.end..cut]),
        (Some(login), None) => format!("{}{MASK}{}", &value[..login.start], &value[login.end..]),
        (None, Some(cut)) => format!("{}{MASK}", &value[..cut]),
        (None, None) => value.to_owned(),
    }
}

/// Where the value of the first `key=value` or `"key": value` that must be hidden begins.
fn first_hidden_parameter(text: &str) -> Option<usize> {
    let mut key_start = 0;
    text.match_indices([':', '=', '/', '?', '&', ';', ',']).find_map(|(index, separator)| {
        let key = text[std::mem::replace(&mut key_start, index + 1)..index].trim_end_matches(['"', '\'', '\\', ' ']);
        let is_hidden = match separator {
            "=" => is_secret_key(key) || !HARMLESS_WORDS.contains(&last_word(key).as_str()),
            ":" => is_secret_key(key),
            _ => false,
        };
        is_hidden.then_some(index + 1)
    })
}

fn is_login_key(key: &str) -> bool {
    matches!(last_word(key).as_str(), "u" | "user" | "username" | "login")
}

/// `name:password`, or Oracle's `name/password`.
fn could_hold_password(login: &str) -> bool {
    login.contains([':', '/'])
}

fn is_class_name(word: &str) -> bool {
    word.rsplit_once('.')
        .is_some_and(|(_, last)| last.starts_with(char::is_uppercase) && last.contains(char::is_lowercase))
}

fn is_key_char(c: char) -> bool {
    c.is_alphanumeric() || matches!(c, '-' | '_' | '.' | ':' | '+')
}

fn last_word(key: &str) -> String {
    let key = key.strip_prefix("-D").unwrap_or(key);
    key.rsplit(|c: char| !c.is_alphanumeric()).next().unwrap_or(key).to_lowercase()
}

fn is_secret_key(key: &str) -> bool {
    let lower = key.to_lowercase();
    SECRET_PARTS.iter().any(|part| lower.contains(part)) || SECRET_WORDS.contains(&last_word(key).as_str())
}

/// A switch, a small number, a size or a plain path.
fn is_harmless_value(value: &str) -> bool {
    let number = value.trim_end_matches(['b', 'k', 'm', 'g', 'K', 'M', 'G', 's']);
    let is_digits = number.bytes().all(|byte| byte.is_ascii_digit());
    let is_path = value.starts_with('/')
        && value.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || "/._-".contains(c));
    matches!(value, "" | "true" | "false")
        || is_path
        || (is_digits && !number.is_empty() && (number.len() <= 5 || number != value))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_are_hidden_in_every_form() {
        let cases: &[&[&str]] = &[
            &["-Ddb.password=hunter2"],
            &["-Dinnocent=hunter2"],
            &["-Ddb.pw=1 hunter2"],
            &["-D", "fs.s3a.secret.key=hunter2"],
            &["--password", "hunter2"],
            &["--password", "-hunter2"],
            &["--token=hunter2"],
            &["--conf", "spark.hadoop.x=hunter2"],
            &["-p", "hunter2"],
            &["-phunter2"],
            &["-u", "etl:hunter2"],
            &["-uetl:hunter2"],
            &["--user=etl:hunter2"],
            &["--proxy-user", "etl:hunter2"],
            &["-Ddb.user=scott/hunter2"],
            &["-phunter"],
            &["fs.s3a.secret.key", "hunter2"],
            &["--arg", "hunter2"],
            &["--arg", "--password", "--arg", "12345", "--arg", "hunter2"],
            &["https://etl:hunter2@db/x"],
            &["https://etl:a@hunter2/b@db/x"],
            &["https://etl:a hunter2@db/x"],
            &["jdbc:x://db?password=a@hunter2"],
            &["-Durl=jdbc:mysql://db/x?user=a&password=a&hunter2"],
            &["https://blob/x?sv=1&sig=hunter2"],
            &["jdbc:oracle:thin:etl/hunter2@db"],
            &["jdbc:sqlserver://db;pwd=hunter2"],
            &[r#"{"password":"hunter2"}"#],
            &[r#"{"password": "hunter2"}"#],
            &["-H", "Authorization: Bearer hunter2"],
            &["-c", "java -Dpassword='a hunter2' Main 1>/log/stdout"],
            &["-c", "java '-Dx=a hunter2' --secret \"b hunter2\""],
            &["-c", "PGPASSWORD=hunter2 psql"],
            &["-c", "java --password 'hunter2"],
            &["-c", "sh -c \"run --password hunter2\""],
            &["-c", "set password = hunter2"],
            &["-Dapp.name=x --password hunter2"],
            &["-XX:OnError=notify --token hunter2"],
            &["-javaagent:/a.jar=license=hunter2"],
        ];
        for arguments in cases {
            let shown = command_line(arguments);
            assert!(!shown.contains("hunter") && shown.contains(MASK), "{arguments:?} gave {shown}");
        }
    }

    #[test]
    fn what_an_operator_needs_stays() {
        let line = "java -Xmx820m -XX:MaxMetaspaceSize=256m -Djava.io.tmpdir=/data/tmp -Dhadoop.root.logger=INFO,CLA \
                    --add-opens=java.base/java.io=ALL-UNNAMED -Djava.net.preferIPv4Stack=true \
                    org.apache.hadoop.mapred.YarnChild 10.0.0.1 40123 --class a.KeyCount \
                    --app-id application_1_0002 hdfs://nn:8020/in 1>/log/stdout";
        assert_eq!(command_line(&line.split(' ').collect::<Vec<_>>()), line);
    }
}
