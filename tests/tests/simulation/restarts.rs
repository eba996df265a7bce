use std::{fs, io};

use pinc_core::{Encoding, ErrorKind, Format, Options, World};
use pinc_tests::{Operation, Spy, assert_fails, libnetcdf, ranks, scratch, series};

use crate::containers;

const FILL: i32 = -2_147_483_647;

fn write_records(options: &Options, path: &std::path::Path, records: i32) {
    ranks(1, |world| {
        let (mut file, var) = series(world, options, path, 1)?;
        file.put(var, .., &Vec::from_iter(0..records))?;
        file.close()
    });
}

fn stored(path: &std::path::Path) -> Vec<i32> {
    ranks(1, |world| pinc_core::open(world, path)?.get_vec("v", ..)).remove(0)
}

#[test]
fn dropped_records_never_show_again() {
    for (options, size, kept) in
        containers().iter().flat_map(|it| [(it, 1, 0), (it, 3, 5), (it, 2, 8), (it, 3, 300)])
    {
        let (path, options) = (scratch(), options.clone().fill(true));
        ranks(size, |world| {
            let mut schema = options.create(world, &path)?;
            schema.add_unlimited_dimension("time")?;
            schema.add_dimension("x", 3)?;
            let var = schema.add_variable::<i32>("v", &["time", "x"])?;
            schema.add_variable::<i32>("step", &["time"])?;
            if schema.format().is_netcdf4() {
                schema.set_encoding(var, Encoding::new().chunks(&[4, 2]).deflate(1))?;
            }
            let mut file = schema.finish()?;
            file.put(var, .., &vec![7; 3 * 400])?;
            file.close()?;

            let mut file = options.append(world, &path)?;
            file.put("step", 0..402, &vec![9; 402])?;
            file.put_independent("step", 402 + world.rank(), &9)?;
            file.truncate_records(kept)?;
            assert_eq!(file.record_count(), kept);
            assert_eq!(pinc_core::open(world, &path)?.record_count(), kept);
            file.put("step", kept + 9, &1)?;
            assert_eq!(file.get_vec::<i32>("v", (kept.., ..))?, [FILL; 30]);
            file.close()
        });
        let file = libnetcdf(&path).unwrap();
        let values = |name| file.variable(name).unwrap().get_values::<i32, _>(..).unwrap();
        assert_eq!(values("v"), [vec![7; 3 * kept], vec![FILL; 30]].concat());
        assert_eq!(values("step"), [vec![9; kept], vec![FILL; 9], vec![1]].concat());
        assert!(pinc_core::internal::tools::examine(&path).unwrap().damage.is_empty());
    }
}

#[test]
fn a_truncated_file_has_the_bytes_of_one_that_was_never_longer() {
    let (long, short) = (scratch(), scratch());
    write_records(&Options::new(), &long, 9);
    write_records(&Options::new(), &short, 4);
    ranks(2, |world| pinc_core::append(world, &long)?.truncate_records(4));
    assert_eq!(fs::read(&long).unwrap(), fs::read(&short).unwrap());
}

#[test]
fn any_unlimited_dimension_of_netcdf_4_can_be_truncated() {
    let path = scratch();
    ranks(2, |world| {
        let mut schema = Options::new().format(Format::Netcdf4).fill(true).create(world, &path)?;
        schema.add_unlimited_dimension("time")?;
        schema.add_unlimited_dimension("obs")?;
        schema.add_variable::<i32>("v", &["time", "obs"])?;
        schema.add_variable_with_type("name", pinc_core::DataType::String, &["obs"])?;
        let mut file = schema.finish()?;
        file.put("v", (0..2, 0..3), &[1, 2, 3, 4, 5, 6])?;
        file.put("name", 0..3, &["a", "b", "c"])?;
        file.truncate_dimension("obs", 1)?;
        file.put("v", (0, 2), &9)?;
        assert_eq!(file.get_vec::<i32>("v", ..)?, [1, FILL, 9, 4, FILL, FILL]);
        assert_eq!(file.get_strings("name", ..)?, ["a", "", ""]);
        file.close()
    });
}

#[test]
fn a_truncation_that_is_refused_drops_nothing() {
    for options in containers() {
        let path = scratch();
        write_records(&options, &path, 5);
        ranks(2, |world| {
            let mut file = pinc_core::append(world, &path)?;
            assert_fails(file.truncate_records(6), ErrorKind::OutOfBounds, &["only 5 records"]);
            assert_fails(file.truncate_records(world.rank()), ErrorKind::Mismatch, &["different"]);
            let dim = ["time", "x"][world.rank()];
            assert_fails(file.truncate_dimension(dim, 1), ErrorKind::Unlimited, &["`x`"]);
            if !file.format().is_netcdf4() {
                let other = pinc_core::append(world, &path)?;
                assert_fails(file.truncate_records(1), ErrorKind::Io, &["another job"]);
                assert_eq!(file.record_count(), 5);
                other.close()?;
            }
            file.close()?;
            let mut reader = pinc_core::open(world, &path)?;
            assert_fails(reader.truncate_records(1), ErrorKind::ReadOnly, &[]);
            reader.close()
        });
        assert_eq!(stored(&path), [0, 1, 2, 3, 4]);
    }
}

#[test]
fn a_reader_hears_that_its_records_are_gone() {
    for options in containers() {
        let (path, world) = (scratch(), World::single().unwrap());
        write_records(&options, &path, 5);
        let mut reader = pinc_core::open(&world, &path).unwrap();
        ranks(1, |world| pinc_core::append(world, &path)?.truncate_records(2));
        let kind = reader.get_vec::<i32>("v", (4, ..)).unwrap_err().kind();
        assert!([ErrorKind::Stale, ErrorKind::Truncated].contains(&kind));
        assert_fails(reader.sync(), ErrorKind::Stale, &[]);
    }
}

/// From each call on in turn, nothing more reaches the file, as when the job is killed there.
#[test]
fn an_interrupted_truncation_leaves_the_old_records_or_the_new() {
    for format in [Format::Cdf2, Format::Netcdf4] {
        let mut outcomes = Vec::new();
        for allowed in 0.. {
            let (path, spy, mut changes) = (scratch(), Spy::default(), 0);
            write_records(&Options::new().format(format), &path, 7);
            let mut file = spy.options(0).append(&World::single().unwrap(), &path).unwrap();
            spy.set_rule(move |call| {
                let changes_file =
                    matches!(call.operation, Operation::Write | Operation::SetLength);
                changes += usize::from(changes_file);
                if changes_file && changes > allowed {
                    Err(io::Error::other("killed"))
                } else {
                    Ok(usize::MAX)
                }
            });
            let is_done = file.truncate_records(3).is_ok();
            drop(file);
            outcomes.push(stored(&path));
            ranks(1, |world| pinc_core::append(world, &path)?.truncate_records(3));
            assert_eq!(stored(&path), [0, 1, 2]);
            assert!(pinc_core::internal::tools::examine(&path).unwrap().damage.is_empty());
            if is_done {
                break;
            }
        }
        outcomes.dedup();
        assert_eq!(outcomes, [Vec::from_iter(0..7), Vec::from_iter(0..3)], "{format}");
    }
}

#[test]
fn a_checkpoint_keeps_the_one_before_it() {
    for options in containers() {
        let (path, options) = (scratch(), options.keep_previous(true));
        let previous = path.with_extension("nc.previous");
        write_records(&options, &path, 1);
        assert!(!previous.exists());
        write_records(&options, &path, 2);
        write_records(&options, &path, 3);
        ranks(2, |world| series(world, &options, &path, 1).map(drop).or(Ok(())));
        assert_eq!([stored(&path).len(), stored(&previous).len()], [3, 2]);
        assert_eq!(fs::read_dir(path.parent().unwrap()).unwrap().count(), 2);
    }
}
