//! Hosts that may not have the same file at one path, or the same view of it.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;
use std::{fs, io};

use pinc_core::ErrorKind::{InvalidArgument, Io, Mismatch};
use pinc_core::internal::conformance;
use pinc_core::{Options, Result, World};
use pinc_tests::{
    Caches, Detour, Operation, Servers, Spy, assert_fails, ranks, ranks_on, scratch, series,
};

use crate::neighbours;

fn write(path: &Path, value: i32) {
    ranks(1, |world| {
        let (mut file, var) = series(world, &Options::new().atomic(true), path, 4)?;
        file.put(var, (0, ..), &[value; 4])?;
        file.close()
    });
}

fn first_value(world: &World, options: &Options, path: &Path) -> Result<i32> {
    Ok(options.open(world, path)?.get_vec("v", (0, 0))?[0])
}

/// The checks that fail.
fn failures(hosts: &[u64], options: impl Fn(usize) -> Options + Sync) -> Vec<String> {
    let path = scratch();
    let mut all = ranks_on(hosts, |world| {
        let (mut failed, mut checks) = (Vec::new(), 0);
        conformance::run(world, &options(world.rank()), path.parent().unwrap(), |name, result| {
            failed.extend(result.err().map(|error| format!("{name}: {error}")));
            checks += 1;
        })?;
        assert_eq!(checks, 13);
        Ok(failed)
    });
    assert!(neighbours(&path).is_empty() && all.iter().all(|it| *it == all[0]));
    all.remove(0)
}

#[test]
fn a_disk_and_the_doubles_pass_the_conformance_suite() {
    let (hosts, nfs, lustre) =
        ([0, 1, 1, 2], Caches::exact().with_large_pages(2), Servers::new(Duration::ZERO));
    assert_eq!(failures(&[0; 3], |_| Options::new()), [""; 0]);
    assert_eq!(failures(&hosts, |rank| nfs.options(hosts[rank])), [""; 0]);
    assert_eq!(failures(&hosts, |rank| lustre.options(rank, hosts[rank])), [""; 0]);
}

#[test]
fn the_suite_finds_hosts_that_write_back_whole_pages() {
    let nfs = Caches::default();
    let failed = failures(&[0, 1], |rank| nfs.options(rank as u64));
    let names = Vec::from_iter(failed.iter().map(|it| it.split(':').next().unwrap()));
    assert_eq!(names, ["pages", "independent", "fill"], "{failed:#?}");
}

#[test]
fn hosts_with_disks_of_their_own_get_an_error_and_keep_their_files() {
    let (path, other) = (scratch(), scratch());
    let options = |world: &World| match world.rank() {
        0 => Options::new(),
        _ => Detour::to(other.parent().unwrap()),
    };
    let own_disks = &["rank 1", "disks of their own"];
    ranks(2, |world| {
        assert_fails(options(world).create(world, &path), Io, own_disks);
        Ok(())
    });
    assert!(neighbours(&path).is_empty());

    write(&path, 1);
    write(&other, 2);
    ranks(2, |world| {
        assert_fails(options(world).create(world, &path), Io, own_disks);
        assert_fails(options(world).append(world, &path), Mismatch, own_disks);
        assert_fails(options(world).open(world, &path), Mismatch, &["replicas=true"]);
        let replicas = options(world).hint("replicas", true);
        assert_eq!(first_value(world, &replicas, &path)?, 1 + world.rank() as i32);
        assert_fails(replicas.append(world, &path), Mismatch, own_disks);
        Ok(())
    });
    assert_eq!(neighbours(&path), ["out.nc"]);
}

#[test]
fn a_checkpoint_that_is_replaced_during_the_open_is_one_file_to_all_ranks() {
    let (path, spy, versions) = (scratch(), Spy::default(), Arc::new(AtomicUsize::new(1)));
    write(&path, 1);
    let (target, version) = (PathBuf::from(&*path), versions.clone());
    spy.set_rule(move |call| {
        if (call.operation, call.rank) == (Operation::Open, 1) && version.load(SeqCst) < 4 {
            write(&target, version.fetch_add(1, SeqCst) as i32 + 1);
        }
        Ok(usize::MAX)
    });
    assert_eq!(ranks(3, |world| first_value(world, &spy.options(world.rank()), &path)), [4; 3]);
}

#[test]
fn a_create_that_fails_on_any_rank_leaves_the_old_file() {
    for is_linked in [false, true] {
        let (path, spy) = (scratch(), Spy::default());
        write(&path, 1);
        is_linked.then(|| fs::hard_link(&path, path.with_extension("twin")).unwrap());
        let before = (fs::read(&path).unwrap(), neighbours(&path));
        spy.set_rule(|call| match (call.rank, call.operation) {
            (1, Operation::Open) => Err(io::Error::from_raw_os_error(libc::EMFILE)),
            _ => Ok(usize::MAX),
        });
        ranks(2, |world| {
            assert_fails(spy.options(world.rank()).create(world, &path), Io, &["Too many"]);
            Ok(())
        });
        assert!((fs::read(&path).unwrap(), neighbours(&path)) == before);
    }
}

/// Records that are not whole pages, from aggregators on hosts that write back whole pages.
#[test]
fn the_largest_page_of_any_rank_counts() {
    let (path, nfs) = (scratch(), Caches::default().with_large_pages(1));
    ranks_on(&[0, 1, 2], |world| {
        let options =
            nfs.options(world.rank() as u64).hint("round_size", "4K").hint("flush", "needed");
        let (mut file, var) = series(world, &options, &path, 60_000)?;
        for record in 0..3 {
            file.put(var, (record, (world.rank()..60_000).step_by(3)), &[7; 20_000])?;
        }
        file.close()
    });
    assert!(
        ranks(1, |world| pinc_core::open(world, &path)?.get_vec::<i32>("v", ..))[0] == [7; 180_000]
    );
}

#[test]
fn hosts_flush_only_when_another_needs_it() {
    let (path, nfs) = (scratch(), Caches::exact());
    ranks_on(&[0, 0, 1, 1], |world| {
        let options = nfs.options(world.rank() as u64 / 2).hint("flush", "needed");
        let (mut file, var) = series(world, &options.hint("round_size", "64K"), &path, 4)?;
        let flushes = |most: usize| {
            world.barrier()?;
            assert!(world.rank() > 0 || nfs.take_flushes() <= most);
            world.barrier()
        };
        flushes(usize::MAX)?;
        for record in 0..200 {
            file.put(var, (record, world.rank()), &1)?;
        }
        flushes(0)?;
        assert_fails(file.get_independent(var, (0, 0), &mut 0), InvalidArgument, &["`sync`"]);
        assert_eq!(file.get_vec::<i32>(var, (199, ..))?, [1; 4]);
        file.get_independent(var, (0, 0), &mut 0)?;
        flushes(1)?;

        // Each aggregator flushes once before records are counted, and rank 0 its last count.
        file.put(var, (200..40_000, world.rank()), &[2; 39_800])?;
        flushes(4)?;
        file.close()?;
        Ok(flushes(1)?)
    });
}
