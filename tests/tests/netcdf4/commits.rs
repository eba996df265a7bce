//! What is in the file when, and how its space is used.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::{fs, io, thread};

use pinc_core::{Encoding, ErrorKind, Options, World};
use pinc_tests::{Operation, Spy, assert_fails, ranks, scratch};

use crate::{put_record, record, series, theirs};

fn records(count: usize, width: usize) -> Vec<i32> {
    (0..count).flat_map(|index| record(index, width)).collect()
}

#[test]
fn space_is_used_again_by_syncs_and_by_later_jobs() {
    for reopens in [false, true] {
        let (path, spy) = (scratch(), Spy::default());
        ranks(1, |world| {
            let encoding = Encoding::new().chunks(&[10, 50]).deflate(1);
            let mut file = series(world, spy.options(0), &path, 50, &encoding)?;
            for index in 0..1500 {
                put_record(world, &mut file, index)?;
                if reopens {
                    file.close()?;
                    file = spy.options(0).append(world, &path)?;
                } else {
                    file.sync()?;
                }
            }
            file.close()
        });
        let written: usize = spy.take().iter().map(|call| call.data.len()).sum();
        let len = path.metadata().unwrap().len();
        assert!(len < 1500 * 200 + 60_000 && written < 1500 * 12_000, "{len} {written}");
        assert!(theirs(&path, "v") == records(1500, 50));
    }
}

#[test]
fn a_reader_keeps_its_values_while_a_writer_commits() {
    let (path, is_done) = (scratch(), AtomicBool::new(false));
    let (world, encoding) = (World::single().unwrap(), Encoding::new().chunks(&[7, 40]));
    let mut file = series(&world, Spy::default().options(0), &path, 40, &encoding).unwrap();
    (0..3).try_for_each(|index| put_record(&world, &mut file, index)).and(file.sync()).unwrap();
    let early = pinc_core::open(&World::single().unwrap(), &path).unwrap();
    thread::scope(|scope| {
        scope.spawn(|| {
            let mut follower = pinc_core::open(&World::single().unwrap(), &path).unwrap();
            while !is_done.load(Relaxed) {
                follower.sync().unwrap();
                let found = follower.get_vec::<i32>("v", ..).unwrap();
                assert!(found == records(follower.record_count(), 40));
            }
        });
        let written =
            (3..400).try_for_each(|it| put_record(&world, &mut file, it).and(file.sync()));
        is_done.store(true, Relaxed);
        written.unwrap();
    });
    assert_eq!(early.get_vec::<i32>("v", ..).unwrap(), records(3, 40));
}

#[test]
fn a_full_disk_at_any_write_loses_nothing_if_the_call_is_made_again() {
    for failing in 0.. {
        let (path, spy) = (scratch(), Spy::default());
        let failures = ranks(2, |world| {
            let encoding = Encoding::new().chunks(&[2, 30]).deflate(1);
            let mut file = series(world, spy.options(world.rank()), &path, 50, &encoding)?;
            if world.rank() == 0 {
                let mut writes = 0..;
                spy.set_rule(move |call| {
                    match call.operation == Operation::Write && writes.next() == Some(failing) {
                        true => Err(io::Error::from_raw_os_error(libc::ENOSPC)),
                        false => Ok(usize::MAX),
                    }
                });
            }
            world.barrier()?;
            let mut failures = 0;
            for index in 0..5 {
                while put_record(world, &mut file, index).is_err() {
                    failures += 1;
                }
                while file.sync().is_err() {
                    failures += 1;
                    assert!(world.rank() > 0 || theirs(&path, "v") == records(index, 50));
                    world.barrier()?;
                }
            }
            file.close().map(|()| failures)
        });
        assert!(theirs(&path, "v") == records(5, 50), "write {failing}");
        if failures == [0, 0] {
            return assert!(failing > 15);
        }
        assert_eq!(failures, [1, 1]);
    }
}

#[test]
fn a_record_that_a_failed_write_has_left_open_is_not_counted() {
    let (path, spy) = (scratch(), Spy::default());
    ranks(1, |world| {
        let mut file = series(world, spy.options(0), &path, 5000, &Encoding::new())?;
        put_record(world, &mut file, 0)?;
        spy.set_rule(|call| {
            if call.data.is_empty() {
                Ok(usize::MAX)
            } else {
                Err(io::ErrorKind::StorageFull.into())
            }
        });
        assert_fails(put_record(world, &mut file, 1), ErrorKind::Io, &["`v`"]);
        spy.set_rule(|_| Ok(usize::MAX));
        put_record(world, &mut file, 2)?;
        assert_fails(file.close(), ErrorKind::Io, &["only 1 of 3 records"]);
        Ok(())
    });
    assert_eq!(theirs(&path, "v"), record(0, 5000));
}

#[test]
fn a_job_that_never_syncs_still_commits_now_and_then() {
    let (path, width) = (scratch(), 1 << 20);
    ranks(1, |world| {
        let mut file = series(world, Options::new(), &path, width, &Encoding::new())?;
        (0..6).try_for_each(|index| put_record(world, &mut file, index))?;
        assert_eq!(pinc_core::open(world, &path)?.record_count(), 4);
        drop(file);
        assert_eq!(pinc_core::open(world, &path)?.record_count(), 6);
        Ok(())
    });
}

#[test]
fn there_is_one_writer_and_one_that_changes_nothing_writes_nothing() {
    let path = scratch();
    ranks(1, |world| {
        let file = series(world, Options::new(), &path, 5, &Encoding::new())?;
        assert_fails(pinc_core::append(world, &path), ErrorKind::Io, &["one writing job"]);
        file.close()?;
        let before = fs::read(&path)?;
        pinc_core::append(world, &path)?.close()?;
        assert!(fs::read(&path)? == before);
        Ok(())
    });
}
