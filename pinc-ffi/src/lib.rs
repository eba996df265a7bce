//! libpinc: checks pointers, handles and arguments, and calls pinc-core.
//!
//! The exports are generated from the table in `api/`. Each passes through one fence,
//! [`guard::guard`], to a plain function in [`ncmpix`], [`pinc`] or [`commux`].
//! Pointers from C are only ever held as the types of [`mod@pointer`].

mod commux;
mod constants;
mod fault;
mod guard;
mod handle;
mod ncmpix;
mod pinc;
mod pointer;
mod runtime;

#[allow(clippy::undocumented_unsafe_blocks, reason = "api/emit/rust.py says why they are sound")]
mod exports {
    use std::ffi::c_char;

    use pinc_core::DataType;

    use crate::guard::{guard, guard_commux};
    use crate::handle::Handle;
    use crate::ncmpix::data::{self, Buffer, Item, Place, Verb};
    use crate::pointer::{In, Out, Text};
    use crate::{commux, ncmpix};

    /// Some `pinc_*` functions take an open file. They live in `ncmpix`, which depends on `pinc`.
    mod pinc {
        pub(super) use crate::guard::inq_last_error;
        pub(super) use crate::ncmpix::extensions::*;
        pub(super) use crate::pinc::*;
    }

    include!("../generated/exports.rs");
}

// The unwinder is linked in, so that the library needs the C library and nothing else.
#[cfg(target_env = "gnu")]
#[link(name = "gcc_eh", kind = "static", modifiers = "-bundle")]
unsafe extern "C" {}
