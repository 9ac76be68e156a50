//! What the other tests rely on to run side by side.

use std::fs;
use std::os::unix::fs::MetadataExt;

use lab::process::{shell, succeed};
use lab::{Account, Sandbox};

lab::cases![temporary_folders_are_its_own];

fn temporary_folders_are_its_own(_: &Sandbox) {
    let mounts = procfs::process::Process::myself().unwrap().mountinfo().unwrap();
    for folder in ["/tmp", "/dev/shm"] {
        let file = succeed(&mut shell(&format!("mktemp -p {folder}"), Account::YARN));
        let device = fs::metadata(file.trim()).unwrap().dev();
        let number = format!("{}:{}", rustix::fs::major(device), rustix::fs::minor(device));
        let mount = mounts.iter().find(|mount| mount.majmin == number).unwrap();
        assert_eq!((&*mount.fs_type, mount.mount_source.as_deref()), ("tmpfs", Some("lab")), "{folder}");
    }
}
