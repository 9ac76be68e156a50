//! `yreap kill`.

use std::io::{self, IsTerminal};
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use rustix::process::Signal;
use serde::Serialize;
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};

use super::{Outcome, console};
use crate::assessment::Report;
use crate::cli::{Cli, KillArgs};
use crate::collect::proc_dir::signal_bit;
use crate::exit::Exit;
use crate::kill::plan::Plan;
use crate::kill::select::{self, Limits, Selection};
use crate::kill::{self, Controls, Phase, Settings, summary};
use crate::scan::owners::Interest;
use crate::scan::{LivenessChecks, Scanner};
use crate::text::human;

pub fn run(cli: &Cli, arguments: &KillArgs) -> Outcome {
    let mut scanner = Scanner::new(cli.scan_options(LivenessChecks::None))?;
    let mut report = scanner.scan_and_recheck()?;
    let scanned = Instant::now();
    name_owners(&scanner, &mut report, arguments);
    let scope = if arguments.orphans {
        Selection::Orphans
    } else {
        Selection::Targets { targets: arguments.targets.clone(), force: arguments.force }
    };
    let limits = Limits {
        min_age: arguments.min_age,
        max: arguments.max,
        max_unconfirmed: arguments.max_unconfirmed,
        exclude: arguments.exclude.clone(),
    };
    let mut plan = select::plan(&report, &scope, &limits);
    if !arguments.dry_run {
        let failure = if plan.refusals.is_empty() {
            kill::note_orphans(scanner.options(), &report)
        } else {
            kill::record_refusal(scanner.options(), &report, &plan)
        };
        plan.notes.extend(failure);
    }
    let problem = scanner.facts().recorded.problem.as_ref();
    plan.notes.extend(problem.map(|problem| format!("The watcher's record was not used: {problem}").into()));
    let wait = plan.time_to_wait().filter(|_| arguments.orphans);
    plan.notes.extend(wait.map(summary::waiting_note));

    let output = Output { arguments, host: &report.host };
    let preview = summary::preview(&plan, &report, arguments.grace);
    if arguments.dry_run || plan.containers.is_empty() {
        let dry_run =
            (arguments.dry_run && !plan.containers.is_empty()).then(|| "Dry run: nothing was signalled.".to_owned());
        return output.conclude(&plan, preview.into_iter().chain(dry_run).collect(), plan.refusals.is_empty());
    }
    if let Some(folder) = &arguments.thread_dump {
        prepare(folder).map_err(|error| format!("cannot save thread dumps in {}: {error}", folder.display()))?;
    }
    output.say(&preview);
    if let Err(refusal) = confirm(arguments) {
        let plan = Plan { refusals: vec![refusal.into()], ..Plan::default() };
        return output.conclude(&plan, summary::preview(&plan, &report, arguments.grace), false);
    }

    // From here on, being told to stop must leave a record of what was and was not done.
    let controls = Controls::default();
    for signal in [SIGINT, SIGTERM, SIGQUIT].into_iter().chain((!runs_under_nohup()).then_some(SIGHUP)) {
        signal_hook::flag::register(signal, controls.interrupt.clone())?;
    }
    while wait.is_some_and(|wait| scanned.elapsed() < wait) && !controls.interrupt.load(Relaxed) {
        std::thread::sleep(Duration::from_millis(50));
    }
    let settings = Settings { grace: arguments.grace, thread_dumps: arguments.thread_dump.clone() };
    let notes_shown = plan.notes.len();
    let plan = kill::execute(plan, &mut scanner, &settings, &controls, |phase| match phase {
        Phase::Checking => {}
        Phase::Grace { .. } => output.say(&[format!("Sent TERM. Waiting up to {}.", human::seconds(arguments.grace))]),
        Phase::CleaningUp { .. } => output.say(&["Waiting for the wrappers to clean up.".to_owned()]),
        Phase::Killing => output.say(&["Sending KILL to what is left.".to_owned()]),
    })?;
    output.conclude(&plan, summary::outcome(&plan, notes_shown), plan.succeeded())
}

/// Names are waited for only where someone reads the preview before any signal is sent.
fn name_owners(scanner: &Scanner, report: &mut Report, arguments: &KillArgs) {
    let containers = arguments.targets.iter().flat_map(|&target| report.matching(target));
    let named: Vec<_> = containers.map(|container| container.application_id).collect();
    let interest = if arguments.orphans { Interest::Trouble } else { Interest::Only(&named) };
    if arguments.yes && !arguments.dry_run {
        scanner.ask_about_owners(report, interest);
    } else {
        scanner.add_owners(report, interest);
    }
}

fn runs_under_nohup() -> bool {
    let stat = procfs::process::Process::myself().and_then(|process| process.stat());
    stat.is_ok_and(|stat| stat.sigignore & signal_bit(Signal::HUP) != 0)
}

/// Before any signal: a dump that cannot be saved cannot be taken again.
fn prepare(folder: &Path) -> io::Result<()> {
    std::fs::DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    tempfile::tempfile_in(folder).map(drop)
}

fn confirm(arguments: &KillArgs) -> Result<(), &'static str> {
    if arguments.yes {
        return Ok(());
    }
    if !io::stdin().is_terminal() {
        return Err("There is no terminal to ask for confirmation. Add --yes.");
    }
    console::tell("Go on? [y/N] ");
    let mut answer = String::new();
    let is_yes =
        io::stdin().read_line(&mut answer).is_ok() && matches!(answer.trim().to_lowercase().as_str(), "y" | "yes");
    is_yes.then_some(()).ok_or("It was not confirmed.")
}

/// With `--json`, standard output holds the one document, and the running commentary goes to standard error.
struct Output<'a> {
    arguments: &'a KillArgs,
    host: &'a str,
}

impl Output<'_> {
    fn say(&self, lines: &[String]) {
        if !self.arguments.json {
            console::print_lines(lines);
        } else if !self.arguments.yes {
            console::tell(&(lines.join("\n") + "\n"));
        }
    }

    fn conclude(&self, plan: &Plan, lines: Vec<String>, success: bool) -> Outcome {
        #[derive(Serialize)]
        struct Document<'a> {
            host: &'a str,
            dry_run: bool,
            success: bool,
            changed: bool,
            #[serde(flatten)]
            plan: &'a Plan,
        }
        if self.arguments.json {
            let document =
                Document { host: self.host, dry_run: self.arguments.dry_run, success, changed: plan.changed(), plan };
            console::print(&console::json(&document, true)?)?;
        } else {
            console::print_lines(&lines);
        }
        Ok(Exit::success_if(success))
    }
}
