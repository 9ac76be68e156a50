//! The programs that are known by name, and what an interpreter runs.

use super::values::{file_name, is_absolute_path, is_listed, is_script};

/// A process can put anything in `argv[0]`, so it is believed only when it is one of these, a shell, a launcher or an
/// interpreter. Any other program is named after its file, which costs a system call.
const COMMON: &str = "java container-executor docker runc hadoop yarn hdfs mapred hive beeline spark-submit flink \
    sleep cat tee tail grep awk sed sort gzip tar cp mv rm ls ln mkdir find curl ssh cd echo export kill wait";

/// Programs that run the command among their arguments.
const LAUNCHERS: &str = "exec env nohup setsid timeout nice ionice numactl taskset stdbuf time";

pub fn is_shell(program: &str) -> bool {
    matches!(program, "bash" | "sh" | "dash")
}

pub fn is_launcher(program: &str) -> bool {
    is_listed(LAUNCHERS, program)
}

fn is_python(program: &str) -> bool {
    let is_minor = |minor: &str| minor.parse::<u8>().is_ok();
    match program.split_once('.') {
        Some((major, minor)) => matches!(major, "python2" | "python3") && is_minor(minor),
        None => matches!(program, "python" | "python2" | "python3"),
    }
}

fn is_interpreter(program: &str) -> bool {
    is_shell(program) || is_python(program) || matches!(program, "perl" | "ruby" | "node" | "Rscript")
}

/// The file name in `path`, if it is a known program's.
pub fn known(path: &str) -> Option<&str> {
    let name = file_name(path);
    (is_interpreter(name) || is_listed(COMMON, name) || is_launcher(name)).then_some(name)
}

/// Where among an interpreter's arguments the script or module that it runs is.
pub fn script_position(program: &str, arguments: &[&str]) -> Option<usize> {
    if !is_interpreter(program) {
        return None;
    }
    // For the other interpreters, `-e` is followed by code.
    let has_switches = is_shell(program) || is_python(program);
    let is_switch = |argument: &str| has_switches && matches!(argument, "-u" | "-e" | "-x" | "-l" | "-B");
    let start = arguments.iter().position(|argument| !is_switch(argument))?;
    match arguments[start..] {
        ["-m", module, ..] if is_python(program) && is_python_module(module) => Some(start + 1),
        [file, ..] if is_script(file) || (is_absolute_path(file) && known(file).is_some()) => Some(start),
        _ => None,
    }
}

/// A name with no package could be any word.
fn is_python_module(name: &str) -> bool {
    name.contains('.') && name.chars().all(|c| matches!(c, 'a'..='z' | '0'..='9' | '_' | '.'))
}
