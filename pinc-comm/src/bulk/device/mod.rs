//! The backends of accelerators, under [`bulk`](crate::bulk): stage, enqueue, wait, copy back.
//! What differs between vendors is behind [`Vendor`].

mod hccl;
mod nccl;

use std::ffi::c_void;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

pub(crate) use self::hccl::Hccl;
pub(crate) use self::nccl::Nccl;
use crate::bulk::{Communicator, Flags, Kind, Step, stage_size};
use crate::launch::{Launch, Variables};
use crate::log::{Level, log};
use crate::start_up::StartUp;
use crate::{Error, ErrorKind, Result, host};

const SPIN: Duration = Duration::from_millis(2);
const NAP: Duration = Duration::from_micros(100);

/// An address on the device, or one of the vendor's handles.
type Pointer = *mut c_void;

/// The two buffers on the device, each of [`stage_size`].
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Buffers {
    out: Pointer,
    into: Pointer,
}

/// A vendor's runtime and collectives, with one stream and one stage. All calls come from one
/// thread, in the order given here. Dropping it frees nothing.
pub(crate) trait Vendor: Sized + 'static {
    /// Starts the runtime.
    fn start() -> Result<Self>;

    fn device_count(&self) -> Result<usize>;

    /// Makes `device` this thread's, and creates a stream on it.
    fn select(&mut self, device: usize) -> Result<()>;

    /// What rank 0 gives the others to connect with.
    fn root_info(&self) -> Result<Vec<u8>>;

    /// Collective, and it may never return.
    fn connect(&mut self, root_info: &[u8], rank: usize, size: usize) -> Result<()>;

    /// Makes a stage of twice `bytes`. Atlas 300I Duo wants its communicator first.
    fn allocate(&mut self, bytes: usize) -> Result<()>;

    fn kinds(&self) -> Vec<Kind>;

    /// Copies to the stage, before anything that is enqueued next.
    fn upload(&mut self, bytes: &[u8]) -> Result<()>;

    /// Gives `false` if the hardware cannot do this kind of step.
    fn enqueue(&mut self, step: &Step) -> Result<bool>;

    /// Tells whether all that was enqueued is done.
    fn poll(&mut self) -> Result<bool>;

    /// Copies from the stage.
    fn download(&mut self, bytes: &mut [u8]) -> Result<()>;

    /// Gives back what it has taken so far, and leaves the runtime to its other users.
    fn release(self);
}

struct Device<V>(V);

/// Collective.
pub(crate) fn open<V: Vendor>(
    launch: &Launch,
    start_up: &Arc<StartUp>,
    _: &Flags,
) -> Result<Box<dyn Communicator>> {
    let hosts = start_up.begin().allgather(&[host::here()[0]])?;
    let earlier = hosts[..launch.rank].iter().filter(|&&host| host == hosts[launch.rank]).count();
    let mut vendor = V::start()?;
    match connect(&mut vendor, launch, start_up, launch.local_rank.unwrap_or(earlier)) {
        Ok(()) => Ok(Box::new(Device(vendor))),
        Err(error) => {
            vendor.release();
            Err(error)
        }
    }
}

fn connect(
    vendor: &mut impl Vendor,
    launch: &Launch,
    start_up: &StartUp,
    local_rank: usize,
) -> Result<()> {
    let count = vendor.device_count()?;
    // A launcher may show each rank only its own device.
    let device = Variables::PROCESS.index("PINC_DEVICE")?.unwrap_or(local_rank % count.max(1));
    if device >= count {
        let message = format!("it needs device {device}, and sees {count} devices");
        return Err(Error::new(ErrorKind::Transport, message));
    }
    vendor.select(device)?;
    log(Level::Debug, launch.rank, format_args!("{} uses device {device}", launch.backend));

    // No rank enters a call that it cannot leave before all are ready for it.
    start_up.begin().barrier()?;
    let mut root_info = if launch.rank == 0 { vendor.root_info()? } else { Vec::new() };
    start_up.begin().broadcast_vec(0, &mut root_info)?;
    vendor.connect(&root_info, launch.rank, launch.size).map_err(|error| {
        let advice = format!("it has device {device} of {count}, and each rank needs its own");
        Error::new(error.kind(), format!("{error}; {advice}"))
    })?;
    vendor.allocate(stage_size(launch.size))
}

impl<V: Vendor> Communicator for Device<V> {
    fn kinds(&self) -> Vec<Kind> {
        self.0.kinds()
    }

    fn run(&mut self, step: &mut Step, flags: &Flags) -> Result<bool> {
        if !step.out.is_empty() {
            self.0.upload(&step.out)?;
        }
        let accepted = self.0.enqueue(step)?;
        let enqueued = Instant::now();
        while !self.0.poll()? {
            flags.check()?;
            if enqueued.elapsed() < SPIN { thread::yield_now() } else { thread::sleep(NAP) }
        }
        if accepted && !step.into.is_empty() {
            self.0.download(&mut step.into)?;
        }
        Ok(accepted)
    }

    fn close(self: Box<Self>, _: bool) {
        self.0.release();
    }
}
