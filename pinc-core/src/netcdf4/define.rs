//! Leaving define mode: the ranks agree on the definitions, and new variables get their places.

use std::hash::BuildHasher;

use pinc_comm::internal::{Reader, Session, Writer};
use pinc_hdf5::Layout;

use super::place::Place;
use super::{Netcdf4, catalog};
use crate::DataType;
use crate::error::{Result, ensure, error};
use crate::format::{Attribute, Header, LARGEST_OFFSET, Named};
use crate::transfer::{self, Envelope, Fill, agree_on_first, announce, announce_number, garbled};

/// All but the attributes, a line for each item.
fn structure(header: &Header) -> Vec<String> {
    let groups = header.enhanced.groups.iter().map(|group| format!("the group {group}"));
    let dims = header.dims.iter().map(|dim| match dim.len {
        0 => format!("the dimension {} (unlimited)", dim.name),
        len => format!("the dimension {} (length {len})", dim.name),
    });
    let vars = header.vars.iter().enumerate().map(|(id, var)| {
        let dims = Vec::from_iter(var.dims.iter().map(|&dim| header.dims[dim].name.as_str()));
        let (fill, encoding) = (if var.fill { " with fill" } else { "" }, header.encoding(id));
        format!("{} {}({}){fill} and {encoding:?}", var.data_type, var.name, dims.join(", "))
    });
    groups.chain(dims).chain(vars).collect()
}

fn encode_attributes(header: &Header) -> Vec<u8> {
    let mut out = Writer::default();
    for list in header.vars.iter().map(|var| &var.attributes).chain([&header.attributes]) {
        out.index(list.len());
        for attribute in list.iter() {
            out.text(attribute.name())
                .number(attribute.data_type() as u64)
                .bytes(attribute.stored());
        }
    }
    out.0
}

fn adopt_attributes(header: &mut Header, mut input: Reader<'_>) -> Option<()> {
    for list in
        header.vars.iter_mut().map(|var| &mut var.attributes).chain([&mut header.attributes])
    {
        let attributes = input.list(|input| {
            let (name, code) = (input.text()?, input.number()? as u32);
            let data_type = DataType::from_code(code).unwrap_or(DataType::String);
            Some(Attribute::found(name, data_type, input.bytes()?.into()))
        })?;
        *list = Named::from(attributes).into();
    }
    Some(())
}

impl Netcdf4 {
    pub(super) fn define(&mut self, old: &Header) -> Result<()> {
        let world = self.world.clone();
        let session = world.begin("finish");
        self.reconcile(&session)?;
        let defined = self.place_new_variables(&session, old).and_then(|()| {
            self.commits.is_dirty = true;
            self.commit(&session, false)
        });
        match defined {
            Ok(()) => self.commits.is_new = false,
            Err(_) => {
                self.header.enhanced.placed = old.vars.len();
                self.store_mut().view.places.truncate(old.vars.len());
            }
        }
        defined
    }

    /// Makes sure that all ranks have the same definitions. Normally a digest shows it.
    fn reconcile(&mut self, session: &Session<'_>) -> Result<()> {
        if session.world().size() == 1 {
            return Ok(());
        }
        let own = (structure(&self.header).join("\n"), encode_attributes(&self.header));
        let mut envelope = Envelope::default();
        envelope.digest = foldhash::quality::FixedState::default().hash_one(&own);
        if self.meet(session, envelope, &[])?.0.differs == 0 {
            return Ok(());
        }
        let lines = announce(session, || Ok(own.0.clone().into_bytes()))?;
        let attributes = announce(session, || Ok(own.1.clone()))?;
        let (lines, rank) = (String::from_utf8_lossy(&lines), session.world().job_rank());
        let same = own.0.lines().zip(lines.lines()).take_while(|(own, root)| own == root).count();
        let status = match [&*own.0, &*lines].map(|text| text.lines().nth(same)) {
            [None, None] if own.1 == attributes || !self.hints.strict => Ok(()),
            [None, None] => {
                Err(error!(DefinitionsDiffer, "on rank {rank}, an attribute is not as on rank 0"))
            }
            differing => {
                let [own, root] = differing.map(|line| line.unwrap_or("nothing"));
                Err(error!(DefinitionsDiffer, "rank {rank} has {own} where rank 0 has {root}"))
            }
        };
        agree_on_first(session, status)?;
        adopt_attributes(&mut self.header, Reader(&attributes)).ok_or_else(|| garbled(session, 0))
    }

    fn place_new_variables(&mut self, session: &Session<'_>, old: &Header) -> Result<()> {
        let (first, header) = (old.vars.len(), &self.header);
        let encodings = Vec::from_iter((first..header.vars.len()).map(|id| header.encoding(id)));
        let datasets = header.vars[first..].iter().zip(&encodings);
        let mut datasets =
            Vec::from_iter(datasets.map(|(var, it)| catalog::new_dataset(header, var, it)));

        // Variables in one piece get their space now, so that any rank can write there by itself.
        let is_direct = |id: &usize| {
            let encoding = &encodings[id - first];
            let is_plain = encoding.chunks.is_none() && encoding.quantization.is_none();
            is_plain && header.vars[*id].data_type.is_value()
        };
        let direct = Vec::from_iter((first..header.vars.len()).filter(is_direct));
        let size = |id: usize| header.vars[id].size().next_multiple_of(8);
        let all = direct.iter().fold(0, |sum: u64, &id| sum.saturating_add(size(id)));
        let mut next = if all > 0 { self.allocate_zeros(session, all)? } else { 0 };
        for &id in &direct {
            let var = &mut self.header.vars[id];
            (var.begin, datasets[id - first].layout) = (next, Layout::Contiguous(Some(next)));
            next += var.size().next_multiple_of(8);
        }
        let filled = direct.iter().map(|&id| (&self.header.vars[id], &datasets[id - first]));
        let fills = filled
            .filter(|(var, _)| var.fill)
            .map(|(var, dataset)| Fill::whole(var, dataset.fill.as_deref().unwrap_or_default()));
        let fills = Vec::from_iter(fills);
        if !fills.is_empty() {
            let status = transfer::fill(session, &self.io, &fills, Vec::new())?;
            self.io.agree_flushed(session, status)?;
        }

        let mut store = self.store_mut();
        for ((old, var), place) in
            old.vars.iter().zip(self.header.vars.iter()).zip(&mut store.view.places)
        {
            if old.fill_value() != var.fill_value() {
                place.dataset.fill = catalog::stored_fill(var, place.dataset.is_big_endian);
            }
        }
        for (id, dataset) in (first..).zip(datasets) {
            store.view.places.push(Place::new(&self.header, id, dataset)?);
        }
        drop(store);
        self.header.enhanced.encodings.extend((first..).zip(encodings));
        catalog::note_placed(&mut self.header);
        Ok(())
    }

    /// Gives the address of `len` new bytes at the file's end.
    fn allocate_zeros(&self, session: &Session<'_>, len: u64) -> Result<u64> {
        let start = announce_number(session, || {
            let mut store = self.store_mut();
            let writer = store.writer();
            let (end, start) = (writer.end(), writer.end().next_multiple_of(8));
            ensure!(len <= LARGEST_OFFSET / 2 - start, TooLarge, "the file would pass 2^62 bytes");
            // A job that was killed may have left bytes there.
            if self.io.length()? > end {
                self.io.set_length(end)?;
            }
            self.io.set_length(start + len).and(self.io.flush())?;
            writer.allocate_zeros(start + len - end);
            Ok(start)
        })?;
        self.io.invalidate();
        Ok(start)
    }
}
