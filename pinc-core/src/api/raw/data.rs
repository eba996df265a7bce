//! Requests are checked against the definitions, and run now or in the background.

use super::budget::Budget;
use super::slab::{Bounds, Indices, Part, Slab};
use super::transfer::{self, Transfer};
use super::{Raw, Snapshot, definitions};
use crate::api::requests::{Failures, first_failure};
use crate::{Decomposition, Result, VarId};

impl Raw {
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
        self.catch_up_for(writes && !self.vars[var.index].is_record);
        Ok(Part { indices: Indices::Run(0), len: self.variable(var)?.len() })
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
            // Memory is short, so this is the last of the copies.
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

    fn lend(&mut self) -> bool {
        if self.snapshot.is_none() {
            let dataset = self.dataset();
            let (header, facts) = (dataset.header.clone(), dataset.facts());
            self.snapshot = Some(Box::new(Snapshot { header, facts }));
        }
        self.output.lend()
    }
}
