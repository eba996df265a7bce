//! The part of UCP that pinc calls. Structs have the layout of 1.13, which later versions accept,
//! as they read only the fields that a mask names.

use std::ffi::{c_char, c_int, c_void};

use crate::native::symbols;

/// `ucs_status_t` is a packed enum.
pub(super) type Status = i8;
pub(super) type Handle = *mut c_void;

pub(super) const UCS_OK: Status = 0;
pub(super) const UCS_INPROGRESS: Status = 1;
pub(super) const UCS_ERR_LAST: Status = -100;
pub(super) const UCP_PARAM_FIELD_FEATURES: u64 = 1;
pub(super) const UCP_PARAM_FIELD_TAG_SENDER_MASK: u64 = 1 << 4;
pub(super) const UCP_PARAM_FIELD_ESTIMATED_NUM_EPS: u64 = 1 << 6;
pub(super) const UCP_FEATURE_TAG: u64 = 1;
pub(super) const UCP_FEATURE_WAKEUP: u64 = 1 << 4;
pub(super) const UCP_WORKER_PARAM_FIELD_THREAD_MODE: u64 = 1;
pub(super) const UCS_THREAD_MODE_SERIALIZED: c_int = 1;
pub(super) const UCP_EP_PARAM_FIELD_REMOTE_ADDRESS: u64 = 1;
pub(super) const UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE: u64 = 1 << 1;
pub(super) const UCP_EP_PARAM_FIELD_ERR_HANDLER: u64 = 1 << 2;
pub(super) const UCP_ERR_HANDLING_MODE_PEER: c_int = 1;
pub(super) const UCP_OP_ATTR_FIELD_FLAGS: u32 = 1 << 4;
pub(super) const UCP_OP_ATTR_FLAG_NO_IMM_CMPL: u32 = 1 << 16;
pub(super) const UCP_EP_CLOSE_FLAG_FORCE: u32 = 1;

#[derive(Default)]
#[repr(C)]
pub(super) struct ContextParams {
    pub(super) field_mask: u64,
    pub(super) features: u64,
    pub(super) _requests: [u64; 3],
    pub(super) tag_sender_mask: u64,
    pub(super) _shared: u64,
    pub(super) estimated_num_eps: usize,
    pub(super) _rest: [u64; 2],
}

#[derive(Default)]
#[repr(C)]
pub(super) struct WorkerParams {
    pub(super) field_mask: u64,
    pub(super) thread_mode: c_int,
    pub(super) _rest: [u64; 23],
}

#[derive(Default)]
#[repr(C)]
pub(super) struct EndpointParams {
    pub(super) field_mask: u64,
    pub(super) address: *const u8,
    pub(super) err_mode: c_int,
    pub(super) on_error: Option<unsafe extern "C" fn(*mut c_void, Handle, Status)>,
    pub(super) argument: *mut c_void,
    pub(super) _rest: [u64; 8],
}

#[derive(Default)]
#[repr(C)]
pub(super) struct RequestParams {
    pub(super) op_attr_mask: u32,
    pub(super) flags: u32,
    pub(super) _rest: [u64; 8],
}

#[derive(Default)]
#[repr(C)]
pub(super) struct TagInfo {
    pub(super) sender_tag: u64,
    pub(super) length: usize,
}

symbols! {
    Ucp {
        ucp_init_version(u32, u32, *const ContextParams, Handle, *mut Handle) -> Status;
        ucp_config_read(*const c_char, *const c_char, *mut Handle) -> Status;
        ucp_config_release(Handle) -> ();
        ucp_get_version_string() -> *const c_char;
        ucp_cleanup(Handle) -> ();
        ucp_worker_create(Handle, *const WorkerParams, *mut Handle) -> Status;
        ucp_worker_destroy(Handle) -> ();
        ucp_worker_get_address(Handle, *mut *mut u8, *mut usize) -> Status;
        ucp_worker_release_address(Handle, *mut u8) -> ();
        ucp_worker_progress(Handle) -> u32;
        ucp_worker_get_efd(Handle, *mut c_int) -> Status;
        ucp_worker_arm(Handle) -> Status;
        ucp_ep_create(Handle, *const EndpointParams, *mut Handle) -> Status;
        ucp_ep_close_nbx(Handle, *const RequestParams) -> Handle;
        ucp_tag_send_nbx(Handle, *const u8, usize, u64, *const RequestParams) -> Handle;
        ucp_tag_recv_nbx(Handle, *mut u8, usize, u64, u64, *const RequestParams) -> Handle;
        ucp_tag_probe_nb(Handle, u64, u64, c_int, *mut TagInfo) -> Handle;
        ucp_tag_msg_recv_nbx(Handle, *mut u8, usize, Handle, *const RequestParams) -> Handle;
        ucp_request_check_status(Handle) -> Status;
        ucp_request_cancel(Handle, Handle) -> ();
        ucp_request_free(Handle) -> ();
        ucs_status_string(Status) -> *const c_char;
    }
}

#[cfg(test)]
mod tests {
    use std::path::PathBuf;

    use super::*;
    use crate::native::abi::{check, constants, fields, peer};

    fn check_headers(folders: &[PathBuf], version: &str) {
        let sizes = [
            ("ucp_params_t", size_of::<ContextParams>()),
            ("ucp_worker_params_t", size_of::<WorkerParams>()),
            ("ucp_ep_params_t", size_of::<EndpointParams>()),
            ("ucp_request_param_t", size_of::<RequestParams>()),
        ];
        let sizes = sizes.map(|(name, size)| {
            format!("UCP_API_MINOR == 13 ? sizeof({name}) == {size} : sizeof({name}) >= {size}")
        });
        let facts = [
            vec![
                version.into(),
                format!("sizeof(ucp_tag_recv_info_t) == {}", size_of::<TagInfo>()),
            ],
            sizes.into(),
            fields!(ContextParams => "ucp_params_t":
                field_mask, features, tag_sender_mask, estimated_num_eps),
            fields!(WorkerParams => "ucp_worker_params_t": field_mask, thread_mode),
            fields!(EndpointParams => "ucp_ep_params_t": field_mask, address, err_mode,
                on_error = "err_handler.cb", argument = "err_handler.arg"),
            fields!(RequestParams => "ucp_request_param_t": op_attr_mask, flags),
            fields!(TagInfo => "ucp_tag_recv_info_t": sender_tag, length),
            constants!(UCS_OK, UCS_INPROGRESS, UCS_ERR_LAST, UCS_THREAD_MODE_SERIALIZED),
            constants!(UCP_PARAM_FIELD_FEATURES, UCP_PARAM_FIELD_TAG_SENDER_MASK),
            constants!(UCP_PARAM_FIELD_ESTIMATED_NUM_EPS, UCP_FEATURE_TAG, UCP_FEATURE_WAKEUP),
            constants!(UCP_WORKER_PARAM_FIELD_THREAD_MODE, UCP_EP_PARAM_FIELD_REMOTE_ADDRESS),
            constants!(UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE, UCP_EP_PARAM_FIELD_ERR_HANDLER),
            constants!(UCP_ERR_HANDLING_MODE_PEER, UCP_EP_CLOSE_FLAG_FORCE),
            constants!(UCP_OP_ATTR_FIELD_FLAGS, UCP_OP_ATTR_FLAG_NO_IMM_CMPL),
        ];
        check("#include <ucp/api/ucp.h>", folders, Ucp::SIGNATURES, &facts);
    }

    #[test]
    #[ignore = "needs libucx-dev"]
    fn the_systems_headers_match() {
        check_headers(&[], "UCP_API_MINOR >= 13");
    }

    #[test]
    #[ignore = "needs PINC_PEERS"]
    fn conda_headers_match() {
        check_headers(&[peer("ucc/include")], "UCP_API_MINOR == 22");
    }
}
