//! A thread that has a file, and works through tasks for it.

use std::path::Path;
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::thread::JoinHandle;
use std::{fmt, io, panic};

use pinc_comm::World;

use super::exit;
use super::progress::{Progress, worse};
use crate::{Result, threads};

type Task<F> = Box<dyn FnOnce(&mut F) -> Result<()> + Send>;

pub(super) struct Writer<F> {
    progress: Arc<Progress>,
    /// `None` once it has been [finished](Self::finish).
    thread: Option<Thread<F>>,
}

struct Thread<F> {
    tasks: Sender<Task<F>>,
    handle: JoinHandle<Option<F>>,
}

/// Marks the end of the thread, even by a panic.
struct Running(Arc<Progress>);

impl Drop for Running {
    fn drop(&mut self) {
        let mut state = self.0.lock();
        (state.unfinished, state.has_ended) = (0, true);
        self.0.changed.notify_all();
    }
}

fn serve<F>(progress: &Progress, mut file: F, tasks: Receiver<Task<F>>) -> Option<F> {
    // Tasks are collective, so none is left out after a failure.
    for task in tasks {
        let result = task(&mut file);
        let mut state = progress.lock();
        state.failure = worse(state.take_status(), result).err();
        state.unfinished -= 1;
        progress.changed.notify_all();
    }
    let mut state = progress.lock();
    if !state.is_abandoned {
        return Some(file);
    }
    let unreported = state.take_status();
    drop(state);
    unreported.unwrap_or_else(|failure| progress.warn(failure));
    None
}

impl<F: Send + 'static> Writer<F> {
    /// Takes the file only if a thread can be started.
    pub(super) fn start(file: &mut Option<F>, world: &Arc<World>, path: &Path) -> io::Result<Self> {
        let (world, path, state) = (world.clone(), path.into(), Mutex::default());
        let progress = Arc::new(Progress { world, path, state, changed: Condvar::new() });
        let ((tasks, queue), (lend, lent)) = (mpsc::channel(), mpsc::channel());
        let running = Running(progress.clone());
        let run = move || {
            let running = running;
            serve(&running.0, lent.recv().ok()?, queue)
        };
        let thread = threads::start("background", |thread| thread.spawn(run))?;
        pinc_comm::internal::expect_threads();
        exit::watch(&progress, &thread);
        file.take().into_iter().for_each(|file| _ = lend.send(file));
        Ok(Self { progress, thread: Some(Thread { tasks, handle: thread }) })
    }

    pub(super) fn has_panicked(&self) -> bool {
        self.progress.lock().has_ended
    }

    /// Waits until at most this many tasks are unfinished, and gives their number.
    pub(super) fn wait_for(&self, most: usize) -> usize {
        let Progress { changed, .. } = &*self.progress;
        let state =
            changed.wait_while(self.progress.lock(), |it| it.unfinished > most && !it.has_ended);
        let state = state.unwrap_or_else(PoisonError::into_inner);
        if state.has_ended { 0 } else { state.unfinished }
    }

    pub(super) fn push(&self, task: Task<F>) {
        self.progress.lock().unfinished += 1;
        let _ = self.thread.as_ref().map(|thread| thread.tasks.send(task));
    }

    /// Waits for all tasks, and gives the file back with their worst failure. A task's panic goes
    /// on here.
    pub(super) fn finish(mut self) -> (F, Result<()>) {
        // The thread ends when no more tasks can come.
        let thread = self.thread.take().map(|thread| thread.handle);
        let file = thread.and_then(|it| it.join().unwrap_or_else(|why| panic::resume_unwind(why)));
        (file.expect("the file was lent at the start"), self.progress.lock().take_status())
    }
}

impl<F> Drop for Writer<F> {
    fn drop(&mut self) {
        self.progress.lock().is_abandoned = true;
    }
}

impl<F> fmt::Debug for Writer<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Writer").field("state", &self.progress.state).finish()
    }
}
