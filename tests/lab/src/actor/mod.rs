//! The running program playing a JVM, a NodeManager, `container-executor` or a helper.
//!
//! It takes its part from arguments of the form `-Dlab.KEY=VALUE`, and ignores the rest, which are there to be seen.

mod executor;
mod holdings;
mod node_manager;

use std::io::Write;
use std::os::unix::net::UnixStream;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use crate::sandbox::READY_SOCKET;

static TERMS: AtomicU32 = AtomicU32::new(0);

fn setting(key: &str) -> Option<String> {
    let prefix = format!("-Dlab.{key}=");
    std::env::args_os().find_map(|argument| Some(argument.to_str()?.strip_prefix(&prefix)?.to_owned()))
}

fn number(key: &str) -> Option<u64> {
    setting(key).map(|value| value.parse().unwrap())
}

pub fn act() -> ! {
    if std::env::current_exe().unwrap().ends_with("container-executor") {
        executor::run();
    }
    if let Some(state) = setting("node-manager") {
        node_manager::serve(state.into());
    }
    match setting("group").as_deref() {
        Some("own") => rustix::process::setpgid(None, None).unwrap(),
        Some(other) => panic!("no such group: {other}"),
        None => {}
    }
    for _ in 0..number("children").unwrap_or(0) {
        if fork() == 0 {
            rest();
        }
    }
    for _ in 0..number("depth").unwrap_or(0) {
        if fork() != 0 {
            rest();
        }
    }
    std::hint::black_box(vec![1u8; (number("megabytes").unwrap_or(0) << 20) as usize].leak());
    // Unlike the children, these share the memory that was just filled.
    for _ in 0..number("forks").unwrap_or(0) {
        if fork() == 0 {
            rest();
        }
    }
    for _ in 1..number("threads").unwrap_or(1) {
        spawn("worker", || rest());
    }
    if let Some(percent) = number("cpu") {
        spawn("busy", move || spin(percent));
    }
    let _held = holdings::open();
    let on_term = setting("term");
    if on_term.is_some() {
        catch(libc::SIGTERM, count_term);
    }
    if let Some(on_quit) = setting("quit") {
        catch(libc::SIGQUIT, if on_quit == "dump" { print_thread_dump } else { ignore });
    }
    announce();

    match setting("then").as_deref() {
        Some("lose-first-thread") => {
            spawn("survivor", || rest());
            // SAFETY: ends this thread alone, with no unwinding.
            unsafe { libc::syscall(libc::SYS_exit, 0) };
        }
        Some(chain @ ("fork-chain" | "session-chain")) => fork_chain(chain == "session-chain"),
        Some(other) => panic!("no such part: {other}"),
        None => {}
    }
    let Some(on_term) = on_term else { rest() };
    while TERMS.load(Relaxed) == 0 {
        // SAFETY: a plain system call. The timeout covers a signal that another thread took.
        unsafe { libc::poll(std::ptr::null_mut(), 0, 200) };
    }
    shut_down(&on_term)
}

fn shut_down(how: &str) -> ! {
    match how.split_once(':').unwrap_or((how, "")) {
        ("ignore", _) => rest(),
        ("block", _) => {
            spawn("SIGTERM handler", || rest());
            spawn("shutdown-hook-0", || rest());
            rest()
        }
        ("hook", marker) => {
            sleep(Duration::from_secs(1));
            std::fs::write(marker, TERMS.load(Relaxed).to_string()).unwrap();
        }
        ("escape", _) => {
            if fork() == 0 {
                rustix::process::setsid().unwrap();
                announce();
                rest();
            }
            sleep(Duration::from_millis(100));
        }
        _ => panic!("no such shutdown: {how}"),
    }
    std::process::exit(143)
}

/// Each process starts its successor and exits, faster than a scan can follow.
fn fork_chain(in_new_sessions: bool) -> ! {
    loop {
        sleep(Duration::from_micros(500));
        if fork() > 0 || std::path::Path::new("/run/lab/stop-forking").exists() {
            // SAFETY: a plain system call.
            unsafe { libc::_exit(0) };
        }
        if in_new_sessions {
            let _ = rustix::process::setsid();
        }
    }
}

fn announce() {
    if let Ok(mut stream) = UnixStream::connect(READY_SOCKET) {
        stream.write_all(setting("tag").unwrap_or_default().as_bytes()).unwrap();
    }
}

fn spawn(name: &str, work: impl FnOnce() + Send + 'static) {
    thread::Builder::new().name(name.to_owned()).stack_size(256 << 10).spawn(work).unwrap();
}

fn rest() -> ! {
    loop {
        thread::park();
    }
}

fn spin(percent: u64) {
    loop {
        let began = Instant::now();
        while began.elapsed() < Duration::from_millis(percent) {}
        sleep(Duration::from_millis(100 - percent));
    }
}

fn fork() -> i32 {
    // SAFETY: it is called only while the process has one thread.
    unsafe { libc::fork() }
}

fn catch(signal: i32, handler: extern "C" fn(i32)) {
    // SAFETY: the handlers touch only an atomic, or make one system call.
    unsafe { libc::signal(signal, handler as libc::sighandler_t) };
}

extern "C" fn count_term(_: i32) {
    TERMS.fetch_add(1, Relaxed);
}

extern "C" fn print_thread_dump(_: i32) {
    const DUMP: &[u8] = include_bytes!("thread_dump.txt");
    // SAFETY: a plain system call on constant data.
    unsafe { libc::write(libc::STDOUT_FILENO, DUMP.as_ptr().cast(), DUMP.len()) };
}

extern "C" fn ignore(_: i32) {}
