//! A key in the UI's filter, over the saved reports of a large cluster.

use std::time::Instant;

use crossterm::event::{KeyCode, KeyEvent};
use ratatui::Terminal;
use ratatui::backend::TestBackend;
use ratatui::layout::Size;
use yreap::assessment::{Report, Summary};
use yreap::ids::Pid;
use yreap::tui::{App, Message, Theme, update, view};

use crate::median;

const HOSTS: usize = 5_000;
const CONTAINERS: usize = 100;
const APPLICATIONS: usize = 3_000;

/// Each is typed and then rubbed out. They match everywhere, on one host and nowhere, as text and as a regex.
const FILTERS: [&str; 7] = [
    "yarnchild",
    "worker-4321",
    "report-2999",
    "application_1667473260420_9999",
    "0123_01_777777",
    "^(spark|tez).*x$",
    "[0-9]{8}_7",
];

pub fn filter() {
    let sample: Report = serde_json::from_str(include_str!("../../fixtures/reports/v1.json")).unwrap();
    let reports = (0..HOSTS).map(|host| report(&sample, host)).collect();
    let began = Instant::now();
    let mut app = App::of_saved(reports, Theme { colours: true, unicode: true }, sample.generated_at);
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
fn report(sample: &Report, host: usize) -> Report {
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
    let containers: Vec<_> = (0..CONTAINERS).map(container).collect();
    Report { host: format!("worker-{host}").into(), summary: Summary::of(&containers), containers, ..sample.clone() }
}
