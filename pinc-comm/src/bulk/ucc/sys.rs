//! The part of UCC that pinc calls. It reads only the fields of a struct that a mask names.

use std::ffi::{c_char, c_int, c_void};

use crate::native::symbols;

pub(super) type Status = c_int;
pub(super) type Handle = *mut c_void;

pub(super) const UCC_OK: Status = 0;
pub(super) const UCC_INPROGRESS: Status = 1;
pub(super) const UCC_ERR_NO_MESSAGE: Status = -6;
pub(super) const UCC_LIB_PARAM_FIELD_THREAD_MODE: u64 = 1;
pub(super) const UCC_THREAD_MULTIPLE: c_int = 2;
pub(super) const UCC_CONTEXT_PARAM_FIELD_OOB: u64 = 1 << 2;
pub(super) const UCC_TEAM_PARAM_FIELD_EP: u64 = 1 << 2;
pub(super) const UCC_TEAM_PARAM_FIELD_EP_RANGE: u64 = 1 << 4;
pub(super) const UCC_TEAM_PARAM_FIELD_OOB: u64 = 1 << 7;
pub(super) const UCC_COLLECTIVE_EP_RANGE_CONTIG: c_int = 0;
pub(super) const UCC_COLL_TYPE_ALLGATHER: c_int = 1;
pub(super) const UCC_COLL_TYPE_ALLTOALLV: c_int = 1 << 4;
pub(super) const UCC_COLL_TYPE_BCAST: c_int = 1 << 6;
pub(super) const UCC_COLL_ARGS_FIELD_FLAGS: u64 = 1;
pub(super) const UCC_COLL_ARGS_FLAG_COUNT_64BIT: u64 = 1 << 2;
pub(super) const UCC_COLL_ARGS_FLAG_DISPLACEMENTS_64BIT: u64 = 1 << 3;
pub(super) const UCC_DT_UINT8: u64 = 5 << 3;
pub(super) const UCC_MEMORY_TYPE_HOST: c_int = 0;

#[derive(Default)]
#[repr(C)]
pub(super) struct LibraryParams {
    pub(super) mask: u64,
    pub(super) thread_mode: c_int,
    pub(super) _rest: [u64; 3],
}

/// The out-of-band allgather with which ranks find each other.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(super) struct OutOfBand {
    pub(super) allgather:
        Option<unsafe extern "C" fn(*const u8, *mut u8, usize, Handle, *mut Handle) -> Status>,
    pub(super) req_test: Option<unsafe extern "C" fn(Handle) -> Status>,
    pub(super) req_free: Option<unsafe extern "C" fn(Handle) -> Status>,
    pub(super) coll_info: Handle,
    pub(super) n_oob_eps: u32,
    pub(super) oob_ep: u32,
}

#[derive(Default)]
#[repr(C)]
pub(super) struct ContextParams {
    pub(super) mask: u64,
    pub(super) _types: u64,
    pub(super) oob: OutOfBand,
    pub(super) _rest: [u64; 3],
}

#[derive(Default)]
#[repr(C)]
pub(super) struct TeamParams {
    pub(super) mask: u64,
    pub(super) _ordering: [u64; 3],
    pub(super) ep: u64,
    pub(super) _list: u64,
    pub(super) ep_range: c_int,
    pub(super) _size: [u64; 2],
    pub(super) oob: OutOfBand,
    pub(super) _rest: [u64; 12],
}

#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Block {
    pub(super) buffer: *mut u8,
    pub(super) count: usize,
    pub(super) datatype: u64,
    pub(super) mem_type: c_int,
}

#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(super) struct Blocks {
    pub(super) buffer: *mut u8,
    pub(super) counts: *const u64,
    pub(super) displacements: *const u64,
    pub(super) datatype: u64,
    pub(super) mem_type: c_int,
}

#[repr(C)]
pub(super) union Side {
    pub(super) info: Block,
    pub(super) info_v: Blocks,
}

impl Default for Side {
    fn default() -> Self {
        Self { info_v: Blocks::default() }
    }
}

#[derive(Default)]
#[repr(C)]
pub(super) struct Collective {
    pub(super) mask: u64,
    pub(super) coll_type: c_int,
    pub(super) src: Side,
    pub(super) dst: Side,
    pub(super) _op: u64,
    pub(super) flags: u64,
    pub(super) root: u64,
    pub(super) _rest: [u64; 10],
}

symbols! {
    Ucc {
        ucc_init_version(u32, u32, *const LibraryParams, Handle, *mut Handle) -> Status;
        ucc_get_version_string() -> *const c_char;
        ucc_status_string(Status) -> *const c_char;
        ucc_lib_config_read(*const c_char, *const c_char, *mut Handle) -> Status;
        ucc_lib_config_release(Handle) -> ();
        ucc_finalize(Handle) -> Status;
        ucc_context_config_read(Handle, *const c_char, *mut Handle) -> Status;
        ucc_context_config_release(Handle) -> ();
        ucc_context_create(Handle, *const ContextParams, Handle, *mut Handle) -> Status;
        ucc_context_progress(Handle) -> Status;
        ucc_context_destroy(Handle) -> Status;
        ucc_team_create_post(*mut Handle, u32, *const TeamParams, *mut Handle) -> Status;
        ucc_team_create_test(Handle) -> Status;
        ucc_team_destroy(Handle) -> Status;
        ucc_collective_init(*mut Collective, *mut *mut Status, Handle) -> Status;
        ucc_collective_post(*mut Status) -> Status;
        ucc_collective_finalize(*mut Status) -> Status;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::native::abi::{check, constants, fields, peer};

    #[test]
    #[ignore = "needs PINC_PEERS"]
    fn conda_headers_match() {
        let sizes = [
            ("ucc_lib_params_t", size_of::<LibraryParams>()),
            ("ucc_context_params_t", size_of::<ContextParams>()),
            ("ucc_team_params_t", size_of::<TeamParams>()),
            ("ucc_coll_args_t", size_of::<Collective>()),
        ];
        let facts = [
            sizes.map(|(name, size)| format!("sizeof({name}) == {size}")).into(),
            vec!["offsetof(ucc_coll_req_t, status) == 0 && sizeof(ucc_status_t) == 4".into()],
            fields!(LibraryParams => "ucc_lib_params_t": mask, thread_mode),
            fields!(OutOfBand => "ucc_oob_coll_t":
                allgather, req_test, req_free, coll_info, n_oob_eps, oob_ep),
            fields!(ContextParams => "ucc_context_params_t": mask, oob),
            fields!(TeamParams => "ucc_team_params_t": mask, ep, ep_range, oob),
            fields!(Block => "ucc_coll_buffer_info_t": buffer, count, datatype, mem_type),
            fields!(Blocks => "ucc_coll_buffer_info_v_t":
                buffer, counts, displacements, datatype, mem_type),
            fields!(Collective => "ucc_coll_args_t": mask, coll_type, src, dst, flags, root),
            constants!(
                UCC_OK,
                UCC_INPROGRESS,
                UCC_ERR_NO_MESSAGE,
                UCC_DT_UINT8,
                UCC_MEMORY_TYPE_HOST
            ),
            constants!(UCC_LIB_PARAM_FIELD_THREAD_MODE, UCC_THREAD_MULTIPLE),
            constants!(UCC_CONTEXT_PARAM_FIELD_OOB, UCC_TEAM_PARAM_FIELD_OOB),
            constants!(UCC_TEAM_PARAM_FIELD_EP, UCC_TEAM_PARAM_FIELD_EP_RANGE),
            constants!(UCC_COLLECTIVE_EP_RANGE_CONTIG, UCC_COLL_ARGS_FIELD_FLAGS),
            constants!(UCC_COLL_TYPE_ALLGATHER, UCC_COLL_TYPE_ALLTOALLV, UCC_COLL_TYPE_BCAST),
            constants!(UCC_COLL_ARGS_FLAG_COUNT_64BIT, UCC_COLL_ARGS_FLAG_DISPLACEMENTS_64BIT),
        ];
        check("#include <ucc/api/ucc.h>", &[peer("ucc/include")], Ucc::SIGNATURES, &facts);
    }
}
