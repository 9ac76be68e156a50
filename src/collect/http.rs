//! A client for Hadoop's web ports: HTTP or HTTPS, and the logins that Hadoop's authentication filter asks for.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine};
use ureq::Body;
use ureq::http::header::{AUTHORIZATION, COOKIE, HOST, LOCATION, REFRESH, SET_COOKIE, WWW_AUTHENTICATE};
use ureq::http::{HeaderName, Response, Uri};
use ureq::tls::TlsConfigBuilder;
use ureq::unversioned::resolver::{DefaultResolver, ResolvedSocketAddrs, Resolver};
use ureq::unversioned::transport::{DefaultConnector, NextTimeout};

use super::kerberos::Token;
use super::lock;

/// The largest is `/conf`, which is some 200 KB on a stock cluster.
const LARGEST_REPLY: u64 = 4 << 20;
/// The UI scans every second, and a KDC that is down should neither stall each scan nor be asked that often.
const PAUSE_AFTER_FAILED_LOGIN: Duration = Duration::from_secs(30);

/// What is remembered of one server between requests. Clones share it. It has no `Debug`, because it holds the cookie.
#[derive(Clone, Default)]
pub struct Session(Arc<Mutex<SessionState>>);

#[derive(Clone, Default)]
struct SessionState {
    cookie: Option<String>,
    wants_name: bool,
    failed_login: Option<(Instant, String)>,
}

impl Session {
    /// A session that starts with this one's login, and whose failures this one does not learn of.
    pub fn detached(&self) -> Session {
        Session(Arc::new(Mutex::new(lock(&self.0).clone())))
    }
}

/// Where a Kerberos login comes from. The errors say why there is none.
pub trait Credentials {
    /// Asked just before each request that would carry a token or the cookie.
    fn check_server(&self) -> Result<(), String>;

    /// A token for `Authorization: Negotiate`. It is good for one request.
    fn token(&self, deadline: Instant) -> Result<Token, String>;
}

pub struct Reply {
    pub status: u16,
    pub body: Vec<u8>,
    /// Where it says to ask instead.
    pub redirect: Option<Uri>,
}

impl Reply {
    fn new(response: &Response<Body>, body: Vec<u8>) -> Reply {
        // Hadoop 2.6 sends `Refresh: 3; url=...` in place of a redirect.
        let refresh = headers(response, REFRESH).filter_map(|value| Some(value.split_once("url=")?.1));
        let redirect = headers(response, LOCATION).chain(refresh).find_map(|url| url.parse().ok());
        Reply { status: response.status().as_u16(), body, redirect }
    }
}

#[derive(Debug, PartialEq)]
pub enum Failure {
    TimedOut,
    /// The connection could not be made, or broke.
    Connection(String),
    /// What came back is not HTTP, or not the TLS that was expected.
    Protocol,
    /// It asks for Kerberos, and this is why no login was made.
    NoLogin(String),
}

pub struct Client {
    agent: ureq::Agent,
    session: Session,
}

impl Client {
    /// `tls` says which certificates to trust. No proxy is used and no redirect is followed.
    pub fn new(tls: TlsConfigBuilder, session: Session) -> Client {
        #[allow(
            deprecated,
            reason = "ring has no post-quantum key exchange, but neither has a JDK that Hadoop runs on"
        )]
        let provider = rustls::crypto::ring::default_provider();
        let tls = tls.unversioned_rustls_crypto_provider(Arc::new(provider));
        let config = ureq::Agent::config_builder()
            .proxy(None)
            .max_redirects(0)
            .http_status_as_error(false)
            .tls_config(tls.build())
            .accept("application/json")
            .user_agent("yreap")
            .input_buffer_size(16 << 10)
            // Active Directory's tickets list the account's groups, and a header must fit in here whole.
            .output_buffer_size(64 << 10);
        Client { agent: ureq::Agent::with_parts(config.build(), DefaultConnector::new(), NumericFirst), session }
    }

    /// Logs in only if the server asks for it and there are `credentials`.
    pub fn get(&self, url: &str, credentials: Option<&dyn Credentials>, deadline: Instant) -> Result<Reply, Failure> {
        let cookie = lock(&self.session.0).cookie.clone();
        let cookie = cookie.filter(|_| credentials.is_some_and(|credentials| credentials.check_server().is_ok()));
        let (response, body) = self.send(url, cookie.map(|cookie| (COOKIE, cookie)), deadline)?;
        if asks_for_kerberos(&response) {
            let credentials = credentials.ok_or_else(|| Failure::NoLogin("no login was tried".to_owned()))?;
            return self.log_in(url, credentials, deadline);
        }
        // Where anonymous callers are not allowed, Hadoop 2.6 answers 403, and later versions 401.
        let is_denied = matches!(response.status().as_u16(), 401 | 403);
        if is_denied && !std::mem::replace(&mut lock(&self.session.0).wants_name, true) {
            return self.get(url, credentials, deadline);
        }
        Ok(Reply::new(&response, body))
    }

    fn log_in(&self, url: &str, credentials: &dyn Credentials, deadline: Instant) -> Result<Reply, Failure> {
        let earlier_failure = lock(&self.session.0).failed_login.clone();
        if let Some((_, why)) = earlier_failure.filter(|(at, _)| at.elapsed() < PAUSE_AFTER_FAILED_LOGIN) {
            return Err(Failure::NoLogin(why));
        }
        let give_up = |why: String| {
            lock(&self.session.0).failed_login = Some((Instant::now(), why.clone()));
            Failure::NoLogin(why)
        };
        credentials.check_server().map_err(Failure::NoLogin)?;
        let token = credentials.token(deadline).map_err(give_up)?;
        // The server may have gone while the KDC was being asked.
        credentials.check_server().map_err(Failure::NoLogin)?;
        let authorization = (AUTHORIZATION, format!("Negotiate {}", BASE64_STANDARD.encode(token.bytes)));
        // Hadoop 2.6 chooses its own key by this header, and later versions by the ticket.
        let host = token.server_host.map(|host| (HOST, host));
        let (response, body) = self.send(url, [authorization].into_iter().chain(host), deadline)?;
        let (status, cookie) = (response.status().as_u16(), auth_cookie(&response));
        // With a cookie, the login worked and only this page is forbidden.
        if matches!(status, 401 | 403) && cookie.is_none() {
            return Err(give_up("it did not accept the ticket".to_owned()));
        }
        lock(&self.session.0).cookie = cookie;
        Ok(Reply::new(&response, body))
    }

    fn send(
        &self,
        url: &str,
        headers: impl IntoIterator<Item = (HeaderName, String)>,
        deadline: Instant,
    ) -> Result<(Response<Body>, Vec<u8>), Failure> {
        let time_left = deadline.checked_duration_since(Instant::now()).ok_or(Failure::TimedOut)?;
        let mut request = self.agent.get(url);
        if lock(&self.session.0).wants_name {
            request = request.query("user.name", "yreap");
        }
        for (name, value) in headers {
            request = request.header(name, value);
        }
        let mut response = request.config().timeout_global(Some(time_left)).build().call()?;
        // Reading it whole, even that of a refusal, lets the next request use the same connection.
        let body = response.body_mut().with_config().limit(LARGEST_REPLY).read_to_vec()?;
        Ok((response, body))
    }
}

impl From<ureq::Error> for Failure {
    fn from(error: ureq::Error) -> Failure {
        match error {
            ureq::Error::Timeout(_) => Failure::TimedOut,
            // This is how rustls's errors arrive.
            ureq::Error::Io(error) if error.kind() == std::io::ErrorKind::InvalidData => Failure::Protocol,
            ureq::Error::Io(error) => Failure::Connection(error.to_string()),
            _ => Failure::Protocol,
        }
    }
}

fn headers(response: &Response<Body>, name: HeaderName) -> impl Iterator<Item = &str> {
    response.headers().get_all(name).into_iter().filter_map(|value| value.to_str().ok())
}

fn asks_for_kerberos(response: &Response<Body>) -> bool {
    response.status() == 401 && headers(response, WWW_AUTHENTICATE).any(|scheme| scheme.starts_with("Negotiate"))
}

/// A refusal sets it too, to nothing.
fn auth_cookie(response: &Response<Body>) -> Option<String> {
    let mut pairs = headers(response, SET_COOKIE).filter_map(|cookie| cookie.split(';').next());
    let has_value = |pair: &&str| pair.strip_prefix("hadoop.auth=").is_some_and(|it| !it.trim_matches('"').is_empty());
    pairs.find(has_value).map(str::to_owned)
}

/// ureq's own resolver starts a thread for each request that has a timeout, even when the address is numeric.
#[derive(Debug)]
struct NumericFirst;

impl Resolver for NumericFirst {
    fn resolve(
        &self,
        uri: &Uri,
        config: &ureq::config::Config,
        timeout: NextTimeout,
    ) -> Result<ResolvedSocketAddrs, ureq::Error> {
        let Some(address) = uri.authority().and_then(|authority| authority.as_str().parse().ok()) else {
            return DefaultResolver::default().resolve(uri, config, timeout);
        };
        let mut addresses = self.empty();
        addresses.push(address);
        Ok(addresses)
    }
}
