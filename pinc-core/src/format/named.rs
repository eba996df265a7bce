//! A list whose items are found by name in constant time.

use std::hash::BuildHasher;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use foldhash::fast::RandomState;
use hashbrown::HashTable;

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

impl HasName for Name {
    fn name(&self) -> &Name {
        self
    }

    fn name_mut(&mut self) -> &mut Name {
        self
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Named<T> {
    items: Vec<T>,
    /// `None` while the list is short.
    index: Option<Box<Index>>,
}

/// The positions of a list's items. Of equal names, which only others write, the first counts.
#[derive(Clone, Debug, Default)]
struct Index {
    /// Each with part of its name's hash, so that the table can grow without a look at the items.
    table: HashTable<(u32, u32)>,
    hasher: RandomState,
    /// Whether some name, from another writer, is not in form NFC.
    unnormalized: bool,
    next: Guess,
}

/// The position after the last one found. Programs mostly look items up in order, and a look
/// there saves the cache miss of a large table.
#[derive(Debug, Default)]
struct Guess(AtomicUsize);

impl Clone for Guess {
    fn clone(&self) -> Self {
        Self::default()
    }
}

/// The table wants random bits at both ends.
fn widen(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}

fn is<T: HasName>(items: &[T], name: &str, hash: u32) -> impl Fn(&(u32, u32)) -> bool {
    move |&(own, at)| own == hash && items[at as usize].name().as_str() == name
}

impl Index {
    fn hash(&self, name: &str) -> u32 {
        self.hasher.hash_one(name) as u32
    }

    fn find<T: HasName>(&self, items: &[T], name: &str) -> Option<usize> {
        let look_up = || {
            let hash = self.hash(name);
            self.table.find(widen(hash), is(items, name, hash)).map(|&(_, at)| at as usize)
        };
        // With duplicate or hidden names, only the table knows which item counts.
        let is_right = |&at: &usize| {
            self.table.len() == items.len()
                && items.get(at).is_some_and(|item| item.name().as_str() == name)
        };
        let found = Some(self.next.0.load(Relaxed)).filter(is_right).or_else(look_up)?;
        self.next.0.store(found + 1, Relaxed);
        Some(found)
    }

    fn add<T: HasName>(&mut self, items: &[T], position: usize) {
        let name = items[position].name().as_str();
        self.unnormalized |= !name.is_ascii() && normalize(name) != name;
        let hash = self.hash(name);
        let entry = self.table.entry(widen(hash), is(items, name, hash), |it| widen(it.0));
        entry.or_insert((hash, position as u32));
    }

    fn remove(&mut self, name: &str, position: usize) {
        let found = self.table.find_entry(widen(self.hash(name)), |it| it.1 as usize == position);
        let _ = found.map(|entry| entry.remove());
    }
}

impl<T> Default for Named<T> {
    fn default() -> Self {
        Self { items: Vec::new(), index: None }
    }
}

impl<T: HasName> From<Vec<T>> for Named<T> {
    fn from(items: Vec<T>) -> Self {
        let index = (items.len() > SEARCHED).then(|| {
            let mut index =
                Index { table: HashTable::with_capacity(items.len()), ..Index::default() };
            (0..items.len()).for_each(|position| index.add(&items, position));
            Box::new(index)
        });
        Self { items, index }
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
        let unnormalized = self.index.as_ref().is_none_or(|index| index.unnormalized);
        self.find_exact(&name).or_else(|| unnormalized.then(|| self.iter().position(same))?)
    }

    fn find_exact(&self, name: &str) -> Option<usize> {
        match &self.index {
            None => self.iter().position(|item| item.name().as_str() == name),
            Some(index) => index.find(&self.items, name),
        }
    }

    /// Checks a name for an item that is about to be added or renamed.
    pub(super) fn unused(&self, name: Name) -> Result<Name> {
        ensure!(self.find(name.as_str()).is_none(), NameInUse, "the name {name} is taken");
        Ok(name)
    }

    pub(super) fn push(&mut self, item: T) -> usize {
        let position = self.len();
        if position == 0 {
            self.items.reserve_exact(2);
        }
        self.items.push(item);
        match &mut self.index {
            Some(index) => index.add(&self.items, position),
            None if position >= SEARCHED => *self = std::mem::take(&mut self.items).into(),
            None => {}
        }
        position
    }

    pub(super) fn rename(&mut self, position: usize, name: Name) -> Result<()> {
        let name = self.unused(name)?;
        let old = std::mem::replace(self.items[position].name_mut(), name);
        if let Some(index) = &mut self.index {
            index.remove(old.as_str(), position);
            index.add(&self.items, position);
        }
        Ok(())
    }

    pub(super) fn is_indexed(&self) -> bool {
        self.index.is_some()
    }

    /// Whether a long list, of which `visible` items are not [hidden](Self::hide), uses a name
    /// twice.
    pub(super) fn has_duplicate_names(&self, visible: usize) -> bool {
        self.index.as_ref().is_some_and(|index| index.table.len() < visible)
    }

    /// Takes an item's name from the index of a long list, so that it is found no more.
    pub(super) fn hide(&mut self, position: usize) {
        let old = std::mem::replace(self.items[position].name_mut(), Name::stored(b""));
        self.index.iter_mut().for_each(|index| index.remove(old.as_str(), position));
    }

    /// Keeps the items at some positions.
    pub(super) fn retain(&mut self, is_kept: impl Fn(usize) -> bool) {
        let mut positions = 0..;
        self.items.retain(|_| positions.next().is_some_and(&is_kept));
        *self = std::mem::take(&mut self.items).into();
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
