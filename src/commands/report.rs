//! `yreap --report`.

use std::error::Error;
use std::time::Instant;

use super::{Outcome, console};
use crate::assessment::{Health, Report};
use crate::cli::{Cli, Format};
use crate::exit::Exit;
use crate::record::Source;
use crate::render::{nagios, output, prometheus, saved, text};
use crate::scan::owners::Interest;
use crate::scan::{LivenessChecks, Scanner};

pub fn run(cli: &Cli, format: Format) -> Outcome {
    let began = Instant::now();
    let unknown = Exit::Nagios(Health::Unknown);
    // Monitoring reads the output and not the error, so a failure has to show there.
    let (contents, exit) = match (reports(cli, format), format) {
        (Ok(reports), Format::Json) => {
            let documents = reports.iter().map(|report| console::json(report, cli.output.is_none()));
            (documents.reduce(|all, next| Ok(all? + &next?)).transpose()?.unwrap_or_default(), Exit::Success)
        }
        (Ok(reports), Format::Text) => (reports.iter().map(text::render).collect::<Vec<_>>().join("\n"), Exit::Success),
        (Ok(reports), Format::Nagios) => {
            let (state, line) = nagios::render(&saved::newest_of_each_host(reports));
            (line, Exit::Nagios(state))
        }
        (Ok(reports), Format::Prometheus) => {
            let duration = cli.from.is_empty().then(|| began.elapsed());
            (prometheus::render(&saved::newest_of_each_host(reports), duration) + &record_metrics(cli), Exit::Success)
        }
        (Err(error), Format::Nagios) => (nagios::failure(&error.to_string()), unknown),
        (Err(error), Format::Prometheus) => {
            console::complain(&error);
            (prometheus::failure(jiff::Timestamp::now()), Exit::Failure)
        }
        (Err(error), Format::Json | Format::Text) => return Err(error),
    };
    let written = match &cli.output {
        Some(path) => {
            output::replace(path, &contents).map_err(|error| format!("cannot write {}: {error}", path.display()))
        }
        None => console::print(&contents).map_err(|error| error.to_string()),
    };
    Ok(written.map_or_else(
        |error| {
            console::complain(&error);
            if format == Format::Nagios { unknown } else { Exit::Failure }
        },
        |()| exit,
    ))
}

/// A saved report has none.
fn record_metrics(cli: &Cli) -> String {
    if !cli.from.is_empty() {
        return String::new();
    }
    let source = Source::new(&cli.state_dir());
    prometheus::record(source.totals().ok(), source.is_watcher_up().ok())
}

fn reports(cli: &Cli, format: Format) -> Result<Vec<Report>, Box<dyn Error>> {
    if !cli.from.is_empty() {
        return Ok(saved::load(&cli.from)?);
    }
    let mut scanner = Scanner::new(cli.scan_options(LivenessChecks::None))?;
    let mut report = scanner.scan_and_recheck()?;
    // The formats for monitoring show no names, and a whole fleet runs them every minute.
    if matches!(format, Format::Json | Format::Text) {
        scanner.add_owners(&mut report, Interest::Trouble);
    }
    Ok(vec![report])
}
