//! What the tests in this package share.

mod c;
mod caches;
#[cfg(feature = "libnetcdf")]
pub mod drill;
#[cfg(feature = "libnetcdf")]
mod forecast;
mod job;
mod layer;
mod mpi;
mod servers;
mod sparse;
mod spy;
#[cfg(feature = "libnetcdf")]
mod story;
mod tapped;

use std::fmt::Debug;
use std::path::{Path, PathBuf};

use pinc_core::comm::ThreadComm;
use pinc_core::{ErrorKind, File, Format, Options, Result, VarId, World};
use tempfile::TempDir;

pub use crate::c::{Program, bare_gcc, installed, repository, succeed, words};
pub use crate::caches::Caches;
#[cfg(feature = "libnetcdf")]
pub use crate::forecast::forecast;
pub use crate::job::{
    BareJob, Process, bare_job, built, file_of_one_rank, mpiexec, on_each_wire, on_glusterfs,
    own_processes, peer, processes, valgrind,
};
pub use crate::layer::{Detour, Operation};
pub use crate::mpi::Mpi;
pub use crate::servers::{Servers, Traffic};
pub use crate::sparse::Sparse;
pub use crate::spy::{Call, Spy};
#[cfg(feature = "libnetcdf")]
pub use crate::story::{Promise, STEPS, Story};
pub use crate::tapped::Tapped;

/// Every classic format.
pub const FORMATS: [Format; 3] = [Format::Cdf1, Format::Cdf2, Format::Cdf5];
/// Every value of the hint `strategy`.
pub const STRATEGIES: [&str; 5] = ["auto", "direct", "two_phase", "gather", "sieve"];

/// Evaluates `$body` with `$alias` as the Rust type of a `DataType`.
#[macro_export]
macro_rules! with_type {
    ($data_type:expr, $alias:ident => $body:expr) => {
        $crate::with_type!(@arms $data_type, $alias, $body; Char pinc_core::Char, I8 i8, U8 u8,
            I16 i16, U16 u16, I32 i32, U32 u32, I64 i64, U64 u64, F32 f32, F64 f64)
    };
    (@arms $data_type:expr, $alias:ident, $body:expr; $($name:ident $type:ty),*) => {
        match $data_type {
            $(pinc_core::DataType::$name => {
                type $alias = $type;
                $body
            })*
            other => panic!("{other} has no numbers"),
        }
    };
}

/// The path of a file in a folder of its own, which goes when this does.
#[derive(Debug)]
pub struct Scratch {
    path: PathBuf,
    _folder: TempDir,
}

/// A new [`Scratch`] path, `out.nc`.
pub fn scratch() -> Scratch {
    let folder = TempDir::new().unwrap();
    Scratch { path: folder.path().join("out.nc"), _folder: folder }
}

impl std::ops::Deref for Scratch {
    type Target = Path;

    fn deref(&self) -> &Path {
        &self.path
    }
}

impl AsRef<Path> for Scratch {
    fn as_ref(&self) -> &Path {
        self
    }
}

/// Runs `body` on ranks that are threads, all of which must succeed.
#[track_caller]
pub fn ranks<T: Send>(size: usize, body: impl Fn(&World) -> Result<T> + Sync) -> Vec<T> {
    World::threads(size, body).unwrap()
}

/// The same, as if rank `r` were on the host `hosts[r]`.
#[track_caller]
pub fn ranks_on<T: Send>(hosts: &[u64], body: impl Fn(&World) -> Result<T> + Sync) -> Vec<T> {
    let run = |(comm, &host)| body(&World::on_host(comm, host)?);
    std::thread::scope(|scope| {
        let seats = ThreadComm::job(hosts.len()).into_iter().zip(hosts);
        let ranks = Vec::from_iter(seats.map(|seat| scope.spawn(|| run(seat))));
        ranks.into_iter().map(|rank| rank.join().unwrap().unwrap()).collect()
    })
}

/// Creates a file with one variable, `int v(time, x)`.
pub fn series(
    world: &World,
    options: &Options,
    path: &Path,
    width: usize,
) -> Result<(File, VarId)> {
    let mut schema = options.create(world, path)?;
    let dims = [schema.add_unlimited_dimension("time")?, schema.add_dimension("x", width)?];
    let var = schema.add_variable::<i32>("v", &dims)?;
    Ok((schema.finish()?, var))
}

/// Checks that a call failed for this cause, with all these words in its message.
#[track_caller]
pub fn assert_fails<T: Debug>(
    result: Result<T, impl Into<pinc_core::Error>>,
    kind: ErrorKind,
    words: &[&str],
) {
    let error = result.map_err(Into::into).unwrap_err();
    let message = error.to_string();
    assert!(error.kind() == kind && words.iter().all(|word| message.contains(word)), "{error:?}");
}

/// Checks a file with PnetCDF's validator.
#[track_caller]
pub fn assert_valid(path: &Path) {
    let output = std::process::Command::new("ncvalidator").arg(path).output();
    let output = output.expect("ncvalidator, from the package pnetcdf-bin");
    let report = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success() && report.contains("is a valid"), "{output:?}");
}

/// Opens a file with libnetcdf. Its HDF5 would print every look-up that finds nothing, on any thread
/// but the first.
#[cfg(feature = "libnetcdf")]
pub fn libnetcdf(path: impl AsRef<Path>) -> Result<netcdf::File, netcdf::Error> {
    type SetHandler = unsafe extern "C" fn(i64, *const u8, *const u8) -> i32;
    // SAFETY: libnetcdf has loaded HDF5, whose function has this type. Null means no handler.
    unsafe {
        let found = libc::dlsym(libc::RTLD_DEFAULT, c"H5Eset_auto2".as_ptr());
        let set: Option<SetHandler> = std::mem::transmute(found);
        set.expect("libnetcdf has netCDF-4")(0, std::ptr::null(), std::ptr::null());
    }
    netcdf::open(path)
}
