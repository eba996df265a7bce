//! Output that goes on while the program computes.

use super::output::Output;
use super::{Batch, File};
use crate::Result;

/// A file whose batches are written by a thread of its own. See [`File::into_background`].
///
/// Dropping it never waits. The thread finishes its batch, and then drops the file unclosed. A
/// process that returns from `main` or calls `exit` waits for that.
#[derive(Debug)]
#[must_use = "only `wait`, `sync` or `close` reports whether the last batch was written"]
pub struct Background(Output<File>);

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
        let output = Output::new(self.0, File);
        output.finish_at_exit();
        Background(output)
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
        self.0.lend();
        self.0.wait_for(0);
        self.0.push(move |file| file.batch(|batch| queue(&data, batch)));
    }

    /// Waits until all batches are written, and lends the file for any other call. Local.
    ///
    /// # Errors
    /// The first failure of a batch since the last report, or rather the first of storage or of
    /// another rank, if there was one. Each is reported once.
    pub fn wait(&mut self) -> Result<&mut File> {
        self.0.file();
        self.0.report(Ok(())).map(|()| self.0.file())
    }

    /// [`wait`](Self::wait) and [`File::sync`], which is done even after a failure. Collective.
    pub fn sync(&mut self) -> Result<()> {
        let synced = self.0.file().sync();
        self.0.report(synced)
    }

    /// [`wait`](Self::wait) and [`File::close`], which is done even after a failure. Collective.
    pub fn close(self) -> Result<()> {
        self.0.end(File::close)
    }
}
