//! What a command line says that a process is. Arguments carry passwords, so only this digest is kept.

mod line;
mod options;
mod programs;
mod values;

use serde::{Deserialize, Serialize};

pub use line::masked;
pub use programs::is_shell;
use values::{MASK, file_name, is_script};

use super::Place;
use super::jvm::JvmArguments;
use crate::ids::ContainerId;
use crate::text::Text;
use crate::text::names::terms;

const NODE_MANAGER: &str = "org.apache.hadoop.yarn.server.nodemanager.NodeManager";
const LOCALIZER: &str = "org.apache.hadoop.yarn.server.nodemanager.containermanager.localizer.ContainerLocalizer";
pub const EXECUTOR: &str = "container-executor";
const LONGEST_NAME: usize = 200;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Command {
    /// The program and its main class or script.
    pub label: Text,
    pub kind: Kind,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Jvm {
        main_class: Option<String>,
    },
    NodeManager,
    Localizer {
        id: Option<ContainerId>,
    },
    /// It has a wrapper's arguments. Whether it is one depends on its uid and its parent too.
    Wrapper {
        runtime: Runtime,
        place: Place,
    },
    /// The session process before it has opened its session.
    SessionScript,
    Other,
}

terms! {
    Runtime {
        /// DefaultContainerExecutor.
        Default,
        /// LinuxContainerExecutor with no image.
        Linux,
        Docker,
        Runc,
    }
}

impl Runtime {
    /// The payload is started by another program, in namespaces of its own.
    pub fn is_sandbox(self) -> bool {
        matches!(self, Runtime::Docker | Runtime::Runc)
    }
}

impl Kind {
    pub fn is_jvm(&self) -> bool {
        matches!(self, Kind::Jvm { .. } | Kind::NodeManager | Kind::Localizer { .. })
    }

    pub fn is_wrapper(&self) -> bool {
        matches!(self, Kind::Wrapper { .. })
    }

    /// A session process before it runs the launch script. `container-executor`'s still has its parent's arguments.
    pub fn is_before_launch(&self) -> bool {
        matches!(self, Kind::SessionScript | Kind::Wrapper { .. })
    }

    pub fn main_class(&self) -> Option<&str> {
        match self {
            Kind::Jvm { main_class } => main_class.as_deref(),
            _ => None,
        }
    }

    pub fn is_hadoop_daemon(&self) -> bool {
        const PACKAGES: [&str; 4] = [
            "org.apache.hadoop.yarn.server.",
            "org.apache.hadoop.hdfs.server.",
            "org.apache.hadoop.hdfs.qjournal.",
            "org.apache.hadoop.mapreduce.v2.hs.",
        ];
        *self == Kind::NodeManager
            || self.main_class().is_some_and(|class| PACKAGES.iter().any(|package| class.starts_with(package)))
    }
}

/// The kernel cuts a process's name at 15 bytes.
pub fn is_executor_name(name: &str) -> bool {
    name == &EXECUTOR[..15]
}

impl Command {
    /// `executable` gives the file name of the program that the process really runs. It is called only if the first
    /// argument names no known program, and so could be a title with a secret in it.
    pub fn parse(arguments: &[&str], executable: impl FnOnce() -> Option<String>) -> Command {
        match arguments.first().and_then(|first| programs::known(first)) {
            Some(program) => Command::of_program(program, &arguments[1..]),
            // What follows a title is more of the title, and no script or main class.
            None => Command::of_program(executable().as_deref().unwrap_or(MASK), &[]),
        }
    }

    fn of_program(program: &str, rest: &[&str]) -> Command {
        let (subject, kind) = match program {
            "java" => jvm(rest),
            EXECUTOR => (None, executor(rest).unwrap_or(Kind::Other)),
            _ => (script(program, rest), shell_script(program, rest).unwrap_or(Kind::Other)),
        };
        let label = subject.map_or_else(|| program.to_owned(), |subject| format!("{program} {subject}"));
        Command { label: Text::clipped(&label, LONGEST_NAME), kind }
    }
}

fn jvm<'a>(arguments: &'a [&'a str]) -> (Option<&'a str>, Kind) {
    let arguments @ JvmArguments { options, main, rest } = JvmArguments::split(arguments);
    if options.last() == Some(&"-jar") {
        return (main.filter(|jar| is_script(jar)).map(file_name), Kind::Jvm { main_class: None });
    }
    // Kernels before 4.2 cut the command line at 4,096 bytes, which can take the main class or its end.
    let cut_node_manager = options.contains(&"-Dproc_nodemanager") && NODE_MANAGER.starts_with(main.unwrap_or(""));
    let class = if cut_node_manager { Some(NODE_MANAGER) } else { arguments.main_class() };
    let kind = match class {
        Some(NODE_MANAGER) => Kind::NodeManager,
        Some(LOCALIZER) => Kind::Localizer { id: rest.get(2).and_then(|id| id.parse().ok()) },
        _ => Kind::Jvm { main_class: class.map(str::to_owned) },
    };
    (class.and_then(|class| class.rsplit('.').next()), kind)
}

fn executor(arguments: &[&str]) -> Option<Kind> {
    let (runtime, place) = match arguments {
        ["--run-runc-container", file, ..] => (Runtime::Runc, Place::of_private_path(file)?),
        // The other numbered commands localize, signal or delete.
        [_run_as, _user, command @ ("1" | "4"), _application, _id, work_dir, ..] => {
            (if *command == "1" { Runtime::Linux } else { Runtime::Docker }, Place::of_work_path(work_dir)?.0)
        }
        _ => return None,
    };
    Some(Kind::Wrapper { runtime, place })
}

fn shell_script(program: &str, arguments: &[&str]) -> Option<Kind> {
    let [script] = arguments else { return None };
    match Place::of_work_path(script).filter(|_| is_shell(program))? {
        (place, "default_container_executor.sh") => Some(Kind::Wrapper { runtime: Runtime::Default, place }),
        (_, "default_container_executor_session.sh") => Some(Kind::SessionScript),
        _ => None,
    }
}

fn script<'a>(program: &str, arguments: &[&'a str]) -> Option<&'a str> {
    programs::script_position(program, arguments).map(|position| file_name(arguments[position]))
}

#[cfg(test)]
mod tests {
    use super::*;

    const WORK: &str = "/d/usercache/etl/appcache/application_7_0002/container_7_0002_01_000001";

    fn parse(line: &str) -> Command {
        Command::parse(&line.replace("WORK", WORK).split('|').collect::<Vec<_>>(), || Some("file".to_owned()))
    }

    #[test]
    fn every_distributions_node_manager_is_recognised() {
        for options in [
            "-Dproc_nodemanager|-Xmx1000m|-server|-classpath|/etc/hadoop/conf:/lib/*",
            "-Dproc_nodemanager|-Djava.net.preferIPv4Stack=true|--add-opens|java.base/java.lang=ALL-UNNAMED",
            "-Dproc_nodemanager|-Dhdp.version=2.6.5.0-292|-Dyarn.id.str=|-server",
            "-Dproc_nodemanager|-XX:OnOutOfMemoryError=kill -9 %p|-verbose:gc",
            "-cp|conf",
        ] {
            assert_eq!(
                parse(&format!("/opt/my jdk/bin/java|{options}|{NODE_MANAGER}")).kind,
                Kind::NodeManager,
                "{options}"
            );
        }
        assert_eq!(parse("java|-Dproc_nodemanager|-classpath|/cut/at/40").kind, Kind::NodeManager);
        assert_eq!(parse("java|-Dproc_nodemanager|org.apache.hadoop.ya").kind, Kind::NodeManager);
    }

    #[test]
    fn mentioning_the_node_manager_is_not_being_one() {
        for line in
            ["grep|NM", "java|-cp|NM|Other", "java|Other|NM", "bash|-c|java NM", "java|-Dproc_nodemanager|Other"]
        {
            assert_ne!(parse(&line.replace("NM", NODE_MANAGER)).kind, Kind::NodeManager, "{line}");
        }
    }

    #[test]
    fn wrappers_are_told_from_their_look_alikes() {
        let runtime = |line| match parse(line).kind {
            Kind::Wrapper { runtime, .. } => Some(runtime),
            _ => None,
        };
        assert_eq!(runtime("bash|WORK/default_container_executor.sh"), Some(Runtime::Default));
        assert_eq!(runtime("/bin/container-executor|nobody|etl|1|app|id|WORK|script"), Some(Runtime::Linux));
        assert_eq!(runtime("/bin/container-executor|nobody|etl|4|app|id|WORK|script"), Some(Runtime::Docker));
        assert_eq!(
            runtime(
                "container-executor|--run-runc-container|/d/nmPrivate/application_7_0002/container_7_0002_01_000001/c.json"
            ),
            Some(Runtime::Runc)
        );
        assert_eq!(runtime("less|WORK/default_container_executor.sh"), None);
        assert_eq!(runtime("/bin/container-executor|nobody|etl|3|app|id|WORK"), None);
    }

    #[test]
    fn the_usual_programs_cost_no_look_at_their_file() {
        for program in ["/jdk/bin/java", "bash", "/bin/container-executor", "python3.11"] {
            Command::parse(&[program], || panic!("{program} was looked up"));
        }
    }

    #[test]
    fn a_label_is_the_program_and_what_it_runs() {
        for (line, label) in [
            ("/jdk/bin/java|-Xmx1g|org.apache.hadoop.mapred.YarnChild|--password|x", "java YarnChild"),
            ("java|--password|hunter2|com.x.Main", "java Main"),
            ("java|-D|key=hunter2|a.Main", "java Main"),
            ("java|-cp|.|Hunter2", "java"),
            ("java|-p|mods|-m|app/com.x.Main|hunter2", "java Main"),
            ("java|--module=app/com.x.Main|hunter2", "java"),
            ("java|@jvm.args|my.Hunter2", "java"),
            ("java|--new-switch|Main|hunter2", "java"),
            ("java|-jar|/opt/app.jar|x", "java app.jar"),
            ("/bin/bash|-c|java -Dpassword=hunter2 Main", "bash"),
            ("python3|-m|pyspark.daemon", "python3 pyspark.daemon"),
            ("python3|-u|/w/train.py|hunter2", "python3 train.py"),
            ("perl|-e|login hunter2", "perl"),
            ("python3|hunter2", "python3"),
            ("sshpass|-p|hunter2", "file"),
            ("hunter2|a.py", "file"),
            ("worker --password a/hunter2", "file"),
            ("", "file"),
        ] {
            assert_eq!(&*parse(line).label, label);
        }
    }
}
