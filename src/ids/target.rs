//! What an operator names on the command line.

use std::fmt;
use std::str::FromStr;

use super::{ApplicationId, AttemptId, BadId, ContainerId, Pid, digits};

/// A name that says exactly which containers it means, so that a kill can take it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    Container(ContainerId),
    Application(ApplicationId),
    Attempt(AttemptId),
    Process(Pid),
}

/// One attempt at a MapReduce or Tez task. It runs in one container, but its id names only the application.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TaskAttempt {
    pub application: ApplicationId,
    /// Only letters, digits and underscores.
    pub id: String,
}

/// What can be explained.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Subject {
    Target(Target),
    Task(TaskAttempt),
}

impl Target {
    pub fn pid(self) -> Option<Pid> {
        match self {
            Target::Process(pid) => Some(pid),
            Target::Container(_) | Target::Application(_) | Target::Attempt(_) => None,
        }
    }

    /// Whether it is this container, or an application or attempt that the container is part of.
    pub fn covers(self, id: ContainerId) -> bool {
        match self {
            Target::Container(own) => id == own,
            Target::Application(application) => id.application() == application,
            Target::Attempt(attempt) => id.attempt() == attempt,
            Target::Process(_) => false,
        }
    }
}

impl FromStr for Subject {
    type Err = BadId;

    fn from_str(text: &str) -> Result<Self, BadId> {
        parse(text.trim()).ok_or(BadId("a pid, or the id of a container, an application, a job or an attempt"))
    }
}

impl FromStr for Target {
    type Err = BadId;

    fn from_str(text: &str) -> Result<Self, BadId> {
        match text.parse()? {
            Subject::Target(target) => Ok(target),
            Subject::Task(_) => Err(BadId(
                "a container id. A task attempt's id does not say which container runs it; `yreap explain` finds that",
            )),
        }
    }
}

fn parse(text: &str) -> Option<Subject> {
    let fields: Vec<&str> = text.split('_').collect();
    let application = |cluster, number| Some(ApplicationId { cluster: digits(cluster)?, number: digits(number)? });
    let is_task_field = |field: &&str| matches!(*field, "m" | "r") || digits::<u32>(field).is_some();
    let target = match fields[..] {
        [pid] => Target::Process(Pid::parse(pid)?),
        // A MapReduce job is one application, with the same two numbers.
        ["application" | "job", cluster, number] => Target::Application(application(cluster, number)?),
        ["appattempt", cluster, number, attempt] => {
            Target::Attempt(AttemptId { application: application(cluster, number)?, number: digits(attempt)? })
        }
        // MapReduce has three more fields, and Tez four.
        ["attempt", cluster, number, ref task @ ..]
            if matches!(task.len(), 3 | 4) && task.iter().all(is_task_field) =>
        {
            return Some(Subject::Task(TaskAttempt {
                application: application(cluster, number)?,
                id: text.to_owned(),
            }));
        }
        ["container", ..] => Target::Container(text.parse().ok()?),
        // The tree leaves out the prefix, and ids get copied from it.
        _ => Target::Container(format!("container_{text}").parse().ok()?),
    };
    Some(Subject::Target(target))
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Target::Container(id) => id.fmt(f),
            Target::Application(id) => id.fmt(f),
            Target::Attempt(AttemptId { application, number }) => {
                write!(f, "appattempt_{}_{:04}_{number:06}", application.cluster, application.number)
            }
            Target::Process(pid) => write!(f, "pid {pid}"),
        }
    }
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Subject::Target(target) => target.fmt(f),
            Subject::Task(task) => task.id.fmt(f),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_id_covers_what_it_names_and_no_more() {
        let containers = ["container_7_0002_01_000001", "container_e03_7_0002_02_000001", "container_7_0003_01_000001"];
        for (text, covered) in [
            ("job_7_0002", [true, true, false]),
            ("appattempt_7_0002_000002", [false, true, false]),
            ("appattempt_8_0002_000001", [false, false, false]),
        ] {
            let target: Target = text.parse().unwrap();
            assert_eq!(containers.map(|id| target.covers(id.parse().unwrap())), covered, "{text}");
        }
    }

    #[test]
    fn a_task_attempt_can_be_explained_but_is_no_target() {
        for text in ["attempt_7_0002_m_000003_0", "attempt_7_0002_1_00_000003_0"] {
            let task = TaskAttempt { application: "application_7_0002".parse().unwrap(), id: text.to_owned() };
            assert_eq!(text.parse::<Subject>().unwrap(), Subject::Task(task));
            assert!(text.parse::<Target>().unwrap_err().to_string().contains("does not say which container"));
        }
    }

    #[test]
    fn near_misses_are_no_target() {
        for text in [
            "",
            "0",
            "-1",
            "+5",
            "99999999999",
            "container_",
            "container_e_1_2_3_4",
            "container_1_2_3",
            "container_1_2_3_4_5",
            "container_1_2_3_+4",
            "container_1_2_3_4;id",
            "application_1",
            "job_local1_0001",
            "appattempt_1_2",
            "3f4e9c0a1b2d",
        ] {
            assert!(text.parse::<Target>().is_err(), "{text}");
        }
    }

    #[test]
    fn an_id_copied_from_the_tree_is_a_target() {
        let id = "container_e02_7_0002_01_000001".parse().unwrap();
        assert_eq!("e02_7_0002_01_000001".parse::<Target>().unwrap(), Target::Container(id));
    }
}
