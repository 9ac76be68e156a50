//! Drives the UI with no terminal, on reports that are made from the saved one.

use std::time::{Duration, Instant};

use crossterm::event::{KeyCode, KeyEvent};
use ratatui::Terminal;
use ratatui::backend::TestBackend;
use ratatui::layout::Size;
use serde_json::{Value, json};
use yreap::assessment::{Consent, LaunchKey, LiveLaunch, LiveProcess, Report, Role, SignalScope, Status};
use yreap::facts::ProcessDetail;
use yreap::ids::StartMs;
use yreap::render::saved::{self, Fleet, Freshness, Unread};
use yreap::tui::{App, Effect, Message, Powers, Theme, Work, update, view};

pub const THEME: Theme = Theme { colours: true, unicode: true };

pub fn saved_report() -> Report {
    saved::read(&[crate::fixture("reports/v1.json")], |found| found.report).unwrap().0.remove(0)
}

pub fn open_saved(reports: Vec<Report>, unread: Vec<Unread>, now: jiff::Timestamp) -> App {
    App::of_saved(Fleet::new(reports, unread, Freshness { now, max_age: Duration::from_secs(900) }), THEME)
}

/// The saved report, with something in every field that was added since.
pub fn full_report() -> Report {
    const GIB: u64 = 1 << 30;
    let mut report = serde_json::to_value(saved_report()).unwrap();
    let extend =
        |object: &mut Value, more: Value| object.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    let job = |name, queue, state, limit| json!({"application_name": name, "queue": queue, "application_state": state, "limit_bytes": limit * GIB});
    let jobs = [
        job("revenue-hourly", "batch", "FAILED", 32),
        job("nightly-dedupe", "batch", "RUNNING", 1),
        job("nightly-dedupe", "batch", "RUNNING", 1),
        job("clicks-ingest", "streaming", "RUNNING", 2),
    ];
    jobs.into_iter().enumerate().for_each(|(index, job)| extend(&mut report["containers"][index], job));
    report["containers"][3]["rss_is_upper_bound"] = true.into();
    let orphan = json!({
        "rss_bytes": 30 * GIB,
        "swap_bytes": 2 * GIB,
        "confirmed": true,
        "log_lines": ["2027-01-02 09:31:54,102 WARN Exit code from container container_e02_1667473260420_0002_01_000001 is : 137"],
        "killed_by": {
            "signal": "KILL", "at": "2027-01-02T09:31:54Z", "source": "other", "target": "session", "pid": 812,
            "command": "kill", "uid": 0, "user": "root", "login_user": "alice", "terminal": "pts/3",
        },
        "holds": {
            "complete": true, "writing": ["/data/out/orders.csv"], "locks": ["/data/out/.lock"],
            "listening": ["0.0.0.0:4040"], "connections": ["10.0.0.7:5432"], "gpus": ["/dev/nvidia0"],
            "deleted_bytes": 5 * GIB, "deleted_logs": [{"name": "stderr", "path": "/proc/11/fd/2"}],
        },
    });
    extend(&mut report["containers"][0], orphan);
    report["summary"]["orphaned_rss_bytes"] = (30 * GIB).into();
    let (ghost, over) = ("container_e02_1667473260420_0005_01_000002", "container_e02_1667473260420_0001_01_000007");
    let host = json!({
        "memory": {
            "total_bytes": 128 * GIB, "available_bytes": 10 * GIB, "swap_used_bytes": 2 * GIB,
            "yarn_capacity_bytes": 100 * GIB, "yarn_allocated_bytes": 4 * GIB,
            "containers_bytes": 303 << 20, "orphans_bytes": 30 * GIB, "other_bytes": 88 * GIB - (303 << 20),
            "largest_others": [{"pid": 700, "command": "java HRegionServer", "rss_bytes": 80 * GIB}],
        },
        "ghosts": [{
            "id": ghost, "state": "RUNNING", "node_manager_pid": 4, "session_id": 640,
            "warning": "Its pid 640 is now sshd's, which YARN's kill would hit.",
        }],
        "strays": [{
            "pid": 655, "command": "python3 helper.py", "run_as": "yarn", "why": "it runs as the NodeManager's account",
            "started_at": "2026-12-30T09:00:00Z", "rss_bytes": GIB, "cpu_ms": 0,
        }],
        "leftovers": [{"id": over, "kind": "cgroup", "name": "/cgroup/yarn/7", "remedy": "rmdir /cgroup/yarn/7"}],
    });
    extend(&mut report, host);
    serde_json::from_value(report).unwrap()
}

/// The saved report, with what only a scan can add.
pub fn live_report() -> Report {
    scanned(saved_report())
}

pub fn scanned(mut report: Report) -> Report {
    for container in &mut report.containers {
        container.live = Some(LiveLaunch {
            consent: match container.status {
                Status::Orphaned if container.is_lost_orphan() => Consent::Unattended,
                Status::Orphaned => Consent::Named,
                _ => Consent::Forced,
            },
            key: LaunchKey { id: container.id, owner: None, session: container.session_id, lone_wrapper: None },
            broken_for: container.since.map(|_| Duration::from_secs(3)),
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

pub fn live(report: Report) -> App {
    let mut app = App::new(Powers::Kill { grace: Duration::from_secs(30) }, THEME);
    send(&mut app, Message::Scanned(Ok(Box::new(report))));
    app
}

/// Also plays the thread that takes closer looks.
pub fn send(app: &mut App, message: Message) -> Vec<Effect> {
    let effects = update(app, message, Instant::now());
    for effect in &effects {
        if let Effect::Work(Work::LookAt(subjects)) = effect {
            let detail = ProcessDetail {
                command_line: "java -Ddb.password=**** Main".into(),
                ports: vec![40123],
                in_shutdown: false,
            };
            let details = subjects.iter().map(|subject| (subject.pid, detail.clone())).collect();
            send(app, Message::Looked { subjects: subjects.clone(), details });
        }
    }
    effects
}

pub fn press(app: &mut App, key: char) -> Vec<Effect> {
    let code = match key {
        '\r' => KeyCode::Enter,
        '\x1b' => KeyCode::Esc,
        key => KeyCode::Char(key),
    };
    send(app, Message::Key { key: KeyEvent::from(code), in_burst: false })
}

pub fn frame(app: &mut App, keys: &str, width: u16, height: u16) -> String {
    send(app, Message::Resize(Size { width, height }));
    for key in keys.chars() {
        press(app, key);
    }
    let mut terminal = Terminal::new(TestBackend::new(width, height)).unwrap();
    terminal.draw(|frame| view(app, frame)).unwrap();
    app.note_drawn();
    if width == 0 { String::new() } else { terminal.backend().to_string() }
}
