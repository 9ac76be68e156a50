//! The UI in a real pseudo-terminal.

use std::time::{Duration, Instant};

use lab::process::{self, Signal, is_alive, shell, wait_for, wait_for_exit};
use lab::sandbox::YREAP;
use lab::terminal::{DOWN, ESCAPE};
use lab::worker::outlast_kill_window;
use lab::{Account, Container, Job, Sandbox, Terminal, Worker};

lab::cases![
    a_kill_with_its_countdown,
    only_a_typed_y_goes_on,
    a_healthy_container_needs_a_typed_word,
    marks_survive_a_filter,
    the_cursor_follows_the_process,
    quitting_during_a_kill_says_what_was_done,
    readonly_has_no_actions,
    the_terminal_is_restored,
    suspend_and_resume,
    a_dropped_connection_ends_it,
    a_slow_scan_does_not_hold_up_keys,
    any_size_and_locale,
    the_practice_node_works_without_root,
];

fn stage<'a, const N: usize>(sandbox: &'a Sandbox, acting: &str) -> (Worker<'a>, Container, [Container; N]) {
    let worker = Worker::new(sandbox);
    let healthy = worker.launch(Job::new(1, 1));
    let orphans = std::array::from_fn(|index| worker.orphan(Job::new(5 + index, 1).acting(acting)));
    outlast_kill_window();
    (worker, healthy, orphans)
}

#[track_caller]
fn expect_cursor_on(terminal: &Terminal, text: &str) {
    terminal.expect_that(&format!("the cursor on {text}"), |terminal| {
        terminal.cursor_row().is_some_and(|row| row.contains(text))
    });
}

fn a_kill_with_its_countdown(sandbox: &Sandbox) {
    let (worker, healthy, [orphan]) = stage(sandbox, "term=block");
    let mut terminal = sandbox.ui("");
    expect_cursor_on(&terminal, orphan.short_id());
    terminal.press("\x1b[20~", &format!("{} jvm     java MRAppMaster: with group {}", orphan.jvm, orphan.session));
    terminal.press("y", "KILL in 2");
    terminal.expect("stuck in shutdown");
    worker.launch(Job::new(2, 1));
    terminal.expect("2 running");
    assert!(is_alive(orphan.jvm));

    terminal.press("K", "needed KILL");
    assert!(!is_alive(orphan.jvm) && healthy.is_whole());
    terminal.send("q");
    assert_eq!(terminal.exit_code(), 0);
    terminal.expect_that("the outcome on the main screen", |it| {
        it.is_restored() && it.text().contains("killed: needed KILL")
    });
}

fn only_a_typed_y_goes_on(sandbox: &Sandbox) {
    let (_worker, _, [orphan]) = stage(sandbox, "");
    let mut terminal = sandbox.ui("");
    for key in ["\r", ESCAPE, "n", "Y", " "] {
        terminal.press("x", "y goes on");
        terminal.press(key, "Cancelled");
    }
    terminal.press("x", "y goes on");
    terminal.send("\x1b[200~y\x1b[201~");
    std::thread::sleep(Duration::from_millis(300));
    terminal.press(ESCAPE, "Cancelled");
    // Pastes in a terminal that does not mark them.
    terminal.press("x", "y goes on");
    terminal.send("yyy");
    std::thread::sleep(Duration::from_millis(300));
    terminal.press("xy", "Cancelled");
    assert!(is_alive(orphan.jvm));
}

fn a_healthy_container_needs_a_typed_word(sandbox: &Sandbox) {
    let (worker, healthy, []) = stage(sandbox, "");
    let mut terminal = sandbox.ui("");
    expect_cursor_on(&terminal, "NodeManager");
    terminal.press("x", "Select a container");
    terminal.press(DOWN, &healthy.id);
    terminal.press("x", "NOT ORPHANED");
    terminal.press("y", "Esc: y_");
    terminal.press("\r", "Cancelled");
    assert!(healthy.is_whole());

    terminal.press("x", "NOT ORPHANED");
    terminal.press("force", "force_");
    terminal.press("\r", "Done: 3 processes gone.");
    assert!(healthy.living().is_empty() && is_alive(worker.pid));
}

fn marks_survive_a_filter(sandbox: &Sandbox) {
    let (_worker, healthy, [first, second, third]) = stage(sandbox, "children=1");
    let mut terminal = sandbox.ui("");
    terminal.press(" ", "[1 marked]");
    terminal.press(&format!("/^{}$\r", third.jvm), "[/^");
    expect_cursor_on(&terminal, third.short_id());
    assert!(!terminal.text().contains(first.short_id()));
    terminal.press(" ", "[2 marked]");
    terminal.press("x", "4 processes in 2 containers");
    terminal.press("y", "Done: 4 processes gone.");
    assert_eq!(
        ([&first, &second, &third].map(|orphan| is_alive(orphan.jvm)), healthy.is_whole()),
        ([false, true, false], true)
    );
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

fn quitting_during_a_kill_says_what_was_done(sandbox: &Sandbox) {
    let (_worker, _, [orphan]) = stage(sandbox, "term=block");
    let log = sandbox.system_log();
    let mut terminal = sandbox.ui("");
    terminal.press("x", "y goes on");
    terminal.press("y", "KILL in");
    terminal.press("\x03", "TERM but no KILL");
    assert!(terminal.exit_code() == 1 && is_alive(orphan.jvm) && log.take()[1].contains("result=interrupted"));
}

fn readonly_has_no_actions(sandbox: &Sandbox) {
    let (_worker, _, [orphan]) = stage(sandbox, "");
    let mut terminal = sandbox.ui("--readonly");
    for key in ["x", "y", "d", "K", "\x1b[20~"] {
        terminal.send(key);
        std::thread::sleep(Duration::from_millis(100));
    }
    terminal.press("?", "this help");
    assert!(!terminal.text().contains("kill") && !terminal.text().contains("dump") && is_alive(orphan.jvm));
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
    terminal.expect("Command: ");
    assert!(
        terminal.text().is_ascii()
            && (0..24).flat_map(|row| terminal.cells(row)).all(|cell| cell.look.colour.is_none())
    );
    assert!(
        terminal.cells(3).iter().all(|cell| cell.look.inverse),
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
    terminal.expect("1 orphan holding");
    terminal.expect("3 running");
    terminal.press("x", "y goes on");
    terminal.press("y", "ended on TERM");
    terminal.send("q");
    assert_eq!(terminal.exit_code(), 0);
    let owner = |pid| procfs::process::Process::new(pid).and_then(|process| process.uid()).ok();
    assert!(
        process::all().all(|it| owner(it.pid) != Some(Account::ETL.uid)) && healthy.is_whole() && is_alive(outside.jvm)
    );
}
