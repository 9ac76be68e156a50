//! The sentences about one container, which the UI, `explain`, the text report and a kill's preview share.

use std::collections::BTreeSet;

use jiff::Timestamp;

use crate::assessment::{Container, EvidenceCode, Holds, KilledBy, SignalSource, SignalTarget};
use crate::text::human;

pub const STUCK: &str = "It is stuck in shutdown, or still shutting down: its shutdown hooks are running.";

/// The id, and the reason by the name that the docs explain it under.
pub fn title(container: &Container) -> String {
    container.reason.map_or_else(|| container.id.to_string(), |reason| format!("{} ({reason})", container.id))
}

pub fn verdict(container: &Container, now: Timestamp) -> String {
    let duration = container.since.map(|since| format!(" for {}", human::age(since, now))).unwrap_or_default();
    format!("{}{duration}. {}", human::capitalized(container.status.to_string()), container.verdict)
}

pub fn confirmation(container: &Container) -> Option<String> {
    container.confirmed.then(|| "Its NodeManager itself says that it is over.".to_owned())
}

pub fn killed_by(container: &Container, now: Timestamp) -> Option<String> {
    container.killed_by.as_ref().map(|it| breaking_signal(it, now))
}

/// The date is left out if it is the same as `now`'s.
pub fn breaking_signal(it: &KilledBy, now: Timestamp) -> String {
    let target = match it.target {
        SignalTarget::Later(target) => &format!("its {target}"),
        SignalTarget::Session => "its session process",
        SignalTarget::Wrapper => "its wrapper",
        SignalTarget::Nodemanager => "its NodeManager",
    };
    let time = human::moment(it.at, now);
    match it.source {
        SignalSource::Yarn => format!("YARN sent {} to {target} at {time}.", it.signal),
        SignalSource::OomKiller => format!("The kernel ran out of memory and killed {target} at {time}."),
        SignalSource::Other | SignalSource::Later(_) => {
            format!("{} sent {} to {target} at {time}{}.", sender(it), it.signal, means(it))
        }
    }
}

fn sender(it: &KilledBy) -> String {
    let account = it.user.as_ref().map(ToString::to_string).or(it.uid.map(|uid| format!("uid {uid}")));
    match (it.login_user.as_deref(), account) {
        (Some(login), Some(account)) if login != account => format!("User {login}, as {account},"),
        (Some(login), _) => format!("User {login}"),
        (None, Some(account)) => format!("A process of {account}"),
        (None, None) => "An unknown process".to_owned(),
    }
}

fn means(it: &KilledBy) -> String {
    let program = match (&it.command, it.pid) {
        (Some(command), Some(pid)) => format!(" with {command} (pid {pid})"),
        (Some(command), None) => format!(" with {command}"),
        (None, Some(pid)) => format!(" with pid {pid}"),
        (None, None) => String::new(),
    };
    program + &it.terminal.as_ref().map(|terminal| format!(" from {terminal}")).unwrap_or_default()
}

/// Whose it is.
pub fn job(container: &Container) -> String {
    let name = container.application_name.as_ref().map_or(container.application_id.to_string(), |it| it.to_string());
    let state = container.application_state.as_ref().map(|state| format!(" ({state})")).unwrap_or_default();
    let user = container.user.as_ref().map_or("an unknown user".to_owned(), |user| format!("user {user}"));
    let queue = container.queue.as_ref().map(|queue| format!(" to queue {queue}")).unwrap_or_default();
    format!("Job: {name}{state}, submitted by {user}{queue}")
}

/// What it is to its application, and the account that it runs as if that is not the submitter's.
pub fn role(container: &Container) -> String {
    let framework = container.framework.as_ref().map(|framework| format!("{framework} ")).unwrap_or_default();
    let mut role = match container.application_master {
        Some(true) => format!("Role: {framework}application master"),
        _ => format!("Role: {framework}container"),
    };
    // Without a name, the line about the job has the id.
    if container.application_name.is_some() {
        role += &format!(" of {}", container.application_id);
    }
    let account = container.main_process().and_then(|process| process.run_as.as_ref());
    if let Some(account) = account.filter(|&account| Some(account) != container.user.as_ref()) {
        role += &format!(", running as {account}");
    }
    role
}

pub fn memory(container: &Container) -> String {
    let mut line = format!("Memory: {}", human::bytes(container.usage.rss_bytes));
    if container.rss_is_upper_bound {
        line += " at most (its workers may share pages)";
    }
    if let Some(limit) = container.limit_bytes {
        line += &format!(", with a limit of {}", human::bytes(limit));
    }
    if let Some(swap) = container.swap_bytes.filter(|&swap| swap > 0) {
        line += &format!(", and {} more in swap", human::bytes(swap));
    }
    line
}

/// One phrase for each kind of thing that it holds, the most harmful first.
pub fn holds(container: &Container) -> Vec<String> {
    let Some(holds) = &container.holds else { return Vec::new() };
    let writing = if container.is_lost_orphan() { "Still writing" } else { "Writing" };
    let ports = ports(holds);
    let mut phrases = Vec::new();
    let mut add = |verb: &str, list: String| {
        if !list.is_empty() {
            phrases.push(format!("{verb} {list}"));
        }
    };
    add(writing, human::list(&holds.writing));
    add("Holds a lock on", human::list(&holds.locks));
    add("Connected to", human::list(&holds.connections));
    add(if ports.len() == 1 { "Listens on port" } else { "Listens on ports" }, human::list(ports));
    add("Holds the GPU", human::list(&holds.gpus));
    // Less is only its own deleted scripts and logs.
    if holds.deleted_bytes >= 1 << 20 {
        phrases.push(format!("Keeps {} of deleted files on disk", human::bytes(holds.deleted_bytes)));
    }
    if !holds.complete {
        phrases.push("It may hold more than could be read".to_owned());
    }
    phrases
}

/// Like `holds`, but it also says so when there is nothing, or when nothing is known.
pub fn holds_or_why_not(container: &Container) -> Vec<String> {
    let phrases = holds(container);
    match &container.holds {
        _ if !phrases.is_empty() => phrases,
        Some(_) => vec!["It has no TCP socket, and writes no file outside its own folders".to_owned()],
        None if container.status.needs_attention() => vec!["Its open files and sockets were not read".to_owned()],
        None => Vec::new(),
    }
}

pub fn ports(holds: &Holds) -> BTreeSet<u16> {
    holds.listening.iter().map(|address| address.port()).collect()
}

/// Where to read what it has printed, if its logs are deleted.
pub fn deleted_logs(container: &Container) -> Option<String> {
    let logs = &container.holds.as_ref()?.deleted_logs;
    let places = human::list(logs.iter().map(|log| format!("{} at {}", log.name, log.path)));
    (!logs.is_empty()).then(|| format!("Its logs are deleted, but still open: {places}"))
}

pub fn log_dir(container: &Container) -> Option<String> {
    let heading = if deleted_logs(container).is_some() { "Logs were in" } else { "Logs" };
    container.log_dir.as_ref().map(|dir| format!("{heading}: {dir}"))
}

pub fn log_lines(container: &Container) -> Vec<String> {
    if container.log_lines.is_empty() {
        return Vec::new();
    }
    let quoted = container.log_lines.iter().map(|line| format!("  > {line}"));
    ["The NodeManager's log says:".to_owned()].into_iter().chain(quoted).collect()
}

/// `in_shutdown` is what a closer look at each of its processes showed.
pub fn needs_stuck_note(container: &Container, mut in_shutdown: impl Iterator<Item = bool>) -> bool {
    !container.shows(EvidenceCode::StuckInShutdown)
        && !container.shows(EvidenceCode::InShutdown)
        && in_shutdown.any(|stuck| stuck)
}
