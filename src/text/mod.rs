//! Turning values into words for people.

pub mod glyphs;
pub mod human;
mod safe;

pub use safe::Text;
