//! The backends that a job of processes can ask for.

use std::fmt;
use std::str::FromStr;

use crate::text::Escaped;
use crate::{Error, Result};

/// A value of `PINC_BACKEND`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Backend {
    /// Shared memory within a host. Between hosts, UCX if it works on every rank, or else TCP.
    #[default]
    Auto,
    /// Plain sockets.
    Tcp,
    /// Shared memory within a host, and sockets between hosts.
    Shm,
    /// UCX's tag matching.
    Ucx,
    /// UCC's collectives.
    Ucc,
    /// Huawei Ascend devices.
    Hccl,
    /// NVIDIA devices.
    Nccl,
}

impl Backend {
    /// Every value.
    pub const ALL: [Self; 7] =
        [Self::Auto, Self::Tcp, Self::Shm, Self::Ucx, Self::Ucc, Self::Hccl, Self::Nccl];

    /// As the user writes it.
    pub fn name(self) -> &'static str {
        ["auto", "tcp", "shm", "ucx", "ucc", "hccl", "nccl"][self as usize]
    }

    pub(crate) fn is_named(self) -> bool {
        self != Self::Auto
    }
}

impl fmt::Display for Backend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Backend {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        Self::ALL.into_iter().find(|backend| backend.name() == name).ok_or_else(|| {
            let (name, all) = (Escaped(name), Self::ALL.map(Self::name).join(", "));
            Error::invalid(format!("there is no backend `{name}`, only {all}"))
        })
    }
}
