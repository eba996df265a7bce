//! What only netCDF-4 has. Its random programs are among the property tests, and its crashes among
//! the faults. Files of other writers are tried in `tests/python/test_hdf5.py`.

mod commits;
mod damage;
mod model;

use std::path::Path;

use pinc_core::{Encoding, File, Format, Options, Result, World};

fn netcdf4() -> Options {
    Options::new().format(Format::Netcdf4)
}

/// Creates a file with one variable, `int v(time, x)`.
fn series(
    world: &World,
    options: Options,
    path: &Path,
    width: usize,
    encoding: &Encoding,
) -> Result<File> {
    let mut schema = options.format(Format::Netcdf4).create(world, path)?;
    let dims = [schema.add_unlimited_dimension("time")?, schema.add_dimension("x", width)?];
    let var = schema.add_variable::<i32>("v", &dims)?;
    schema.set_encoding(var, encoding.clone())?;
    Ok(schema.finish()?)
}

/// Values that hardly compress, and tell their record.
fn record(index: usize, width: usize) -> Vec<i32> {
    let mut rng = fastrand::Rng::with_seed(index as u64);
    (0..width).map(|_| rng.i32(..)).collect()
}

/// Each rank writes its share of a record of the [`series`].
fn put_record(world: &World, file: &mut File, index: usize) -> Result<()> {
    let width = file.dimension("x")?.len();
    let [start, end] = [0, 1].map(|it| width * (world.rank() + it) / world.size());
    file.put("v", (index, start..end), &record(index, width)[start..end])
}

/// What libnetcdf reads.
fn theirs(path: &Path, name: &str) -> Vec<i32> {
    pinc_tests::libnetcdf(path).unwrap().variable(name).unwrap().get_values(..).unwrap()
}
