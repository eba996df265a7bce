//! Ways to name a dimension, a variable, or the owner of an attribute.

use crate::error::{Result, ensure, error};
use crate::format::{Dims, Header, Owner};

/// A dimension of one open file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct DimId {
    pub(super) owner: u64,
    pub(super) index: usize,
}

/// A variable of one open file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct VarId {
    pub(super) owner: u64,
    pub(super) index: usize,
}

/// Stands for the file itself, as the owner of attributes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Global;

/// A [`DimId`], or the name of a dimension.
pub trait DimKey: sealed::Key<DimId> {}

/// A [`VarId`], or the name of a variable.
pub trait VarKey: sealed::Key<VarId> {}

/// The dimensions of a variable: an array, a slice or a vector of [`DimId`]s or of names.
pub trait DimList: sealed::List {}

/// A [`VarKey`], or [`Global`].
pub trait AttributeOwner: sealed::Owner {}

pub(super) mod sealed {
    use super::{Header, Result};

    pub trait Key<Id> {
        fn index(&self, header: &Header) -> Result<usize>;
    }

    pub trait List {
        fn indices(&self, header: &Header) -> Result<super::Dims>;
    }

    pub trait Owner {
        fn owner(&self, header: &Header) -> Result<super::Owner>;
    }
}

macro_rules! keys {
    ($key:ident, $id:ident, $list:ident, $kind:ident, $what:literal) => {
        impl $id {
            /// Its place in the file's list, from 0: what other NetCDF libraries call its id.
            pub fn index(self) -> usize {
                self.index
            }
        }

        impl $key for $id {}
        impl sealed::Key<$id> for $id {
            fn index(&self, header: &Header) -> Result<usize> {
                let known = self.owner == header.owner && self.index < header.$list.len();
                ensure!(known, $kind, "the {} id is of another open file", $what);
                Ok(self.index)
            }
        }

        keys!(@names $key, $id, $list, $kind, $what; &str, &String, String);
    };
    (@names $key:ident, $id:ident, $list:ident, $kind:ident, $what:literal; $($name:ty),*) => {$(
        impl $key for $name {}
        impl sealed::Key<$id> for $name {
            fn index(&self, header: &Header) -> Result<usize> {
                let missing = || error!($kind, "there is no {} `{self}`", $what);
                header.$list.find(self).ok_or_else(missing)
            }
        }
    )*};
}

keys!(DimKey, DimId, dims, NoSuchDimension, "dimension");
keys!(VarKey, VarId, vars, NoSuchVariable, "variable");

macro_rules! lists {
    ($([$($generics:tt)*] $type:ty),*) => {$(
        impl<$($generics)*> DimList for $type {}
        impl<$($generics)*> sealed::List for $type {
            fn indices(&self, header: &Header) -> Result<Dims> {
                self.iter().map(|dim| sealed::Key::<DimId>::index(dim, header)).collect()
            }
        }
    )*};
    // No array of names is empty, so that `&[]` needs no type.
    (@names $($len:literal)*) => { $(lists!([] [&str; $len], [] [String; $len]);)* };
}

lists!([K: DimKey] [K], [K: DimKey] Vec<K>, [K: DimKey] Box<[K]>, [const N: usize] [DimId; N]);
lists!(@names 1 2 3 4 5 6 7 8);

impl<L: DimList + ?Sized> DimList for &L {}
impl<L: DimList + ?Sized> sealed::List for &L {
    fn indices(&self, header: &Header) -> Result<Dims> {
        (**self).indices(header)
    }
}

impl AttributeOwner for Global {}
impl sealed::Owner for Global {
    fn owner(&self, _: &Header) -> Result<Owner> {
        Ok(None)
    }
}

/// `None` is [`Global`].
impl AttributeOwner for Option<VarId> {}
impl sealed::Owner for Option<VarId> {
    fn owner(&self, header: &Header) -> Result<Owner> {
        self.as_ref().map(|var| sealed::Key::index(var, header)).transpose()
    }
}

impl<V: VarKey> AttributeOwner for V {}
impl<V: VarKey> sealed::Owner for V {
    fn owner(&self, header: &Header) -> Result<Owner> {
        self.index(header).map(Some)
    }
}
