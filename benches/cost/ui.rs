//! The UI beside top and htop, all three running at once at a refresh of 1 s.

use std::thread::sleep;
use std::time::{Duration, Instant};

use lab::process::{is_alive, stat};
use lab::sandbox::YREAP;
use lab::{Pid, Sandbox, Terminal};

use crate::median;

const WARM_UP: Duration = Duration::from_secs(5);
const MEASURED: Duration = Duration::from_secs(15);

pub fn open(sandbox: &Sandbox, program: &str) -> Terminal {
    sandbox.terminal(&format!("HOME=/run/lab exec {program}"), 120, 40)
}

pub fn compare(sandbox: &Sandbox) {
    let mut terminals = [YREAP, "top -d 1", "htop -t -d 10"].map(|program| open(sandbox, program));
    sleep(WARM_UP);
    assert!(terminals.iter().all(|terminal| is_alive(terminal.pid())), "the benchmark needs top and htop");
    let before = terminals.each_ref().map(|terminal| cpu_ms(terminal.pid()));
    sleep(MEASURED);
    let [own, top, htop] =
        [0, 1, 2].map(|index| (cpu_ms(terminals[index].pid()) - before[index]) / MEASURED.as_secs_f64());
    println!(
        "\nUI, CPU ms per second: yreap {own:.1}, top {top:.1} (ratio {:.2}), htop -t {htop:.1} (ratio {:.2})",
        own / top,
        own / htop
    );

    let [ui, top, htop] = &mut terminals;
    for other in [top, htop] {
        other.send("q");
        other.exit_code();
    }
    // Each of these changes the cursor's row or the footer. `*` unfolds every container, and `/` begins a filter.
    let keys = ["j", "k", "G", "g", "s", "s", "s", "s", "*", "G", "g", "*", "/", "y", "a", "\x7f", "\x7f", "\r"];
    let delays: Vec<f64> = keys.iter().cycle().take(5 * keys.len()).map(|key| delay_ms(ui, key)).collect();
    println!(
        "UI, a key to its frame: median {:.1} ms, slowest {:.1} ms",
        median(delays.clone()),
        delays.into_iter().fold(0.0, f64::max)
    );
}

/// Until the first output after the key, which comes only once the whole frame is ready.
fn delay_ms(terminal: &mut Terminal, key: &str) -> f64 {
    sleep(Duration::from_millis(37));
    let (bytes, began) = (terminal.bytes_received(), Instant::now());
    terminal.send(key);
    while terminal.bytes_received() == bytes {
        sleep(Duration::from_micros(100));
    }
    began.elapsed().as_secs_f64() * 1e3
}

pub fn soak(sandbox: &Sandbox) {
    let terminal = open(sandbox, YREAP);
    for minute in 1..=30 {
        sleep(Duration::from_secs(60));
        if minute == 1 || minute % 5 == 0 {
            let stat = stat(terminal.pid()).unwrap();
            println!(
                "minute {minute}: {:.1} MiB resident, {} threads",
                (stat.rss * procfs::page_size()) as f64 / 1048576.0,
                stat.num_threads
            );
        }
    }
}

pub fn cpu_ms(pid: Pid) -> f64 {
    // SAFETY: plain system calls that fill in plain data.
    let time = unsafe {
        let (mut clock, mut time) = (0, std::mem::zeroed::<libc::timespec>());
        assert!(libc::clock_getcpuclockid(pid, &mut clock) == 0 && libc::clock_gettime(clock, &mut time) == 0);
        time
    };
    time.tv_sec as f64 * 1e3 + time.tv_nsec as f64 / 1e6
}
