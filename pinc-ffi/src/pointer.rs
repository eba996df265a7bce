//! Pointers from C.
//!
//! Only the exports make these, from their arguments. Their C callers promise what C callers
//! always do: a pointer is null, or valid for as many items as the function's documentation
//! says. The methods here rest on that promise, check for null, and assume no alignment.

use std::ffi::{CStr, OsStr};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::{ptr, slice};

use crate::fault::{Result, ensure, fault};

/// `const T *`
#[derive(Clone, Copy, Debug)]
#[repr(transparent)]
pub(crate) struct In<T>(*const T);

/// `T *`
#[derive(Clone, Copy, Debug)]
#[repr(transparent)]
pub(crate) struct Out<T>(*mut T);

impl<T> Default for In<T> {
    fn default() -> Self {
        Self(ptr::null())
    }
}

impl<T> Default for Out<T> {
    fn default() -> Self {
        Self(ptr::null_mut())
    }
}

/// A size or a count that C gave as a signed number.
pub(crate) fn size(value: impl Into<i64>, what: &str) -> Result<usize> {
    let value = value.into();
    usize::try_from(value).map_err(|_| fault!(NC_EINVAL, "{what} is {value}"))
}

impl<T: Copy> In<T> {
    pub(crate) fn is_null(self) -> bool {
        self.0.is_null()
    }

    pub(crate) fn input(self) -> Self {
        self
    }

    pub(crate) fn bytes(self) -> In<u8> {
        In(self.0.cast())
    }

    pub(crate) fn address(self) -> *mut u8 {
        self.0.cast_mut().cast()
    }

    /// `None` if the array is null.
    #[inline]
    pub(crate) fn get(self, index: usize) -> Option<T> {
        // SAFETY: the caller's promise; `index` is below the length that it gave or that it knows.
        (!self.is_null()).then(|| unsafe { self.0.add(index).read_unaligned() })
    }

    pub(crate) fn at(self, index: usize, what: &str) -> Result<T> {
        self.get(index).ok_or_else(|| fault!(NC_EINVAL, "{what} is null"))
    }

    /// An entry of an array of pointers, which may itself be null.
    #[inline]
    pub(crate) fn at_or_null(self, index: usize) -> T
    where
        T: Default,
    {
        self.get(index).unwrap_or_default()
    }

    pub(crate) fn to_vec(self, len: usize, what: &str) -> Result<Vec<T>> {
        (0..len).map(|index| self.at(index, what)).collect()
    }
}

impl In<u8> {
    pub(crate) fn cast<T>(self) -> In<T> {
        In(self.0.cast())
    }

    /// For C to read while `text` lives.
    pub(crate) fn text_of(text: &CStr) -> Self {
        Self(text.as_ptr().cast())
    }

    /// The bytes before the NUL. They last for the call.
    pub(crate) fn text<'a>(self) -> Option<&'a [u8]> {
        // SAFETY: the caller's promise, of a string.
        (!self.is_null()).then(|| unsafe { CStr::from_ptr(self.0.cast()) }.to_bytes())
    }

    pub(crate) fn path<'a>(self) -> Option<&'a Path> {
        self.text().map(|bytes| OsStr::from_bytes(bytes).as_ref())
    }

    /// The bytes, for the call. There may be none at a null pointer.
    pub(crate) fn slice<'a>(self, len: usize, what: &str) -> Result<&'a [u8]> {
        ensure!(len == 0 || !self.is_null(), NC_EINVAL, "{what} is null");
        // SAFETY: the caller's promise, of `len` bytes.
        Ok(if len == 0 { &[] } else { unsafe { slice::from_raw_parts(self.0, len) } })
    }
}

impl<T: Copy> Out<T> {
    pub(crate) fn is_null(self) -> bool {
        self.0.is_null()
    }

    /// For an output without which the call makes no sense.
    pub(crate) fn required(self, what: &str) -> Result<Self> {
        ensure!(!self.is_null(), NC_EINVAL, "{what} is null");
        Ok(self)
    }

    pub(crate) fn input(self) -> In<T> {
        In(self.0)
    }

    pub(crate) fn bytes(self) -> Out<u8> {
        Out(self.0.cast())
    }

    pub(crate) fn address(self) -> *mut u8 {
        self.0.cast()
    }

    /// Does nothing if the pointer is null.
    pub(crate) fn set_at(self, index: usize, value: T) {
        if !self.is_null() {
            // SAFETY: the caller's promise; `index` is below the length that it gave or knows.
            unsafe { self.0.add(index).write_unaligned(value) };
        }
    }

    pub(crate) fn set(self, value: T) {
        self.set_at(0, value);
    }

    /// [`set`](Self::set), as the last thing that a call does.
    pub(crate) fn give(self, value: T) -> Result {
        self.set(value);
        Ok(())
    }

    pub(crate) fn set_all(self, values: impl IntoIterator<Item = T>) {
        values.into_iter().enumerate().for_each(|(index, value)| self.set_at(index, value));
    }
}

impl Out<u8> {
    /// Up to `most` bytes of `text`, and a NUL.
    pub(crate) fn set_text(self, text: &[u8], most: usize) {
        self.set_all(text.iter().copied().take(most).chain([0]));
    }

    /// Room for bytes, for the call. There may be none at a null pointer.
    pub(crate) fn slice<'a>(self, len: usize, what: &str) -> Result<&'a mut [u8]> {
        ensure!(len == 0 || !self.is_null(), NC_EINVAL, "{what} is null");
        // SAFETY: the caller's promise, of `len` bytes that nothing else uses during the call.
        Ok(if len == 0 { &mut [] } else { unsafe { slice::from_raw_parts_mut(self.0, len) } })
    }
}
