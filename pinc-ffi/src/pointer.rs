//! Pointers from C.
//!
//! Only the exports make these, from their arguments, and each lasts for its call. A pointer may be
//! null, and need not be aligned. Its type does not say how many items there are, so whoever uses
//! more than one vouches for that with the function's documentation.

use std::ffi::{CStr, OsStr, c_char};
use std::marker::PhantomData;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::{ptr, slice};

use pinc_core::internal::Unaligned;

use crate::fault::{Result, ensure, fault};

/// `const T *`, to any number of items.
#[derive(Clone, Copy, Debug)]
#[repr(transparent)]
pub(crate) struct In<'a, T>(*const T, PhantomData<&'a ()>);

/// `T *`, to one item, unless the function's documentation says how many.
#[derive(Clone, Copy, Debug)]
#[repr(transparent)]
pub(crate) struct Out<'a, T>(*mut T, PhantomData<&'a ()>);

/// `const char *`, to a string.
#[derive(Clone, Copy, Debug, Default)]
#[repr(transparent)]
pub(crate) struct Text<'a>(In<'a, c_char>);

impl<T> Default for In<'_, T> {
    fn default() -> Self {
        Self(ptr::null(), PhantomData)
    }
}

impl<T> Default for Out<'_, T> {
    fn default() -> Self {
        Self(ptr::null_mut(), PhantomData)
    }
}

/// A size or a count that C gave as a signed number.
pub(crate) fn size(value: impl Into<i64>, what: &str) -> Result<usize> {
    let value = value.into();
    usize::try_from(value).map_err(|_| fault!(NC_EINVAL, "{what} is {value}"))
}

impl<'a> Text<'a> {
    /// The bytes before the NUL.
    pub(crate) fn bytes(self) -> Option<&'a [u8]> {
        // SAFETY: a `Text` that is not null points to a string, which lasts for `'a`.
        (!self.0.is_null()).then(|| unsafe { CStr::from_ptr(self.0.0) }.to_bytes())
    }

    pub(crate) fn path(self) -> Option<&'a Path> {
        self.bytes().map(|bytes| OsStr::from_bytes(bytes).as_ref())
    }
}

impl<'a> From<&'a CStr> for Text<'a> {
    fn from(text: &'a CStr) -> Self {
        Self(In(text.as_ptr(), PhantomData))
    }
}

impl<'a, T: Copy> In<'a, T> {
    pub(crate) fn is_null(self) -> bool {
        self.0.is_null()
    }

    /// Lets the generated exports treat an `In` and an [`Out`] alike.
    pub(crate) fn input(self) -> Self {
        self
    }

    pub(crate) fn cast<U>(self) -> In<'a, U> {
        In(self.0.cast(), PhantomData)
    }

    pub(crate) fn address(self) -> *mut u8 {
        self.0.cast_mut().cast()
    }

    /// The items; none if the pointer is null.
    ///
    /// # Safety
    /// Otherwise there are `len` of them, and they do not change while the result is in use.
    #[inline]
    pub(crate) unsafe fn or_empty(self, len: usize) -> &'a [Unaligned<T>] {
        // SAFETY: the caller vouches for the items, and they need no alignment.
        if self.is_null() { &[] } else { unsafe { slice::from_raw_parts(self.0.cast(), len) } }
    }

    /// The items. A null pointer is an error, unless `len` is 0.
    ///
    /// # Safety
    /// As for [`or_empty`](Self::or_empty).
    pub(crate) unsafe fn array(self, len: usize, what: &str) -> Result<&'a [Unaligned<T>]> {
        check_array::<T>(self.is_null(), len, what)?;
        // SAFETY: the caller vouches for the items.
        Ok(unsafe { self.or_empty(len) })
    }

    /// One item of an array.
    ///
    /// # Safety
    /// Unless it is null, the array has more than `index` items.
    pub(crate) unsafe fn at(self, index: usize, what: &str) -> Result<T> {
        // SAFETY: the caller vouches for the items.
        Ok(unsafe { self.array(index + 1, what) }?[index].0)
    }

    /// An entry of an array of pointers, which may itself be null.
    ///
    /// # Safety
    /// As for [`at`](Self::at).
    #[inline]
    pub(crate) unsafe fn at_or_null(self, index: usize) -> T
    where
        T: Default,
    {
        // SAFETY: the caller vouches for the item.
        if self.is_null() { T::default() } else { unsafe { self.0.add(index).read_unaligned() } }
    }
}

fn check_array<T>(is_null: bool, len: usize, what: &str) -> Result {
    ensure!(len == 0 || !is_null, NC_EINVAL, "{what} is null");
    ensure!(len <= isize::MAX as usize / size_of::<T>(), NC_EINVAL, "{what} exceeds memory");
    Ok(())
}

impl<'a> In<'a, u8> {
    /// [`array`](Self::array), as plain bytes.
    ///
    /// # Safety
    /// As for `array`.
    pub(crate) unsafe fn bytes(self, len: usize, what: &str) -> Result<&'a [u8]> {
        check_array::<u8>(self.is_null(), len, what)?;
        // SAFETY: the caller vouches for the bytes.
        Ok(if len == 0 { &[] } else { unsafe { slice::from_raw_parts(self.0, len) } })
    }
}

impl<'a, T: Copy> Out<'a, T> {
    pub(crate) fn is_null(self) -> bool {
        self.0.is_null()
    }

    /// For an output without which the call makes no sense.
    pub(crate) fn required(self, what: &str) -> Result<Self> {
        ensure!(!self.is_null(), NC_EINVAL, "{what} is null");
        Ok(self)
    }

    pub(crate) fn input(self) -> In<'a, T> {
        In(self.0, PhantomData)
    }

    pub(crate) fn cast<U>(self) -> Out<'a, U> {
        Out(self.0.cast(), PhantomData)
    }

    pub(crate) fn address(self) -> *mut u8 {
        self.0.cast()
    }

    /// The one item, for an argument that is an input too.
    pub(crate) fn get(self, what: &str) -> Result<T> {
        // SAFETY: an `Out` that is not null points to an item.
        unsafe { self.input().at(0, what) }
    }

    /// Sets the one item, unless the pointer is null.
    pub(crate) fn set(self, value: T) {
        // SAFETY: as above.
        unsafe { self.set_at(0, value) };
    }

    /// [`set`](Self::set), as the last thing that a call does.
    pub(crate) fn give(self, value: T) -> Result {
        self.set(value);
        Ok(())
    }

    /// Does nothing if the pointer is null.
    ///
    /// # Safety
    /// Otherwise there is room for more than `index` items.
    pub(crate) unsafe fn set_at(self, index: usize, value: T) {
        if !self.is_null() {
            // SAFETY: the caller vouches for the room.
            unsafe { self.0.add(index).write_unaligned(value) };
        }
    }

    /// # Safety
    /// Unless the pointer is null, there is room for all `values`.
    pub(crate) unsafe fn set_all(self, values: impl IntoIterator<Item = T>) {
        // SAFETY: the caller vouches for the room.
        values.into_iter().enumerate().for_each(|(index, it)| unsafe { self.set_at(index, it) });
    }
}

impl<'a> Out<'a, u8> {
    /// Up to `most` bytes of `text`, and a NUL.
    ///
    /// # Safety
    /// Unless the pointer is null, there is room for those.
    pub(crate) unsafe fn set_text(self, text: &[u8], most: usize) {
        // SAFETY: the caller vouches for the room.
        unsafe { self.set_all(text.iter().copied().take(most).chain([0])) };
    }

    /// Room for bytes. A null pointer is an error, unless `len` is 0.
    ///
    /// # Safety
    /// There are `len` bytes, and nothing else uses them while the result is in use.
    pub(crate) unsafe fn bytes(self, len: usize, what: &str) -> Result<&'a mut [u8]> {
        check_array::<u8>(self.is_null(), len, what)?;
        // SAFETY: the caller vouches for the bytes.
        Ok(if len == 0 { &mut [] } else { unsafe { slice::from_raw_parts_mut(self.0, len) } })
    }
}
