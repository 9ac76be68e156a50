//! Docker's stopped containers, from its files. Its daemon is never asked: on a sick host it is often what hangs.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use rustc_hash::FxHashSet;
use serde::Deserialize;

use super::proc_dir::ProcDir;
use crate::ids::{ContainerId, Pid};

const PID_FILE: &str = "/run/docker.pid";
const SETTINGS: &str = "/etc/docker/daemon.json";
const DEFAULT_DATA_ROOT: &str = "/var/lib/docker";
/// It has a folder for each running container, which spares us reading their files.
const RUNNING: &str = "/run/docker/containerd";
/// Docker may have any number of stopped containers that are not YARN's.
const MOST_FILES: usize = 256;

#[derive(Deserialize)]
struct Settings {
    #[serde(rename = "data-root", alias = "graph")]
    data_root: PathBuf,
}

/// Of `config.v2.json`. The rest holds the container's environment, and is not kept.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Container {
    name: String,
    state: State,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct State {
    running: bool,
}

/// Those that are named after a YARN container. `None` where Docker is not running, or its files cannot be read.
pub fn stopped_containers(proc: &ProcDir, buffer: &mut Vec<u8>) -> Option<impl Iterator<Item = ContainerId> + use<>> {
    let folders = data_root(proc, buffer)?.join("containers").read_dir().ok()?.flatten();
    let running: FxHashSet<OsString> =
        fs::read_dir(RUNNING).into_iter().flatten().flatten().map(|entry| entry.file_name()).collect();
    let others = folders.filter(move |folder| !running.contains(&folder.file_name()));
    Some(others.take(MOST_FILES).filter_map(|folder| id_if_stopped(&folder.path())))
}

fn id_if_stopped(folder: &Path) -> Option<ContainerId> {
    let container: Container = serde_json::from_slice(&fs::read(folder.join("config.v2.json")).ok()?).ok()?;
    if container.state.running {
        return None;
    }
    container.name.strip_prefix('/')?.parse().ok()
}

fn data_root(proc: &ProcDir, buffer: &mut Vec<u8>) -> Option<PathBuf> {
    let daemon = Pid::parse(fs::read_to_string(PID_FILE).ok()?.trim())?;
    // After a crash the file stays, and its number can go to anyone's process.
    if proc.metadata(&daemon.to_string()).ok()?.st_uid != 0 {
        return None;
    }
    let given = proc.with_arguments(daemon.into(), buffer, data_root_option).ok()?;
    let configured = || Some(serde_json::from_slice::<Settings>(&fs::read(SETTINGS).ok()?).ok()?.data_root);
    Some(given.or_else(configured).unwrap_or_else(|| DEFAULT_DATA_ROOT.into()))
}

fn data_root_option(arguments: &[&str]) -> Option<PathBuf> {
    let mut words = arguments.iter().flat_map(|argument| argument.splitn(2, '='));
    words.find(|word| ["--data-root", "--graph", "-g"].contains(word))?;
    words.next().map(PathBuf::from)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_data_root_is_found_in_each_spelling() {
        for line in ["dockerd --data-root /d", "dockerd -H fd:// --data-root=/d -D", "dockerd -g /d"] {
            assert_eq!(data_root_option(&line.split(' ').collect::<Vec<_>>()), Some("/d".into()), "{line}");
        }
        assert_eq!(data_root_option(&["dockerd", "--exec-root=/e"]), None);
    }
}
