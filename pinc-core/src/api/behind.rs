//! Lends a file to a thread that works through tasks for it. It is outside the API promise.

use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::JoinHandle;
use std::{fmt, io, panic};

use crate::{Error, ErrorKind};

/// An error that may have to wait for its report, beside others.
pub trait Failure: Sized + Send + 'static {
    /// Whether it is of storage or of the job, and not just of one rank's arguments or values.
    fn is_grave(&self) -> bool;

    /// The first failure, unless only the second is grave.
    fn worse(first: Result<(), Self>, second: Result<(), Self>) -> Result<(), Self> {
        let is_grave = |result: &Result<(), Self>| result.as_ref().is_err_and(Self::is_grave);
        if is_grave(&second) && !is_grave(&first) { second } else { first.and(second) }
    }
}

impl Failure for Error {
    fn is_grave(&self) -> bool {
        use ErrorKind::{Io, Mismatch, RankLost, Timeout, Transport};
        matches!(self.kind(), Io | Mismatch | RankLost | Timeout | Transport)
    }
}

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

impl<F: Send + 'static, E: Failure> Behind<F, E> {
    /// Takes the file only if a thread can be started.
    pub fn start(file: impl FnOnce() -> F) -> io::Result<Self> {
        let (tasks, queue) = mpsc::channel::<(usize, Task<F, E>)>();
        let ((report, done), (lend, lent)) = (mpsc::channel(), mpsc::channel());
        let thread = crate::threads::start("background", |thread| {
            thread.spawn(move || {
                let (mut file, mut result) = (lent.recv().ok()?, Ok(()));
                // Tasks are collective, so none is left out after a failure.
                for (weight, task) in queue {
                    result = E::worse(result, task(&mut file));
                    let _ = report.send(weight);
                }
                Some((file, result))
            })
        })?;
        pinc_comm::internal::expect_threads();
        let _ = lend.send(file());
        Ok(Self { tasks, done, load: 0, thread })
    }

    /// Waits until the tasks that are left weigh no more than `load`. `false` if one has panicked.
    #[must_use]
    pub fn wait_for(&mut self, load: usize) -> bool {
        while self.load > load {
            let Ok(weight) = self.done.recv() else { return false };
            self.load -= weight;
        }
        true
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

    /// Waits for all tasks, and gives the file back with their [worst](Failure::worse) failure. A task's panic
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
