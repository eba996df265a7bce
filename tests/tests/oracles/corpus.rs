//! Real files from other writers, in the folder that `PINC_CORPUS` names.

use std::fs;
use std::path::PathBuf;

use pinc_core::{Decomposition, Global, Options};
use pinc_tests::{assert_valid, processes, ranks, scratch};

use crate::assert_reads_alike;

fn corpus() -> PathBuf {
    std::env::var_os("PINC_CORPUS").expect("PINC_CORPUS names the folder of real files").into()
}

fn corpus_files() -> Vec<PathBuf> {
    let paths = fs::read_dir(corpus()).unwrap().map(|entry| entry.unwrap().path());
    let files: Vec<_> =
        paths.filter(|path| path.extension().is_some_and(|it| it == "nc")).collect();
    assert!(!files.is_empty());
    files
}

#[test]
#[ignore = "needs PINC_CORPUS"]
fn corpus_files_read_as_libnetcdf_reads_them() {
    for path in corpus_files() {
        println!("{path:?}");
        assert_reads_alike(&path);
    }
}

#[test]
#[ignore = "needs PINC_CORPUS"]
fn corpus_files_keep_their_data_when_it_moves() {
    for (original, how) in
        corpus_files().iter().flat_map(|path| [(path, "copy"), (path, "in_place")])
    {
        let path = scratch();
        fs::write(&path, fs::read(original).unwrap()).unwrap();
        ranks(3, |world| {
            let options = Options::new().hint("move_data", how).hint("round_size", "4K").fill(true);
            let mut schema = options.append(world, &path)?.redefine()?;
            let time = schema.unlimited_dimension().map(|dim| dim.id());
            schema.add_variable::<i16>("added", time.as_slice())?;
            schema.put_attribute(Global, "padding", "p".repeat(50_000))?;
            schema.finish()?.close()
        });
        let (before, after) = (netcdf::open(original).unwrap(), netcdf::open(&path).unwrap());
        for (var, moved) in
            before.variables().zip(after.variables()).filter(|(var, _)| var.len() > 0)
        {
            assert!(
                var.get_raw_values(..).unwrap() == moved.get_raw_values(..).unwrap(),
                "{original:?}"
            );
        }
    }
}

/// One rank's part of a decomposition of E3SM's: its name, the array's shape, and the runs.
fn e3sm_shares(map: &str, rank: usize) -> Vec<(String, Vec<usize>, Vec<std::ops::Range<usize>>)> {
    let file = netcdf::open(corpus().join(map)).unwrap();
    let share = |number| {
        let name = format!("D{number}");
        let dims = match file.attribute(&format!("{name}.dims"))?.value().unwrap() {
            netcdf::AttributeValue::Int(len) => vec![len],
            netcdf::AttributeValue::Ints(lens) => lens,
            other => panic!("{other:?}"),
        };
        let list = |what| {
            let values = file.variable(&format!("{name}.{what}")).unwrap().get_values::<u64, _>(..);
            Vec::from_iter(values.unwrap().into_iter().map(|it| it as usize))
        };
        let (counts, runs) = (list("nreqs"), list("offsets").into_iter().zip(list("lengths")));
        let own = runs.skip(counts[..rank].iter().sum()).take(counts[rank]);
        let runs = own.map(|(offset, len)| offset..offset + len).collect();
        Some((name, dims.into_iter().map(|len| len as usize).collect(), runs))
    };
    (1..).map_while(share).collect()
}

#[test]
#[ignore = "needs PINC_CORPUS"]
fn corpus_decompositions_of_e3sm_on_16_processes() {
    const MAPS: [&str; 2] = ["e3smio_map_f_case_16p.nc", "e3smio_map_g_case_16p.nc"];
    const VARS: usize = 3;
    const STEPS: usize = 2;
    let value = |var: usize, step: usize, index: usize| (1 + index * 7 + var * 3 + step) as f64;
    let shares = |rank| {
        MAPS.iter().enumerate().flat_map(move |(map, file)| {
            e3sm_shares(file, rank)
                .into_iter()
                .map(move |(name, shape, runs)| (format!("map{map}_{name}"), shape, runs))
        })
    };

    let (job, path) = processes(16, |world, path| {
        let (mut schema, mut fields) = (pinc_core::create(&world, path)?, Vec::new());
        let time = schema.add_unlimited_dimension("time")?;
        for (name, shape, runs) in shares(world.rank()) {
            let (decomposition, mut dims) =
                (Decomposition::from_runs(&shape, runs.clone())?, vec![time]);
            for (axis, &len) in shape.iter().enumerate() {
                dims.push(schema.add_dimension(&format!("{name}_{axis}"), len)?);
            }
            for var in 0..VARS {
                let data = |step| {
                    Vec::from_iter(runs.iter().cloned().flatten().map(|at| value(var, step, at)))
                };
                schema.add_variable::<f32>(&format!("{name}_{var}"), &dims)?;
                fields.push((format!("{name}_{var}"), decomposition.clone(), [0, 1].map(data)));
            }
        }
        let mut file = schema.finish()?;
        for step in 0..STEPS {
            file.batch(|batch| {
                fields
                    .iter()
                    .try_for_each(|(name, own, data)| batch.put(name, own.at(step), &data[step]))
            })?;
        }
        file.close()?;

        let file = pinc_core::open(&world, path)?;
        for ((name, own, data), step) in fields.iter().flat_map(|field| [(field, 0), (field, 1)]) {
            assert!(file.get_vec::<f64>(name, own.at(step))? == data[step], "{name}");
        }
        file.close()
    });
    assert!(job.status.success(), "{}", job.errors);
    assert_valid(&path);

    let (theirs, mut checked) = (netcdf::open(&path).unwrap(), 0);
    for (name, shape, runs) in (0..16).flat_map(shares) {
        for (var, step) in (0..VARS).flat_map(|var| (0..STEPS).map(move |step| (var, step))) {
            let all = theirs
                .variable(&format!("{name}_{var}"))
                .unwrap()
                .get_values::<f64, _>(..)
                .unwrap();
            let record = &all[step * shape.iter().product::<usize>()..];
            assert!(
                runs.iter().cloned().flatten().all(|at| record[at] == value(var, step, at)),
                "{name}"
            );
        }
        checked += 1;
    }
    assert_eq!(checked, 16 * (3 + 6), "the two maps have 3 and 6 decompositions");
}
