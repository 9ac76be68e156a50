//! What the UI draws, and what its keys do to that.

use std::time::{Duration, Instant};

use crossterm::event::{KeyCode, KeyEvent};
use ratatui::Terminal;
use ratatui::backend::TestBackend;
use ratatui::layout::Size;
use yreap::assessment::{Consent, LaunchKey, LiveLaunch, LiveProcess, Report, Role, SignalScope};
use yreap::facts::ProcessDetail;
use yreap::ids::StartMs;
use yreap::render::saved;
use yreap::tui::{App, Effect, Message, Powers, Theme, Work, update, view};

const THEME: Theme = Theme { colours: true, unicode: true };

fn saved_report() -> Report {
    saved::load(&[crate::fixture("reports/v1.json")]).unwrap().remove(0)
}

/// The saved report, with what only a scan can add.
fn live_report() -> Report {
    let mut report = saved_report();
    for container in &mut report.containers {
        let consent = if container.is_lost_orphan() { Consent::Unattended } else { Consent::Forced };
        container.live = Some(LiveLaunch {
            consent,
            key: LaunchKey { id: container.id, owner: None, session: container.session_id, lone_wrapper: None },
            broken_for: None,
            own_cgroup: None,
        });
        container.usage.cpu_percent = Some(container.processes[0].pid.0 as f32);
        for process in &mut container.processes {
            process.live = Some(LiveProcess {
                is_supervisor: false,
                start: StartMs(0),
                scope: if process.role == Role::Wrapper { SignalScope::Alone } else { SignalScope::Group },
            });
        }
    }
    report
}

fn live(report: Report) -> App {
    let mut app = App::new(Powers::Kill { grace: Duration::from_secs(30) }, THEME);
    send(&mut app, Message::Scanned(Ok(Box::new(report))));
    app
}

/// Also plays the thread that takes closer looks.
fn send(app: &mut App, message: Message) {
    for effect in update(app, message, Instant::now()) {
        if let Effect::Work(Work::LookAt(subjects)) = effect {
            let detail = ProcessDetail {
                command_line: "java -Ddb.password=**** Main".into(),
                ports: vec![40123],
                in_shutdown: false,
            };
            let details = subjects.iter().map(|subject| (subject.pid, detail.clone())).collect();
            send(app, Message::Looked { subjects, details });
        }
    }
}

fn frame(app: &mut App, keys: &str, width: u16, height: u16) -> String {
    send(app, Message::Resize(Size { width, height }));
    for key in keys.chars() {
        let code = match key {
            '\r' => KeyCode::Enter,
            '\x1b' => KeyCode::Esc,
            key => KeyCode::Char(key),
        };
        send(app, Message::Key { key: KeyEvent::from(code), in_burst: false });
    }
    let mut terminal = Terminal::new(TestBackend::new(width, height)).unwrap();
    terminal.draw(|frame| view(app, frame)).unwrap();
    if width == 0 { String::new() } else { terminal.backend().to_string() }
}

/// The sequence numbers of the containers in the tree, from the top.
fn order(frame: &str) -> Vec<&str> {
    frame.lines().filter_map(|line| line.split_once(" e02_1667473260420_000")).map(|(_, id)| &id[..11]).collect()
}

#[test]
fn the_first_screen_at_three_sizes() {
    for (width, height) in [(48, 14), (80, 24), (132, 40)] {
        insta::assert_snapshot!(format!("{width}x{height}"), frame(&mut live(live_report()), "", width, height));
    }
}

#[test]
fn pages() {
    for (name, keys) in
        [("help", "?"), ("preview", "x"), ("forced-preview", "jjjjjxfor"), ("session-process", "jjjjjjj\r")]
    {
        insta::assert_snapshot!(name, frame(&mut live(live_report()), keys, 80, 24));
    }
}

#[test]
fn a_cluster_of_saved_reports() {
    let mut healthy = Report { host: "nm-1".into(), ..saved_report() };
    healthy.containers.remove(0);
    healthy.summary = yreap::assessment::Summary::of(&healthy.containers);
    insta::assert_snapshot!("cluster", frame(&mut App::of_saved(vec![saved_report(), healthy], THEME), "", 80, 24));
}

#[test]
fn chinese_text_keeps_the_columns_aligned() {
    let mut report = live_report();
    report.containers[0].user = Some("数据平台".into());
    report.containers[0].processes[0].command = "java 用户行为分析任务的一个非常非常长的主类名称".into();
    insta::assert_snapshot!("chinese", frame(&mut live(report), "", 80, 24));
}

#[test]
fn no_size_breaks_any_screen() {
    for keys in ["", "?G", "xG", "\rG", "/[", "Gx"] {
        let mut app = live(live_report());
        frame(&mut app, keys, 80, 24);
        for (width, height) in
            [0, 1, 2, 3, 7, 16, 31, 60].into_iter().flat_map(|width| (0..15).map(move |height| (width, height)))
        {
            let drawn = frame(&mut app, "", width, height);
            assert!(width < 7 || height == 0 || drawn.contains("yreap"), "{keys:?} at {width}x{height}");
        }
    }
}

#[test]
fn sorting_and_filtering_keep_problems_first_and_containers_whole() {
    let shown = |keys| frame(&mut live(live_report()), keys, 100, 60);
    let (orphan, one, two, spark) = ("2_01_000001", "3_01_000002", "3_01_000003", "4_01_000002");
    assert_eq!(order(&shown("")), [orphan, one, two, spark]);
    assert_eq!(order(&shown("s")), [orphan, spark, one, two]);
    assert_eq!(order(&shown("ss")), [orphan, spark, two, one]);
    assert_eq!(order(&shown("o")), [orphan]);
    assert_eq!(order(&shown("/yarnchild|^ads$\r")), [one, two, spark]);
    assert_eq!(order(&shown("/spark\r\x1b")), [orphan, one, two, spark]);
    assert!(shown("/pyspark").contains("java YarnCoarseGrained"));
    assert!(shown("/(").contains("not a regex"));
}

#[test]
fn folding_inside_a_container_leaves_the_cursor_on_it() {
    let mut app = live(live_report());
    let folded = frame(&mut app, "jjjh", 80, 40);
    assert!(folded.contains("> ORPHANED     ▸ e02") && !folded.contains("java MRAppMaster"));
    assert!(frame(&mut app, "l", 80, 40).contains("java MRAppMaster"));
    assert!(!frame(&mut app, "*", 80, 40).contains("java YarnChild"));
}

#[test]
fn the_preview_is_frozen() {
    let mut app = live(live_report());
    let before = frame(&mut app, "x", 80, 24);
    let mut later = live_report();
    later.containers[0].processes[0].command = "something else".into();
    send(&mut app, Message::Scanned(Ok(Box::new(later))));
    assert_eq!(frame(&mut app, "", 80, 24), before);
}
