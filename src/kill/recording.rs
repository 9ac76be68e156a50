//! What a kill adds to the store. It never stops the kill: a failure becomes a note for the operator.

use crate::assessment::Report;
use crate::record::ledger::{self, Update};
use crate::record::store::TimedAccess;
use crate::scan;
use crate::text::Text;

/// Notes the report's orphans, so that a later run can date them. Returns what to tell the operator if that failed.
pub fn note_orphans(options: &scan::Options, report: &Report) -> Option<Text> {
    write(options, report, |_| {})
}

/// Notes the report's orphans, and then makes a further change.
pub(super) fn write(
    options: &scan::Options,
    report: &Report,
    change: impl Fn(&mut Update) + Send + Sync + 'static,
) -> Option<Text> {
    // The store is root's alone, and another account's kill has the system log.
    let record = options.record.as_ref().filter(|_| rustix::process::geteuid().is_root())?;
    let report = report.clone();
    let written = TimedAccess::new(record.folder()).run(move |folder| {
        ledger::update(folder, |update| {
            update.observe(&report);
            change(update);
        })
    });
    written.err().map(|error| format!("The history could not be written: {error}").into())
}
