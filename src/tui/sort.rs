//! The order of the containers.

use std::cmp::Ordering;

use crate::assessment::Container;

#[derive(Clone, Copy, Debug, Default, PartialEq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Sort {
    /// The costliest problems first, and healthy containers by id, so that they keep their places.
    #[default]
    Standard,
    Memory,
    #[strum(to_string = "CPU")]
    Cpu,
    Age,
}

impl Sort {
    pub fn next(self) -> Sort {
        match self {
            Sort::Standard => Sort::Memory,
            Sort::Memory => Sort::Cpu,
            Sort::Cpu => Sort::Age,
            Sort::Age => Sort::Standard,
        }
    }

    pub fn compare(self, a: &Container, b: &Container) -> Ordering {
        let (x, y) = (a.usage, b.usage);
        a.status.cmp(&b.status).then(b.is_lost_orphan().cmp(&a.is_lost_orphan())).then(match self {
            Sort::Standard if !a.status.needs_attention() => Ordering::Equal,
            Sort::Standard | Sort::Memory => b.cost_bytes().cmp(&a.cost_bytes()),
            Sort::Cpu => y.cpu_percent.unwrap_or(0.0).total_cmp(&x.cpu_percent.unwrap_or(0.0)),
            Sort::Age => x.started_at.cmp(&y.started_at),
        })
    }
}
