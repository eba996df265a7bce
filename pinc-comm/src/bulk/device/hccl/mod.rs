//! Huawei's Ascend devices.

mod load;
mod sys;

use std::ffi::c_int;
use std::ptr::{null, null_mut};

use self::load::{Cann, cann};
use self::sys::*;
use super::{Buffers, Pointer, Vendor};
use crate::bulk::{Action, Kind, Part, Step};
use crate::native::text;
use crate::{Error, Result};

const U8: c_int = HCCL_DATA_TYPE_UINT8;
/// Far longer than a sound step takes: it is not certain that a stream can be waited for again.
const POLL_MILLISECONDS: i32 = 10_000;

/// Each handle is null until it is made.
#[derive(Debug)]
pub(crate) struct Hccl {
    acl: &'static Acl,
    hccl: &'static Collectives,
    device: Option<i32>,
    stream: Pointer,
    stage: Buffers,
    stage_size: usize,
    comm: Pointer,
    rank: usize,
    size: usize,
    /// Whether the stream may have work that will never end.
    is_stuck: bool,
}

impl Hccl {
    /// Loads the libraries, and says which they are.
    pub(crate) fn load() -> Result<String> {
        let (Cann { acl, hccl }, mut record) = (cann()?, [0; VERSION_BYTES]);
        // SAFETY: the record has room for the struct, which begins with a string, and ends with a NUL.
        let version = unsafe {
            let is_known = acl
                .aclsysGetCANNVersion
                .is_some_and(|ask| ask(ACL_PKG_NAME_CANN, record.as_mut_ptr()) == 0);
            if is_known { format!(" of CANN {}", text(record.as_ptr())) } else { String::new() }
        };
        Ok(format!("HCCL{version} from {}, with ACL from {}", hccl.origin, acl.origin))
    }

    fn check(&self, function: &str, code: c_int) -> Result<()> {
        if code == 0 {
            return Ok(());
        }
        let explain = self.hccl.HcclGetErrorString.filter(|_| function.starts_with("Hccl"));
        // SAFETY: each gives null or a string that lasts until this thread's next call.
        let words = unsafe {
            [explain.map(|it| text(it(code))), self.acl.aclGetRecentErrMsg.map(|it| text(it()))]
        };
        let words = words.into_iter().flatten().filter(|words| !words.is_empty());
        let words: Vec<_> = [format!("error {code}")].into_iter().chain(words).collect();
        Err(Error::transport(function, words.join(", ")))
    }

    /// Sends and receives, in an order that all ranks share: one at a time, they cannot deadlock.
    fn items(&self, sends: &[Part], receives: &[Part]) -> Vec<Item> {
        let item = |kind, base: Pointer, part: &Part| Item {
            kind,
            buffer: base.wrapping_byte_add(part.offset),
            count: part.len as u64,
            data_type: U8,
            peer: part.peer as u32,
        };
        let mut items: Vec<_> = sends.iter().map(|it| item(0, self.stage.out, it)).collect();
        items.extend(receives.iter().map(|it| item(1, self.stage.into, it)));
        let me = self.rank as u32;
        items.sort_by_key(|it| (it.peer ^ me, if it.kind == 0 { me } else { it.peer }));
        items
    }

    /// The last function called, and its result.
    fn exchange(&self, kind: Kind, sends: &[Part], receives: &[Part]) -> (&str, c_int) {
        let &Self { hccl, comm, stream, stage, .. } = self;
        let mut items = self.items(sends, receives);
        // SAFETY: the parts lie within the stage. HCCL reads the items and tables in the call.
        unsafe {
            match (kind, hccl.HcclBatchSendRecv, hccl.HcclAlltoAllV) {
                (Kind::Grouped, Some(batch), _) if !items.is_empty() => (
                    "HcclBatchSendRecv",
                    batch(items.as_mut_ptr(), items.len() as u32, comm, stream),
                ),
                (Kind::AllToAll, _, Some(all_to_all)) => {
                    let tables = [sends, receives].map(|parts| Part::table(parts, self.size));
                    let [[a, b], [c, d]] =
                        tables.each_ref().map(|it| it.each_ref().map(|it| it.as_ptr()));
                    (
                        "HcclAlltoAllV",
                        all_to_all(stage.out, a, b, U8, stage.into, c, d, U8, comm, stream),
                    )
                }
                _ => {
                    let mut results = items.iter().map(|it| {
                        let (name, function) =
                            [("HcclSend", hccl.HcclSend), ("HcclRecv", hccl.HcclRecv)]
                                [it.kind as usize];
                        (name, function(it.buffer, it.count, U8, it.peer, comm, stream))
                    });
                    results.find(|(_, code)| *code != 0).unwrap_or(("", 0))
                }
            }
        }
    }
}

impl Vendor for Hccl {
    fn start() -> Result<Self> {
        let Cann { acl, hccl } = cann()?;
        let this = Self {
            acl,
            hccl,
            device: None,
            stream: null_mut(),
            stage: Buffers::default(),
            stage_size: 0,
            comm: null_mut(),
            rank: 0,
            size: 0,
            is_stuck: false,
        };
        // SAFETY: a null path means no configuration file.
        match unsafe { (acl.aclInit)(null()) } {
            // PyTorch was first.
            ACL_ERROR_REPEAT_INITIALIZE => {}
            code => this.check("aclInit", code)?,
        }
        Ok(this)
    }

    fn device_count(&self) -> Result<usize> {
        let mut count = 0;
        // SAFETY: the pointer is valid for the call.
        self.check("aclrtGetDeviceCount", unsafe { (self.acl.aclrtGetDeviceCount)(&mut count) })?;
        Ok(count as usize)
    }

    fn select(&mut self, device: usize) -> Result<()> {
        let acl = self.acl;
        // SAFETY: the pointers are valid for their calls, and the device is set first.
        unsafe {
            self.check("aclrtSetDevice", (acl.aclrtSetDevice)(device as i32))?;
            self.device = Some(device as i32);
            let code = (acl.aclrtCreateStream)(&mut self.stream);
            self.check("aclrtCreateStream", code)
        }
    }

    fn allocate(&mut self, bytes: usize) -> Result<()> {
        let (acl, policy) = (self.acl, ACL_MEM_MALLOC_HUGE_FIRST);
        self.stage_size = bytes;
        // SAFETY: the pointers are valid for their calls.
        unsafe {
            let code = (acl.aclrtMalloc)(&mut self.stage.out, bytes, policy);
            self.check("aclrtMalloc", code)?;
            let code = (acl.aclrtMalloc)(&mut self.stage.into, bytes, policy);
            self.check("aclrtMalloc", code)
        }
    }

    fn root_info(&self) -> Result<Vec<u8>> {
        let mut info = vec![0; ROOT_INFO_BYTES];
        // SAFETY: it writes that many bytes.
        self.check("HcclGetRootInfo", unsafe { (self.hccl.HcclGetRootInfo)(info.as_mut_ptr()) })?;
        Ok(info)
    }

    fn connect(&mut self, root_info: &[u8], rank: usize, size: usize) -> Result<()> {
        let (info, mut comm) = (root_info[..ROOT_INFO_BYTES].as_ptr(), null_mut());
        // SAFETY: it reads that many bytes, and writes a handle.
        let code =
            unsafe { (self.hccl.HcclCommInitRootInfo)(size as u32, info, rank as u32, &mut comm) };
        self.check("HcclCommInitRootInfo", code)?;
        (self.comm, self.rank, self.size) = (comm, rank, size);
        Ok(())
    }

    fn kinds(&self) -> Vec<Kind> {
        let mut kinds = vec![Kind::Broadcast, Kind::Allgather, Kind::Paired];
        kinds.extend(self.hccl.HcclBatchSendRecv.map(|_| Kind::Grouped));
        kinds.extend(self.hccl.HcclAlltoAllV.map(|_| Kind::AllToAll));
        kinds
    }

    fn upload(&mut self, bytes: &[u8]) -> Result<()> {
        let (from, kind) = (bytes.as_ptr().cast_mut().cast(), ACL_MEMCPY_HOST_TO_DEVICE);
        // SAFETY: it only reads `bytes`, before it returns, and checks the size of the stage.
        let code = unsafe {
            (self.acl.aclrtMemcpy)(self.stage.out, self.stage_size, from, bytes.len(), kind)
        };
        self.check("aclrtMemcpy", code)
    }

    fn enqueue(&mut self, step: &Step) -> Result<bool> {
        self.is_stuck = true;
        let Self { hccl, comm, stream, stage, .. } = *self;
        let len = step.out.len() as u64;
        let (function, code) = match &step.action {
            Action::Exchange { kind, sends, receives } => self.exchange(*kind, sends, receives),
            &Action::Broadcast { root } => {
                let buffer = if root == self.rank { stage.out } else { stage.into };
                let len = len.max(step.into.len() as u64);
                // SAFETY: the stage holds any step.
                ("HcclBroadcast", unsafe {
                    (hccl.HcclBroadcast)(buffer, len, U8, root as u32, comm, stream)
                })
            }
            // SAFETY: as above.
            Action::Allgather => ("HcclAllGather", unsafe {
                (hccl.HcclAllGather)(stage.out, stage.into, len, U8, comm, stream)
            }),
        };
        if code == HCCL_E_NOT_SUPPORT {
            Ok(false)
        } else {
            self.check(function, code).map(|()| true)
        }
    }

    /// Without `aclrtStreamQuery` this blocks, and after a failure the thread may be left behind.
    fn poll(&mut self) -> Result<bool> {
        let (mut fault, mut status) = (0, ACL_STREAM_STATUS_COMPLETE);
        // SAFETY: the stream and the communicator are open, and the pointers are valid for the calls.
        let code = unsafe {
            let asked = self.acl.aclrtStreamQuery.map_or(0, |ask| ask(self.stream, &mut status));
            self.check("aclrtStreamQuery", asked)?;
            let code = match self.acl.aclrtSynchronizeStreamWithTimeout {
                _ if status != ACL_STREAM_STATUS_COMPLETE => ACL_ERROR_RT_STREAM_SYNC_TIMEOUT,
                Some(synchronize) => synchronize(self.stream, POLL_MILLISECONDS),
                None => (self.acl.aclrtSynchronizeStream)(self.stream),
            };
            // Some chips refuse the question, which is no fault.
            let _ = self.hccl.HcclGetCommAsyncError.map(|ask| ask(self.comm, &mut fault));
            code
        };
        self.check("HcclGetCommAsyncError", fault)?;
        if code != ACL_ERROR_RT_STREAM_SYNC_TIMEOUT {
            self.check("aclrtSynchronizeStream", code)?;
            self.is_stuck = false;
        }
        Ok(!self.is_stuck)
    }

    fn download(&mut self, bytes: &mut [u8]) -> Result<()> {
        let (to, len, kind) = (bytes.as_mut_ptr().cast(), bytes.len(), ACL_MEMCPY_DEVICE_TO_HOST);
        // SAFETY: it writes `bytes` before it returns, from a stage that holds any step.
        self.check("aclrtMemcpy", unsafe {
            (self.acl.aclrtMemcpy)(to, len, self.stage.into, len, kind)
        })
    }

    fn release(self) {
        let Self { acl, stream, stage, .. } = self;
        // SAFETY: each handle is given back once, and only when no work can use it any more.
        unsafe {
            // A plain destroy would wait for a stuck stream. If it cannot be stopped, all is left.
            let mut destroy = Some(acl.aclrtDestroyStream).filter(|_| !stream.is_null());
            if self.is_stuck {
                let is_stopped = acl.aclrtStreamAbort.is_some_and(|abort| abort(stream) == 0);
                let force = acl.aclrtDestroyStreamForce.filter(|_| !is_stopped);
                if !is_stopped && force.is_none_or(|force| force(stream) != 0) {
                    return;
                }
                destroy = acl.aclrtDestroyStreamForce.filter(|_| is_stopped);
            }
            if !self.comm.is_null() {
                (self.hccl.HcclCommDestroy)(self.comm);
            }
            for buffer in [stage.out, stage.into].into_iter().filter(|it| !it.is_null()) {
                (acl.aclrtFree)(buffer);
            }
            let _ = destroy.map(|destroy| destroy(stream));
            // This counts its users. ACL itself is never ended: it cannot be started anew with
            // another configuration.
            let _ = self.device.map(|device| (acl.aclrtResetDevice)(device));
        }
    }
}
