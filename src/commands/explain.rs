//! `yreap explain`.

use super::{Outcome, console};
use crate::cli::{Cli, ExplainArgs};
use crate::collect::process_detail;
use crate::collect::timed_reader::TimedReader;
use crate::exit::Exit;
use crate::facts::ProcessDetails;
use crate::ids::Target;
use crate::render::{explain, saved};
use crate::scan::{LivenessChecks, Scanner};

pub fn run(cli: &Cli, ExplainArgs { targets }: &ExplainArgs) -> Outcome {
    let (sections, found_all) =
        if cli.from.is_empty() { on_this_host(cli, targets)? } else { in_saved_reports(cli, targets)? };
    console::print(&sections.join("\n"))?;
    Ok(Exit::success_if(found_all))
}

type Sections = Result<(Vec<String>, bool), Box<dyn std::error::Error>>;

fn on_this_host(cli: &Cli, targets: &[Target]) -> Sections {
    let pids = targets.iter().filter_map(|target| target.pid()).collect();
    let mut scanner = Scanner::new(cli.scan_options(LivenessChecks::Only(pids)))?;
    let report = scanner.scan_and_recheck()?;
    let subjects: Vec<_> = targets.iter().flat_map(|&target| explain::subjects(&report, target)).collect();
    let details = process_detail::read(scanner.proc(), &subjects, &TimedReader::new(cli.timeout));

    let mut found_all = true;
    let mut sections = Vec::new();
    for &target in targets {
        let exists = target.pid().is_some_and(|pid| scanner.facts().process(pid).is_some());
        sections.push(explain::render(&report, target, &details).unwrap_or_else(|| {
            found_all &= exists;
            match target {
                Target::Process(pid) if exists => format!("Pid {pid} is not part of any YARN container.\n"),
                Target::Process(pid) => {
                    format!("There is no process with pid {pid}, so it is not part of any YARN container.\n")
                }
                _ => format!("{target} has no processes on this host.\n"),
            }
        }));
    }
    sections.extend((!report.coverage.complete).then(|| explain::caveats(&report)));
    Ok((sections, found_all))
}

fn in_saved_reports(cli: &Cli, targets: &[Target]) -> Sections {
    let reports = saved::load(&cli.from)?;
    let mut found_all = true;
    let mut sections = Vec::new();
    for &target in targets {
        let before = sections.len();
        sections.extend(reports.iter().filter_map(|report| {
            let text = explain::render(report, target, &ProcessDetails::new())?;
            Some(format!("On {} at {}:\n{text}{}", report.host, report.generated_at, explain::caveats(report)))
        }));
        if sections.len() == before {
            found_all = false;
            sections.push(format!("{target} is not part of any YARN container in the saved reports.\n"));
        }
    }
    Ok((sections, found_all))
}
