//! How much of a simulation's time for output disappears when that goes on in the background.

use std::hint::black_box;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use pinc_core::{Options, World};

use crate::servers::Servers;
use crate::{Result, median};

const STEPS: usize = 16;
const REPEATS: usize = 3;
/// Each rank has this many rows of this many floats, which are 16 MiB, beside those of the others.
const ROWS: usize = 16_384;
const WIDTH: usize = 256;
const LATENCY: Duration = Duration::from_millis(40);

#[derive(Clone, Copy, PartialEq)]
enum Output {
    None,
    InTheCall,
    Background,
}

/// A fixed amount of arithmetic, not of time: a thread that takes the core away shows.
fn compute(old: &[f32], new: &mut [f32]) {
    for (old, new) in old.iter().zip(new) {
        *new = (0..black_box(8)).fold(*old, |value, _| (value * 0.5 + 1.0).sqrt());
    }
}

fn simulate(world: &World, options: &Options, path: &Path, output: Output) -> Result<f64> {
    let mut fields = [(); 2].map(|()| Arc::new(vec![1.0_f32; ROWS * WIDTH]));
    let mut schema = options.create(world, path)?;
    let time = schema.add_unlimited_dimension("time")?;
    let dims =
        [time, schema.add_dimension("y", ROWS)?, schema.add_dimension("x", WIDTH * world.size())?];
    let var = schema.add_variable::<f32>("v", &dims)?;
    let mut file = schema.finish()?.into_background();

    let started = Instant::now();
    for step in 0..STEPS {
        let [old, new] = &mut fields;
        compute(old, black_box(Arc::get_mut(new).ok_or("the field is still being written")?));
        fields.swap(0, 1);
        let own = (step, .., WIDTH * world.rank()..WIDTH * (world.rank() + 1));
        match output {
            Output::None => world.barrier()?,
            Output::InTheCall => file.wait()?.put(var, own, &*fields[0])?,
            Output::Background => {
                file.batch(fields[0].clone(), move |it, batch| batch.put(var, own, &**it))
            }
        }
    }
    file.close()?;
    let seconds = started.elapsed().as_secs_f64();
    if world.rank() == 0 {
        std::fs::remove_file(path)?;
    }
    Ok(seconds * 1e3)
}

pub(crate) fn report(world: &World, path: &Path) -> Result<()> {
    if world.rank() == 0 {
        println!(
            "{STEPS} steps, ms{:>14} {:>12} {:>12} {:>7}",
            "no output", "in the call", "background", "hidden"
        );
    }
    let slow = Servers::new(LATENCY).options(world.rank(), 0);
    for (name, options) in [("this disk", Options::new()), ("slow servers", slow)] {
        let mut times = [(); 3].map(|()| Vec::new());
        for _ in 0..REPEATS {
            for (output, times) in
                [Output::None, Output::InTheCall, Output::Background].into_iter().zip(&mut times)
            {
                times.push(simulate(world, &options, path, output)?);
            }
        }
        let [none, blocking, behind] = times.map(|mut times| median(&mut times));
        let hidden = 100.0 * (blocking - behind) / (blocking - none);
        if world.rank() == 0 {
            println!("{name:13} {none:12.0} {blocking:12.0} {behind:12.0} {hidden:6.0}%");
        }
    }
    Ok(())
}
