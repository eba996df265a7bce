//! Random schemas, selections, layouts, types, ranks, hosts, caches and strategies give the values
//! of a plain model, and the same bytes as one rank. `PINC_SEEDS=N` runs more of them.

mod access;
mod number;
mod script;

use std::fs;
use std::path::Path;

use fastrand::Rng;
use pinc_core::{
    AttributeValue, Batch, Char, DataType, ErrorKind, File, Format, Global, Options, Result,
};
use pinc_core::{Schema, World};
use pinc_tests::{
    Caches, STRATEGIES, Spy, assert_valid, on_each_wire, on_glusterfs, ranks, ranks_on, scratch,
    with_type,
};

use crate::access::Array;
use crate::script::{Definition, Request, Script, Step};

fn name(var: usize) -> String {
    format!("v{var}")
}

fn define(mut schema: Schema, new: &[Definition], note: usize) -> Result<File> {
    let dims: Vec<_> = schema.dimensions().map(|dim| dim.id()).collect();
    for Definition { data_type, dims: own, fill, own_fill, encoding } in new {
        let own: Vec<_> = own.iter().map(|&dim| dims[dim]).collect();
        let var =
            schema.add_variable_with_type(&name(schema.variable_count()), *data_type, &own)?;
        schema.set_variable_fill(var, *fill)?;
        encoding.iter().try_for_each(|it| schema.set_encoding(var, it.clone()))?;
        if let Some(value) = *own_fill {
            let is_text = *data_type == DataType::Char;
            let value: AttributeValue =
                if is_text { Char(value as u8).into() } else { value.into() };
            schema.put_attribute(var, "_FillValue", value)?;
        }
    }
    schema.put_attribute(Global, "note", "n".repeat(note))?;
    Ok(schema.finish()?)
}

fn queue<'a>(
    batch: &mut Batch<'_, 'a>,
    requests: &[&Request],
    arrays: &'a mut [Array],
) -> Result<()> {
    requests.iter().zip(arrays).try_for_each(|(request, array)| match request.expected {
        None => batch.put(name(request.var), &request.selection, array.source()),
        Some(_) => batch.get(name(request.var), &request.selection, array.sink()),
    })
}

/// Runs requests by `call`, and checks its result and all that it left in memory.
fn check(requests: &[&Request], call: impl FnOnce(&mut [Array]) -> Result<()>) -> Result<()> {
    let mut arrays: Vec<_> = requests.iter().map(|request| request.array.clone()).collect();
    let misfit = match call(&mut arrays) {
        Err(error) if error.kind() == ErrorKind::OutOfRange => true,
        result => result.map(|()| false)?,
    };
    assert_eq!(misfit, requests.iter().any(|request| request.misfit));
    for (request, array) in requests.iter().zip(arrays) {
        let expected = &request.expected.as_ref().unwrap_or(&request.array).words;
        let wrong = array.words.iter().zip(expected).find(|(found, expected)| found != expected);
        assert!(wrong.is_none(), "v{} at {:?}: {wrong:x?}", request.var, request.selection);
    }
    Ok(())
}

/// Plays this rank's part, or on a world of one, the parts of all ranks. Where hosts have caches of
/// their own, a program `syncs` between independent calls that overlap.
fn play(script: &Script, world: &World, options: &Options, path: &Path, syncs: bool) -> Result<()> {
    let mut schema = options.clone().format(script.format).create(world, path)?;
    schema.add_unlimited_dimension("d0")?;
    for (index, &len) in script.dims.iter().enumerate().skip(1) {
        schema.add_dimension(&format!("d{index}"), len)?;
    }
    let Step::Define(first, note) = &script.steps[0] else { unreachable!() };
    let mut file = define(schema, first, *note)?;

    let plays = |rank: usize| world.size() == 1 || rank == world.rank();
    for step in &script.steps[1..] {
        match step {
            Step::Define(new, note) => file = define(file.redefine()?, new, *note)?,
            Step::FillRecord(var, record) => file.fill_record(name(*var), *record)?,
            Step::Reopen => {
                file.close()?;
                let mut schema = options.append(world, path)?.redefine()?;
                for var in 0..schema.variable_count() {
                    schema.set_variable_fill(name(var), script.vars[var].fill)?;
                }
                file = schema.finish()?;
            }
            Step::Collective(all) => {
                let parts = all.iter().enumerate().filter(|(rank, _)| plays(*rank));
                let own: Vec<_> = parts.flat_map(|(_, part)| part).collect();
                let alike = |part: &Vec<Request>| {
                    part.len() == 1 && part[0].expected.is_some() == all[0][0].expected.is_some()
                };
                let single = world.size() == script.ranks && all.iter().all(alike);
                check(&own, |arrays| match own.first().filter(|_| single) {
                    Some(Request { var, selection, expected: None, .. }) => {
                        file.put(name(*var), selection, arrays[0].source())
                    }
                    Some(Request { var, selection, .. }) => {
                        file.get(name(*var), selection, arrays[0].sink())
                    }
                    None => file.batch(|batch| queue(batch, &own, arrays)),
                })?;
            }
            Step::Independent(all) => {
                // Ranks take turns, as they may overlap.
                for (rank, part) in all.iter().enumerate() {
                    let own = Vec::from_iter(part.iter().filter(|_| plays(rank)));
                    check(&own, |arrays| {
                        file.batch_independent(|batch| queue(batch, &own, arrays))
                    })?;
                    if syncs { file.sync()? } else { world.barrier()? }
                }
                file.sync()?;
            }
        }
    }

    assert_eq!(file.record_count(), script.records);
    for (var, Definition { data_type, .. }) in script.vars.iter().enumerate() {
        let expected = script.bytes(var);
        with_type!(data_type, T => {
            assert!(bytemuck::cast_slice::<T, u8>(&file.get_vec(name(var), ..)?) == expected, "v{var}");
        });
    }
    file.close()
}

/// Hints that must change no byte. Tiny windows cut through values, and make many rounds.
fn tune(rng: &mut Rng, mut options: Options) -> Options {
    if rng.bool() {
        options = options.hint("aggregators", rng.usize(1..10));
    }
    if rng.u8(0..4) > 0 {
        options = options.hint("stripe_size", [1, 4, 64][rng.usize(..3)]);
        options = options.hint("round_size", [30, 100, 512, 5000][rng.usize(..4)]);
    }
    let options = options.hint("move_data", if rng.bool() { "copy" } else { "in_place" });
    options.hint("publish", if rng.bool() { "call" } else { "sync" })
}

fn lay_out(seed: u64, options: Options) -> Options {
    match seed % 4 {
        // Few chunks can wait for their rest.
        0 if seed >= NETCDF4 => options.hint("chunk_cache", 300),
        0 => options.hint("header_room", 0).hint("data_alignment", 4),
        1 => options.hint("record_room", 300).hint("record_alignment", 512),
        _ => options,
    }
}

/// The seeds from here on are programs for netCDF-4.
const NETCDF4: u64 = 1 << 20;

fn format_of(seed: u64) -> Option<Format> {
    let format = if seed.is_multiple_of(7) { Format::Netcdf4Classic } else { Format::Netcdf4 };
    (seed >= NETCDF4).then_some(format)
}

/// Checks that libnetcdf reads the model's values.
fn assert_read_by_libnetcdf(script: &Script, path: &Path) {
    let file = pinc_tests::libnetcdf(path).unwrap();
    for var in 0..script.vars.len() {
        let found = file.variable(&name(var)).unwrap().get_raw_values(..).unwrap();
        assert!(found == script.bytes(var), "v{var}");
    }
}

fn seeds(usual: u64) -> std::ops::Range<u64> {
    0..std::env::var("PINC_SEEDS").map_or(usual, |seeds| seeds.parse().unwrap())
}

fn run(seed: u64) {
    let script = Script::new(seed, format_of(seed));
    let laid_out = |options| lay_out(seed, options);
    let local = |world: &World| laid_out(Spy::default().options(world.rank()));
    let path = scratch();
    ranks(1, |world| play(&script, world, &local(world), &path, false));
    let alone = fs::read(&path).unwrap();
    // In netCDF-4 a sync is a commit, which shows in the bytes.
    let mut synced = alone.clone();
    if script.format.is_netcdf4() {
        assert_read_by_libnetcdf(&script, &path);
        ranks(1, |world| play(&script, world, &local(world), &path, true));
        synced = fs::read(&path).unwrap();
    } else if seed.is_multiple_of(5) {
        assert_valid(&path);
    }
    for (salt, strategy) in (0..).zip(STRATEGIES) {
        println!("seed {seed}: {} ranks, {strategy}", script.ranks);
        // Ranks of one host need not be neighbours.
        let mut rng = Rng::with_seed(7 * seed + salt);
        let count = [1, 1, 2, 4][rng.usize(..4)];
        let hosts = Vec::from_iter((0..script.ranks).map(|_| rng.u64(..count)));
        let nfs = (count > 1 && rng.bool()).then(Caches::default);
        ranks_on(&hosts, |world| {
            let cached = nfs.as_ref().map(|nfs| laid_out(nfs.options(hosts[world.rank()])));
            let options = cached.unwrap_or_else(|| local(world)).hint("strategy", strategy);
            let options = tune(&mut Rng::with_seed(5 * seed + salt), options);
            play(&script, world, &options, &path, nfs.is_some())
        });
        let expected = if nfs.is_some() { &synced } else { &alone };
        assert!(fs::read(&path).unwrap() == *expected, "the bytes differ from one rank's");
    }
}

#[test]
fn any_program_matches_the_model_and_one_rank() {
    seeds(300).for_each(run);
}

#[test]
fn so_it_does_in_netcdf4() {
    seeds(200).for_each(|seed| run(NETCDF4 + seed));
}

#[test]
fn so_it_does_on_real_processes() {
    on_each_wire(4, |world, path| {
        for seed in (3..).step_by(9).take(15).chain((NETCDF4 + 8..).step_by(9).take(8)) {
            let (script, alone) = (Script::new(seed, format_of(seed)), scratch());
            let options = tune(&mut Rng::with_seed(seed), Spy::default().options(0));
            ranks(1, |world| play(&script, world, &options, &alone, false));
            play(
                &script,
                &world,
                &options.hint("strategy", STRATEGIES[seed as usize % 5]),
                path,
                false,
            )?;
            assert!(fs::read(path)? == fs::read(&alone)?, "seed {seed}");
        }
        Ok(())
    });
}

/// A program's ranks are dealt to the three hosts in turn, so that even two are on different ones.
#[test]
#[ignore = "needs root"]
fn root_so_it_does_on_glusterfs() {
    let seeds = seeds(45).map(|seed| if seed % 4 == 3 { NETCDF4 + seed } else { seed });
    let name = |seed| format!("{seed}.nc");
    let copy = on_glusterfs(3, 3, |world, folder| {
        let place = world.rank() % 3 * 3 + world.rank() / 3;
        for seed in seeds.clone() {
            let script = Script::new(seed, format_of(seed));
            let group = world.split((place < script.ranks).into(), place)?;
            let options = Options::new().hint("strategy", STRATEGIES[seed as usize % 5]);
            let options = lay_out(seed, tune(&mut Rng::with_seed(seed), options));
            if place == 0 {
                eprintln!("seed {seed}");
            }
            if place < script.ranks {
                play(&script, &group, &options, &folder.join(name(seed)), true)?;
            }
        }
        Ok(world.barrier()?)
    });
    for seed in seeds {
        let (alone, options) = (scratch(), lay_out(seed, Spy::default().options(0)));
        ranks(1, |world| play(&Script::new(seed, format_of(seed)), world, &options, &alone, true));
        let is_same = fs::read(copy.join(name(seed))).unwrap() == fs::read(&alone).unwrap();
        assert!(is_same, "seed {seed}: the bytes differ from one rank's");
    }
}
