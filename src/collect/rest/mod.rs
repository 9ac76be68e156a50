//! Asking a NodeManager about containers by id, at one of its own sockets.

use std::collections::BTreeMap;
use std::net::{Ipv4Addr, SocketAddr};
use std::os::fd::AsFd;
use std::time::{Duration, Instant};

use rustix::thread::LinkNameSpaceType;
use serde_json::Value;
use ureq::http::Uri;
use ureq::unversioned::resolver::{ResolvedSocketAddrs, Resolver};
use ureq::unversioned::transport::{DefaultConnector, NextTimeout};

use super::proc_dir::{ProcDir, Task};
use super::sockets;
use crate::facts::{Answer, Config, Rest};
use crate::ids::{ContainerId, Uid};
use crate::text::Text;

/// For all the questions to one NodeManager together.
pub const TIME_LIMIT: Duration = Duration::from_secs(2);
/// For each port that is only being tried.
const PROBE_LIMIT: Duration = Duration::from_millis(500);
const LARGEST_REPLY: u64 = 1 << 20;

pub struct Inquiry {
    pub task: Task,
    pub uid: Option<Uid>,
    pub config: Option<Config>,
    /// No other NodeManager runs here, so a socket of its user on the default port is its own.
    pub is_alone: bool,
    /// The most important first. With none, it is only checked for answering.
    pub ids: Vec<ContainerId>,
}

pub type Replies = (Rest, BTreeMap<ContainerId, Answer>);

/// Asks them side by side, so that one that hangs takes no time from another.
pub fn ask(proc: &ProcDir, inquiries: &[Inquiry], time_limit: Duration) -> Vec<Replies> {
    let deadline = Instant::now() + time_limit.min(TIME_LIMIT);
    std::thread::scope(|scope| {
        // Each needs a thread of its own anyway: it may have to enter another network namespace.
        let spawn = |inquiry| {
            std::thread::Builder::new().spawn_scoped(scope, move || {
                let mut answers = BTreeMap::new();
                let rest = converse(proc, inquiry, deadline, &mut answers)
                    .map_or_else(|rest| rest, |port| Rest::Answering { port });
                (rest, answers)
            })
        };
        let threads: Vec<_> = inquiries.iter().map(spawn).collect();
        let failed = || (Rest::Refused("no thread could be started to ask it".into()), BTreeMap::new());
        threads
            .into_iter()
            .map(|thread| thread.ok().and_then(|thread| thread.join().ok()).unwrap_or_else(failed))
            .collect()
    })
}

fn converse(
    proc: &ProcDir,
    inquiry: &Inquiry,
    deadline: Instant,
    answers: &mut BTreeMap<ContainerId, Answer>,
) -> Result<u16, Rest> {
    if inquiry.config.as_ref().is_some_and(|config| config.https_only) {
        return Err(Rest::Refused("it serves HTTPS only".into()));
    }
    let candidates = candidates(proc, inquiry)?;
    enter_network_of(proc, inquiry.task)
        .map_err(|error| Rest::Refused(format!("its network namespace cannot be entered: {error}").into()))?;
    let client = Client::new();
    let is_web_port =
        |address, deadline| client.get(address, "info", deadline).map(|(_, body)| body["nodeInfo"].is_object());
    let address = match candidates[..] {
        [only] if !inquiry.ids.is_empty() => only,
        [only] => is_web_port(only, deadline)?.then_some(only).ok_or_else(foreign_reply)?,
        _ => (candidates
            .into_iter()
            .find(|&address| is_web_port(address, deadline.min(Instant::now() + PROBE_LIMIT)) == Ok(true)))
        .ok_or_else(|| Rest::Refused("none of its ports answers as its REST port".into()))?,
    };

    for &id in &inquiry.ids {
        match client.get(address, &format!("containers/{id}"), deadline) {
            Ok((status, body)) => answers.extend(answer(id, status, &body).map(|answer| (id, answer))),
            // More questions than fit into the time are no fault of the NodeManager.
            Err(_) if !answers.is_empty() => break,
            Err(rest) => return Err(rest),
        }
    }
    if answers.is_empty() && !inquiry.ids.is_empty() { Err(foreign_reply()) } else { Ok(address.port()) }
}

fn foreign_reply() -> Rest {
    Rest::Refused("its reply is not a NodeManager's".into())
}

/// A 404 from a servlet filter or a wrong port must not pass for the NodeManager's own.
fn answer(id: ContainerId, status: u16, body: &Value) -> Option<Answer> {
    let container = body.get("container").unwrap_or(body);
    let error = body.get("RemoteException").unwrap_or(body);
    match status {
        200 if container["id"].as_str().is_none_or(|named| named.parse().ok() == Some(id)) => {
            Some(Answer::State(Text::clipped(container["state"].as_str()?, 40)))
        }
        404 if error["exception"] == "NotFoundException" => Some(Answer::NotFound),
        _ => None,
    }
}

/// Where its REST port could be. Never empty.
fn candidates(proc: &ProcDir, inquiry: &Inquiry) -> Result<Vec<SocketAddr>, Rest> {
    const MOST_PORTS: usize = 8;
    let configured = inquiry.config.as_ref().and_then(|config| config.web_port).filter(|&port| port != 0);
    let port = configured.unwrap_or(Config::DEFAULT_WEB_PORT);
    let mut on_port = sockets::listeners(proc, inquiry.task).filter(|entry| entry.local_address.port() == port);
    let found = match sockets::open_by(proc, inquiry.task) {
        Ok(inodes) => on_port.find(|entry| inodes.clone().any(|inode| inode == entry.inode)),
        Err(_) if configured.is_some() || inquiry.is_alone => on_port.find(|entry| Some(Uid(entry.uid)) == inquiry.uid),
        Err(_) => return Err(Rest::Refused("its port cannot be told without root".into())),
    };
    let mut addresses = match found {
        Some(entry) => vec![entry.local_address],
        None if configured.is_some() => Vec::new(),
        None => sockets::listening(proc, inquiry.task)
            .map_err(|_| Rest::Refused("its port cannot be told without root".into()))?,
    };
    addresses.truncate(MOST_PORTS);
    for address in &mut addresses {
        // Java's IPv6 wildcard sockets take IPv4 too.
        let ip = address.ip().to_canonical();
        address.set_ip(if ip.is_unspecified() { Ipv4Addr::LOCALHOST.into() } else { ip });
    }
    if addresses.is_empty() {
        Err(Rest::Silent(format!("it is not listening on port {port}").into()))
    } else {
        Ok(addresses)
    }
}

fn enter_network_of(proc: &ProcDir, task: Task) -> rustix::io::Result<()> {
    // Each namespace has its own inode for this file, and unlike `ns/net` anyone may look at it.
    if proc.metadata(&task.path("net/tcp"))?.st_ino == proc.metadata("self/net/tcp")?.st_ino {
        return Ok(());
    }
    let namespace = proc.open_of(task, "ns/net")?;
    rustix::thread::move_into_link_name_space(namespace.as_fd(), Some(LinkNameSpaceType::Network))
}

/// The addresses are numeric. ureq's own resolver starts a thread for each request that has a timeout.
#[derive(Debug)]
struct Literal;

impl Resolver for Literal {
    fn resolve(&self, uri: &Uri, _: &ureq::config::Config, _: NextTimeout) -> Result<ResolvedSocketAddrs, ureq::Error> {
        let mut addresses = self.empty();
        addresses.push(uri.authority().and_then(|it| it.as_str().parse().ok()).ok_or(ureq::Error::HostNotFound)?);
        Ok(addresses)
    }
}

struct Client(ureq::Agent);

impl Client {
    fn new() -> Client {
        let config = ureq::Agent::config_builder()
            .proxy(None)
            .max_redirects(0)
            .http_status_as_error(false)
            .accept("application/json")
            .user_agent("yreap")
            .input_buffer_size(16 << 10)
            .output_buffer_size(4 << 10);
        Client(ureq::Agent::with_parts(config.build(), DefaultConnector::new(), Literal))
    }

    /// The status, and the body if it is JSON.
    fn get(&self, address: SocketAddr, path: &str, deadline: Instant) -> Result<(u16, Value), Rest> {
        let failure = |error| match error {
            ureq::Error::Timeout(_) => Rest::Silent("it did not answer in time".into()),
            ureq::Error::Io(error) => Rest::Silent(error.to_string().into()),
            _ => foreign_reply(),
        };
        let time_left = deadline
            .checked_duration_since(Instant::now())
            .ok_or_else(|| failure(ureq::Error::Timeout(ureq::Timeout::Global)))?;
        let request =
            self.0.get(format!("http://{address}/ws/v1/node/{path}")).config().timeout_global(Some(time_left));
        let mut reply = request.build().call().map_err(failure)?;
        match reply.status().as_u16() {
            status @ (401 | 403) => Err(Rest::Refused(format!("it requires authentication (HTTP {status})").into())),
            status @ 300..=399 => Err(Rest::Refused(format!("it redirects (HTTP {status})").into())),
            status => {
                let body = reply.body_mut().with_config().limit(LARGEST_REPLY).read_to_vec().map_err(failure)?;
                Ok((status, serde_json::from_slice(&body).unwrap_or_default()))
            }
        }
    }
}
