//! Two-phase transfers between ranks that share memory. No send waits, and ranks need not keep step.
//!
//! For each round, an aggregator sends its clients a *grant*, and each replies once it has done its
//! part. Grants run a round ahead, and bound what is on its way.

mod read;
mod write;

use pinc_comm::{Buffer, Expected, Message};

pub(super) use self::read::read;
pub(super) use self::write::write;
use super::router::Router;
use crate::Result;
use crate::plan::Piece;

/// A round's pieces, rank by rank.
fn by_peer<'p, 'a>(pieces: &'p [Piece<'a>]) -> impl Iterator<Item = &'p [Piece<'a>]> + Clone {
    pieces.chunk_by(|a, b| a.peer == b.peer)
}

fn packed_len(pieces: &[Piece<'_>]) -> usize {
    pieces.iter().map(Piece::len).sum()
}

#[derive(Clone, Copy)]
struct Host<'a> {
    router: Router<'a>,
}

impl Host<'_> {
    fn rank(&self) -> usize {
        self.router.session.world().rank()
    }

    /// The pieces of each other rank.
    fn others<'p, 'a>(
        &self,
        pieces: &'p [Piece<'a>],
    ) -> impl Iterator<Item = &'p [Piece<'a>]> + Clone + use<'p, 'a> {
        let rank = self.rank();
        by_peer(pieces).filter(move |pieces| pieces[0].peer != rank)
    }

    /// In shared memory, unless that is full.
    fn buffer(&self, len: usize) -> Buffer {
        self.router.session.buffer(self.rank(), len)
    }

    fn post(&self, sends: Vec<Message>) -> Result<()> {
        let session = self.router.session;
        if sends.is_empty() { Ok(()) } else { Ok(session.post(sends)?) }
    }

    /// One message from each of these ranks, of these lengths.
    fn receive(&self, expected: impl Iterator<Item = (usize, usize)>) -> Result<Vec<Buffer>> {
        let session = self.router.session;
        match Vec::from_iter(expected.map(|(peer, len)| Expected { peer, len })) {
            none if none.is_empty() => Ok(Vec::new()),
            all => Ok(session.exchange(Vec::new(), all, false)?),
        }
    }
}
