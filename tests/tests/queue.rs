//! Many small requests in one call, which pinc merges into lists.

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
