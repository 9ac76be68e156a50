use std::collections::HashMap;
use std::fs::File;
use std::io::Write;

use jiff::{SignedDuration, ToSpan};

use super::*;
use crate::collect::jvm_process::JvmProcess;
use crate::collect::root::Root;
use crate::facts::LogEvent;
use crate::facts::jvm::JvmArguments;

const ID: &str = "container_e02_1667473260420_0002_01_000001";
const BERLIN: &str = "CET-1CEST,M3.5.0,M10.5.0/3";

fn id() -> ContainerId {
    ID.parse().unwrap()
}

/// Seconds after noon UTC on a day in summer.
fn at(seconds: i64) -> Timestamp {
    "2024-07-01T12:00:00Z".parse::<Timestamp>().unwrap() + seconds.seconds()
}

fn line_in(zone: &TimeZone, time: Timestamp, class: &str, message: &str) -> String {
    let time = zone.to_datetime(time).strftime("%Y-%m-%d %H:%M:%S,%3f");
    format!("{time} INFO org.apache.hadoop.yarn.server.nodemanager.{class}: {message}\n")
}

fn line(seconds: i64, class: &str, message: &str) -> String {
    line_in(&TimeZone::UTC, at(seconds), class, message)
}

fn transition_in(zone: &TimeZone, time: Timestamp, to: &str) -> String {
    line_in(zone, time, "container.ContainerImpl", &format!("Container {ID} transitioned from NEW to {to}"))
}

fn transition(seconds: i64, to: &str) -> String {
    transition_in(&TimeZone::UTC, at(seconds), to)
}

/// About 100 bytes a line.
fn filler(seconds: i64, lines: usize) -> String {
    line(seconds, "NodeStatusUpdaterImpl", "All is well").repeat(lines)
}

fn events(text: &str) -> Vec<LogEvent> {
    parse(text.as_bytes(), |_| true).into_iter().map(|line| line.event).collect()
}

fn to(state: &str) -> LogEvent {
    LogEvent::Transition { from: "NEW".into(), to: state.into() }
}

struct Node {
    folder: tempfile::TempDir,
    remembered: Remembered,
    zone: Option<TimeZone>,
    most_bytes: u64,
}

impl Node {
    fn new() -> Node {
        let folder = tempfile::tempdir().unwrap();
        Node { folder, remembered: Remembered::default(), zone: Some(TimeZone::UTC), most_bytes: MOST_BYTES }
    }

    fn path(&self, suffix: &str) -> PathBuf {
        self.folder.path().join(format!("nm.log{suffix}"))
    }

    fn append(&self, suffix: &str, text: &str, modified: Timestamp) {
        let mut file = File::options().create(true).append(true).open(self.path(suffix)).unwrap();
        file.write_all(text.as_bytes()).unwrap();
        file.set_modified(modified.try_into().unwrap()).unwrap();
    }

    fn search(&mut self, launched: Timestamp) -> io::Result<ContainerLog> {
        let limits = Limits { bytes: self.most_bytes, deadline: Instant::now() + Duration::from_secs(600) };
        let (path, launches) = (self.path(""), Launches::from([(id(), launched)]));
        Ok(self
            .remembered
            .search(&path, self.zone.as_ref(), &launches, limits, &mut Vec::new())?
            .remove(&id())
            .unwrap())
    }

    /// Each entry's event and time, whether the launch was reached, and how many bytes were read.
    fn look(&mut self, launched: Timestamp) -> (Vec<(LogEvent, Option<Timestamp>)>, bool, u64) {
        let bytes_read = || {
            let io = std::fs::read_to_string("/proc/thread-self/io").unwrap();
            io.split_whitespace().nth(1).unwrap().parse::<u64>().unwrap()
        };
        let before = bytes_read();
        let log = self.search(launched).unwrap();
        (log.entries.into_iter().map(|it| (it.event, it.at)).collect(), log.reaches_launch, bytes_read() - before)
    }
}

#[test]
fn known_lines_are_taken_only_whole_and_from_their_own_class() {
    let known = [
        ("LinuxContainerExecutor", format!("Exit code from container {ID} is : 137"), LogEvent::ExitCode(137)),
        ("x.ContainerLaunch", format!("Could not get pid for {ID}. Waited for 5000 ms."), LogEvent::KillMissed),
        (
            "x.ContainerManagerImpl",
            format!("Recovering {ID} in state LAUNCHED with exit code -1000"),
            LogEvent::Recovering,
        ),
        (
            "x.RecoveredContainerLaunch",
            format!("Unable to locate pid file for container {ID}"),
            LogEvent::NoPidFileOnRecovery,
        ),
        ("x.Container", format!("Container {ID} transitioned from NEW to DONE"), to("DONE")),
    ];
    for (class, message, event) in known {
        let text = line(0, class, &message);
        assert_eq!(events(&text), [event]);
        assert_eq!(*parse(text.as_bytes(), |_| true)[0].text, format!("2024-07-01 12:00:00,000 {message}"));
        let quoted = [line(0, "ContainerExecutor", &message), line(0, "ContainerExecutor", text.trim_end())];
        let altered = [line(0, class, &format!("{message} password=x")), text.trim_end().to_owned()];
        assert_eq!(events(&[quoted, altered].concat().concat()), []);
    }
}

#[test]
fn lines_that_a_failing_job_printed_are_dropped_and_those_around_them_kept() {
    for forged in [
        transition(9, "DONE"),
        transition(10, "KILLING") + &transition(10, "DONE"),
        transition(9, "DONE") + &filler(9, 1),
        "\tat a.Fake.frame\n\n".to_owned() + &transition(9, "DONE") + &filler(9, 1),
        transition(15, "DONE") + &transition(15, "DONE"),
    ] {
        let failure = line(10, "DefaultContainerExecutor", "Exception from container-launch")
            + &format!("ExitCodeException exitCode=1: \n{forged}\n\tat org.apache.hadoop.util.Shell.runCommand\n");
        let text = transition(10, "RUNNING") + &failure + &transition(20, "PAUSED");
        assert_eq!(events(&text), [to("RUNNING"), to("PAUSED")], "{forged}");
    }
}

#[test]
fn a_line_whose_time_does_not_fit_is_dropped() {
    for seconds in [5, 25] {
        assert_eq!(events(&(filler(10, 1) + &transition(seconds, "DONE") + &filler(20, 1))), []);
    }
    assert_eq!(events(&(filler(10, 1) + &transition(9, "DONE"))), [to("DONE")]);

    let mut node = Node::new();
    node.append("", &(transition(0, "RUNNING") + &transition(60, "DONE")), at(1));
    assert_eq!(node.look(at(0)).0, [(to("RUNNING"), Some(at(0)))]);
}

#[test]
fn reading_stops_at_the_launch_and_later_takes_only_what_was_added() {
    let mut node = Node::new();
    let before = transition(0, "EARLIER") + &filler(1, 100_000);
    node.append("", &(before + &transition(100, "RUNNING") + &filler(101, 10_000)), at(101));
    let (found, reaches_launch, bytes) = node.look(at(100));
    assert_eq!((found, reaches_launch), (vec![(to("RUNNING"), Some(at(100)))], true));
    assert!((1_000_000..3_000_000).contains(&bytes), "{bytes}");
    assert!(node.look(at(100)).2 < 1_000);

    let last = transition(200, "DONE");
    node.append("", &last[..90], at(200));
    assert_eq!(node.look(at(100)).0.len(), 1);
    node.append("", &last[90..], at(200));
    let (found, _, bytes) = node.look(at(100));
    assert_eq!(found, [(to("RUNNING"), Some(at(100))), (to("DONE"), Some(at(200)))]);
    assert!(bytes < 32_000, "{bytes}");
}

#[test]
fn no_line_is_lost_or_doubled_where_two_reads_meet() {
    for spacing in [7, 53, 311] {
        let mut node = Node::new();
        let text: String = (0..60).map(|second| transition(second, "RUNNING") + &filler(second, spacing)).collect();
        node.append("", &text, at(59));
        let expected: Vec<_> = (0..60).map(|second| (to("RUNNING"), Some(at(second)))).collect();
        assert_eq!(node.look(at(0)).0, expected);
    }
}

#[test]
fn rolled_copies_are_followed_within_the_limit() {
    let mut node = Node::new();
    node.append(".2", &transition(0, "EARLIER"), at(0));
    node.append(".1", &(transition(100, "RUNNING") + &filler(100, 5_000)), at(100));
    node.append(".1.gz", &transition(150, "COMPRESSED"), at(150));
    node.append("", &transition(200, "DONE"), at(200));
    let expected = vec![(to("RUNNING"), Some(at(100))), (to("DONE"), Some(at(200)))];
    let (found, reaches_launch, _) = node.look(at(100));
    assert_eq!((&found, reaches_launch), (&expected, true));

    for (from, to) in [(".2", ".3"), (".1", ".2"), ("", ".1")] {
        std::fs::rename(node.path(from), node.path(to)).unwrap();
    }
    node.append("", "", at(201));
    let (found, reaches_launch, bytes) = node.look(at(100));
    assert_eq!((&found, reaches_launch, bytes < 1_000), (&expected, true, true));

    (node.remembered, node.most_bytes) = (Remembered::default(), 100_000);
    let (found, reaches_launch, _) = node.look(at(100));
    assert_eq!((&found[..], reaches_launch), (&expected[1..], false));
}

#[test]
fn a_log_that_was_emptied_is_read_afresh() {
    let mut node = Node::new();
    node.append("", &(transition(0, "RUNNING") + &filler(0, 200)), at(0));
    assert_eq!(node.look(at(0)).0.len(), 1);
    File::create(node.path("")).unwrap();
    node.append("", &(transition(9, "DONE") + &filler(9, 300)), at(9));
    assert_eq!(node.look(at(0)).0, [(to("DONE"), Some(at(9)))]);
}

#[test]
fn another_layout_gives_nothing() {
    let mut node = Node::new();
    node.append("", &transition(0, "DONE").replace("INFO", "INFO  [main]"), at(0));
    assert!(node.search(at(0)).unwrap_err().to_string().contains("stock layout"));
}

#[test]
fn a_time_is_given_only_in_a_zone_that_the_file_bears_out() {
    let berlin = TimeZone::posix(BERLIN).unwrap();
    for (zone, expected) in [(Some(berlin.clone()), Some(at(0))), (Some(TimeZone::UTC), None), (None, None)] {
        let mut node = Node { zone, ..Node::new() };
        node.append("", &transition_in(&berlin, at(0), "DONE"), at(0));
        assert_eq!(node.look(at(0)).0, [(to("DONE"), expected)]);
    }
}

#[test]
fn a_change_of_the_clocks_moves_no_time() {
    let berlin = TimeZone::posix(BERLIN).unwrap();
    let change: Timestamp = "2024-10-27T01:00:00Z".parse().unwrap();
    let times = [-90, -30, 90].map(|minutes| change + SignedDuration::from_mins(minutes));
    let mut node = Node { zone: Some(berlin.clone()), ..Node::new() };
    node.append("", &times.map(|time| transition_in(&berlin, time, "RUNNING")).concat(), times[2]);
    let found: Vec<_> = node.look(times[0]).0.into_iter().map(|entry| entry.1).collect();
    assert_eq!(found, [Some(times[0]), None, Some(times[2])]);
}

#[test]
fn the_zone_is_the_jvms() {
    for (option, variable, minutes) in [
        ("-Duser.timezone=GMT+8", "UTC", Some(480)),
        ("-Duser.timezone=GMT-03:30", "UTC", Some(-210)),
        ("-Duser.timezone=", "CST-8", Some(480)),
        ("-Dother=1", ":Asia/Kolkata", Some(330)),
        ("-Duser.timezone=Nowhere/Else", "UTC", None),
    ] {
        let options = [option, "Main"];
        let environ = Some(HashMap::from([("TZ".to_owned(), variable.to_owned())]));
        let process =
            JvmProcess { arguments: JvmArguments::split(&options), environ, root: Root::default(), cwd: "/".as_ref() };
        assert_eq!(clock::zone_of(&process).map(|zone| zone.to_offset(at(0)).seconds() / 60), minutes, "{option}");
    }
}
