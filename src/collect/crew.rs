//! Threads that wait for the next task. A scan has a dozen steps, and a thread for each would be 3% of its cost.

use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, Mutex, Weak};

use super::lock;

const MOST_IDLE: usize = 2;

type Task = Box<dyn FnOnce() + Send>;
type Idle = Mutex<Vec<Sender<Task>>>;

/// Dropping it ends the idle threads.
#[derive(Default)]
pub struct Crew(Arc<Idle>);

impl Crew {
    /// Returns whether a thread could be had for it.
    pub fn start(&self, task: impl FnOnce() + Send + 'static) -> bool {
        let (idle, crew) = (lock(&self.0).pop(), Arc::downgrade(&self.0));
        match idle {
            Some(thread) => thread.send(Box::new(task)).is_ok(),
            None => std::thread::Builder::new().spawn(move || work(Box::new(task), &crew)).is_ok(),
        }
    }
}

fn work(mut task: Task, crew: &Weak<Idle>) -> Option<()> {
    loop {
        task();
        let (sender, tasks) = mpsc::channel();
        crew.upgrade().and_then(|idle| {
            Some(lock(&idle)).filter(|idle| idle.len() < MOST_IDLE).map(|mut idle| idle.push(sender))
        })?;
        task = tasks.recv().ok()?;
    }
}
