//! The arguments of `yreap explain`.

use clap::Args;

use crate::ids::Subject;

#[derive(Debug, Args)]
pub struct ExplainArgs {
    /// A pid, even that of a dead session process, or an id: container_, application_, job_, appattempt_ or attempt_
    #[arg(required = true, value_name = "TARGET")]
    pub targets: Vec<Subject>,

    /// Print one JSON document
    #[arg(long)]
    pub json: bool,
}
