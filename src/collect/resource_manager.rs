//! Asking about applications at the ResourceManagers that a NodeManager's configuration names, and nowhere else.

use std::collections::{HashMap, VecDeque};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use serde_json::Value;
use ureq::http::Uri;
use ureq::tls::{Certificate, RootCerts, TlsConfig};

use super::http::{Client, Credentials, Reply, Session};
use super::kerberos::{self, Token};
use super::proc_dir::ProcDir;
use super::{config, lock, rest};
use crate::facts::{KerberosLogin, ResourceManagers, WebAddress};
use crate::ids::{ApplicationId, ContainerId, Uid};
use crate::text::Text;

/// When one ResourceManager has been silent for this long, the next is asked beside it.
const HEAD_START: Duration = Duration::from_millis(250);
const LONGEST_NAME: usize = 200;

#[derive(Clone, Debug, PartialEq)]
pub struct Application {
    pub name: Option<Text>,
    pub queue: Option<Text>,
    pub state: Text,
    /// The container of its master and the megabytes granted to it, for as long as it is counted.
    pub master: Option<(ContainerId, u64)>,
}

/// What is remembered of one NodeManager's ResourceManagers between inquiries. Clones share it.
#[derive(Clone, Default)]
pub struct Contacts(Arc<Mutex<ContactsState>>);

#[derive(Default)]
struct ContactsState {
    active: Option<WebAddress>,
    /// One for each, so that none is sent another's cookie.
    sessions: HashMap<WebAddress, Session>,
}

pub struct Inquiry {
    pub node_manager: config::Request,
    pub uid: Option<Uid>,
    pub login: Option<KerberosLogin>,
    pub servers: ResourceManagers,
    /// The most important first.
    pub ids: Vec<ApplicationId>,
    pub contacts: Contacts,
}

struct Conversation {
    proc: Arc<ProcDir>,
    inquiry: Inquiry,
    roots: RootCerts,
    deadline: Instant,
}

enum Event {
    /// `None` for an application that it does not tell about.
    Answer(ApplicationId, Option<Application>),
    /// It answers no further. A standby can name the active one.
    Ended { redirect: Option<Uri> },
}

/// Gives `note` each answer as it comes. It moves the calling thread into the NodeManager's network namespace.
pub fn ask(
    proc: Arc<ProcDir>,
    inquiry: Inquiry,
    deadline: Instant,
    mut note: impl FnMut(ApplicationId, Option<Application>),
) {
    if rest::enter_network_of(&proc, inquiry.node_manager.task).is_err() {
        return;
    }
    let mut untried = VecDeque::from(inquiry.servers.addresses.clone());
    let active = lock(&inquiry.contacts.0).active.clone();
    untried.make_contiguous().sort_by_key(|address| Some(address) != active.as_ref());
    let mut unanswered = inquiry.ids.clone();
    let roots = if inquiry.servers.is_https { roots(&proc, &inquiry.node_manager) } else { Vec::new() };
    let conversation = Arc::new(Conversation { proc, inquiry, roots: RootCerts::new_with_certs(&roots), deadline });

    let (sender, events) = mpsc::channel();
    let (mut under_way, mut needs_another, mut is_answered) = (0, true, false);
    while !unanswered.is_empty() && Instant::now() < deadline {
        if needs_another && let Some(address) = untried.pop_front() {
            let (conversation, ids, sender) = (conversation.clone(), unanswered.clone(), sender.clone());
            let thread = std::thread::Builder::new().spawn(move || conversation.hold(&address, &ids, &sender));
            under_way += usize::from(thread.is_ok());
        }
        if under_way == 0 {
            return;
        }
        match events.recv_timeout(HEAD_START) {
            Ok(Event::Answer(id, application)) => {
                unanswered.retain(|&other| other != id);
                note(id, application);
                (needs_another, is_answered) = (false, true);
            }
            Ok(Event::Ended { redirect }) => {
                // A redirect only chooses among the configured addresses.
                untried.make_contiguous().sort_by_key(|it| !redirect.as_ref().is_some_and(|uri| leads_to(uri, it)));
                under_way -= 1;
                needs_another = !is_answered || under_way == 0;
            }
            Err(RecvTimeoutError::Timeout | RecvTimeoutError::Disconnected) => needs_another = !is_answered,
        }
    }
}

/// The system's, and those of Hadoop's own trust store. One that cannot be read only leaves fewer.
fn roots(proc: &ProcDir, node_manager: &config::Request) -> Vec<Certificate<'static>> {
    let mut roots = config::trusted_certificates(proc, node_manager).unwrap_or_default();
    roots.extend(rustls_native_certs::load_native_certs().certs.iter().map(|it| Certificate::from_der(it).to_owned()));
    roots
}

fn leads_to(uri: &Uri, address: &WebAddress) -> bool {
    uri.host().is_some_and(|host| host.eq_ignore_ascii_case(&address.host)) && uri.port_u16() == Some(address.port)
}

impl Conversation {
    /// A send fails only when the answers are no longer wanted.
    fn hold(&self, address: &WebAddress, ids: &[ApplicationId], events: &Sender<Event>) {
        let contacts = &self.inquiry.contacts.0;
        let session = lock(contacts).sessions.entry(address.clone()).or_default().clone();
        let client = Client::new(TlsConfig::builder().root_certs(self.roots.clone()), session);
        let keys = NodeManagersKeys { conversation: self, address };
        let scheme = if self.inquiry.servers.is_https { "https" } else { "http" };
        let mut redirect = None;
        for &id in ids {
            let url = format!("{scheme}://{}:{}/ws/v1/cluster/apps/{id}", address.host, address.port);
            let Ok(reply) = client.get(&url, Some(&keys), self.deadline) else { break };
            let Some(answer) = answer(id, &reply) else {
                redirect = reply.redirect;
                break;
            };
            lock(contacts).active = Some(address.clone());
            if events.send(answer).is_err() {
                return;
            }
        }
        let _ = events.send(Event::Ended { redirect });
    }
}

/// `None` if it is not an active ResourceManager's reply.
fn answer(id: ApplicationId, reply: &Reply) -> Option<Event> {
    let body: Value = serde_json::from_slice(&reply.body).ok()?;
    let error = body.get("RemoteException").unwrap_or(&body);
    if matches!(reply.status, 403 | 404) && error["exception"].is_string() {
        return Some(Event::Answer(id, None));
    }
    let app = body.get("app").unwrap_or(&body);
    if reply.status != 200 || app["id"].as_str()?.parse().ok() != Some(id) {
        return None;
    }
    let text = |key: &str| app[key].as_str().filter(|it| !it.is_empty()).map(|it| Text::clipped(it, LONGEST_NAME));
    let application =
        Application { name: text("name"), queue: text("queue"), state: text("state")?, master: master(app) };
    Some(Event::Answer(id, Some(application)))
}

fn master(app: &Value) -> Option<(ContainerId, u64)> {
    // The link to its logs is the only field that names the container.
    let id = app["amContainerLogs"].as_str()?.split('/').find_map(|part| part.parse().ok())?;
    let megabytes = if app["runningContainers"] == 1 {
        app["allocatedMB"].as_u64()?
    } else {
        let partitions = app["resourceInfo"]["resourceUsagesByPartition"].as_array()?;
        partitions.iter().filter_map(|partition| partition["amUsed"]["memory"].as_u64()).max()?
    };
    (megabytes > 0).then_some((id, megabytes))
}

struct NodeManagersKeys<'a> {
    conversation: &'a Conversation,
    address: &'a WebAddress,
}

impl Credentials for NodeManagersKeys<'_> {
    fn check_server(&self) -> Result<(), String> {
        if self.address.is_named { Ok(()) } else { Err("the configuration names no ResourceManager".to_owned()) }
    }

    fn token(&self, deadline: Instant) -> Result<Token, String> {
        let Conversation { proc, inquiry, .. } = self.conversation;
        let login = inquiry.login.as_ref().ok_or("the configuration names no principal and keytab")?;
        let uid = inquiry.uid.ok_or("the NodeManager's account is not known")?;
        kerberos::token(proc, inquiry.node_manager.task, uid, &kerberos::at_host(login, &self.address.host), deadline)
    }
}
