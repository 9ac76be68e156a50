//! A soak on the real NodeManager. Jobs with ordinary habits come and go, leaks and restarts are injected, and the
//! clean-up runs without a pause. What the jobs themselves recorded decides whether it did right.
//!
//! `CHAOS_SEED` chooses the events, and `CHAOS_SECONDS` for how long they go on. `--nocapture` shows the counts.

mod dice;
mod node;
mod record;
mod score;

use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use dice::Dice;
use lab::Sandbox;
use node::{Ending, Node, Settings};
use score::{CleanUp, Score};

lab::cases![the_clean_up_ends_every_traceable_leak_and_nothing_else, with_the_watcher_it_misses_no_leak_of_any_kind];

const JOBS_AT_ONCE: usize = 6;
const HABITS_OF_A_JOB: usize = 3;
const ENDINGS_BETWEEN_MISHAPS: usize = 8;
const PAUSE_BETWEEN_ENDINGS: Duration = Duration::from_millis(1500);
/// The suite ends any test after ten minutes. For a longer soak, run several seeds.
const MOST_SECONDS: u64 = 480;

/// job.sh says what each of these does.
const PAYLOADS: [&str; 4] = ["plain", "titled", "bare", "jvm"];
const HABITS: [&str; 14] = [
    "child",
    "double-fork",
    "setsid",
    "daemon-in-root",
    "agent",
    "titled-daemon",
    "bare-daemon",
    "titled-sibling",
    "timeout",
    "pty",
    "untraceable-titled",
    "untraceable-bare",
    "forwarder",
    "server",
];
const ENDINGS: [Ending; 5] =
    [Ending::PayloadExits, Ending::ApplicationKilled, Ending::SessionKilled, Ending::WrapperKilled, Ending::KillMissed];

fn the_clean_up_ends_every_traceable_leak_and_nothing_else(sandbox: &Sandbox) {
    let score = soak(sandbox);
    assert_eq!((score.wrong_kills.len(), score.missed_leaks.len()), (0, 0), "wrong kills, and missed leaks");
}

fn with_the_watcher_it_misses_no_leak_of_any_kind(sandbox: &Sandbox) {
    let _watcher = sandbox.watcher();
    let score = soak(sandbox);
    let counts = [&score.wrong_kills, &score.missed_leaks, &score.missed_untraceable].map(Vec::len);
    assert_eq!(counts, [0; 3], "wrong kills, missed leaks, and missed leaks that had dropped every tie");
}

/// Starts the cluster, so whatever must see every job start has to be running already.
fn soak(sandbox: &Sandbox) -> Score {
    let (seed, seconds) = (setting("CHAOS_SEED", 1), setting("CHAOS_SECONDS", 150));
    assert!(seconds <= MOST_SECONDS, "CHAOS_SECONDS can be at most {MOST_SECONDS}");
    let node = Node::start(sandbox, Settings { recovery: false, rest_needs_login: true });
    let (sender, clean_ups) = mpsc::channel();
    let score = std::thread::scope(|scope| {
        // It stops when the soak drops the receiver, as it also does in a panic.
        scope.spawn(move || {
            while sender.send(CleanUp::run(sandbox)).is_ok() {
                std::thread::sleep(Duration::from_millis(300));
            }
        });
        let (dice, score) = (Dice::new(seed), Score::default());
        let soak = Soak { node, dice, score, clean_ups, began: Instant::now(), habits: vec![], endings: vec![] };
        soak.run(Duration::from_secs(seconds))
    });
    println!("seed {seed}, {seconds} s\n{score}");
    assert!(!score.leaks_ended.is_empty(), "no leak was ended, so the soak has shown nothing");
    score
}

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().unwrap_or_else(|_| panic!("{name} must be a number")))
}

struct Soak<'a> {
    node: Node<'a>,
    dice: Dice,
    score: Score,
    clean_ups: Receiver<CleanUp>,
    began: Instant,
    /// Those that have not been drawn yet.
    habits: Vec<&'static str>,
    endings: Vec<Ending>,
}

impl Soak<'_> {
    fn run(mut self, length: Duration) -> Score {
        self.fill();
        self.start_bystanders();
        let mut step = 0;
        while self.began.elapsed() < length {
            step += 1;
            if step % (ENDINGS_BETWEEN_MISHAPS + 1) == 0 {
                self.mishap(step / (ENDINGS_BETWEEN_MISHAPS + 1));
            } else {
                let job = self.dice.pick(&self.node.running());
                self.end(job);
            }
            self.fill();
            std::thread::sleep(PAUSE_BETWEEN_ENDINGS);
            self.judge();
        }
        self.node.running().into_iter().for_each(|job| self.end(job));
        lab::wait_until("every leak to be ended or counted", || {
            self.judge();
            self.score.is_settled(&self.node)
        });
        let (jobs, processes) = (self.node.jobs.len(), self.node.record.processes.len());
        println!("{jobs} jobs, {processes} processes, {} NodeManager mishaps", step / (ENDINGS_BETWEEN_MISHAPS + 1));
        self.score
    }

    fn note(&self, event: &str) {
        println!("{:5.1} s  {event}", self.began.elapsed().as_secs_f64());
    }

    fn fill(&mut self) {
        while self.node.running().len() < JOBS_AT_ONCE {
            let mut names: Vec<_> = (0..HABITS_OF_A_JOB).map(|_| self.dice.draw(&mut self.habits, &HABITS)).collect();
            names.sort_unstable();
            names.dedup();
            let mut habits: Vec<String> = names.iter().map(|name| self.with_arguments(name)).collect();
            let server = self.unused_server();
            habits.extend(server.map(|job| format!("client:{job}")));
            let payload = self.dice.pick(&PAYLOADS);
            self.note(&format!("job {} starts: {payload} {}", self.node.jobs.len(), habits.join(" ")));
            self.node.submit(payload, &habits, server);
        }
    }

    /// A forwarder passes on the variables of the newest job that has ended, or else of one on another node.
    fn with_arguments(&self, habit: &str) -> String {
        if habit != "forwarder" {
            return habit.to_owned();
        }
        let Some(job) = self.node.jobs.iter().rposition(|job| job.ended.is_some()) else {
            return "forwarder:container_1667473260420_0002_01_000001:31000".to_owned();
        };
        format!("forwarder:{}:{}", self.node.jobs[job].container, self.node.record.find(job, "session").unwrap().pid)
    }

    /// Its job must still be running. An idle server of a job that is over is a leak, and may be ended at any moment.
    fn unused_server(&self) -> Option<usize> {
        let has_server = |&job: &usize| self.node.record.find(job, "server").is_some_and(|server| server.is_alive());
        let is_unused = |&job: &usize| self.node.jobs.iter().all(|other| other.uses != Some(job));
        self.node.running().into_iter().filter(has_server).find(is_unused)
    }

    fn start_bystanders(&mut self) {
        let (work_dir, output) = (self.node.jobs[0].work_dir.clone(), self.node.jobs[1].output.clone());
        for (role, script) in [
            ("service", "exec {} sleep 9000".to_owned()),
            ("titled-service", "exec {} perl -e '$0 = \"agent: idle\"; sleep 9000'".to_owned()),
            ("service-with-no-session-leader", "{} env -i sleep 9000 &".to_owned()),
            ("terminal-in-a-work-dir", format!("script -qc 'cd {work_dir}; exec {{}} sleep 9000' /dev/null")),
            ("log-reader", format!("cd $(dirname {output}); exec {{}} tail -f {output}")),
        ] {
            self.node.start_bystander(role, &script);
        }
    }

    fn end(&mut self, job: usize) {
        let ending = self.dice.draw(&mut self.endings, &ENDINGS);
        self.note(&format!("job {job} ends: {ending:?}"));
        self.node.end(job, ending);
    }

    /// In turn: a second NodeManager, a restart that turns recovery on, one that recovers, and one that turns it off.
    fn mishap(&mut self, number: usize) {
        if number % 4 == 1 {
            self.note("a second NodeManager is started");
            return self.node.start_second_node_manager();
        }
        let settings = Settings { recovery: number % 4 != 0, rest_needs_login: self.dice.pick(&[false, true]) };
        self.note(&format!("the NodeManager is restarted with {settings:?}"));
        self.node.restart(settings);
    }

    fn judge(&mut self) {
        self.node.record.update();
        for run in self.clean_ups.try_iter() {
            self.score.add(&self.node, &run);
        }
        self.score.count_deaths(&self.node);
    }
}
