//! The signs of membership, one function each, strongest first.

use jiff::Timestamp;

use super::{CLOCK_SLACK, Candidate, LaunchBuilder};
use crate::assessment::Sign;
use crate::facts::{Kind, PidFile, Runtime};
use crate::ids::Pid;
use crate::model::node_context::may_keep;

impl LaunchBuilder<'_> {
    pub(super) fn by_wrapper(&mut self, who: Candidate) {
        let &Kind::Wrapper { runtime, .. } = who.process.kind() else { return };
        if !who.is_genuine_wrapper(runtime, self.tree) {
            return;
        }
        // Two wrappers can read the same pid file, and only one can be that session's.
        let is_free = |&pid: &Pid| self.kin_with_session(who, pid).is_none();
        let session = self.session_of_wrapper(who, runtime).filter(is_free);
        let leader = session.and_then(|pid| self.living(pid));
        let launch = self.open(who, session, leader);
        self.launches[launch].wrapper = Some(who.claim.process);
        self.take(launch, who.claim.process, Sign::Wrapper);

        // Docker's payload is no descendant, and in entry-point mode only the pid file ties it. That is enough to
        // end a process only when the wrapper is the real setuid program.
        if let Some(leader) = leader.filter(|_| runtime.is_sandbox() && who.process.traces().runs_executor) {
            self.take(launch, leader, Sign::PidFile);
        }
    }

    fn session_of_wrapper(&self, who: Candidate, runtime: Runtime) -> Option<Pid> {
        let processes = &self.facts.processes;
        let children = || self.tree.children(who.claim.process).map(|child| &processes[child]);
        let named = self.named_by_pid_file(who);
        // A relaunch finds its predecessor's file, and a file written during the scan names a process it did not see.
        let fresh = named.filter(|&(_, written)| who.started_by(written) && written < self.facts.now);
        if !runtime.is_sandbox() {
            let child = children().find(|child| Some(child.pid) == named.map(|(pid, _)| pid));
            let child =
                child.or_else(|| children().find(|child| child.leads_session() || child.kind().is_before_launch()));
            let dead = fresh.map(|(pid, _)| pid).filter(|&pid| self.living(pid).is_none());
            return child.map(|child| child.pid).or(dead).or_else(|| Some(children().next()?.pid));
        }
        let is_payload = |&(pid, written): &(Pid, Timestamp)| {
            self.facts.process(pid).is_none_or(|payload| {
                !payload.terminal
                    && payload.start >= who.process.start
                    && self.facts.time_of(payload.start) < written + CLOCK_SLACK
            })
        };
        fresh.filter(is_payload).map(|(pid, _)| pid).or_else(|| {
            let below_runc = self.tree.children(who.claim.process).flat_map(|runc| self.tree.children(runc));
            Some(below_runc.map(|index| &processes[index]).find(|payload| payload.leads_session())?.pid)
        })
    }

    fn named_by_pid_file(&self, who: Candidate) -> Option<(Pid, Timestamp)> {
        let PidFile::Names { pid, written } = who.context.pid_file(self.facts, who.claim.id) else { return None };
        Some((self.numbering.translate(who.context.pid_namespace, pid)?, written))
    }

    fn named_by_environment(&self, who: Candidate) -> Option<Pid> {
        self.numbering.translate(who.process.pid_namespace(), who.claim.env(self.facts)?.jvm_pid?)
    }

    /// The pid file names the candidate's session.
    pub(super) fn by_pid_file(&mut self, who: Candidate) {
        let Some((session, written)) = self.named_by_pid_file(who).filter(|&(pid, _)| pid == who.process.sid) else {
            return;
        };
        if who.process.kind().is_wrapper() || who.was_typed() || !who.has_plausible_uid(who.claim.user.as_deref()) {
            return;
        }
        let leader = self.living(session);
        if let Some(index) = leader {
            let process = &self.facts.processes[index];
            // A file older than the process names an earlier holder of that pid, unless the clock has been set since.
            let wrote_it = self.facts.time_of(process.start) < written + CLOCK_SLACK
                || self.named_by_environment(who) == Some(session);
            // The wrapper and the session script write the pid file for whoever runs them.
            let is_expected = self.kin_with_session(who, session).is_some();
            let run_by_hand = !is_expected
                && (self.tree.parent(index).is_some_and(|parent| self.facts.processes[parent].kind().is_wrapper())
                    || self.older_launch_is_alive(who)
                    || who.has_non_yarn_parent(index, self.tree)
                    || who.has_foreign_login(true));
            if !wrote_it || run_by_hand || self.taken[index] || process.uid != who.process.uid {
                return;
            }
        }
        let launch = self.launch_of_session(who, Some(session), leader);
        self.take(launch, leader.unwrap_or(who.claim.process), Sign::PidFile);
        self.take_with_session(launch, who, Sign::Session);
    }

    pub(super) fn by_environment(&mut self, who: Candidate) {
        if who.process.kind().is_wrapper() || who.claim.env(self.facts).is_none_or(|env| env.jvm_pid.is_none()) {
            return;
        }
        let session = self.named_by_environment(who);
        let in_session = session == Some(who.process.sid);
        // Such as a tmux server, started from a shell that had a container's variables.
        let could_be_a_persons = who.was_typed() || (!in_session && self.above_terminal[who.claim.process]);
        if could_be_a_persons || who.could_be_a_real_daemon(in_session) || self.is_in_strangers_session(who) {
            return;
        }

        if let Some(launch) = session.and_then(|session| self.kin_with_session(who, session)) {
            let logins =
                self.launches[launch].members.iter().map(|member| self.facts.processes[member.process].traces().login);
            let is_same_login = !who.has_foreign_login(in_session)
                || logins.into_iter().any(|login| login == who.process.traces().login);
            if is_same_login && who.has_plausible_uid(self.launches[launch].user.as_deref()) {
                self.take_with_session(launch, who, Sign::Environment);
            }
            return;
        }

        if !who.has_plausible_uid(who.claim.user.as_deref()) || who.has_foreign_login(in_session) {
            return;
        }
        // A younger process with that pid has only inherited the number.
        let leader = session
            .and_then(|pid| self.living(pid))
            .filter(|&index| self.facts.processes[index].start <= who.process.start);
        let started_by_yarn = match leader {
            Some(index) if index == who.claim.process => {
                let is_first = who.began_as_session_process()
                    && !self.older_launch_is_alive(who)
                    && !who.has_non_yarn_parent(index, self.tree);
                who.process.leads_session() && (is_first || self.waiting_wrapper(who).is_some())
            }
            // That process was judged before this one, and was not taken for this container's.
            Some(_) => false,
            None if in_session => true,
            // A job can overwrite `JVM_PID`. What escaped from an earlier launch is older than the current one.
            None => {
                !self.older_launch_is_alive(who)
                    && self.named_by_pid_file(who).is_none_or(|(_, written)| who.started_by(written))
            }
        };
        if started_by_yarn {
            let launch = self.launch_of_session(who, session, leader);
            self.take_with_session(launch, who, Sign::Environment);
        }
    }

    /// A launch of this id whose session process was there before the candidate, and still is.
    fn older_launch_is_alive(&self, who: Candidate) -> bool {
        let mut leaders = self.kin(who).filter_map(|launch| self.launches[launch].leader);
        leaders.any(|leader| self.facts.processes[leader].start <= who.process.start)
    }

    /// Its session is led by a living process that is no member, such as cron's or sshd's shell.
    ///
    /// The NodeManager's session is no stranger's: on a host with no `setsid`, every container stays in it.
    fn is_in_strangers_session(&self, who: Candidate) -> bool {
        let is_node_managers =
            who.context.node_manager_process(self.facts).is_some_and(|manager| manager.sid == who.process.sid);
        !who.process.leads_session() && !is_node_managers && self.living(who.process.sid).is_some()
    }

    pub(super) fn by_cgroup(&mut self, who: Candidate) {
        if who.process.kind().is_wrapper() || who.could_be_a_real_daemon(false) {
            return;
        }
        let current = (self.with_id(who.claim.id))
            .filter(|&launch| {
                let owner = self.launches[launch].context.owner;
                owner.is_some_and(|owner| may_keep(owner, who.process)) && who.is_in_yarns_cgroup(owner)
            })
            .max_by_key(|&launch| {
                (self.launches[launch].leader == Some(who.claim.process), self.launches[launch].recency())
            });
        let is_new_payload = who.process.is_namespace_init()
            && current.is_none_or(|launch| {
                self.launches[launch].leader.is_none_or(|leader| {
                    leader != who.claim.process && self.facts.processes[leader].start > who.process.start
                })
            });
        let launch = match current {
            Some(launch) if !is_new_payload => launch,
            _ if !who.is_in_yarns_cgroup(who.context.owner) => return,
            _ if is_new_payload => self.launch_of_session(who, Some(who.process.pid), Some(who.claim.process)),
            _ => self.launch_of_session(who, None, None),
        };
        self.take_with_session(launch, who, Sign::Cgroup);
    }

    pub(super) fn by_resemblance(&mut self, who: Candidate) {
        // Arguments alone make nothing a member.
        let has_trace = !who.process.kind().is_wrapper() || who.cwd().is_some();
        if has_trace && !who.process.terminal && who.process.pid != self.facts.observer {
            let session = self.named_by_environment(who);
            let nearest = self.with_id(who.claim.id).max_by_key(|&launch| {
                (session.is_some() && self.launches[launch].session == session, self.launches[launch].recency())
            });
            let launch = nearest.unwrap_or_else(|| self.open(who, None, None));
            self.take(launch, who.claim.process, Sign::Weak);
        }
    }

    fn launch_of_session(&mut self, who: Candidate, session: Option<Pid>, leader: Option<usize>) -> usize {
        let is_it = |launch: &usize| {
            let launch = &self.launches[*launch];
            launch.session == session && (session.is_some() || launch.wrapper.is_none())
        };
        if let Some(launch) = self.kin(who).find(is_it) {
            return launch;
        }
        match self.waiting_wrapper(who).filter(|_| leader.is_some()) {
            Some(launch) => {
                (self.launches[launch].session, self.launches[launch].leader) = (session, leader);
                launch
            }
            None => self.open(who, session, leader),
        }
    }

    /// A Docker or runC wrapper, older than the candidate, whose payload has not been found.
    fn waiting_wrapper(&self, who: Candidate) -> Option<usize> {
        self.kin(who).find(|&launch| {
            let launch = &self.launches[launch];
            launch.session.is_none()
                && launch.start <= who.process.start
                && launch.runtime(self.facts).is_some_and(Runtime::is_sandbox)
        })
    }
}
