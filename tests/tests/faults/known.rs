//! What goes wrong for users of other libraries, across ranks and at size. The kinds that are not
//! here are in `errors.rs`, `definitions.rs` and the other files of this folder.

use std::fs;
use std::os::unix::fs::symlink;

use pinc_core::{Global, Options};
use pinc_tests::Operation::Read;
use pinc_tests::{Caches, STRATEGIES, Sparse, Spy, on_each_wire, ranks, ranks_on, scratch, series};

const FILL: i32 = -2_147_483_647;

#[test]
fn a_rank_with_nothing_for_a_record_variable_agrees_on_the_count() {
    for (strategy, idle) in STRATEGIES.into_iter().flat_map(|it| [(it, 0), (it, 2)]) {
        let path = scratch();
        ranks(3, |world| {
            let (mut file, var) =
                series(world, &Options::new().hint("strategy", strategy), &path, 3)?;
            let records = if world.rank() == idle { 9..9 } else { 1..2 };
            file.put(var, (records.clone(), world.rank()), &vec![1; records.len()])?;
            assert_eq!(file.record_count(), 2);
            file.close()
        });
    }
}

#[test]
fn ranks_queue_different_numbers_of_requests() {
    let path = scratch();
    ranks(3, |world| {
        let (mut file, var) = series(world, &Options::new(), &path, 3)?;
        let rank = world.rank();
        file.batch(|batch| (0..rank).try_for_each(|record| batch.put(var, (record, rank), &1)))?;
        assert_eq!(file.get_vec::<i32>(var, ..)?, [0, 1, 1, 0, 0, 1]);
        file.close()
    });
}

#[test]
fn adjacent_parts_leave_no_zeros_at_any_count_of_ranks_or_aggregators() {
    const WIDTH: usize = 20_011;
    let counts = (1..=7).flat_map(|size| (1..=size).map(move |aggregators| (size, aggregators)));
    for ((size, aggregators), strategy) in counts.flat_map(|it| STRATEGIES.map(|way| (it, way))) {
        for nfs in [None, Some(Caches::default())] {
            let path = scratch();
            ranks_on(&Vec::from_iter(0..size as u64), |world| {
                let options =
                    nfs.as_ref().map_or(Options::new(), |it| it.options(world.rank() as u64));
                let options = options.hint("aggregators", aggregators).hint("round_size", "6K");
                let (mut file, var) =
                    series(world, &options.hint("strategy", strategy), &path, WIDTH)?;
                let own = WIDTH * world.rank() / size..WIDTH * (world.rank() + 1) / size;
                file.put(var, (0, own.clone()), &vec![-1; own.len()])?;
                file.close()
            });
            assert!(fs::read(&path).unwrap()[4096..] == [0xff; 4 * WIDTH]);
        }
    }
}

#[test]
fn each_rank_writes_a_record_of_its_own_and_fill_spares_it() {
    for syncs in [true, false] {
        let path = scratch();
        ranks(3, |world| {
            let (mut file, var) = series(world, &Options::new().fill(true), &path, 2)?;
            file.put_independent(var, (4 - 2 * world.rank(), 0), &(world.rank() as i32))?;
            if syncs {
                file.sync()?;
                assert_eq!(file.record_count(), 5);
            }
            file.close()
        });
        let values = netcdf::open(&path).unwrap().variable("v").unwrap().get_values::<i32, _>(..);
        assert_eq!(values.unwrap(), [2, FILL, FILL, FILL, 1, FILL, FILL, FILL, 0, FILL]);
    }
}

/// Pages that are only read cost nothing, so the peak is pinc's own.
#[test]
fn more_than_2_gib_are_pending_on_one_rank() {
    const LEN: usize = (1 << 28) + 1000;
    on_each_wire(2, |world, path| {
        let options = Sparse::options().hint("strategy", "two_phase");
        let (mut file, var) = series(&world, &options, path, LEN)?;
        let mut values = vec![0; LEN];
        values[LEN - 1] = 7;
        let records = 0..2 * world.rank();
        file.batch(|batch| {
            records.into_iter().try_for_each(|it| batch.put(var, (it, ..), &values))
        })?;
        assert_eq!(file.get_vec::<i32>(var, (.., LEN - 2..))?, [0, 7, 0, 7]);

        let status = fs::read_to_string("/proc/self/status")?;
        let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
        assert!(peak.trim_end_matches("kB").trim().parse::<u64>().unwrap() < 128 << 10, "{peak}");
        file.close()
    });
}

#[test]
fn a_dangling_link_is_followed_and_a_colon_is_part_of_the_name() {
    let folder = scratch();
    let (link, target) =
        (folder.with_file_name("ufs:link.nc"), folder.with_file_name("lustre:a.nc"));
    symlink("lustre:a.nc", &link).unwrap();
    ranks(2, |world| series(world, &Options::new(), &link, 1)?.0.close());
    assert!(link.is_symlink() && netcdf::open(target).unwrap().variable("v").is_some());
}

#[test]
fn every_second_value_is_read_in_spans() {
    const LEN: usize = 200_000;
    let (path, spy) = (scratch(), Spy::default());
    ranks(1, |world| {
        let (mut file, var) = series(world, &spy.options(0), &path, LEN)?;
        file.put(var, (0, ..), &Vec::from_iter(0..LEN as i32))?;
        let (mut values, _) = (vec![0; LEN / 2], spy.take());
        file.get_independent(var, (0, (0..LEN).step_by(2)), &mut values)?;
        assert!(values.into_iter().eq((0..LEN as i32).step_by(2)));
        assert!(spy.take().iter().filter(|call| call.operation == Read).count() < 5);
        file.close()
    });
}

/// With a search for each name, this would make 10^11 comparisons.
#[test]
fn names_by_the_hundred_thousand() {
    let (path, names) = (scratch(), Vec::from_iter((0..200_000).map(|it| format!("n{it}"))));
    ranks(1, |world| {
        let mut schema = pinc_core::create(world, &path)?;
        for name in &names {
            let dim = schema.add_dimension(name, 1)?;
            schema.add_variable::<i8>(name, &[dim])?;
            schema.put_attribute(Global, name, 1)?;
        }
        schema.finish()?.close()?;
        let file = pinc_core::open(world, &path)?;
        for (index, name) in names.iter().enumerate() {
            assert_eq!(file.variable(name)?.id().index(), index);
            assert_eq!(file.dimension(name)?.name(), file.attribute(Global, name)?.name());
        }
        Ok(())
    });
}
