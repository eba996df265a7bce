//! `pinc_set_log_handler`. libpinc has its own copy of the `log` crate, so its logger is no one else's.

use std::ffi::{CString, c_char, c_int};
use std::sync::atomic::{AtomicPtr, Ordering};
use std::{mem, ptr};

use log::{LevelFilter, Log, Metadata, Record};
use pinc_core::comm::internal::own_log_level;

use crate::fault::Result;

pub(crate) type LogHandler = extern "C" fn(c_int, *const c_char);

/// Not a lock, which a forked child could inherit held.
static HANDLER: AtomicPtr<()> = AtomicPtr::new(ptr::null_mut());

struct Logger;

impl Log for Logger {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.target() == "pinc"
    }

    fn log(&self, record: &Record<'_>) {
        // SAFETY: the pointer is null, which is `None`, or was made from a `LogHandler`.
        let handler = unsafe {
            mem::transmute::<*mut (), Option<LogHandler>>(HANDLER.load(Ordering::Acquire))
        };
        if let Some(handler) = handler.filter(|_| self.enabled(record.metadata())) {
            let line = CString::new(record.args().to_string()).unwrap_or_default();
            handler(record.level() as c_int - 1, line.as_ptr());
        }
    }

    fn flush(&self) {}
}

pub(crate) fn set_log_handler(handler: Option<LogHandler>) -> Result {
    HANDLER.store(handler.map_or(ptr::null_mut(), |it| it as *mut ()), Ordering::Release);
    let _ = log::set_logger(&Logger);
    log::set_max_level(handler.map_or(LevelFilter::Off, |_| own_log_level()));
    Ok(())
}
