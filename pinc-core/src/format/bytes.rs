//! The bytes of an attribute.

use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use crate::{Result, memory};

/// Most values are this short, and need no allocation.
const INLINE: usize = 22;
/// Longer ones are shared, so that a copy of a header costs no more memory for them.
const OWNED: usize = 4096;

#[derive(Clone)]
pub(super) enum Bytes {
    Inline(u8, [u8; INLINE]),
    Owned(Box<[u8]>),
    Shared(Arc<Vec<u8>>),
}

impl Bytes {
    /// `len` bytes that `fill` is given as zeros, and its result.
    #[inline]
    pub(super) fn build<T>(len: usize, fill: impl FnOnce(&mut [u8]) -> T) -> Result<(Self, T)> {
        if len <= INLINE {
            let mut bytes = [0; INLINE];
            let result = fill(&mut bytes[..len]);
            return Ok((Self::Inline(len as u8, bytes), result));
        }
        let mut bytes = match len <= OWNED {
            true => vec![0; len],
            false => memory::zeroed(len, "bytes of an attribute")?,
        };
        let result = fill(&mut bytes);
        Ok((bytes.into(), result))
    }

    #[inline]
    pub(super) fn copy_of(given: &[u8]) -> Result<Self> {
        Self::build(given.len(), |bytes| bytes.copy_from_slice(given)).map(|(bytes, ())| bytes)
    }
}

impl From<Vec<u8>> for Bytes {
    fn from(bytes: Vec<u8>) -> Self {
        if bytes.len() <= OWNED { Self::Owned(bytes.into()) } else { Self::Shared(bytes.into()) }
    }
}

impl Deref for Bytes {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        match self {
            Self::Inline(len, bytes) => &bytes[..usize::from(*len)],
            Self::Owned(bytes) => bytes,
            Self::Shared(bytes) => bytes,
        }
    }
}

impl PartialEq for Bytes {
    fn eq(&self, other: &Self) -> bool {
        **self == **other
    }
}

impl Eq for Bytes {}

impl fmt::Debug for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (**self).fmt(f)
    }
}
