//! The parts of docs/rust.md, as one program. It runs on any number of ranks, in the current folder.

use pinc_core::{Decomposition, ErrorKind, File, Global, Layout, Options, Reduce, Result, World};

fn main() -> Result<()> {
    let world = World::from_env()?;
    let mut file = define(&world)?;
    write(&world, &mut file)?;
    write_behind(&world, file)?;
    read(&world)?;
    extend(&world)?;
    checkpoint(&world)
}

fn define(world: &World) -> Result<File> {
    let mut schema = pinc_core::create(world, "out.nc")?;
    let time = schema.add_unlimited_dimension("time")?;
    let y = schema.add_dimension("y", 2 * world.size())?;
    let x = schema.add_dimension("x", 3)?;
    let u = schema.add_variable::<f32>("u", &[time, y, x])?;
    schema.add_variable::<f32>("v", &[time, y, x])?;
    schema.put_attribute(u, "units", "m/s")?;
    schema.put_attribute(Global, "spacing", [0.5, 0.25])?;
    let file = schema.finish()?;
    Ok(file)
}

fn write(world: &World, file: &mut File) -> Result<()> {
    let rows = 2 * world.rank()..2 * world.rank() + 2;
    let (us, vs) = (vec![1.5_f64; 6], vec![2.5_f64; 6]);
    file.batch(|batch| {
        batch.put("u", (0, rows.clone(), ..), &us)?;
        batch.put("v", (0, rows.clone(), ..), &vs)
    })?;

    let padded = vec![3.5_f64; 4 * 5]; // with a ghost cell on each side
    let interior = Layout::new(&[4, 5]).select((1..3, 1..4));
    file.put("u", (1, rows, ..), interior.of(&padded))?;

    let cells = (0..6).rev().map(|cell| cell * world.size() + world.rank());
    let mine = Decomposition::from_indices(&[2 * world.size(), 3], cells)?;
    file.put("v", mine.at(1), &vs)
}

fn write_behind(world: &World, file: File) -> Result<()> {
    let first = 2 * world.rank();
    let mut output = file.into_background();
    for step in 2..5 {
        let field = vec![step as f64; 6]; // computed while the step before is written
        output.batch(field, move |field, batch| {
            batch.put("u", (step, first..first + 2, ..), field)?;
            batch.put("v", (step, first..first + 2, ..), field)
        });
    }
    output.close()
}

fn read(world: &World) -> Result<()> {
    let file = pinc_core::open(world, "out.nc")?;
    assert_eq!(file.variable("u")?.shape(), [5, 2 * world.size(), 3]);
    assert_eq!(file.attribute("u", "units")?.text()?, "m/s");
    assert_eq!(file.get_vec::<f64>("u", (.., 0, 0))?, [1.5, 3.5, 2.0, 3.0, 4.0]);

    let error = file.get_vec::<f64>("u", (7, .., ..)).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::OutOfBounds);
    let message = "reading `u` in out.nc: index 7 is past the end of `time` (length 5)";
    assert_eq!(error.to_string(), message);

    let mut sum = [file.get_vec::<f64>("v", (1, 2 * world.rank(), ..))?.iter().sum::<f64>()];
    world.allreduce(&mut sum, Reduce::Sum)?;
    assert_eq!(sum, [7.5 * world.size() as f64]);
    file.close()
}

fn extend(world: &World) -> Result<()> {
    let mut schema = pinc_core::append(world, "out.nc")?.redefine()?;
    let time = schema.dimension("time")?.id();
    let hours = schema.add_variable::<f64>("hours", &[time])?;
    let mut file = schema.finish()?;
    file.put(hours, .., &[0, 6, 12, 18, 24])?;
    file.close()
}

fn checkpoint(world: &World) -> Result<()> {
    let mut schema = Options::new().atomic(true).create(world, "restart.nc")?;
    let step = schema.add_variable::<i32>("step", &[])?;
    let mut file = schema.finish()?;
    file.put(step, (), &5)?;
    file.close() // only now does it replace the last restart.nc
}
