//! The memory of the host, and of one process.

use std::fs::File;
use std::io::{BufRead, BufReader};

use rustix::io::Errno;

use super::proc_dir::{ProcDir, Task};
use crate::facts::Command;
use crate::text::Text;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct HostMemory {
    pub total_bytes: u64,
    pub available_bytes: u64,
    pub swap_used_bytes: u64,
}

/// What a process has in common with others, less its own share of that.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Shared {
    pub resident_bytes: u64,
    pub swapped_bytes: u64,
}

pub fn of_host(proc: &ProcDir) -> Option<HostMemory> {
    parse_meminfo(BufReader::new(File::from(proc.open_file("meminfo").ok()?)))
}

pub fn swapped(proc: &ProcDir, task: Task, buffer: &mut Vec<u8>) -> Option<u64> {
    let [bytes] = sum_fields(proc.read(task, "status", buffer).ok()?, ["VmSwap:"])?;
    bytes
}

/// The kernel walks every page of the process for this, and meanwhile the process cannot map memory.
pub fn shared(proc: &ProcDir, task: Task) -> Option<Shared> {
    // Before Linux 4.14 there is only the file that has the same lines for each mapping.
    let file = match proc.open_of(task, "smaps_rollup") {
        Err(Errno::NOENT) => proc.open_of(task, "smaps"),
        opened => opened,
    };
    parse_smaps(BufReader::new(File::from(file.ok()?)))
}

/// The program and its main class or script. The kernel's own name for a process can be set to a secret.
pub fn label(proc: &ProcDir, task: Task, buffer: &mut Vec<u8>) -> Option<Text> {
    let command =
        proc.with_arguments(task, buffer, |arguments| Command::parse(arguments, || proc.executable_name(task))).ok()?;
    Some(command.label).filter(|label| !label.is_empty())
}

fn parse_meminfo(text: impl BufRead) -> Option<HostMemory> {
    let names = ["MemTotal:", "MemAvailable:", "MemFree:", "Cached:", "SwapTotal:", "SwapFree:"];
    let [total, available, free, cached, swap, swap_free] = sum_fields(text, names)?;
    Some(HostMemory {
        total_bytes: total?,
        // Linux has estimated it since 3.14.
        available_bytes: available.or(Some(free? + cached?))?,
        swap_used_bytes: swap?.saturating_sub(swap_free?),
    })
}

fn parse_smaps(text: impl BufRead) -> Option<Shared> {
    let [resident, own, swapped, own_swapped] = sum_fields(text, ["Rss:", "Pss:", "Swap:", "SwapPss:"])?;
    Some(Shared {
        resident_bytes: resident?.saturating_sub(own?),
        // Before Linux 4.3, nothing says how much of the swap is shared.
        swapped_bytes: own_swapped.map_or(0, |own| swapped.unwrap_or(0).saturating_sub(own)),
    })
}

/// In bytes, the sum of the lines like `Pss:  12 kB` for each name. Other lines can hold any bytes.
fn sum_fields<const N: usize>(text: impl BufRead, names: [&str; N]) -> Option<[Option<u64>; N]> {
    let mut sums = [None; N];
    for line in text.split(b'\n') {
        let line = line.ok()?;
        for (name, sum) in names.iter().zip(&mut sums) {
            let Some(rest) = line.strip_prefix(name.as_bytes()) else { continue };
            let kibibytes: u64 = str::from_utf8(rest).ok()?.split_whitespace().next()?.parse().ok()?;
            *sum = Some(sum.unwrap_or(0) + kibibytes * 1024);
        }
    }
    Some(sums)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_old_kernel_lists_each_mapping_and_no_share_of_the_swap() {
        let mapping =
            b"7f00-7f10 rw-p 00000000 08:01 12 /d/\xb5\xc4\nRss: 80 kB\nPss: 10 kB\nSwap: 8 kB\nVmFlags: rd wr\n";
        assert_eq!(parse_smaps(&mapping.repeat(2)[..]), Some(Shared { resident_bytes: 140 << 10, swapped_bytes: 0 }));
        let rollup = b"Rss: 80 kB\nPss: 10 kB\nPss_Anon: 9 kB\nSwap: 8 kB\nSwapPss: 1 kB\n";
        assert_eq!(parse_smaps(&rollup[..]), Some(Shared { resident_bytes: 70 << 10, swapped_bytes: 7 << 10 }));
        assert_eq!(parse_smaps(&b""[..]), None);
    }

    #[test]
    fn without_the_kernels_estimate_the_cache_is_available() {
        let old =
            "MemTotal: 100 kB\nMemFree: 10 kB\nCached: 30 kB\nSwapCached: 1 kB\nSwapTotal: 9 kB\nSwapFree: 4 kB\n";
        let expected = HostMemory { total_bytes: 100 << 10, available_bytes: 40 << 10, swap_used_bytes: 5 << 10 };
        assert_eq!(parse_meminfo(old.as_bytes()), Some(expected));
        let new = format!("{old}MemAvailable: 35 kB\n");
        assert_eq!(parse_meminfo(new.as_bytes()), Some(HostMemory { available_bytes: 35 << 10, ..expected }));
    }
}
