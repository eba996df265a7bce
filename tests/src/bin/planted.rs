//! `planted FAULT`: a job with one cause of slow output, for the profile to find.

use std::thread::sleep;
use std::time::Duration;

use pinc_core::{Options, Result, World};
use pinc_tests::{Operation, Spy};

const DELAY: Duration = Duration::from_millis(100);

fn main() -> Result<()> {
    let (world, fault) = (&World::from_env()?, &*std::env::args().nth(1).unwrap());
    let (spy, rank) = (Spy::default(), world.rank());
    let is_slow = fault == "slow-disk" || fault == "background";
    spy.set_rule(|call| {
        (call.operation == Operation::Write && call.bytes.start > 0).then(|| sleep(DELAY));
        Ok(usize::MAX)
    });
    let options = if is_slow { spy.options(rank) } else { Options::new() };
    let mut schema = options.create(world, "out.nc")?;
    let (count, width) = if fault == "unbatched" { (412, 4) } else { (1, 1 << 16) };
    let dims =
        [schema.add_unlimited_dimension("time")?, schema.add_dimension("x", width * world.size())?];
    let vars = (0..count).map(|it| schema.add_variable::<f32>(&format!("v{it}"), &dims));
    let (vars, values) = (vars.collect::<Result<Vec<_>>>()?, vec![0.5; width]);

    let mut output = schema.finish()?.into_background();
    for step in 0..8 {
        let own = (step, width * rank..width * (rank + 1));
        match fault {
            "slow-rank" if rank == 1 => sleep(DELAY),
            "stuck" if step == 3 && rank == 1 => {
                println!("stuck");
                sleep(600 * DELAY);
            }
            "background" => {
                let var = vars[0];
                output.batch(values.clone(), move |values, batch| batch.put(var, own, values));
                continue;
            }
            _ => {}
        }
        vars.iter().try_for_each(|&var| output.wait()?.put(var, own.clone(), &values))?;
    }
    output.close()
}
