//! What travels on a link: a 40-byte head, then a payload.
//!
//! ```text
//! channel (8)  tag (8)  payload length (8)  name of the call (16, NUL padded)
//! ```
//!
//! Numbers are little endian. Tags above `u32::MAX` mark collective data and notices.

use bytemuck::{Pod, Zeroable};

use crate::stall::{Answer, Farewell, Wait};
use crate::wire::{Reader, Writer};
use crate::{Buffer, Call, Channel, Error};

const COLLECTIVE: u64 = 1 << 32;
const NOTICE: u64 = COLLECTIVE + 1;
/// Far above any message of pinc's: a longer one means that the stream is damaged.
const LONGEST_PAYLOAD: usize = 1 << 36;

#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Head {
    channel: [u8; 8],
    tag: [u8; 8],
    len: [u8; 8],
    name: [u8; 16],
}

/// Messages with the same route arrive in order.
pub(super) type Route = (Channel, u64);

pub(super) fn route(call: &Call<'_>) -> Route {
    (call.channel, call.tag.map_or(COLLECTIVE, u64::from))
}

impl Head {
    pub(crate) const SIZE: usize = size_of::<Self>();

    /// The head that `bytes` begin with.
    pub(crate) fn parse(bytes: &[u8]) -> Option<Self> {
        let head: Self = bytemuck::pod_read_unaligned(bytes.get(..Self::SIZE)?);
        (head.len() <= LONGEST_PAYLOAD).then_some(head)
    }

    pub(super) fn route(&self) -> Route {
        (Channel(u64::from_le_bytes(self.channel)), u64::from_le_bytes(self.tag))
    }

    pub(crate) fn len(&self) -> usize {
        usize::from_le_bytes(self.len)
    }

    pub(super) fn is_notice(&self) -> bool {
        self.route().1 == NOTICE
    }

    pub(super) fn name(&self) -> &str {
        std::str::from_utf8(&self.name).unwrap_or_default().trim_end_matches('\0')
    }
}

#[derive(Debug)]
pub(crate) struct Frame {
    pub(crate) head: Head,
    pub(crate) payload: Buffer,
}

impl Frame {
    fn new((channel, tag): Route, name: &str, payload: Buffer) -> Self {
        let mut head = Head {
            channel: channel.0.to_le_bytes(),
            tag: tag.to_le_bytes(),
            len: payload.len().to_le_bytes(),
            name: [0; 16],
        };
        head.name[..name.len()].copy_from_slice(name.as_bytes());
        Self { head, payload }
    }

    pub(super) fn data(call: &Call<'_>, payload: Buffer) -> Self {
        Self::new(route(call), call.name, payload)
    }
}

/// What backends tell each other, in order with the data on the same link.
#[derive(Debug)]
pub(super) enum Notice {
    /// The sender's wait on this channel has grown long.
    Question {
        wait: u64,
        channel: Channel,
    },
    Answer {
        wait: u64,
        answer: Answer,
    },
    /// This rank went without a goodbye. Everyone passes it on.
    Death(usize),
    Goodbye(Farewell),
    /// A library of collectives has failed on some rank, and so for all. Everyone passes it on.
    Breakdown(Error),
    /// On the lane, the answer to a goodbye: all that came before it is here.
    Receipt,
}

impl Notice {
    pub(super) fn frame(&self) -> Frame {
        let mut out = Writer::default();
        match self {
            Self::Question { wait, channel } => _ = out.number(0).number(*wait).number(channel.0),
            Self::Answer { wait, answer: Answer::Chain(chain) } => {
                out.number(1).number(*wait).index(chain.len());
                chain.iter().for_each(|wait| wait.encode(&mut out));
            }
            Self::Answer { wait, answer: Answer::Aborted(cause) } => {
                cause.encode(out.number(2).number(*wait));
            }
            Self::Death(rank) => _ = out.number(3).index(*rank),
            Self::Goodbye(farewell) => {
                out.number(4).text(&farewell.how).index(farewell.aborts.len());
                for (channel, cause) in &farewell.aborts {
                    cause.encode(out.number(channel.0));
                }
            }
            Self::Breakdown(cause) => cause.encode(out.number(5)),
            Self::Receipt => _ = out.number(6),
        }
        Frame::new((Channel(0), NOTICE), "", out.0.into())
    }

    pub(super) fn decode(payload: &[u8]) -> Option<Self> {
        let input = &mut Reader(payload);
        Some(match input.number()? {
            0 => Self::Question { wait: input.number()?, channel: Channel(input.number()?) },
            1 => Self::Answer {
                wait: input.number()?,
                answer: Answer::Chain(input.list(Wait::decode)?),
            },
            2 => Self::Answer {
                wait: input.number()?,
                answer: Answer::Aborted(Error::decode(input)?),
            },
            3 => Self::Death(input.index()?),
            4 => Self::Goodbye(Farewell {
                how: input.text()?.into(),
                aborts: input.list(|it| Some((Channel(it.number()?), Error::decode(it)?)))?,
            }),
            5 => Self::Breakdown(Error::decode(input)?),
            6 => Self::Receipt,
            _ => return None,
        })
    }
}
