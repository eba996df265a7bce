//! From a [`Catalog`] to HDF5's objects, with the hidden attributes that libnetcdf, h5netcdf and
//! netCDF-Java each need.

use std::collections::HashMap;

use rust_hdf5::format::UNDEF_ADDR;
use rust_hdf5::format::messages::attribute::AttributeMessage;
use rust_hdf5::format::messages::data_layout::DataLayoutMessage;
use rust_hdf5::format::messages::dataspace::DataspaceMessage;
use rust_hdf5::format::messages::datatype::{ByteOrder, CompoundMember, DatatypeMessage};
use rust_hdf5::format::messages::fill_value::*;
use rust_hdf5::format::messages::filter::FilterPipeline;
use rust_hdf5::format::messages::*;
use rust_hdf5::format::object_header::ObjectHeader;

use super::{Heap, Image, REFERENCE_SIZE};
use crate::error::error;
use crate::read::{NO_VARIABLE, NOT_COORDINATE};
use crate::superblock::WIDE;
use crate::{Attribute, Catalog, Chunks, Class, Dataset, Filter, Index, Layout, Result};

/// Where the last pass has put each header, counted from the start of the image.
pub(super) struct Addresses {
    dims: Vec<u64>,
    vars: Vec<u64>,
    /// The root group's, in the file.
    pub(super) root: u64,
}

impl Addresses {
    pub(super) fn new(catalog: &Catalog) -> Self {
        Self { dims: vec![0; catalog.dims.len()], vars: vec![0; catalog.vars.len()], root: 0 }
    }
}

struct Describing<'a> {
    catalog: &'a Catalog,
    image: &'a mut Image,
    heap: Heap,
    known: &'a mut Addresses,
    /// For each dimension, the variables that are attached to it, with their axes.
    users: Vec<Vec<(usize, usize)>>,
}

pub(super) fn describe(catalog: &Catalog, image: &mut Image, known: &mut Addresses) -> Result<()> {
    let Catalog { groups, dims, vars, .. } = catalog;
    let named: HashMap<_, _> = dims.iter().map(|dim| (dim.group, &dim.name)).zip(0..).collect();
    // A variable that has the name of its first dimension is also that dimension.
    let scales = Vec::from_iter(vars.iter().map(|var| {
        named.get(&(var.group, &var.name)).copied().filter(|dim| var.dims.first() == Some(dim))
    }));
    let (mut users, mut is_alone) = (vec![Vec::new(); dims.len()], vec![true; dims.len()]);
    for (id, var) in vars.iter().enumerate() {
        match scales[id] {
            Some(dim) => is_alone[dim] = false,
            None => {
                var.dims.iter().enumerate().for_each(|(axis, &dim)| users[dim].push((id, axis)))
            }
        }
    }
    let mut this = Describing { catalog, image, heap: Heap::default(), known, users };
    let mut members = vec![Vec::new(); groups.len()];
    for (id, dim) in dims.iter().enumerate().filter(|(id, _)| is_alone[*id]) {
        members[dim.group].push((dim.name.clone(), this.dimension(id)?));
    }
    for (id, var) in vars.iter().enumerate() {
        let clashes = scales[id].is_none() && named.contains_key(&(var.group, &var.name));
        let name = [if clashes { NOT_COORDINATE } else { "" }, &var.name].concat();
        members[var.group].push((name, this.variable(id, scales[id])?));
    }
    let mut inner = vec![Vec::new(); groups.len()];
    for (id, group) in groups.iter().enumerate().rev() {
        let own = members[id].iter().map(|(name, address)| (&**name, *address));
        let header = this.group(id, &Vec::from_iter(own.chain(inner[id].drain(..).rev())))?;
        if id > 0 {
            inner[group.parent].push((&*group.name, this.image.push(&header)));
        } else {
            this.heap.finish(this.image);
            this.known.root = this.image.seal(&header);
        }
    }
    Ok(())
}

fn datatype(class: Class, size: usize, is_big_endian: bool) -> Result<DatatypeMessage> {
    let mut datatype = match (class, size) {
        (Class::Signed, 1) => DatatypeMessage::i8_type(),
        (Class::Signed, 2) => DatatypeMessage::i16_type(),
        (Class::Signed, 4) => DatatypeMessage::i32_type(),
        (Class::Signed, 8) => DatatypeMessage::i64_type(),
        (Class::Unsigned, 1) => DatatypeMessage::u8_type(),
        (Class::Unsigned, 2) => DatatypeMessage::u16_type(),
        (Class::Unsigned, 4) => DatatypeMessage::u32_type(),
        (Class::Unsigned, 8) => DatatypeMessage::u64_type(),
        (Class::Float, 4) => DatatypeMessage::f32_type(),
        (Class::Float, 8) => DatatypeMessage::f64_type(),
        (Class::Char, _) => DatatypeMessage::fixed_string(1),
        (Class::String, _) => DatatypeMessage::vlen_string_utf8(),
        _ => return Err(error!(Unsupported, "pinc writes no user-defined types")),
    };
    if let DatatypeMessage::FixedPoint { byte_order, .. }
    | DatatypeMessage::FloatingPoint { byte_order, .. } = &mut datatype
        && is_big_endian
    {
        *byte_order = ByteOrder::BigEndian;
    }
    Ok(datatype)
}

fn text(name: &str, bytes: impl Into<Vec<u8>>) -> AttributeMessage {
    let bytes = bytes.into();
    let datatype = DatatypeMessage::fixed_string(bytes.len().max(1) as u32);
    AttributeMessage::scalar_numeric(name, datatype, bytes)
}

fn integer(name: &str, value: usize) -> AttributeMessage {
    let bytes = (value as i32).to_le_bytes().into();
    AttributeMessage::scalar_numeric(name, DatatypeMessage::i32_type(), bytes)
}

fn list(name: &str, datatype: DatatypeMessage, bytes: Vec<u8>) -> AttributeMessage {
    let len = bytes.len() as u64 / u64::from(datatype.element_size_ctx(&WIDE));
    AttributeMessage::array_numeric(name, datatype, &[len], bytes)
}

impl Describing<'_> {
    fn attribute(&mut self, attribute: &Attribute) -> Result<AttributeMessage> {
        let Attribute { name, class, size, bytes, strings } = attribute;
        let datatype = datatype(*class, *size, false)?;
        let mut message = match class {
            Class::Char => text(name, &bytes[..]),
            Class::String => {
                let references = strings.iter().map(|string| match string {
                    Some(text) => self.heap.add(self.image, text.clone(), text.len()),
                    None => Ok(vec![0; REFERENCE_SIZE]),
                });
                list(name, datatype, references.collect::<Result<Vec<_>>>()?.concat())
            }
            _ => {
                let swapped = bytes.chunks(*size).flat_map(|value| value.iter().rev());
                list(name, datatype, swapped.copied().collect())
            }
        };
        if bytes.is_empty() && strings.is_empty() {
            message.dataspace = DataspaceMessage::null();
        }
        Ok(message)
    }

    fn attributes(&mut self, attributes: &[Attribute]) -> Result<Vec<AttributeMessage>> {
        attributes.iter().map(|attribute| self.attribute(attribute)).collect()
    }

    /// The attributes that make a dataset into the dimension `dim`. The texts need their NULs.
    fn scale(&self, dim: usize, name: &str) -> Vec<AttributeMessage> {
        let mut attributes = vec![
            text("CLASS", "DIMENSION_SCALE\0"),
            text("NAME", format!("{name}\0")),
            integer("_Netcdf4Dimid", dim),
        ];
        let member =
            |name: &str, offset, datatype| CompoundMember { name: name.into(), offset, datatype };
        let members = vec![
            member("dataset", 0, DatatypeMessage::object_reference(&WIDE)),
            member("dimension", 8, DatatypeMessage::u32_type()),
        ];
        let users = self.users[dim].iter();
        let users =
            users.flat_map(|&(var, axis)| [self.image.address + self.known.vars[var], axis as u64]);
        let bytes = Vec::from_iter(users.flat_map(u64::to_le_bytes));
        if !bytes.is_empty() {
            attributes.push(list("REFERENCE_LIST", DatatypeMessage::compound(16, members), bytes));
        }
        attributes
    }

    /// A dimension with no coordinate variable is a dataset with no values.
    fn dimension(&mut self, id: usize) -> Result<u64> {
        let dim = &self.catalog.dims[id];
        let chunks = Chunks { shape: [1][..].into(), filters: Vec::new(), index: Index::default() };
        let dataset = Dataset {
            class: Class::Float,
            size: 4,
            is_big_endian: true,
            extent: [dim.len][..].into(),
            fill: None,
            layout: if dim.is_unlimited {
                Layout::Chunked(chunks)
            } else {
                Layout::Contiguous(None)
            },
        };
        let attributes = self.scale(id, &format!("{NO_VARIABLE}{:10}", dim.len));
        let header = self.image.object(self.dataset(&dataset, &[id], None)?, attributes)?;
        let address = self.image.push(&header);
        self.known.dims[id] = address - self.image.address;
        Ok(address)
    }

    fn variable(&mut self, id: usize, scale: Option<usize>) -> Result<u64> {
        let (var, mut attributes) = (&self.catalog.vars[id], Vec::new());
        if let Some(dim) = scale {
            attributes = self.scale(dim, &var.name);
        } else if !var.dims.is_empty() {
            // libnetcdf cannot rename a dimension whose users share these objects.
            let references = var.dims.iter().map(|&dim| {
                let address = self.image.address + self.known.dims[dim];
                self.heap.add(self.image, address.to_le_bytes().into(), 1)
            });
            let bytes = references.collect::<Result<Vec<_>>>()?.concat();
            let base = Box::new(DatatypeMessage::object_reference(&WIDE));
            attributes.push(list(
                "DIMENSION_LIST",
                DatatypeMessage::VarLenSequence { base },
                bytes,
            ));
        }
        if !var.dims.is_empty() {
            let ids = var.dims.iter().flat_map(|&dim| (dim as i32).to_le_bytes()).collect();
            attributes.push(list("_Netcdf4Coordinates", DatatypeMessage::i32_type(), ids));
        }
        attributes.extend(self.attributes(&var.attributes)?);
        let mut fill = var.dataset.fill.clone();
        if var.dataset.class == Class::String {
            let own = var.attributes.iter().find(|it| it.name == "_FillValue");
            let text = own.and_then(|it| it.strings.first()?.as_deref()).unwrap_or(&[]);
            fill = Some(self.heap.add(self.image, text.into(), text.len())?);
        }
        let header = self.image.object(self.dataset(&var.dataset, &var.dims, fill)?, attributes)?;
        let address = self.image.push(&header);
        self.known.vars[id] = address - self.image.address;
        scale.into_iter().for_each(|dim| self.known.dims[dim] = self.known.vars[id]);
        Ok(address)
    }

    fn dataset(
        &self,
        dataset: &Dataset,
        dims: &[usize],
        fill_value: Option<Vec<u8>>,
    ) -> Result<ObjectHeader> {
        let Dataset { class, size, is_big_endian, extent, layout, .. } = dataset;
        let dims = dims.iter().map(|&dim| &self.catalog.dims[dim]);
        let max_dims =
            Some(dims.map(|it| if it.is_unlimited { u64::MAX } else { it.len }).collect());
        let space = match extent.is_empty() {
            true => DataspaceMessage::scalar(),
            false => DataspaceMessage { max_dims, ..DataspaceMessage::simple(extent) },
        };
        let (alloc_time, place, filters) = match layout {
            Layout::Contiguous(address) => {
                let (address, len) = (address.unwrap_or(UNDEF_ADDR), dataset.bytes_of(extent));
                (ALLOC_TIME_LATE, DataLayoutMessage::contiguous(3, address, len), &[][..])
            }
            Layout::Compact(bytes) => {
                (ALLOC_TIME_EARLY, DataLayoutMessage::compact(3, bytes.to_vec()), &[][..])
            }
            Layout::Chunked(Chunks { shape, filters, index }) => {
                let shape = shape.iter().copied().chain([*size as u64]).collect();
                let root = index.root().unwrap_or(UNDEF_ADDR);
                (ALLOC_TIME_INCR, DataLayoutMessage::chunked_v3_btree_v1(shape, root), &filters[..])
            }
            Layout::Unreadable(why) => return Err(error!(Unsupported, "{why}")),
        };
        let fill_defined = 1 + u8::from(fill_value.is_some());
        let fill_write_time = FILL_TIME_IFSET;
        let fill = FillValueMessage { alloc_time, fill_write_time, fill_defined, fill_value };

        let (mut header, datatype) =
            (ObjectHeader::new(), datatype(*class, *size, *is_big_endian)?);
        header.add_message(MSG_DATASPACE, 0, space.encode(&WIDE));
        header.add_message(MSG_DATATYPE, MSG_FLAG_CONSTANT, datatype.encode(&WIDE));
        header.add_message(MSG_FILL_VALUE, MSG_FLAG_CONSTANT, fill.encode());
        header.add_message(MSG_DATA_LAYOUT, 0, place.encode(&WIDE));
        if !filters.is_empty() {
            let pipeline =
                FilterPipeline { filters: filters.iter().map(Filter::to_message).collect() };
            header.add_message(MSG_FILTER_PIPELINE, MSG_FLAG_CONSTANT, pipeline.encode());
        }
        Ok(header)
    }

    /// Gives the bytes of its header, which are not yet in the image.
    fn group(&mut self, id: usize, members: &[(&str, u64)]) -> Result<Vec<u8>> {
        let mut attributes = self.attributes(&self.catalog.groups[id].attributes)?;
        if id == 0 {
            attributes
                .extend(self.catalog.provenance.iter().map(|it| text("_NCProperties", &it[..])));
            attributes.extend(self.catalog.is_classic_model.then(|| integer("_nc3_strict", 1)));
        }
        let header = self.image.group(members)?;
        self.image.object(header, attributes)
    }
}
