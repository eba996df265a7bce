//! Random selections and memory layouts, each with the indices that it means spelled out.

use fastrand::Rng;
use pinc_core::{DataType, Decomposition, Extent, Layout, Selection, Sink, Source};
use pinc_tests::with_type;

use crate::number::Number;

/// Every sum of one term from each list, the last list fastest.
fn sums(lists: impl IntoIterator<Item = Vec<usize>>) -> Vec<usize> {
    lists.into_iter().fold(vec![0], |outer, terms| {
        outer.iter().flat_map(|sum| terms.iter().map(move |term| sum + term)).collect()
    })
}

fn stride(shape: &[usize], axis: usize) -> usize {
    shape[axis + 1..].iter().product()
}

/// A selection, its row-major indices, and its shape.
pub(crate) struct Picked {
    pub(crate) selection: Selection,
    pub(crate) indices: Vec<usize>,
    pub(crate) shape: Vec<usize>,
}

fn slab(rng: &mut Rng, shape: &[usize]) -> Picked {
    let along = |&len: &usize| match rng.u8(0..20) {
        _ if len == 0 => (0, 0, 1),
        0 => (rng.usize(0..=len), 0, 1),
        1..=7 => (0, len, 1),
        8..=10 => (rng.usize(..len), 1, 1),
        _ => {
            let (start, step) = (rng.usize(..len), [1, 1, 2, 3, 7][rng.usize(..5)]);
            (start, rng.usize(1..=(len - start).div_ceil(step)), step)
        }
    };
    let spans: Vec<_> = shape.iter().map(along).collect();
    let terms = spans.iter().enumerate().map(|(axis, &(start, count, step))| {
        (0..count).map(|index| (start + index * step) * stride(shape, axis)).collect()
    });
    Picked {
        indices: sums(terms),
        shape: spans.iter().map(|span| span.1).collect(),
        selection: spans
            .iter()
            .map(|&(start, count, step)| Extent::new(start, count, step))
            .collect(),
    }
}

fn decomposition(rng: &mut Rng, shape: &[usize]) -> (Decomposition, Vec<usize>) {
    let size: usize = shape.iter().product();
    let (count, longest) = (rng.usize(0..30), [1, 8, 300][rng.usize(..3)]);
    let run = |_| {
        let start = rng.usize(0..=size);
        start..size.min(start + rng.usize(0..=longest))
    };
    let runs: Vec<_> = (0..count).map(run).collect();
    (Decomposition::from_runs(shape, runs.clone()).unwrap(), runs.into_iter().flatten().collect())
}

/// Any kind of selection within `shape`.
pub(crate) fn pick(rng: &mut Rng, shape: &[usize]) -> Picked {
    let flat =
        |selection, indices: Vec<usize>| Picked { selection, shape: vec![indices.len()], indices };
    match rng.u8(0..10) {
        0..=1 => {
            let slabs: Vec<_> = (0..rng.usize(0..5)).map(|_| slab(rng, shape)).collect();
            let indices = slabs.iter().flat_map(|slab| slab.indices.clone()).collect();
            flat(Selection::list(slabs.iter().map(|slab| &slab.selection)), indices)
        }
        2 => {
            let (decomposition, indices) = decomposition(rng, shape);
            flat((&decomposition).into(), indices)
        }
        3 if shape.first().is_some_and(|&len| len > 0) => {
            let ((decomposition, indices), at) =
                (decomposition(rng, &shape[1..]), rng.usize(..shape[0]));
            flat(
                decomposition.at(at),
                indices.iter().map(|it| at * stride(shape, 0) + it).collect(),
            )
        }
        4 => {
            let indices = (0..shape.iter().product()).collect();
            Picked { selection: (..).into(), indices, shape: shape.into() }
        }
        _ => slab(rng, shape),
    }
}

/// An array in the caller's memory, and where a selection's values lie in it.
#[derive(Clone)]
pub(crate) struct Array {
    pub(crate) data_type: DataType,
    pub(crate) words: Vec<u64>,
    len: usize,
    layout: Layout,
    places: Vec<usize>,
}

impl Array {
    /// Perhaps with ghost cells, steps, and its axes in another order.
    pub(crate) fn new(rng: &mut Rng, data_type: DataType, shape: &[usize]) -> Self {
        let plain = rng.bool();
        let mut order: Vec<_> = (0..shape.len()).collect();
        if !plain && rng.bool() {
            rng.shuffle(&mut order);
        }
        let (mut whole, mut spans) = (vec![0; shape.len()], vec![(0, 0, 1); shape.len()]);
        for (&axis, &count) in order.iter().zip(shape) {
            let (ghosts, step) =
                if plain { (0, 1) } else { (rng.usize(0..3), 1 + rng.usize(0..5) / 4) };
            (whole[axis], spans[axis]) = (2 * ghosts + count * step, (ghosts, count, step));
        }
        let places = sums(order.iter().map(|&axis| {
            let (start, count, step) = spans[axis];
            (0..count).map(|index| (start + index * step) * stride(&whole, axis)).collect()
        }));
        let extents = Vec::from_iter(
            spans.iter().map(|&(start, count, step)| Extent::new(start, count, step)),
        );
        let (layout, len) =
            (Layout::new(&whole).select(extents).permute(&order), whole.iter().product());
        Self { data_type, words: vec![0x5a5a_5a5a_5a5a_5a5a; len], len, layout, places }
    }

    pub(crate) fn set(&mut self, values: &[Number]) {
        let (size, bytes) = (self.data_type.size(), bytemuck::cast_slice_mut(&mut self.words));
        for (place, value) in self.places.iter().zip(values) {
            value.store(&mut bytes[place * size..][..size]);
        }
    }

    pub(crate) fn source(&self) -> Source<'_> {
        with_type!(self.data_type, T => self.layout.of::<T>(&bytemuck::cast_slice(&self.words)[..self.len]))
    }

    pub(crate) fn sink(&mut self) -> Sink<'_> {
        let Self { words, len, layout, .. } = self;
        with_type!(self.data_type, T => layout.of_mut::<T>(&mut bytemuck::cast_slice_mut(words)[..*len]))
    }
}
