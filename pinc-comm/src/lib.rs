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
mod buffer;
mod bulk;
mod collective;
mod comm;
pub mod conformance;
mod device;
mod error;
mod host;
mod interrupt;
mod job;
mod launch;
mod log;
mod native;
mod number;
mod openmp;
mod session;
mod stall;
mod start_up;
mod tcp;
mod text;
mod threads;
mod ucc;
mod ucx;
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
    pub use crate::backend::Backend;
    pub use crate::interrupt::{WaitHook, set_wait_hook};
    pub use crate::launch::{Launch, MeetingPoint, nodes, random};
    pub use crate::log::{Level, log, log_enabled};
    pub use crate::native::{reserve_standard_descriptors, without_signals};
    pub use crate::openmp::unbound;
    pub use crate::session::Session;
    pub use crate::stall::expect_threads;
    pub use crate::tcp::decode_any;
    pub use crate::text::{Escaped, drives_terminals};
    pub use crate::wire::{Reader, Writer};
}
