//! Output that goes on while the program computes.

use super::{Batch, Behind, Failure, File};
use crate::{Error, Result};

/// A file whose batches are written by a thread of its own. See [`File::into_background`].
///
/// Dropping it never waits. The thread finishes its batch, if the process lives that long, and
/// then drops the file unclosed.
#[derive(Debug)]
#[must_use = "the last batch is sure to be written only after `wait`, `sync` or `close`"]
pub struct Background {
    /// The file is in one of these two.
    idle: Option<File>,
    busy: Option<Behind<File, Error>>,
    /// The worst failure that has not been reported.
    status: Result<()>,
}

impl File {
    /// Lets the program go on while its batches are written. The thread talks to the other ranks
    /// on the file's own channel, so the program may use its groups and other files meanwhile.
    /// Local; ranks need not all do it.
    ///
    /// On a backend that serves only one thread, each batch is written in its call.
    ///
    /// ```
    /// # let (world, folder) = (pinc_core::World::single()?, tempfile::tempdir()?);
    /// # let mut schema = pinc_core::create(&world, folder.path().join("heat.nc"))?;
    /// # let dims = [schema.add_unlimited_dimension("time")?, schema.add_dimension("x", 2)?];
    /// # let temp = schema.add_variable::<f32>("temp", &dims)?;
    /// # let simulate = |step: usize| vec![step as f64; 2];
    /// let mut output = schema.finish()?.into_background();
    /// for step in 0..3 {
    ///     let field: Vec<f64> = simulate(step); // while the step before is written
    ///     output.batch(field, move |field, batch| batch.put(temp, (step, ..), field));
    /// }
    /// assert_eq!(output.wait()?.record_count(), 3);
    /// output.close()?;
    /// # Ok::<_, pinc_core::Error>(())
    /// ```
    pub fn into_background(self) -> Background {
        Background { idle: Some(self), busy: None, status: Ok(()) }
    }
}

impl Background {
    /// Hands `data` over, to be written as `queue` says, and returns at once, unless the batch
    /// before is still under way. It is dropped when it has been written; to keep a buffer for
    /// reuse, hand over an [`Arc`](std::sync::Arc). Collective, as [`File::batch`] is.
    ///
    /// A failure is reported by the next [`wait`](Self::wait), [`sync`](Self::sync) or
    /// [`close`](Self::close). A `wait` just before the next batch costs nothing.
    ///
    /// # Panics
    /// If the `queue` of an earlier batch has.
    pub fn batch<T: Send + 'static>(
        &mut self,
        data: T,
        queue: impl for<'d> FnOnce(&'d T, &mut Batch<'_, 'd>) -> Result<()> + Send + 'static,
    ) {
        let write = move |file: &mut File| file.batch(|batch| queue(&data, batch));
        if self.idle.as_ref().is_some_and(|file| file.0.is_concurrent()) {
            self.busy = Behind::start(|| self.idle.take().expect("it was just seen")).ok();
        }
        if let Some(thread) = &mut self.busy
            && thread.wait_for(0)
        {
            return thread.push(1, write);
        }
        let result = write(self.file());
        self.note(result);
    }

    fn note(&mut self, result: Result<()>) {
        self.status = Error::worse(self.take_status(), result);
    }

    fn take_status(&mut self) -> Result<()> {
        std::mem::replace(&mut self.status, Ok(()))
    }

    fn file(&mut self) -> &mut File {
        if let Some((file, result)) = self.busy.take().map(Behind::finish) {
            self.idle = Some(file);
            self.note(result);
        }
        self.idle.as_mut().expect("the file was lost when a batch panicked")
    }

    /// Waits until all batches are written, and lends the file for any other call. Local.
    ///
    /// # Errors
    /// The first failure of a batch since the last report, or rather the first of storage or of
    /// another rank, if there was one. Each is reported once.
    pub fn wait(&mut self) -> Result<&mut File> {
        self.file();
        self.take_status().map(|()| self.file())
    }

    /// [`wait`](Self::wait) and [`File::sync`], which is done even after a failure. Collective.
    pub fn sync(&mut self) -> Result<()> {
        let synced = self.file().sync();
        Error::worse(self.take_status(), synced)
    }

    /// [`wait`](Self::wait) and [`File::close`], which is done even after a failure. Collective.
    pub fn close(mut self) -> Result<()> {
        self.file();
        Error::worse(self.status, self.idle.map_or(Ok(()), File::close))
    }
}
