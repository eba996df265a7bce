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

/// The prefixes of the settings of pinc's contexts: for a job on several hosts, and on one.
pub(crate) const UCX: [&CStr; 2] = [c"LIBPINC", c"LIBPINC_LOCAL"];
pub(crate) const UCC: [&CStr; 2] = [c"LIBPINC_BULK", c"LIBPINC_BULK_LOCAL"];
/// All later contexts of the process, as UCX 1.13 reads the settings of transports with no prefix.
const ALL: [&CStr; 1] = [c""];

const DEFAULTS: &[(&[&CStr], &str, &str)] = &[
    // A small frame is then on its way at once, and no longer needs its sender.
    (&UCX, "UCX_RNDV_THRESH", "65k"),
    // A job on one host has no need of a port on the network.
    (&[UCX[1], UCC[1]], "UCX_NET_DEVICES", "lo"),
    // UCC's endpoints handle no errors, and UCX ends a process whose peer dies in a copy by CMA.
    (&UCC, "UCX_TLS", "^cma"),
    // The data is on the host, so there is no call for UCC's transports between GPUs.
    (&UCC, "UCC_TLS", "^cuda,nccl,rccl"),
    (&ALL, "UCC_LOG_FILE", "stderr"),
    // Without it, endpoints that survive a dead peer would not use shared memory.
    (&ALL, "UCX_MM_ERROR_HANDLING", "y"),
    // Deadlines are pinc's. After its own 30 s, UCX would give up a rank that is only stopped,
    // and 1.13 would abort if the wire-up had not ended.
    (&ALL, "UCX_UD_TIMEOUT", "1000000s"),
    // A network that drops packets would otherwise hold a thread beyond any deadline.
    (&ALL, "UCX_TCP_CONN_NB", "y"),
];

fn is_set(name: &str) -> bool {
    std::env::var_os(name).is_some()
}

fn is_loaded(library: &CStr) -> bool {
    // SAFETY: the name ends with a NUL, and no library is loaded that was not there.
    !unsafe { libc::dlopen(library.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD) }.is_null()
}

/// Loads a library that stands on UCS, and finds its `symbols`.
pub(crate) fn open<T>(candidates: Vec<PathBuf>, symbols: fn(&Library) -> Result<T>) -> Result<T> {
    use libc::{SIGBUS, SIGFPE, SIGHUP, SIGILL, SIGSEGV};
    // UCS keeps its settings in a table with no lock, and frees a value that is set again. So they
    // are all set once, before any thread can make a context.
    static HAS_DEFAULTS: Mutex<bool> = Mutex::new(false);
    let mut has_defaults = HAS_DEFAULTS.lock().unwrap_or_else(PoisonError::into_inner);
    let is_first = !is_loaded(c"libucs.so.0");
    // Merely loading UCS takes over SIGHUP and the signals of crashes.
    let is_wanted = ["UCX_ERROR_SIGNALS", "UCX_DEBUG_SIGNO", "UCX_HANDLE_ERRORS"].map(is_set);
    let all = [SIGHUP, SIGILL, SIGSEGV, SIGBUS, SIGFPE];
    let signals = if is_wanted.contains(&true) { &[] } else { &all[..] };
    let library = keeping_signals(signals, || Library::open(candidates, Library::PRIVATE))?;
    let ucs = Ucs::find(&library);
    ucs.iter().filter(|_| is_first).for_each(Ucs::set_globals);
    let (symbols, ucs) = (symbols(&library)?, ucs?);
    if !*has_defaults {
        ucs.add_defaults().map_err(|error| Error::transport("setting up UCX", error))?;
        *has_defaults = true;
    }
    Ok(symbols)
}

impl Ucs {
    /// These hold for the whole process.
    fn set_globals(&self) {
        // SAFETY: the strings end with a NUL, and nothing else uses UCS yet.
        unsafe {
            if !is_set("UCX_LOG_FILE") {
                (self.ucs_global_opts_set_value)(c"LOG_FILE".as_ptr(), c"stderr".as_ptr());
                (self.ucs_log_cleanup)();
                (self.ucs_log_init)();
            }
            // It would tell of the variables that pinc's context has had no use for.
            if !is_set("UCX_WARN_UNUSED_ENV_VARS") {
                (self.ucs_global_opts_set_value)(c"WARN_UNUSED_ENV_VARS".as_ptr(), c"n".as_ptr());
            }
            // These modules start CUDA, which then fails in forked children. An MPI that comes
            // later may need them.
            let has_mpi = !libc::dlsym(libc::RTLD_DEFAULT, c"MPI_Init".as_ptr()).is_null();
            if !is_set("UCX_MODULES") && !has_mpi {
                (self.ucs_global_opts_set_value)(c"MODULES".as_ptr(), c"^cuda,gda".as_ptr());
            }
        }
    }

    /// UCS takes the settings of its transports only from the environment or from a file. What the
    /// user has set is left alone.
    fn add_defaults(&self) -> std::io::Result<()> {
        let mut file = File::from(memfd_create("pinc-ucx", MemfdFlags::CLOEXEC)?);
        for (users, name, value) in DEFAULTS.iter().filter(|(_, name, _)| !is_set(name)) {
            for prefix in *users {
                let prefix = prefix.to_string_lossy();
                let joint = if prefix.is_empty() { "" } else { "_" };
                writeln!(file, "{prefix}{joint}{name}={value}")?;
            }
        }
        let name = CString::new(file.as_raw_fd().to_string())?;
        // SAFETY: the strings end with a NUL, and pinc has no context yet that could read the table.
        unsafe { (self.ucs_config_parse_config_file)(c"/proc/self/fd".as_ptr(), name.as_ptr(), 1) };
        Ok(())
    }
}
