//! Groups that open one file separately, and other programs that meddle with it.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use pinc_core::ErrorKind::{Io, Stale, Truncated};
use pinc_core::{Global, Options, Result, World};
use pinc_tests::{Caches, assert_fails, built, ranks, ranks_on, scratch, series};

const WIDTH: usize = 3000;

fn all_values(path: &Path) -> Vec<i32> {
    netcdf::open(path).unwrap().variable("v").unwrap().get_values(..).unwrap()
}

/// Each of 4 ranks opens a file of no records by itself, on a disk and on hosts with caches.
fn separately(
    fill: bool,
    body: impl Fn(&World, &mut pinc_core::File) -> Result<()> + Sync,
) -> [Vec<i32>; 2] {
    [None, Some(Caches::exact())].map(|nfs| {
        let path = scratch();
        ranks(1, |world| series(world, &Options::new(), &path, WIDTH)?.0.close());
        ranks_on(&[0, 1, 2, 3], |world| {
            let options = nfs.as_ref().map_or(Options::new(), |it| it.options(world.rank() as u64));
            // The first is at work before the others come.
            std::thread::sleep(Duration::from_millis(world.rank().min(1) as u64 * 3));
            let mut file = options.fill(fill).append(&world.split(world.rank(), 0)?, &path)?;
            body(world, &mut file)?;
            file.close()
        });
        all_values(&path)
    })
}

#[test]
fn writers_of_different_records_keep_them_all() {
    for (fill, is_independent) in [(false, false), (true, false), (true, true)] {
        let found = separately(fill, |world, file| {
            (world.rank()..40).step_by(4).try_for_each(|record| match is_independent {
                true => file.put_independent("v", (record, ..), &[record as i32; WIDTH]),
                false => file.put("v", (record, ..), &[record as i32; WIDTH]),
            })
        });
        let expected = Vec::from_iter((0..40).flat_map(|record| [record; WIDTH]));
        assert!(found.iter().all(|found| *found == expected), "fill: {fill}");
    }
}

/// Another writer comes and goes between the open, a definition and the first write.
#[test]
fn a_fill_spares_the_records_of_a_writer_that_was_never_seen() {
    let (path, world) = (scratch(), World::single().unwrap());
    let add =
        |file: &mut pinc_core::File, record: usize| file.put("v", (record, 0), &(record as i32));
    let open = || Options::new().fill(true).append(&world, &path);
    series(&world, &Options::new(), &path, 1).unwrap().0.close().unwrap();
    let run = || {
        let (first, mut second) = (open()?, open()?);
        add(&mut second, 0).and(second.close())?;
        let mut first = first.redefine()?.finish()?;
        add(&mut first, 1)?;

        // This one leaves after the next has come, whose fill must spare its last record too.
        let mut schema = first.redefine()?;
        schema.add_variable::<i32>("w", &[schema.dimension("time")?.id()])?;
        let mut first = schema.finish()?;
        add(&mut first, 2)?;
        let mut third = open()?;
        drop(first);
        add(&mut third, 3).and(third.close())
    };
    run().unwrap();
    assert_eq!(all_values(&path), [0, 1, 2, 3]);
}

/// Rank 0 has looked at the file, and waits for rank 1, which is that other writer.
#[test]
fn a_writer_that_comes_and_goes_during_a_wait_keeps_its_values_and_its_count() {
    for nfs in [None, Some(Caches::exact())] {
        let path = scratch();
        ranks_on(&[0, 1], |world| {
            let options = |host| nfs.as_ref().map_or(Options::new(), |it| it.options(host as u64));
            let (own, alone) = (world.rank(), world.split(world.rank(), 0)?);
            let (mut file, var) = series(world, &options(own).fill(nfs.is_some()), &path, 3)?;
            if own == 1 {
                std::thread::sleep(Duration::from_millis(20));
                let mut other = options(2).append(&alone, &path)?;
                other.put("v", (0..4, 2), &[9; 4]).and(other.close())?;
            }
            file.put(var, (0..2, own), &[1; 2])?;
            assert_eq!(netcdf::open(&path).unwrap().dimension_len("time"), Some(4));
            file.close()
        });
        assert_eq!(all_values(&path)[..6], [1, 1, 9, 1, 1, 9]);
    }
}

#[test]
fn a_file_without_a_name_can_be_written() {
    let (path, world) = (scratch(), World::single().unwrap());
    let nameless = fs::File::create(&path).unwrap();
    fs::remove_file(&path).unwrap();
    let link = format!("/proc/self/fd/{}", std::os::fd::AsRawFd::as_raw_fd(&nameless));
    let (mut file, var) = series(&world, &Options::new(), link.as_ref(), 1).unwrap();
    file.put(var, (0, 0), &5).and_then(|()| file.close()).unwrap();
    assert_eq!(pinc_core::open(&world, link).unwrap().get_vec::<i32>("v", ..).unwrap(), [5]);
}

#[test]
fn writers_of_interleaved_values_keep_them_all() {
    for fill in [false, true] {
        let found = separately(fill, |world, file| {
            let own = || (world.rank()..WIDTH).step_by(4);
            (0..8).try_for_each(|record| file.put("v", (record, own()), &[1; WIDTH / 4]))
        });
        assert!(found.iter().all(|found| *found == [1; 8 * WIDTH]), "fill: {fill}");
    }
}

#[test]
fn no_data_moves_and_no_file_is_created_under_a_writer() {
    let (path, other, world) = (scratch(), scratch(), World::single().unwrap());
    series(&world, &Options::new(), &other, 1).unwrap().0.close().unwrap();
    let (mut first, var) = series(&world, &Options::new(), &path, 1).unwrap();
    first.put(var, (0, 0), &1).unwrap();

    let mut second = pinc_core::append(&world, &path).unwrap();
    second.put_attribute(Global, "note", "fits").unwrap();
    assert_fails(second.put_attribute(Global, "note", "n".repeat(9000)), Io, &["open for writing"]);
    second.close().unwrap();
    assert_fails(first.put_attribute(Global, "mine", 1), Stale, &["changed the header"]);

    let created =
        Command::new(built("rank")).arg(format!("write={}", path.display())).output().unwrap();
    assert!(String::from_utf8_lossy(&created.stderr).contains("open for writing"), "{created:?}");
    first.put(var, (1, 0), &2).and_then(|()| first.close()).unwrap();
    assert_eq!(all_values(&path), [1, 2]);
}

#[test]
fn a_forgotten_handle_leaves_a_newer_file_alone_and_a_reader_keeps_the_old() {
    let (path, world) = (scratch(), World::single().unwrap());
    let (mut forgotten, var) = series(&world, &Options::new(), &path, 1).unwrap();
    forgotten.put(var, (0, 0), &1).unwrap();
    let mut reader = pinc_core::open(&world, &path).unwrap();
    let (mut newer, _) = series(&world, &Options::new(), &path, 1).unwrap();
    newer.put("v", .., &[2, 3]).and_then(|()| newer.close()).unwrap();

    assert_eq!(reader.get_vec::<i32>("v", ..).unwrap(), [1]);
    assert_fails(reader.sync(), Stale, &["replaced"]);
    forgotten.put(var, (0, 0), &4).unwrap();
    assert_fails(forgotten.close(), Stale, &["replaced"]);
    assert_eq!(all_values(&path), [2, 3]);
}

#[test]
fn a_file_that_is_cut_under_its_writers_is_an_error_on_all_ranks() {
    let path = scratch();
    ranks(2, |world| {
        let (mut file, var) = series(world, &Options::new(), &path, 2)?;
        file.put(var, (0..3, world.rank()), &[1; 3])?;
        world.barrier()?;
        fs::File::options().write(true).open(&path)?.set_len(4100)?;
        world.barrier()?;
        assert_fails(file.put(var, (3, world.rank()), &1), Truncated, &["cut the file"]);
        assert_fails(file.close(), Truncated, &["cut the file"]);
        Ok(())
    });
}

#[test]
fn a_lock_of_the_program_on_the_whole_file_is_not_waited_for() {
    let (path, world) = (scratch(), World::single().unwrap());
    series(&world, &Options::new(), &path, 2).unwrap().0.close().unwrap();
    let own = fs::File::options().write(true).open(&path).unwrap();
    // SAFETY: `lockf` takes no pointers.
    assert_eq!(unsafe { libc::lockf(std::os::fd::AsRawFd::as_raw_fd(&own), libc::F_LOCK, 0) }, 0);
    let mut file = Options::new().fill(true).append(&world, &path).unwrap();
    file.put("v", (0, 1), &1).and_then(|()| file.close()).unwrap();
    assert_eq!(all_values(&path)[1], 1);
}
