//! Atomic create, and a reader that follows a growing file.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;
use std::process::Command;

use pinc_core::ErrorKind::{Io, RankLost};
use pinc_core::{File, Options, Result, World};
use pinc_tests::Operation::{Sync, SyncName, Write};
use pinc_tests::{Caches, Program, Spy, assert_fails, bare_job, on_each_wire, ranks, ranks_on};
use pinc_tests::{scratch, series, succeed, valgrind};

use crate::neighbours;

/// An atomic file with one record of `value`, still open.
fn draft(world: &World, options: Options, path: &Path, value: i32) -> Result<File> {
    let (mut file, var) = series(world, &options.atomic(true), path, world.size())?;
    file.put(var, (0, world.rank()), &value).map(|()| file)
}

fn first_value(path: &Path) -> i32 {
    netcdf::open(path).unwrap().variable("v").unwrap().get_value((0, 0)).unwrap()
}

#[test]
fn the_file_takes_its_place_at_close_with_the_old_ones_mode_and_behind_its_link() {
    let (link, target) = (scratch(), scratch());
    symlink(&target, &link).unwrap();
    ranks(2, |world| draft(world, Options::new(), &link, 1)?.close());
    fs::set_permissions(&target, Permissions::from_mode(0o640)).unwrap();
    ranks(3, |world| {
        let mut schema = draft(world, Options::new(), &link, 2)?.redefine()?;
        schema.add_variable::<f64>("moves_the_records", &[])?;
        let mut file = schema.finish()?;
        file.sync()?;
        assert_eq!((first_value(&link), neighbours(&target).len()), (1, 3));
        file.close()?;
        assert_eq!(first_value(&link), 2);
        Ok(())
    });
    assert!(link.is_symlink() && neighbours(&target) == ["out.nc"]);
    assert_eq!(target.metadata().unwrap().permissions().mode() & 0o777, 0o640);
}

#[test]
fn a_file_that_is_dropped_aborted_or_has_had_a_failure_is_given_up() {
    let (path, spy) = (scratch(), Spy::default());
    ranks(2, |world| {
        draft(world, Options::new(), &path, 1)?.close()?;
        draft(world, Options::new(), &path, 2)?.redefine()?.abort()?;

        let file = draft(world, Options::new(), &path, 3)?;
        match world.rank() {
            0 => drop(file),
            _ => assert_fails(file.close(), RankLost, &["rank 0 dropped"]),
        }

        let mut file = draft(world, spy.options(world.rank()), &path, 4)?;
        if world.rank() == 1 {
            spy.set_rule(|call| match (call.rank, call.operation) {
                (1, Write) => Err(io::Error::from_raw_os_error(libc::EDQUOT)),
                _ => Ok(usize::MAX),
            });
            assert_fails(file.put_independent("v", (0, 1), &5), Io, &["quota"]);
        }
        assert_fails(file.close(), Io, &["given up", "quota"]);
        Ok(())
    });
    assert!(first_value(&path) == 1 && neighbours(&path) == ["out.nc"]);
}

#[test]
fn the_draft_of_a_killed_job_goes_with_the_next() {
    let (folder, world) = (scratch(), World::single().unwrap());
    for name in ["a.nc".into(), "n".repeat(255)] {
        let (path, other) =
            (folder.with_file_name(&name), folder.with_file_name(".a.nc.pinc-mine"));
        fs::write(&other, "").unwrap();
        let earlier = draft(&world, Options::new(), &path, 1).unwrap();
        draft(&world, Options::new(), &path, 2).unwrap().close().unwrap();
        assert_eq!(neighbours(&path), [".a.nc.pinc-mine", &name]);
        assert_fails(earlier.close(), Io, &["another job"]);
        assert_eq!(first_value(&path), 2);
        fs::remove_file(path).unwrap();
    }
}

#[test]
fn what_create_refuses_is_refused_at_once_and_create_new_replaces_nothing() {
    let (path, world, atomic) = (scratch(), World::single().unwrap(), Options::new().atomic(true));
    assert_fails(atomic.create(&world, path.parent().unwrap()), Io, &["directory"]);
    assert_fails(atomic.create(&world, path.join("")), Io, &["directory"]);
    assert_fails(atomic.create(&world, path.join("x.nc")), Io, &["No such file"]);
    assert_fails(atomic.create(&world, "/dev/null"), Io, &["not a regular file"]);

    let file = atomic.create_new(&world, &path).unwrap().finish().unwrap();
    fs::write(&path, "someone's").unwrap();
    assert_fails(atomic.create_new(&world, &path), Io, &["exists"]);
    assert_fails(file.close(), Io, &["is whole, but keeps the name", ".out.nc.pinc-", "exists"]);
    assert!(fs::read(&path).unwrap() == b"someone's" && neighbours(&path).len() == 2);
}

#[test]
fn a_hint_spares_the_syncs() {
    let (path, spy) = (scratch(), Spy::default());
    ranks(1, |world| draft(world, spy.options(0).hint("sync_on_close", false), &path, 1)?.close());
    assert!(spy.take().iter().all(|call| !matches!(call.operation, Sync | SyncName)));
    assert_eq!(first_value(&path), 1);
}

#[test]
fn c_has_checkpoints_and_frees_all_after_a_death() {
    let program = Program::build("tests/c/faults.c", "");
    for backend in ["tcp", "shm", "ucx"] {
        let path = scratch();
        succeed(program.on(3, "").arg(&*path).env("PINC_BACKEND", backend));
        let ended = bare_job(3, |rank| {
            let mut command = match (rank, backend) {
                (0, "tcp") => valgrind(program.path()),
                _ => Command::new(program.path()),
            };
            command.arg(&*path).arg("die").env("PINC_BACKEND", backend);
            command
        });
        assert!(ended[0].status.success() && ended[2].status.success(), "{ended:?}");
        assert!(first_value(&path) == 1 && neighbours(&path) == ["out.nc"]);
    }
}

const RECORDS: usize = 60;
const WIDTH: usize = 5000;

/// The first two ranks write each record in several calls, as fast as they can, and the third
/// reads each as soon as it is counted.
fn follow(world: &World, options: Options, path: &Path) -> Result<()> {
    let part = world.split(world.rank() / 2, 0)?;
    if world.rank() < 2 {
        let (mut file, var) = series(&part, &options.hint("publish", "sync"), path, WIDTH)?;
        world.barrier()?;
        for record in 0..RECORDS {
            for start in (0..WIDTH).step_by(1000).rev().map(|start| start + 500 * part.rank()) {
                file.put(var, (record, start..start + 500), &[record as i32 + 1; 500])?;
                // Not for safety: it gives the reader its chance in the middle of a record.
                if record % 10 == 9 && (2000..3000).contains(&start) {
                    (0..2).try_for_each(|_| world.barrier())?;
                }
            }
            file.sync()?;
        }
        return file.close();
    }
    world.barrier()?;
    let (mut file, mut seen) = (options.open(&part, path)?, 0);
    while seen < RECORDS {
        let is_held = seen % 10 == 9;
        is_held.then(|| world.barrier()).transpose()?;
        file.sync()?;
        if is_held {
            assert_eq!(file.record_count(), seen, "half a record is counted");
            world.barrier()?;
            while file.record_count() == seen {
                file.sync()?;
            }
        }
        for record in seen..file.record_count() {
            assert!(file.get_vec::<i32>("v", (record, ..))? == [record as i32 + 1; WIDTH]);
        }
        seen = file.record_count();
    }
    file.close()
}

#[test]
fn a_reader_in_another_process_sees_only_whole_records() {
    on_each_wire(3, |world, path| follow(&world, Options::new(), path));
}

#[test]
fn so_does_one_on_another_host() {
    let (path, nfs) = (scratch(), Caches::default());
    ranks_on(&[0, 1, 2], |world| follow(world, nfs.options(world.rank() as u64), &path));
}
