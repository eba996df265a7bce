//! Requests: many small ones in one call, which pinc merges into lists, and those that it refuses.

use pinc_core::{ErrorKind, Options};
use pinc_tests::{Program, assert_fails, ranks, scratch, series, succeed};

#[test]
fn each_keeps_its_order_its_type_and_its_status() {
    let program = Program::build("tests/c/queue.c", "");
    succeed(&mut program.on(1, ""));
    succeed(&mut program.on(3, ""));
}

#[test]
fn a_batch_of_single_values_is_written_and_read() {
    const EACH: usize = 500;
    let path = scratch();
    ranks(2, |world| {
        let (mut file, var) = series(world, &Options::new(), &path, 2 * EACH)?;
        let cells = Vec::from_iter((0..EACH).map(|at| at * 7 % EACH * 2 + world.rank()));
        let values = Vec::from_iter(cells.iter().map(|&cell| cell as f64));
        let (mut back, mut bytes) = (vec![0_i64; EACH], vec![0_u8; EACH]);
        file.batch(|batch| {
            cells.iter().try_for_each(|&cell| batch.put(var, (0, cell), &-1))?;
            cells.iter().zip(&values).try_for_each(|(&cell, it)| batch.put(var, (0, cell), it))
        })?;
        assert!(file.get_vec::<i32>(var, ..)?.into_iter().eq(0..2 * EACH as i32));
        file.batch_independent(|batch| {
            cells.iter().zip(&mut back).try_for_each(|(&cell, it)| batch.get(var, (0, cell), it))
        })?;
        assert!(back.iter().map(|&it| it as usize).eq(cells.iter().copied()));

        let read = file.batch(|batch| {
            bytes.iter_mut().enumerate().try_for_each(|(cell, it)| batch.get(var, (0, cell), it))
        });
        assert_fails(read, ErrorKind::OutOfRange, &["[0, 256] does not fit ubyte"]);
        assert!(bytes.into_iter().eq((0..EACH).map(|cell| cell.min(255) as u8)));
        file.close()
    });
}

#[test]
fn a_merged_value_out_of_range_gives_an_atomic_file_up() {
    let path = scratch();
    ranks(1, |world| {
        let (mut file, var) = series(world, &Options::new().atomic(true), &path, 200)?;
        let put = file.batch(|batch| {
            (0..200).try_for_each(|at| batch.put(var, (0, at), if at < 199 { &1.0 } else { &1e20 }))
        });
        assert_fails(put, ErrorKind::OutOfRange, &["[0, 199]"]);
        assert_fails(file.close(), ErrorKind::OutOfRange, &["given up"]);
        Ok(())
    });
    assert!(!path.exists());
}

#[test]
fn a_put_that_libpinc_refuses_keeps_the_last_checkpoint() {
    let program = Program::build("tests/c/refusals.c", "");
    succeed(&mut program.on(1, ""));
    succeed(&mut program.on(2, ""));
}
