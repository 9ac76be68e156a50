//! The code of the `yreap` command. Its interfaces are the command line and the report; this library has no stable API.
//!
//! Data flows one way: `collect` reads `facts`, `model` turns them into an `assessment`, and the rest read that.

// Only `collect::kerberos::gssapi` may have any.
#![deny(unsafe_code)]

pub mod assessment;
pub mod cli;
pub mod collect;
mod commands;
mod exit;
pub mod facts;
pub mod ids;
pub mod kill;
pub mod model;
pub mod record;
pub mod render;
pub mod scan;
pub mod text;
pub mod tui;

pub use commands::run;
pub use exit::Exit;
