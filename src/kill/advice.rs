//! Why a process is still alive at the end of a kill, and what to do next.

use rustix::io::Errno;

use super::plan::{Sent, Victim};
use crate::facts::{Process, Runtime};
use crate::ids::ContainerId;
use crate::text::Text;

pub const WAITS_FOR_PAYLOAD: &str = "it is left to clean up once the rest of the container has ended";

fn is_root() -> bool {
    rustix::process::geteuid().is_root()
}

pub fn for_failed_signal(error: Errno) -> Text {
    match error {
        Errno::PERM if is_root() => {
            "the kernel refused root's signal; check for a missing CAP_KILL, and for SELinux or AppArmor denials".into()
        }
        Errno::PERM => "no permission to signal it; run as root".into(),
        _ => format!("it could not be signalled: {error}").into(),
    }
}

/// For one that got a signal. `process` is its state now, if that could be read.
pub fn for_survivor(victim: &Victim, process: Option<&Process>, interrupted: bool) -> Text {
    let advice = match process {
        _ if interrupted && !victim.signals.contains(&Sent::Kill) => "it got TERM but no KILL; run the kill again",
        Some(process) if process.state == 'D' => {
            "it is stuck in the kernel (state D), where no signal can end it; repair the disk or mount it waits on, \
             or reboot"
        }
        Some(process) if process.kill_pending => "KILL is pending; it may be frozen or still giving back its memory",
        _ if is_root() => "KILL has not ended it; see dmesg and the audit log, then run the kill again",
        // A signal to a group succeeds if it reaches any one member.
        _ => "it may belong to a user that you cannot signal; run as root",
    };
    advice.into()
}

pub fn for_missing_payload(id: ContainerId, runtime: Option<Runtime>) -> Text {
    let command = match runtime {
        Some(Runtime::Runc) => format!("runc kill {id} KILL"),
        _ => format!("docker kill {id}"),
    };
    format!("it may be waiting for a payload that was not found; end that with `{command}`, and this ends by itself")
        .into()
}
