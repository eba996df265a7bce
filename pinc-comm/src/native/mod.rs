//! What the backends over native libraries share. Each library has three layers: `sys` declares
//! it, a second turns its handles and statuses into values and results, and the third is the
//! backend.

#[cfg(test)]
pub(crate) mod abi;
mod library;
mod process;

pub(crate) use self::library::{Library, candidates, symbols, text};
pub(crate) use self::process::with_defaults;
pub use self::process::{reserve_standard_descriptors, without_signals};
