//! Requests are checked against the definitions, and run now or in the background.

use super::budget::Budget;
use super::slab::{Bounds, Indices, Part, Slab};
use super::transfer::{self, Transfer};
use super::{Raw, Snapshot, definitions};
use crate::api::requests::{Failures, first_failure};
use crate::error::error;
use crate::plan::Direction;
use crate::{Decomposition, Result, Selection, VarId};

fn selection_of(target: Option<(VarId, Part)>) -> Result<(usize, Selection)> {
    let (var, Part { indices, len }) =
        target.ok_or_else(|| error!(InvalidArgument, "a bad argument"))?;
    Ok(match indices {
        Indices::Run(first) => (var.index, Selection::run(first..first + len as u64)),
        Indices::Any(selection) => (var.index, *selection),
    })
}

impl Raw {
    /// Gives a write a copy of its values in its variable's type. Those that do not fit become the
    /// fill value, and the inner result tells of them.
    pub fn convert(&mut self, transfer: &mut Transfer) -> Result<Result<()>> {
        let (var, given) = (transfer.var(), transfer.data_type());
        let conversion = self.conversion(Direction::Write, (var, given), self.keeps_infinity)?;
        let stored = self.vars[var].data_type;
        let Some(at) = transfer.convert(&conversion, stored)? else { return Ok(Ok(())) };
        Ok(Err(error!(
            OutOfRange,
            "{}: value {at} of the request does not fit {stored}; it became the fill value, as \
             did any others that do not",
            self.vars[var].name
        )))
    }

    /// The number of dimensions of the variable with this number.
    #[inline]
    pub fn axes(&self, var: usize) -> Option<usize> {
        self.vars.get(var).map(|var| var.dims.len())
    }

    /// A read can have only the records that there are, and the background may add some.
    fn catch_up_for(&mut self, writes: bool) {
        if !writes {
            self.catch_up();
        }
    }

    /// All values that a variable has now.
    pub fn select_whole(&mut self, var: VarId, writes: bool) -> Result<Part> {
        let grows_inside = self.grows_inside(var.index);
        self.catch_up_for(writes && !self.vars[var.index].is_record && !grows_inside);
        let var = self.variable(var)?;
        let indices = match grows_inside {
            true => Indices::Any(Box::new(var.shape().into_iter().map(|len| 0..len).collect())),
            false => Indices::Run(0),
        };
        Ok(Part { indices, len: var.len() })
    }

    /// One slab of a variable.
    pub fn select_slab(&mut self, var: VarId, writes: bool, slab: &Slab<'_>) -> Result<Part> {
        self.catch_up_for(writes);
        Bounds::new(self, var.index, writes).slab(slab)
    }

    /// `num` slabs without strides, each of which `slab` gives.
    pub fn select_list<'a>(
        &mut self,
        var: VarId,
        writes: bool,
        num: usize,
        slab: impl Fn(usize) -> Slab<'a> + Copy,
    ) -> Result<Part> {
        self.catch_up_for(writes);
        let bounds = Bounds::new(definitions(&self.output, &self.snapshot), var.index, writes);
        if bounds.grows_inside() {
            return bounds.unplaced((0..num).map(slab));
        }
        self.lists.select(&bounds, (num, slab), self.queue.count() > 0)
    }

    /// A decomposition, perhaps at one index of a further, leading dimension.
    pub fn select_share(
        &mut self,
        var: VarId,
        writes: bool,
        decomposition: &Decomposition,
        index: Option<i64>,
    ) -> Result<Part> {
        self.catch_up_for(writes);
        Bounds::new(self, var.index, writes).share(decomposition, index)
    }

    /// A decomposition along its `own` axes, and `slab` along the others.
    pub fn select_among(
        &mut self,
        var: VarId,
        writes: bool,
        share: (&Decomposition, &[usize]),
        slab: &Slab<'_>,
    ) -> Result<Part> {
        self.catch_up_for(writes);
        Bounds::new(self, var.index, writes).among(share, slab)
    }

    /// Runs requests as the collective `call`, or independently if there is none, and gives those
    /// that have failed by themselves.
    pub fn run(
        &mut self,
        call: Option<&'static str>,
        mut transfers: Vec<Transfer>,
    ) -> Result<Failures> {
        transfer::run(self.dataset(), call, &mut transfers)
    }

    /// [`run`](Self::run) for collective writes, which are left to the background if the hint
    /// allows it. Each rank decides for itself.
    pub fn write(&mut self, call: &'static str, mut transfers: Vec<Transfer>) -> Result<Failures> {
        let Some(weight) = self.budget.weigh(&transfers).filter(|_| self.lend()) else {
            return self.run(Some(call), transfers);
        };
        self.budget.make_room(weight, |most| self.output.wait_for(most));
        let Ok(recycle) = self.budget.admit(weight, &mut transfers) else {
            // Memory is short, so nothing more is copied for the background.
            self.budget = Budget::new(0);
            return self.run(Some(call), transfers);
        };
        self.output.push(move |schema| {
            let failures = transfer::run(&mut *schema.0, Some(call), &mut transfers);
            recycle(transfers);
            failures.and_then(first_failure)
        });
        Ok(Vec::new())
    }

    /// See [`File::put_strings`](crate::File::put_strings). A rank with no `target` takes part, and
    /// fails.
    pub fn put_strings(&mut self, target: Option<(VarId, Part)>, strings: &[&[u8]]) -> Result<()> {
        self.dataset().put_strings(selection_of(target), strings)
    }

    /// The same for a read, which may be `collective`.
    pub fn get_strings(
        &mut self,
        collective: bool,
        target: Option<(VarId, Part)>,
    ) -> Result<Vec<Vec<u8>>> {
        self.dataset().get_strings(collective.then_some("read strings"), selection_of(target))
    }

    fn lend(&mut self) -> bool {
        if self.snapshot.is_none() {
            let dataset = self.dataset();
            let (header, facts) = (dataset.header.clone(), dataset.facts());
            self.snapshot = Some(Box::new(Snapshot { header, facts }));
        }
        self.output.lend()
    }
}
