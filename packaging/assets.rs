//! Writes the man pages and the shell completions into the folder that is given, from the CLI's own definition.

use clap::CommandFactory;
use clap_complete::Shell;
use yreap::cli::Cli;

fn main() -> std::io::Result<()> {
    let folder = std::env::args_os().nth(1).expect("usage: assets FOLDER");
    std::fs::create_dir_all(&folder)?;
    clap_mangen::generate_to(Cli::command(), &folder)?;
    for shell in [Shell::Bash, Shell::Zsh, Shell::Fish] {
        clap_complete::generate_to(shell, &mut Cli::command(), "yreap", &folder)?;
    }
    Ok(())
}
