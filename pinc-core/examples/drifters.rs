//! Drifters, of which one more is released at each step, with a history and a checkpoint.
//!
//! The history is an indexed ragged array of CF (section H.4.4). Each run makes five steps from the last
//! checkpoint, on any number of ranks.

use std::path::Path;

use pinc_core::{File, Global, Options, Result, Source, World};

const DRIFTERS: usize = 100;

struct Drifter {
    index: usize,
    position: [f64; 2],
}

fn new_history(world: &World) -> Result<File> {
    let mut schema = pinc_core::create(world, "history.nc")?;
    schema.put_attribute(Global, "Conventions", "CF-1.11")?;
    schema.put_attribute(Global, "featureType", "trajectory")?;
    schema.add_dimension("drifter", DRIFTERS)?;
    schema.add_unlimited_dimension("obs")?;
    schema.add_variable::<i32>("drifter", &["drifter"])?;
    schema.put_attribute("drifter", "cf_role", "trajectory_id")?;
    schema.add_variable::<i32>("drifter_index", &["obs"])?;
    schema.put_attribute("drifter_index", "instance_dimension", "drifter")?;
    let axes =
        [("time", "hours since 2000-01-01"), ("lon", "degrees_east"), ("lat", "degrees_north")];
    for (name, units) in axes {
        schema.add_variable::<f64>(name, &["obs"])?;
        schema.put_attribute(name, "units", units)?;
    }
    let mut history = schema.finish()?;
    let own = if world.rank() == 0 { 0..DRIFTERS } else { 0..0 };
    history.put("drifter", own.clone(), &Vec::from_iter(own))?;
    Ok(history)
}

/// The checkpoint says how long the history was, which must be on the disk before it.
fn save(world: &World, history: &mut File, step: usize, drifters: &[Drifter]) -> Result<()> {
    history.sync()?;
    let mut schema = Options::new().keep_previous(true).create(world, "restart.nc")?;
    schema.put_attribute(Global, "next_step", step + 1)?;
    schema.put_attribute(Global, "history_records", history.record_count())?;
    schema.add_unlimited_dimension("drifter")?;
    schema.add_dimension("axis", 2)?;
    schema.add_variable::<i32>("index", &["drifter"])?;
    schema.add_variable::<f64>("position", &["drifter", "axis"])?;
    let mut checkpoint = schema.finish()?;
    checkpoint.append("drifter", |columns| {
        columns.put("index", Source::column(drifters, |it| &it.index))?;
        columns.put("position", Source::column(drifters, |it| &it.position))
    })?;
    checkpoint.close()
}

fn restore(world: &World) -> Result<(File, usize, Vec<Drifter>)> {
    let checkpoint = pinc_core::open(world, "restart.nc")?;
    let mut history = pinc_core::append(world, "history.nc")?;
    history.truncate_records(checkpoint.attribute(Global, "history_records")?.value()?)?;

    let own = (world.rank()..checkpoint.record_count()).step_by(world.size());
    let indices = checkpoint.get_vec::<usize>("index", own.clone())?;
    let positions = checkpoint.get_vec::<[f64; 2]>("position", (own, ..))?;
    let drifters =
        indices.into_iter().zip(positions).map(|(index, position)| Drifter { index, position });
    let step = checkpoint.attribute(Global, "next_step")?.value()?;
    checkpoint.close().map(|()| (history, step, drifters.collect()))
}

fn main() -> Result<()> {
    let world = &World::from_env()?;
    let mut restarts = [u8::from(Path::new("restart.nc").exists())];
    world.broadcast(0, &mut restarts)?;
    let (mut history, first, mut drifters) =
        if restarts == [1] { restore(world)? } else { (new_history(world)?, 0, Vec::new()) };

    for step in first..first + 5 {
        for Drifter { position: [lon, lat], .. } in &mut drifters {
            (*lon, *lat) = (*lon + 0.1, *lat + 0.05 * lon.sin());
        }
        if step < DRIFTERS && step % world.size() == world.rank() {
            drifters.push(Drifter { index: step, position: [-30.0, 45.0] });
        }
        let times = vec![step; drifters.len()];
        history.append("obs", |columns| {
            columns.put("drifter_index", Source::column(&drifters, |it| &it.index))?;
            columns.put("lon", Source::column(&drifters, |it| &it.position[0]))?;
            columns.put("lat", Source::column(&drifters, |it| &it.position[1]))?;
            columns.put("time", &times)
        })?;
        if step % 4 == 3 {
            save(world, &mut history, step, &drifters)?;
        }
    }
    history.close()
}
