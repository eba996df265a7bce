//! A list whose items are found by name in constant time.

use std::collections::HashMap;
use std::ops::{Deref, DerefMut};

use super::name::{Name, normalize};
use super::{Attribute, Dim, Var};
use crate::error::{Result, ensure};

/// A list this short is searched; most lists of attributes are.
const SEARCHED: usize = 16;

pub(crate) trait HasName {
    fn name(&self) -> &Name;
    fn name_mut(&mut self) -> &mut Name;
}

macro_rules! has_name {
    ($($type:ty),*) => {$(
        impl HasName for $type {
            fn name(&self) -> &Name {
                &self.name
            }

            fn name_mut(&mut self) -> &mut Name {
                &mut self.name
            }
        }
    )*};
}

has_name!(Dim, Var, Attribute);

#[derive(Clone, Debug)]
pub(crate) struct Named<T> {
    items: Vec<T>,
    /// Empty while the list is short. Of equal names, which only others write, the first counts.
    index: HashMap<Box<str>, usize>,
    /// Whether some name, from another writer, is not in form NFC.
    unnormalized: bool,
}

impl<T> Default for Named<T> {
    fn default() -> Self {
        Self { items: Vec::new(), index: HashMap::new(), unnormalized: false }
    }
}

impl<T: HasName> Named<T> {
    /// Matches the stored bytes, or else any spelling with the same normal form.
    pub(crate) fn find(&self, name: &str) -> Option<usize> {
        let exact = self.find_exact(name);
        if exact.is_some() || name.is_ascii() {
            return exact;
        }
        let name = normalize(name);
        let same = |item: &T| normalize(item.name().as_str()) == name;
        self.find_exact(&name).or_else(|| self.unnormalized.then(|| self.iter().position(same))?)
    }

    fn find_exact(&self, name: &str) -> Option<usize> {
        if self.index.is_empty() {
            self.iter().position(|item| item.name().as_str() == name)
        } else {
            self.index.get(name).copied()
        }
    }

    /// Checks a name for an item that is about to be added or renamed.
    pub(super) fn unused(&self, name: &str) -> Result<Name> {
        let name = Name::new(name)?;
        ensure!(self.find(name.as_str()).is_none(), NameInUse, "the name {name} is taken");
        Ok(name)
    }

    pub(super) fn push(&mut self, item: T) -> usize {
        let (name, position) = (item.name().as_str(), self.len());
        self.unnormalized |= normalize(name) != name;
        self.items.push(item);
        self.index_from(if self.index.is_empty() { 0 } else { position });
        position
    }

    fn index_from(&mut self, first: usize) {
        if self.len() > SEARCHED || !self.index.is_empty() {
            for (position, item) in self.items.iter().enumerate().skip(first) {
                self.index.entry(item.name().as_str().into()).or_insert(position);
            }
        }
    }

    pub(super) fn rename(&mut self, position: usize, name: &str) -> Result<()> {
        let name = self.unused(name)?;
        let old = self.items[position].name().as_str();
        if !self.index.is_empty() {
            if self.index.get(old) == Some(&position) {
                self.index.remove(old);
            }
            self.index.insert(name.as_str().into(), position);
        }
        *self.items[position].name_mut() = name;
        Ok(())
    }

    pub(super) fn remove(&mut self, position: usize) {
        self.items.remove(position);
        self.index.clear();
        self.index_from(0);
    }
}

impl<T> Deref for Named<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.items
    }
}

impl<T> DerefMut for Named<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.items
    }
}
