//! The saved reports of a large cluster: reading them beside jq, and a key in the UI's filter.

use std::io::Write;
use std::time::Instant;

use crossterm::event::{KeyCode, KeyEvent};
use lab::sandbox::YREAP;
use ratatui::Terminal;
use ratatui::backend::TestBackend;
use ratatui::layout::Size;
use yreap::assessment::{Report, Summary};
use yreap::ids::Pid;
use yreap::render::saved::{Fleet, Freshness};
use yreap::tui::{App, Message, Theme, update, view};

use crate::commands::{peak_mib, run};
use crate::median;

const HOSTS: usize = 5_000;
const CONTAINERS: usize = 100;
/// As many as make the file 130 MB.
const CONTAINERS_IN_FILE: usize = 15;
const ROUNDS: usize = 3;
const APPLICATIONS: usize = 3_000;

/// Each is typed and then rubbed out. They match everywhere, on one host and nowhere, as text and as a regex.
const FILTERS: [&str; 8] = [
    "yarnchild",
    "worker-4321",
    "report-2999",
    "application_1667473260420_9999",
    "0123_01_777777",
    "^(spark|tez).*x$",
    "[0-9]{8}_7",
    "^(app|con).*e$",
];

pub fn stream() {
    let (sample, mut file) = (sample(), tempfile::NamedTempFile::new().unwrap());
    for host in 0..HOSTS {
        let line = serde_json::to_string(&report(&sample, host, CONTAINERS_IN_FILE)).unwrap() + "\n";
        file.write_all(line.as_bytes()).unwrap();
    }
    let (path, megabytes) = (file.path().to_str().unwrap(), file.as_file().metadata().unwrap().len() / 1_000_000);
    let lines = [
        format!("jq -r select(.summary.lost>0).host {path}"),
        format!("{YREAP} --format nagios --from {path}"),
        format!("{YREAP} --problems --from {path}"),
    ];
    let rounds: Vec<_> = (0..ROUNDS).map(|_| lines.each_ref().map(|line| run(line, "C.UTF-8").cpu_ms)).collect();
    println!("\n## fleet: {HOSTS} hosts in {megabytes} MB\n");
    println!("| command | CPU ms | CPU ratio | peak MiB |\n|---|--:|--:|--:|");
    println!("| jq | {:.0} | | |", median(rounds.iter().map(|round| round[0]).collect()));
    for (index, line) in lines.iter().enumerate().skip(1) {
        let cpu = median(rounds.iter().map(|round| round[index]).collect());
        let ratio = median(rounds.iter().map(|round| round[index] / round[0]).collect());
        let name = line.replace(YREAP, "yreap").replace(path, "FILE");
        println!("| `{name}` | {cpu:.0} | {ratio:.2} | {:.1} |", peak_mib(line));
    }
}

fn sample() -> Report {
    let sample = serde_json::from_str(include_str!("../../fixtures/reports/v1.json")).unwrap();
    Report { generated_at: jiff::Timestamp::now(), ..sample }
}

pub fn filter() {
    let sample = sample();
    let reports = (0..HOSTS).map(|host| report(&sample, host, CONTAINERS)).collect();
    let began = Instant::now();
    let fleet = Fleet::new(reports, Vec::new(), Freshness::unlimited());
    let mut app = App::of_saved(fleet, Theme { colours: true, unicode: true });
    println!("\n## fleet: {HOSTS} hosts of {CONTAINERS} containers\n");
    println!("Indexing them, once: {:.2} s", began.elapsed().as_secs_f64());

    let size = Size::new(120, 40);
    let mut terminal = Terminal::new(TestBackend::new(size.width, size.height)).unwrap();
    update(&mut app, Message::Resize(size), Instant::now());
    let mut delay_ms = |code| {
        let began = Instant::now();
        update(&mut app, Message::Key { key: KeyEvent::from(code), in_burst: false }, began);
        terminal.draw(|frame| view(&app, frame)).unwrap();
        began.elapsed().as_secs_f64() * 1e3
    };
    delay_ms(KeyCode::Char('/'));
    for text in FILTERS {
        let keys = text.chars().map(KeyCode::Char).chain(text.chars().map(|_| KeyCode::Backspace));
        let delays: Vec<f64> = keys.map(&mut delay_ms).collect();
        let slowest = delays.iter().copied().fold(0.0, f64::max);
        println!("/{text}, a key to its frame: median {:.1} ms, slowest {slowest:.1} ms", median(delays));
    }
}

/// One host in fifty has an orphan. No two containers share an id, and a host's are of many applications.
fn report(sample: &Report, host: usize, containers: usize) -> Report {
    let container = |index: usize| {
        let is_orphan = index == 0 && host.is_multiple_of(50);
        let mut container = sample.containers[if is_orphan { 0 } else { 1 + index % 3 }].clone();
        let (application, sequence) = ((host * 7 + index / 2 * 31) % APPLICATIONS, host * CONTAINERS + index);
        container.id = format!("container_e02_1667473260420_{application}_01_{sequence}").parse().unwrap();
        container.application_id = container.id.application();
        container.application_name = Some(format!("hourly-report-{application}").into());
        container.queue = Some(format!("team-{}", application % 20).into());
        for (number, process) in container.processes.iter_mut().enumerate() {
            process.pid = Pid((100_000 + sequence * 5 + number) as i32);
        }
        container
    };
    let containers: Vec<_> = (0..containers).map(container).collect();
    Report { host: format!("worker-{host}").into(), summary: Summary::of(&containers), containers, ..sample.clone() }
}
