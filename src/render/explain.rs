//! All that is known about one pid, container or application.

use serde::Serialize;

use super::{balance, describe, findings, remains, text};
use crate::assessment::{Container, Coverage, Ghost, Leftover, Localizer, Memory, NodeManager, Report, Role, Stray};
use crate::facts::ProcessDetails;
use crate::ids::{ContainerId, Identity, Pid, Target};
use crate::text::{Text, human};

/// What one report holds about a target. Its serialized form is part of `explain --json`, and is public.
#[derive(Serialize)]
pub struct Answer<'a> {
    pub host: &'a Text,
    pub generated_at: jiff::Timestamp,
    coverage: &'a Coverage,
    memory: &'a Option<Memory>,
    /// What a pid is to its container, and what killing it would do.
    notes: Vec<String>,
    containers: Vec<&'a Container>,
    node_managers: Vec<&'a NodeManager>,
    localizers: Vec<&'a Localizer>,
    ghosts: Vec<&'a Ghost>,
    leftovers: Vec<&'a Leftover>,
    strays: Vec<&'a Stray>,
    #[serde(skip)]
    pub report: &'a Report,
    #[serde(skip)]
    pid: Option<Pid>,
}

/// The containers that a target names. The pid of a dead session process still names the launch that it led.
pub fn containers(report: &Report, target: Target) -> impl Iterator<Item = &Container> {
    let was_session = move |container: &Container| target.pid().is_some_and(|pid| container.session_id == Some(pid));
    report.containers.iter().filter(move |container| container.matches(target) || was_session(container))
}

impl<'a> Answer<'a> {
    /// `None` if the report knows nothing of the target.
    pub fn find(report: &'a Report, target: Target) -> Option<Answer<'a>> {
        let pid = target.pid();
        let names = |own: Option<Pid>, id: Option<ContainerId>| {
            (pid.is_some() && own == pid) || id.is_some_and(|id| target.covers(id))
        };
        let containers: Vec<&Container> = containers(report, target).collect();
        let answer = Answer {
            host: &report.host,
            generated_at: report.generated_at,
            coverage: &report.coverage,
            memory: &report.memory,
            notes: pid.iter().flat_map(|&pid| containers.iter().flat_map(move |it| about_pid(it, pid))).collect(),
            containers,
            node_managers: report.node_managers.iter().filter(|it| names(Some(it.pid), None)).collect(),
            localizers: report.localizers.iter().filter(|it| names(Some(it.pid), it.container_id)).collect(),
            ghosts: report.ghosts.iter().filter(|it| names(it.session_id, Some(it.id))).collect(),
            leftovers: report.leftovers.iter().filter(|it| names(None, Some(it.id))).collect(),
            strays: report.strays.iter().filter(|it| names(Some(it.pid), None)).collect(),
            report,
            pid,
        };
        let has_processes = answer.containers.len() + answer.node_managers.len() + answer.localizers.len() > 0;
        let has_remains = answer.ghosts.len() + answer.leftovers.len() + answer.strays.len() > 0;
        (has_processes || has_remains).then_some(answer)
    }

    /// The processes to take a closer look at before `render`.
    pub fn subjects(&self) -> Vec<Identity> {
        let members = self.containers.iter().flat_map(|container| container.notable_processes(self.pid));
        let managers = self.node_managers.iter().filter_map(|manager| manager.identity());
        members.filter_map(|process| process.identity()).chain(managers).collect()
    }

    /// Whether it holds anything but containers that run or stop as they should.
    pub fn is_troubled(&self) -> bool {
        self.containers.is_empty()
            || self.containers.iter().any(|container| container.status.needs_attention())
            || !self.ghosts.is_empty()
            || !self.leftovers.is_empty()
    }

    /// One line for a list of hosts.
    pub fn summary(&self) -> String {
        let mut statuses: Vec<_> = self.containers.iter().map(|container| container.status).collect();
        statuses.sort_unstable();
        let mut counts: Vec<String> =
            statuses.chunk_by(|a, b| a == b).map(|same| format!("{} {}", same.len(), same[0])).collect();
        let others = [
            (self.node_managers.len(), "NodeManager"),
            (self.localizers.len(), "localizer"),
            (self.ghosts.len(), "ghost"),
            (self.strays.len(), "stray"),
            (self.leftovers.len(), "leftover"),
        ];
        counts.extend(others.iter().filter(|(count, _)| *count > 0).map(|&(count, noun)| human::count(count, noun)));
        format!("{} at {}: {}", self.host, self.generated_at, counts.join(", "))
    }

    pub fn render(&self, details: &ProcessDetails) -> String {
        let report = self.report;
        let mut sections = Vec::new();
        if !self.notes.is_empty() {
            sections.push(self.notes.clone());
        }
        for container in &self.containers {
            sections.push(self.about(container, details));
            let index = report.containers.iter().position(|it| std::ptr::eq(it, *container));
            sections.extend(index.map(|index| text::container_table(report, index)));
        }
        sections.extend(self.node_managers.iter().map(|it| describe::node_manager(it, report, details.get(&it.pid))));
        sections.extend(self.localizers.iter().map(|localizer| vec![describe::localizer(localizer)]));
        sections.extend(self.ghosts.iter().map(|ghost| remains::ghost(ghost)));
        sections.extend(self.leftovers.iter().map(|leftover| remains::leftover(leftover)));
        for stray in &self.strays {
            sections.push(vec![remains::stray(stray, report.generated_at), remains::ABOUT_A_STRAY.to_owned()]);
        }
        if !self.containers.is_empty() || !self.node_managers.is_empty() {
            sections.extend(report.memory.as_ref().map(balance::lines));
        }
        text::join(&sections)
    }

    fn about(&self, container: &Container, details: &ProcessDetails) -> Vec<String> {
        let seen =
            || container.notable_processes(self.pid).filter_map(|process| Some((process, details.get(&process.pid)?)));
        let mut lines = text::about(container, self.report);
        if findings::needs_stuck_note(container, seen().map(|(_, detail)| detail.in_shutdown)) {
            lines.insert(2, format!("  {}", findings::STUCK));
        }
        lines.push(format!("  YARN's control: {}", container.yarn_control));
        lines.extend(describe::membership(container).into_iter().map(|line| format!("  {line}")));
        lines.extend(seen().map(|(process, detail)| format!("  Command of {}: {}", process.pid, detail.command_line)));
        lines
    }
}

fn about_pid(container: &Container, pid: Pid) -> Vec<String> {
    let Some(process) = container.process(pid) else {
        return vec![format!("Pid {pid} was the session process of {}. That process is gone.", container.id)];
    };
    let role = match process.role {
        Role::Wrapper => "the wrapper",
        Role::Session => "the session process",
        Role::Jvm => "a JVM",
        Role::Child | Role::Later(_) => "a process",
    };
    let mut lines = vec![format!("Pid {pid} ({}) is {role} of {}.", process.command, container.id)];
    lines.extend(describe::process_remark(process).map(|remark| human::sentence(&remark)));
    lines.push(describe::if_killed(container, process));
    lines
}

/// What the scan could not see, which bears on every answer.
pub fn caveats(report: &Report) -> String {
    describe::gaps(report).map(|line| line + "\n").collect()
}
