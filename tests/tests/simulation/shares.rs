use pinc_core::{Decomposition, ErrorKind, Extent};
use pinc_tests::{assert_fails, ranks, scratch};

use crate::containers;

/// The flat indices that these lists select, one for each axis of `shape`.
fn indices(shape: &[usize], axes: &[Vec<usize>]) -> Vec<usize> {
    shape.iter().zip(axes).fold(vec![0], |outer, (len, axis)| {
        outer.iter().flat_map(|at| axis.iter().map(move |index| at * len + index)).collect()
    })
}

#[test]
fn one_decomposition_serves_any_other_axes() {
    for (options, seed) in containers().iter().flat_map(|it| (0..40).map(move |seed| (it, seed))) {
        let path = scratch();
        ranks(2, |world| {
            let mut random = fastrand::Rng::with_seed(seed);
            let (before, after) = (random.usize(0..3), random.usize(0..3));
            let others = Vec::from_iter((0..before + after).map(|_| random.usize(1..5)));
            let mut schema = options.create(world, &path)?;
            let (lens, mut dims) =
                ([&others[..before], &[3, 4], &others[before..]].concat(), Vec::new());
            for (axis, &len) in lens.iter().enumerate() {
                let (name, grows) = (format!("d{axis}"), axis == 0 && random.bool());
                dims.push(if grows {
                    schema.add_unlimited_dimension(&name)
                } else {
                    schema.add_dimension(&name, len)
                }?);
            }
            let var = schema.add_variable::<i32>("v", &dims)?;
            let (mut file, mut model) = (schema.finish()?, vec![-1; lens.iter().product()]);
            file.put(var, .., &model)?;

            // Each rank has cells of its own, in any order, and some of them twice.
            let cells = [0, 1].map(|rank| {
                Vec::from_iter((0..random.usize(0..9)).map(|_| 2 * random.usize(0..6) + rank))
            });
            let share = Decomposition::from_indices(&[3, 4], cells[world.rank()].iter().copied())?;
            for turn in 0..6 {
                let mut pick =
                    |&len: &usize| (random.usize(0..len)..len).step_by(random.usize(1..3));
                let ranges = Vec::from_iter(others.iter().map(&mut pick));
                let extents = Vec::from_iter(ranges.iter().cloned().map(Extent::from));
                let selection = share.among(&extents[..before], &extents[before..]);
                let places = cells.each_ref().map(|cells| {
                    let mut axes = Vec::from_iter(ranges.iter().cloned().map(Vec::from_iter));
                    axes.insert(before, cells.clone());
                    indices(&[&others[..before], &[12], &others[before..]].concat(), &axes)
                });
                let own = &places[world.rank()];
                file.put(var, &selection, &Vec::from_iter((1000 * turn..).take(own.len())))?;
                places
                    .iter()
                    .flat_map(|it| it.iter().zip(1000 * turn..))
                    .for_each(|(&at, value)| model[at] = value);
                assert_eq!(file.get_vec::<i32>(var, ..)?, model, "seed {seed}");
                assert!(
                    file.get_vec::<i32>(var, &selection)?
                        .into_iter()
                        .eq(own.iter().map(|&at| model[at]))
                );
            }
            file.close()
        });
    }
}

#[test]
fn a_decomposition_stands_in_a_tuple() {
    let path = scratch();
    ranks(1, |world| {
        let mut schema = pinc_core::create(world, &path)?;
        schema.add_unlimited_dimension("time")?;
        [("level", 2), ("cell", 4), ("xyz", 3)]
            .iter()
            .try_for_each(|(name, len)| schema.add_dimension(name, *len).map(drop))?;
        schema.add_variable::<i32>("salt", &["time", "level", "cell"])?;
        schema.add_variable::<i32>("centre", &["cell", "xyz"])?;
        let (mut file, cells) = (schema.finish()?, Decomposition::from_indices(&[4], [3, 1])?);
        file.put("salt", (.., .., &cells), &[1, 2, 3, 4, 5, 6, 7, 8])?;
        assert_eq!(file.get_vec::<i32>("salt", (.., .., 3))?, [1, 3, 5, 7]);
        assert_eq!(file.get_array::<i32>("salt", (1, .., &cells))?.shape(), [2, 2]);
        file.put("centre", (&cells, ..), &[[1, 2, 3], [4, 5, 6]])?;
        assert_eq!(file.get_vec::<[i32; 2]>("centre", (&cells, 1..))?, [[2, 3], [5, 6]]);
        assert_fails(
            file.get_vec::<i32>("centre", (.., &cells)),
            ErrorKind::ShapeMismatch,
            &["[4, 3]"],
        );
        assert_fails(
            file.get_vec::<i32>("centre", (&cells, 3)),
            ErrorKind::OutOfBounds,
            &["`xyz`"],
        );
        assert_fails(
            file.get_vec::<i32>("centre", (&cells, &cells)),
            ErrorKind::InvalidArgument,
            &["two"],
        );
        file.close()
    });
}
