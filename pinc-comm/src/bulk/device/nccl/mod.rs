//! NVIDIA's devices.

mod sys;

use std::ffi::c_int;
use std::ptr::{null, null_mut};
use std::sync::OnceLock;
use std::thread;

use self::sys::*;
use super::{Buffers, NAP, Pointer, Vendor};
use crate::bulk::{Action, Kind, Part, Step};
use crate::native::{Library, candidates, text};
use crate::{Error, Result};

fn collectives() -> Result<&'static Collectives> {
    static LIBRARY: OnceLock<Result<Collectives>> = OnceLock::new();
    let load =
        || Library::open(candidates("PINC_NCCL_LIBRARY", ["libnccl.so.2"]), Library::PRIVATE);
    LIBRARY.get_or_init(|| Collectives::find(&load()?)).as_ref().map_err(Clone::clone)
}

fn driver() -> Result<&'static Cuda> {
    static LIBRARY: OnceLock<Result<Cuda>> = OnceLock::new();
    let load =
        || Library::open(candidates("PINC_CUDA_LIBRARY", ["libcuda.so.1"]), Library::PRIVATE);
    LIBRARY.get_or_init(|| Cuda::find(&load()?)).as_ref().map_err(Clone::clone)
}

/// Each handle is null until it is made.
#[derive(Debug)]
pub(crate) struct Nccl {
    cuda: &'static Cuda,
    nccl: &'static Collectives,
    device: Option<c_int>,
    stream: Pointer,
    stage: Buffers,
    comm: Pointer,
}

impl Nccl {
    /// Loads the libraries, and says which they are.
    pub(crate) fn load() -> Result<String> {
        let (nccl, mut code) = (collectives()?, 0);
        // SAFETY: the pointer is valid for the call.
        unsafe { (nccl.ncclGetVersion)(&mut code) };
        // Up to 2.8, the minor version had one digit.
        let major = if code < 10000 { 1000 } else { 10000 };
        let version = format!("{}.{}.{}", code / major, code % major / 100, code % 100);
        let found = format!("NCCL {version} from {}", nccl.origin);
        let cuda = driver().map_err(|it| Error::transport(format!("{found} has no driver"), it))?;
        Ok(format!("{found}, with CUDA from {}", cuda.origin))
    }

    fn check(&self, function: &str, code: c_int) -> Result<()> {
        if code == 0 || (code == NCCL_IN_PROGRESS && function.starts_with("nccl")) {
            return Ok(());
        }
        let (mut meaning, mut detail) = (null(), null());
        // SAFETY: each gives null, or a string that lasts until this thread's next call.
        let words = unsafe {
            if function.starts_with("nccl") {
                meaning = (self.nccl.ncclGetErrorString)(code);
                detail = self.nccl.ncclGetLastError.map_or(null(), |last| last(self.comm));
            } else {
                (self.cuda.cuGetErrorString)(code, &mut meaning);
            }
            [format!("error {code}"), text(meaning), text(detail)]
        };
        let words: Vec<_> = words.into_iter().filter(|words| !words.is_empty()).collect();
        Err(Error::transport(function, words.join(", ")))
    }

    /// Whether the last call has taken effect. Under `NCCL_COMM_BLOCKING=0`, it returns before that.
    fn is_settled(&self) -> Result<bool> {
        let mut state = 0;
        // SAFETY: the communicator is open, and `state` is valid for the call.
        let asked = unsafe { (self.nccl.ncclCommGetAsyncError)(self.comm, &mut state) };
        self.check("ncclCommGetAsyncError", if asked == 0 { state } else { asked })?;
        Ok(state == 0)
    }

    fn exchange(&self, sends: &[Part], receives: &[Part]) -> Result<()> {
        let &Self { nccl, comm, stream, stage, .. } = self;
        let sends = sends.iter().map(|part| ("ncclSend", nccl.ncclSend, stage.out, part));
        let receives = receives.iter().map(|part| ("ncclRecv", nccl.ncclRecv, stage.into, part));
        // SAFETY: the parts lie within the stage. The group is closed even after a failure.
        unsafe {
            self.check("ncclGroupStart", (nccl.ncclGroupStart)())?;
            let posted = sends.chain(receives).try_for_each(|(name, function, base, part)| {
                let (buffer, peer) = (base.wrapping_byte_add(part.offset), part.peer as c_int);
                self.check(name, function(buffer, part.len, NCCL_UINT8, peer, comm, stream))
            });
            let code = (nccl.ncclGroupEnd)();
            posted.and(self.check("ncclGroupEnd", code))
        }
    }
}

impl Vendor for Nccl {
    fn start() -> Result<Self> {
        let this = Self {
            cuda: driver()?,
            nccl: collectives()?,
            device: None,
            stream: null_mut(),
            stage: Buffers::default(),
            comm: null_mut(),
        };
        // SAFETY: it takes no pointers, and may be called again and again.
        this.check("cuInit", unsafe { (this.cuda.cuInit)(0) })?;
        Ok(this)
    }

    fn device_count(&self) -> Result<usize> {
        let mut count = 0;
        // SAFETY: the pointer is valid for the call.
        self.check("cuDeviceGetCount", unsafe { (self.cuda.cuDeviceGetCount)(&mut count) })?;
        Ok(count as usize)
    }

    fn select(&mut self, ordinal: usize) -> Result<()> {
        let (cuda, mut device, mut context) = (self.cuda, 0, null_mut());
        // SAFETY: the pointers are valid for their calls, and the context is made current first.
        unsafe {
            self.check("cuDeviceGet", (cuda.cuDeviceGet)(&mut device, ordinal as c_int))?;
            // PyTorch uses the primary context too, which counts its users.
            let code = (cuda.cuDevicePrimaryCtxRetain)(&mut context, device);
            self.check("cuDevicePrimaryCtxRetain", code)?;
            self.device = Some(device);
            self.check("cuCtxSetCurrent", (cuda.cuCtxSetCurrent)(context))?;
            let code = (cuda.cuStreamCreate)(&mut self.stream, CU_STREAM_NON_BLOCKING);
            self.check("cuStreamCreate", code)
        }
    }

    fn allocate(&mut self, bytes: usize) -> Result<()> {
        let cuda = self.cuda;
        // SAFETY: the pointers are valid for their calls.
        unsafe {
            let code = (cuda.cuMemAlloc_v2)(&mut self.stage.out, bytes);
            self.check("cuMemAlloc", code)?;
            let code = (cuda.cuMemAlloc_v2)(&mut self.stage.into, bytes);
            self.check("cuMemAlloc", code)
        }
    }

    fn root_info(&self) -> Result<Vec<u8>> {
        let mut id = UniqueId([0; NCCL_UNIQUE_ID_BYTES]);
        // SAFETY: the pointer is valid for the call.
        self.check("ncclGetUniqueId", unsafe { (self.nccl.ncclGetUniqueId)(&mut id) })?;
        Ok(id.0.into())
    }

    fn connect(&mut self, root_info: &[u8], rank: usize, size: usize) -> Result<()> {
        let (id, mut comm) = (UniqueId(std::array::from_fn(|at| root_info[at])), null_mut());
        // SAFETY: the pointer is valid for the call.
        let code =
            unsafe { (self.nccl.ncclCommInitRank)(&mut comm, size as c_int, id, rank as c_int) };
        self.check("ncclCommInitRank", code)?;
        self.comm = comm;
        while code == NCCL_IN_PROGRESS && !self.is_settled()? {
            thread::sleep(NAP);
        }
        Ok(())
    }

    fn kinds(&self) -> Vec<Kind> {
        vec![Kind::Broadcast, Kind::Allgather, Kind::Grouped]
    }

    fn upload(&mut self, bytes: &[u8]) -> Result<()> {
        let copy = self.cuda.cuMemcpyHtoDAsync_v2;
        // SAFETY: the stage holds any step, whose buffers last until the stream is done.
        self.check("cuMemcpyHtoDAsync", unsafe {
            copy(self.stage.out, bytes.as_ptr(), bytes.len(), self.stream)
        })
    }

    fn enqueue(&mut self, step: &Step) -> Result<bool> {
        let Self { nccl, comm, stream, stage: Buffers { out, into }, .. } = *self;
        match &step.action {
            Action::Exchange { sends, receives, .. } => self.exchange(sends, receives)?,
            &Action::Broadcast { root } => {
                let (len, root) = (step.out.len().max(step.into.len()), root as c_int);
                // SAFETY: the stage holds any step.
                let code =
                    unsafe { (nccl.ncclBroadcast)(out, into, len, NCCL_UINT8, root, comm, stream) };
                self.check("ncclBroadcast", code)?;
            }
            Action::Allgather => {
                // SAFETY: as above.
                let code = unsafe {
                    (nccl.ncclAllGather)(out, into, step.out.len(), NCCL_UINT8, comm, stream)
                };
                self.check("ncclAllGather", code)?;
            }
        }
        Ok(true)
    }

    fn poll(&mut self) -> Result<bool> {
        if !self.is_settled()? {
            return Ok(false);
        }
        // SAFETY: the stream is open.
        match unsafe { (self.cuda.cuStreamQuery)(self.stream) } {
            CUDA_ERROR_NOT_READY => Ok(false),
            code => self.check("cuStreamQuery", code).map(|()| true),
        }
    }

    fn download(&mut self, bytes: &mut [u8]) -> Result<()> {
        let Self { cuda, stream, stage, .. } = *self;
        // SAFETY: the stage holds any step. The stream has only this copy to wait for.
        unsafe {
            let code =
                (cuda.cuMemcpyDtoHAsync_v2)(bytes.as_mut_ptr(), stage.into, bytes.len(), stream);
            self.check("cuMemcpyDtoHAsync", code)?;
            self.check("cuStreamSynchronize", (cuda.cuStreamSynchronize)(stream))
        }
    }

    fn release(self) {
        let Self { cuda, stream, stage, .. } = self;
        // SAFETY: each handle is given back once, and only when no work can use it any more.
        unsafe {
            // Unlike ncclCommDestroy, this waits for no other rank, and ends a stuck step.
            if !self.comm.is_null() && (self.nccl.ncclCommAbort)(self.comm) != 0 {
                return;
            }
            for buffer in [stage.out, stage.into].into_iter().filter(|it| !it.is_null()) {
                (cuda.cuMemFree_v2)(buffer);
            }
            if !stream.is_null() {
                (cuda.cuStreamDestroy_v2)(stream);
            }
            let _ = self.device.map(|device| (cuda.cuDevicePrimaryCtxRelease_v2)(device));
        }
    }
}
