//! A real pseudo-terminal, with an emulator to read the screen from.

use std::io::{Read, Write};
use std::num::NonZero;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use portable_pty::{Child, CommandBuilder, MasterPty, PtySize, native_pty_system};

use crate::process::{Pid, wait_for};
use crate::sandbox::{PATH, Sandbox, YREAP};

pub const DOWN: &str = "\x1b[B";
pub const ESCAPE: &str = "\x1b";

pub struct Terminal {
    master: Box<dyn MasterPty + Send>,
    keyboard: Box<dyn Write + Send>,
    child: Box<dyn Child + Send + Sync>,
    parser: Arc<Mutex<vt100::Parser>>,
    received: Arc<AtomicUsize>,
}

pub struct Cell {
    pub text: String,
    pub look: Look,
}

#[derive(Clone, Copy, PartialEq)]
pub struct Look {
    /// An index into the terminal's palette.
    pub colour: Option<u8>,
    pub bold: bool,
    pub inverse: bool,
}

impl Sandbox {
    pub fn terminal(&self, script: &str, columns: u16, rows: u16) -> Terminal {
        let pair = native_pty_system().openpty(PtySize { rows, cols: columns, ..PtySize::default() }).unwrap();
        let mut command = CommandBuilder::new("bash");
        command.args(["-c", script]);
        command.cwd("/");
        command.env_clear();
        for (name, value) in [("PATH", PATH), ("TERM", "xterm-256color"), ("LANG", "C.UTF-8"), ("TMPDIR", "/run/lab")] {
            command.env(name, value);
        }
        let child = pair.slave.spawn_command(command).unwrap();
        let parser = Arc::new(Mutex::new(vt100::Parser::new(at_least_one(rows), at_least_one(columns), 0)));
        let (mut output, screen) = (pair.master.try_clone_reader().unwrap(), parser.clone());
        let received = Arc::new(AtomicUsize::new(0));
        let counter = received.clone();
        std::thread::spawn(move || {
            let mut bytes = [0; 1 << 16];
            while let Ok(count @ 1..) = output.read(&mut bytes) {
                counter.fetch_add(count, Relaxed);
                screen.lock().unwrap().process(&bytes[..count]);
            }
        });
        Terminal { keyboard: pair.master.take_writer().unwrap(), master: pair.master, child, parser, received }
    }

    /// yreap at 80x24, once its first scan is on the screen.
    pub fn ui(&self, arguments: &str) -> Terminal {
        let terminal = self.terminal(&format!("exec {YREAP} {arguments}"), 80, 24);
        terminal.expect(" UTC");
        terminal
    }
}

impl Terminal {
    pub fn pid(&self) -> Pid {
        self.child.process_id().unwrap() as Pid
    }

    pub fn bytes_received(&self) -> usize {
        self.received.load(Relaxed)
    }

    fn screen(&self) -> vt100::Screen {
        self.parser.lock().unwrap().screen().clone()
    }

    pub fn text(&self) -> String {
        let screen = self.screen();
        screen.rows(0, screen.size().1.get()).collect::<Vec<_>>().join("\n")
    }

    pub fn cells(&self, row: u16) -> Vec<Cell> {
        let screen = self.screen();
        let cell = |cell: &vt100::Cell| {
            let colour = if let vt100::Color::Idx(index) = cell.fgcolor() { Some(index) } else { None };
            Cell {
                text: format!("{:1}", cell.contents()),
                look: Look { colour, bold: cell.bold(), inverse: cell.inverse() },
            }
        };
        (0..).map_while(|column| screen.cell(row, column)).map(cell).collect()
    }

    /// The row that the UI's cursor is on.
    pub fn cursor_row(&self) -> Option<String> {
        self.text().lines().find(|line| line.starts_with('>')).map(str::to_owned)
    }

    /// All at once, as a paste arrives.
    pub fn send(&mut self, bytes: &str) {
        self.keyboard.write_all(bytes.as_bytes()).unwrap();
    }

    /// One key, and then what it should bring to the screen.
    #[track_caller]
    pub fn press(&mut self, key: &str, expected: &str) {
        self.send(key);
        self.expect(expected);
    }

    #[track_caller]
    pub fn expect(&self, text: &str) {
        self.expect_that(&format!("{text:?}"), |terminal| terminal.text().contains(text));
    }

    #[track_caller]
    pub fn expect_that(&self, what: &str, test: impl Fn(&Terminal) -> bool) {
        let began = std::time::Instant::now();
        wait_for(what, || {
            assert!(began.elapsed().as_secs() < 40, "the screen never showed {what}:\n{}", self.text());
            test(self).then_some(())
        });
    }

    pub fn resize(&self, columns: u16, rows: u16) {
        self.parser.lock().unwrap().screen_mut().set_size(at_least_one(rows), at_least_one(columns));
        self.master.resize(PtySize { rows, cols: columns, ..PtySize::default() }).unwrap();
    }

    /// As a shell would want it back: echoing, on the main screen, with a cursor and plain pastes.
    pub fn is_restored(&self) -> bool {
        let screen = self.screen();
        let echoes = self.master.get_termios().is_some_and(|termios| termios.local_flags.bits() & libc::ECHO != 0);
        echoes && !screen.alternate_screen() && !screen.hide_cursor() && !screen.bracketed_paste()
    }

    pub fn exit_code(&mut self) -> u32 {
        wait_for("the program in the terminal to exit", || self.child.try_wait().unwrap()).exit_code()
    }
}

/// The emulator has no size 0, though a terminal can report one.
fn at_least_one(size: u16) -> NonZero<u16> {
    NonZero::new(size).unwrap_or(NonZero::<u16>::MIN)
}
