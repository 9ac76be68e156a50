//! The command line. The man page and the shell completions are generated from it.

mod check;
mod explain;
mod record;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use clap::{Args, Parser, Subcommand, ValueEnum, ValueHint};

pub use check::{CheckArgs, Question};
pub use explain::ExplainArgs;
pub use record::{HistoryArgs, WatchArgs};

use crate::collect::config::SITE_FILE;
use crate::ids::Target;
use crate::record::{Source, store};
use crate::render::saved::Freshness;
use crate::scan;
use crate::text::human::parse_duration;

/// Hadoop's own time limit for a shutdown hook.
const DEFAULT_GRACE: &str = "30s";

const EXIT_STATUS: &str = "\
Exit status:
  0  a report was produced; everything that kill set out to end is gone; or check says yes
  1  anything else: a failed scan, a refusal, a survivor, a target not found, a check that does not say yes
  3  a usage error
With --format nagios: 0 OK, 1 WARNING, 2 CRITICAL, 3 UNKNOWN.";

/// Find orphaned Hadoop YARN containers on this worker, explain them, and end them safely.
///
/// With no arguments, yreap opens a live tree of every container, or prints it when the output is not a terminal.
/// Run it as root: it reads other users' processes and the NodeManager's pid files.
#[derive(Debug, Parser)]
#[command(name = "yreap", version, subcommand_precedence_over_arg = true, after_long_help = EXIT_STATUS)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Option<Command>,

    /// Print one report and exit
    #[arg(long)]
    pub report: bool,

    /// The report's format; implies --report [default: json]
    #[arg(long, value_enum)]
    pub format: Option<Format>,

    /// Print only what is wrong, as text: a line for each problem, or with --from for each host; implies --report
    #[arg(long)]
    pub problems: bool,

    /// Replace FILE with the report, atomically and with mode 0644; implies --report
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    pub output: Option<PathBuf>,

    /// Send no signal, and read or write no file that an option names
    #[arg(long)]
    pub readonly: bool,

    /// How long a kill from the UI waits between TERM and KILL [default: 30s]
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    pub grace: Option<Duration>,

    /// Read saved JSON reports instead of this host: files, folders, or - for standard input
    #[arg(long, global = true, num_args = 1.., value_name = "PATH", value_hint = ValueHint::AnyPath)]
    pub from: Vec<PathBuf>,

    /// With --from, a report that is older than this cannot make the result OK
    #[arg(long, global = true, value_name = "DURATION", default_value = "15m", value_parser = parse_duration)]
    pub max_age: Duration,

    /// Read yarn-site.xml from DIR instead of the NodeManager's class path
    #[arg(long, global = true, value_name = "DIR", value_hint = ValueHint::DirPath)]
    pub conf_dir: Option<PathBuf>,

    /// Contact nothing but this host's NodeManager: no KDC and no ResourceManager
    #[arg(long, global = true)]
    pub local_only: bool,

    /// Where the watcher and kill keep their record [default: /var/lib/yreap]
    #[arg(long, global = true, value_name = "DIR", value_hint = ValueHint::DirPath)]
    pub state_dir: Option<PathBuf>,

    /// The longest that one scan may take; what it did not reach is a gap in the coverage
    #[arg(long, global = true, value_name = "DURATION", default_value = "10s", value_parser = timeout)]
    pub timeout: Duration,
}

#[derive(Debug, Subcommand)]
pub enum Command {
    /// Say what a target is, show the evidence, and say what to do about it
    Explain(ExplainArgs),
    /// End containers: TERM, a grace period, then KILL
    Kill(KillArgs),
    /// Record whose every process is, who signals containers, and each leak; it never sends a signal
    Watch(WatchArgs),
    /// List past leaks, kills and refusals
    History(HistoryArgs),
    /// Answer a question before maintenance: exit 0 for yes, and 1 for no or cannot tell
    Check(CheckArgs),
}

#[derive(Debug, Args)]
pub struct KillArgs {
    /// A container id, an application id, or a pid, which stands for its whole container
    #[arg(value_name = "TARGET", required_unless_present = "orphans", conflicts_with = "orphans")]
    pub targets: Vec<Target>,

    /// Take every orphan that YARN has let go, and nothing else
    #[arg(long)]
    pub orphans: bool,

    /// Show what would be signalled, and signal nothing
    #[arg(long)]
    pub dry_run: bool,

    /// Do not ask for confirmation
    #[arg(long, short)]
    pub yes: bool,

    /// How long to wait between TERM and KILL
    #[arg(long, value_name = "DURATION", default_value = DEFAULT_GRACE, value_parser = parse_duration)]
    pub grace: Duration,

    /// Also end named containers that are not orphaned
    #[arg(long)]
    pub force: bool,

    /// Take only what has been orphaned this long, or was first seen as an orphan this long ago
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    pub min_age: Option<Duration>,

    /// End nothing if more than N containers qualify
    #[arg(long, value_name = "N")]
    pub max: Option<usize>,

    /// End nothing if more than N containers qualify that their NodeManager has not itself disowned
    #[arg(long, value_name = "N")]
    pub max_unconfirmed: Option<usize>,

    /// Leave this container, application or pid's container alone; can be repeated
    #[arg(long, value_name = "TARGET", value_delimiter = ',')]
    pub exclude: Vec<Target>,

    /// Save a thread dump in DIR of each JVM that is about to get KILL
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    pub thread_dump: Option<PathBuf>,

    /// Print the plan or the outcome as JSON
    #[arg(long)]
    pub json: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub enum Format {
    Json,
    Text,
    Nagios,
    Prometheus,
}

impl Cli {
    /// What clap's own rules cannot say, because these options are shared with the subcommands.
    pub fn conflict(&self) -> Option<&'static str> {
        let names_a_file =
            self.output.is_some() || !self.from.is_empty() || self.conf_dir.is_some() || self.state_dir.is_some();
        match &self.command {
            Some(Command::Kill(_)) if !self.from.is_empty() => {
                Some("saved reports are read-only: kill cannot be used with --from")
            }
            Some(Command::Kill(_)) if self.readonly => Some("kill cannot be used with --readonly"),
            Some(Command::Watch(_)) if self.readonly => Some("watch cannot be used with --readonly"),
            Some(Command::Watch(_) | Command::History(_)) if !self.from.is_empty() => {
                Some("watch and history concern this host, and cannot be used with --from")
            }
            Some(Command::Check(_)) if !self.from.is_empty() => {
                Some("check concerns this host, and cannot be used with --from")
            }
            // A sudo rule that ends in `--readonly *` must not lend root's rights over files.
            _ if self.readonly && names_a_file => {
                Some("--output, --from, --conf-dir and --state-dir cannot be used with --readonly")
            }
            Some(_) if self.grace.is_some() => Some("before a subcommand, --grace has no effect; put it after kill"),
            Some(_) if self.report_format().is_some() => {
                Some("--report, --format, --problems and --output cannot be used with a subcommand")
            }
            None if self.problems && self.report_format() != Some(Format::Text) => {
                Some("--problems prints text, and cannot be used with another --format")
            }
            _ => None,
        }
    }

    /// Checked after the conflicts, so that `--readonly` does not even tell whether a file exists.
    pub fn bad_conf_dir(&self) -> Option<String> {
        let file = self.conf_dir.as_ref()?.join(SITE_FILE);
        file.metadata().err().map(|error| format!("--conf-dir: {}: {error}", file.display()))
    }

    /// `None` if no report was asked for.
    pub fn report_format(&self) -> Option<Format> {
        match self.format {
            None if self.problems => Some(Format::Text),
            None if self.report || self.output.is_some() => Some(Format::Json),
            chosen => chosen,
        }
    }

    pub fn freshness(&self) -> Freshness {
        Freshness { now: jiff::Timestamp::now(), max_age: self.max_age }
    }

    pub fn ui_grace(&self) -> Duration {
        self.grace.unwrap_or_else(|| parse_duration(DEFAULT_GRACE).expect("the default is a duration"))
    }

    pub fn state_dir(&self) -> PathBuf {
        let folder = self.state_dir.clone().unwrap_or_else(|| store::DEFAULT_FOLDER.into());
        std::path::absolute(&folder).unwrap_or(folder)
    }

    pub fn scan_options(&self, checks: scan::LivenessChecks) -> scan::Options {
        scan::Options {
            conf_dir: self.conf_dir.as_ref().and_then(|dir| std::path::absolute(dir).ok()),
            timeout: self.timeout,
            checks,
            local_only: self.local_only,
            record: Some(Arc::new(Source::new(&self.state_dir()))),
        }
    }
}

fn timeout(text: &str) -> Result<Duration, String> {
    Some(parse_duration(text)?).filter(|timeout| !timeout.is_zero()).ok_or_else(|| "it must be more than 0".to_owned())
}
