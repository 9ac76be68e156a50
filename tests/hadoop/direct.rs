//! Reading a NodeManager's word through the library, to see what was read and not only the verdict.

#![allow(dead_code, reason = "two suites share this file, and each uses a part")]

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use lab::{Account, Container};
use yreap::collect::http::Session;
use yreap::collect::proc_dir::{ProcDir, Task};
use yreap::collect::rest::{self, Inquiry, Replies};
use yreap::collect::timed_reader::TimedReader;
use yreap::collect::{config, log};
use yreap::facts::{Config, ContainerLog, LogEvent};
use yreap::ids::{ContainerId, Pid, Uid};

pub struct Direct {
    pub proc: Arc<ProcDir>,
    pub task: Task,
    pub in_other_mounts: bool,
    pub session: Session,
    memory: log::Memory,
}

pub fn id(container: &Container) -> ContainerId {
    container.id.parse().unwrap()
}

fn timed() -> TimedReader {
    TimedReader::new(Duration::from_secs(60))
}

impl Direct {
    pub fn to(node_manager: lab::Pid) -> Direct {
        let proc = Arc::new(ProcDir::open("/proc".as_ref()).unwrap());
        let (session, memory) = Default::default();
        Direct { proc, task: Pid(node_manager).into(), in_other_mounts: false, session, memory }
    }

    pub fn config(&self) -> Config {
        let (task, in_other_mounts) = (self.task, self.in_other_mounts);
        let request = config::Request { task, user: Some("yarn".into()), in_other_mounts, conf_dir: None };
        config::read(self.proc.clone(), vec![request], &timed()).remove(0).unwrap()
    }

    pub fn inquiry(&self, container: &Container) -> Inquiry {
        Inquiry {
            task: self.task,
            uid: Some(Uid(Account::YARN.uid)),
            config: Some(self.config()),
            is_alone: true,
            ids: vec![id(container)],
            wants_live_config: false,
            local_only: false,
            session: self.session.clone(),
        }
    }

    pub fn ask(&self, inquiry: Inquiry) -> Replies {
        let replies = rest::ask(&self.proc, &[inquiry], rest::TIME_LIMIT).remove(0);
        println!("{:?} {:?}", replies.rest, replies.answers);
        replies
    }

    pub fn log(&self, container: &Container, launched: Timestamp) -> Result<ContainerLog, String> {
        let (task, in_other_mounts, memory) = (self.task, self.in_other_mounts, self.memory.clone());
        let request = log::Request { task, in_other_mounts, launches: [(id(container), launched)].into(), memory };
        Ok(log::read(self.proc.clone(), vec![request], &timed()).remove(0)?.remove(&id(container)).unwrap())
    }
}

/// The states that it entered and the other events, in order. Each must be dated between `since` and now.
pub fn story(log: &ContainerLog, since: Timestamp) -> String {
    let word = |event: &LogEvent| match event {
        LogEvent::Transition { to, .. } => to.to_string(),
        other => format!("{other:?}"),
    };
    // The log has no digits finer than a millisecond.
    let span = since - Duration::from_millis(1)..=Timestamp::now();
    assert!(log.entries.iter().all(|entry| entry.at.is_some_and(|at| span.contains(&at))), "{log:#?}");
    log.entries.iter().map(|entry| word(&entry.event)).collect::<Vec<_>>().join(" ")
}
