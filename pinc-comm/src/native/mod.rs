//! What the backends over native libraries share. Each library has three layers: `sys` declares
//! it, a second turns its handles and statuses into values and results, and the third is the
//! backend.

#[cfg(test)]
pub(crate) mod abi;
mod library;
pub(crate) mod ucs;

pub(crate) use self::library::{Library, candidates, symbols, text};
