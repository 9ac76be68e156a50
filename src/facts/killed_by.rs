//! Who sent a signal. This is public, as part of the report.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::ids::{Pid, Uid};
use crate::text::Text;
use crate::text::names::terms;

/// The signal that broke a launch, as `yreap watch` recorded it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct KilledBy {
    /// `TERM` or `KILL`.
    pub signal: Text,
    #[cfg_attr(test, schemars(with = "String", extend("format" = "date-time")))]
    pub at: Timestamp,
    pub source: SignalSource,
    pub target: SignalTarget,
    /// The sender.
    pub pid: Option<Pid>,
    /// The sender's program, never its arguments.
    pub command: Option<Text>,
    pub uid: Option<Uid>,
    pub user: Option<Text>,
    /// Who logged in, before any sudo or su.
    pub login_user: Option<Text>,
    /// Such as `pts/3`.
    pub terminal: Option<Text>,
}

terms! {
    /// `other` is a person or any other program.
    SignalSource {
        Yarn,
        OomKiller,
        Other,
    }
}

terms! {
    SignalTarget {
        Session,
        Wrapper,
        Nodemanager,
    }
}
