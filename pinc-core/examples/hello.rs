//! Each rank writes its own rows of a field to `hello.nc`, for three time steps.

fn main() -> pinc_core::Result<()> {
    let world = pinc_core::World::from_env()?; // one rank, if there is no launcher
    let rows = 2 * world.rank()..2 * world.rank() + 2;

    let mut schema = pinc_core::create(&world, "hello.nc")?;
    let time = schema.add_unlimited_dimension("time")?;
    let y = schema.add_dimension("y", 2 * world.size())?;
    let x = schema.add_dimension("x", 4)?;
    let temp = schema.add_variable::<f32>("temp", &[time, y, x])?;
    schema.put_attribute(temp, "units", "K")?;

    let mut file = schema.finish()?;
    for step in 0..3 {
        let field = vec![280.0 + (10 * step + world.rank()) as f64; 2 * 4];
        file.put(temp, (step, rows.clone(), ..), &field)?; // collective; f64 becomes f32
    }
    file.close()
}
