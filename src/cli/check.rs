//! The arguments of `yreap check`.

use clap::{Args, ValueEnum};

#[derive(Debug, Args)]
pub struct CheckArgs {
    #[arg(value_enum)]
    pub question: Question,

    /// Print one JSON document
    #[arg(long)]
    pub json: bool,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum Question {
    /// Would the containers survive a restart of the NodeManager?
    Restart,
    /// Is nothing of YARN's jobs left on this host?
    Empty,
}
