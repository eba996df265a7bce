//! An irregular selection that is sorted once and used many times.

use std::ops::Range;
use std::sync::{Arc, Weak};

use super::sorted::{Sorted, Unsorted};
use super::{Extent, Kind, Selected, Selection, Space};
use crate::error::{Result, ensure};

/// This rank's share of an array, such as its cells of an unstructured mesh.
///
/// It is checked and sorted once, and then selects from any variable of its shape, in any file.
/// Variables that use it in one batch also share its part of the plan. Building it is local,
/// and cloning it is cheap.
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
        Ok(Self { sorted: Sorted::of_slabs(slabs, &Space::of_shape(&shape)?)?, shape })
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
        Ok(Self { shape, sorted: unsorted.sort()? })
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

    /// The same share at one `index`, mostly a record, of a variable that has one more
    /// dimension in front.
    pub fn at(&self, index: usize) -> Selection {
        Selection(Kind::Part(self.clone(), Some(index as u64)))
    }

    /// The bytes of memory that it and its clones hold.
    pub(crate) fn size(&self) -> usize {
        self.sorted.size()
    }

    /// Stops being one of its clones. The result is dead once all others have been dropped.
    pub(crate) fn detach(&mut self) -> Weak<[u64]> {
        let own = self.shape.iter().copied().collect();
        Arc::downgrade(&std::mem::replace(&mut self.shape, own))
    }

    /// The length of its axis that has this many after it.
    pub(super) fn len_from_end(&self, later: usize) -> Option<u64> {
        self.shape.iter().rev().nth(later).copied()
    }

    pub(super) fn resolve(&self, space: &Space<'_>, index: Option<u64>) -> Result<Selected> {
        let (shape, leading) = (&*self.shape, usize::from(index.is_some()));
        let mut lens: Vec<u64> = space.axes.iter().map(|axis| axis.len).collect();
        // A shape with the unlimited dimension may be of the first records, or of more to come.
        if space.has_records && index.is_none() && shape.len() == lens.len() {
            lens[0] = shape[0].min(space.growth.unwrap_or(lens[0]));
        }
        let advice = if lens.len() == shape.len() + 1 && index.is_none() {
            "; name a record too"
        } else {
            ""
        };
        ensure!(
            lens.get(leading..) == Some(shape),
            ShapeMismatch,
            "its shape is {lens:?}, but the decomposition is of {shape:?}{advice}"
        );
        let Some(index) = index else { return Ok(self.sorted.select(0)) };
        Extent::from(index as usize).within(&space.axes[0], space.growth)?;
        Ok(self.sorted.select(index * shape.iter().product::<u64>()))
    }
}

impl From<&Decomposition> for Selection {
    fn from(decomposition: &Decomposition) -> Self {
        Self(Kind::Part(decomposition.clone(), None))
    }
}
