//! What a change of the header keeps, and what a follower sees of it.

use std::ffi::CString;
use std::os::unix::fs::{FileExt, MetadataExt, chown};
use std::path::Path;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;
use std::{fs, io};

use pinc_core::ErrorKind::{Io, RankLost, Stale};
use pinc_core::{Global, Options, Result, World};
use pinc_tests::Operation::{self, Allocate, Read, Write};
use pinc_tests::{Spy, assert_fails, built, own_processes, ranks, scratch, series};

use crate::neighbours;

const WAYS: [&str; 2] = ["copy", "in_place"];

fn with_records(path: &Path, records: i32) {
    ranks(1, |world| {
        let (mut file, var) = series(world, &Options::new(), path, 1000)?;
        file.put(var, .., &Vec::from_iter(0..1000 * records))?;
        file.close()
    });
}

fn outgrow(world: &World, options: &Options, path: &Path) -> Result<()> {
    let mut file = options.append(world, path)?;
    file.put_attribute(Global, "history", "h".repeat(9000))?;
    file.close()
}

/// Sets the extended attribute if a value is given, and gives what it then is.
fn extended_attribute(path: &Path, name: &str, value: Option<&[u8]>) -> Option<Vec<u8>> {
    let [path, name] = [path.to_str().unwrap(), name].map(|it| CString::new(it).unwrap());
    let mut found = vec![0; 1000];
    // SAFETY: the strings end with a NUL, and the lengths are those of the buffers.
    let len = unsafe {
        value.inspect(|it| {
            _ = libc::setxattr(path.as_ptr(), name.as_ptr(), it.as_ptr().cast(), it.len(), 0)
        });
        libc::getxattr(path.as_ptr(), name.as_ptr(), found.as_mut_ptr().cast(), found.len())
    };
    Some(found[..usize::try_from(len).ok()?].into())
}

#[test]
fn a_replacement_keeps_the_owner_the_acl_and_the_extended_attributes() {
    const ACL: &str = "system.posix_acl_access";
    let entry = |(tag, rights, id): (u16, u16, u32)| {
        [&tag.to_le_bytes()[..], &rights.to_le_bytes(), &id.to_le_bytes()].concat()
    };
    let entries = [(1, 6, !0), (2, 6, 1234), (4, 0, !0), (16, 6, !0), (32, 0, !0)].map(entry);
    let acl = [vec![2, 0, 0, 0], entries.concat()].concat();
    let (path, world) = (scratch(), World::single().unwrap());
    let rights = || {
        let found = path.metadata().unwrap();
        let attributes = [ACL, "user.project"].map(|name| extended_attribute(&path, name, None));
        (found.uid(), found.gid(), found.mode(), attributes)
    };
    let replace_in_each_way = || {
        let before = rights();
        outgrow(&world, &Options::new(), &path).unwrap();
        assert_eq!(rights(), before);
        Options::new()
            .atomic(true)
            .create(&world, &path)
            .unwrap()
            .finish()
            .unwrap()
            .close()
            .unwrap();
        assert_eq!(rights(), before);
        with_records(&path, 3);
        assert_eq!(rights(), before);
    };
    with_records(&path, 3);
    // The folder's ACL is for new files, which this one is not.
    extended_attribute(path.parent().unwrap(), "system.posix_acl_default", Some(&acl)).unwrap();
    replace_in_each_way();
    extended_attribute(&path, ACL, Some(&acl)).unwrap();
    extended_attribute(&path, "user.project", Some(b"x")).unwrap();
    let _only_root_can = chown(&path, Some(1234), Some(5678));
    replace_in_each_way();
}

#[test]
fn holes_are_not_read_and_uncounted_records_move_too() {
    for how in WAYS {
        let (path, spy) = (scratch(), Spy::default());
        with_records(&path, 2);
        ranks(2, |world| {
            let mut file = pinc_core::append(world, &path)?;
            file.put("v", (1_000_000, ..), &[7; 1000])?;
            file.close()?;
            let count = |records: u64| {
                fs::File::options().write(true).open(&path)?.write_all_at(&records.to_be_bytes(), 4)
            };
            count(1)?;
            world.barrier()?;
            outgrow(world, &spy.options(world.rank()).hint("move_data", how), &path)?;
            count(1_000_001)?;
            world.barrier()?;
            let file = pinc_core::open(world, &path)?;
            assert_eq!(file.get_vec::<i32>("v", (0..3, 999))?, [999, 1999, 0]);
            assert_eq!(file.get_vec::<i32>("v", (999_999.., 0))?, [0, 7]);
            Ok(())
        });
        let reads = spy.take().into_iter().filter(|call| call.operation == Read);
        assert!(
            reads.map(|call| call.bytes.end - call.bytes.start).sum::<u64>() < 1 << 20,
            "{how}"
        );
        assert!(path.metadata().unwrap().blocks() < 200, "{how}");
    }
}

#[test]
fn a_change_without_room_leaves_the_file_and_its_blocks_as_they_were() {
    for how in WAYS {
        let (path, spy) = (scratch(), Spy::default());
        with_records(&path, 100);
        let state =
            || (fs::read(&path).unwrap(), path.metadata().unwrap().blocks(), neighbours(&path));
        let before = state();
        spy.set_rule(|call| match call.operation {
            Allocate | Write if call.bytes.contains(&500_000) => {
                Err(io::Error::from_raw_os_error(libc::EDQUOT))
            }
            _ => Ok(usize::MAX),
        });
        ranks(2, |world| {
            let options = spy.options(world.rank()).hint("move_data", how).fill(true);
            let mut schema = options.append(world, &path)?.redefine()?;
            let dims = Vec::from_iter(schema.dimensions().map(|it| it.id()));
            schema.add_variable::<f64>("w", &dims)?;
            assert_fails(schema.finish(), Io, &["quota"]);
            Ok(())
        });
        let after = state();
        // ext4 may keep a block that lists the extents.
        assert!(after.0 == before.0 && after.1 <= before.1 + 8 && after.2 == before.2, "{how}");
    }
}

#[test]
fn the_copy_of_a_killed_job_goes_when_the_file_is_next_written() {
    let (ended, path) = own_processes(1, |world, path| {
        let spy = Spy::default();
        with_records(path, 3);
        spy.set_rule(|call| {
            // SAFETY: `raise` takes no pointers.
            (call.operation == Write).then(|| unsafe { libc::raise(libc::SIGKILL) });
            Ok(usize::MAX)
        });
        outgrow(&world, &spy.options(0), path)
    });
    assert!(!ended[0].status.success() && neighbours(&path).len() == 3);
    ranks(1, |world| pinc_core::append(world, &path)?.close());
    assert_eq!(neighbours(&path), ["out.nc"]);
}

#[test]
fn pinc_check_reports_an_interrupted_move_and_finishes_it() {
    let (path, spy) = (scratch(), Spy::default());
    with_records(&path, 300);
    let mut syncs = 0..;
    spy.set_rule(move |call| match call.operation {
        Operation::Sync if syncs.next() >= Some(9) => Err(io::Error::from_raw_os_error(libc::EIO)),
        _ => Ok(usize::MAX),
    });
    let options = spy.options(0).hint("move_data", "in_place").hint("round_size", "4K");
    let world = World::single().unwrap();
    let mut follower = pinc_core::open(&world, &path).unwrap();
    assert_fails(outgrow(&world, &options, &path), Io, &["half done"]);
    assert_fails(follower.get_vec::<i32>("v", (0, ..)), Stale, &["being moved"]);
    assert_fails(follower.sync(), Stale, &["being moved"]);

    let check = |arguments: &[&str]| {
        let output = Command::new(built("pinc")).args(arguments).arg(&*path).output().unwrap();
        (output.status.code().unwrap(), String::from_utf8(output.stdout).unwrap())
    };
    let (status, report) = check(&["check"]);
    assert!(status == 1 && report.contains("--repair would finish"), "{report}");
    assert_eq!((check(&["info"]).0, check(&["check", "--repair"]).0), (2, 0));
    let values = netcdf::open(&path).unwrap().variable("v").unwrap().get_values::<i32, _>(..);
    assert!(values.unwrap().into_iter().eq(0..300_000));
    assert_fails(follower.get_vec::<i32>("v", ..), Stale, &["open it again"]);
    assert_fails(follower.get_independent("v", (0, 0), &mut 0), Stale, &["open it again"]);
}

/// Rank 0 has a thousand rounds to do alone, and kills rank 1 in its tenth.
fn lose_a_rank_during(work: fn(&World, &Options, &Path) -> Result<()>) {
    let (ended, _) = own_processes(2, |world, path| {
        (world.rank() == 0).then(|| with_records(path, 1000));
        let (spy, victim) = (Spy::default(), world.allgather(&[std::process::id()])?[1]);
        let mut writes = 0;
        spy.set_rule(move |call| {
            writes += usize::from(call.operation == Write);
            // SAFETY: `kill` takes no pointers.
            (writes == 10).then(|| unsafe { libc::kill(victim as i32, libc::SIGKILL) });
            std::thread::sleep(Duration::from_millis(if writes > 10 { 5 } else { 0 }));
            assert!(writes < 500, "the work goes on");
            Ok(usize::MAX)
        });
        let options = spy.options(world.rank()).hint("aggregators", 1).hint("round_size", "4K");
        assert_fails(work(&world, &options, path), RankLost, &["rank 1"]);
        Ok(())
    });
    assert!(ended[0].status.success(), "{ended:?}");
}

#[test]
fn a_death_during_a_long_copy_is_heard() {
    lose_a_rank_during(outgrow);
}

#[test]
fn a_death_during_a_long_fill_is_heard() {
    lose_a_rank_during(|world, options, path| {
        options.clone().fill(true).append(world, path)?.put("v", (2000, 0), &1)
    });
}

#[test]
fn a_follower_takes_in_each_header_whole_and_on_all_ranks_alike() {
    let (path, is_done) = (scratch(), AtomicBool::new(false));
    ranks(3, |world| {
        let part = world.split(world.rank().min(1), 0)?;
        if world.rank() == 0 {
            let mut schema = series(&part, &Options::new(), &path, 1)?.0.redefine()?;
            schema.put_attribute(Global, "state", "0")?;
            schema.put_attribute(Global, "pages", "0123456789".repeat(3000))?;
            let mut file = schema.finish()?;
            world.barrier()?;
            for step in (0..).take_while(|_| !is_done.load(SeqCst)) {
                file.put("v", (step, 0), &(step as i32))?;
                file.put_attribute(Global, "state", format!("{step}{}", " ".repeat(step % 3 * 4)))?;
                std::thread::sleep(Duration::from_micros(200));
            }
            return file.close();
        }
        world.barrier()?;
        let (mut file, mut states) =
            (pinc_core::open(&part, &path)?, std::collections::BTreeSet::new());
        while states.len() < 200 {
            file.sync().inspect_err(|_| is_done.store(true, SeqCst))?;
            let state: u64 = file.attribute(Global, "state")?.text()?.trim().parse().unwrap();
            let seen = part.allgather(&[state, file.record_count() as u64])?;
            assert!(
                seen[..2] == seen[2..]
                    && file.attribute(Global, "pages")?.text()? == "0123456789".repeat(3000)
            );
            states.insert(state);
        }
        is_done.store(true, SeqCst);
        file.close()
    });
}
