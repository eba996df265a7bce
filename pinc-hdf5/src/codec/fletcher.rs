//! The Fletcher-32 checksum, in HDF5's variant.

use rust_hdf5::format::messages::filter::{FilterPipeline, apply_filters, reverse_filters};

use super::Filter;
use crate::Result;
use crate::error::error;

fn pipeline() -> FilterPipeline {
    FilterPipeline { filters: vec![Filter::Fletcher32.to_message()] }
}

pub(super) fn append(chunk: &mut Vec<u8>) -> Result<()> {
    *chunk = apply_filters(&pipeline(), chunk)?;
    Ok(())
}

pub(super) fn check_and_remove(chunk: &mut Vec<u8>) -> Result<()> {
    let wrong = |_| error!(Damaged, "its Fletcher-32 checksum is wrong");
    *chunk = reverse_filters(&pipeline(), chunk).map_err(wrong)?;
    Ok(())
}
