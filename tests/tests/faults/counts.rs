//! Which records are counted, and what keeps a checkpoint from being published.

use std::io;
use std::path::Path;
use std::process::Command;

use pinc_core::ErrorKind::{Io, NoSuchVariable, OutOfBounds, OutOfRange};
use pinc_core::{File, Global, Options, Result, World};
use pinc_tests::Operation::{SetLength, Sync, Write};
use pinc_tests::{Spy, assert_fails, built, own_processes, ranks, scratch, series, succeed};

use crate::neighbours;

/// With `int t(time)` and `int v(time, x)`, of which each rank has two values.
fn create(world: &World, options: &Options, path: &Path) -> Result<File> {
    let mut schema = series(world, options, path, 2 * world.size())?.0.redefine()?;
    schema.add_variable::<i32>("t", &[schema.dimension("time")?.id()])?;
    Ok(schema.finish()?)
}

fn counted(path: &Path) -> usize {
    netcdf::open(path).unwrap().dimension_len("time").unwrap()
}

#[test]
fn a_record_is_counted_when_it_is_whole_or_a_later_one_is_begun() {
    let path = scratch();
    ranks(3, |world| {
        let (mut file, own) = (create(world, &Options::new(), &path)?, 2 * world.rank());
        let expect = |count| {
            assert_eq!(counted(&path), count);
            world.barrier()
        };
        // All ranks write the time, so there are enough bytes before the record is whole.
        file.put("t", 0, &1)?;
        file.put("t", 0, &1)?;
        file.put("v", (0, own), &1)?;
        expect(0)?;
        file.put_attribute(Global, "note", "n".repeat(9000))?;
        expect(0)?;
        file.put("v", (0, own + 1), &1)?;
        expect(1)?;
        file.put("t", 1, &1)?;
        expect(1)?;
        file.put("t", 2, &1)?;
        expect(2)?;
        file.sync()?;
        expect(3)?;
        file.fill_record("v", 3)?;
        expect(3)?;
        file.close()?;
        Ok(expect(4)?)
    });
}

#[test]
fn pinc_check_neither_blames_nor_counts_a_record_that_was_left_half_written() {
    for fill in [false, true] {
        let path = scratch();
        ranks(1, |world| {
            create(world, &Options::new().fill(fill), &path)?.put("v", (0..3, ..), &[1; 6])
        });
        let report = succeed(Command::new(built("pinc")).args(["check", "--repair"]).arg(&*path));
        assert!(report.contains("record 2 was begun") && counted(&path) == 2, "{report}");
    }
}

#[test]
fn a_kill_between_any_two_calls_leaves_one_uncounted_record_at_most() {
    let (path, spy) = (scratch(), Spy::default());
    ranks(1, |world| {
        let (mut file, watched) = (create(world, &spy.options(0), &path)?, path.to_path_buf());
        spy.set_rule(move |_| {
            let room = (watched.metadata()?.len() as usize).saturating_sub(4096) / 12;
            assert!(room <= counted(&watched) + 1);
            Ok(usize::MAX)
        });
        (0..4).try_for_each(|record| file.put("v", (record, 0), &1)).and(file.close())
    });
}

#[test]
fn a_failed_write_is_not_counted_until_it_is_made_again() {
    for is_repeated in [false, true] {
        let (path, spy) = (scratch(), Spy::default());
        ranks(2, |world| {
            let (mut file, var) = series(world, &spy.options(world.rank()), &path, 2)?;
            let mut fails = true;
            spy.set_rule(move |call| match (call.operation, call.bytes.start) {
                (Write, 4104) if std::mem::take(&mut fails) => {
                    Err(io::Error::from_raw_os_error(libc::EIO))
                }
                _ => Ok(usize::MAX),
            });
            world.barrier()?;
            let results =
                Vec::from_iter((0..4).map(|at| file.put(var, (at, world.rank()), &7).is_ok()));
            assert_eq!((results, counted(&path)), (vec![true, false, true, true], 1));
            if !is_repeated {
                assert_fails(file.close(), Io, &["only 1 of 4 records", "Input/output"]);
                return Ok(());
            }
            file.put(var, (1, world.rank()), &7)?;
            file.close()
        });
        assert_eq!(counted(&path), if is_repeated { 4 } else { 1 });
    }
}

#[test]
fn independent_writes_are_counted_without_a_close() {
    let path = scratch();
    ranks(2, |world| {
        // A rank that writes whole variables counts as it goes.
        let mut file = create(world, &Options::new(), &path)?;
        if world.rank() == 1 {
            (0..3).try_for_each(|record| file.put_independent("t", record, &1))?;
            assert_eq!(counted(&path), 2);
        }
        file.close()?;

        // One that writes a share does so when it gives the file up.
        let mut file = create(world, &Options::new(), &path)?;
        (0..3).try_for_each(|record| file.put_independent("v", (record, 2 * world.rank()), &1))?;
        assert_eq!(counted(&path), 0);
        world.barrier()?;
        match world.rank() {
            0 => assert!(file.close().is_err()),
            _ => drop(file),
        }
        Ok(())
    });
    assert_eq!(counted(&path), 3);
}

#[test]
fn but_not_if_a_rank_was_killed_before_its_share() {
    let (ended, path) = own_processes(2, |world, path| {
        let mut file = create(&world, &Options::new(), path)?;
        if world.rank() == 1 {
            // SAFETY: `raise` takes no pointers.
            unsafe { libc::raise(libc::SIGKILL) };
        }
        (0..3).try_for_each(|record| file.put_independent("v", (record, 0), &1))?;
        file.close()
    });
    assert!(ended[0].errors.contains("rank 1"), "{ended:?}");
    assert_eq!(counted(&path), 0);
}

#[test]
fn a_rank_that_writes_the_time_and_then_a_share_does_not_count_for_the_others() {
    let path = scratch();
    ranks(2, |world| {
        let mut file = create(world, &Options::new(), &path)?;
        for record in (0..3).filter(|_| world.rank() == 0) {
            file.put_independent("t", record, &1)?;
            file.put_independent("v", (record, 0..2), &[1; 2])?;
            assert_eq!(counted(&path), 0);
        }
        file.close()
    });
}

#[test]
fn no_rank_counts_past_a_failure_that_it_was_told_of() {
    let (path, spy) = (scratch(), Spy::default());
    ranks(2, |world| {
        let mut file = create(world, &spy.options(world.rank()), &path)?;
        spy.set_rule(|call| match call.data == 13_i32.to_be_bytes() {
            true => Err(io::Error::from_raw_os_error(libc::EIO)),
            false => Ok(usize::MAX),
        });
        if world.rank() == 1 {
            assert_fails(file.put_independent("v", (1, 0), &13), Io, &["Input/output"]);
        }
        file.put_independent("v", (2, world.rank()), &1)?;
        assert_fails(file.sync(), Io, &["only 1 of"]);
        (0..4).try_for_each(|record| file.put_independent("t", record, &1))?;
        Ok(world.barrier()?)
    });
    assert_eq!(counted(&path), 1);
}

/// On NFS, this is where a full disk shows.
#[test]
fn independent_writes_whose_flush_fails_are_not_counted() {
    let (path, spy) = (scratch(), Spy::default());
    ranks(2, |world| {
        let mut file = create(world, &spy.options(world.rank()).hint("coherent", "false"), &path)?;
        file.put_independent("v", (3, world.rank()), &1)?;
        world.barrier()?;
        spy.set_rule(|call| match (call.operation, call.rank) {
            (Sync, 1) => Err(io::Error::from_raw_os_error(libc::ENOSPC)),
            _ => Ok(usize::MAX),
        });
        assert_fails(file.put("t", 4, &1), Io, &["No space"]);
        let _ = file.put("t", 4, &1);
        assert_fails(file.close(), Io, &["No space"]);
        Ok(())
    });
    assert_eq!(counted(&path), 0);
}

#[test]
fn what_a_killed_job_has_left_is_filled_once() {
    let path = scratch();
    ranks(1, |world| series(world, &Options::new(), &path, 3)?.0.close());
    let mut left = std::fs::read(&path).unwrap();
    left.extend([1; 20]);
    std::fs::write(&path, left).unwrap();
    ranks(2, |world| {
        let mut file = Options::new().fill(true).append(world, &path)?;
        file.put_independent("v", (world.rank(), world.rank()), &7)?;
        file.close()?;
        let (found, missing) = (pinc_core::open(world, &path)?.get_vec::<i32>("v", ..)?, -i32::MAX);
        assert_eq!(found, [7, missing, missing, missing, 7, missing]);
        Ok(())
    });
}

#[test]
fn skipped_cells_are_missing_in_independent_mode_and_after_an_append() {
    let path = scratch();
    ranks(2, |world| {
        let mut schema = series(world, &Options::new().fill(true), &path, 2)?.0.redefine()?;
        schema.put_attribute("v", "_FillValue", -1)?;
        let mut file = schema.finish()?;
        file.put_independent("v", (2 - world.rank(), world.rank()), &7)?;
        let mut first = [0; 2];
        file.get_independent("v", (0, ..), &mut first)?;
        assert_eq!(first, [-1; 2]);
        file.close()?;

        for (options, record) in [(Options::new(), 3), (Options::new().fill(false), 4)] {
            let mut file = options.append(world, &path)?;
            file.put("v", (record, 0), &8)?;
            file.close()?;
        }
        let found = pinc_core::open(world, &path)?.get_vec::<i32>("v", ..)?;
        assert_eq!(found, [-1, -1, -1, 7, 7, -1, 8, -1, 8, 0]);
        Ok(())
    });
}

#[test]
fn a_checkpoint_is_published_only_if_every_write_has_succeeded() {
    let (path, spy) = (scratch(), Spy::default());
    ranks(2, |world| {
        let options = spy.options(world.rank()).atomic(true);
        let start = |value: i32| {
            let (mut file, var) = series(world, &options, &path, 2)?;
            file.put(var, (0, world.rank()), &value).map(|()| file)
        };
        start(1)?.close()?;
        let is_last = world.rank() == 1;

        let mut file = start(2)?;
        assert_eq!(file.put("v", (0, 2 * world.rank()), &2).is_err(), is_last);
        assert_fails(file.close(), OutOfBounds, &["given up", "rank 1"]);

        let mut file = start(3)?;
        assert!(!is_last || file.put_independent("w", 0, &3).is_err());
        assert_fails(file.close(), NoSuchVariable, &["given up"]);

        let mut file = start(4)?;
        assert_eq!(
            file.put("v", (0, world.rank()), &(1e30 * world.rank() as f64)).is_err(),
            is_last
        );
        assert_fails(file.close(), OutOfRange, &["given up"]);

        let mut schema = start(5)?.redefine()?;
        schema.add_variable::<i32>("more", &[])?;
        let mut fails = true;
        spy.set_rule(move |call| match call.operation {
            SetLength | Write if std::mem::take(&mut fails) => {
                Err(io::Error::from_raw_os_error(libc::EIO))
            }
            _ => Ok(usize::MAX),
        });
        world.barrier()?;
        let file = schema.finish().unwrap_err().into_schema().finish()?;
        assert_fails(file.close(), Io, &["given up"]);

        // A read that is refused loses nothing.
        assert_eq!(pinc_core::open(world, &path)?.get_vec::<i32>("v", ..)?, [1, 1]);
        let file = start(6)?;
        assert!(file.get_vec::<i32>("v", (9, 9)).is_err());
        file.close()
    });
    assert_eq!(neighbours(&path), ["out.nc"]);
}
