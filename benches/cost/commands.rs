//! The one-shot commands, each run in turn with ps and pgrep so that all meet the same conditions.

use std::process::Stdio;
use std::time::Instant;

use lab::process::{command, succeed};
use lab::sandbox::YREAP;
use lab::{Account, Container};

use crate::median;

const ROUNDS: usize = 15;

#[derive(Clone, Copy)]
struct Cost {
    cpu_ms: f64,
    wall_ms: f64,
}

pub fn compare(orphan: &Container) {
    let mut lines =
        vec!["ps -eww -o pid,ppid,pgid,sid,user,stat,rss,etimes,args".to_owned(), "pgrep -af java".to_owned()];
    lines.extend(["json", "text", "nagios", "prometheus"].map(|format| format!("{YREAP} --report --format {format}")));
    lines.extend([format!("{YREAP} explain {}", orphan.jvm), format!("{YREAP} kill --orphans --dry-run")]);
    let rounds: Vec<Vec<Cost>> = (0..ROUNDS).map(|_| lines.iter().map(|line| run(line)).collect()).collect();

    println!("| command | CPU ms | CPU ratio | wall ms | wall ratio | peak MiB |\n|---|--:|--:|--:|--:|--:|");
    for (index, line) in lines.iter().enumerate() {
        let absolute = |of: fn(Cost) -> f64| median(rounds.iter().map(|round| of(round[index])).collect());
        // Against whichever of ps and pgrep was cheaper in the same round.
        let ratio = |of: fn(Cost) -> f64| {
            median(rounds.iter().map(|round| of(round[index]) / of(round[0]).min(of(round[1]))).collect())
        };
        let (cpu, wall) = (|cost: Cost| cost.cpu_ms, |cost: Cost| cost.wall_ms);
        let name = line.replace(YREAP, "yreap");
        println!(
            "| `{name:.36}` | {:.1} | {:.2} | {:.1} | {:.2} | {:.1} |",
            absolute(cpu),
            ratio(cpu),
            absolute(wall),
            ratio(wall),
            peak_mib(line)
        );
    }
}

#[expect(clippy::zombie_processes, reason = "wait4 reaps it")]
fn run(line: &str) -> Cost {
    let words: Vec<&str> = line.split(' ').collect();
    let began = Instant::now();
    let child = command(words[0], Account::ROOT).args(&words[1..]).stdout(Stdio::null()).spawn().unwrap();
    // SAFETY: `rusage` is plain data, which wait4 fills in.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::wait4(child.id() as i32, &mut 0, 0, &mut usage);
        usage
    };
    let millis = |time: libc::timeval| time.tv_sec as f64 * 1e3 + time.tv_usec as f64 / 1e3;
    Cost { cpu_ms: millis(usage.ru_utime) + millis(usage.ru_stime), wall_ms: began.elapsed().as_secs_f64() * 1e3 }
}

/// Through GNU time: a child of ours would inherit our own peak.
fn peak_mib(line: &str) -> f64 {
    let script = format!("/usr/bin/time -q -f %M {line} 2>&1 >/dev/null; true");
    let printed = succeed(&mut lab::process::shell(&script, Account::ROOT));
    printed.trim().parse::<f64>().unwrap_or_else(|_| panic!("the benchmark needs GNU time: {printed}")) / 1024.0
}
