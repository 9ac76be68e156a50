//! A stand-in for a ResourceManager's web port, on threads of the program that stages the worker.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::job::Container;

#[derive(Clone, Default)]
pub struct ResourceManager(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    applications: HashMap<String, Value>,
    requests: Vec<String>,
    behaviour: Behaviour,
}

#[derive(Clone, Copy, Default)]
pub enum Behaviour {
    #[default]
    Active,
    /// Sends every caller to this port.
    Standby(u16),
    /// Takes requests and answers none.
    Frozen,
}

impl ResourceManager {
    pub fn start(port: u16) -> ResourceManager {
        let listener = TcpListener::bind(("127.0.0.1", port)).unwrap();
        let manager = ResourceManager::default();
        let served = manager.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let served = served.clone();
                std::thread::spawn(move || served.converse(&stream));
            }
        });
        manager
    }

    pub fn add(&self, container: &Container, name: &str, queue: &str, state: &str) {
        let id = &container.application;
        let application = json!({"app": {"id": id, "name": name, "queue": queue, "state": state}});
        self.0.lock().unwrap().applications.insert(id.clone(), application);
    }

    pub fn behave(&self, behaviour: Behaviour) {
        self.0.lock().unwrap().behaviour = behaviour;
    }

    /// The applications that it has been asked about since the last call.
    pub fn take_requests(&self) -> Vec<String> {
        std::mem::take(&mut self.0.lock().unwrap().requests)
    }

    fn converse(&self, mut stream: &TcpStream) -> std::io::Result<()> {
        let mut lines = BufReader::new(stream).lines().map_while(Result::ok);
        while let Some(request) = lines.next() {
            lines.by_ref().take_while(|header| !header.is_empty()).for_each(drop);
            let path = request.split(' ').nth(1).unwrap_or_default();
            let id = path.trim_start_matches("/ws/v1/cluster/apps/");
            let mut state = self.0.lock().unwrap();
            state.requests.push(id.to_owned());
            let (status, body) = match (state.behaviour, state.applications.get(id)) {
                (Behaviour::Frozen, _) => continue,
                (Behaviour::Standby(port), _) => (
                    format!("307 Temporary Redirect\r\nLocation: http://127.0.0.1:{port}{path}"),
                    "This is standby RM.".to_owned(),
                ),
                (Behaviour::Active, Some(application)) => ("200 OK".to_owned(), application.to_string()),
                (Behaviour::Active, None) => (
                    "404 Not Found".to_owned(),
                    json!({"RemoteException": {"exception": "NotFoundException"}}).to_string(),
                ),
            };
            stream
                .write_all(format!("HTTP/1.1 {status}\r\nContent-Length: {}\r\n\r\n{body}", body.len()).as_bytes())?;
        }
        Ok(())
    }
}
