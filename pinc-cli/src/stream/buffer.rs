//! The values of one step, in memory that is used again for the next.

use bytemuck::{cast_slice, cast_slice_mut};
use pinc_core::internal::tools;
use pinc_core::{Extent, File, Value, Variable};

use super::Piece;
use crate::Result;
use crate::number::with_type;

#[derive(Debug, Default)]
pub(crate) struct Buffer {
    /// Each piece starts at a word of its own, so that it is aligned for any type.
    words: Vec<u64>,
    /// The first word of each piece, and its values.
    places: Vec<(usize, usize)>,
}

impl Buffer {
    /// Reads pieces of `vars`, each in its own type. Local.
    pub(crate) fn read(
        &mut self,
        (file, vars): (&File, &[Variable<'_>]),
        pieces: &[Piece],
        slab: impl Fn(&Piece) -> Vec<Extent>,
    ) -> Result<()> {
        let words =
            |piece: &Piece| (piece.values.len() * vars[piece.array].data_type().size()).div_ceil(8);
        self.words.resize(self.words.len().max(pieces.iter().map(words).sum()), 0);
        self.places.clear();
        let (mut free, mut next) = (&mut self.words[..], 0);
        Ok(tools::read(file, |batch| {
            pieces.iter().try_for_each(|piece| {
                let (var, len, room) = (&vars[piece.array], piece.values.len(), words(piece));
                self.places.push((next, len));
                next += room;
                let own = free.split_off_mut(..room).unwrap_or_default();
                with_type!(var.data_type(), T => {
                    batch.get(var.id(), slab(piece), &mut cast_slice_mut::<_, T>(own)[..len])
                })
            })
        })?)
    }

    /// The bytes of the piece with this index, whose values have this size.
    pub(crate) fn bytes(&self, index: usize, size: usize) -> &[u8] {
        let (first, len) = self.places[index];
        &cast_slice(&self.words[first..])[..len * size]
    }

    /// The values of the piece with this index.
    pub(crate) fn values<T: Value>(&self, index: usize) -> &[T] {
        let (first, len) = self.places[index];
        &cast_slice(&self.words[first..])[..len]
    }
}
