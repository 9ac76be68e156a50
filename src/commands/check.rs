//! `yreap check`.

use super::{Outcome, console};
use crate::assessment::check::Answer;
use crate::cli::{CheckArgs, Cli, Question};
use crate::exit::Exit;
use crate::render;
use crate::scan::{LivenessChecks, Scanner, check};

pub fn run(cli: &Cli, arguments: &CheckArgs) -> Outcome {
    let mut scanner = Scanner::new(cli.scan_options(LivenessChecks::None))?.without_impact();
    let report = scanner.scan_and_recheck()?;
    let check = match arguments.question {
        Question::Restart => check::restart(&scanner, &report),
        Question::Empty => check::empty(&report),
    };
    console::print(&if arguments.json { console::json(&check, true)? } else { render::check::render(&check) })?;
    Ok(Exit::success_if(check.answer == Answer::Yes))
}
