//! A stand-in NodeManager: it starts what it is told to, and answers REST from the files in its state folder.
//!
//! It holds a log open, which `worker_log` writes to, and its `/conf` gives the site file as it was at the start.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::os::unix::net::UnixListener;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use super::{number, rest, setting, spawn};
use crate::worker_log;

pub fn serve(state: PathBuf) {
    if setting("own-network").is_some() {
        crate::sandbox::bring_up_loopback();
    }
    let uid = number("uid").unwrap() as u32;
    // SAFETY: plain system calls. The saved uid 0 stands in for the setuid bit of `container-executor`.
    unsafe {
        if libc::geteuid() != uid {
            assert_eq!(libc::setresuid(uid, uid, 0), 0);
            libc::prctl(libc::PR_SET_DUMPABLE, 1);
        }
        let mut reap: libc::sigaction = std::mem::zeroed();
        reap.sa_flags = libc::SA_NOCLDWAIT;
        // As a subreaper it adopts orphans and, like the first process of many an image, never reaps them.
        match setting("subreaper") {
            Some(_) => libc::prctl(libc::PR_SET_CHILD_SUBREAPER, 1),
            None => libc::sigaction(libc::SIGCHLD, &reap, std::ptr::null_mut()),
        };
    }

    let conf = conf_page();
    hold_log_open();

    let _ = fs::remove_file(state.join("control"));
    let control = UnixListener::bind(state.join("control")).unwrap();
    spawn("launcher", move || {
        control.incoming().for_each(|order| start(serde_json::from_reader(order.unwrap()).unwrap()))
    });

    // As on the real one, the REST port is not the first that it opens.
    let rpc = TcpListener::bind("127.0.0.1:0").unwrap();
    spawn("rpc", move || rpc.incoming().for_each(drop));
    let web = TcpListener::bind(("0.0.0.0", number("port").unwrap() as u16)).unwrap();
    spawn("web", move || {
        for stream in web.incoming().flatten() {
            let (state, conf) = (state.clone(), conf.clone());
            spawn("handler", move || drop(converse(&stream, &state, &conf)));
        }
    });
}

fn conf_page() -> String {
    let class_path = std::env::var("CLASSPATH").unwrap_or_default();
    let site = fs::read(Path::new(class_path.split(':').next().unwrap()).join("yarn-site.xml")).unwrap_or_default();
    let property = |text: &str| {
        let (key, rest) = text.split_once("</name><value>")?;
        Some(json!({"key": key, "value": rest.split_once("</value>")?.0, "isFinal": false}))
    };
    let properties: Vec<Value> = String::from_utf8_lossy(&site).split("<name>").filter_map(property).collect();
    json!({"properties": properties}).to_string()
}

fn hold_log_open() {
    let Some(folder) = std::env::args().find_map(|it| Some(it.strip_prefix("-Dhadoop.log.dir=")?.to_owned())) else {
        return;
    };
    let mut log =
        fs::File::options().create(true).append(true).open(Path::new(&folder).join(worker_log::NAME)).unwrap();
    log.write_all(worker_log::line("NodeManager", "registered UNIX signal handlers").as_bytes()).unwrap();
    std::mem::forget(log);
}

#[expect(clippy::zombie_processes, reason = "SA_NOCLDWAIT reaps them")]
fn start(order: Value) {
    let argv: Vec<&str> = order["argv"].as_array().unwrap().iter().map(|word| word.as_str().unwrap()).collect();
    let mut command = Command::new(argv[0]);
    command.args(&argv[1..]).env_clear().env("PATH", crate::sandbox::PATH).current_dir(order["cwd"].as_str().unwrap());
    if order["as_root"] == true {
        // SAFETY: between fork and exec this only makes a system call.
        unsafe {
            command
                .pre_exec(|| if libc::setresuid(0, 0, 0) == 0 { Ok(()) } else { Err(std::io::Error::last_os_error()) })
        };
    }
    command.stdin(Stdio::null()).spawn().unwrap();
}

fn converse(mut stream: &TcpStream, state: &Path, conf: &str) -> std::io::Result<()> {
    let mut lines = BufReader::new(stream).lines().map_while(Result::ok);
    while let Some(request) = lines.next() {
        lines.by_ref().take_while(|header| !header.is_empty()).for_each(drop);
        let path = request.split(' ').nth(1).unwrap_or_default();
        fs::OpenOptions::new()
            .create(true)
            .append(true)
            .open(state.join("requests"))?
            .write_all(format!("{path}\n").as_bytes())?;
        let (path, query) = path.split_once('?').unwrap_or((path, ""));
        let is_named = query.contains("user.name=");
        let id = path.strip_prefix("/ws/v1/node/containers/");
        let (status, body) = match (fs::read_to_string(state.join("mode")).unwrap_or_default().as_str(), id) {
            ("hang", _) => rest(),
            ("kerberos", _) => ("401 Unauthorized\r\nWWW-Authenticate: Negotiate", String::new()),
            ("redirect", _) => ("307 Temporary Redirect\r\nLocation: http://127.0.0.1:9999/", String::new()),
            ("foreign", _) => ("404 Not Found", "<html>Not Found</html>".to_owned()),
            ("name-401", _) if !is_named => ("401 Unauthorized\r\nWWW-Authenticate: PseudoAuth", String::new()),
            ("name-403", _) if !is_named => ("403 Forbidden", String::new()),
            ("no-conf", _) if path == "/conf" => ("403 Forbidden", String::new()),
            _ if path == "/conf" => ("200 OK", conf.to_owned()),
            _ if path == "/ws/v1/node/containers" => ("200 OK", container_list(state).to_string()),
            (_, None) => {
                let info =
                    json!({"nodeHealthy": true, "nodeManagerVersion": "3.5.0", "totalPmemAllocatedContainersMB": 8192});
                ("200 OK", json!({"nodeInfo": info}).to_string())
            }
            (_, Some(id)) => match container(state, id) {
                Some(container) => ("200 OK", json!({"container": container}).to_string()),
                None => ("404 Not Found", json!({"RemoteException": {"exception": "NotFoundException"}}).to_string()),
            },
        };
        stream.write_all(format!("HTTP/1.1 {status}\r\nContent-Length: {}\r\n\r\n{body}", body.len()).as_bytes())?;
    }
    Ok(())
}

fn container(state: &Path, id: &str) -> Option<Value> {
    let container_state = fs::read_to_string(state.join(id)).ok()?;
    Some(json!({"id": id, "state": container_state, "totalMemoryNeededMB": 1024}))
}

fn container_list(state: &Path) -> Value {
    let names = state.read_dir().unwrap().flatten().filter_map(|entry| entry.file_name().into_string().ok());
    let ids = names.filter(|name| name.starts_with("container_"));
    json!({"containers": {"container": ids.filter_map(|id| container(state, &id)).collect::<Vec<_>>()}})
}
