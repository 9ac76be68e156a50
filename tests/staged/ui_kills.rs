//! Kills from the UI, in a real pseudo-terminal.

use std::time::Duration;

use lab::process::is_alive;
use lab::terminal::{DOWN, ESCAPE};
use lab::{Job, Sandbox};

use crate::ui::{expect_cursor_on, stage};

lab::cases![
    a_kill_with_its_countdown,
    only_a_typed_y_goes_on,
    a_healthy_container_needs_a_typed_word,
    marks_survive_a_filter,
    one_key_kills_all_orphans_and_nothing_else,
    quitting_during_a_kill_says_what_was_done,
    readonly_has_no_actions,
];

fn a_kill_with_its_countdown(sandbox: &Sandbox) {
    let (worker, healthy, [orphan]) = stage(sandbox, "term=block");
    let mut terminal = sandbox.ui("");
    expect_cursor_on(&terminal, orphan.short_id());
    terminal.press("\x1b[20~", &format!("pid {} jvm     java MRAppMaster", orphan.jvm));
    terminal.press("y", "KILL in 2");
    terminal.expect("stuck in a shutdown hook");
    worker.launch(Job::new(2, 1));
    terminal.expect("2 running");
    assert!(is_alive(orphan.jvm));

    terminal.press("K", "needed KILL");
    assert!(!is_alive(orphan.jvm) && healthy.is_whole());
    terminal.send("q");
    assert_eq!(terminal.exit_code(), 0);
    terminal.expect_that("the outcome on the main screen", |it| it.is_restored() && it.text().contains("needed KILL"));
}

fn only_a_typed_y_goes_on(sandbox: &Sandbox) {
    let (_worker, _, [orphan]) = stage(sandbox, "");
    let mut terminal = sandbox.ui("");
    for key in ["\r", ESCAPE, "n", "Y", " "] {
        terminal.press("x", "y to kill");
        terminal.press(key, "Cancelled");
    }
    terminal.press("x", "y to kill");
    terminal.send("\x1b[200~y\x1b[201~");
    std::thread::sleep(Duration::from_millis(300));
    terminal.press(ESCAPE, "Cancelled");
    // Pastes in a terminal that does not mark them.
    terminal.press("x", "y to kill");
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

fn one_key_kills_all_orphans_and_nothing_else(sandbox: &Sandbox) {
    let (_worker, healthy, orphans @ [_, _]) = stage(sandbox, "");
    let mut terminal = sandbox.ui("");
    terminal.press("X", "Kill 2 processes in 2 containers?");
    terminal.press("y", "Done: 2 processes gone.");
    assert!(orphans.iter().all(|orphan| orphan.living().is_empty()) && healthy.is_whole());
    terminal.press(ESCAPE, "? help");
    terminal.expect_that("no orphan", |it| !it.text().contains("ORPHANED"));
    terminal.press("X", "No orphan was found");
}

fn quitting_during_a_kill_says_what_was_done(sandbox: &Sandbox) {
    let (_worker, _, [orphan]) = stage(sandbox, "term=block");
    let log = sandbox.system_log();
    let mut terminal = sandbox.ui("");
    terminal.press("x", "y to kill");
    terminal.press("y", "KILL in");
    terminal.press("q", "Quit? y: yes");
    terminal.press("n", "KILL in");
    terminal.press("\x03", "Quit? y: yes");
    terminal.press("y", "TERM but no KILL");
    assert!(terminal.exit_code() == 1 && is_alive(orphan.jvm) && log.take()[1].contains("result=interrupted"));
}

fn readonly_has_no_actions(sandbox: &Sandbox) {
    let (_worker, _, [orphan]) = stage(sandbox, "");
    let mut terminal = sandbox.ui("--readonly");
    for key in ["x", "X", "y", "d", "K", "\x1b[20~"] {
        terminal.send(key);
        std::thread::sleep(Duration::from_millis(100));
    }
    terminal.expect("started with --readonly");
    terminal.press("?", "this help");
    assert!(!terminal.text().contains("kill") && !terminal.text().contains("dump") && is_alive(orphan.jvm));
}
