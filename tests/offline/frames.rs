//! What the UI draws, and what its keys do to that.

pub mod driver;

use jiff::SignedDuration;
use yreap::assessment::{Control, Report, Summary};
use yreap::tui::{App, Effect, Message, Work};

use driver::{frame, full_report, live, live_report, press, saved_report, scanned, send};

fn full() -> App {
    live(scanned(full_report()))
}

/// The saved report with copies of its orphan, each larger than the last.
fn with_orphans(count: u64) -> Report {
    let mut report = saved_report();
    let orphan = report.containers.remove(0);
    let copies = (1..=count).map(|number| {
        let mut copy = orphan.clone();
        copy.id = format!("container_e02_1667473260420_0002_01_{number}").parse().unwrap();
        copy.usage.rss_bytes *= number;
        copy
    });
    report.containers.splice(..0, copies);
    report.summary = Summary::of(&report.containers);
    scanned(report)
}

/// The sequence numbers of the containers in the tree, from the top.
fn order(frame: &str) -> Vec<&str> {
    let rows = frame.lines().take_while(|line| !line.starts_with("\"─"));
    rows.filter_map(|line| line.split_once(" 000")).map(|(_, id)| &id[..11]).collect()
}

#[test]
fn the_first_screen_at_four_sizes() {
    for (width, height) in [(48, 14), (80, 24), (132, 40), (200, 50)] {
        insta::assert_snapshot!(format!("{width}x{height}"), frame(&mut full(), "", width, height));
    }
    insta::assert_snapshot!("nothing-but-a-scan", frame(&mut live(live_report()), "", 80, 24));
}

#[test]
fn pages() {
    for (name, keys) in [
        ("help", "?"),
        ("preview", "x"),
        ("forced-preview", "Gxfor"),
        ("session-process", "Gljj\r"),
        ("details", "\r"),
        ("memory", "m"),
        ("ghost", "/ghost\r"),
        ("stray", "/stray\r"),
        ("leftover", "/leftover\r"),
    ] {
        insta::assert_snapshot!(name, frame(&mut full(), keys, 80, 24));
    }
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
    for keys in ["", "?G", "xG", "\rG", "/[", "Gx", "mG", "*G"] {
        let mut app = full();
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
    assert!(folded.contains("> ORPHANED ▸ MRAppMaster") && !folded.contains("java MRAppMaster"));
    assert!(frame(&mut app, "l", 80, 40).contains("java MRAppMaster"));
    assert!(frame(&mut app, "*", 80, 40).contains("java YarnChild"));
    assert!(!frame(&mut app, "*", 80, 40).contains("└ java"));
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

#[test]
fn a_yes_counts_only_while_the_preview_is_on_the_screen() {
    let kills = |effects: Vec<Effect>| effects.iter().any(|effect| matches!(effect, Effect::Work(Work::Kill { .. })));
    let mut app = live(live_report());
    frame(&mut app, "", 80, 24);
    press(&mut app, 'x');
    assert!(!kills(press(&mut app, 'y')), "it has not been drawn yet");
    assert!(frame(&mut app, "", 80, 5).contains("Too small"));
    assert!(!kills(press(&mut app, 'y')));
    frame(&mut app, "", 80, 24);
    assert!(kills(press(&mut app, 'y')));
}

#[test]
fn all_orphans_means_what_it_does_on_the_command_line() {
    let mut report = with_orphans(3);
    report.containers[1].yarn_control = Control::Unknown;
    report.containers[2].since = None;
    let preview = frame(&mut live(scanned(report)), "/nothing\rX", 120, 50);
    for said in ["in 2 containers?", "YARN may still want it", "first waits", "whether the filter shows them"] {
        assert!(preview.contains(said), "{said}: {preview}");
    }
}

#[test]
fn the_costliest_problem_is_first_and_space_moves_on() {
    let mut report = with_orphans(3);
    report.containers[0].swap_bytes = Some(1 << 40);
    let marked = frame(&mut live(report), "  ", 80, 50);
    assert_eq!(order(&marked)[..3], ["2_01_000001", "2_01_000003", "2_01_000002"]);
    let gutters: Vec<&str> = marked.lines().filter(|line| line.contains("ORPHANED")).map(|line| &line[1..3]).collect();
    assert_eq!(gutters, [" *", " *", "> "]);
}

#[test]
fn sorting_keeps_all_of_the_selected_container_in_view() {
    let mut app = live(with_orphans(9));
    let sorted = frame(&mut app, "sss", 80, 24);
    let rows: Vec<&str> = sorted.lines().skip_while(|line| !line.starts_with("\">")).take(4).collect();
    assert!(rows[0].contains("0002_01_000009") && rows[3].contains("java MRAppMaster"), "{sorted}");
}

#[test]
fn no_line_is_empty_while_rows_are_cut_off() {
    for (keys, width, height) in [("", 80, 24), ("G", 80, 24), ("G", 200, 50), ("", 200, 50)] {
        let drawn = frame(&mut live(with_orphans(30)), keys, width, height);
        assert!(drawn.lines().all(|line| !line.trim_matches(['"', ' ']).is_empty()), "{drawn}");
    }
}

#[test]
fn a_filter_matches_names_queues_ports_and_files_and_counts() {
    for (filter, count) in
        [("dedupe", 2), ("^streaming$", 1), ("^4040$", 1), (":5432", 1), ("orders", 1), ("etl\\smap", 0)]
    {
        assert!(
            frame(&mut full(), &format!("/{filter}"), 80, 24).contains(&format!(" {count} of 7 match")),
            "{filter}"
        );
    }
}

#[test]
fn a_key_that_cannot_act_says_why() {
    for (keys, why) in [
        ("K", "there is none"),
        ("l", "nothing to unfold"),
        ("w", "does nothing"),
        ("\x1b", "nothing to clear"),
        ("/stray\rx", "leaves it alone"),
        ("/ghost\r ", "no process to end"),
        ("/ghost\rd", "Select a container"),
    ] {
        assert!(frame(&mut full(), keys, 80, 24).lines().last().unwrap().contains(why), "{keys}");
    }
    let mut saved = driver::open_saved(vec![saved_report()], Vec::new(), saved_report().generated_at);
    assert!(frame(&mut saved, "x", 80, 24).contains("run yreap on the host"));
}

#[test]
fn a_fleet_opens_on_its_hosts_with_the_worst_first() {
    let now = saved_report().generated_at + SignedDuration::from_mins(3);
    let healthy = |number: i64| {
        let mut report = Report { host: format!("worker-{number}").into(), ..saved_report() };
        report.generated_at -= SignedDuration::from_hours(24 * number);
        report.containers.remove(0);
        report.summary = Summary::of(&report.containers);
        report
    };
    let fleet = || driver::open_saved((0..5).map(healthy).chain([full_report()]).collect(), Vec::new(), now);
    insta::assert_snapshot!("cluster", frame(&mut fleet(), "", 80, 24));
    insta::assert_snapshot!("cluster-opened", frame(&mut fleet(), "\rj", 80, 24));
    for (keys, count, containers) in [
        ("/yarnchild", 6, 0),
        ("/revenue", 1, 1),
        ("/^worker-3$", 1, 3),
        ("o/yarnchild", 0, 0),
        ("o/etl", 1, 1),
        ("/^CON.*_0002_", 1, 1),
        ("/(spark|zz)x*$", 6, 0),
        ("/^(tez|11)$", 1, 1),
    ] {
        let drawn = frame(&mut fleet(), keys, 100, 50);
        assert!(drawn.contains(&format!("{count} of 6 hosts match")) && order(&drawn).len() == containers, "{drawn}");
    }
}
