//! The report's vocabulary. Every name here is public: add to them, but never rename one.

use serde::{Deserialize, Serialize};

macro_rules! terms {
    ($($(#[$doc:meta])* $name:ident { $($(#[$variant_doc:meta])* $variant:ident,)* })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[derive(strum::Display, strum::VariantArray)]
        #[cfg_attr(test, derive(schemars::JsonSchema))]
        #[serde(rename_all = "snake_case")]
        #[strum(serialize_all = "snake_case")]
        pub enum $name { $($(#[$variant_doc])* $variant,)* }
    )*};
}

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

    /// A `weak` match is shown, but `kill --orphans` never takes it.
    Sign {
        Wrapper,
        Descent,
        PidFile,
        Session,
        Environment,
        Cgroup,
        Weak,
    }

    NodeManagerState {
        Running,
        NotAnswering,
        ShuttingDown,
        Stopped,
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
            NodeManagerState::Running => "up",
            NodeManagerState::NotAnswering => "alive but not answering",
            NodeManagerState::ShuttingDown => "shutting down or stuck in shutdown",
            NodeManagerState::Stopped => "stopped by a signal and not answering",
        }
    }
}
