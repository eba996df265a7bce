//! What the ranks do together before and after their definitions.

use pinc_comm::internal::Session;

use super::Classic;
use crate::dataset::identity::remove_own;
use crate::error::{Result, error};
use crate::format::{Difference, Header, Spacing};
use crate::transfer::{self, Envelope, Fill, Placed, agree_on_first, announce, garbled};

impl Classic {
    /// Settles the records before the header changes. Collective.
    pub(super) fn prepare_change(&mut self) -> Result<()> {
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

    /// Closes a file without its new definitions, and deletes it if it is new, or a draft.
    /// Collective.
    pub(super) fn abort(mut self) -> Result<()> {
        self.discard_definitions();
        if !self.is_new && self.draft.is_none() {
            return self.close();
        }
        let session = self.world.begin("abort");
        let remove = || remove_own(&*self.file_system, &self.io, self.current_path());
        let result =
            (self.meet(&session, Envelope::default())).and_then(|_| self.on_root(&session, remove));
        self.closed = true;
        result.map_err(self.context("removing"))
    }

    pub(super) fn store_definitions(&mut self, old: &Header, spacing: &Spacing) -> Result<()> {
        let world = self.world.clone();
        let session = world.begin("finish");
        let stored =
            self.reconcile(&session, spacing).and_then(|()| self.store(&session, old, spacing));
        let (is_deferred, vars) =
            (std::mem::take(&mut self.may_defer_fill), &self.model.header.vars);
        stored?;
        if is_deferred {
            self.unfilled_vars
                .extend((0..vars.len()).filter(|&it| vars[it].fill && !vars[it].is_record));
        }
        self.commit.adopt_variables(&self.model.header);
        self.is_new = false;
        Ok(())
    }

    /// Fills the variables that the last definitions have left, but not where `puts` go. Collective.
    pub(super) fn fill_deferred(
        &mut self,
        session: &Session<'_>,
        puts: &[Placed<'_>],
    ) -> Result<()> {
        let vars = self.unfilled_vars.iter().map(|&var| &self.header.vars[var]);
        let fills = Fill::of(&self.header, vars, 0..0);
        let spared = puts.iter().filter(|put| self.unfilled_vars.binary_search(&put.var).is_ok());
        let spared = spared.map(|put| &put.footprint).collect();
        self.io.agree_flushed(session, transfer::fill(session, &self.io, &fills, spared)?)?;
        self.unfilled_vars.clear();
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
