//! An irregular selection that is sorted once and used many times.

use std::ops::Range;
use std::sync::{Arc, Mutex, Weak};

use super::sorted::{Sorted, Unsorted};
use super::{Pattern, PerAxis, Selection, Space};
use crate::error::{Result, ensure};

/// The start, count and step along each of some axes, and its length.
pub(super) type Slab = PerAxis<([u64; 3], u64)>;
/// The slabs of the axes before and after a decomposition, and the runs that result.
type Spread = ([Slab; 2], Sorted);

/// This rank's share of an array, such as its cells of an unstructured mesh.
///
/// It is checked and sorted once, and then selects from any variable of its shape, in any file.
/// Variables that use it in one batch also share its part of the plan. Building it is local,
/// and cloning it is cheap.
///
/// In a tuple, it stands for its own dimensions among others: `(step, .., &cells)` or `(&cells, 0..2)`.
/// In memory, its values are then one axis of a row-major array.
///
/// ```
/// # use pinc_core::{Decomposition, World};
/// # let (world, folder) = (World::single()?, tempfile::tempdir()?);
/// # let mut schema = pinc_core::create(&world, folder.path().join("mesh.nc"))?;
/// let time = schema.add_unlimited_dimension("time")?;
/// let cell = schema.add_dimension("cell", 6)?;
/// let depth = schema.add_variable::<f32>("depth", &[cell])?;
/// let salt = schema.add_variable::<f32>("salt", &[time, cell])?;
/// let mut file = schema.finish()?;
///
/// let mine = Decomposition::from_indices(&[6], [4, 5, 1])?;
/// file.put(depth, &mine, &[40.0, 50.0, 10.0])?;
/// file.put(salt, mine.at(0), &[0.4, 0.5, 0.1])?;
/// assert_eq!(file.get_vec::<f32>(depth, 4..6)?, [40.0, 50.0]);
/// # Ok::<_, pinc_core::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Decomposition {
    /// Its clones share this, so the count of references says whether any is left.
    shape: Arc<[u64]>,
    sorted: Sorted,
    /// The last few results of [`spread`](Self::spread), which later records and other variables
    /// use again.
    spreads: Arc<Mutex<Vec<Spread>>>,
}

impl Decomposition {
    /// From slabs of an array of this shape, in the order of their values in memory.
    ///
    /// # Errors
    /// If a slab does not lie within the shape, or memory cannot hold the runs.
    pub fn from_slabs<S: Into<Selection>>(
        shape: &[usize],
        slabs: impl IntoIterator<Item = S>,
    ) -> Result<Self> {
        let shape: Arc<[u64]> = shape.iter().map(|&len| len as u64).collect();
        let slabs = slabs.into_iter().map(Into::<Selection>::into);
        let sorted = Sorted::of_slabs(slabs, &Space::of_shape(&shape)?)?;
        Ok(Self { shape, sorted, spreads: Arc::default() })
    }

    /// From ranges of row-major indices into an array of this shape.
    ///
    /// # Errors
    /// If a range does not lie within the array, or memory cannot hold the runs.
    pub fn from_runs(
        shape: &[usize],
        runs: impl IntoIterator<Item = Range<usize>>,
    ) -> Result<Self> {
        let shape: Arc<[u64]> = shape.iter().map(|&len| len as u64).collect();
        Space::of_shape(&shape)?;
        let (size, mut unsorted) = (shape.iter().product::<u64>(), Unsorted::default());
        for run in runs {
            let within = run.start.max(run.end) as u64 <= size;
            ensure!(
                within,
                OutOfBounds,
                "{run:?} is past the {size} values of the shape {shape:?}"
            );
            unsorted.push(run.start as u64, run.len() as u64)?;
        }
        Ok(Self { shape, sorted: unsorted.sort()?, spreads: Arc::default() })
    }

    /// From row-major indices into an array of this shape.
    ///
    /// # Errors
    /// If an index does not lie within the array, or memory cannot hold the runs.
    pub fn from_indices(shape: &[usize], indices: impl IntoIterator<Item = usize>) -> Result<Self> {
        Self::from_runs(shape, indices.into_iter().map(|index| index..index.saturating_add(1)))
    }

    /// The number of values in memory.
    pub fn len(&self) -> usize {
        self.sorted.len as usize
    }

    /// Whether this rank has no share.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The bytes of memory that it and its clones hold.
    pub(crate) fn size(&self) -> usize {
        let spread = |all: &[Spread]| all.iter().map(|(_, it)| it.size()).sum();
        self.sorted.size() + self.spreads.try_lock().map_or(0, |all| spread(&all))
    }

    /// Takes this clone out of the count of references. The result is dead once all other clones
    /// have been dropped.
    pub(crate) fn detach(&mut self) -> Weak<[u64]> {
        let own = self.shape.iter().copied().collect();
        Arc::downgrade(&std::mem::replace(&mut self.shape, own))
    }

    pub(super) fn shape(&self) -> &[u64] {
        &self.shape
    }

    /// Its runs at each index of one slab before it, with another slab after it.
    pub(super) fn spread(&self, around: [Slab; 2]) -> Result<Sorted> {
        const KEPT: usize = 4;
        let [outer, inner] = around.each_ref().map(|slab| Pattern::of_slab(slab.iter().copied()));
        let inner_size = around[1].iter().map(|(_, len)| len).product();
        if outer.len() == 1 && inner_size == 1 {
            return Ok(self.sorted.clone());
        }
        // A forked child may have inherited the lock held.
        let mut spreads = self.spreads.try_lock().ok();
        let mut known = spreads.iter().flat_map(|all| all.iter());
        if let Some((_, sorted)) = known.find(|(its, _)| *its == around) {
            return Ok(sorted.clone());
        }
        let size = self.shape.iter().product();
        let sorted = self.sorted.spread((&outer, size), (&inner, inner_size))?;
        if let Some(spreads) = &mut spreads {
            spreads.truncate(KEPT - 1);
            spreads.insert(0, (around, sorted.clone()));
        }
        Ok(sorted)
    }
}
