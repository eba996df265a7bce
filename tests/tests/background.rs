//! Output in the background, from Rust. `tests/c/background.c` does the same for C.

use std::sync::mpsc;
use std::sync::{Arc, Mutex};
use std::{io, thread};

use pinc_core::comm::ThreadComm;
use pinc_core::{ErrorKind, Options, World};
use pinc_tests::{Operation, Spy, Tapped, assert_fails, ranks, scratch, series};

#[test]
fn the_program_goes_on_while_its_batch_is_held_up() {
    let (path, spy) = (scratch(), Spy::default());
    let (release, held) = mpsc::channel();
    let held = Mutex::new(Some(held));
    ranks(3, |world| {
        let (file, var) = series(world, &spy.options(world.rank()), &path, 3)?;
        let (mut output, rank) = (file.into_background(), world.rank());
        if let Some(held) = (rank == 0).then(|| held.lock().unwrap().take()).flatten() {
            let mut held = Some(held);
            spy.set_rule(move |_| {
                Ok(held.take().map_or(usize::MAX, |it: mpsc::Receiver<usize>| it.recv().unwrap()))
            });
        }
        let buffer = Arc::new([rank as u8 + 1]);
        output.batch(buffer.clone(), move |data, batch| batch.put(var, (0, rank), &**data));
        world.barrier()?;
        assert_eq!(Arc::strong_count(&buffer), 2);
        world.barrier()?;
        if rank == 0 {
            release.send(usize::MAX).unwrap();
        }
        for step in 1..20 {
            output.batch(step, move |step, batch| batch.put(var, (*step as usize, rank), step));
        }
        let values = output.wait()?.get_vec::<i32>(var, ..)?;
        assert!(values.into_iter().eq([1, 2, 3].into_iter().chain((3..60).map(|at| at / 3))));
        assert_eq!(Arc::strong_count(&buffer), 1);
        output.close()
    });
}

#[test]
fn failures_surface_once_at_the_next_wait_sync_or_close() {
    let (path, spy) = (scratch(), Spy::default());
    spy.set_rule(|call| match (call.operation, call.bytes.start) {
        (Operation::Write, 4104) => Err(io::ErrorKind::StorageFull.into()),
        _ => Ok(usize::MAX),
    });
    ranks(2, |world| {
        let (file, var) = series(world, &spy.options(world.rank()), &path, 2)?;
        let (mut output, rank) = (file.into_background(), world.rank());
        let put = |output: &mut pinc_core::Background, step: usize, x: usize| {
            output.batch(7, move |value, batch| batch.put(var, (step, x), value));
        };
        put(&mut output, 0, 5 * rank);
        put(&mut output, 0, 1);
        match rank {
            0 => _ = output.wait()?,
            _ => assert_fails(output.wait().map(drop), ErrorKind::OutOfBounds, &["index 5"]),
        }
        assert_eq!(output.wait()?.get_vec::<i32>(var, ..)?, [7, 7]);
        // A rank's own mistake does not hide what follows.
        put(&mut output, 0, 5 * rank);
        put(&mut output, 1, rank);
        assert_fails(output.sync(), ErrorKind::Io, &["byte 4104"]);
        output.sync()?;
        put(&mut output, 1, rank);
        assert_fails(output.close(), ErrorKind::Io, &["byte 4104"]);
        Ok(())
    });
}

#[test]
fn a_panic_reaches_the_program_and_releases_the_others() {
    let path = scratch();
    ranks(2, |world| {
        let (file, _) = series(world, &Options::new(), &path, 2)?;
        let (mut output, rank) = (file.into_background(), world.rank());
        output.batch((), move |(), _| if rank == 1 { panic!("on purpose") } else { Ok(()) });
        let go_on = move || {
            output.batch((), |(), _| Ok(()));
            assert_eq!(rank, 0, "the next batch has panicked");
            output.close()
        };
        let closed = thread::spawn(go_on).join();
        match rank {
            0 => assert_fails(closed.unwrap(), ErrorKind::RankLost, &["rank 1 panicked"]),
            _ => assert_eq!(closed.unwrap_err().downcast_ref(), Some(&"on purpose")),
        }
        Ok(())
    });
}

#[test]
fn a_backend_for_one_thread_writes_in_the_call() {
    let comm = Tapped::new(ThreadComm::job(1).remove(0), |_, _, _| ());
    let (path, world) = (scratch(), World::new(Tapped { is_concurrent: false, ..comm }).unwrap());
    let (file, var) = series(&world, &Options::new(), &path, 1).unwrap();
    let (mut output, caller) = (file.into_background(), thread::current().id());
    output.batch(1, move |value, batch| {
        assert_eq!(thread::current().id(), caller);
        batch.put(var, (0, 0), value)
    });
    assert_eq!(pinc_core::open(&world, &path).unwrap().record_count(), 1);
    output.close().unwrap();
}
