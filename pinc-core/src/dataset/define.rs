//! Into define mode and out of it.

use super::{Dataset, Model};
use crate::error::Result;
use crate::format::{Change, Header, Spacing};
use crate::transfer::announce_status;

impl Model {
    /// Enters define mode, with all records settled. Local.
    pub(crate) fn begin_definitions(&mut self) {
        self.stored = Some(self.header.clone());
    }

    /// Makes one definition, and adds to an error what was being done to which name.
    pub(crate) fn edit<T>(
        &mut self,
        doing: &str,
        name: &str,
        edit: impl FnOnce(&mut Header) -> Result<T>,
    ) -> Result<T> {
        edit(&mut self.header)
            .map_err(|error| self.context(format_args!("{doing} `{name}` in"))(error))
    }

    /// Leaves define mode with the header that the file has.
    pub(crate) fn discard_definitions(&mut self) {
        if let Some(stored) = self.stored.take() {
            self.header = stored;
        }
    }

    /// Makes a change in define mode. Local.
    #[inline]
    pub(crate) fn apply(&mut self, change: Change<'_>) -> Result<()> {
        let (doing, name) = change.subject();
        self.edit(doing, name, |header| header.apply(change))
    }
}

impl Dataset {
    /// Enters define mode. Collective.
    pub(crate) fn redefine(&mut self) -> Result<()> {
        self.prepare_change().map(|()| self.begin_definitions())
    }

    /// Makes a change in data mode, with all records settled, and writes it. `change` is an error
    /// if this rank has refused its own. Rank 0's value is stored, so a refusal of rank 0 fails the
    /// call on all ranks. Collective.
    pub(crate) fn amend(&mut self, mut change: Result<Change<'_>>) -> Result<()> {
        let patched = self.patch(change.as_mut().ok()).inspect_err(|why| self.note_refusal(why));
        if patched.map_err(self.context("defining"))? {
            return self.apply(change?);
        }
        self.begin_definitions();
        let changed = change.and_then(|change| self.apply(change));
        let told = announce_status(&self.world.begin("change header"), || changed.clone());
        let finished = told.and_then(|()| self.finish());
        self.discard_definitions();
        changed.and(finished)
    }

    /// Leaves define mode, or stays in it after an error. Collective.
    pub(crate) fn finish(&mut self) -> Result<()> {
        self.finish_with(&self.spacing())
    }

    /// The same with other spacing than the hints give, which all ranks must give alike.
    pub(crate) fn finish_with(&mut self, spacing: &Spacing) -> Result<()> {
        let old = self.stored.take().unwrap_or_default();
        let Err(error) = self.store_definitions(&old, spacing) else { return Ok(()) };
        self.stored = Some(old);
        self.note_refusal(&error);
        Err(self.context("defining")(error))
    }
}
