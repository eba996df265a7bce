//! Tag matching by another language's functions: MPI from C, and mpi4py and Gloo from Python.
//! `pinc/wire.h` has the contract.

use std::ffi::{c_int, c_void};
use std::os::fd::BorrowedFd;
use std::ptr::null_mut;

use super::tagged::{Request, Tag, Tagging};
use crate::os::{Interest, Waker};
use crate::{Buffer, Error, ErrorKind, Result};

const PENDING: c_int = -1;
const RANK_LOST: c_int = 1;

type Context = *mut c_void;
type Start = unsafe extern "C" fn(Context, c_int, c_int, *mut u8, usize, *mut *mut c_void) -> c_int;

/// The end of `PINC_Wire`.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Functions {
    event: c_int,
    context: Context,
    connect: unsafe extern "C" fn(Context) -> c_int,
    send: Start,
    probe: unsafe extern "C" fn(Context, *mut c_int, *mut usize) -> c_int,
    receive: Start,
    test: unsafe extern "C" fn(Context, *mut c_void) -> c_int,
    release: unsafe extern "C" fn(Context),
}

#[derive(Debug)]
pub(crate) struct Callbacks {
    name: String,
    functions: Functions,
    event: Option<Waker>,
    /// The code with which the last probe has failed, or 0.
    failure: c_int,
}

// SAFETY: the functions are called by one thread at a time, and only by those that the flags allow.
unsafe impl Send for Callbacks {}

impl Callbacks {
    /// # Safety
    /// The functions keep the contract of `pinc/wire.h`.
    pub(crate) unsafe fn new(name: &str, functions: Functions) -> Result<Self> {
        let mut this = Self { name: name.into(), functions, event: None, failure: 0 };
        if functions.event >= 0 {
            // SAFETY: the descriptor is open until the release.
            let event = unsafe { BorrowedFd::borrow_raw(functions.event) }.try_clone_to_owned();
            this.event = Some(event.map_err(|error| Error::transport(name, error))?.into());
        }
        Ok(this)
    }

    /// Whether all ranks have come, so that messages can be sent.
    pub(crate) fn connect(&mut self) -> Result<bool> {
        // SAFETY: the context is alive.
        self.check(unsafe { (self.functions.connect)(self.functions.context) })
    }

    fn check(&self, code: c_int) -> Result<bool> {
        let kind = match code {
            0 | PENDING => return Ok(code == 0),
            RANK_LOST => ErrorKind::RankLost,
            _ => ErrorKind::Transport,
        };
        Err(Error::new(kind, format!("{} has failed, or has been finalized", self.name)))
    }

    fn start(&self, function: Start, peer: usize, tag: Tag, mut data: Buffer) -> Request {
        let (context, bytes, mut handle) = (self.functions.context, data.as_mut_ptr(), null_mut());
        // SAFETY: the request keeps the bytes until the other side is done with them.
        match unsafe {
            function(context, peer as c_int, tag as c_int, bytes, data.len(), &mut handle)
        } {
            0 => Request::new(null_mut(), 0, data),
            PENDING => Request::new(handle, 0, data),
            code => Request::new(std::ptr::dangling_mut(), code, data),
        }
    }
}

impl Tagging for Callbacks {
    fn send(&mut self, peer: usize, tag: Tag, data: Buffer) -> Request {
        self.start(self.functions.send, peer, tag, data)
    }

    fn receive(&mut self, peer: usize, tag: Tag, len: usize) -> Request {
        self.start(self.functions.receive, peer, tag, Buffer::new(len))
    }

    fn receive_any(&mut self) -> Option<(usize, Request)> {
        let (mut peer, mut len) = (0, 0);
        self.failure = 0;
        // SAFETY: the context is alive, and the pointers are valid for the call.
        let request =
            match unsafe { (self.functions.probe)(self.functions.context, &mut peer, &mut len) } {
                0 => self.receive(peer as usize, Tag::Head, len),
                PENDING => return None,
                RANK_LOST => Request::new(null_mut(), RANK_LOST, Buffer::default()),
                code => {
                    self.failure = code;
                    return None;
                }
            };
        Some((peer as usize, request))
    }

    /// After a failure the handle stays, so that the buffer is left to the other side.
    fn test(&mut self, request: &mut Request) -> Result<bool> {
        if !request.handle.is_null() && request.status == 0 {
            // SAFETY: the request is alive until a test has ended it.
            match unsafe { (self.functions.test)(self.functions.context, request.handle) } {
                PENDING => return Ok(false),
                0 => request.handle = null_mut(),
                code => request.status = code,
            }
        }
        self.check(request.status)
    }

    fn spin(&mut self) -> bool {
        self.event.is_none()
    }

    fn arm(&mut self) -> Option<Interest> {
        self.event.as_ref().inspect(|event| event.reset()).map(Waker::interest)
    }

    fn health(&mut self, _: usize) -> Result<()> {
        self.check(self.failure).map(drop)
    }
}

impl Drop for Callbacks {
    fn drop(&mut self) {
        // SAFETY: this is the context's last use.
        unsafe { (self.functions.release)(self.functions.context) };
    }
}
