//! What pinc needs of Linux: sockets, sleeps, clocks, forks and signals.

pub(crate) mod fork;
mod openmp;
mod poll;
mod process;
mod socket;
mod timer;

pub use self::openmp::unbound;
pub(crate) use self::poll::{Interest, Waker, poll};
pub(crate) use self::process::keeping_signals;
pub use self::process::{random, reserve_standard_descriptors, without_signals};
pub(crate) use self::socket::{Socket, is_own_user};
pub(crate) use self::timer::Timer;
