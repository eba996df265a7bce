//! What travels on a wire: a 40-byte head, then a payload.
//!
//! ```text
//! channel (8)  tag (8)  payload length (8)  name of the call (16, NUL padded)
//! ```
//!
//! Numbers are little endian. Tags above `u32::MAX` mark collective data and control messages.

use bytemuck::{Pod, Zeroable};

use crate::{Buffer, Call, Channel};

const COLLECTIVE: u64 = 1 << 32;
const CONTROL: u64 = COLLECTIVE + 1;
/// Far above any message of pinc's: a longer one means that the stream is damaged.
const LONGEST_PAYLOAD: usize = 1 << 36;

#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Head {
    channel: [u8; 8],
    tag: [u8; 8],
    len: [u8; 8],
    name: [u8; 16],
}

/// Messages with the same route arrive in order.
pub(crate) type Route = (Channel, u64);

pub(crate) fn route(call: &Call<'_>) -> Route {
    (call.channel, call.tag.map_or(COLLECTIVE, u64::from))
}

impl Head {
    pub(crate) const SIZE: usize = size_of::<Self>();

    /// The head that `bytes` begin with.
    pub(crate) fn parse(bytes: &[u8]) -> Option<Self> {
        let head: Self = bytemuck::pod_read_unaligned(bytes.get(..Self::SIZE)?);
        (head.len() <= LONGEST_PAYLOAD).then_some(head)
    }

    pub(crate) fn route(&self) -> Route {
        (Channel(u64::from_le_bytes(self.channel)), u64::from_le_bytes(self.tag))
    }

    pub(crate) fn len(&self) -> usize {
        usize::from_le_bytes(self.len)
    }

    #[inline]
    pub(crate) fn with_len(self, len: usize) -> Self {
        Self { len: len.to_le_bytes(), ..self }
    }

    pub(crate) fn is_control(&self) -> bool {
        self.route().1 == CONTROL
    }

    #[inline]
    pub(crate) fn is_named(&self, name: &str) -> bool {
        self.name
            .strip_prefix(name.as_bytes())
            .is_some_and(|rest| rest.first().is_none_or(|&it| it == 0))
    }

    pub(crate) fn name(&self) -> &str {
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

    pub(crate) fn data(call: &Call<'_>, payload: Buffer) -> Self {
        Self::new(route(call), call.name, payload)
    }

    pub(crate) fn control(payload: Buffer) -> Self {
        Self::new((Channel(0), CONTROL), "", payload)
    }

    /// Its bytes, with the head's.
    pub(crate) fn size(&self) -> u64 {
        (Head::SIZE + self.payload.len()) as u64
    }

    /// The payload, less the zeros that end a short one. Most calls open with a message that is
    /// mostly unused room, and each cache line of it costs latency.
    #[inline]
    pub(crate) fn trimmed(&self) -> &[u8] {
        let words = self.payload.as_rchunks::<8>().1.iter().rev();
        let is_short = self.payload.len() <= 4096;
        let zeros = words.take_while(|word| is_short && **word == [0; 8]).count();
        &self.payload[..self.payload.len() - 8 * zeros]
    }
}
