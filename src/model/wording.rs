//! The sentences of a verdict: what it is, why, and what to do.

use super::host::Host;
use super::judgement::Judgement;
use super::launch::{Launch, Member, PidFileSays};
use super::launch_evidence::{LaunchEvidence, WorkDir, Wrapper};
use super::node_context::OwningNodeManager;
use crate::assessment::{Control, Evidence, EvidenceCode as Code, Reason, Status};
use crate::facts::{Answer, LogEvent, Rest};
use crate::text::{Text, human};

pub fn verdict(host: Host, Judgement { launch, evidence: it, verdict, sharing, .. }: &Judgement) -> Text {
    let manager = launch.context.node_manager(host);
    let is_lost = verdict.control == Control::Lost;
    let sentence = match (verdict.status, verdict.reason) {
        (Status::Orphaned, _) if !sharing.in_use_by.is_empty() => {
            "It outlived its container, but a container that is still running uses it."
        }
        (Status::Orphaned, Some(Reason::Superseded)) => {
            "YARN launched this container again and left the earlier launch behind."
        }
        (Status::Orphaned, Some(Reason::Escaped)) if is_lost => {
            "It left the process group that YARN kills, and outlived its container."
        }
        (Status::Orphaned, Some(Reason::SessionKilled)) if is_lost => {
            "It outlived its session process, and YARN let it go."
        }
        (Status::Orphaned, Some(Reason::Escaped | Reason::SessionKilled)) => {
            "Its session process is gone, but YARN may still count it as running."
        }
        (Status::Orphaned, Some(Reason::WrapperKilled)) => {
            "Its wrapper was killed, and YARN let it go without ending it."
        }
        (Status::Orphaned, Some(Reason::KillMissed)) => {
            "YARN is done with it, but the NodeManager's kill never arrived."
        }
        (Status::Orphaned, _) => "The NodeManager was restarted and no longer knows it.",
        (Status::Degraded, Some(Reason::WrapperKilled)) => "Its wrapper is gone, and the NodeManager has not noticed.",
        (Status::Degraded, _) if verdict.control == Control::Held => "No pid file names it, so YARN could not kill it.",
        (Status::Degraded, _) => "No pid file names it, and its NodeManager could not be asked: it may be a leak.",
        (Status::Unsupervised, _) => "Its NodeManager is not running. It may be adopted again, or leak.",
        (Status::Unknown, _) if it.only_weak => {
            "These processes resemble a container's, but nothing shows that YARN started them."
        }
        (Status::Unknown, _) if it.pid_file == PidFileSays::ThisLaunch => {
            "It outlived a NodeManager restart that may have lost it, and the NodeManager could not be asked."
        }
        (Status::Unknown | Status::Later(_), _) => "Too little could be read to say whether YARN still controls it.",
        (Status::Stopping, _) if it.is_cleaning_up => "Its payload has ended, and its wrapper is cleaning up.",
        (Status::Stopping, _) => "It is coming apart, as in any normal kill. It is too early to call it a leak.",
        (Status::Running, _) if manager.is_some_and(|manager| host.known.is_frozen(manager.process)) => {
            "It runs, but its NodeManager is frozen and cannot stop or watch it."
        }
        (Status::Running, _) if it.starting => "The NodeManager is still starting it.",
        (Status::Running, _) if it.wrapper == Wrapper::Reparented => {
            "YARN controls it; the NodeManager recovered it after a restart."
        }
        (Status::Running, _) => "YARN controls it.",
    };
    sentence.into()
}

pub fn remedy(
    Judgement { launch, evidence: it, verdict, sharing, .. }: &Judgement,
    evidence: &[Evidence],
) -> Option<Text> {
    let (id, application) = (launch.id, launch.id.application());
    let ask_yarn = |force: &str| {
        format!(
            "Only its NodeManager can settle it. Restore that answer, or ask `yarn container -status {id}`: if YARN \
             is done with it, `yreap kill {force}{id}`."
        )
    };
    let remedy = match (verdict.status, verdict.reason) {
        _ if evidence.iter().any(|evidence| evidence.code == Code::Unkillable) => {
            "No signal can end it. Repair the disk or mount it waits on (see dmesg), or reboot.".to_owned()
        }
        (Status::Running | Status::Stopping, _) => return None,
        (Status::Orphaned, _) if !sharing.in_use_by.is_empty() => {
            format!(
                "Ending it may fail {}. Wait for that to finish, or `yreap kill {id}`.",
                human::list(&sharing.in_use_by)
            )
        }
        (Status::Orphaned, _) if verdict.control == Control::Lost => {
            format!("`yarn application -kill` cannot reach it. End it with `yreap kill {id}`.")
        }
        (Status::Orphaned, _) if verdict.control == Control::Held => {
            format!("Try `yarn application -kill {application}`. If it stays, `yreap kill {id}`.")
        }
        (Status::Orphaned, _) => ask_yarn(""),
        (Status::Degraded, Some(Reason::WrapperKilled)) => {
            format!("It can be left to finish, and `yarn application -kill {application}` still works.")
        }
        (Status::Degraded, _) if verdict.control == Control::Unknown => ask_yarn("--force "),
        (Status::Degraded, _) => {
            "Let it finish. If its application is killed it will leak, and can then be ended as an orphan.".to_owned()
        }
        (Status::Unsupervised, _) => "Start the NodeManager, then look again.".to_owned(),
        (Status::Unknown, _) if it.only_weak => {
            format!("Find out who started them. `yreap kill --force {id}` would end them.")
        }
        (Status::Unknown, _) if it.pid_file == PidFileSays::ThisLaunch => ask_yarn("--force "),
        (Status::Unknown | Status::Later(_), _) => "Close the gaps in the coverage, then look again.".to_owned(),
    };
    Some(remedy.into())
}

pub fn evidence(host: Host, judgement: &Judgement) -> Vec<Evidence> {
    let Judgement { launch, evidence: it, verdict, since, sharing, .. } = judgement;
    let mut all = Vec::new();
    let mut add = |code, text: String| all.push(Evidence { code, text: text.into() });
    if it.starting {
        add(Code::Starting, "it has not reached its own session and pid file yet".into());
    } else if !it.only_weak {
        chain(launch, it, &mut add);
        files(it, &mut add);
    }
    node_manager(host, launch, it, &mut add);
    log(it, &mut add);
    if since.is_none() && matches!(verdict.status, Status::Orphaned | Status::Stopping) {
        add(Code::Undated, "nothing shows when it broke".into());
    }
    if !sharing.in_use_by.is_empty() {
        add(Code::InUse, format!("it is also tied to {}, which YARN still holds", human::list(&sharing.in_use_by)));
    }
    if !sharing.unreadable.is_empty() {
        let pids = human::list(&sharing.unreadable);
        add(Code::MemberUnreadable, format!("could not be read, so may serve a running container: pid {pids}"));
    }
    processes(host, launch, verdict.status, &mut add);
    all
}

fn chain(launch: &Launch, it: &LaunchEvidence, add: &mut impl FnMut(Code, String)) {
    if !it.session_alive && !it.session_unread {
        let which = launch.session.map(|pid| format!(" {pid}")).unwrap_or_default();
        add(Code::SessionGone, format!("the session process{which} is gone"));
    }
    if it.escaped {
        add(Code::LeftGroup, "no survivor is in the group YARN kills".into());
    }
    match it.wrapper {
        Wrapper::UnderNodeManager => add(Code::WrapperUnderNodemanager, "the wrapper is under the NodeManager".into()),
        Wrapper::Reparented => add(Code::WrapperReparented, "the wrapper outlived its NodeManager".into()),
        Wrapper::Gone => add(Code::WrapperGone, "the wrapper is gone".into()),
    }
}

fn files(it: &LaunchEvidence, add: &mut impl FnMut(Code, String)) {
    match it.pid_file {
        PidFileSays::ThisLaunch => add(Code::PidFileNamesLaunch, "the pid file names this launch".into()),
        PidFileSays::Superseded { by, .. } => {
            add(Code::PidFileSuperseded, format!("the pid file names a later launch, {by}"))
        }
        PidFileSays::Unusable => add(Code::PidFileUnusable, "the pid file does not name this launch".into()),
        PidFileSays::Gone => add(Code::PidFileGone, "the pid file is gone".into()),
        PidFileSays::Unknown => add(Code::PidFileUnknown, "the pid file could not be checked".into()),
    }
    if it.is_pid_file_out_of_reach {
        add(Code::PidFileOutOfReach, "the pid file's disk is read-only, or no longer one of the local dirs".into());
    }
    if it.work_dir == WorkDir::Retired {
        add(Code::WorkDirRetired, "a NodeManager restart discarded the work dir".into());
    } else if it.work_dir == WorkDir::Deleted {
        add(Code::WorkDirDeleted, "the work dir is deleted".into());
    }
}

fn node_manager(host: Host, launch: &Launch, it: &LaunchEvidence, add: &mut impl FnMut(Code, String)) {
    match (
        it.answer,
        it.manager,
        launch.context.node_manager(host).map(|manager| host.known.rest(manager.process, false)),
    ) {
        (Some(Answer::NotFound), ..) => add(Code::NodemanagerNotFound, "the NodeManager does not know this id".into()),
        (Some(Answer::State(state)), ..) => add(Code::NodemanagerState, format!("the NodeManager says {state}")),
        _ if it.only_weak || it.is_plainly_healthy() || it.is_running_by_log => {}
        (_, OwningNodeManager::Down, _) => {
            add(Code::NodemanagerDown, "no running NodeManager has its local dirs".into())
        }
        (_, OwningNodeManager::Ambiguous, _) => {
            add(Code::NodemanagerAmbiguous, "more than one NodeManager could be its own".into())
        }
        (_, _, Some(Rest::Refused(why) | Rest::Silent(why))) => {
            add(Code::NodemanagerUnreachable, format!("the NodeManager could not be asked: {why}"))
        }
        (_, OwningNodeManager::Presumed(_), _) => {
            add(Code::NodemanagerAmbiguous, "the running NodeManager may not be its own".into())
        }
        _ => add(Code::NodemanagerUnreachable, "the NodeManager gave no answer for this id".into()),
    }
}

fn log(it: &LaunchEvidence, add: &mut impl FnMut(Code, String)) {
    if let Some((Answer::State(state), _)) = it.log.last_state() {
        add(Code::LogState, format!("the NodeManager's log last has it as {state}"));
    }
    if it.log.has(&LogEvent::KillMissed) || it.log.has(&LogEvent::NoPidFileOnRecovery) {
        add(Code::LogNoPidFile, "the NodeManager logged that it found no pid file, so it sent no signal".into());
    }
}

fn processes(host: Host, launch: &Launch, status: Status, add: &mut impl FnMut(Code, String)) {
    let known = host.known;
    let mut note = |code, what: &str, test: &dyn Fn(&Member) -> bool| {
        let mut pids = launch.members.iter().filter(|it| test(it)).map(|it| known.process(it.process).pid).peekable();
        if pids.peek().is_some() {
            add(code, format!("{what}: pid {}", human::list(pids)));
        }
    };
    note(Code::WeakMatch, "only resembles a member", &|member| !member.is_proven());
    note(Code::Stopped, "stopped by a signal", &|member| known.process(member.process).is_stopped());
    // A healthy JVM's thread names would cost more than all the rest of its scan.
    let in_shutdown = |member: &Member| {
        let is_jvm = known.process(member.process).name == "java";
        status != Status::Running && is_jvm && known.shutdown(member.process).is_ok_and(|it| it.has_begun)
    };
    let is_in_kernel = |member: &Member| known.process(member.process).state == 'D';
    let got_kill = |member: &Member| known.process(member.process).kill_pending;
    if status.needs_attention() {
        note(Code::StuckInShutdown, "stuck in shutdown, in a hook", &in_shutdown);
        note(Code::Unkillable, "got KILL but is stuck in the kernel", &|it| is_in_kernel(it) && got_kill(it));
        note(Code::Uninterruptible, "in uninterruptible sleep", &|it| is_in_kernel(it) && !got_kill(it));
    } else {
        note(Code::InShutdown, "running its shutdown hooks", &in_shutdown);
    }
}
