//! Sizes, durations and counts as an operator reads and types them.

use std::time::Duration;

use jiff::{SignedDuration, Span, SpanRelativeTo, Timestamp};

/// What to do about a read that was denied.
pub fn rights_advice(is_root: bool) -> &'static str {
    if is_root { "check SELinux, AppArmor and the capabilities that yreap has" } else { "run as root" }
}

pub fn bytes(bytes: u64) -> String {
    const MIB: f64 = 1024.0 * 1024.0;
    match bytes as f64 / MIB {
        mib if mib < 1.0 => format!("{}K", bytes / 1024),
        mib if mib < 999.5 => format!("{mib:.0}M"),
        mib if mib < 9.95 * 1024.0 => format!("{:.1}G", mib / 1024.0),
        mib => format!("{:.0}G", mib / 1024.0),
    }
}

/// The time from `then` to `now` in its largest useful unit.
pub fn age(then: Timestamp, now: Timestamp) -> String {
    match now.duration_since(then).as_secs().max(0) {
        seconds @ ..120 => format!("{seconds}s"),
        seconds @ ..7_200 => format!("{}m", seconds / 60),
        seconds @ ..172_800 => format!("{}h", seconds / 3_600),
        seconds => format!("{}d", seconds / 86_400),
    }
}

/// The time of day, with the date unless that is the same as `now`'s.
pub fn moment(time: Timestamp, now: Timestamp) -> String {
    let day = |time: Timestamp| time.as_second().div_euclid(86_400);
    time.strftime(if day(time) == day(now) { "%H:%M:%S UTC" } else { "%Y-%m-%d %H:%M:%S UTC" }).to_string()
}

pub fn capitalized(mut text: String) -> String {
    if let Some(first) = text.get_mut(..1) {
        first.make_ascii_uppercase();
    }
    text
}

/// A phrase as a sentence of its own.
pub fn sentence(phrase: &str) -> String {
    capitalized(format!("{}.", phrase.trim_end_matches('.')))
}

pub fn seconds(duration: Duration) -> String {
    format!("{} s", duration.as_millis() as f64 / 1000.0)
}

pub fn count(count: usize, noun: &str) -> String {
    match count {
        1 => format!("1 {noun}"),
        _ if noun.ends_with('s') => format!("{count} {noun}es"),
        _ => format!("{count} {noun}s"),
    }
}

/// The first few of `items`, so that a sentence stays a sentence.
pub fn list<T: ToString>(items: impl IntoIterator<Item = T>) -> String {
    let mut items = items.into_iter();
    let shown = items.by_ref().take(8).map(|item| item.to_string()).collect::<Vec<_>>().join(", ");
    match items.count() {
        0 => shown,
        rest => format!("{shown} and {rest} more"),
    }
}

/// "30s", "500ms", "1h30m", "2d"; a bare number is seconds.
pub fn parse_duration(text: &str) -> Result<Duration, String> {
    // Keeps every later `Instant + duration` far from overflow.
    const LONGEST: SignedDuration = SignedDuration::from_hours(10 * 366 * 24);
    let with_unit = if text.ends_with(|c: char| c.is_ascii_digit()) && text.parse::<f64>().is_ok() {
        format!("{text}s")
    } else {
        text.to_owned()
    };
    with_unit
        .parse::<Span>()
        .and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()))
        .ok()
        .filter(|duration| *duration <= LONGEST)
        .and_then(|duration| duration.try_into().ok())
        .ok_or_else(|| "expected a duration like 500ms, 30s, 10m, 2h or 7d, of at most ten years".to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_fit_five_columns() {
        let shown = [0, 900 << 10, 3 << 20, 1000 << 20, 1_181_116_006, 30 << 30, 200 << 30].map(bytes);
        assert_eq!(shown, ["0K", "900K", "3M", "1.0G", "1.1G", "30G", "200G"]);
    }

    #[test]
    fn durations_as_people_type_them() {
        let millis = |text| parse_duration(text).map(|duration| duration.as_millis()).ok();
        let good = ["0", "30", "1.5", "500ms", "30s", "10m", "1h30m", "1d"].map(millis);
        assert_eq!(good, [0, 30_000, 1_500, 500, 30_000, 600_000, 5_400_000, 86_400_000].map(Some));
        assert_eq!(["", "-5s", "soon", "1h30", "3mo", "99999d"].map(millis), [None; 6]);
    }
}
