//! `yreap --report`.

use std::error::Error;
use std::time::Instant;

use super::{Outcome, console};
use crate::assessment::Health;
use crate::cli::{Cli, Format};
use crate::exit::Exit;
use crate::record::Source;
use crate::render::digest::{self, Digest};
use crate::render::saved::{self, Freshness, Unread};
use crate::render::{nagios, output, problems, prometheus, text};
use crate::scan::owners::Interest;
use crate::scan::{LivenessChecks, Scanner};

type Rendered = Result<(String, Exit), Box<dyn Error>>;

pub fn run(cli: &Cli, format: Format) -> Outcome {
    let unknown = Exit::Nagios(Health::Unknown);
    let rendered = if cli.from.is_empty() { of_this_host(cli, format) } else { of_saved_reports(cli, format) };
    // Monitoring reads the output and not the error, so a failure has to show there.
    let (contents, exit) = match (rendered, format) {
        (Ok(rendered), _) => rendered,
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

fn of_this_host(cli: &Cli, format: Format) -> Rendered {
    let began = Instant::now();
    let mut scanner = Scanner::new(cli.scan_options(LivenessChecks::None))?;
    let mut report = scanner.scan_and_recheck()?;
    // The formats for monitoring show no names, and a whole fleet runs them every minute.
    if matches!(format, Format::Json | Format::Text) {
        scanner.add_owners(&mut report, Interest::Trouble);
    }
    let digest = || [Digest::of(&report, Freshness::unlimited())];
    let contents = match format {
        Format::Json => console::json(&report, cli.output.is_none())?,
        Format::Text if cli.problems => problems::of_host(&report),
        Format::Text => text::render(&report),
        Format::Nagios => return Ok(for_nagios(&digest(), &[])),
        Format::Prometheus => {
            let (scan, source) = (prometheus::render(&digest(), Some(began.elapsed())), Source::new(&cli.state_dir()));
            scan + &prometheus::record(source.totals().ok(), source.is_watcher_up().ok())
        }
    };
    Ok((contents, Exit::Success))
}

fn of_saved_reports(cli: &Cli, format: Format) -> Rendered {
    let freshness = cli.freshness();
    if matches!(format, Format::Json | Format::Text) && !cli.problems {
        return each_in_full(cli, format, freshness);
    }
    let (digests, unread) = saved::read(&cli.from, |found| Digest::of_saved(found, freshness))?;
    let hosts = digest::current(digests);
    let contents = match format {
        Format::Nagios => return Ok(for_nagios(&hosts, &unread)),
        Format::Prometheus => {
            unread.iter().for_each(|it| console::complain(&it.sentence()));
            prometheus::render(&hosts, None) + &prometheus::unread(unread.len())
        }
        Format::Json | Format::Text => problems::of_fleet(&hosts, &unread),
    };
    Ok((contents, Exit::success_if(unread.is_empty())))
}

fn each_in_full(cli: &Cli, format: Format, freshness: Freshness) -> Rendered {
    let (mut reports, unread) = saved::read(&cli.from, |found| {
        let rendered = match format {
            Format::Json => saved::whole_json(&found).and_then(|whole| console::json(&whole, cli.output.is_none())),
            _ => Ok(text::render(&found.report)),
        };
        (freshness.rank(&found.report), rendered)
    })?;
    reports.sort_by(|a, b| a.0.cmp(&b.0));
    let caveats = saved::caveats(&unread, reports.iter().map(|(rank, _)| (&rank.host, rank.newest.0)), freshness);
    let mut sections = reports.into_iter().map(|(_, rendered)| rendered).collect::<Result<Vec<_>, _>>()?;
    let contents = if format == Format::Json {
        caveats.iter().for_each(|caveat| console::complain(caveat));
        sections.concat()
    } else {
        sections.extend((!caveats.is_empty()).then(|| caveats.join("\n") + "\n"));
        sections.join("\n")
    };
    Ok((contents, Exit::success_if(unread.is_empty())))
}

fn for_nagios(hosts: &[Digest], unread: &[Unread]) -> (String, Exit) {
    let (state, line) = nagios::render(hosts, unread);
    (line, Exit::Nagios(state))
}
