//! Why a process counts as a member, or does not. These names are public: add to them, but never rename one.

use crate::text::names::terms;

const LATER: &str = "a later yreap wrote this report, and can say what that means";

terms! {
    /// The sign that proved a member. A `weak` match is shown, but `kill --orphans` never takes it.
    Sign {
        Wrapper,
        Descent,
        PidFile,
        Session,
        Environment,
        Cgroup,
        Folders,
        Lineage,
        Weak,
    }

    /// The test that made a match weak.
    Doubt {
        Visitor,
        Terminal,
        Unreadable,
        RecordedOutside,
        HadoopDaemon,
        FalseWrapper,
        OtherAccount,
        OtherParent,
        OtherLogin,
        NotLaunched,
        OtherLaunch,
        StartedLate,
        OtherNode,
        OneSign,
    }
}

impl Sign {
    /// docs/verdicts.md has the same words, and a test holds it to them.
    pub fn words(self) -> &'static str {
        match self {
            Sign::Later(_) => LATER,
            Sign::Wrapper => "it has a wrapper's arguments and account, and a NodeManager started it",
            Sign::Descent => "it descends from a member",
            Sign::PidFile => "it is in the session that the pid file names",
            Sign::Session => "it shares a session with a member",
            Sign::Environment => "its environment names the container",
            Sign::Cgroup => "it is in the cgroup that YARN made for the container",
            Sign::Folders => "it works in the container's folders and writes to its log",
            Sign::Lineage => "the watcher saw it descend from the container",
            Sign::Weak => "it names the container, but nothing proves that YARN started it",
        }
    }
}

impl Doubt {
    /// docs/verdicts.md has the same words, and a test holds it to them.
    pub fn words(self) -> &'static str {
        match self {
            Doubt::Later(_) => LATER,
            Doubt::Visitor => "it is someone at a terminal, looking around in the container's folders",
            Doubt::Terminal => "it has a terminal, reads from one or serves one",
            Doubt::Unreadable => "something that would tell could not be read",
            Doubt::RecordedOutside => "the watcher saw it descend from a process that is no container's",
            Doubt::HadoopDaemon => "it is one of Hadoop's own daemons",
            Doubt::FalseWrapper => "it has a wrapper's arguments, but no NodeManager started it",
            Doubt::OtherAccount => "it runs as an account that the container could not have had",
            Doubt::OtherParent => "its parent or its session's leader is alive, and is not YARN's",
            Doubt::OtherLogin => "it comes from another login than the NodeManager's",
            Doubt::NotLaunched => "its session process is alive, and YARN did not start that",
            Doubt::OtherLaunch => "its JVM_PID names no launch of this container",
            Doubt::StartedLate => "it began after YARN was done with the container",
            Doubt::OtherNode => "its variables are those of a container on another worker",
            Doubt::OneSign => "only one sign ties it to the container",
        }
    }
}
