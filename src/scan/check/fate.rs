//! What a restart does to a container: the NodeManager stops, systemd clears its cgroup, and the next one starts.

use super::setup::Setup;
use crate::assessment::check::{Answer, Fate, Reason, Topic};

/// Each is `None` where it cannot be told.
#[derive(Clone, Copy)]
pub struct Steps {
    pub stop_kills: Option<bool>,
    pub systemd_kills: Option<bool>,
    pub start_recovers: Option<bool>,
}

/// What matters about one container. Each is `None` where it could not be read.
#[derive(Clone, Copy)]
pub struct Position {
    pub has_pid_file: Option<bool>,
    pub is_on_read_only_disk: bool,
    pub is_payload_in_unit: Option<bool>,
    pub is_wrapper_in_unit: Option<bool>,
}

impl Steps {
    pub fn of(setup: &Setup) -> Steps {
        let Setup { running, next, .. } = setup;
        let stop_kills = match (running.recovery_enabled, running.recovery_supervised) {
            (false, _) => Some(true),
            (true, true) => Some(false),
            (true, false) => setup.version.as_deref().and_then(needs_supervision),
        };
        let systemd_kills = match &setup.unit {
            None => Some(false),
            Some(unit) => unit.kill_mode.as_deref().ok().map(|mode| !matches!(mode, "process" | "none")),
        };
        let start_recovers = both(Some(next.recovery_enabled && keeps_port(setup)), setup.keeps_store);
        Steps { stop_kills, systemd_kills, start_recovers }
    }

    pub fn fate(self, it: Position) -> (Fate, Option<&'static str>) {
        let is_hit = |is_in_unit: Option<bool>| both(self.systemd_kills, is_in_unit);
        let (fate, why) = match (both(self.stop_kills, it.has_pid_file), is_hit(it.is_payload_in_unit)) {
            (Some(true), _) => (Fate::Killed, "the NodeManager kills it as it stops"),
            (_, Some(true)) => (Fate::Killed, "systemd kills it with the unit"),
            (_, None) => (Fate::Unknown, "systemd may kill it with the unit"),
            _ if it.has_pid_file == Some(false) => {
                (Fate::Leaks, "with no pid file, it is neither killed nor recovered")
            }
            _ if it.has_pid_file.is_none() => (Fate::Unknown, "its pid file could not be checked"),
            (None, _) => (Fate::Unknown, "the NodeManager may kill it as it stops"),
            _ if self.start_recovers == Some(false) => (Fate::Leaks, "the next NodeManager will not take it over"),
            _ if self.start_recovers.is_none() => (Fate::Unknown, "the next NodeManager may not take it over"),
            _ if it.is_on_read_only_disk => (Fate::Leaks, "recovery skips the read-only disk that its pid file is on"),
            _ => match is_hit(it.is_wrapper_in_unit) {
                Some(true) => (Fate::Killed, "systemd kills its wrapper, without which it can only end as failed"),
                None => (Fate::Unknown, "systemd may kill its wrapper"),
                Some(false) => return (Fate::Survives, None),
            },
        };
        (fate, Some(why))
    }
}

fn both(one: Option<bool>, other: Option<bool>) -> Option<bool> {
    match (one, other) {
        (Some(false), _) | (_, Some(false)) => Some(false),
        (Some(true), Some(true)) => Some(true),
        _ => None,
    }
}

/// Apache's 2.6 and 2.7 leave their containers whenever recovery is on. A vendor's build of them may have the later rule.
fn needs_supervision(version: &str) -> Option<bool> {
    match version.strip_prefix("2.6.").or(version.strip_prefix("2.7.")) {
        Some(patch) if patch.parse::<u8>().is_ok() => Some(false),
        Some(_) => None,
        None => Some(true),
    }
}

/// The port is part of the node's id, so on another one it is another node.
fn keeps_port(setup: &Setup) -> bool {
    setup.next.rpc_port.is_some() && setup.next.rpc_port == setup.running.rpc_port
}

/// How it is set up, in sentences. `harm` is what a setting that costs containers makes the answer.
pub fn reasons(setup: &Setup, steps: Steps, harm: Answer) -> Vec<Reason> {
    let Setup { running, next, .. } = setup;
    let mut reasons = Vec::new();
    let mut add = |topic, answer, text: &str| reasons.push(Reason::new(topic, answer, text));
    match (running.recovery_enabled, next.recovery_enabled) {
        (true, true) => {
            let (answer, store) = match setup.keeps_store {
                Some(true) => (Answer::Yes, "with its store in"),
                Some(false) => (harm, "but the next start will not find this one's store in"),
                None => (harm.max(Answer::CannotTell), "but its store could not be read in"),
            };
            add(Topic::Recovery, answer, &format!("Recovery is on, {store} {}.", next.recovery_dir));
        }
        (true, false) => {
            add(Topic::Recovery, harm, "Recovery is on, but its files now turn it off for the next start.")
        }
        (false, true) => add(Topic::Recovery, harm, "Recovery is on in its files, but it was started without it."),
        (false, false) => add(
            Topic::Recovery,
            harm,
            "Recovery is off (yarn.nodemanager.recovery.enabled): a clean stop kills its containers, and a crash leaks them.",
        ),
    }
    let not_supervised = "yarn.nodemanager.recovery.supervised is off";
    match steps.stop_kills {
        _ if !running.recovery_enabled => {}
        Some(false) => add(Topic::Supervision, Answer::Yes, "It leaves its containers running when it stops."),
        Some(true) => {
            add(Topic::Supervision, harm, &format!("{not_supervised}, so a clean stop kills its containers."))
        }
        None => add(
            Topic::Supervision,
            harm.max(Answer::CannotTell),
            &format!("{not_supervised}, and whether its version of Hadoop needs that could not be told."),
        ),
    }
    match next.rpc_port {
        _ if !next.recovery_enabled => {}
        None => add(
            Topic::Port,
            Answer::No,
            "yarn.nodemanager.address has no fixed port, so with recovery on it will not start.",
        ),
        Some(port) if keeps_port(setup) => add(Topic::Port, Answer::Yes, &format!("Its port is fixed at {port}.")),
        Some(_) if !running.recovery_enabled => {}
        Some(port) => add(Topic::Port, harm, &format!("Its port will change to {port}, which makes it another node.")),
    }
    reasons
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_apaches_old_versions_do_without_supervision() {
        let versions = ["2.6.0", "2.7.7", "2.6.0-cdh5.16.2", "2.7.3.2.6.5.0-292", "2.8.0", "3.5.0"];
        assert_eq!(versions.map(needs_supervision), [Some(false), Some(false), None, None, Some(true), Some(true)]);
    }

    #[test]
    fn a_container_survives_only_if_every_step_is_known_to_spare_it() {
        let safe = Steps { stop_kills: Some(false), systemd_kills: Some(false), start_recovers: Some(true) };
        let (yes, no) = (Some(true), Some(false));
        let usual = Position {
            has_pid_file: yes,
            is_on_read_only_disk: false,
            is_payload_in_unit: yes,
            is_wrapper_in_unit: yes,
        };
        let outside = Position { is_payload_in_unit: no, is_wrapper_in_unit: no, ..usual };
        for (steps, position, fate) in [
            (safe, usual, Fate::Survives),
            (safe, Position { is_on_read_only_disk: true, ..usual }, Fate::Leaks),
            (safe, Position { has_pid_file: None, ..usual }, Fate::Unknown),
            (Steps { stop_kills: None, ..safe }, usual, Fate::Unknown),
            (Steps { start_recovers: None, ..safe }, usual, Fate::Unknown),
            (Steps { stop_kills: yes, ..safe }, Position { has_pid_file: no, ..usual }, Fate::Leaks),
            (Steps { systemd_kills: yes, ..safe }, Position { has_pid_file: no, ..usual }, Fate::Killed),
            (Steps { systemd_kills: yes, ..safe }, Position { is_wrapper_in_unit: yes, ..outside }, Fate::Killed),
            (Steps { systemd_kills: None, ..safe }, usual, Fate::Unknown),
            (Steps { systemd_kills: yes, ..safe }, outside, Fate::Survives),
        ] {
            assert_eq!(steps.fate(position).0, fate);
        }
    }
}
