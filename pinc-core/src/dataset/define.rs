//! Into define mode and out of it.

use pinc_comm::internal::Session;

use super::{Dataset, Draft};
use crate::error::{Result, error};
use crate::format::{Difference, Header, Spacing};
use crate::transfer::{Envelope, agree_on_first, announce, garbled};

impl Dataset {
    /// Enters define mode. Collective.
    pub(crate) fn redefine(&mut self) -> Result<()> {
        self.prepare_change().map(|()| self.begin_definitions())
    }

    /// Settles the records before the header changes. Collective.
    pub(crate) fn prepare_change(&mut self) -> Result<()> {
        let world = self.world.clone();
        let session = world.begin("redefine");
        let result =
            self.meet_to_write(&session, Default::default(), &[], false).and_then(|(all, _)| {
                self.check_writable()?;
                let count = self.countable(&session, &all)?;
                self.settle(&session, all.records, count)
            });
        result.map_err(self.context("redefining"))
    }

    /// Enters define mode, with all records settled. Local.
    pub(crate) fn begin_definitions(&mut self) {
        self.stored = Some(self.header.clone());
    }

    /// Makes one definition, and says of an error what was being done to which name.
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

    /// Closes a file without its new definitions, and deletes it if it is new, or a draft.
    /// Collective.
    pub(crate) fn abort(mut self) -> Result<()> {
        self.discard_definitions();
        if !self.is_new && self.draft.is_none() {
            return self.close();
        }
        let session = self.world.begin("abort");
        let path = self.draft.as_ref().map_or(&*self.absolute_path, Draft::path);
        let remove = || match self.io.storage.is_at(path) {
            Ok(true) => Ok(self.file_system.remove(path)?),
            // Someone has moved or deleted it, and whatever has its name now is not ours.
            _ => Ok(()),
        };
        let result =
            (self.meet(&session, Envelope::default())).and_then(|_| self.on_root(&session, remove));
        self.closed = true;
        result.map_err(self.context("removing"))
    }

    /// Leaves a define mode that was entered for one change, with that change or without. Rank 0's
    /// header counts, so if its change was refused, all ranks are told. Collective.
    pub(super) fn finish_change(&mut self, changed: Result<()>) -> Result<()> {
        let told =
            announce(&self.world.begin("change header"), || changed.clone().map(|()| Vec::new()));
        let finished = told.and_then(|_| self.finish());
        self.discard_definitions();
        changed.and(finished)
    }

    /// Leaves define mode, or stays in it after an error. Collective.
    pub(crate) fn finish(&mut self) -> Result<()> {
        self.finish_with(&self.spacing())
    }

    /// The same with other spacing than the hints give, which all ranks must give alike.
    pub(crate) fn finish_with(&mut self, spacing: &Spacing) -> Result<()> {
        let (world, old) = (self.world.clone(), self.stored.take().unwrap_or_default());
        let session = world.begin("finish");
        match self.reconcile(&session, spacing).and_then(|()| self.store(&session, &old, spacing)) {
            Ok(()) => {
                self.commit.adopt_variables(&self.header);
                self.is_new = false;
            }
            Err(error) => {
                self.stored = Some(old);
                self.note_refusal(&error);
                return Err(self.context("defining")(error));
            }
        }
        Ok(())
    }

    /// Makes sure that all ranks have the same definitions. Normally a digest shows it.
    fn reconcile(&mut self, session: &Session<'_>, spacing: &Spacing) -> Result<()> {
        let mut envelope = Envelope::default();
        if session.world().size() > 1 {
            envelope.digest = self.header.digest(spacing);
        }
        if self.meet(session, envelope)?.differs == 0 {
            return Ok(());
        }
        let own = format!("{spacing:?}").into_bytes();
        let same = announce(session, || Ok(own.clone()))? == own;
        let rank = session.world().job_rank();
        let differs =
            || error!(Mismatch, "rank {rank} asks for other room or alignment than rank 0");
        agree_on_first(session, same.then_some(()).ok_or_else(differs))?;

        let root = announce(session, || Ok(self.header.describe()))?;
        let root = Header::from_description(root).ok_or_else(|| garbled(session, 0))?;
        let status = match self.header.difference(&root) {
            Some(Difference::Attribute(_)) if !self.hints.strict => Ok(()),
            Some(Difference::Attribute(what) | Difference::Structure(what)) => {
                Err(error!(DefinitionsDiffer, "on rank {rank}, {what}"))
            }
            None => Ok(()),
        };
        agree_on_first(session, status)?;
        self.header = Header { owner: self.header.owner, records: self.header.records, ..root };
        Ok(())
    }
}
