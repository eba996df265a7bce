//! A 2-D heat simulation that writes its history, and restarts from it on any number of ranks.
//!
//! ```text
//! pinc run -n 4 -- heat start heat.nc
//! pinc run -n 3 -- heat restart heat.nc
//! ```

mod plate;

use std::error::Error;
use std::time::Instant;

use pinc_core::{File, Global, Reduce, Result, World};

use crate::plate::{NX, NY, Tile, exact};

const RECORDS_PER_RUN: usize = 10;
const STEPS_PER_RECORD: usize = 50;

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let world = World::from_env()?;
    let mut tile = Tile::new(&world);
    let (mut file, mut step) = match arguments.as_slice() {
        [mode, path] if mode == "start" => start(&world, path, &mut tile)?,
        [mode, path] if mode == "restart" => restart(&world, path, &mut tile)?,
        _ => return Err("usage: heat start|restart FILE".into()),
    };

    let (first, started) = (step, Instant::now());
    for _ in 0..RECORDS_PER_RUN {
        (0..STEPS_PER_RECORD).try_for_each(|_| tile.step(&world))?;
        step += STEPS_PER_RECORD;
        append(&mut file, &tile, step)?;
    }
    let (records, seconds) = (file.record_count(), started.elapsed().as_secs_f64());
    file.close()?;

    let error = largest_error(&world, &arguments[1], &mut tile)?;
    if world.rank() == 0 {
        let (mode, path, ranks) = (&arguments[0], &arguments[1], world.size());
        println!(
            "{mode} on {ranks} ranks over {}: steps {first} to {step} in {seconds:.2} s",
            world.backend()
        );
        println!("  {path} has {records} records of {NY} x {NX} temperatures");
        println!("  read back, all are within {error:.1e} K of the exact solution");
    }
    if error < 1e-9 { Ok(()) } else { Err("the file does not hold the solution".into()) }
}

fn start(world: &World, path: &str, tile: &mut Tile) -> Result<(File, usize)> {
    let mut schema = pinc_core::create(world, path)?;
    let time = schema.add_unlimited_dimension("time")?;
    let (y, x) = (schema.add_dimension("y", NY)?, schema.add_dimension("x", NX)?);
    schema.add_variable::<i32>("step", &[time])?;
    let temp = schema.add_variable::<f64>("temp", &[time, y, x])?;
    schema.put_attribute(temp, "units", "K")?;
    schema.put_attribute(Global, "title", "Heat on an insulated plate")?;
    let mut file = schema.finish()?;

    tile.places().for_each(|(y, x, at)| tile.cells[at] = exact(0, y, x));
    append(&mut file, tile, 0)?;
    Ok((file, 0))
}

fn restart(world: &World, path: &str, tile: &mut Tile) -> Result<(File, usize)> {
    let file = pinc_core::append(world, path)?;
    let step = load(&file, tile, file.record_count().saturating_sub(1))?;
    Ok((file, step))
}

/// Every rank gives the step, which is allowed to overlap, and its own tile.
fn append(file: &mut File, tile: &Tile, step: usize) -> Result<()> {
    let (record, step) = (file.record_count(), step as u64);
    let own = (record, tile.rows.clone(), tile.columns.clone());
    file.batch(|batch| {
        batch.put("step", record, &step)?;
        batch.put("temp", own, tile.interior().of(&tile.cells))
    })
}

/// Reads a record into the tile, and gives its step.
fn load(file: &File, tile: &mut Tile, record: usize) -> Result<usize> {
    let (own, mut step) = ((record, tile.rows.clone(), tile.columns.clone()), 0_u64);
    file.get("temp", own, tile.interior().of_mut(&mut tile.cells))?;
    file.get("step", record, &mut step)?;
    Ok(step as usize)
}

/// How far any value in the file is from the exact solution.
fn largest_error(world: &World, path: &str, tile: &mut Tile) -> Result<f64> {
    let (file, mut largest) = (pinc_core::open(world, path)?, [0.0_f64]);
    for record in 0..file.record_count() {
        let step = load(&file, tile, record)?;
        for (y, x, at) in tile.places() {
            let error = (tile.cells[at] - exact(step, y, x)).abs();
            largest[0] = largest[0].max(if error.is_nan() { f64::INFINITY } else { error });
        }
    }
    world.allreduce(&mut largest, Reduce::Max)?;
    file.close()?;
    Ok(largest[0])
}
