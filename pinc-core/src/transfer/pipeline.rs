//! One job at a time, on a thread of its own or else on the caller's.

use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;

use crate::threads;

pub(super) struct Pipeline<'a, J, R> {
    work: &'a dyn Fn(J) -> R,
    thread: Option<(Sender<J>, Receiver<R>)>,
    is_busy: bool,
    result: Option<R>,
}

impl<J, R> Pipeline<'_, J, R> {
    /// The job before must have been [finished](Self::finish).
    pub(super) fn begin(&mut self, job: J) {
        match &self.thread {
            Some((jobs, _)) => self.is_busy = jobs.send(job).is_ok(),
            None => self.result = Some((self.work)(job)),
        }
    }

    /// The result of a job that was done on the caller's thread.
    pub(super) fn finished(&mut self) -> Option<R> {
        self.result.take()
    }

    /// Waits for the job that was begun, if any.
    pub(super) fn finish(&mut self) -> Option<R> {
        match &self.thread {
            Some((_, results)) if std::mem::take(&mut self.is_busy) => {
                Some(results.recv().expect("the thread for file I/O has panicked"))
            }
            _ => self.finished(),
        }
    }
}

/// Gives `body` a pipeline that does `work`, `apart` from the caller's thread if it can.
pub(super) fn run<J: Send, R: Send, T>(
    apart: bool,
    work: impl Fn(J) -> R + Sync,
    body: impl FnOnce(&mut Pipeline<'_, J, R>) -> T,
) -> T {
    let work = &work;
    thread::scope(|scope| {
        let start = || {
            let ((jobs, queue), (done, results)) = (mpsc::channel(), mpsc::channel());
            let serve = move || queue.into_iter().for_each(|job| _ = done.send(work(job)));
            let thread = threads::start("io", |thread| thread.spawn_scoped(scope, serve));
            thread.ok().map(|_| (jobs, results))
        };
        body(&mut Pipeline {
            work,
            thread: apart.then(start).flatten(),
            is_busy: false,
            result: None,
        })
    })
}
