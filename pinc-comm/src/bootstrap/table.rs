//! The table of addresses. It is in order of arrival, which makes it a tree too.

use std::net::{IpAddr, Ipv6Addr, SocketAddr};

use bytemuck::{Pod, Zeroable};

const CHILDREN: usize = 8;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Entry {
    rank: [u8; 4],
    ip: [u8; 16],
    port: [u8; 2],
}

impl Entry {
    pub(super) fn new(rank: usize, address: SocketAddr) -> Self {
        let ip = match address.ip() {
            IpAddr::V4(ip) => ip.to_ipv6_mapped(),
            IpAddr::V6(ip) => ip,
        };
        Self {
            rank: (rank as u32).to_le_bytes(),
            ip: ip.octets(),
            port: address.port().to_le_bytes(),
        }
    }

    pub(super) fn rank(&self) -> usize {
        u32::from_le_bytes(self.rank) as usize
    }

    pub(super) fn address(&self) -> SocketAddr {
        (Ipv6Addr::from(self.ip).to_canonical(), u16::from_le_bytes(self.port)).into()
    }
}

/// The place of the parent of the entry at `place`.
pub(super) fn parent(place: usize) -> Option<usize> {
    place.checked_sub(1).map(|before| before / CHILDREN)
}

pub(super) fn children(table: &[Entry], place: usize) -> impl Iterator<Item = usize> {
    table.iter().skip(place * CHILDREN + 1).take(CHILDREN).map(Entry::rank)
}
