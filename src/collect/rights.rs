//! Reading with another process's rights, so that naming a file to root never gets more than opening it would.

use std::io;

use rustix::process::{getegid, geteuid, getgroups};
use rustix::thread::{Gid, Uid, set_thread_groups, set_thread_res_gid, set_thread_res_uid};

use super::proc_dir::{ProcDir, Task, status_fields};

/// Who a process is when it opens a file.
#[derive(Clone, Debug)]
pub struct Account {
    uid: Uid,
    gid: Gid,
    groups: Vec<Gid>,
}

impl Account {
    pub fn of(proc: &ProcDir, task: Task, buffer: &mut Vec<u8>) -> io::Result<Account> {
        let status = String::from_utf8_lossy(proc.read(task, "status", buffer)?);
        let numbers = |key| status_fields(&status, key).filter_map(|field| field.parse::<u32>().ok());
        // The real id comes first. It is the one that a setuid program does not change.
        let (uid, gid) = numbers("Uid:").next().zip(numbers("Gid:").next()).ok_or(io::ErrorKind::InvalidData)?;
        Ok(Account {
            uid: Uid::from_raw(uid),
            gid: Gid::from_raw(gid),
            groups: numbers("Groups:").map(Gid::from_raw).collect(),
        })
    }

    /// Linux keeps these for each thread, so the other threads stay as they are.
    fn assume(&self) -> io::Result<()> {
        set_thread_res_uid(None, Uid::ROOT, None)?;
        set_thread_groups(&self.groups)?;
        set_thread_res_gid(None, self.gid, None)?;
        Ok(set_thread_res_uid(None, self.uid, None)?)
    }
}

/// Runs `work` on this thread with the account's rights. Without root, it runs with the rights that we have.
pub fn as_account<T>(account: &Account, work: impl FnOnce() -> T) -> io::Result<T> {
    if !geteuid().is_root() || account.uid.is_root() {
        return Ok(work());
    }
    let own = Account { uid: Uid::ROOT, gid: getegid(), groups: getgroups()? };
    let result = account.assume().map(|()| work());
    own.assume()?;
    result
}
