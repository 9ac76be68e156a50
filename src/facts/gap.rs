//! What a scan could not see. These names are public, as part of the report: add to them, but never rename one.

use serde::{Deserialize, Serialize};

use crate::text::Text;
use crate::text::names::terms;

/// Something the scan could not see, and how to get it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Gap {
    pub code: GapCode,
    pub text: Text,
}

terms! {
    GapCode {
        PermissionDenied,
        Hidepid,
        ProcessBlocked,
        ProcessUnreadable,
        ConfigUnreadable,
        LocalDirUnreadable,
        NodemanagerUnreachable,
        Timeout,
    }
}

impl Gap {
    pub fn new(code: GapCode, text: impl Into<Text>) -> Gap {
        Gap { code, text: text.into() }
    }
}
