//! Opening saved JSON reports, as pdsh, ssh, Ansible and jq leave them. docs/fleet.md has the forms and the limits.
//!
//! Nothing here fails: what cannot be read is returned as `Unread`, beside the reports that could.

mod files;
mod freshness;
mod lines;
mod reader;
mod unread;
mod whole;

use std::path::PathBuf;

use jiff::Timestamp;

pub use files::{read, read_stream};
pub use freshness::{Freshness, Rank, Staleness};
pub use reader::Found;
pub use unread::{NoReports, Unread};
pub use whole::whole_json;

use crate::assessment::Report;
use crate::text::{Text, human};

/// Every report in full, for the views that can show any of them.
pub struct Fleet {
    /// The worst host first.
    pub reports: Vec<Report>,
    pub unread: Vec<Unread>,
    pub freshness: Freshness,
}

impl Fleet {
    pub fn load(paths: &[PathBuf], freshness: Freshness) -> Result<Fleet, NoReports> {
        let (reports, unread) = read(paths, |found| found.report)?;
        Ok(Fleet::new(reports, unread, freshness))
    }

    pub fn new(mut reports: Vec<Report>, unread: Vec<Unread>, freshness: Freshness) -> Fleet {
        reports.sort_by_cached_key(|report| freshness.rank(report));
        Fleet { reports, unread, freshness }
    }

    pub fn caveats(&self) -> Vec<String> {
        caveats(&self.unread, self.reports.iter().map(|report| (&report.host, report.generated_at)), self.freshness)
    }
}

/// A sentence for each reason, other than the gaps of a scan, that these hosts' reports may not show the present.
pub fn caveats<'a>(
    unread: &[Unread],
    reports: impl Iterator<Item = (&'a Text, Timestamp)>,
    freshness: Freshness,
) -> Vec<String> {
    let stale = human::list(reports.filter_map(|(host, at)| Some(format!("{host} ({})", freshness.staleness(at)?))));
    unread.iter().map(Unread::sentence).chain((!stale.is_empty()).then(|| format!("Stale: {stale}"))).collect()
}
