fn main() -> std::process::ExitCode {
    if yreap::collect::kerberos::run_if_helper() {
        return std::process::ExitCode::SUCCESS;
    }
    yreap::run(std::env::args_os()).into()
}
