//! Turning values into words for people.

pub mod glyphs;
pub mod human;
pub mod mask;
mod safe;

pub use safe::Text;
