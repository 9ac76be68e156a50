//! A conversation with one NodeManager, at one of its own sockets.

use std::os::fd::AsFd;
use std::time::Instant;

use rustix::thread::LinkNameSpaceType;
use serde_json::Value;
use ureq::tls::TlsConfig;

use super::endpoint::{Endpoint, Search};
use super::login::OwnKeys;
use crate::collect::config;
use crate::collect::http::{Client, Failure, Reply, Session};
use crate::collect::proc_dir::{ProcDir, Task};
use crate::facts::{Config, Rest};
use crate::ids::{ContainerId, Uid};

pub struct Inquiry {
    pub task: Task,
    pub uid: Option<Uid>,
    pub config: Option<Config>,
    /// No other NodeManager runs here, so a socket of its user on the default port is its own.
    pub is_alone: bool,
    /// The most important first. With no question at all, it is only checked for answering, which needs no login.
    pub ids: Vec<ContainerId>,
    /// Also ask for the configuration that it is running with.
    pub wants_live_config: bool,
    /// Do not contact the KDC.
    pub local_only: bool,
    /// Keep one for each NodeManager process, so that a later scan needs no new login.
    pub session: Session,
}

pub struct Connection<'a> {
    proc: &'a ProcDir,
    inquiry: &'a Inquiry,
    client: Client,
    endpoint: Endpoint,
    deadline: Instant,
}

impl<'a> Connection<'a> {
    /// It moves the calling thread into the NodeManager's network namespace.
    pub fn open(proc: &'a ProcDir, inquiry: &'a Inquiry, deadline: Instant) -> Result<Connection<'a>, Rest> {
        let Inquiry { task, uid, is_alone, .. } = *inquiry;
        enter_network_of(proc, task)
            .map_err(|error| Rest::Refused(format!("its network namespace cannot be entered: {error}").into()))?;
        // The kernel's word on whose socket it is says more than a certificate could, and the connection stays on this host.
        let client = Client::new(TlsConfig::builder().disable_verification(true), inquiry.session.clone());
        let endpoint = Search { proc, task, uid, config: inquiry.config.as_ref(), is_alone }.find(&client, deadline)?;
        Ok(Connection { proc, inquiry, client, endpoint, deadline })
    }

    pub fn port(&self) -> u16 {
        self.endpoint.address.port()
    }

    /// Logs in if the NodeManager asks for that.
    pub fn get(&self, path: &str) -> Result<Reply, Failure> {
        let Inquiry { task, uid, local_only, .. } = *self.inquiry;
        let login = self.inquiry.config.as_ref().and_then(|config| config.kerberos.as_ref());
        let keys = OwnKeys { proc: self.proc, task, uid, login, proof: self.endpoint.proof.as_ref(), local_only };
        self.client.get(&self.endpoint.url(path), Some(&keys), self.deadline)
    }

    pub fn get_without_login(&self, path: &str) -> Result<Reply, Failure> {
        self.client.get(&self.endpoint.url(path), None, self.deadline)
    }

    /// `None` for anything but a page of JSON.
    pub fn json(&self, path: &str) -> Option<Value> {
        let reply = self.get(path).ok().filter(|reply| reply.status == 200)?;
        serde_json::from_slice(&reply.body).ok()
    }

    /// What it is running with. `None` where the page is for administrators only.
    pub fn live_config(&self) -> Result<Option<Config>, Failure> {
        // Hadoop 2.6 goes by the parameter, and Hadoop 3 by the Accept header.
        Ok(config::from_live(&self.get("conf?format=json")?.body, self.inquiry.config.as_ref()))
    }
}

pub fn enter_network_of(proc: &ProcDir, task: Task) -> rustix::io::Result<()> {
    // Each namespace has its own inode for this file, and unlike `ns/net` anyone may look at it.
    if proc.metadata(&task.path("net/tcp"))?.st_ino == proc.metadata("self/net/tcp")?.st_ino {
        return Ok(());
    }
    let namespace = proc.open_of(task, "ns/net")?;
    rustix::thread::move_into_link_name_space(namespace.as_fd(), Some(LinkNameSpaceType::Network))
}
