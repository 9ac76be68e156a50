//! What the UI is allowed to do.

use std::time::Duration;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Powers {
    Kill { grace: Duration },
    Look,
    Saved,
}
