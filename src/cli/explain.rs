//! The arguments of `yreap explain`.

use clap::Args;

use crate::ids::Target;

#[derive(Debug, Args)]
pub struct ExplainArgs {
    /// A container id, an application id or a pid
    #[arg(required = true, value_name = "TARGET")]
    pub targets: Vec<Target>,
}
