//! Creating and opening files.

use std::fmt::Display;
use std::path::Path;
use std::sync::Arc;

use pinc_comm::World;

use super::{File, Schema};
use crate::dataset::Dataset;
use crate::open::Settings;
use crate::storage::{Access, FileSystem};
use crate::{Format, Result};

/// Creates a CDF-5 file, replacing any that has this name. Collective.
///
/// # Errors
/// On all ranks, if any cannot open the file, they name or find different ones, or another process
/// is writing it. The old file then stays.
pub fn create(world: &World, path: impl AsRef<Path>) -> Result<Schema> {
    Options::new().create(world, path)
}

/// Opens a file for reading. Collective.
///
/// # Errors
/// As for [`create`], or if it is not a sound NetCDF file. The file itself tells its format.
pub fn open(world: &World, path: impl AsRef<Path>) -> Result<File> {
    Options::new().open(world, path)
}

/// Opens a file for reading and writing. Collective.
///
/// # Errors
/// As for [`open`], or if it is a netCDF-4 file that has something which pinc could not keep.
pub fn append(world: &World, path: impl AsRef<Path>) -> Result<File> {
    Options::new().append(world, path)
}

/// [`create`], [`open`] and [`append`], with choices. Where ranks differ, rank 0's apply.
///
/// ```
/// # use pinc_core::{Format, Options, World};
/// # let (world, folder) = (World::single()?, tempfile::tempdir()?);
/// # let path = folder.path().join("old.nc");
/// let options = Options::new().format(Format::Cdf2).fill(true).hint("header_room", "64K");
/// options.create_new(&world, &path)?.finish()?.close()?;
/// assert_eq!(pinc_core::open(&world, &path)?.format(), Format::Cdf2);
/// # Ok::<_, pinc_core::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Options(pub(super) Settings);

impl Options {
    /// CDF-5, no fill and no hints.
    pub fn new() -> Self {
        Self::default()
    }

    /// The format of a file that is created.
    pub fn format(mut self, format: Format) -> Self {
        self.0.format = format;
        self
    }

    /// Whether new variables and records start out as fill values; see [`Schema::set_fill`].
    /// Files do not store this. Unless it is given to [`append`](Self::append) too, that fills the
    /// variables which have a `_FillValue`.
    pub fn fill(mut self, fill: bool) -> Self {
        self.0.fill = Some(fill);
        self
    }

    /// Whether a file that is created appears under its name only at a good
    /// [`close`](File::close), whole and durable. Until then it is a hidden draft in the same
    /// folder, and any file of that name stays as it is.
    ///
    /// If a write of any rank has failed or was refused, `close` fails too. The draft is then
    /// deleted, as it is when the file is dropped. One that a killed job has left goes when the
    /// name is next written.
    ///
    /// ```
    /// # let (world, folder) = (pinc_core::World::single()?, tempfile::tempdir()?);
    /// # let path = folder.path().join("checkpoint.nc");
    /// let file = pinc_core::Options::new().atomic(true).create(&world, &path)?.finish()?;
    /// assert!(!path.exists());
    /// file.close()?;
    /// assert!(path.exists());
    /// # Ok::<_, pinc_core::Error>(())
    /// ```
    pub fn atomic(self, atomic: bool) -> Self {
        self.hint("atomic", atomic)
    }

    /// Whether a file that is created is [atomic](Self::atomic), and keeps the one that it replaces:
    /// `restart.nc` becomes `restart.nc.previous`, in place of any earlier one.
    pub fn keep_previous(self, keep: bool) -> Self {
        self.hint("keep_previous", keep)
    }

    /// Adds a hint. `PINC_HINTS` overrides it. An unknown key is logged and ignored; a bad value
    /// is an error when the file is opened. The manual's page `docs/hints.md` lists them all.
    pub fn hint(mut self, key: &str, value: impl Display) -> Self {
        self.0.hints.push((key.into(), value.to_string()));
        self
    }

    /// Replaces the operating system's storage; outside the API promise.
    #[doc(hidden)]
    pub fn file_system(mut self, file_system: Arc<dyn FileSystem>) -> Self {
        self.0.file_system = file_system;
        self
    }

    /// See [`create`].
    pub fn create(&self, world: &World, path: impl AsRef<Path>) -> Result<Schema> {
        self.dataset(world, path.as_ref(), Access::Create).map(Schema)
    }

    /// Like [`create`], but fails if the file exists.
    pub fn create_new(&self, world: &World, path: impl AsRef<Path>) -> Result<Schema> {
        self.dataset(world, path.as_ref(), Access::CreateNew).map(Schema)
    }

    /// See [`open`].
    pub fn open(&self, world: &World, path: impl AsRef<Path>) -> Result<File> {
        self.dataset(world, path.as_ref(), Access::Read).map(File)
    }

    /// See [`append`].
    pub fn append(&self, world: &World, path: impl AsRef<Path>) -> Result<File> {
        self.dataset(world, path.as_ref(), Access::Write).map(File)
    }

    fn dataset(&self, world: &World, path: &Path, access: Access) -> Result<Box<Dataset>> {
        Dataset::open(world, path, access, &self.0)
    }
}
