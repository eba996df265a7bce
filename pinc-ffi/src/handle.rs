//! Objects that C knows by number.
//!
//! A handle has the type of a pointer, but is never followed. No number is used twice, nor for two
//! kinds of object, so a stale or foreign one is simply not found.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use pinc_core::internal::Global;

use crate::fault::{Fault, Result, fault};
use crate::pointer::Out;

/// A `PINC_Comm`, `PINC_Info`, `PINC_Datatype`, `PINC_Decomp` or `PINC_Packing`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(transparent)]
pub(crate) struct Handle(pub(crate) usize);

impl Handle {
    pub(crate) const NULL: Self = Self(0);
}

#[derive(Debug)]
pub(crate) struct Table<T> {
    what: &'static str,
    objects: Global<BTreeMap<usize, Arc<T>>>,
}

impl<T> Table<T> {
    pub(crate) const fn new(what: &'static str) -> Self {
        Self { what, objects: Global::new(BTreeMap::new()) }
    }

    pub(crate) fn insert(&self, object: T) -> Handle {
        // Lower numbers are reserved for predefined objects.
        static NEXT: AtomicUsize = AtomicUsize::new(1024);
        let number = NEXT.fetch_add(1, Ordering::Relaxed);
        self.objects.with(|objects| objects.insert(number, Arc::new(object)));
        Handle(number)
    }

    fn unknown(&self, handle: Handle) -> Fault {
        fault!(NC_EINVAL, "{:#x} is not a {}, or has been freed", handle.0, self.what)
    }

    pub(crate) fn get(&self, handle: Handle) -> Result<Arc<T>> {
        self.objects
            .with(|objects| objects.get(&handle.0).cloned())
            .ok_or_else(|| self.unknown(handle))
    }

    /// Changes an object, or a copy of it if some call is using it. `change` must not wait.
    pub(crate) fn update<R>(&self, handle: Handle, change: impl FnOnce(&mut T) -> R) -> Result<R>
    where
        T: Clone,
    {
        let changed =
            self.objects.with(|all| all.get_mut(&handle.0).map(Arc::make_mut).map(change));
        changed.ok_or_else(|| self.unknown(handle))
    }

    pub(crate) fn remove(&self, handle: Handle) -> Result<Arc<T>> {
        self.objects.with(|objects| objects.remove(&handle.0)).ok_or_else(|| self.unknown(handle))
    }

    /// Frees the object at `place`, and leaves `none` there.
    pub(crate) fn free(&self, place: Out<Handle>, none: Handle) -> Result {
        self.remove(place.get(self.what)?)?;
        place.give(none)
    }
}
