//! What is timed: 256 MiB of floats, as an array of 256 x 512 x 512.

use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;

use bytemuck::{cast_slice, cast_slice_mut};
use pinc_core::comm::Buffer;
use pinc_core::{Selection, World};
use rustix::fs::{FallocateFlags, fallocate};

use crate::Result;

const SHAPE: [usize; 3] = [256, 512, 512];

pub(crate) trait Workload {
    fn write(&self, world: &World, path: &Path) -> Result<()>;
    fn read(&mut self, world: &World, path: &Path) -> Result<()>;
    /// What is written, and where it is read back to.
    fn buffers(&mut self) -> (&[u8], &mut [u8]);
}

type Prepare = fn(&World) -> Result<Box<dyn Workload>>;

pub(crate) const WORKLOADS: [(&str, Prepare); 3] = [
    ("raw", |world| Ok(Box::new(Raw::new(slab(world))))),
    ("slab", |world| Ok(Box::new(Array::new(slab(world))))),
    ("block", |world| Ok(Box::new(Array::new(block(world))))),
];

type Part = [Range<usize>; 3];

fn share(len: usize, part: usize, parts: usize) -> Range<usize> {
    len * part / parts..len * (part + 1) / parts
}

/// Whole planes: one long run for each rank.
fn slab(world: &World) -> Part {
    [share(SHAPE[0], world.rank(), world.size()), 0..SHAPE[1], 0..SHAPE[2]]
}

/// A tile of every plane: on two ranks, interleaved rows of 1 KiB.
fn block(world: &World) -> Part {
    let (rank, ranks) = (world.rank(), world.size());
    let down = (1..=ranks.isqrt()).rfind(|down| ranks % down == 0).unwrap_or(1);
    let across = ranks / down;
    [0..SHAPE[0], share(SHAPE[1], rank / across, down), share(SHAPE[2], rank % across, across)]
}

fn values([planes, rows, columns]: &Part) -> Vec<f32> {
    let rows =
        planes.clone().flat_map(|z| rows.clone().map(move |y| (z * SHAPE[1] + y) * SHAPE[2]));
    rows.flat_map(|row| columns.clone().map(move |x| ((row + x) * 7 % 16_777_213) as f32)).collect()
}

/// One variable, in one collective call.
struct Array {
    part: Selection,
    source: Vec<f32>,
    readback: Vec<f32>,
}

impl Array {
    fn new(part: Part) -> Self {
        let source = values(&part);
        Self { part: part.into(), readback: source.clone(), source }
    }
}

impl Workload for Array {
    fn write(&self, world: &World, path: &Path) -> Result<()> {
        let mut schema = pinc_core::create(world, path)?;
        let dims =
            ["z", "y", "x"].iter().zip(SHAPE).map(|(name, len)| schema.add_dimension(name, len));
        let dims = dims.collect::<pinc_core::Result<Vec<_>>>()?;
        let var = schema.add_variable::<f32>("v", &dims)?;
        let mut file = schema.finish()?;
        file.put(var, &self.part, &self.source)?;
        Ok(file.close()?)
    }

    fn read(&mut self, world: &World, path: &Path) -> Result<()> {
        let file = pinc_core::open(world, path)?;
        file.get("v", &self.part, &mut self.readback)?;
        Ok(file.close()?)
    }

    fn buffers(&mut self) -> (&[u8], &mut [u8]) {
        (cast_slice(&self.source), cast_slice_mut(&mut self.readback))
    }
}

/// The bytes of `slab` through `fallocate`, `pwrite` and `pread` on page-aligned buffers, with
/// no library and no byte swap.
struct Raw {
    offset: u64,
    source: Buffer,
    readback: Buffer,
}

impl Raw {
    const STEP: usize = 2 << 20;

    fn new(part: Part) -> Self {
        let source = Buffer::from(cast_slice(&values(&part)));
        let offset = (4 * part[0].start * SHAPE[1] * SHAPE[2]) as u64;
        Self { offset, readback: Buffer::new(source.len()), source }
    }
}

impl Workload for Raw {
    fn write(&self, world: &World, path: &Path) -> Result<()> {
        let file = File::options().write(true).create(true).truncate(false).open(path)?;
        if world.rank() == 0 {
            fallocate(
                &file,
                FallocateFlags::empty(),
                0,
                4 * SHAPE.iter().product::<usize>() as u64,
            )?;
        }
        world.barrier()?;
        let mut steps = self.source.chunks(Self::STEP).zip((self.offset..).step_by(Self::STEP));
        Ok(steps.try_for_each(|(bytes, offset)| file.write_all_at(bytes, offset))?)
    }

    fn read(&mut self, _: &World, path: &Path) -> Result<()> {
        let file = File::open(path)?;
        let mut steps =
            self.readback.chunks_mut(Self::STEP).zip((self.offset..).step_by(Self::STEP));
        Ok(steps.try_for_each(|(bytes, offset)| file.read_exact_at(bytes, offset))?)
    }

    fn buffers(&mut self) -> (&[u8], &mut [u8]) {
        (&self.source, &mut self.readback)
    }
}
