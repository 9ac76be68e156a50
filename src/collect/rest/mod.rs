//! Asking a NodeManager about containers by id, at one of its own sockets.

mod allocations;
mod connection;
mod endpoint;
mod login;

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use serde_json::Value;

pub use allocations::{Allocations, allocations};
pub(super) use connection::enter_network_of;
pub use connection::{Connection, Inquiry};

use super::http::{Failure, Reply};
use super::proc_dir::ProcDir;
use crate::facts::{Answer, Config, Rest};
use crate::ids::ContainerId;
use crate::text::Text;

/// For all the questions to one NodeManager together, with the login.
pub const TIME_LIMIT: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Replies {
    pub rest: Rest,
    pub answers: BTreeMap<ContainerId, Answer>,
    /// What YARN granted to each container that it still lists.
    pub granted_mb: BTreeMap<ContainerId, u64>,
    /// It takes the place of the inquiry's `config`.
    pub live_config: Option<Config>,
}

/// Asks them side by side, so that one that hangs takes no time from another.
pub fn ask(proc: &ProcDir, inquiries: &[Inquiry], time_limit: Duration) -> Vec<Replies> {
    let deadline = Instant::now() + time_limit.min(TIME_LIMIT);
    std::thread::scope(|scope| {
        // Each needs a thread of its own anyway: it may have to enter another network namespace.
        let spawn = |inquiry| {
            std::thread::Builder::new().spawn_scoped(scope, move || {
                let mut replies = Replies::default();
                replies.rest = converse(proc, inquiry, deadline, &mut replies)
                    .map_or_else(|rest| rest, |port| Rest::Answering { port });
                replies
            })
        };
        let threads: Vec<_> = inquiries.iter().map(spawn).collect();
        let failed =
            || Replies { rest: Rest::Refused("no thread could be started to ask it".into()), ..Replies::default() };
        threads
            .into_iter()
            .map(|thread| thread.ok().and_then(|thread| thread.join().ok()).unwrap_or_else(failed))
            .collect()
    })
}

fn converse(proc: &ProcDir, inquiry: &Inquiry, deadline: Instant, replies: &mut Replies) -> Result<u16, Rest> {
    let connection = Connection::open(proc, inquiry, deadline)?;
    let port = connection.port();
    if inquiry.wants_live_config {
        match connection.live_config() {
            Ok(config) => replies.live_config = config,
            // A page that is too large says nothing about the other questions.
            Err(Failure::Protocol) => {}
            Err(failure) => return Err(describe(failure)),
        }
    }
    if inquiry.ids.is_empty() {
        let reply = connection.get_without_login("ws/v1/node/info");
        return match reply {
            // Asking for a login is an answer too.
            Err(Failure::NoLogin(_)) => Ok(port),
            _ if endpoint::is_node_info(&accepted(reply)?) => Ok(port),
            _ => Err(foreign_reply()),
        };
    }
    for &id in &inquiry.ids {
        match accepted(connection.get(&format!("ws/v1/node/containers/{id}"))) {
            Ok(reply) => note_answer(id, &reply, replies),
            // More questions than fit into the time are no fault of the NodeManager.
            Err(_) if !replies.answers.is_empty() => break,
            Err(rest) => return Err(rest),
        }
    }
    if replies.answers.is_empty() { Err(foreign_reply()) } else { Ok(port) }
}

fn accepted(reply: Result<Reply, Failure>) -> Result<Reply, Rest> {
    let reply = reply.map_err(describe)?;
    match reply.status {
        status @ (401 | 403) => Err(Rest::Refused(format!("it requires authentication (HTTP {status})").into())),
        status @ 300..=399 => Err(Rest::Refused(format!("it redirects (HTTP {status})").into())),
        _ => Ok(reply),
    }
}

fn describe(failure: Failure) -> Rest {
    match failure {
        Failure::TimedOut => Rest::Silent("it did not answer in time".into()),
        Failure::Connection(error) => Rest::Silent(error.into()),
        Failure::Protocol => foreign_reply(),
        Failure::NoLogin(why) => Rest::Refused(format!("it requires Kerberos (HTTP 401), and {why}").into()),
    }
}

fn foreign_reply() -> Rest {
    Rest::Refused("its reply is not a NodeManager's".into())
}

/// A 404 from a servlet filter or a wrong port must not pass for the NodeManager's own.
fn note_answer(id: ContainerId, reply: &Reply, replies: &mut Replies) {
    let body: Value = serde_json::from_slice(&reply.body).unwrap_or_default();
    let container = body.get("container").unwrap_or(&body);
    let error = body.get("RemoteException").unwrap_or(&body);
    let names_another = container["id"].as_str().is_some_and(|named| named.parse().ok() != Some(id));
    match (reply.status, container["state"].as_str()) {
        (200, Some(state)) if !names_another => {
            replies.answers.insert(id, Answer::State(Text::clipped(state, 40)));
            let granted = container["totalMemoryNeededMB"].as_u64();
            replies.granted_mb.extend(granted.map(|megabytes| (id, megabytes)));
        }
        (404, _) if error["exception"] == "NotFoundException" => drop(replies.answers.insert(id, Answer::NotFound)),
        _ => {}
    }
}
