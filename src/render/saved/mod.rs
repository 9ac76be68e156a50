//! Opening saved JSON reports. A file holds one, or many in a row as `pdsh -N` collects them.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::error::Category;

use crate::assessment::{Report, SCHEMA_VERSION};

/// Room for the reports of some thousand busy workers.
const LARGEST_FILE: u64 = 512 << 20;

#[derive(Debug, thiserror::Error)]
#[error("{}: {cause}", path.display())]
pub struct SavedError {
    path: PathBuf,
    cause: Cause,
}

#[derive(Debug, thiserror::Error)]
enum Cause {
    #[error(transparent)]
    Unreadable(#[from] std::io::Error),
    #[error("it is larger than 512 MiB")]
    TooLarge,
    #[error("it is empty")]
    Empty,
    #[error("it is cut short at line {0}")]
    CutShort(usize),
    #[error("it has schema version {0}, and this yreap reads up to {SCHEMA_VERSION}; use a newer yreap")]
    Newer(u64),
    #[error("it is not a yreap JSON report: {0}")]
    NotAReport(serde_json::Error),
}

impl From<serde_json::Error> for Cause {
    fn from(error: serde_json::Error) -> Cause {
        if error.classify() == Category::Eof { Cause::CutShort(error.line()) } else { Cause::NotAReport(error) }
    }
}

/// The reports in all the files, the worst host first.
pub fn load(paths: &[PathBuf]) -> Result<Vec<Report>, SavedError> {
    let mut reports = Vec::new();
    for path in paths {
        reports.extend(load_file(path).map_err(|cause| SavedError { path: path.clone(), cause })?);
    }
    reports.sort_by_cached_key(Report::rank);
    Ok(reports)
}

/// For formats that state the present, where an older report of a host would contradict its newest.
pub fn newest_of_each_host(mut reports: Vec<Report>) -> Vec<Report> {
    reports.sort_by(|a, b| (&a.host, b.generated_at).cmp(&(&b.host, a.generated_at)));
    reports.dedup_by(|older, newer| older.host == newer.host);
    reports.sort_by_cached_key(Report::rank);
    reports
}

fn load_file(path: &Path) -> Result<Vec<Report>, Cause> {
    let mut bytes = Vec::new();
    if File::open(path)?.take(LARGEST_FILE + 1).read_to_end(&mut bytes)? as u64 > LARGEST_FILE {
        return Err(Cause::TooLarge);
    }
    parse(&encoding_rs::UTF_8.decode(&bytes).0)
}

fn parse(text: &str) -> Result<Vec<Report>, Cause> {
    #[derive(Deserialize)]
    struct Version {
        schema_version: u64,
    }
    // First the versions alone: a newer report may differ in any other way.
    for version in serde_json::Deserializer::from_str(text).into_iter::<Version>() {
        match version?.schema_version {
            newer if newer > SCHEMA_VERSION.into() => return Err(Cause::Newer(newer)),
            _ => {}
        }
    }
    let reports = serde_json::Deserializer::from_str(text).into_iter().collect::<Result<Vec<Report>, _>>()?;
    if reports.is_empty() { Err(Cause::Empty) } else { Ok(reports) }
}
