//! UCS, the base of UCX and UCC: loading it with manners, and giving it settings. The program's
//! environment is never changed, as other threads may be reading it.

use std::ffi::{CStr, CString, c_char, c_int};
use std::fs::File;
use std::io::Write;
use std::os::fd::AsRawFd;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use rustix::fs::{MemfdFlags, memfd_create};

use super::library::{Library, symbols};
use crate::os::keeping_signals;
use crate::{Error, Result};

symbols! {
    Ucs {
        ucs_config_parse_config_file(*const c_char, *const c_char, c_int) -> ();
        ucs_global_opts_set_value(*const c_char, *const c_char) -> i8;
        ucs_log_cleanup() -> ();
        ucs_log_init() -> ();
    }
}

#[derive(Debug)]
pub(crate) struct Settings(Ucs);

fn is_set(name: &str) -> bool {
    std::env::var_os(name).is_some()
}

fn is_loaded(library: &CStr) -> bool {
    // SAFETY: the name ends with a NUL, and no library is loaded that was not there.
    !unsafe { libc::dlopen(library.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD) }.is_null()
}

/// Loads a library that stands on UCS. The settings are missing if it turns out not to.
pub(crate) fn open(candidates: Vec<PathBuf>) -> Result<(Library, Result<Settings>)> {
    use libc::{SIGBUS, SIGFPE, SIGHUP, SIGILL, SIGSEGV};
    let is_first = !is_loaded(c"libucs.so.0");
    // Merely loading UCS takes over SIGHUP and the signals of crashes.
    let is_wanted = ["UCX_ERROR_SIGNALS", "UCX_DEBUG_SIGNO", "UCX_HANDLE_ERRORS"].map(is_set);
    let all = [SIGHUP, SIGILL, SIGSEGV, SIGBUS, SIGFPE];
    let signals = if is_wanted.contains(&true) { &[] } else { &all[..] };
    let library = keeping_signals(signals, || Library::open(candidates, Library::PRIVATE))?;
    let settings = Ucs::find(&library).map(Settings);
    settings.iter().filter(|_| is_first).for_each(Settings::set_globals);
    Ok((library, settings))
}

impl Settings {
    /// These hold for the whole process.
    fn set_globals(&self) {
        let ucs = &self.0;
        // SAFETY: the strings end with a NUL, and nothing else uses UCS yet.
        unsafe {
            if !is_set("UCX_LOG_FILE") {
                (ucs.ucs_global_opts_set_value)(c"LOG_FILE".as_ptr(), c"stderr".as_ptr());
                (ucs.ucs_log_cleanup)();
                (ucs.ucs_log_init)();
            }
            // It would tell of the variables that pinc's context has had no use for.
            if !is_set("UCX_WARN_UNUSED_ENV_VARS") {
                (ucs.ucs_global_opts_set_value)(c"WARN_UNUSED_ENV_VARS".as_ptr(), c"n".as_ptr());
            }
            // These modules start CUDA, which then fails in forked children. An MPI that comes
            // later may need them.
            let has_mpi = !libc::dlsym(libc::RTLD_DEFAULT, c"MPI_Init".as_ptr()).is_null();
            if !is_set("UCX_MODULES") && !has_mpi {
                (ucs.ucs_global_opts_set_value)(c"MODULES".as_ptr(), c"^cuda,gda".as_ptr());
            }
        }
    }

    /// Sets the `own` variables for contexts with the prefix that it gives, and the `shared` ones for
    /// all later contexts of the process, as UCX 1.13 reads those of transports with no prefix. What
    /// the user has set is left alone.
    pub(crate) fn apply(
        &self,
        own: &[(&str, &str)],
        shared: &[(&str, &str)],
        one_host: bool,
    ) -> Result<&'static CStr> {
        let prefix = if one_host { c"LIBPINC_LOCAL" } else { c"LIBPINC" };
        // A job on one host has no need of a port on the network.
        let own = own.iter().chain(one_host.then_some(&("UCX_NET_DEVICES", "lo")));
        // A network that drops packets would otherwise hold a thread beyond any deadline.
        let shared = shared.iter().chain([&("UCX_TCP_CONN_NB", "y")]);
        let front = format!("{}_", prefix.to_string_lossy());
        let all = own.map(|it| (&*front, it)).chain(shared.map(|it| ("", it)));
        let unset = all.filter(|(_, (name, _))| !is_set(name));
        let text = String::from_iter(
            unset.map(|(front, (name, value))| format!("{front}{name}={value}\n")),
        );
        self.parse(&text)
            .map(|()| prefix)
            .map_err(|error| Error::transport("setting up UCX", error))
    }

    /// UCS takes the settings of its transports only from the environment or from a file.
    fn parse(&self, text: &str) -> std::io::Result<()> {
        static TABLE: Mutex<()> = Mutex::new(());
        let mut file = File::from(memfd_create("pinc-ucx", MemfdFlags::CLOEXEC)?);
        file.write_all(text.as_bytes())?;
        let name = CString::new(file.as_raw_fd().to_string())?;
        let _alone = TABLE.lock().unwrap_or_else(PoisonError::into_inner);
        // SAFETY: the strings end with a NUL.
        unsafe {
            (self.0.ucs_config_parse_config_file)(c"/proc/self/fd".as_ptr(), name.as_ptr(), 1)
        };
        Ok(())
    }
}
