//! How pinc-core starts a thread.

use std::fmt::Display;
use std::thread::Builder;

use pinc_comm::internal::{unbound, without_signals};

/// Has `spawn` start the thread `pinc-NAME`, with all signals blocked. So a signal goes to one of
/// the program's threads, and waits if they have blocked it.
pub(crate) fn start<T>(name: impl Display, spawn: impl FnOnce(Builder) -> T) -> T {
    unbound(|| without_signals(|| spawn(Builder::new().name(format!("pinc-{name}")))))
}
