//! Threads that wait for the next task. A scan has a dozen steps, and a thread for each would be 3% of its cost.

use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, Mutex, Weak};

use super::lock;

const MOST_IDLE: usize = 2;

type Task = Box<dyn FnOnce() + Send>;
type Idle = Mutex<Vec<Sender<Task>>>;

/// Dropping it ends the idle threads.
#[derive(Default)]
pub struct ThreadPool(Arc<Idle>);

impl ThreadPool {
    /// Returns whether a thread could be had for it.
    pub fn start(&self, task: impl FnOnce() + Send + 'static) -> bool {
        let (idle, pool) = (lock(&self.0).pop(), Arc::downgrade(&self.0));
        match idle {
            Some(thread) => thread.send(Box::new(task)).is_ok(),
            None => std::thread::Builder::new().spawn(move || work(Box::new(task), &pool)).is_ok(),
        }
    }
}

fn work(mut task: Task, pool: &Weak<Idle>) {
    loop {
        task();
        let Some(next) = next_task(pool) else { return };
        task = next;
    }
}

/// `None` when this thread is not needed any more.
fn next_task(pool: &Weak<Idle>) -> Option<Task> {
    let (sender, tasks) = mpsc::channel();
    // In a block of its own: a thread that waits must not keep the pool alive.
    {
        let pool = pool.upgrade()?;
        let mut idle = lock(&pool);
        if idle.len() >= MOST_IDLE {
            return None;
        }
        idle.push(sender);
    }
    tasks.recv().ok()
}
