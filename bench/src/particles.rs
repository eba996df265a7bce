//! Many thin record variables, which interleave value by value, beside the same as fixed ones.

use std::path::Path;
use std::time::Instant;

use pinc_core::{DataType, World};

use crate::{REPEATS, Result, median};

/// Of each rank, in each step.
const PARTICLES: usize = 250_000;
const STEPS: usize = 8;

fn write(world: &World, path: &Path, types: &[DataType], in_records: bool) -> Result<f64> {
    let (values, step) = (vec![1.5; PARTICLES], PARTICLES * world.size());
    world.barrier()?;
    let started = Instant::now();
    let mut schema = pinc_core::create(world, path)?;
    let dim = match in_records {
        true => schema.add_unlimited_dimension("obs")?,
        false => schema.add_dimension("obs", STEPS * step)?,
    };
    let add = |(number, &it)| schema.add_variable_with_type(&format!("v{number}"), it, &[dim]);
    let vars = types.iter().enumerate().map(add).collect::<pinc_core::Result<Vec<_>>>()?;
    let mut file = schema.finish()?;
    for first in (world.rank() * PARTICLES..).step_by(step).take(STEPS) {
        let own = first..first + PARTICLES;
        file.batch(|batch| vars.iter().try_for_each(|&var| batch.put(var, own.clone(), &values)))?;
    }
    file.close()?;
    let elapsed = started.elapsed().as_secs_f64() * 1e3;
    (world.rank() == 0).then(|| std::fs::remove_file(path)).transpose()?;
    Ok(elapsed)
}

pub(crate) fn report(world: &World, path: &Path) -> Result<()> {
    use DataType::{F32, F64, I8, I16, I32};
    let cases: [(&str, &[DataType]); 4] = [
        ("8 floats", &[F32; 8]),
        ("8 doubles", &[F64; 8]),
        ("mixed", &[F64, F64, F64, F32, F32, F32, I32]),
        ("padded", &[F64, F64, F32, F32, I32, I16, I8]),
    ];
    for (name, types) in cases {
        let mut times = [Vec::new(), Vec::new()];
        for turn in 0..2 * (1 + REPEATS) {
            times[turn % 2].push(write(world, path, types, turn % 2 == 1)?);
        }
        let [fixed, records] = times.map(|mut times| median(&mut times[1..]));
        if world.rank() == 0 {
            println!(
                "{name:10} fixed {fixed:6.1} ms, records {records:6.1} ms: {:.2} times",
                records / fixed
            );
        }
    }
    Ok(())
}
