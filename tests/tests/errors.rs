//! What each rank hears when something goes wrong, and what the file keeps.

use std::{fs, io};

use pinc_core::ErrorKind::{self, Damaged, Io, OutOfBounds, ShapeMismatch};
use pinc_core::{Decomposition, Extent, Layout, Options, Selection};
use pinc_tests::{Operation, STRATEGIES, Spy, assert_fails, assert_valid, ranks, scratch, series};

#[test]
fn a_rank_with_bad_arguments_fails_alone() {
    for strategy in STRATEGIES {
        let path = scratch();
        ranks(3, |world| {
            let (mut file, var) =
                series(world, &Options::new().hint("strategy", strategy), &path, 3)?;
            let column = if world.rank() == 1 { 70 } else { world.rank() };
            let put = file.put(var, (4, column), &5);
            let batch = file.batch(|batch| {
                batch.put(var, (0, world.rank()), &6)?;
                batch.put(var, (1, column), &7)
            });
            let get = file.get_vec::<i32>(var, (4, column));
            if world.rank() == 1 {
                let words = ["`v` in", "out.nc: index 70 is past the end of `x` (length 3)"];
                assert_fails(put, OutOfBounds, &words);
                assert_fails(batch, OutOfBounds, &words);
                assert_fails(get, OutOfBounds, &words);
            } else {
                assert_eq!(put.and(batch).and(get)?, [5]);
            }
            assert_eq!(
                file.get_vec::<i32>(var, ..)?,
                [6, 0, 6, 7, 0, 7, 0, 0, 0, 0, 0, 0, 5, 0, 5]
            );
            file.close()
        });
    }
}

#[test]
fn each_kind_of_bad_request_is_explained() {
    let path = scratch();
    ranks(1, |world| {
        let (mut file, var) = series(world, &Options::new(), &path, 3)?;
        let (six, mut out) = ([0; 6], [0; 6]);
        file.put(var, .., &six)?;
        assert_fails(file.put("w", .., &six), ErrorKind::NoSuchVariable, &["no variable `w`"]);
        assert_fails(file.put(var, 0, &six), ShapeMismatch, &["2 dimensions, but 1"]);
        assert_fails(
            file.put(var, (0, ..), &six),
            ShapeMismatch,
            &["3 values are selected", "has 6"],
        );
        assert_fails(file.put(var, (0, ..), "abc"), ErrorKind::TypeMismatch, &["char", "int"]);
        assert_fails(
            file.put(var, (0, Extent::new(0, 1, 0)), &1),
            ErrorKind::InvalidArgument,
            &["step"],
        );
        assert_fails(
            file.put(var, (0, Extent::new(1, usize::MAX, usize::MAX)), &1),
            OutOfBounds,
            &["`x`"],
        );
        assert_fails(
            file.put(var, (usize::MAX, 0), &1),
            OutOfBounds,
            &["records that the file's format"],
        );
        assert_fails(file.get(var, (1..3, ..), &mut out), OutOfBounds, &["`time` (length 2)"]);
        let list = Selection::list([(0, 0..3), (1, 1..4)]);
        assert_fails(file.put(var, list, &six), OutOfBounds, &["slab 1: index 3"]);
        let cells = Decomposition::from_indices(&[3], [2, 0])?;
        assert_fails(file.put(var, &cells, &[1, 2]), ShapeMismatch, &["name a record"]);
        assert_fails(Decomposition::from_indices(&[3], [3]), OutOfBounds, &["3..4"]);

        assert_fails(
            file.put(var, .., Layout::new(&[3, 2]).of(&six)),
            ShapeMismatch,
            &["[2, 3]", "[3, 2]"],
        );
        assert_fails(
            file.put(var, .., Layout::new(&[3, 3]).of(&six)),
            ShapeMismatch,
            &["of 9 values"],
        );
        assert_fails(
            file.put(var, .., Layout::strided(1, &[6], &[1]).of(&six)),
            ShapeMismatch,
            &["1..=6"],
        );
        let twice = Layout::strided(0, &[2, 3], &[0, 1]);
        assert_fails(
            file.get(var, .., twice.of_mut(&mut out)),
            ErrorKind::InvalidArgument,
            &["run into"],
        );
        file.put(var, .., twice.of(&[1, 2, 3]))?;
        file.get(var, .., Layout::strided(5, &[6], &[-1]).of_mut(&mut out))?;
        assert_eq!(out, [3, 2, 1, 3, 2, 1]);
        file.close()?;

        let mut file = pinc_core::open(world, &path)?;
        assert_fails(file.put("v", (0, 0), &1), ErrorKind::ReadOnly, &["reading only"]);
        assert_fails(file.fill_record("v", 0), ErrorKind::ReadOnly, &["reading only"]);
        assert_fails(file.redefine(), ErrorKind::ReadOnly, &["reading only"]);
        Ok(())
    });
}

#[test]
fn a_value_out_of_range_is_named_and_the_rest_is_written() {
    let path = scratch();
    ranks(2, |world| {
        let (mut file, var) = series(world, &Options::new(), &path, 3)?;
        let result = file.put(var, (world.rank(), ..), &[1.0, 2.0, [3.0, 1e10][world.rank()]]);
        match world.rank() {
            0 => result?,
            _ => {
                assert_fails(result, ErrorKind::OutOfRange, &["`v`", "at [1, 2] does not fit int"])
            }
        }
        assert_eq!(file.get_vec::<i32>(var, ..)?, [1, 2, 3, 1, 2, -2_147_483_647]);
        file.close()
    });
}

#[test]
fn a_file_that_cannot_be_opened_fails_alike_on_all_ranks() {
    let path = scratch();
    fs::write(&path, "keep me").unwrap();
    ranks(3, |world| {
        let lost = path.with_file_name("no folder/a:b.nc");
        let error = pinc_core::create(world, &lost).unwrap_err();
        assert_eq!(error.io_kind(), Some(io::ErrorKind::NotFound));
        assert!(error.to_string().contains("no folder/a:b.nc"));
        assert_fails(Options::new().create_new(world, &path), Io, &["exists"]);
        assert_fails(pinc_core::open(world, &path), ErrorKind::NotNetcdf, &["out.nc"]);
        assert_fails(pinc_core::open(world, path.parent().unwrap()), Io, &["directory"]);
        let hinted = Options::new().hint("strategy", "fast").create(world, &path);
        assert_fails(hinted, ErrorKind::InvalidArgument, &["strategy is `fast`"]);
        let own = path.with_file_name(format!("{}.nc", world.rank() / 2));
        assert_fails(
            pinc_core::create(world, own),
            ErrorKind::Mismatch,
            &["rank 2", "1.nc", "0.nc"],
        );

        // Other spellings of one file are fine, and so is the group after all this.
        let folder = path.parent().unwrap();
        let detour = folder.join("..").join(folder.file_name().unwrap());
        pinc_core::create(world, [folder, &detour][world.rank() % 2].join("new.nc"))?
            .finish()?
            .close()
    });
    assert_eq!(fs::read(&path).unwrap(), b"keep me");
}

#[test]
fn a_failed_write_reaches_all_ranks_and_counts_no_record() {
    for strategy in STRATEGIES {
        for failing in 0.. {
            let (path, spy) = (scratch(), Spy::default());
            let failed = ranks(3, |world| {
                let options =
                    spy.options(world.rank()).hint("strategy", strategy).hint("round_size", "4K");
                let (mut file, var) = series(world, &options, &path, 3000)?;
                let own = 1000 * world.rank()..1000 * (world.rank() + 1);
                file.put(var, (0, own.clone()), &[1; 1000])?;
                let mut calls = 0..;
                spy.set_rule(move |call| match call.operation {
                    Operation::Write if calls.next() == Some(failing) => {
                        Err(io::Error::from_raw_os_error(libc::ENOSPC))
                    }
                    _ => Ok(usize::MAX),
                });
                world.barrier()?;
                let error = file.put(var, (1, own), &[2; 1000]).err();
                assert_eq!(file.record_count(), 2 - usize::from(error.is_some()));
                file.close()?;
                let values = pinc_core::open(world, &path)?.get_vec::<i32>("v", ..)?;
                assert_eq!(
                    values,
                    [[1; 3000], [2; 3000]][..2 - usize::from(error.is_some())].concat()
                );
                Ok(error.and_then(|error| error.io_kind()))
            });
            if failed == [None; 3] {
                assert!(failing > 1);
                break;
            }
            assert_eq!(failed, [Some(io::ErrorKind::StorageFull); 3]);
        }
    }
}

#[test]
fn failed_reads_syncs_and_closes_reach_all_ranks() {
    for strategy in STRATEGIES {
        let (path, spy) = (scratch(), Spy::default());
        ranks(3, |world| {
            let options =
                spy.options(world.rank()).hint("strategy", strategy).hint("round_size", "4K");
            let (mut file, var) = series(world, &options.hint("aggregators", 3), &path, 3000)?;
            file.put_independent(var, (world.rank(), ..), &[1; 3000])?;
            file.sync()?;
            file.put_independent(var, (world.rank(), ..), &[2; 3000])?;
            world.barrier()?;
            let broken = || Err(io::Error::from_raw_os_error(libc::EIO));
            spy.set_rule(move |call| if call.rank == 2 { broken() } else { Ok(usize::MAX) });
            assert_fails(
                file.get_vec::<i32>(var, (world.rank(), ..)),
                Io,
                &["rank 2", "reading at"],
            );
            assert_fails(file.sync(), Io, &["rank 2", "fsync"]);
            assert_fails(file.close(), Io, &["closing", "rank 2"]);
            Ok(())
        });
    }
}

#[test]
fn short_and_interrupted_calls_change_nothing() {
    let (path, spy, mut rng) = (scratch(), Spy::default(), fastrand::Rng::with_seed(1));
    spy.set_rule(move |call| match call.operation {
        Operation::Open | Operation::SyncName | Operation::Close => Ok(0),
        _ if rng.bool() => Err(io::ErrorKind::Interrupted.into()),
        _ => Ok(rng.usize(1..50)),
    });
    ranks(2, |world| {
        let (mut file, var) = series(world, &spy.options(world.rank()), &path, 500)?;
        file.put(
            var,
            (world.rank(), ..),
            &Vec::from_iter((0..500).map(|it| it + 500 * world.rank() as i32)),
        )?;
        file.sync()?;
        file.close()?;
        assert!(
            spy.options(world.rank())
                .open(world, &path)?
                .get_vec::<i32>("v", ..)?
                .into_iter()
                .eq(0..1000)
        );
        Ok(())
    });
    assert_valid(&path);
}

#[test]
fn missing_bytes_are_an_error_unless_a_hint_says_what_they_are() {
    let path = scratch();
    ranks(1, |world| {
        let (mut file, var) = series(world, &Options::new(), &path, 4)?;
        file.put(var, .., &[1, 2, 3, 4])?;
        file.close()
    });
    let bytes = fs::read(&path).unwrap();
    fs::write(&path, &bytes[..bytes.len() - 6]).unwrap();
    for strategy in STRATEGIES {
        ranks(2, |world| {
            let options = Options::new().hint("strategy", strategy);
            let open = |missing| options.clone().hint("missing", missing).open(world, &path);
            assert_fails(
                open("error")?.get_vec::<i32>("v", ..),
                ErrorKind::Truncated,
                &["6 bytes short"],
            );
            assert_eq!(open("error")?.get_vec::<i32>("v", (0, ..2))?, [1, 2]);
            assert_eq!(open("zero")?.get_vec::<i32>("v", ..)?, [1, 2, 0, 0]);
            assert_eq!(open("fill")?.get_vec::<i64>("v", (0, 1..3))?, [2, -2_147_483_647]);
            Ok(())
        });
    }
}

#[test]
fn a_large_attribute_is_read_and_a_damaged_count_is_refused_on_all_ranks() {
    let (path, text) = (scratch(), "x".repeat(20 << 20));
    ranks(3, |world| {
        let mut schema = pinc_core::create(world, &path)?;
        schema.put_attribute(pinc_core::Global, "text", &text)?;
        schema.add_variable::<i32>("v", &[])?;
        schema.finish()?.close()?;
        assert!(
            pinc_core::open(world, &path)?.attribute(pinc_core::Global, "text")?.text()? == text
        );
        Ok(())
    });
    let mut bytes = std::fs::read(&path).unwrap();
    assert_eq!(bytes[52..60], (20_u64 << 20).to_be_bytes());
    bytes[57] -= 1;
    std::fs::write(&path, bytes).unwrap();
    ranks(3, |world| {
        assert_fails(pinc_core::open(world, &path), Damaged, &["the header is damaged"]);
        Ok(())
    });
}

#[test]
fn ranks_in_different_calls_or_files_are_named() {
    let (first, second) = (scratch(), scratch());
    ranks(3, |world| {
        let (mut file, var) = series(world, &Options::new(), &first, 1)?;
        let result = if world.rank() == 1 { file.sync() } else { file.put(var, (0, 0), &1) };
        assert_fails(result, ErrorKind::Mismatch, &["`sync`", "`write`", "rank 1"]);
        assert_fails(file.close(), ErrorKind::Mismatch, &["`sync`", "`write`"]);
        Ok(())
    });
    ranks(2, |world| {
        let mut files = [
            series(world, &Options::new(), &first, 1)?,
            series(world, &Options::new(), &second, 1)?,
        ];
        let paths = [&first, &second].map(|path| path.to_str().unwrap());
        assert_fails(files[world.rank()].0.sync(), ErrorKind::Mismatch, &paths);
        Ok(())
    });
}

#[test]
fn a_rank_that_drops_its_file_releases_the_others() {
    let path = scratch();
    ranks(4, |world| {
        let (mut file, var) = series(world, &Options::new(), &path, 1)?;
        file.put(var, (0, 0), &1)?;
        if world.rank() == 2 {
            drop(file);
        } else {
            assert_fails(
                file.put(var, (1, 0), &2),
                ErrorKind::RankLost,
                &["rank 2 dropped", "out.nc"],
            );
        }
        assert_eq!(pinc_core::open(world, &path)?.get_vec::<i32>("v", ..)?, [1]);
        Ok(())
    });
}

#[test]
fn an_infinity_fits_a_float_only_by_hint() {
    let (path, world) = (scratch(), pinc_core::World::single().unwrap());
    let doubles = [f64::INFINITY, 1.5, f64::NEG_INFINITY].repeat(20);
    for keeps in [false, true] {
        let options = Options::new().hint("infinity", if keeps { "keep" } else { "error" });
        let mut schema = options.create(&world, &path).unwrap();
        let x = schema.add_dimension("x", doubles.len()).unwrap();
        let narrow = schema.add_variable::<f32>("narrow", &[x]).unwrap();
        let wide = schema.add_variable::<f64>("wide", &[x]).unwrap();
        let mut file = schema.finish().unwrap();
        file.put(wide, .., &doubles).unwrap();
        assert_eq!(file.put(narrow, .., &doubles).is_ok(), keeps);
        assert_eq!(file.get_vec::<f64>(narrow, ..).unwrap() == doubles, keeps);
        let floats = file.get_vec::<f32>(wide, ..3).ok();
        assert_eq!(floats, keeps.then(|| vec![f32::INFINITY, 1.5, f32::NEG_INFINITY]));
        assert_fails(file.put(narrow, 0, &1e300), pinc_core::ErrorKind::OutOfRange, &["[0]"]);
    }
}
