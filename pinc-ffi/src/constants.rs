//! The integer macros of the headers, and the names and meanings of the error codes.
#![expect(dead_code, reason = "the headers define more than pinc itself returns or reads")]

use std::ffi::CStr;

include!("../generated/constants.rs");

/// The name and the meaning of a code.
pub(crate) fn describe(code: i32) -> (&'static CStr, &'static CStr) {
    let found = CODES.iter().find(|(known, ..)| *known == code);
    found.map_or((c"unknown code", c"pinc has no such error code"), |(_, name, text)| (name, text))
}
