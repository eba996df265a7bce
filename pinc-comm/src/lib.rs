//! Ranks and bytes: how the processes of a pinc job find and talk to each other.
//!
//! Programs use a [`World`]. Transports implement [`Comm`], a pairwise exchange of owned
//! buffers over which every collective is written once. This crate knows nothing of NetCDF.
//!
//! ```
//! use pinc_comm::{Reduce, World};
//!
//! let totals = World::threads(4, |world| {
//!     let mut total = [world.rank() as u64];
//!     world.allreduce(&mut total, Reduce::Sum)?;
//!     Ok::<_, pinc_comm::Error>(total[0])
//! })?;
//! assert_eq!(totals, [6, 6, 6, 6]);
//! # Ok::<_, pinc_comm::Error>(())
//! ```

#[cfg(not(all(target_os = "linux", target_pointer_width = "64")))]
compile_error!("pinc runs on 64-bit Linux");

mod backend;
mod bootstrap;
mod buffer;
mod bulk;
mod comm;
pub mod conformance;
mod endpoint;
mod error;
mod host;
mod interrupt;
mod launch;
mod log;
mod native;
mod number;
mod os;
mod start_up;
mod stopwatch;
mod text;
mod threads;
mod varint;
mod wire;
mod world;

pub use buffer::Buffer;
pub use comm::{Call, Channel, Combine, Comm, Expected, Message};
pub use error::{Error, ErrorKind, Result};
pub use number::{Number, Reduce};
pub use threads::ThreadComm;
pub use world::World;

/// What pinc's other crates need beyond the public API. It may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use crate::buffer::SharedMemory;
    pub use crate::endpoint::{end_library, expect_threads};
    pub use crate::interrupt::{WaitHook, set_wait_hook};
    pub use crate::launch::{Backend, Launch, MeetingPoint, nodes};
    pub use crate::log::{Level, log, log_enabled, own_log_level};
    pub use crate::os::{random, reserve_standard_descriptors, unbound, without_signals};
    pub use crate::stopwatch::{Clock, CommTimes, Stopwatch, first_start};
    pub use crate::text::{Escaped, drives_terminals};
    pub use crate::varint::{Reader, Writer};
    pub use crate::wire::callbacks::Functions;
    pub use crate::world::Session;

    /// Reads `bytes` as each kind of message that a rank takes from the network.
    pub fn decode_any(bytes: &[u8]) {
        use crate::wire::{Head, tcp};
        let _ = (tcp::Hello::decode(bytes), tcp::Reply::decode(bytes));
        let _ = Head::parse(bytes).map(|head| (head.route(), head.name().len()));
        crate::endpoint::decode_control(bytes);
    }
}
