//! What tells this worker from another of the same name.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::sync::OnceLock;

use crate::text::Text;

/// The boot id and the PID namespace. The machine id would not do: clones of one image often share it as well as
/// their name. Workers that run in containers on one kernel share the boot id.
pub fn read() -> Option<Text> {
    static ID: OnceLock<Option<Text>> = OnceLock::new();
    let find = || {
        let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()?;
        let namespace = fs::metadata("/proc/self/ns/pid").ok()?.ino();
        Some(format!("{}/{namespace}", boot.trim()).into())
    };
    ID.get_or_init(find).clone()
}
