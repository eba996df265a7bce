//! Runs requests, together with the other ranks or alone.

use std::sync::PoisonError;
use std::sync::atomic::Ordering::Relaxed;

use pinc_comm::internal::Session;

use super::Netcdf4;
use super::chunks::{Parts, Reason, Task, TaskValues};
use crate::error::{Result, ensure, error};
use crate::format::LARGEST_OFFSET;
use crate::plan::{Footprint, Summary};
use crate::request::Request;
use crate::selection::Pattern;
use crate::transfer::{self, Envelope, Payload, Placed, footprints};
use crate::transfer::{agree, agree_on_first, allreduce_words};

// The bits of an envelope's `chunks`: what any rank has to do.
const KEPT: u8 = 1;
const PUTS: u8 = 2;
const GETS: u8 = 4;
const GROWN: u8 = 8;

/// One rank's reads or writes in a call.
#[derive(Default)]
pub(super) struct Work<'a> {
    direct: Vec<Placed<'a>>,
    pub(super) tasks: Vec<Task<'a>>,
}

impl<'a> From<Vec<Task<'a>>> for Work<'a> {
    fn from(tasks: Vec<Task<'a>>) -> Self {
        Self { direct: Vec::new(), tasks }
    }
}

impl Netcdf4 {
    pub(super) fn sort<'a>(&self, requests: &'a [Request<'_>]) -> Work<'a> {
        let (store, mut work) = (self.store(), Work::default());
        for request in requests.iter().filter(|request| request.indices.len() > 0) {
            let (var, indices) = (request.var, &request.indices);
            if store.view.places[var].is_direct {
                let footprint =
                    Footprint::new(&self.header.vars[var], &self.header.sections, indices.clone());
                work.direct.push(Placed { request, footprint });
            } else {
                let target = (var, indices, &request.frame);
                work.tasks.push(Task::new(
                    &self.header,
                    &store,
                    target,
                    TaskValues::Converted(request),
                ));
            }
        }
        work
    }

    /// Opens a collective call. `payload` travels with the envelope.
    pub(super) fn meet(
        &self,
        session: &Session<'_>,
        mut envelope: Envelope,
        payload: &[u8],
    ) -> Result<(Envelope, Option<Vec<u8>>)> {
        envelope.wrote_alone = self.wrote_alone.swap(false, Relaxed).into();
        if envelope.wrote_alone != 0 {
            // A failure stays, and all ranks hear of it at the next commit.
            let _ = self.io.flush();
        }
        let payload = self.writable.then_some(payload);
        let met = envelope.allreduce_with(session, payload)?;
        if met.0.wrote_alone != 0 && !self.io.tuning.coherent {
            self.io.invalidate();
        }
        Ok(met)
    }

    /// Opens a data call, and first stores the independent writes that ranks have kept.
    fn begin(
        &self,
        session: &Session<'_>,
        puts: &Work<'_>,
        gets: &Work<'_>,
    ) -> Result<(Envelope, Payload)> {
        let (mut envelope, ranks) = (Envelope::default(), session.world().size());
        envelope.writes = Summary::of(footprints(&puts.direct));
        envelope.reads = Summary::of(footprints(&gets.direct));
        let bits = [
            (KEPT, self.store().has_kept()),
            (PUTS, !puts.tasks.is_empty()),
            (GETS, !gets.tasks.is_empty()),
            (GROWN, self.grew_alone),
        ];
        envelope.chunks = bits.iter().filter(|(_, is_set)| *is_set).map(|(bit, _)| bit).sum();
        let mut payload = Payload::new(&self.io, &puts.direct, &envelope.writes, ranks);
        (envelope.payloads, envelope.largest_payload) = (payload.len, payload.len);
        let all;
        (all, payload.all) = self.meet(session, envelope, payload.inline(&puts.direct, ranks))?;
        if all.chunks & KEPT != 0 {
            self.chunked().write_kept(session, &mut self.store_mut())?;
        }
        Ok((all, payload))
    }

    /// Writes every rank's `puts`, and then reads every rank's `gets`. Collective.
    pub(super) fn run(
        &mut self,
        session: &Session<'_>,
        puts: &Work<'_>,
        gets: &Work<'_>,
    ) -> Result<()> {
        let written = self.begin(session, puts, gets).and_then(|(all, payload)| {
            if all.writes.bytes > 0 {
                let (_, status) =
                    transfer::write(session, &self.io, &puts.direct, (payload, &all))?;
                self.io.agree_flushed(session, status)?;
            }
            if all.chunks & (PUTS | GROWN) != 0 {
                self.write_chunks(session, &puts.tasks, all.chunks & GROWN != 0)?;
            }
            Ok(all)
        });
        let all = written.inspect_err(|why| self.poison(why))?;
        self.finish_reading(session, gets, &all)
    }

    /// Makes all that ranks have written by themselves known to all. Collective.
    pub(super) fn settle(&mut self, session: &Session<'_>) -> Result<()> {
        self.run(session, &Work::default(), &Work::default())
    }

    /// Collective.
    pub(super) fn read_together(&self, call: &'static str, gets: &Work<'_>) -> Result<()> {
        let _turn = self.reading.lock().unwrap_or_else(PoisonError::into_inner);
        let session = self.world.begin(call);
        let (all, _) = self.begin(&session, &Work::default(), gets)?;
        self.finish_reading(&session, gets, &all)
    }

    fn finish_reading(&self, session: &Session<'_>, gets: &Work<'_>, all: &Envelope) -> Result<()> {
        if all.reads.bytes > 0 {
            agree(session, transfer::read(session, &self.io, &gets.direct, &all.reads)?)?;
        }
        if all.chunks & GETS != 0 {
            self.chunked().read(session, &self.store(), &gets.tasks)?;
        }
        Ok(())
    }

    pub(super) fn read_alone(&self, gets: &Work<'_>) -> Result<()> {
        if !gets.direct.is_empty() {
            transfer::read_independently(&self.io, &gets.direct)?;
        }
        self.chunked().read_alone(&self.store(), &gets.tasks)
    }

    /// The lengths of the unlimited dimensions once `tasks` are written.
    pub(super) fn lens_after(&self, tasks: &[Task<'_>]) -> Vec<u64> {
        let dims = Vec::from_iter(self.header.unlimited_dims());
        let mut lens = Vec::from_iter(dims.iter().map(|&dim| self.header.dim_len(dim)));
        for task in tasks {
            for (axis, dim) in self.header.vars[task.var].dims.iter().enumerate() {
                if let Ok(at) = dims.binary_search(dim) {
                    lens[at] = lens[at].max(task.reach(axis));
                }
            }
        }
        lens
    }

    /// Fails if a variable could not be as large as these lengths make it.
    pub(super) fn check_lens(&self, lens: &[u64]) -> Result<()> {
        let dims = Vec::from_iter(self.header.unlimited_dims());
        if dims.iter().zip(lens).all(|(&dim, &len)| len == self.header.dim_len(dim)) {
            return Ok(());
        }
        let len = |&dim: &usize| {
            dims.binary_search(&dim).map_or(self.header.dims[dim].len, |at| lens[at])
        };
        for (var, place) in self.header.vars.iter().zip(&self.store().view.places) {
            let shape = pinc_hdf5::PerAxis::from_iter(var.dims.iter().map(|dim| len(dim).max(1)));
            let last = shape.iter().zip(&place.grid.chunk).map(|(len, chunk)| (len - 1) / chunk);
            let fits = place.dataset.bytes_of(&shape) <= LARGEST_OFFSET
                && place.grid.number(&pinc_hdf5::PerAxis::from_iter(last)).is_some();
            ensure!(fits, TooLarge, "{} cannot grow to the shape {shape:?}", var.name);
        }
        Ok(())
    }

    pub(super) fn set_lens(&mut self, lens: &[u64]) {
        for (dim, &len) in Vec::from_iter(self.header.unlimited_dims()).into_iter().zip(lens) {
            self.commits.is_dirty |= self.header.dim_len(dim) != len;
            self.header.set_dim_len(dim, len);
        }
    }

    fn write_chunks(
        &mut self,
        session: &Session<'_>,
        tasks: &[Task<'_>],
        grown: bool,
    ) -> Result<()> {
        // The ranks agree on the lengths without the call and with it, and on its first record.
        let (mut words, count) = (self.lens_after(&[]), self.header.unlimited_dims().count());
        let first = tasks.iter().filter(|task| self.header.vars[task.var].is_record);
        words.extend(self.lens_after(tasks));
        words.push(!first.map(Task::first_record).min().unwrap_or(u64::MAX));
        allreduce_words(session, &mut words, u64::max)?;
        let (before, after, first) = (&words[..count], &words[count..2 * count], !words[2 * count]);
        self.set_lens(before);
        self.commits.is_dirty |= grown;
        self.grew_alone = false;
        self.check_lens(after)?;
        if first >= self.header.records && first != u64::MAX {
            self.commit_in_passing(session)?;
        }
        let mut store = self.store_mut();
        let parts = Parts::of(&store, tasks);
        self.chunked().write(session, &mut store, &parts, Reason::Call { first_record: first })?;
        drop(store);
        self.set_lens(after);
        Ok(())
    }

    pub(super) fn write_alone(&mut self, puts: &Work<'_>) -> Result<()> {
        if !puts.direct.is_empty() {
            self.wrote_alone.store(true, Relaxed);
            transfer::write_independently(&self.io, &puts.direct)?;
        }
        if puts.tasks.is_empty() {
            return Ok(());
        }
        let lens = self.lens_after(&puts.tasks);
        self.check_lens(&lens)?;
        let kept = self.store_mut().keep(&puts.tasks);
        if kept.is_err() && self.world.size() == 1 {
            let (world, tasks) = (self.world.clone(), puts.tasks.clone());
            return self.run(&world.begin("write"), &tasks.into(), &Work::default());
        }
        kept?;
        // `is_dirty` must be the same on all ranks, so the growth sets it only at the next
        // collective call.
        let was_dirty = self.commits.is_dirty;
        self.grew_alone |= lens != self.lens_after(&[]);
        self.set_lens(&lens);
        self.commits.is_dirty = was_dirty;
        Ok(())
    }

    /// Each rank writes its share of the record. Collective.
    pub(super) fn write_fill(&mut self, var: Result<usize>, record: u64) -> Result<()> {
        let world = self.world.clone();
        let session = world.begin("fill_record");
        let mut envelope = Envelope::default();
        envelope.digest = var.as_ref().map_or(0, |&var| (var as u64).rotate_left(40) ^ record);
        let differs = self.meet(&session, envelope, &[])?.0.differs != 0;
        let checked = var.and_then(|id| {
            let (var, most) = (&self.header.vars[id], self.most_records());
            self.check_writable()?;
            ensure!(var.is_record, Unlimited, "{} has no records", var.name);
            ensure!(record < most, OutOfBounds, "record {record} is past the {most} it can have");
            Ok(id)
        });
        agree_on_first(&session, checked.clone().map(drop))?;
        if differs {
            return Err(error!(Mismatch, "the ranks name different variables or records"));
        }
        let (var, (rank, ranks)) = (checked?, (world.rank() as u128, world.size() as u128));
        let later = self.header.vars[var].dims[1..].iter();
        let len: u64 = later.map(|&dim| self.header.dim_len(dim)).product();
        let [start, end] =
            [rank, rank + 1].map(|at| record * len + (len as u128 * at / ranks) as u64);
        let indices = Pattern::contiguous(start..end);
        let task = Task::new(&self.header, &self.store(), (var, &indices, &None), TaskValues::Fill);
        self.run(&session, &Vec::from_iter((start < end).then_some(task)).into(), &Work::default())
    }
}
