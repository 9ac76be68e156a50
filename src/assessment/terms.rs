//! The report's vocabulary. Every name here is public: add to them, but never rename one.

use crate::text::names::terms;

terms! {
    /// From worst to best.
    Status {
        Orphaned,
        Degraded,
        Unsupervised,
        Unknown,
        Stopping,
        Running,
    }

    Reason {
        Superseded,
        Escaped,
        SessionKilled,
        WrapperKilled,
        KillMissed,
        NodemanagerRestarted,
        NodemanagerDown,
        PidFileMissing,
    }

    /// Whether YARN still counts the launch as its own.
    Control {
        Lost,
        Unknown,
        Held,
    }

    /// A JVM that leads the session is `jvm`.
    Role {
        Wrapper,
        Session,
        Jvm,
        Child,
    }

    /// An `unverified` one has no real wrapper and does not hold its web port. Nothing is asked of it or believed.
    NodeManagerState {
        Running,
        NotAnswering,
        ShuttingDown,
        Stopped,
        Unverified,
    }

    EvidenceCode {
        Starting,
        WrapperUnderNodemanager,
        WrapperReparented,
        WrapperGone,
        SessionGone,
        LeftGroup,
        PidFileNamesLaunch,
        PidFileSuperseded,
        PidFileGone,
        PidFileUnusable,
        PidFileUnknown,
        WorkDirDeleted,
        WorkDirRetired,
        NodemanagerNotFound,
        NodemanagerState,
        NodemanagerUnreachable,
        NodemanagerDown,
        NodemanagerAmbiguous,
        Undated,
        WeakMatch,
        StuckInShutdown,
        InShutdown,
        Unkillable,
        Uninterruptible,
        InUse,
        PidFileOutOfReach,
        LogState,
        LogNoPidFile,
        MemberUnreadable,
        Stopped,
    }
}

impl Status {
    pub fn needs_attention(self) -> bool {
        self < Status::Stopping
    }
}

impl NodeManagerState {
    pub fn words(self) -> &'static str {
        match self {
            NodeManagerState::Later(_) => "in a state that only a later yreap knows",
            NodeManagerState::Running => "up",
            NodeManagerState::NotAnswering => "alive but not answering",
            NodeManagerState::ShuttingDown => "shutting down or stuck in shutdown",
            NodeManagerState::Stopped => "stopped by a signal or frozen, and not answering",
            NodeManagerState::Unverified => "unverified",
        }
    }
}
