//! Makes the README's picture: `cargo run --example screenshot > docs/screen.svg`.

use std::fmt::Write;
use std::process::ExitCode;

use lab::{Account, Sandbox};

const SIZE: (u16, u16) = (100, 28);
const CELL: (u16, u16) = (9, 19);
const INK: &str = "#d8d8d8";
const PAPER: &str = "#1c1c1c";

fn main() -> ExitCode {
    if std::env::args_os().any(|argument| argument == "--be-yreap") {
        return yreap::run(["yreap".into()]).into();
    }
    let Some(sandbox) = Sandbox::entered() else {
        return ExitCode::from(u8::from(!Sandbox::command(None).status().unwrap().success()));
    };
    lab::incident::stage(&sandbox, Account::YARN);
    let terminal =
        sandbox.terminal(&format!("exec {} --be-yreap", std::env::current_exe().unwrap().display()), SIZE.0, SIZE.1);
    // CPU shows from the second scan on.
    std::thread::sleep(std::time::Duration::from_millis(2500));
    terminal.expect("Still writing");

    let (width, height) = ((SIZE.0 + 2) * CELL.0, (SIZE.1 + 1) * CELL.1);
    let mut svg = format!(
        "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 {width} {height}' width='{width}' xml:space='preserve' \
         font-family='DejaVu Sans Mono,Menlo,Consolas,monospace' font-size='15'>\n\
         <rect width='{width}' height='{height}' rx='6' fill='{PAPER}'/>\n"
    );
    for row in 0..SIZE.1 {
        let cells = terminal.cells(row);
        let (mut x, y) = (CELL.0, (row + 1) * CELL.1);
        for run in cells.chunk_by(|a, b| a.look == b.look) {
            let (look, length) = (run[0].look, run.len() as u16 * CELL.0);
            let colour =
                look.colour.map_or(INK, |index| [INK, "#ff6b6b", "#7bd88f", INK, INK, "#d78fff"][usize::from(index)]);
            if look.inverse {
                writeln!(svg, "<rect x='{x}' y='{}' width='{length}' height='{}' fill='{colour}'/>", y - 14, CELL.1)
                    .unwrap();
            }
            let text: String = run.iter().map(|cell| cell.text.replace('&', "&amp;").replace('<', "&lt;")).collect();
            let (fill, weight) = (if look.inverse { PAPER } else { colour }, if look.bold { "bold" } else { "normal" });
            if !text.trim().is_empty() {
                writeln!(
                    svg,
                    "<text x='{x}' y='{y}' textLength='{length}' fill='{fill}' font-weight='{weight}'>{text}</text>"
                )
                .unwrap();
            }
            x += length;
        }
    }
    println!("{svg}</svg>");
    ExitCode::SUCCESS
}
