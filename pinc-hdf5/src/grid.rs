//! Numbers for the chunks of a variable.

use smallvec::SmallVec;

use crate::Result;
use crate::error::ensure;

/// One item for each axis.
pub type PerAxis<T> = SmallVec<[T; 4]>;

/// Numbers chunks in row-major order. The numbers stay as they are when the variable grows, because
/// its unlimited axes share out the bits that the others leave.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Grid {
    /// The shape of a chunk.
    pub chunk: PerAxis<u64>,
    /// The most chunks along each axis.
    pub room: PerAxis<u64>,
}

impl Grid {
    /// For a variable with these lengths, each with whether it is unlimited.
    pub fn new(chunk: &[u64], axes: &[(u64, bool)]) -> Result<Self> {
        let counts = axes.iter().zip(chunk).map(|(axis, &chunk)| axis.0.div_ceil(chunk).max(1));
        let mut room = PerAxis::from_iter(counts);
        let used = room.iter().fold(1, |used: u64, &count| used.saturating_mul(count));
        ensure!(used < 1 << 63, TooLarge, "it has over 2^63 chunks");
        let growing = axes.iter().filter(|axis| axis.1).count().max(1) as u32;
        let share = (used.leading_zeros() - 1) / growing;
        room.iter_mut().zip(axes).filter(|(_, axis)| axis.1).for_each(|(room, _)| *room <<= share);
        Ok(Self { chunk: chunk.into(), room })
    }

    /// The number of the chunk with these coordinates, which count in chunks.
    pub fn number(&self, coordinates: &[u64]) -> Option<u64> {
        let mut axes = coordinates.iter().zip(&self.room);
        axes.try_fold(0, |number, (&at, &room)| (at < room).then(|| number * room + at))
    }

    /// The inverse of [`number`](Self::number).
    pub fn coordinates(&self, mut number: u64) -> PerAxis<u64> {
        let mut coordinates = self.room.clone();
        for place in coordinates.iter_mut().rev() {
            (*place, number) = (number % *place, number / *place);
        }
        coordinates
    }
}
