//! An assessment in each of its forms: text, a tree, an explanation, Nagios, Prometheus, and a saved file.

pub mod balance;
pub mod cells;
pub mod check;
pub mod describe;
pub mod digest;
pub mod explain;
pub mod findings;
pub mod history;
pub mod nagios;
pub mod output;
pub mod problems;
pub mod prometheus;
pub mod remains;
pub mod saved;
pub mod text;
pub mod tree;
