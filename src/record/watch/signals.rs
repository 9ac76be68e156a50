//! Who sent each TERM and KILL that concerns YARN.

use std::collections::VecDeque;
use std::time::Duration;

use super::event::{Cause, HostPid};
use super::probe::had_started;
use super::table::Table;
use crate::assessment::history::Sender;
use crate::facts::command::is_shell;
use crate::facts::recorded::RecordedSignal;
use crate::facts::{KilledBy, SignalSource, SignalTarget};
use crate::ids::{Pid, Uid};
use crate::record::boot;
use crate::record::sender::{Credentials, Namer};
use crate::text::Text;

/// Of the signals to one launch, the first are kept, because they broke it, and the latest.
const MOST_FOR_A_LAUNCH: usize = 6;
const MOST_FOR_NODE_MANAGERS: usize = 16;
const MOST_UNDELIVERED: usize = 4096;
const LONGEST_DELIVERY: Duration = Duration::from_secs(10);
/// One kill of a process group makes a signal for each member within this time.
const ONE_KILL: Duration = Duration::from_millis(5);

struct Sent {
    at: Duration,
    name: &'static str,
    sender: Sender,
}

pub struct Signals {
    in_host_namespace: bool,
    namer: Namer,
    /// Inside a PID namespace, a target's pid is known only once the signal has reached it.
    undelivered: VecDeque<(HostPid, Sent)>,
    last_sender: Option<(Duration, Sender)>,
    pub to_node_managers: Vec<RecordedSignal>,
    pub has_unsaved: bool,
}

impl Signals {
    pub fn new(in_host_namespace: bool) -> Signals {
        Signals {
            in_host_namespace,
            namer: Namer::new(Duration::from_millis(400)),
            undelivered: VecDeque::new(),
            last_sender: None,
            to_node_managers: Vec::new(),
            has_unsaved: false,
        }
    }

    pub fn sent(&mut self, table: &mut Table, from: Cause, to: HostPid, name: &'static str, at: Duration) {
        if !self.in_host_namespace {
            let is_stale = |(_, sent): &(HostPid, Sent)| sent.at + LONGEST_DELIVERY < at;
            while self.undelivered.len() >= MOST_UNDELIVERED || self.undelivered.front().is_some_and(is_stale) {
                self.undelivered.pop_front();
            }
            let sender = self.sender(table, from, at);
            self.undelivered.push_back((to, Sent { at, name, sender }));
        } else if concerns_yarn(table, Pid(to.0)) {
            let sender = self.sender(table, from, at);
            self.record(table, Pid(to.0), Sent { at, name, sender });
        }
    }

    pub fn delivered(&mut self, table: &mut Table, host_pid: HostPid, pid: Pid, at: Duration) {
        while let Some(position) = self.undelivered.iter().position(|(target, _)| *target == host_pid) {
            if let Some((_, sent)) = self.undelivered.remove(position).filter(|it| it.1.at + LONGEST_DELIVERY >= at) {
                self.record(table, pid, sent);
            }
        }
    }

    fn record(&mut self, table: &mut Table, pid: Pid, Sent { at, name, sender }: Sent) {
        let Some((role, id)) = table.processes.get(&pid).map(|it| (it.role, it.descent.family())) else { return };
        let target = role.and_then(|role| Some((role, table.identity(pid)?)));
        let mut family = id.and_then(|id| table.families.get_mut(&id));
        if let Some(leak) = family.as_mut().filter(|family| family.is_leak) {
            leak.last_signal = Some((at, sender.clone()));
        }
        let Some((role, target)) = target else { return };
        let Sender { source, pid, command, uid, user, login_user, terminal } = sender;
        let (signal, date) = (name.into(), boot::date_of(at));
        let killed_by =
            KilledBy { signal, at: date, source, target: role, pid, command, uid, user, login_user, terminal };
        if role == SignalTarget::Nodemanager {
            self.to_node_managers.push(RecordedSignal { target, container: None, killed_by });
            self.to_node_managers.drain(..self.to_node_managers.len().saturating_sub(MOST_FOR_NODE_MANAGERS));
            self.has_unsaved = true;
        } else if let Some(family) = family {
            family.signals.truncate(MOST_FOR_A_LAUNCH - 1);
            family.signals.push(RecordedSignal {
                target,
                container: family.launch.as_ref().map(|it| it.id),
                killed_by,
            });
            family.note_break(at);
            table.unsettled.extend(id);
        }
    }

    fn sender(&mut self, table: &mut Table, from: Cause, at: Duration) -> Sender {
        let pid = match from {
            Cause::OomKiller => return Sender::unnamed(SignalSource::OomKiller),
            Cause::Kernel => return Sender { command: Some("kernel".into()), ..Sender::unnamed(SignalSource::Other) },
            Cause::Process(Pid(..=0)) => return Sender::unnamed(SignalSource::Other),
            Cause::Process(pid) => pid,
        };
        if let Some((then, sender)) = &self.last_sender
            && sender.pid == Some(pid)
            && at < *then + ONE_KILL
        {
            return sender.clone();
        }
        let source = if is_yarn_itself(table, pid) { SignalSource::Yarn } else { SignalSource::Other };
        let command = table.processes.get(&pid).filter(|it| !it.name.is_empty()).map(|it| Text::from(&*it.name));
        let sender = self.namer.sender(source, pid, command, credentials(table, pid));
        self.last_sender = Some((at, sender.clone()));
        sender
    }
}

fn concerns_yarn(table: &Table, pid: Pid) -> bool {
    table.processes.get(&pid).is_some_and(|it| it.role.is_some()) || table.family_of(pid).is_some_and(|it| it.is_leak)
}

/// A NodeManager signals through a shell or `container-executor` that it starts for the purpose.
fn is_yarn_itself(table: &Table, pid: Pid) -> bool {
    let is_node_manager = table.processes.get(&pid).is_some_and(|it| it.role == Some(SignalTarget::Nodemanager));
    is_node_manager || table.family_of(pid).is_some_and(|family| family.is_yarns && family.launch.is_none())
}

/// A sender such as /bin/kill is gone before it can be read. Its nearest living ancestor has the same login and
/// terminal, and the same uid unless something between them could have changed it.
fn credentials(table: &mut Table, sender: Pid) -> Credentials {
    const MOST_GENERATIONS: usize = 16;
    let (proc, mut buffer) = (table.probe.proc.clone(), std::mem::take(&mut table.probe.buffer));
    let (mut pid, mut next, mut may_have_changed) = (sender, table.processes.get(&sender), false);
    let mut found = Credentials::default();
    for _ in 0..MOST_GENERATIONS {
        let Some(tracked) = next else { break };
        if let Some((read, start)) = Credentials::read(&proc, pid, &mut buffer)
            && had_started(start, tracked.known_at)
        {
            // Root's daemons, such as sshd and cron, start their children as any user.
            may_have_changed |= read.uid == Some(Uid::ROOT) && !is_shell(&tracked.name);
            found = Credentials { uid: read.uid.filter(|_| pid == sender || !may_have_changed), ..read };
            break;
        }
        may_have_changed |= tracked.changes_user;
        (pid, next) = (tracked.parent, table.parent_of(tracked));
    }
    table.probe.buffer = buffer;
    found
}

#[cfg(test)]
mod tests {
    use super::super::probe::Probe;
    use super::*;

    /// The live tests run in PID namespaces, and so never take this path. No signal is sent here.
    #[test]
    fn on_the_host_a_signal_needs_no_delivery_to_be_recorded() {
        let (mut table, mut signals) = (Table::new(Probe::open().unwrap()), Signals::new(true));
        let own = Pid::of_this_process();
        table.fork(Pid::INIT, own, boot::uptime());
        let mut send =
            |table: &mut Table| signals.sent(table, Cause::Process(own), HostPid(own.0), "TERM", boot::uptime());
        send(&mut table);
        table.processes.get_mut(&own).unwrap().role = Some(SignalTarget::Nodemanager);
        send(&mut table);

        let [recorded] = &signals.to_node_managers[..] else { panic!("{:?}", signals.to_node_managers) };
        assert_eq!((recorded.target.pid, recorded.killed_by.pid), (own, Some(own)));
        assert_eq!(recorded.killed_by.uid, Some(Uid(rustix::process::getuid().as_raw())));
    }
}
