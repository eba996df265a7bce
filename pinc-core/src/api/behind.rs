//! Lends a file to a thread that works through tasks for it. It is outside the API promise.

use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::{self, JoinHandle};
use std::{fmt, io, panic};

type Task<F, E> = Box<dyn FnOnce(&mut F) -> Result<(), E> + Send>;

/// A file of type `F` that is with the thread. Dropping this does not wait: the thread does the
/// tasks that it has, and then drops the file.
pub struct Behind<F, E> {
    tasks: Sender<(usize, Task<F, E>)>,
    /// The weight of each task that is done, and the sum of those not yet known to be.
    done: Receiver<usize>,
    load: usize,
    thread: JoinHandle<Option<(F, Result<(), E>)>>,
}

impl<F: Send + 'static, E: Send + 'static> Behind<F, E> {
    /// Takes the file only if a thread can be started.
    pub fn start(file: impl FnOnce() -> F) -> io::Result<Self> {
        let (tasks, queue) = mpsc::channel::<(usize, Task<F, E>)>();
        let ((report, done), (lend, lent)) = (mpsc::channel(), mpsc::channel());
        let thread = thread::Builder::new().name("pinc-background".into()).spawn(move || {
            let (mut file, mut result) = (lent.recv().ok()?, Ok(()));
            // Tasks are collective, so none is left out after a failure.
            for (weight, task) in queue {
                result = result.and(task(&mut file));
                let _ = report.send(weight);
            }
            Some((file, result))
        })?;
        let _ = lend.send(file());
        Ok(Self { tasks, done, load: 0, thread })
    }

    /// Waits until the tasks that are left weigh no more than `load`.
    pub fn wait_for(&mut self, load: usize) {
        while self.load > load {
            self.load -= self.done.recv().unwrap_or(self.load);
        }
    }

    /// Queues a task.
    pub fn push(
        &mut self,
        weight: usize,
        task: impl FnOnce(&mut F) -> Result<(), E> + Send + 'static,
    ) {
        self.load += weight;
        let _ = self.tasks.send((weight, Box::new(task)));
    }

    /// Waits for all tasks, and gives the file back with their first failure. A task's panic
    /// goes on here.
    pub fn finish(self) -> (F, Result<(), E>) {
        drop(self.tasks);
        let ended = self.thread.join().unwrap_or_else(|payload| panic::resume_unwind(payload));
        ended.expect("the file was lent at the start")
    }
}

impl<F, E> fmt::Debug for Behind<F, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Behind({})", self.load)
    }
}
