//! A job over another library's messages.

use std::thread;
use std::time::Duration;

use crate::comm::START_UP;
use crate::endpoint::{Endpoint, Progress};
use crate::os::Timer;
use crate::wire::callbacks::{Callbacks, Functions};
use crate::wire::tagged::Tagged;
use crate::{Error, ErrorKind, Result, World, interrupt, launch};

/// A wait for the other ranks first keeps its core for this long.
const YIELDING: Duration = Duration::from_millis(10);
const NAP: Duration = Duration::from_micros(200);

impl World {
    /// All ranks of a `PINC_Wire`. Collective.
    ///
    /// # Safety
    /// The functions keep the contract of `pinc/wire.h`.
    #[doc(hidden)]
    pub unsafe fn over_wire(
        name: &str,
        (rank, size): (usize, usize),
        is_concurrent: bool,
        functions: Functions,
    ) -> Result<Self> {
        // SAFETY: as the caller promises.
        let mut library = unsafe { Callbacks::new(name, functions) }?;
        let (mut timer, timeout) = (Timer::start(), launch::timeout()?);
        while !library.connect()? {
            let waited = timer.elapsed();
            if waited >= timeout {
                let message = format!(
                    "rank {rank} waited {waited:.1?} for all {size} ranks to make their first call \
                     on this group of {name}; PINC_TIMEOUT sets how long"
                );
                return Err(Error::new(ErrorKind::Timeout, message));
            }
            interrupt::check(waited, rank, START_UP)?;
            timer.sleep(NAP, |nap| {
                if waited < YIELDING { thread::yield_now() } else { thread::sleep(nap) }
            });
        }
        let progress = if is_concurrent { Progress::AnyThread } else { Progress::OwnCalls };
        Self::new(Endpoint::new(name, (rank, size), progress, Tagged::new(library, size)))
    }
}
