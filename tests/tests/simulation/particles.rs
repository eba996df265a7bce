use std::process::Command;

use pinc_core::{ErrorKind, Reduce, Sink, Source};
use pinc_tests::{
    Operation, STRATEGIES, Spy, assert_fails, built, libnetcdf, ranks, scratch, succeed,
};

use crate::containers;

#[derive(Clone, Debug, Default, PartialEq)]
struct Particle {
    kind: i16,
    position: [f64; 3],
    name: String,
    id: usize,
}

fn particle(id: usize) -> Particle {
    Particle {
        kind: id as i16 % 5,
        position: [0.0, 0.25, 0.5].map(|it| it + id as f64),
        name: String::new(),
        id,
    }
}

#[test]
fn an_exclusive_scan_combines_the_ranks_before() {
    for size in 1..=9 {
        ranks(size, |world| {
            let rank = world.rank();
            let (mut sums, mut least) = ([rank, 1], [10.0 - rank as f64]);
            world.exclusive_scan(&mut sums, Reduce::Sum)?;
            world.exclusive_scan(&mut least, Reduce::Min)?;
            assert_eq!(sums, [(0..rank).sum(), rank]);
            assert_eq!(least, [if rank == 0 { f64::INFINITY } else { 11.0 - rank as f64 }]);
            Ok(())
        });
    }
}

#[test]
fn ranks_append_their_own_numbers_of_structs() {
    for (options, strategy) in
        containers().iter().flat_map(|it| STRATEGIES.map(|strategy| (it, strategy)))
    {
        let (path, counts) = (scratch(), [[3, 0, 2], [0, 0, 0], [1, 4001, 777]]);
        let options = options.clone().hint("strategy", strategy).hint("round_size", "4K");
        ranks(3, |world| {
            let mut schema = options.create(world, &path)?;
            schema.add_unlimited_dimension("obs")?;
            schema.add_dimension("xyz", 3)?;
            schema.add_variable::<i16>("kind", &["obs"])?;
            schema.add_variable::<f32>("position", &["obs", "xyz"])?;
            schema.add_variable::<i32>("id", &["obs"])?;
            let (mut file, mut end) = (schema.finish()?, 0);
            for step in counts {
                let first = end + step[..world.rank()].iter().sum::<usize>();
                let (own, all) =
                    (first..first + step[world.rank()], end..end + step.iter().sum::<usize>());
                let particles = Vec::from_iter(own.clone().map(particle));
                let placed = file.append("obs", |columns| {
                    columns.put("kind", Source::column(&particles, |it| &it.kind))?;
                    columns.put("position", Source::column(&particles, |it| &it.position))?;
                    columns.put("id", Source::column(&particles, |it| &it.id))
                })?;
                end = all.end;
                assert_eq!((placed.own, placed.all, file.record_count()), (own, all, end));
            }
            let mut read = vec![Particle::default(); end];
            file.get("kind", .., Sink::column(&mut read, |it| &mut it.kind))?;
            file.get("position", .., Sink::column(&mut read, |it| &mut it.position))?;
            file.get("id", .., Sink::column(&mut read, |it| &mut it.id))?;
            assert!(read.into_iter().eq((0..end).map(particle)));
            // A run that begins and ends within records.
            assert_eq!(
                file.get_vec::<f64>(
                    "position",
                    pinc_core::Selection::list([(1, 2..3), (2, 0..3), (3, 0..3), (4, 0..1)])
                )?,
                [1.5, 2.0, 2.25, 2.5, 3.0, 3.25, 3.5, 4.0]
            );
            file.close()
        });
        let ids = libnetcdf(&path).unwrap().variable("id").unwrap().get_values::<i32, _>(..);
        assert!(ids.unwrap().into_iter().eq(0..4784));
    }
}

#[test]
fn a_rank_with_bad_columns_leaves_no_hole() {
    for options in containers() {
        let path = scratch();
        ranks(3, |world| {
            let (mut file, var) = pinc_tests::series(world, &options, &path, 2)?;
            let (rank, text) = (world.rank() as i32, "ab");
            let mistakes: [(Source<'_>, _, _); 3] = [
                ((&[1, 2, 3]).into(), ErrorKind::ShapeMismatch, "a record has 2 values"),
                ((&[1, 2, 3, 4]).into(), ErrorKind::ShapeMismatch, "others get 1"),
                (text.into(), ErrorKind::TypeMismatch, "text"),
            ];
            for (bad, kind, words) in mistakes {
                let own = [rank; 2];
                let placed = file.append("time", |columns| {
                    columns.put(var, &own)?;
                    if rank == 1 { columns.put(var, bad) } else { Ok(()) }
                });
                if rank == 1 {
                    assert_fails(placed, kind, &[words])
                } else {
                    assert_eq!(placed?.all.len(), 2)
                }
            }
            assert_eq!(file.get_vec::<i32>(var, (.., 0))?, [0, 2, 0, 2, 0, 2]);
            assert_fails(
                file.append(["time", "x", "time"][world.rank()], |_| Ok(())),
                ErrorKind::Unlimited,
                &["`x`"],
            );
            file.close()
        });
    }
}

#[test]
fn a_column_is_one_field_of_each_struct() {
    let path = scratch();
    ranks(1, |world| {
        let (mut file, var) = pinc_tests::series(world, &Default::default(), &path, 1)?;
        let (pairs, boxes) = ([(1, 2), (3, 4)], [Box::new(1), Box::new(2)]);
        let changing = Source::column(&pairs, |it| if it.0 == 1 { &it.0 } else { &it.1 });
        for column in [changing, Source::column(&boxes, |it| &**it)] {
            assert_fails(file.put(var, .., column), ErrorKind::InvalidArgument, &["same field"]);
        }
        file.close()
    });
}

#[test]
fn a_batch_of_thin_variables_writes_each_byte_once() {
    let (path, spy) = (scratch(), Spy::default());
    ranks(2, |world| {
        let mut schema = spy.options(world.rank()).create(world, &path)?;
        schema.add_unlimited_dimension("obs")?;
        let names = ["a", "b", "c", "d", "e", "f"];
        names.iter().try_for_each(|name| schema.add_variable::<f32>(name, &["obs"]).map(drop))?;
        let (mut file, values) = (schema.finish()?, vec![1.5_f32; 50_000]);
        file.append("obs", |columns| {
            names.iter().try_for_each(|&name| columns.put(name, &values))
        })?;
        file.close()
    });
    let data = Vec::from_iter(spy.take().into_iter().filter(|call| call.bytes.start >= 4096));
    let writes = Vec::from_iter(data.iter().filter(|call| call.operation == Operation::Write));
    assert_eq!(writes.iter().map(|call| call.data.len()).sum::<usize>(), 2 * 6 * 4 * 50_000);
    assert!(writes.len() <= 4 && data.iter().all(|call| call.operation != Operation::Read));
}

#[test]
fn the_drifters_restart_into_a_ragged_array() {
    let path = scratch();
    for size in ["3", "2"] {
        let mut command = Command::new(built("pinc"));
        command.args(["run", "-n", size, "--"]).arg(built("examples/drifters"));
        succeed(command.current_dir(path.parent().unwrap()));
    }
    let file = libnetcdf(path.with_file_name("history.nc")).unwrap();
    let values = |name| file.variable(name).unwrap().get_values::<i32, _>(..).unwrap();
    // Drifter `id` is released at that step, and the second run has gone back from step 5 to 4.
    let mut seen = Vec::from_iter(values("time").into_iter().zip(values("drifter_index")));
    seen.sort_unstable();
    assert!(seen.into_iter().eq((0..9).flat_map(|step| (0..=step).map(move |id| (step, id)))));
    assert!(path.with_file_name("restart.nc.previous").exists());
}
