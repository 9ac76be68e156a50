//! Turning a log's local times, which name no zone, into moments.

use std::io::{ErrorKind, Read};
use std::path::Path;

use jiff::civil::DateTime;
use jiff::tz::{Offset, TimeZone};
use jiff::{SignedDuration, Timestamp};

use crate::collect::jvm_process::{JvmProcess, open_regular_file};

/// A file's time can be later than its last line, but no two zones are closer than a quarter of an hour.
const AGREEMENT: SignedDuration = SignedDuration::from_mins(5);
const EASTMOST: Offset = Offset::constant(14);
const WESTMOST: Offset = Offset::constant(-12);

/// The zone of one log file, if it is beyond doubt.
#[derive(Clone, Default)]
pub struct Clock(Option<TimeZone>);

impl Clock {
    /// The JVM's zone is believed only if it puts the file's last line at the time of the file's last write. It does not
    /// where the layout names another zone, or where the host's has been changed since the JVM started.
    pub fn checked(zone: Option<&TimeZone>, last_line: DateTime, modified: Timestamp) -> Clock {
        let agrees = |zone: &&TimeZone| zone.to_datetime(modified).duration_since(last_line).abs() <= AGREEMENT;
        Clock(zone.filter(agrees).cloned())
    }

    pub fn exact(&self, time: DateTime) -> Option<Timestamp> {
        self.0.as_ref()?.to_ambiguous_timestamp(time).unambiguous().ok()
    }

    /// The earliest moment that it could stand for.
    pub fn earliest(&self, time: DateTime) -> Timestamp {
        let in_zone = |zone: &TimeZone| zone.to_ambiguous_timestamp(time).earlier();
        self.0.as_ref().map_or_else(|| EASTMOST.to_timestamp(time), in_zone).unwrap_or(Timestamp::MAX)
    }

    pub fn latest(&self, time: DateTime) -> Timestamp {
        let in_zone = |zone: &TimeZone| zone.to_ambiguous_timestamp(time).later();
        self.0.as_ref().map_or_else(|| WESTMOST.to_timestamp(time), in_zone).unwrap_or(Timestamp::MAX)
    }
}

/// As Java chooses it: from `-Duser.timezone`, or else `TZ`, or else the system's.
pub fn zone_of(process: &JvmProcess) -> Option<TimeZone> {
    let variable = process.environ.as_ref()?.get("TZ").map(|name| name.trim_start_matches(':'));
    let mut names = process.system_property("user.timezone").into_iter().chain(variable);
    let Some(name) = names.find(|name| !name.is_empty()) else {
        return match zone_file(&process.root.resolve("/etc/localtime".as_ref())) {
            Err(error) if error.kind() == ErrorKind::NotFound => Some(TimeZone::UTC),
            zone => zone.ok(),
        };
    };
    if let Some(offset) = fixed_offset(name) {
        return Some(TimeZone::fixed(offset));
    }
    // Java carries its own rules, so an image may have none.
    let path = Path::new("/usr/share/zoneinfo").join(name);
    zone_file(&process.root.resolve(&path)).or_else(|_| zone_file(&path)).ok().or_else(|| TimeZone::posix(name).ok())
}

fn zone_file(path: &Path) -> std::io::Result<TimeZone> {
    const LARGEST: u64 = 64 << 10;
    let mut bytes = Vec::new();
    open_regular_file(path)?.0.take(LARGEST).read_to_end(&mut bytes)?;
    TimeZone::tzif("NodeManager", &bytes).map_err(std::io::Error::other)
}

/// `UTC`, or Java's `GMT+8`, `GMT+0530` and `GMT-03:30`, whose sign is the opposite of POSIX's.
fn fixed_offset(name: &str) -> Option<Offset> {
    if matches!(name, "UTC" | "GMT" | "Etc/UTC") {
        return Some(Offset::UTC);
    }
    let number: i32 = name.strip_prefix("GMT")?.replace(':', "").parse::<i16>().ok()?.into();
    let has_minutes = name.len() > "GMT+00".len();
    let minutes = if has_minutes { number / 100 * 60 + number % 100 } else { number * 60 };
    Offset::from_seconds(minutes * 60).ok()
}
