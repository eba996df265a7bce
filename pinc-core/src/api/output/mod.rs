//! Output in the background, for all languages: a file is lent to a thread, and taken back.

mod exit;
mod progress;
mod writer;

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use pinc_comm::World;

pub use self::exit::await_background;
pub use self::progress::worse;
use self::writer::Writer;
use crate::Result;
use crate::dataset::Dataset;
use crate::profile::Recorder;

/// A file, wrapped in the type `F`. Dropping it never waits: the thread does the tasks that it has,
/// and then drops the file.
#[derive(Debug)]
pub(super) struct Output<F> {
    /// The file is in one of these two, unless a task has panicked.
    file: Option<F>,
    writer: Option<Writer<F>>,
    world: Arc<World>,
    recorder: Option<Arc<Recorder>>,
    pub(super) path: PathBuf,
    /// The worst failure of a task that has not been reported.
    status: Result<()>,
}

impl<F: Send + 'static> Output<F> {
    pub(super) fn new(dataset: Box<Dataset>, face: fn(Box<Dataset>) -> F) -> Self {
        let (world, path) = (dataset.world.clone(), dataset.path.clone());
        let recorder = dataset.recorder().cloned();
        Self { file: Some(face(dataset)), writer: None, world, recorder, path, status: Ok(()) }
    }

    /// Has the process wait for this file's tasks when it exits. Exit handlers that the program
    /// adds from now on run before that, and can still close the file.
    pub(super) fn finish_at_exit(&self) {
        exit::install(self.world.backend());
    }

    /// The file, unless the thread has it.
    #[inline]
    pub(super) fn present(&self) -> Option<&F> {
        self.file.as_ref()
    }

    /// Takes the file back once all tasks are done. A task's panic goes on here.
    #[inline]
    pub(super) fn file(&mut self) -> &mut F {
        if self.writer.is_some() {
            self.take_back();
        }
        self.file.as_mut().expect("the file was lost when a write in the background panicked")
    }

    fn take_back(&mut self) {
        if let Some((file, result)) = self.writer.take().map(|it| self.blocked(|| it.finish())) {
            self.note_lent();
            (self.file, self.status) = (Some(file), self.report(result));
        }
    }

    /// Ends with `last`, which reports the failures of all tasks too.
    pub(super) fn end(mut self, last: impl FnOnce(F) -> Result<()>) -> Result<()> {
        self.file();
        worse(self.status, self.file.map_or(Ok(()), last))
    }

    /// Lends the file to a thread, and tells whether one has it now.
    pub(super) fn lend(&mut self) -> bool {
        if self.file.is_some() && self.world.is_concurrent() {
            self.writer = Writer::start(&mut self.file, &self.world, &self.path).ok();
            self.note_lent();
        }
        self.writer.is_some()
    }

    /// Queues a task if the file is [lent](Self::lend), and otherwise does it now.
    pub(super) fn push(&mut self, task: impl FnOnce(&mut F) -> Result<()> + Send + 'static) {
        match &self.writer {
            Some(writer) if !writer.has_panicked() => writer.push(Box::new(task)),
            _ => {
                let result = task(self.file());
                self.status = self.report(result);
            }
        }
    }

    /// Waits until at most this many tasks are unfinished, and gives their number.
    pub(super) fn wait_for(&self, most: usize) -> usize {
        self.writer.as_ref().map_or(0, |writer| self.blocked(|| writer.wait_for(most)))
    }

    fn blocked<T>(&self, wait: impl FnOnce() -> T) -> T {
        match &self.recorder {
            Some(recorder) => recorder.blocked(wait),
            None => wait(),
        }
    }

    fn note_lent(&self) {
        self.recorder.iter().for_each(|it| it.is_lent.store(self.writer.is_some(), Relaxed));
    }

    /// Returns the worse of `result` and the unreported failures of finished tasks, and clears
    /// those.
    #[inline]
    pub(super) fn report(&mut self, result: Result<()>) -> Result<()> {
        worse(std::mem::replace(&mut self.status, Ok(())), result)
    }
}
