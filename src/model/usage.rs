//! The account and the figures that the report gives for a process.

use jiff::Timestamp;

use crate::assessment::Usage;
use crate::facts::{Known, ProcessIndex};
use crate::text::Text;

pub fn account(known: &Known, index: ProcessIndex) -> Option<Text> {
    let uid = known.uid(index).ok()?;
    Some(known.user_name(uid).cloned().unwrap_or_else(|| uid.to_string().into()))
}

pub fn usage(known: &Known, processes: impl IntoIterator<Item = ProcessIndex>) -> Usage {
    let mut total = Usage { started_at: known.facts.now, rss_bytes: 0, cpu_ms: 0, cpu_percent: None };
    for index in processes {
        let process = known.process(index);
        total.started_at = total.started_at.min(known.started(index));
        total.rss_bytes += process.rss_bytes;
        total.cpu_ms += process.cpu_ms;
        if let Some(share) = process.cpu_percent {
            *total.cpu_percent.get_or_insert(0.0) += share;
        }
    }
    Usage { started_at: whole_seconds(total.started_at), ..total }
}

pub fn whole_seconds(time: Timestamp) -> Timestamp {
    Timestamp::from_second(time.as_second()).unwrap_or(time)
}
