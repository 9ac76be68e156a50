use std::fs::File;
use std::process::ExitCode;

fn main() -> ExitCode {
    let exit = yreap::run(std::env::args_os());
    // A thread that is stuck in the kernel keeps the process and its streams from ending, and their readers waiting.
    if let Ok(null) = File::options().write(true).open("/dev/null") {
        let _ = (rustix::stdio::dup2_stdout(&null), rustix::stdio::dup2_stderr(&null));
    }
    exit.into()
}
