//! A UCP worker and its requests, as safe values.

use std::collections::BTreeMap;
use std::ffi::{CStr, c_void};
use std::os::fd::BorrowedFd;
use std::ptr::{null, null_mut};
use std::sync::Arc;
use std::sync::atomic::{AtomicI8, Ordering::Relaxed};

use rustix::event::PollFlags;

use super::sys::*;
use crate::native::text;
use crate::os::Interest;
use crate::os::fork::Descriptor;
use crate::wire::tagged::{Request, Tag, Tagging};
use crate::{Buffer, Error, Result};

/// The bits of a tag that name its sender.
const SENDER: u64 = u32::MAX as u64;
/// How often to let UCX work, at most, so that what was closed or cancelled comes to an end.
const LAST_TURNS: usize = 1000;

fn tag_from(sender: usize, tag: Tag) -> u64 {
    (1 << 32 << tag as u32) + sender as u64
}

/// From what a call gave: null if it is done, a status if it has failed, or else a request.
fn request(result: Handle, data: Buffer) -> Request {
    match result.addr() as isize {
        status if (UCS_ERR_LAST.into()..=0).contains(&status) => {
            Request::new(null_mut(), status as i32, data)
        }
        _ => Request::new(result, 0, data),
    }
}

/// 1.13 does not tell of every failure of a receive that ends at once, unless it is asked for a
/// request anyway.
fn receiving() -> RequestParams {
    RequestParams { op_attr_mask: UCP_OP_ATTR_FLAG_NO_IMM_CMPL, ..Default::default() }
}

#[derive(Debug)]
struct Endpoint {
    /// Null if it could not be made.
    handle: Handle,
    /// Written by [`on_error`], for as long as the worker lives.
    status: Arc<AtomicI8>,
}

unsafe extern "C" fn on_error(argument: *mut c_void, _: Handle, status: Status) {
    // SAFETY: the argument is an endpoint's `status`.
    unsafe { &*argument.cast::<AtomicI8>() }.store(status, Relaxed);
}

#[derive(Debug)]
pub(crate) struct Worker {
    ucp: &'static Ucp,
    context: Handle,
    handle: Handle,
    rank: usize,
    address: Vec<u8>,
    /// Those of all ranks.
    pub(crate) addresses: Vec<Box<[u8]>>,
    events: Option<Arc<Descriptor>>,
    endpoints: BTreeMap<usize, Endpoint>,
    abandoned: Vec<Request>,
    leaks: bool,
}

// SAFETY: the worker is made for use by any one thread at a time, which `&mut self` ensures.
unsafe impl Send for Worker {}

impl Worker {
    pub(super) fn new(ucp: &'static Ucp, prefix: &CStr, rank: usize, ranks: usize) -> Result<Self> {
        let mut this = Self {
            ucp,
            context: null_mut(),
            handle: null_mut(),
            rank,
            address: Vec::new(),
            addresses: Vec::new(),
            events: None,
            endpoints: BTreeMap::new(),
            abandoned: Vec::new(),
            leaks: false,
        };
        let context = ContextParams {
            field_mask: UCP_PARAM_FIELD_FEATURES
                | UCP_PARAM_FIELD_TAG_SENDER_MASK
                | UCP_PARAM_FIELD_ESTIMATED_NUM_EPS,
            features: UCP_FEATURE_TAG | UCP_FEATURE_WAKEUP,
            tag_sender_mask: SENDER,
            estimated_num_eps: ranks,
            ..Default::default()
        };
        let worker = WorkerParams {
            field_mask: UCP_WORKER_PARAM_FIELD_THREAD_MODE,
            thread_mode: UCS_THREAD_MODE_SERIALIZED,
            ..Default::default()
        };
        let (mut address, mut len, mut events) = (null_mut(), 0, -1);
        // SAFETY: all pointers are to live locals, and each result is used only after its call
        // has succeeded. The address has `len` bytes until it is released.
        let events = unsafe {
            let mut config = null_mut();
            let status = (ucp.ucp_config_read)(prefix.as_ptr(), null(), &mut config);
            this.check("ucp_config_read", status)?;
            let status = (ucp.ucp_init_version)(1, 13, &context, config, &mut this.context);
            (ucp.ucp_config_release)(config);
            this.check("ucp_init", status)?;
            let status = (ucp.ucp_worker_create)(this.context, &worker, &mut this.handle);
            this.check("ucp_worker_create", status)?;
            let status = (ucp.ucp_worker_get_address)(this.handle, &mut address, &mut len);
            this.check("ucp_worker_get_address", status)?;
            this.address = std::slice::from_raw_parts(address, len).into();
            (ucp.ucp_worker_release_address)(this.handle, address);
            this.check("ucp_worker_get_efd", (ucp.ucp_worker_get_efd)(this.handle, &mut events))?;
            BorrowedFd::borrow_raw(events).try_clone_to_owned()
        };
        let events = events.map_err(|error| Error::transport("watching UCX", error))?;
        this.events = Some(Arc::new(Descriptor::new(events)));
        Ok(this)
    }

    fn check(&self, doing: &str, status: Status) -> Result<()> {
        if status >= UCS_OK {
            return Ok(());
        }
        // SAFETY: it gives a static string for any status.
        Err(Error::transport(doing, unsafe { text((self.ucp.ucs_status_string)(status)) }))
    }

    pub(crate) fn address(&self) -> &[u8] {
        &self.address
    }

    fn close_endpoints(&mut self) {
        let (op_attr_mask, flags) = (UCP_OP_ATTR_FIELD_FLAGS, UCP_EP_CLOSE_FLAG_FORCE);
        let params = RequestParams { op_attr_mask, flags, ..Default::default() };
        let mut open = std::mem::take(&mut self.abandoned);
        for request in open.iter().filter(|it| !it.handle.is_null()) {
            // SAFETY: the request is alive. UCX ignores this for a send.
            unsafe { (self.ucp.ucp_request_cancel)(self.handle, request.handle) };
        }
        for endpoint in self.endpoints.values().filter(|endpoint| !endpoint.handle.is_null()) {
            // SAFETY: the endpoint is open, and not used again.
            let result = unsafe { (self.ucp.ucp_ep_close_nbx)(endpoint.handle, &params) };
            open.push(request(result, Buffer::default()));
        }
        for _ in 0..LAST_TURNS {
            open.retain_mut(|request| self.test(request) == Ok(false));
            if open.is_empty() {
                return;
            }
            self.progress();
        }
        // SAFETY: these requests are alive, and their buffers are leaked.
        open.iter().for_each(|request| unsafe { (self.ucp.ucp_request_free)(request.handle) });
    }
}

impl Tagging for Worker {
    const SHARES_QUEUES: bool = true;

    fn send(&mut self, peer: usize, tag: Tag, data: Buffer) -> Request {
        let tag = tag_from(self.rank, tag);
        let endpoint = self.endpoints.entry(peer).or_insert_with(|| {
            let (mut handle, status) = (null_mut(), Arc::new(AtomicI8::new(UCS_OK)));
            // In any other mode, UCX may end this process when the peer dies in a transfer.
            let params = EndpointParams {
                field_mask: UCP_EP_PARAM_FIELD_REMOTE_ADDRESS
                    | UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE
                    | UCP_EP_PARAM_FIELD_ERR_HANDLER,
                address: self.addresses[peer].as_ptr(),
                err_mode: UCP_ERR_HANDLING_MODE_PEER,
                on_error: Some(on_error),
                argument: Arc::as_ptr(&status).cast_mut().cast(),
                ..Default::default()
            };
            // SAFETY: the address is one that UCX gave to a proven member of the job, and the
            // callback's argument outlives the worker.
            let made = unsafe { (self.ucp.ucp_ep_create)(self.handle, &params, &mut handle) };
            status.fetch_min(made, Relaxed);
            Endpoint { handle: if made == UCS_OK { handle } else { null_mut() }, status }
        });
        let (status, params) = (endpoint.status.load(Relaxed), RequestParams::default());
        if status != UCS_OK {
            return Request::new(null_mut(), status.into(), data);
        }
        // SAFETY: the endpoint is open, and the request keeps the bytes until UCX is done.
        let result = unsafe {
            (self.ucp.ucp_tag_send_nbx)(endpoint.handle, data.as_ptr(), data.len(), tag, &params)
        };
        request(result, data)
    }

    fn receive(&mut self, peer: usize, tag: Tag, len: usize) -> Request {
        let (mut data, tag) = (Buffer::new(len), tag_from(peer, tag));
        // SAFETY: the request keeps the buffer until UCX is done.
        let result = unsafe {
            (self.ucp.ucp_tag_recv_nbx)(self.handle, data.as_mut_ptr(), len, tag, !0, &receiving())
        };
        request(result, data)
    }

    fn receive_any(&mut self) -> Option<(usize, Request)> {
        let (ucp, bits, mut found) = (self.ucp, tag_from(0, Tag::Head), TagInfo::default());
        // SAFETY: the worker is alive, and `found` is valid for the call.
        let message = unsafe { (ucp.ucp_tag_probe_nb)(self.handle, bits, bits, 1, &mut found) };
        if message.is_null() {
            return None;
        }
        let (mut data, params) = (Buffer::new(found.length), receiving());
        // SAFETY: the probe has handed over the message. The request keeps the buffer.
        let result = unsafe {
            (ucp.ucp_tag_msg_recv_nbx)(self.handle, data.as_mut_ptr(), data.len(), message, &params)
        };
        Some(((found.sender_tag & SENDER) as usize, request(result, data)))
    }

    fn test(&mut self, request: &mut Request) -> Result<bool> {
        if !request.handle.is_null() {
            // SAFETY: the request is alive until it is freed here, once.
            unsafe {
                let status = (self.ucp.ucp_request_check_status)(request.handle);
                if status != UCS_INPROGRESS {
                    request.status = status.into();
                    (self.ucp.ucp_request_free)(std::mem::take(&mut request.handle));
                }
            }
        }
        self.check("UCX", request.status as Status).map(|()| request.handle.is_null())
    }

    fn progress(&mut self) -> bool {
        // SAFETY: the worker is alive.
        unsafe { (self.ucp.ucp_worker_progress)(self.handle) > 0 }
    }

    fn spin(&mut self) -> bool {
        let _ = (0..32).any(|_| self.progress());
        true
    }

    fn arm(&mut self) -> Option<Interest> {
        // SAFETY: the worker is alive.
        let is_armed = unsafe { (self.ucp.ucp_worker_arm)(self.handle) } == UCS_OK;
        self.events.as_ref().filter(|_| is_armed).map(|it| Interest::new(it, PollFlags::IN))
    }

    fn health(&mut self, peer: usize) -> Result<()> {
        self.check("UCX", self.endpoints.get(&peer).map_or(UCS_OK, |it| it.status.load(Relaxed)))
    }

    fn abandon(&mut self, request: Request) {
        self.abandoned.push(request);
    }

    /// UCX 1.13 aborts if an endpoint is closed whose wire-up has not ended.
    fn leak(&mut self) {
        self.leaks = true;
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        if self.leaks {
            // UCX's error handlers point into the endpoints.
            return std::mem::forget(std::mem::take(&mut self.endpoints));
        }
        if !self.handle.is_null() {
            self.close_endpoints();
            // SAFETY: the worker is not used again.
            unsafe { (self.ucp.ucp_worker_destroy)(self.handle) };
        }
        if !self.context.is_null() {
            // SAFETY: its one worker is gone.
            unsafe { (self.ucp.ucp_cleanup)(self.context) };
        }
    }
}
