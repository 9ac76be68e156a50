//! Tests that tell what YARN started from what a job forged or a person ran by hand.

use jiff::Timestamp;

use super::{CLOCK_SLACK, Candidate};
use crate::facts::{Cwd, Kind, Runtime, command::is_shell};
use crate::ids::{Pid, Uid};
use crate::model::node_context::OwningNodeManager;
use crate::model::process_tree::ProcessTree;

impl<'a> Candidate<'a> {
    pub(super) fn cwd(self) -> Option<&'a Cwd> {
        self.process.traces().cwd.as_ref().filter(|cwd| cwd.place.id == self.claim.id)
    }

    pub(super) fn started_by(self, moment: Timestamp) -> bool {
        self.facts.time_of(self.process.start) < moment + CLOCK_SLACK
    }

    pub(super) fn is_genuine_wrapper(self, runtime: Runtime, tree: &ProcessTree) -> bool {
        let is_under_owning_manager =
            self.claim.parent_node_manager.map(OwningNodeManager::Known) == Some(self.context.owning_manager);
        let has_right_uid = match runtime {
            Runtime::Default => self.context.owner.is_some() && self.process.uid == self.context.owner,
            Runtime::Linux if is_under_owning_manager => true,
            _ => self.process.traces().real_root,
        };
        // A real wrapper has no other parent than a NodeManager or whatever adopts orphans, and leads no group.
        let is_shells_child =
            tree.parent(self.claim.process).map(|parent| &self.facts.processes[parent]).is_some_and(|parent| {
                is_shell(&parent.name)
                    && parent.sid == self.process.sid
                    && parent.pid != Pid::INIT
                    && !parent.is_namespace_init()
            });
        let is_shell_job = self.process.terminal && self.process.pgid == self.process.pid.as_group();
        let is_run_by_hand = is_shells_child || is_shell_job || self.was_typed() || self.has_foreign_login(true);
        has_right_uid && (is_under_owning_manager || !is_run_by_hand)
    }

    /// Whether a container of `submitter` could run under this process's uid.
    pub(super) fn has_plausible_uid(self, submitter: Option<&str>) -> bool {
        let (Some(uid), Some(owner)) = (self.process.uid, self.context.owner) else { return false };
        // Only the executor hands out these folders, and it gives them to the account that the job runs as.
        let owns_user_dir = submitter.is_some_and(|user| {
            self.context.disks.iter().any(|&disk| self.facts.disks[disk].user_dir_owners.get(user) == Some(&uid))
        });
        let owns_work_dir = self.cwd().is_some_and(|cwd| cwd.owner == Some(uid));
        let local_user = self.context.config(self.facts).and_then(|config| config.local_user.as_deref());
        let name = self.facts.user_names.get(&uid).map(|name| &**name);
        let has_jobs_name = local_user.is_some() && name.is_some() && (name == local_user || name == submitter);
        uid == owner || owns_user_dir || owns_work_dir || has_jobs_name || self.is_in_yarns_cgroup(self.context.owner)
    }

    /// A user can name a cgroup of their own after a container, but only inside a subtree that they own.
    pub(super) fn is_in_yarns_cgroup(self, owner: Option<Uid>) -> bool {
        let cgroup = self.process.traces().cgroup.as_ref();
        cgroup
            .is_some_and(|cgroup| cgroup.owners.first().is_none_or(|&maker| maker == Uid::ROOT || Some(maker) == owner))
    }

    /// YARN gives nothing a terminal for its input.
    pub(super) fn was_typed(self) -> bool {
        self.process.traces().typed
    }

    /// Something like `su` started this session leader, and is waiting for it.
    ///
    /// A session process that loses its wrapper is adopted by init or by an ancestor of the NodeManager that started
    /// it. Nothing is known of an earlier NodeManager's ancestors, and an image has a parent and an init of its own.
    pub(super) fn has_non_yarn_parent(self, leader: usize, tree: &ProcessTree) -> bool {
        let processes = &self.facts.processes;
        let manager = self.context.node_manager(self.facts).and_then(|manager| self.facts.index_of(manager.pid));
        let (Some(manager), Some(parent)) = (manager, tree.parent(leader)) else { return false };
        let is_beside_manager = processes[manager].start <= processes[leader].start
            && self.process.pid_namespace().is_none()
            && self.process.traces().mounts == processes[manager].traces().mounts;
        let is_in_managers_line = processes[parent].pid == Pid::INIT
            || tree.ancestors(manager).any(|ancestor| ancestor == parent)
            || tree.ancestors(leader).any(|ancestor| ancestor == manager);
        is_beside_manager && !is_in_managers_line
    }

    /// It descends from a login that its NodeManager does not descend from.
    ///
    /// That can be the login of an earlier NodeManager, if the process is older than this one or the login is. Then it
    /// passes if something besides its environment ties it to the container.
    pub(super) fn has_foreign_login(self, in_session: bool) -> bool {
        let login = self.process.traces().login;
        let is_vouched_for = in_session || self.cwd().is_some() || self.process.traces().stream == Some(self.claim.id);
        let Some(manager) = self.context.node_manager_process(self.facts) else {
            return login.is_some() && !is_vouched_for;
        };
        let is_older = self.process.start < manager.start;
        match login {
            _ if login == manager.traces().login => false,
            // A service has none, and neither has what Docker's daemon starts.
            None => !is_older && !is_vouched_for,
            // Logins are numbered in order.
            Some(_) => !(is_vouched_for && (is_older || login < manager.traces().login)),
        }
    }

    /// A daemon restarted from a shell in which someone had sourced a launch script carries that job's environment.
    pub(super) fn could_be_a_real_daemon(self, in_session: bool) -> bool {
        let kind = self.process.kind();
        let could_be_the_owning_manager =
            *kind == Kind::NodeManager && !matches!(self.context.owning_manager, OwningNodeManager::Known(_));
        kind.is_hadoop_daemon() && (!in_session || could_be_the_owning_manager)
    }

    /// For a session leader that neither a wrapper nor the pid file vouches for: did YARN start it?
    ///
    /// YARN's session process writes into its private folder as it starts, and that folder lasts as long as the work
    /// dir. A launch script that is re-run by hand writes nothing there.
    pub(super) fn began_as_session_process(self) -> bool {
        let left_its_mark = match (self.context.folder_changed(self.facts, self.claim.id), self.cwd()) {
            (Some(changed), _) => self.started_by(changed),
            (None, Some(cwd)) => {
                cwd.retired || (cwd.deleted && cwd.changed.is_some_and(|deleted| self.started_by(deleted)))
            }
            (None, None) => false,
        };
        // A later deletion looks like that mark too, so here not even an earlier NodeManager's login passes.
        let login = self.process.traces().login;
        let has_right_login = login.is_none()
            || self.context.node_manager_process(self.facts).is_none_or(|manager| manager.traces().login == login);
        (left_its_mark && has_right_login) || self.is_in_yarns_cgroup(self.context.owner)
    }
}
