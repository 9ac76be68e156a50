//! The `java` launcher's command line.

const LONGEST_CLASS: usize = 200;

/// A JVM's arguments, split at what it runs.
#[derive(Clone, Copy)]
pub struct JvmArguments<'a> {
    pub options: &'a [&'a str],
    /// The main class, the file after `-jar`, or the `module/class` after `-m`.
    pub main: Option<&'a str>,
    pub rest: &'a [&'a str],
}

impl<'a> JvmArguments<'a> {
    /// `arguments` is without the program.
    pub fn split(arguments: &'a [&'a str]) -> JvmArguments<'a> {
        // The launcher's options that take no value. Any other option that is a bare word takes the next argument.
        const SWITCHES: [&str; 16] = [
            "-jar",
            "-m",
            "--module",
            "-server",
            "-client",
            "-d64",
            "-ea",
            "-da",
            "-esa",
            "-dsa",
            "-verbose",
            "-showversion",
            "-noverify",
            "-enableassertions",
            "--enable-preview",
            "--show-version",
        ];
        let takes_value = |option: &str| {
            let is_attached = (option.starts_with("-D") && option != "-D") || option.starts_with("-X");
            !is_attached && !option.contains(['=', ':']) && !SWITCHES.contains(&option)
        };
        let mut index = 0;
        while let Some(&argument) = arguments.get(index) {
            if argument.starts_with('-') {
                index += if takes_value(argument) { 2 } else { 1 };
            } else if argument.is_empty() || argument.starts_with('@') {
                index += 1;
            } else {
                return JvmArguments {
                    options: &arguments[..index],
                    main: Some(argument),
                    rest: &arguments[index + 1..],
                };
            }
        }
        JvmArguments { options: arguments, main: None, rest: &[] }
    }

    /// The main class can also be in an `@file` or in `--module=`, or be taken for the value of an unknown switch.
    /// `main` is then the application's first argument, so where that may be, it needs a longer package to be believed.
    pub fn main_class(&self) -> Option<&'a str> {
        let (options, main) = (self.options, self.main?);
        let name = if matches!(options.last(), Some(&("-m" | "--module"))) { main.rsplit('/').next()? } else { main };
        let is_plain = |(index, option): (usize, &&str)| {
            let is_known_value = index > 0 && matches!(options[index - 1], "-cp" | "-classpath" | "-D");
            is_known_value || (option.starts_with('-') && !option.starts_with("--module="))
        };
        let is_believed = name.matches('.').count() > 1 || options.iter().enumerate().all(is_plain);
        (is_qualified_class(name) && is_believed).then_some(name)
    }
}

/// A class with its package. One without could be any word.
pub(super) fn is_qualified_class(name: &str) -> bool {
    let Some((package, class)) = name.rsplit_once('.') else { return false };
    name.len() <= LONGEST_CLASS
        && name.chars().all(|c| c.is_alphanumeric() || matches!(c, '.' | '_' | '$'))
        && package.starts_with(char::is_lowercase)
        && class.starts_with(|c: char| c.is_alphabetic() && !c.is_lowercase())
}
