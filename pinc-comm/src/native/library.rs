//! Shared libraries, loaded at run time.

use std::error::Error as _;
use std::ffi::{CStr, c_char, c_int, c_void};
use std::mem::{ManuallyDrop, MaybeUninit};
use std::path::PathBuf;

use libloading::os::unix;

use crate::text::Escaped;
use crate::{Error, ErrorKind, Result};

/// The path in `variable` if that is set, and nothing else then. Otherwise the `defaults`.
pub(crate) fn candidates(
    variable: &str,
    defaults: impl IntoIterator<Item = impl Into<PathBuf>>,
) -> Vec<PathBuf> {
    match std::env::var_os(variable).filter(|path| !path.is_empty()) {
        Some(path) => vec![path.into()],
        None => defaults.into_iter().map(Into::into).collect(),
    }
}

/// A library, or several that are searched in turn. None is ever unloaded, as they run threads
/// and patch the C library.
#[derive(Debug)]
pub(crate) struct Library {
    parts: Vec<ManuallyDrop<unix::Library>>,
    /// The candidate that was loaded.
    pub(crate) path: PathBuf,
}

impl Library {
    pub(crate) const PRIVATE: c_int = libc::RTLD_NOW | libc::RTLD_LOCAL;
    pub(crate) const SHARED: c_int = libc::RTLD_NOW | libc::RTLD_GLOBAL;

    /// Loads the first of `candidates` that can be, or says why each could not.
    pub(crate) fn open(candidates: Vec<PathBuf>, flags: c_int) -> Result<Self> {
        // SAFETY: the name ends with a NUL. Only a static program has no symbols to look up.
        if unsafe { libc::dlsym(libc::RTLD_DEFAULT, c"malloc".as_ptr()) }.is_null() {
            return Err(Error::new(ErrorKind::Transport, "a static program loads no libraries"));
        }
        let mut reasons = Vec::new();
        for path in candidates {
            // SAFETY: this runs the library's initialisers, which the user vouches for by
            // installing or naming it.
            match unsafe { unix::Library::open(Some(&path), flags) } {
                Ok(part) => return Ok(Self { parts: vec![ManuallyDrop::new(part)], path }),
                Err(error) => reasons.push(error.source().unwrap_or(&error).to_string()),
            }
        }
        Err(Error::new(ErrorKind::Transport, Escaped(reasons.join("; ")).to_string()))
    }

    pub(crate) fn followed_by(mut self, other: Option<Self>) -> Self {
        self.parts.extend(other.into_iter().flat_map(|other| other.parts));
        self
    }

    /// # Safety
    /// `F` is the type of a pointer to the function `name`.
    pub(crate) unsafe fn find<F: Copy>(&self, name: &str) -> Option<F> {
        // SAFETY: the caller vouches for the type, and the library stays loaded.
        self.parts.iter().find_map(|part| unsafe { part.get::<F>(name) }.ok().map(|it| *it))
    }

    pub(crate) fn lacks(&self, name: &str) -> Error {
        let message = format!("{} has no function {name}", Escaped(self.path.display()));
        Error::new(ErrorKind::Transport, message)
    }

    /// The file that the loader took the function `name` from.
    pub(crate) fn origin(&self, name: &str) -> String {
        let mut found = MaybeUninit::<libc::Dl_info>::zeroed();
        // SAFETY: the address is only looked up. `found` is valid when zeroed, and its name is
        // null or that of a library that stays loaded.
        unsafe {
            libc::dladdr(self.find::<*const c_void>(name).unwrap_or_default(), found.as_mut_ptr());
            text(found.assume_init().dli_fname)
        }
    }
}

/// A library's text, fit to be shown.
///
/// # Safety
/// `pointer` is null or a C string.
pub(crate) unsafe fn text(pointer: *const c_char) -> String {
    // SAFETY: as the caller promises.
    let text = (!pointer.is_null()).then(|| unsafe { CStr::from_ptr(pointer) });
    Escaped(text.unwrap_or_default().to_string_lossy().trim()).to_string()
}

/// Declares a table of a library's functions, and `find` to fill it. An optional function that
/// the library lacks is `None`.
macro_rules! symbols {
    ($table:ident { $($name:ident($($in:ty),* $(,)?) -> $out:ty;)* }
     $(optional { $($extra:ident($($extra_in:ty),* $(,)?) -> $extra_out:ty;)* })?) => {
        #[allow(non_snake_case)]
        #[derive(Debug)]
        pub(super) struct $table {
            $(pub(super) $name: unsafe extern "C" fn($($in),*) -> $out,)*
            $($(pub(super) $extra: Option<unsafe extern "C" fn($($extra_in),*) -> $extra_out>,)*)?
            /// The file that they come from.
            #[allow(dead_code)]
            pub(super) origin: String,
        }

        impl $table {
            pub(super) fn find(library: &$crate::native::Library) -> $crate::Result<Self> {
                // SAFETY: each type is that of the library's header.
                unsafe {
                    Ok(Self {
                        $($name: library
                            .find(stringify!($name))
                            .ok_or_else(|| library.lacks(stringify!($name)))?,)*
                        $($($extra: library.find(stringify!($extra)),)*)?
                        origin: library.origin([$(stringify!($name)),*][0]),
                    })
                }
            }

            /// Each function, with the sizes of its result and its parameters.
            #[cfg(test)]
            #[allow(dead_code)]
            const SIGNATURES: &[(&str, &[usize])] = &[
                $((stringify!($name), &[size_of::<$out>(), $(size_of::<$in>()),*]),)*
                $($((
                    stringify!($extra),
                    &[size_of::<$extra_out>(), $(size_of::<$extra_in>()),*],
                ),)*)?
            ];
        }
    };
}
pub(crate) use symbols;
