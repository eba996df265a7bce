//! The parts of NCCL and of CUDA's driver that pinc calls. NCCL has CUDA's runtime linked in, and
//! that works in whatever context the driver has made current.

use std::ffi::{c_char, c_int};

use crate::bulk::device::Pointer;
use crate::native::symbols;

pub(super) const NCCL_UNIQUE_ID_BYTES: usize = 128;
pub(super) const NCCL_UINT8: c_int = 1;
pub(super) const NCCL_IN_PROGRESS: c_int = 7;
pub(super) const CUDA_ERROR_NOT_READY: c_int = 600;
pub(super) const CU_STREAM_NON_BLOCKING: u32 = 1;

/// It is passed by value.
#[repr(C)]
pub(super) struct UniqueId(pub(super) [u8; NCCL_UNIQUE_ID_BYTES]);

symbols! {
    Cuda {
        cuInit(u32) -> c_int;
        cuGetErrorString(c_int, *mut *const c_char) -> c_int;
        cuDeviceGetCount(*mut c_int) -> c_int;
        cuDeviceGet(*mut c_int, c_int) -> c_int;
        cuDevicePrimaryCtxRetain(*mut Pointer, c_int) -> c_int;
        cuDevicePrimaryCtxRelease_v2(c_int) -> c_int;
        cuCtxSetCurrent(Pointer) -> c_int;
        cuStreamCreate(*mut Pointer, u32) -> c_int;
        cuStreamQuery(Pointer) -> c_int;
        cuStreamSynchronize(Pointer) -> c_int;
        cuStreamDestroy_v2(Pointer) -> c_int;
        cuMemAlloc_v2(*mut Pointer, usize) -> c_int;
        cuMemFree_v2(Pointer) -> c_int;
        cuMemcpyHtoDAsync_v2(Pointer, *const u8, usize, Pointer) -> c_int;
        cuMemcpyDtoHAsync_v2(*mut u8, Pointer, usize, Pointer) -> c_int;
    }
}

symbols! {
    Collectives {
        ncclGetVersion(*mut c_int) -> c_int;
        ncclGetErrorString(c_int) -> *const c_char;
        ncclGetUniqueId(*mut UniqueId) -> c_int;
        ncclCommInitRank(*mut Pointer, c_int, UniqueId, c_int) -> c_int;
        ncclCommGetAsyncError(Pointer, *mut c_int) -> c_int;
        ncclCommAbort(Pointer) -> c_int;
        ncclGroupStart() -> c_int;
        ncclGroupEnd() -> c_int;
        ncclSend(Pointer, usize, c_int, c_int, Pointer, Pointer) -> c_int;
        ncclRecv(Pointer, usize, c_int, c_int, Pointer, Pointer) -> c_int;
        ncclBroadcast(Pointer, Pointer, usize, c_int, c_int, Pointer, Pointer) -> c_int;
        ncclAllGather(Pointer, Pointer, usize, c_int, Pointer, Pointer) -> c_int;
    }
    optional {
        ncclGetLastError(Pointer) -> *const c_char;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::native::Library;
    use crate::native::abi::{check, constants, peer};

    #[test]
    #[ignore = "needs PINC_PEERS"]
    fn conda_headers_and_libraries_match() {
        let cuda = peer(&format!("ucc/targets/{}-linux", std::env::consts::ARCH));
        let facts = [
            constants!(NCCL_UNIQUE_ID_BYTES, CUDA_ERROR_NOT_READY, CU_STREAM_NON_BLOCKING),
            vec![format!("ncclUint8 == {NCCL_UINT8} && ncclInProgress == {NCCL_IN_PROGRESS}")],
        ];
        let folders = [peer("ucc/include"), cuda.join("include")];
        let signatures = [Cuda::SIGNATURES, Collectives::SIGNATURES].concat();
        check("#include <cuda.h>\n#include <nccl.h>", &folders, &signatures, &facts);

        let open = |path| Library::open(vec![path], Library::PRIVATE).unwrap();
        Cuda::find(&open(cuda.join("lib/stubs/libcuda.so"))).unwrap();
        let nccl = Collectives::find(&open(peer("ucc/lib/libnccl.so.2"))).unwrap();
        assert!(nccl.ncclGetLastError.is_some());
    }
}
