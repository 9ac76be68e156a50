//! Turning values into words for people.

pub mod glyphs;
pub mod human;
pub mod names;
mod safe;

pub use safe::Text;
