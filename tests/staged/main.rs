//! yreap against real processes in YARN's shapes, under a stand-in NodeManager.

mod bad_input;
mod blindness;
mod check;
mod commands;
mod executors;
mod formats;
mod habits;
mod hard_kills;
mod image_cases;
mod impact;
#[path = "../invariants/mod.rs"]
mod invariants;
mod invariants_here;
mod leaks;
mod look_alikes;
mod node_managers;
mod own_word;
mod owners;
mod refusals;
mod remains;
mod sandbox;
mod second_witness;
mod sudo;
mod ui;
mod ui_kills;
mod workers;

const PANIC_IN_UI: &str = "--panic-in-ui";

fn main() {
    if std::env::args_os().any(|argument| argument == PANIC_IN_UI) {
        return ui::panic_beside_the_ui();
    }
    let modules = [
        sandbox::CASES,
        leaks::CASES,
        look_alikes::CASES,
        habits::CASES,
        node_managers::CASES,
        second_witness::CASES,
        workers::CASES,
        executors::CASES,
        remains::CASES,
        blindness::CASES,
        own_word::CASES,
        refusals::CASES,
        hard_kills::CASES,
        commands::CASES,
        formats::CASES,
        bad_input::CASES,
        impact::CASES,
        owners::CASES,
        check::CASES,
        sudo::CASES,
        ui::CASES,
        ui_kills::CASES,
    ];
    // They spend their time waiting out kill windows.
    lab::suite::run(env!("CARGO_BIN_EXE_yreap"), 6, &modules);
}
