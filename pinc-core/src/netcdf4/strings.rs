//! Strings. A variable's chunks hold references, and the texts lie in heaps that rank 0 writes.

use std::collections::BTreeMap;
use std::sync::Arc;

use pinc_comm::internal::{Reader, Session, Writer};
use pinc_hdf5::{PerAxis, REFERENCE_SIZE};

use super::Netcdf4;
use super::access::Work;
use super::chunks::{Task, TaskValues, alltoall_sparse};
use crate::dataset::Strings;
use crate::error::Result;
use crate::memory;
use crate::region::Region;
use crate::selection::{Frame, Pattern, Runs};
use crate::transfer::{Envelope, announce_number, garbled};

/// By variable, and then by coordinates.
type Texts<'a> = BTreeMap<usize, BTreeMap<PerAxis<u64>, &'a [u8]>>;

impl Netcdf4 {
    pub(super) fn read_strings(
        &self,
        call: Option<&'static str>,
        own: Option<Strings<'_>>,
    ) -> Result<Vec<Vec<u8>>> {
        let Some(target @ (var, indices, _)) = own.filter(|own| own.1.len() > 0) else {
            call.map(|call| self.read_together(call, &Work::default())).transpose()?;
            return Ok(Vec::new());
        };
        let dataset = self.store().view.places[var].dataset.clone();
        let len = (indices.len() as usize).saturating_mul(dataset.size);
        let values = memory::zeroed::<u8>(len, "bytes of strings");
        let mut values = values.inspect_err(|_| _ = self.read_strings(call, None))?;
        let region = Region::exclusive(&mut values);
        let task = Task::new(&self.header, &self.store(), target, TaskValues::Stored(&region));
        let work = vec![task].into();
        call.map_or_else(|| self.read_alone(&work), |call| self.read_together(call, &work))?;

        // Heaps are never moved, but one may be newer than the state that the file was opened in.
        let superblock = self.store().newest_superblock();
        let values = values.chunks_exact(dataset.size);
        let mut texts =
            pinc_hdf5::Strings::resolve((&self.io, &superblock), dataset.class, values.clone())?;
        let fill =
            self.header.vars[var].attributes.named("_FillValue").and_then(|it| it.text().ok());
        for (text, value) in texts.iter_mut().zip(values) {
            if dataset.class == pinc_hdf5::Class::String && value.iter().all(|&byte| byte == 0) {
                *text = fill.as_deref().unwrap_or_default().into();
            }
        }
        Ok(texts)
    }

    /// The strings of all ranks are put in order, so that the file does not depend on their number.
    pub(super) fn write_strings(&mut self, own: Option<(Strings<'_>, &[&[u8]])>) -> Result<()> {
        let world = self.world.clone();
        let session = world.begin("write strings");
        self.meet(&session, Envelope::default(), &[])?;
        self.check_writable()?;
        let mut out = Writer::default();
        if let Some((target @ (var, indices, _), texts)) = own {
            let task = Task::new(&self.header, &self.store(), target, TaskValues::Fill);
            for (item, text) in (0..indices.len()).zip(texts) {
                out.index(var).bytes(text);
                task.coordinates(indices.at(item)).iter().for_each(|&at| _ = out.number(at));
            }
        }
        let packets = alltoall_sparse(&session, vec![(0, out.0.into())])?;
        let mut texts = Texts::new();
        for (peer, packet) in &packets {
            self.decode(Reader(packet), &mut texts).ok_or_else(|| garbled(&session, *peer))?;
        }
        let references = self.write_heap(&session, &texts).inspect_err(|why| self.poison(why))?;

        let placed =
            Vec::from_iter(texts.iter().map(|(&var, texts)| self.indices(var, texts.keys())));
        let mut rest = &references[..];
        let regions = placed.iter().map(|(_, indices, _)| {
            Region::shared(
                rest.split_off(..indices.len() as usize * REFERENCE_SIZE).unwrap_or_default(),
            )
        });
        let regions = Vec::from_iter(regions);
        let tasks = placed.iter().zip(&regions).map(|((var, indices, frame), region)| {
            let values = TaskValues::Stored(region);
            Task::new(&self.header, &self.store(), (*var, indices, frame), values)
        });
        let work = Vec::from_iter(tasks).into();
        self.run(&session, &work, &Work::default())
    }

    fn decode<'a>(&self, mut input: Reader<'a>, texts: &mut Texts<'a>) -> Option<()> {
        while !input.0.is_empty() {
            let (var, text) = (input.index()?, input.bytes()?);
            let coordinates = self.header.vars.get(var)?.dims.iter().map(|_| input.number());
            texts.entry(var).or_default().insert(coordinates.collect::<Option<_>>()?, text);
        }
        Some(())
    }

    /// Gives rank 0 the references.
    fn write_heap(&self, session: &Session<'_>, texts: &Texts<'_>) -> Result<Vec<u8>> {
        let mut references = Vec::new();
        let end = announce_number(session, || {
            let (address, bytes);
            let all = Vec::from_iter(texts.values().flat_map(|texts| texts.values().copied()));
            let mut store = self.store_mut();
            (address, bytes, references) = store.writer().place_strings(&all)?;
            self.io.write(&bytes, address).and(self.io.flush())?;
            Ok(store.writer().end())
        })?;
        self.io.invalidate();
        self.store_mut().view.superblock.end = end;
        Ok(references)
    }

    /// The row-major indices of these coordinates, which ascend.
    fn indices<'a>(
        &self,
        var: usize,
        all: impl Iterator<Item = &'a PerAxis<u64>> + Clone,
    ) -> (usize, Pattern, Frame) {
        let dims = self.header.vars[var].dims.iter().enumerate();
        let frame = PerAxis::from_iter(dims.map(|(axis, &dim)| {
            all.clone().map(|at| at[axis] + 1).fold(self.header.dim_len(dim), u64::max)
        }));
        let mut runs = Runs::default();
        for coordinates in all {
            runs.push(coordinates.iter().zip(&frame).fold(0, |flat, (at, len)| flat * len + at), 1);
        }
        (var, Pattern::List(Arc::new(runs), 0), Some(frame.into()))
    }
}
