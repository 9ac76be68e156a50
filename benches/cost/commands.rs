//! The one-shot commands, each run in turn with ps and pgrep so that all meet the same conditions.

use std::process::Stdio;
use std::time::Instant;

use lab::process::{command, succeed};
use lab::sandbox::YREAP;
use lab::{Account, Container};

use crate::median;

const ROUNDS: usize = 15;

#[derive(Clone, Copy)]
pub struct Cost {
    pub cpu_ms: f64,
    wall_ms: f64,
}

const PS: &str = "ps -eww -o pid,ppid,pgid,sid,user,stat,rss,etimes,args";

pub fn compare(orphan: &Container) {
    // ps is markedly cheaper in the C locale, where it need not decode what it prints.
    let mut lines = [("C.UTF-8", PS), ("C.UTF-8", "pgrep -af java"), ("C", PS)]
        .map(|(locale, line)| (locale, line.to_owned()))
        .to_vec();
    let formats = ["json", "text", "nagios", "prometheus"].map(|format| format!("--report --format {format}"));
    let others = [
        format!("explain {}", orphan.jvm),
        "kill --orphans --dry-run".to_owned(),
        "check restart".to_owned(),
        "check empty".to_owned(),
    ];
    lines.extend(formats.iter().chain(&others).map(|arguments| ("C.UTF-8", format!("{YREAP} {arguments}"))));
    let rounds: Vec<Vec<Cost>> =
        (0..ROUNDS).map(|_| lines.iter().map(|(locale, line)| run(line, locale)).collect()).collect();

    println!(
        "| command | CPU ms | CPU ratio | CPU ratio, C locale | wall ratio | peak MiB |\n|---|--:|--:|--:|--:|--:|"
    );
    for (index, (locale, line)) in lines.iter().enumerate() {
        let typical = |of: &dyn Fn(&[Cost]) -> f64| median(rounds.iter().map(|round| of(round)).collect());
        // Against whichever of ps and pgrep was cheaper in the same round.
        let cpu_ratio = |ps: usize| typical(&|round| round[index].cpu_ms / round[ps].cpu_ms.min(round[1].cpu_ms));
        let wall_ratio = typical(&|round| round[index].wall_ms / round[0].wall_ms.min(round[1].wall_ms));
        let name = line.replace(YREAP, "yreap").replace(PS, &format!("LANG={locale} ps"));
        let (cpu, peak) = (typical(&|round| round[index].cpu_ms), peak_mib(line));
        println!("| `{name}` | {cpu:.1} | {:.2} | {:.2} | {wall_ratio:.2} | {peak:.1} |", cpu_ratio(0), cpu_ratio(2));
    }
}

#[expect(clippy::zombie_processes, reason = "wait4 reaps it")]
pub fn run(line: &str, locale: &str) -> Cost {
    let words: Vec<&str> = line.split(' ').collect();
    let began = Instant::now();
    let child =
        command(words[0], Account::ROOT).args(&words[1..]).env("LANG", locale).stdout(Stdio::null()).spawn().unwrap();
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
pub fn peak_mib(line: &str) -> f64 {
    let script = format!("/usr/bin/time -q -f %M {line} 2>&1 >/dev/null; true");
    let printed = succeed(&mut lab::process::shell(&script, Account::ROOT));
    printed.trim().parse::<f64>().unwrap_or_else(|_| panic!("the benchmark needs GNU time: {printed}")) / 1024.0
}
