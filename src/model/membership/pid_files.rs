//! Which session a container's pid file names.

use jiff::Timestamp;

use super::builder::LaunchBuilder;
use crate::facts::{Fact, PidFile};
use crate::ids::{ContainerId, Pid};
use crate::model::CLOCK_SLACK;
use crate::model::launch::{Launch, PidFileSays};
use crate::model::node_context::NodeContext;

/// The pid in our own numbering, and when it was written.
pub fn named(builder: &LaunchBuilder, context: &NodeContext, id: ContainerId) -> Fact<Option<(Pid, Timestamp)>> {
    let PidFile::Names { pid, written } = context.pid_file(builder.host.known, id)?.0 else { return Ok(None) };
    Ok(builder.numbering.translate(context.pid_namespace, pid).map(|pid| (pid, written)))
}

/// The common case, which needs only the first pid file that is found.
pub fn names(builder: &LaunchBuilder, context: &NodeContext, id: ContainerId, session: Pid) -> bool {
    let is_it = |pid| builder.numbering.translate(context.pid_namespace, pid) == Some(session);
    builder.host.known.has_pid_file(&context.disks, id, is_it)
}

pub fn says(builder: &LaunchBuilder, launch: &Launch) -> PidFileSays {
    let (known, container) = (builder.host.known, (launch.id, launch.context.owner));
    let is_current =
        builder.launches_of(container).is_some_and(|all| std::ptr::eq(&builder.launches[all.current], launch));
    let is_whole = is_current && launch.wrapper.is_some() && launch.leader.is_some();
    let is_named = || is_whole && launch.session.is_some_and(|it| names(builder, &launch.context, launch.id, it));
    match known.if_read(is_named) {
        Some(true) => return PidFileSays::ThisLaunch,
        Some(false) => {}
        None => return PidFileSays::Unknown,
    }
    let (pid, written) = match launch.context.pid_file(known, launch.id) {
        Ok((PidFile::Names { pid, written }, _)) => (pid, written),
        Ok((PidFile::Garbage, _)) => return PidFileSays::Unusable,
        Ok((PidFile::Absent, _)) => return PidFileSays::Gone,
        Err(_) => return PidFileSays::Unknown,
    };
    let Some(pid) = builder.numbering.translate(launch.context.pid_namespace, pid) else { return PidFileSays::Unknown };
    if launch.session == Some(pid) {
        return PidFileSays::ThisLaunch;
    }
    let Some(other) = builder.with_session(container, Some(pid)).map(|index| &builder.launches[index]) else {
        return PidFileSays::Unusable;
    };
    let is_later = other.start >= launch.start && written + CLOCK_SLACK > known.facts.time_of(launch.start);
    // Against a living session process, only a launch that the NodeManager is seen to have made counts.
    let is_yarns = !other.is_weak() && (launch.leader.is_none() || other.wrapper.is_some());
    if is_later && is_yarns { PidFileSays::Superseded { by: pid, at: written } } else { PidFileSays::Unusable }
}
