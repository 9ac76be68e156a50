//! The launches that still have their wrapper.

use super::builder::LaunchBuilder;
use super::pid_files;
use crate::assessment::Sign;
use crate::facts::command::is_shell;
use crate::facts::recorded::Ancestry;
use crate::facts::{Fact, ProcessIndex, Runtime};
use crate::ids::{Pid, Uid};
use crate::model::CLOCK_SLACK;
use crate::model::host::Host;
use crate::model::landmarks::{Landmarks, WouldBeWrapper};
use crate::model::launch::Provenance;
use crate::model::node_context::{Claim, NodeContext, OwningNodeManager};

pub fn add<'a>(builder: &mut LaunchBuilder<'a>, landmarks: &Landmarks<'a>) {
    let host = builder.host;
    for &WouldBeWrapper { process, runtime, place } in &landmarks.wrappers {
        if !builder.is_free(process) {
            continue;
        }
        let children = host.tree.children(process);
        let grandchildren = children.clone().flat_map(|it| host.tree.children(it)).filter(|_| runtime.is_sandbox());
        let mut environments = children.chain(grandchildren).filter(|&it| host.known.process(it).is_alive());
        let env = environments.find_map(|child| host.known.job_env(child).ok()?.filter(|env| env.id == place.id));
        let claim = Claim {
            process,
            id: place.id,
            user: place.user.as_deref().or(env.and_then(|env| env.user.as_deref())),
            work_disk: Some(&place.local_dir),
            env,
            parent: host.tree.parent(process).and_then(|parent| host.managers.index_of(parent)),
        };
        let context = NodeContext::of(host, &claim);
        match host.known.if_read(|| is_real(host, &claim, &context, runtime)) {
            Some(Ok(true)) => {}
            Some(Ok(false)) | None => continue,
            Some(Err(_)) => {
                builder.note_unreadable(process);
                continue;
            }
        }
        let found =
            if runtime.is_sandbox() { payload(builder, &claim, &context) } else { session(builder, &claim, &context) };
        // Two wrappers can read the same pid file, and only one can be that session's.
        let session = found.filter(|&pid| builder.with_session((claim.id, context.owner), Some(pid)).is_none());
        let leader = session.and_then(|pid| host.known.living(pid).ok()?);
        let launch = builder.open(&claim, context, Some(runtime));
        builder.set_session(launch, session, leader);
        builder.take(launch, process, Provenance::Proven(Sign::Wrapper));

        // Docker's payload is no descendant. The pid file alone ties it only if the real setuid program wrote that.
        let is_executor = || host.known.origin(process).is_ok_and(|origin| origin.runs_executor);
        if let Some(leader) = leader.filter(|&leader| builder.is_free(leader) && runtime.is_sandbox() && is_executor())
        {
            builder.take(launch, leader, Provenance::Proven(Sign::PidFile));
            let env = host.known.job_env(leader).ok().flatten().filter(|env| env.id == claim.id);
            builder.launches[launch].env = claim.env.or(env);
        }
    }
}

fn is_real(host: Host, claim: &Claim, context: &NodeContext, runtime: Runtime) -> Fact<bool> {
    let known = host.known;
    let is_node_managers_child = claim.parent.map(OwningNodeManager::Known) == Some(context.manager);
    let has_right_account = match runtime {
        Runtime::Default => {
            let uid = known.uid(claim.process)?;
            context.is_node_managers_account(host, uid) || (uid == Uid::ROOT && context.owner.is_some())
        }
        Runtime::Linux if is_node_managers_child => true,
        _ => known.origin(claim.process)?.real_root,
    };
    Ok(has_right_account && (is_node_managers_child || !has_other_starter(host, claim, context)?))
}

/// A wrapper that has outlived its NodeManager looks much like one that a person or a job has run.
fn has_other_starter(host: Host, claim: &Claim, context: &NodeContext) -> Fact<bool> {
    let (known, process) = (host.known, host.known.process(claim.process));
    match known.ancestry(claim.process) {
        Some(Ancestry::NoContainer) => return Ok(true),
        Some(Ancestry::Launch(_)) => {
            let wrapper = known.recorded_launch(claim.process).and_then(|launch| launch.wrapper);
            return Ok(wrapper.is_none_or(|wrapper| wrapper.pid != process.pid));
        }
        Some(Ancestry::Inferred(_)) | None => {}
    }
    let origin = known.origin(claim.process)?;
    let is_shell_job = process.terminal && process.pgid == process.pid.as_group();
    if is_shell_job || origin.stdin_is_terminal || is_shells_child(host, claim.process)? {
        return Ok(true);
    }
    if let Some(manager) = context.node_manager(host) {
        let is_older = process.start < known.process(manager.process).start;
        if !is_older && origin.audit_session > manager.origin?.audit_session {
            return Ok(true);
        }
    }
    // Only the launch script sets `JVM_PID` to a number, and a job passes that on to all that it starts.
    let is_default_executors = !origin.real_root;
    Ok(is_default_executors && known.job_env(claim.process)?.is_some_and(|env| env.jvm_pid.is_some()))
}

fn is_shells_child(host: Host, index: ProcessIndex) -> Fact<bool> {
    let known = host.known;
    let Some(parent) = host.tree.parent(index) else { return known.living(known.process(index).ppid).map(|_| false) };
    let is_waiting_shell = is_shell(&known.process(parent).name) && !host.tree.is_detached(index);
    Ok(is_waiting_shell && !known.origin(parent)?.is_namespace_init())
}

/// The pid in the pid file, unless that is an earlier launch's or was written after the processes were listed.
fn named_by_own_pid_file(
    builder: &LaunchBuilder,
    claim: &Claim,
    context: &NodeContext,
) -> Option<(Pid, jiff::Timestamp)> {
    let known = builder.host.known;
    let named = pid_files::named(builder, context, claim.id).ok()?;
    named.filter(|&(_, written)| known.started(claim.process) < written + CLOCK_SLACK && written < known.facts.now)
}

/// The wrapper's child or, if that has just died, the process that the pid file names.
fn session(builder: &LaunchBuilder, claim: &Claim, context: &NodeContext) -> Option<Pid> {
    let known = builder.host.known;
    let children = || builder.host.tree.children(claim.process);
    let is_before_launch = |&child: &ProcessIndex| known.kind(child).is_ok_and(|kind| kind.is_before_launch());
    let child = (children().find(|&child| known.process(child).leads_session()))
        .or_else(|| children().find(|&child| pid_files::names(builder, context, claim.id, known.process(child).pid)))
        .or_else(|| children().find(is_before_launch));
    if let Some(child) = child {
        return Some(known.process(child).pid);
    }
    let dead =
        named_by_own_pid_file(builder, claim, context).filter(|&(pid, _)| !matches!(known.living(pid), Ok(Some(_))));
    dead.map(|(pid, _)| pid).or_else(|| Some(known.process(children().next()?).pid))
}

/// The first process of a Docker or runC container.
fn payload(builder: &LaunchBuilder, claim: &Claim, context: &NodeContext) -> Option<Pid> {
    let (known, tree) = (builder.host.known, builder.host.tree);
    let fits = |&(pid, written): &(Pid, jiff::Timestamp)| {
        let Some(index) = known.facts.index_of(pid) else { return true };
        let payload = known.process(index);
        !payload.terminal
            && payload.start >= known.process(claim.process).start
            && known.started(index) < written + CLOCK_SLACK
    };
    named_by_own_pid_file(builder, claim, context).filter(fits).map(|(pid, _)| pid).or_else(|| {
        let mut below_runc =
            tree.children(claim.process).flat_map(|runc| tree.children(runc)).map(|it| known.process(it));
        Some(below_runc.find(|payload| payload.leads_session())?.pid)
    })
}
