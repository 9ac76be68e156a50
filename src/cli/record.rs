//! The arguments of `yreap watch` and `yreap history`.

use std::time::Duration;

use clap::Args;

use crate::ids::Target;
use crate::render::history::Grouping;
use crate::text::human::parse_duration;

#[derive(Debug, Args)]
pub struct WatchArgs {
    /// The time between scans when nothing suggests trouble
    #[arg(long, value_name = "DURATION", default_value = "60s", value_parser = interval)]
    pub interval: Duration,
}

#[derive(Debug, Args)]
pub struct HistoryArgs {
    /// A container id, an application id, or the pid of a leak's main process
    #[arg(value_name = "TARGET")]
    pub target: Option<Target>,

    /// Leave out what ended longer ago than this
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    pub since: Option<Duration>,

    /// Count the leaks in groups
    #[arg(long, value_enum)]
    pub by: Option<Grouping>,

    /// Print the leaks, kills and refusals as JSON
    #[arg(long)]
    pub json: bool,
}

fn interval(text: &str) -> Result<Duration, String> {
    let interval = parse_duration(text)?;
    if interval < Duration::from_secs(1) { Err("it must be 1s or more".to_owned()) } else { Ok(interval) }
}
