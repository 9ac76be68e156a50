//! The UI in a real pseudo-terminal.

use std::time::{Duration, Instant};

use lab::process::{self, Signal, is_alive, shell, wait_for, wait_for_exit};
use lab::sandbox::YREAP;
use lab::terminal::{DOWN, ESCAPE};
use lab::worker::outlast_kill_window;
use lab::{Account, Container, Job, Sandbox, Terminal, Worker};

lab::cases![
    the_cursor_follows_the_process,
    the_terminal_is_restored,
    suspend_and_resume,
    a_dropped_connection_ends_it,
    a_slow_scan_does_not_hold_up_keys,
    any_size_and_locale,
    the_practice_node_works_without_root,
];

pub fn stage<'a, const N: usize>(sandbox: &'a Sandbox, acting: &str) -> (Worker<'a>, Container, [Container; N]) {
    let worker = Worker::new(sandbox);
    let healthy = worker.launch(Job::new(1, 1));
    let orphans = std::array::from_fn(|index| {
        // The largest comes first on the screen.
        worker.orphan(Job::new(5 + index, 1).acting(&format!("{acting} megabytes={}", 3 * (N - index))))
    });
    outlast_kill_window();
    (worker, healthy, orphans)
}

#[track_caller]
pub fn expect_cursor_on(terminal: &Terminal, text: &str) {
    terminal.expect_that(&format!("the cursor on {text}"), |terminal| {
        terminal.cursor_row().is_some_and(|row| row.contains(text))
    });
}

fn the_cursor_follows_the_process(sandbox: &Sandbox) {
    let (worker, _, [first, chosen, last]) = stage(sandbox, "");
    let mut terminal = sandbox.terminal(&format!("exec {YREAP}"), 100, 50);
    expect_cursor_on(&terminal, first.short_id());
    terminal.send(&DOWN.repeat(7));
    let row = format!(" {} ", chosen.jvm);
    expect_cursor_on(&terminal, &row);

    sandbox.kill(first.jvm);
    terminal.expect("2 orphans");
    expect_cursor_on(&terminal, &row);
    [2, 3].into_iter().for_each(|application| _ = worker.orphan(Job::new(application, 1)));
    terminal.expect("4 orphans");
    expect_cursor_on(&terminal, &row);

    // The next orphan moves up into its row, and must not become the target.
    sandbox.kill(chosen.jvm);
    terminal.expect("What was selected is gone");
    terminal.press("x", "Select a container");
    assert!(terminal.cursor_row().is_none() && is_alive(last.jvm));

    terminal.press("Z", "PAUSED");
    sandbox.kill(last.jvm);
    std::thread::sleep(Duration::from_millis(2200));
    assert!(terminal.text().contains("3 orphans"));
    terminal.press("Z", "2 orphans");
}

fn the_terminal_is_restored(sandbox: &Sandbox) {
    let ways: [&dyn Fn(&mut Terminal); 5] = [
        &|terminal| terminal.send("q"),
        &|terminal| terminal.send("\x03"),
        &|terminal| sandbox.signal(terminal.pid(), Signal::TERM),
        &|terminal| sandbox.signal(terminal.pid(), Signal::INT),
        &|terminal| sandbox.signal(terminal.pid(), Signal::HUP),
    ];
    for end in ways {
        let mut terminal = sandbox.ui("");
        assert!(!terminal.is_restored());
        end(&mut terminal);
        assert_eq!(terminal.exit_code(), 0);
        terminal.expect_that("a restored terminal", Terminal::is_restored);
    }

    let exe = std::env::current_exe().unwrap();
    let mut terminal = sandbox.terminal(&format!("exec {} {}", exe.display(), crate::PANIC_IN_UI), 80, 24);
    assert_eq!(terminal.exit_code(), 101);
    terminal
        .expect_that("the message on a restored terminal", |it| it.is_restored() && it.text().contains("staged panic"));
}

/// The binary has no way to make it panic, so this program runs the same code beside a thread that does.
pub fn panic_beside_the_ui() {
    std::thread::spawn(|| {
        lab::wait_until("raw mode", || crossterm::terminal::is_raw_mode_enabled().unwrap());
        std::thread::sleep(Duration::from_millis(500));
        panic!("staged panic");
    });
    yreap::run(["yreap".into(), "--readonly".into()]);
}

fn suspend_and_resume(sandbox: &Sandbox) {
    let mut terminal = sandbox.terminal("PS1='shell> ' exec bash --norc --noediting -i", 80, 24);
    terminal.press(&format!("{YREAP}\n"), "No YARN");
    terminal.press("\x1a", "Stopped");
    terminal.expect_that("a restored terminal", Terminal::is_restored);
    terminal.press("fg\n", "No YARN");
    terminal.press("?", "this help");
    terminal.send("q");
    terminal.expect_that("a restored terminal", Terminal::is_restored);
}

/// As under sudo, the process is in a session of its own and gets no SIGHUP.
fn a_dropped_connection_ends_it(sandbox: &Sandbox) {
    let script = format!("sleep 999 | script -qc 'setsid -w {YREAP}' /dev/null");
    let connection = sandbox.daemon(shell(&script, Account::ROOT).env("TERM", "xterm").env("SHELL", "/bin/sh"));
    let ui = wait_for("the UI to start", || process::all().find(|it| it.comm == "yreap" && it.num_threads >= 5)).pid;
    sandbox.signal(-connection, Signal::KILL);
    wait_for_exit(ui);
}

fn a_slow_scan_does_not_hold_up_keys(sandbox: &Sandbox) {
    let (worker, _, [_]) = stage(sandbox, "");
    worker.set_rest_mode("hang");
    let mut terminal = sandbox.ui("");
    terminal.expect("alive but not answering");
    // Each scan now takes 2 s, so twenty keys that each waited for one would take 40 s.
    let began = Instant::now();
    for _ in 0..10 {
        terminal.press("?", "this help");
        terminal.press(" ", "ORPHANED");
    }
    assert!(began.elapsed() < Duration::from_secs(10));
}

fn any_size_and_locale(sandbox: &Sandbox) {
    let (_worker, _, [orphan]) = stage(sandbox, "");
    let terminal = sandbox.terminal(&format!("LANG=C NO_COLOR=1 exec {YREAP}"), 80, 24);
    terminal.expect("Role: ");
    assert!(
        terminal.text().is_ascii()
            && (0..24).flat_map(|row| terminal.cells(row)).all(|cell| cell.look.colour.is_none())
    );
    assert!(
        terminal.cells(4).iter().all(|cell| cell.look.inverse),
        "the cursor's row is in reverse video from end to end"
    );

    for (columns, rows) in [(0, 0), (1, 1), (200, 3), (7, 60), (100, 30)] {
        terminal.resize(columns, rows);
        std::thread::sleep(Duration::from_millis(200));
    }
    expect_cursor_on(&terminal, orphan.short_id());
}

fn the_practice_node_works_without_root(sandbox: &Sandbox) {
    let example = std::path::Path::new(env!("CARGO_BIN_EXE_yreap")).with_file_name("examples/practice");
    assert!(example.exists(), "build it first: cargo build --example practice");
    // Somewhere that the practice node's own mounts will not cover.
    sandbox.bind(example, sandbox.folder("examples").join("practice"));
    sandbox.bind("/run/lab/examples", "/mnt");
    let (_worker, healthy, [outside]) = stage(sandbox, "");

    let mut terminal = sandbox.terminal("exec setpriv --reuid etl --regid etl --clear-groups /mnt/practice", 80, 24);
    for shown in
        ["2 orphans holding", "3 running", "4 x python3", "orders.csv", "orders.lock", "127.0.0.1:5432", "40123"]
    {
        terminal.expect(shown);
    }
    terminal.press("/ads\r", "2 of 5 match");
    terminal.press("d", "is blocked at");
    terminal.expect("\"shutdown-hook-0\"");
    assert!(!terminal.text().contains("\"main\""));
    terminal.press("g", "\"main\"");
    terminal.press(ESCAPE, "2 of 5 match");
    terminal.press(ESCAPE, "MRAppMaster");
    terminal.press("g", "orders.csv");
    terminal.press("x", "y to kill");
    terminal.press("y", "exited after TERM");
    terminal.send("q");
    assert_eq!(terminal.exit_code(), 0);
    let owner = |pid| procfs::process::Process::new(pid).and_then(|process| process.uid()).ok();
    assert!(
        process::all().all(|it| owner(it.pid) != Some(Account::ETL.uid)) && healthy.is_whole() && is_alive(outside.jvm)
    );
}
