//! The watcher, and the store that it shares with `yreap kill`.

mod boot;
pub mod ledger;
pub mod sender;
mod source;
pub mod store;
pub mod watch;

pub use boot::now;
pub use source::Source;
