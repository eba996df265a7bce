//! One call of a library of collectives, on staged bytes. Ranks are those of the whole job.

use crate::Buffer;

/// About the most that a rank sends, or receives, in one step.
pub(super) const STAGE: usize = 16 << 20;

/// The most that it can be: a message that is cut into equal parts may have a byte over in each.
pub(crate) fn stage_size(ranks: usize) -> usize {
    STAGE + ranks
}

/// What a library may be able to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Broadcast,
    Allgather,
    /// An exchange as sends and receives that progress together.
    Grouped,
    /// An exchange as one collective of the whole job.
    AllToAll,
    /// An exchange as sends and receives that each wait for their partner.
    Paired,
}

impl Kind {
    /// Best first.
    pub(super) const EXCHANGES: [Self; 3] = [Self::Grouped, Self::AllToAll, Self::Paired];

    /// Whether ranks that have no part in it may stay away.
    pub(super) fn is_pairwise(self) -> bool {
        matches!(self, Self::Grouped | Self::Paired)
    }
}

/// Staged bytes for or from another rank; never none.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Part {
    pub(crate) peer: usize,
    pub(crate) offset: usize,
    pub(crate) len: usize,
}

impl Part {
    /// The counts and the displacements of an all-to-all.
    pub(crate) fn table(parts: &[Self], ranks: usize) -> [Vec<u64>; 2] {
        let [mut counts, mut offsets] = [vec![0; ranks], vec![0; ranks]];
        for part in parts {
            (counts[part.peer], offsets[part.peer]) = (part.len as u64, part.offset as u64);
        }
        [counts, offsets]
    }
}

#[derive(Debug)]
pub(crate) enum Action {
    /// The root has only `out`, and the others only `into`.
    Broadcast {
        root: usize,
    },
    Allgather,
    Exchange {
        kind: Kind,
        sends: Vec<Part>,
        receives: Vec<Part>,
    },
}

#[derive(Debug)]
pub(crate) struct Step {
    pub(crate) action: Action,
    pub(crate) out: Buffer,
    pub(crate) into: Buffer,
}
