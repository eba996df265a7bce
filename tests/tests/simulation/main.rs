//! What a simulation needs beyond slabs: restarts, particles, meshes with levels, and packed values.

mod particles;
mod restarts;
mod shares;
mod values;

use pinc_core::{Format, Options};

/// One format of each container.
fn containers() -> [Options; 2] {
    [Format::Cdf5, Format::Netcdf4].map(|format| Options::new().format(format))
}
