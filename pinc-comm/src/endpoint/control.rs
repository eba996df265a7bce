//! What endpoints tell each other, in order with the data on the same wire.

use serde::{Deserialize, Serialize};

use super::stall::Status;
use crate::wire::Frame;
use crate::{Call, Channel, Error, ErrorKind};

#[derive(Debug, Serialize, Deserialize)]
pub(super) enum Control {
    /// The sender's wait on this channel has grown long.
    Question {
        wait: u64,
        channel: Channel,
    },
    Answer {
        wait: u64,
        status: Status,
    },
    Abort(Abort),
    /// This rank went without a goodbye. It is passed on along the bootstrap's tree.
    Death(usize),
    /// A library of collectives has failed on some rank, and so for all. It is passed on likewise.
    Breakdown(Error),
    Goodbye(Goodbye),
    /// The answer to a goodbye, where the wire cannot tell that all before it has arrived.
    Receipt,
}

impl Control {
    /// 0 for a question or an answer, 1 for word of a failure, and 2 for a part of leaving.
    pub(super) fn class(&self) -> usize {
        match self {
            Self::Question { .. } | Self::Answer { .. } => 0,
            Self::Abort(_) | Self::Death(_) | Self::Breakdown(_) => 1,
            Self::Goodbye(_) | Self::Receipt => 2,
        }
    }

    pub(super) fn frame(&self) -> Frame {
        Frame::control(postcard::to_stdvec(self).expect("a vector has room").into())
    }

    pub(super) fn decode(payload: &[u8]) -> Option<Self> {
        postcard::from_bytes(payload).ok()
    }
}

/// A rank sends no more on a channel.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Abort {
    pub(super) channel: Channel,
    pub(super) cause: Error,
    /// The number of the collective call that has failed there, if one has.
    pub(super) failed_call: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Departure {
    Died,
    /// All that is known of a rank which does not answer a dial.
    Gone,
    /// Its wire has failed. Like the next, it completes "rank 3 ...".
    CutOff(String),
    Said(String),
}

/// How a rank left the job.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Goodbye {
    pub(super) how: Departure,
    /// Its latest aborts: a rank that left because of a failure passes on the first cause.
    pub(super) aborts: Vec<Abort>,
}

impl From<Departure> for Goodbye {
    fn from(how: Departure) -> Self {
        Self { how, aborts: Vec::new() }
    }
}

impl Goodbye {
    /// Why it gave up `channel`, if it has said.
    pub(super) fn cause(&self, channel: Channel) -> Option<&Error> {
        self.aborts.iter().find(|abort| abort.channel == channel).map(|abort| &abort.cause)
    }

    /// The error for `call`, which still needs the rank `peer` that left.
    pub(super) fn error(&self, peer: usize, call: &Call<'_>) -> Error {
        if let Some(cause) = self.cause(call.channel) {
            return cause.clone();
        }
        let (how, is_dead) = match &self.how {
            Departure::Died => ("died", true),
            Departure::Gone => ("is gone", true),
            Departure::CutOff(how) | Departure::Said(how) => (how.as_str(), false),
        };
        // A loss on another channel is likely why it left.
        let mut causes = self.aborts.iter().map(|abort| &abort.cause);
        let loss = causes.rfind(|cause| cause.kind() == ErrorKind::RankLost);
        let why = loss.map_or(String::new(), |cause| format!("; before that, {cause}"));
        let message =
            format!("rank {peer} {how}, while rank {} needed it in {call}{why}", call.rank());
        Error::new(ErrorKind::RankLost, message)
            .after_death(is_dead || loss.is_some_and(|cause| cause.follows_death))
    }
}

/// The error for `call`, which still needs a rank that has died.
pub(super) fn death(rank: usize, call: &Call<'_>) -> Error {
    Goodbye::from(Departure::Died).error(rank, call)
}
