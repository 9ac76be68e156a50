//! Finding a NodeManager's web port among its sockets.

use std::net::{Ipv4Addr, SocketAddr};
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::collect::http::{Client, Failure, Reply};
use crate::collect::proc_dir::{ProcDir, Task};
use crate::collect::sockets::{self, HeldListener, Tables};
use crate::facts::{Config, Rest};
use crate::ids::Uid;

/// For each port that is only being tried.
const PROBE_LIMIT: Duration = Duration::from_millis(500);
const MOST_PORTS: usize = 8;

#[derive(Clone)]
pub struct Endpoint {
    pub address: SocketAddr,
    is_https: bool,
    /// `None` when its descriptors cannot be read, and only the socket's owner suggests that it is the NodeManager's.
    pub proof: Option<HeldListener>,
}

impl Endpoint {
    fn new(mut address: SocketAddr, is_https: bool, proof: Option<HeldListener>) -> Endpoint {
        // Java's IPv6 wildcard sockets take IPv4 too.
        let ip = address.ip().to_canonical();
        address.set_ip(if ip.is_unspecified() { Ipv4Addr::LOCALHOST.into() } else { ip });
        Endpoint { address, is_https, proof }
    }

    pub fn url(&self, path: &str) -> String {
        format!("{}://{}/{path}", if self.is_https { "https" } else { "http" }, self.address)
    }
}

pub struct Search<'a> {
    pub proc: &'a ProcDir,
    pub task: Task,
    pub uid: Option<Uid>,
    pub config: Option<&'a Config>,
    pub is_alone: bool,
}

impl Search<'_> {
    pub fn find(&self, client: &Client, deadline: Instant) -> Result<Endpoint, Rest> {
        let is_https = self.config.is_some_and(|config| config.https_only);
        let configured = self.config.and_then(|config| config.web_port).filter(|&port| port != 0);
        let port = configured.unwrap_or(if is_https { Config::DEFAULT_HTTPS_PORT } else { Config::DEFAULT_WEB_PORT });
        let not_listening = || Rest::Silent(format!("it is not listening on port {port}").into());
        let needs_root = || Rest::Refused("its port cannot be told without root".into());

        match sockets::listener_on(self.proc, self.task, port) {
            Ok(Some(listener)) => return Ok(Endpoint::new(listener.address, is_https, Some(listener))),
            Ok(None) => {}
            Err(_) if configured.is_none() && !self.is_alone => return Err(needs_root()),
            Err(_) => {
                let mut listeners = sockets::listeners(self.proc, self.task, Tables::all());
                let found = listeners.find(|it| it.local_address.port() == port && Some(Uid(it.uid)) == self.uid);
                let missing = || if configured.is_some() { not_listening() } else { needs_root() };
                return found.map(|entry| Endpoint::new(entry.local_address, is_https, None)).ok_or_else(missing);
            }
        }

        // The files may have changed, the port may be a free one, or the policy may be set in code, as MapR's is.
        let others = self.other_listeners().map_err(|_| needs_root())?;
        let is_listening = !others.is_empty();
        match others.into_iter().find_map(|listener| probe(client, listener, deadline)) {
            Some(endpoint) => Ok(endpoint),
            None if configured.is_some() || !is_listening => Err(not_listening()),
            None => Err(Rest::Refused("none of its ports answers as its REST port".into())),
        }
    }

    /// The likeliest first, and without those that are known to be something else, which would log a complaint.
    fn other_listeners(&self) -> rustix::io::Result<Vec<HeldListener>> {
        const LOCALIZER_PORT: u16 = 8040;
        const SHUFFLE_PORT: u16 = 13562;
        let known = [Some(LOCALIZER_PORT), Some(SHUFFLE_PORT), self.config.and_then(|config| config.rpc_port)];
        let mut listeners = sockets::held_listeners(self.proc, self.task)?;
        listeners.retain(|listener| !known.contains(&Some(listener.address.port())));
        listeners.sort_by_key(|it| !matches!(it.address.port(), Config::DEFAULT_WEB_PORT | Config::DEFAULT_HTTPS_PORT));
        listeners.truncate(MOST_PORTS);
        Ok(listeners)
    }
}

/// Tries both protocols, with no credentials.
fn probe(client: &Client, listener: HeldListener, deadline: Instant) -> Option<Endpoint> {
    let is_likely_https = listener.address.port() == Config::DEFAULT_HTTPS_PORT;
    // A default port is hardly a guess, and a busy NodeManager can be slow with its first handshake.
    let is_default = is_likely_https || listener.address.port() == Config::DEFAULT_WEB_PORT;
    for is_https in [is_likely_https, !is_likely_https] {
        let endpoint = Endpoint::new(listener.address, is_https, Some(listener.clone()));
        let deadline = if is_default { deadline } else { deadline.min(Instant::now() + PROBE_LIMIT) };
        match client.get(&endpoint.url("ws/v1/node/info"), None, deadline) {
            Ok(reply) => return is_node_info(&reply).then_some(endpoint),
            // No other port of a NodeManager asks for Kerberos over HTTP.
            Err(Failure::NoLogin(_)) => return Some(endpoint),
            Err(Failure::TimedOut) => return None,
            Err(Failure::Protocol | Failure::Connection(_)) => {}
        }
    }
    None
}

pub fn is_node_info(reply: &Reply) -> bool {
    serde_json::from_slice::<Value>(&reply.body).is_ok_and(|body| body["nodeInfo"].is_object())
}
