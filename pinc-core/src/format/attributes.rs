//! The attributes of one owner. They are the only items that can be removed, and removing one does
//! not move the others: it leaves a gap, and the gaps are closed together.

use std::ops::Deref;
use std::sync::OnceLock;

use super::name::Name;
use super::{Attribute, AttributeValue, Named};
use crate::Result;

#[derive(Clone, Debug, Default)]
pub(crate) struct Attributes {
    /// By *slot*, which is an attribute's position plus the gaps before it.
    list: Named<Attribute>,
    gaps: Option<Box<Gaps>>,
}

#[derive(Clone, Debug)]
struct Gaps {
    /// A binary indexed tree (Fenwick 1994) of the gaps in the first slots. Later ones have none.
    tree: Vec<u32>,
    count: usize,
    /// The attributes in a row, if someone has asked for them since the last change.
    closed: OnceLock<Vec<Attribute>>,
}

impl Gaps {
    fn before(&self, slot: usize) -> usize {
        let nodes = std::iter::successors(Some(slot.min(self.tree.len())), |&end| {
            Some(end & end.checked_sub(1)?)
        });
        nodes.filter(|&end| end > 0).map(|end| self.tree[end - 1] as usize).sum()
    }

    fn contains(&self, slot: usize) -> bool {
        self.before(slot + 1) > self.before(slot)
    }

    fn add(&mut self, mut slot: usize) {
        while let Some(node) = self.tree.get_mut(slot) {
            *node += 1;
            slot |= slot + 1;
        }
        self.count += 1;
    }
}

impl Attributes {
    pub(crate) fn len(&self) -> usize {
        self.list.len() - self.gaps.as_ref().map_or(0, |gaps| gaps.count)
    }

    pub(crate) fn named(&self, name: &str) -> Option<&Attribute> {
        self.list.find(name).map(|slot| &self.list[slot])
    }

    pub(crate) fn position(&self, name: &str) -> Option<usize> {
        let slot = self.list.find(name)?;
        Some(slot - self.gaps.as_ref().map_or(0, |gaps| gaps.before(slot)))
    }

    pub(crate) fn nth(&self, position: usize) -> Option<&Attribute> {
        let Some(gaps) = self.gaps.as_ref().filter(|_| position < self.list.len()) else {
            return self.list.get(position);
        };
        // The first slot that has more than `position` attributes up to and with it.
        let (mut low, mut high) = (position, position + gaps.count);
        while low < high {
            let middle = low.midpoint(high);
            match middle + 1 - gaps.before(middle + 1) > position {
                true => high = middle,
                false => low = middle + 1,
            }
        }
        self.list.get(low)
    }

    /// Those of a header that has just been decoded, and so has no gaps.
    pub(super) fn as_decoded(&self) -> &Named<Attribute> {
        &self.list
    }

    pub(super) fn unused(&self, name: &str) -> Result<Name> {
        self.list.unused(Name::new(name)?)
    }

    fn list_mut(&mut self) -> &mut Named<Attribute> {
        self.gaps.iter_mut().for_each(|gaps| _ = gaps.closed.take());
        &mut self.list
    }

    /// Adds an attribute, or replaces its value where it stands. `check` sees only a new name.
    #[inline]
    pub(super) fn put(
        &mut self,
        name: &str,
        value: AttributeValue,
        check: impl FnOnce(&str) -> Result<Name>,
    ) -> Result<()> {
        let list = self.list_mut();
        match list.find(name) {
            Some(slot) => list[slot].value = value,
            None => _ = list.push(Attribute { name: check(name)?, value }),
        }
        Ok(())
    }

    /// Gives the attribute `old`, if there is one, another name and value.
    pub(super) fn rename(&mut self, old: &str, new: Name, value: AttributeValue) -> Result<()> {
        let list = self.list_mut();
        let Some(slot) = list.find(old) else { return Ok(()) };
        list.rename(slot, new).map(|()| list[slot].value = value)
    }

    pub(super) fn remove(&mut self, name: &str) {
        let is_full = |gaps: &Gaps| gaps.tree.len() < self.list.len() || gaps.count > self.len();
        let live = self.len();
        if self.gaps.as_deref().is_some_and(is_full) || self.list.has_duplicate_names(live) {
            self.close_gaps();
        }
        let Some(slot) = self.list.find(name) else { return };
        if !self.list.is_indexed() || self.list.has_duplicate_names(live) {
            return self.list.retain(|other| other != slot);
        }
        self.list_mut().hide(slot);
        self.list[slot].value = "".into();
        let tree = || vec![0; 2 * self.list.len()];
        let new = || Box::new(Gaps { tree: tree(), count: 0, closed: OnceLock::new() });
        self.gaps.get_or_insert_with(new).add(slot);
    }

    pub(super) fn close_gaps(&mut self) {
        if let Some(gaps) = self.gaps.take() {
            self.list.retain(|slot| !gaps.contains(slot));
        }
    }
}

impl From<Named<Attribute>> for Attributes {
    fn from(list: Named<Attribute>) -> Self {
        Self { list, gaps: None }
    }
}

impl Deref for Attributes {
    type Target = [Attribute];

    /// While there are gaps, this makes a copy, which lasts until the next change.
    #[inline]
    fn deref(&self) -> &[Attribute] {
        let Some(gaps) = &self.gaps else { return &self.list };
        let kept = (0..self.list.len()).filter(|&slot| !gaps.contains(slot));
        gaps.closed.get_or_init(|| kept.map(|slot| self.list[slot].clone()).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gaps_cannot_be_seen() {
        let (mut attributes, mut model, mut seed) = (Attributes::default(), Vec::new(), 3_u32);
        for step in 0..4000 {
            seed = seed.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
            let (new, draw) = (format!("a{step}"), seed as usize >> 8);
            // The list grows and shrinks by turns.
            if model.is_empty() || draw % 10 < [7, 2][step / 500 % 2] {
                attributes.put(&new, 1.into(), Name::new).unwrap();
                model.push(new);
            } else if draw % 10 == 9 {
                let at = draw / 10 % model.len();
                attributes.rename(&model[at], Name::new(&new).unwrap(), 2.into()).unwrap();
                model[at] = new;
            } else {
                let gone = model.remove(draw / 10 % model.len());
                attributes.remove(&gone);
                assert_eq!(attributes.position(&gone), None);
            }
            assert!(attributes.iter().map(Attribute::name).eq(&model));
            assert!(attributes.len() == model.len() && attributes.nth(model.len()).is_none());
            for (position, name) in model.iter().enumerate() {
                assert_eq!(attributes.position(name), Some(position));
                assert_eq!(attributes.nth(position).map(Attribute::name), Some(&**name));
            }
        }
    }
}
