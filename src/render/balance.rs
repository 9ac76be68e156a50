//! The memory balance in words.

use crate::assessment::Memory;
use crate::text::human::{self, bytes};

pub fn lines(memory: &Memory) -> Vec<String> {
    let swap =
        if memory.swap_used_bytes > 0 { format!("; {} in swap", bytes(memory.swap_used_bytes)) } else { String::new() };
    let used = format!(
        "RAM: {} of {} in use (containers {}, orphans {}, other {}){swap}",
        bytes(memory.used_bytes()),
        bytes(memory.total_bytes),
        bytes(memory.containers_bytes),
        bytes(memory.orphans_bytes),
        bytes(memory.other_bytes),
    );
    [used].into_iter().chain(given_out(memory)).chain(largest_others(memory)).collect()
}

pub fn given_out(memory: &Memory) -> Option<String> {
    match (memory.yarn_allocated_bytes.map(bytes), memory.yarn_capacity_bytes.map(bytes)) {
        (Some(given), Some(capacity)) => Some(format!("YARN has given out {given} of {capacity}")),
        (Some(given), None) => Some(format!("YARN has given out {given}")),
        (None, Some(capacity)) => Some(format!("YARN may give out {capacity}")),
        (None, None) => None,
    }
}

pub fn largest_others(memory: &Memory) -> Option<String> {
    let each = memory.largest_others.iter().map(|process| match &process.command {
        Some(command) => format!("{command} {} (pid {})", bytes(process.rss_bytes), process.pid),
        None => format!("pid {} {}", process.pid, bytes(process.rss_bytes)),
    });
    (!memory.largest_others.is_empty()).then(|| format!("Largest outside containers: {}", human::list(each)))
}
