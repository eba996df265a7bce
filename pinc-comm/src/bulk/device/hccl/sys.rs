//! The parts of HCCL and of ACL, its device runtime, that pinc calls. Functions that older
//! releases of CANN may lack are optional.

use std::ffi::{c_char, c_int};

use crate::bulk::device::Pointer;
use crate::native::symbols;

pub(super) const ROOT_INFO_BYTES: usize = 4108;
/// Well above the size of an `aclCANNPackageVersion`.
pub(super) const VERSION_BYTES: usize = 4096;
pub(super) const ACL_PKG_NAME_CANN: c_int = 0;
pub(super) const ACL_STREAM_STATUS_COMPLETE: c_int = 0;
pub(super) const HCCL_DATA_TYPE_UINT8: c_int = 7;
pub(super) const HCCL_E_NOT_SUPPORT: c_int = 5;
pub(super) const ACL_ERROR_REPEAT_INITIALIZE: c_int = 100_002;
pub(super) const ACL_ERROR_RT_STREAM_SYNC_TIMEOUT: c_int = 507_046;
pub(super) const ACL_MEM_MALLOC_HUGE_FIRST: c_int = 0;
pub(super) const ACL_MEMCPY_HOST_TO_DEVICE: c_int = 1;
pub(super) const ACL_MEMCPY_DEVICE_TO_HOST: c_int = 2;

/// An `HcclSendRecvItem`.
#[repr(C)]
pub(super) struct Item {
    /// 0 sends, and 1 receives.
    pub(super) kind: c_int,
    pub(super) buffer: Pointer,
    pub(super) count: u64,
    pub(super) data_type: c_int,
    pub(super) peer: u32,
}

symbols! {
    Acl {
        aclInit(*const c_char) -> c_int;
        aclrtGetDeviceCount(*mut u32) -> c_int;
        aclrtSetDevice(i32) -> c_int;
        aclrtResetDevice(i32) -> c_int;
        aclrtCreateStream(*mut Pointer) -> c_int;
        aclrtSynchronizeStream(Pointer) -> c_int;
        aclrtDestroyStream(Pointer) -> c_int;
        aclrtMalloc(*mut Pointer, usize, c_int) -> c_int;
        aclrtFree(Pointer) -> c_int;
        aclrtMemcpy(Pointer, usize, Pointer, usize, c_int) -> c_int;
    }
    optional {
        aclsysGetCANNVersion(c_int, *mut c_char) -> c_int;
        aclrtStreamQuery(Pointer, *mut c_int) -> c_int;
        aclrtSynchronizeStreamWithTimeout(Pointer, i32) -> c_int;
        aclrtStreamAbort(Pointer) -> c_int;
        aclrtDestroyStreamForce(Pointer) -> c_int;
        aclGetRecentErrMsg() -> *const c_char;
    }
}

symbols! {
    Collectives {
        HcclAllGather(Pointer, Pointer, u64, c_int, Pointer, Pointer) -> c_int;
        HcclGetRootInfo(*mut u8) -> c_int;
        HcclCommInitRootInfo(u32, *const u8, u32, *mut Pointer) -> c_int;
        HcclCommDestroy(Pointer) -> c_int;
        HcclBroadcast(Pointer, u64, c_int, u32, Pointer, Pointer) -> c_int;
        HcclSend(Pointer, u64, c_int, u32, Pointer, Pointer) -> c_int;
        HcclRecv(Pointer, u64, c_int, u32, Pointer, Pointer) -> c_int;
    }
    optional {
        HcclBatchSendRecv(*mut Item, u32, Pointer, Pointer) -> c_int;
        HcclAlltoAllV(
            Pointer, *const u64, *const u64, c_int,
            Pointer, *const u64, *const u64, c_int,
            Pointer, Pointer,
        ) -> c_int;
        HcclGetCommAsyncError(Pointer, *mut c_int) -> c_int;
        HcclGetErrorString(c_int) -> *const c_char;
    }
}
