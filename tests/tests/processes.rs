//! Jobs of real processes over TCP.

use std::os::unix::process::ExitStatusExt;
use std::process::Command;
use std::time::Duration;
use std::{fs, thread};

use pinc_core::{Options, Reduce};
use pinc_tests::{built, own_processes, processes, ranks, scratch, series};

fn raise(signal: libc::c_int) {
    // SAFETY: `raise` takes no pointers.
    unsafe { libc::raise(signal) };
}

#[test]
fn sub_groups_write_files_of_their_own() {
    let (job, path) = processes(5, |world, path| {
        let part = world.split(world.rank() % 2, 0)?;
        let path = path.with_extension((world.rank() % 2).to_string());
        let (mut file, var) = series(&part, &Options::new(), &path, part.size())?;
        file.put(var, (0..50_000, part.rank()), &vec![world.rank() as u8; 50_000])?;
        file.close()
    });
    assert!(job.status.success(), "{}", job.errors);
    for (group, row) in [("0", &[0, 2, 4][..]), ("1", &[1, 3])] {
        let file = netcdf::open(path.with_extension(group)).unwrap();
        assert!(
            file.variable("v").unwrap().get_values::<i32, _>(..).unwrap() == row.repeat(50_000)
        );
    }
}

fn a_killed_rank_is_named(victim: usize) {
    let (ended, path) = own_processes(6, |world, path| {
        let (mut file, var) = series(&world, &Options::new(), path, 6)?;
        for step in 0..3 {
            if (step, world.rank()) == (2, victim) {
                raise(libc::SIGKILL);
            }
            file.put(var, (step, world.rank()), &1)?;
        }
        file.close()
    });
    for (rank, process) in ended.iter().enumerate() {
        let named = process.errors.contains(&format!("rank {victim} "))
            && process.errors.contains("RankLost");
        assert!(
            if rank == victim { process.status.signal() == Some(9) } else { named },
            "{process:?}"
        );
    }
    let values = ranks(1, |world| pinc_core::open(world, &path)?.get_vec::<i32>("v", ..));
    assert_eq!(values[0], [1; 12]);
}

#[test]
fn survivors_name_a_killed_rank() {
    a_killed_rank_is_named(3);
}

#[test]
fn survivors_name_a_killed_rank_0() {
    a_killed_rank_is_named(0);
}

#[test]
fn a_rank_that_exits_after_its_last_call_disturbs_no_one() {
    let (ended, _) = own_processes(3, |world, _| {
        let rest = world.split(usize::from(world.rank() == 0), 0)?;
        world.broadcast(0, &mut [0; 1000])?;
        if world.rank() == 0 {
            std::process::exit(0);
        }
        thread::sleep(Duration::from_millis(1500 * (world.rank() as u64 - 1)));
        Ok(rest.barrier()?)
    });
    assert!(ended.iter().all(|rank| rank.status.success()), "{ended:?}");
}

#[test]
fn the_launcher_reports_the_rank_at_fault() {
    let (job, _) = processes(4, |world, path| {
        let (file, _) = series(&world, &Options::new(), path, 1)?;
        if world.rank() == 2 {
            std::process::exit(42);
        }
        file.close()
    });
    assert_eq!(job.status.code(), Some(42), "{}", job.errors);
    assert!(job.errors.contains("rank 2 exited after `finish`"), "{}", job.errors);
}

#[test]
fn a_forked_child_neither_speaks_for_its_rank_nor_hides_its_death() {
    let (ended, _) = own_processes(2, |world, _| {
        let fork = |child: &dyn Fn() -> i32| {
            // SAFETY: glibc keeps its allocator usable in a child, which needs nothing else.
            match unsafe { libc::fork() } {
                0 => std::process::exit(child()),
                pid => pid,
            }
        };
        let (child, mut status) = (fork(&|| i32::from(world.barrier().is_ok())), 1);
        // SAFETY: `status` is valid for the call.
        assert_eq!(unsafe { libc::waitpid(child, &raw mut status, 0) }, child);
        assert_eq!(status, 0, "the child was refused");
        let mut sum = [1];
        world.allreduce(&mut sum, Reduce::Sum)?;
        assert_eq!(sum, [2]);

        if world.rank() == 1 {
            fork(&|| {
                thread::sleep(Duration::from_secs(3));
                0
            });
            raise(libc::SIGKILL);
        }
        let mut world = world;
        world.set_timeout(Duration::from_secs(2));
        Ok(world.barrier()?)
    });
    assert!(ended[0].errors.contains("rank 1 died"), "{ended:?}");
}

#[test]
fn hints_and_logging_come_from_the_environment() {
    let path = scratch();
    let mut command = Command::new(built("examples/hello"));
    command
        .env("PINC_LOG", "info")
        .env("PINC_HINTS", "strategy=two_phase; colour=blue; data_alignment=64K");
    let output = command.current_dir(path.parent().unwrap()).output().unwrap();
    let log = String::from_utf8(output.stderr).unwrap();
    assert!(
        log.contains("unknown hint `colour`") && log.contains("3 x two_phase; storage"),
        "{log}"
    );
    assert_eq!(fs::metadata(path.with_file_name("hello.nc")).unwrap().len(), 65_536 + 3 * 32);
}

/// Three ranks have a third of each row, and rank 2 every seventh row too. With many small rounds,
/// ranks drift apart; with two aggregators, one rank only sends.
#[test]
fn rounds_of_any_size_agree_on_each_wire() {
    const SHAPE: [usize; 2] = [700, 900];
    pinc_tests::on_each_wire(3, |world, path| {
        let rank = world.rank();
        let owner = |y: usize, x: usize| if y.is_multiple_of(7) { 2 } else { x / 300 };
        let value = |rank: usize, y: usize, x: usize| (rank * 1_000_000 + y * 900 + x) as i32;
        for (round, aggregators, threads) in
            [("4K", 3, 1), ("24K", 2, 1), ("200K", 3, 2), ("17M", 1, 1)]
        {
            let options = Options::new().hint("strategy", "two_phase").hint("round_size", round);
            let options = options.hint("aggregators", aggregators).hint("threads", threads);
            let mut schema = options.create(&world, path)?;
            let dims = [schema.add_dimension("y", SHAPE[0])?, schema.add_dimension("x", SHAPE[1])?];
            let var = schema.add_variable::<i32>("v", &dims)?;
            let (mut file, own) = (schema.finish()?, 300 * rank..300 * (rank + 1));
            let third =
                ndarray::Array2::from_shape_fn([700, 300], |(y, x)| value(rank, y, own.start + x));
            let rows = ndarray::Array2::from_shape_fn([100, 900], |(y, x)| value(2, 7 * y, x));
            file.batch(|batch| {
                batch.put(var, (.., own), &third)?;
                (0..100)
                    .filter(|_| rank == 2)
                    .try_for_each(|y| batch.put(var, (7 * y, ..), rows.row(y)))
            })?;
            let wanted = 200 * rank..200 * rank + 500;
            let right =
                (0..700).flat_map(|y| wanted.clone().map(move |x| value(owner(y, x), y, x)));
            assert!(right.eq(file.get_vec::<i32>(var, (.., wanted.clone()))?), "{round}");
            file.close()?;
        }
        Ok(())
    });
}
