//! What each command does, from parsed arguments to an exit code.

mod check;
mod console;
mod explain;
mod history;
mod kill;
mod report;
mod watch;

use std::error::Error;
use std::ffi::OsString;
use std::io::{IsTerminal, stdin, stdout};

use clap::error::ErrorKind;
use clap::{CommandFactory, Parser};

use crate::cli::{Cli, Command, Format};
use crate::exit::Exit;
use crate::render::saved::Fleet;
use crate::scan::LivenessChecks;
use crate::tui;

type Outcome = Result<Exit, Box<dyn Error>>;

pub fn run(arguments: impl IntoIterator<Item = OsString>) -> Exit {
    let parsed = Cli::try_parse_from(arguments).and_then(|cli| {
        match cli.conflict().map(str::to_owned).or_else(|| cli.bad_conf_dir()) {
            Some(problem) => Err(Cli::command().error(ErrorKind::ArgumentConflict, problem)),
            None => Ok(cli),
        }
    });
    match parsed {
        Ok(cli) => dispatch(&cli).unwrap_or_else(|error| {
            console::complain(&error);
            Exit::Failure
        }),
        Err(error) => {
            // With nowhere to print, the exit code still tells.
            let _ = error.print();
            if error.use_stderr() { Exit::Usage } else { Exit::Success }
        }
    }
}

fn dispatch(cli: &Cli) -> Outcome {
    let has_screen =
        stdout().is_terminal() && stdin().is_terminal() && std::env::var_os("TERM").is_none_or(|term| term != "dumb");
    match (&cli.command, cli.report_format()) {
        (Some(Command::Explain(arguments)), _) => explain::run(cli, arguments),
        (Some(Command::Kill(arguments)), _) => kill::run(cli, arguments),
        (Some(Command::Watch(arguments)), _) => watch::run(cli, arguments),
        (Some(Command::History(arguments)), _) => history::run(cli, arguments),
        (Some(Command::Check(arguments)), _) => check::run(cli, arguments),
        (None, Some(format)) => report::run(cli, format),
        (None, None) if has_screen => user_interface(cli),
        (None, None) => report::run(cli, Format::Text),
    }
}

fn user_interface(cli: &Cli) -> Outcome {
    let source = match &cli.from[..] {
        [] => tui::Source::Host {
            options: cli.scan_options(LivenessChecks::All),
            grace: cli.ui_grace(),
            readonly: cli.readonly,
        },
        files => tui::Source::Saved(Fleet::load(files, cli.freshness())?),
    };
    let (journal, result) = tui::run(source);
    // The alternate screen takes the outcomes with it, and the operator needs them for the ticket.
    console::print_lines(&journal);
    Ok(Exit::success_if(result?))
}
