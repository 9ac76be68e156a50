fn main() -> std::process::ExitCode {
    yreap::run(std::env::args_os()).into()
}
