//! Between a [`Header`], with its flat lists, and a file's [`Catalog`].

use std::collections::HashMap;

use pinc_hdf5::{
    self as hdf5, Catalog, Chunks, Class, Dataset, Filter, Group, Index, Layout, REFERENCE_SIZE,
};

use super::place::Place;
use crate::error::{Result, ensure};
use crate::format::{
    Attribute, Attributes, Dim, Header, LARGEST_OFFSET, Name, Named, Var, split_path,
};
use crate::{Compression, DataType, Encoding, Format, Quantization};

const TYPES: [(DataType, Class); 15] = [
    (DataType::I8, Class::Signed),
    (DataType::I16, Class::Signed),
    (DataType::I32, Class::Signed),
    (DataType::I64, Class::Signed),
    (DataType::U8, Class::Unsigned),
    (DataType::U16, Class::Unsigned),
    (DataType::U32, Class::Unsigned),
    (DataType::U64, Class::Unsigned),
    (DataType::F32, Class::Float),
    (DataType::F64, Class::Float),
    (DataType::Char, Class::Char),
    (DataType::String, Class::String),
    (DataType::String, Class::PaddedString),
    (DataType::Vlen, Class::Vlen),
    (DataType::Compound, Class::Compound),
];

fn data_type(class: Class, size: usize) -> DataType {
    let is_it =
        |it: &&(DataType, Class)| it.1 == class && (!it.0.is_value() || it.0.size() == size);
    TYPES.iter().find(is_it).map_or(DataType::Opaque, |it| it.0)
}

fn class(data_type: DataType) -> Class {
    TYPES.iter().find(|it| it.0 == data_type).map_or(Class::Opaque, |it| it.1)
}

pub(super) fn to_header(catalog: &Catalog) -> Result<Header> {
    let mut header = Header { format: Format::Netcdf4, ..Header::default() };
    // Each with the slash that follows it.
    let mut paths = vec![String::new()];
    for Group { parent, name, .. } in catalog.groups.iter().skip(1) {
        paths.push(format!("{}{name}/", paths[*parent]));
    }
    let name = |group: usize, name: &str| Name::stored([&paths[group], name].concat().as_bytes());
    let attribute = |path: &str, it: &hdf5::Attribute| match [path, &it.name].concat() {
        name if it.class == Class::String => Attribute::of_strings(&name, &it.strings),
        name => Attribute::found(&name, data_type(it.class, it.size), it.bytes.clone()),
    };
    let list = |attributes: Vec<Attribute>| Attributes::from(Named::from(attributes));

    let groups = catalog.groups.iter().skip(1).map(|group| name(group.parent, &group.name));
    header.enhanced.groups = Vec::from_iter(groups).into();
    let owned = catalog.groups.iter().zip(&paths);
    let global =
        owned.flat_map(|(group, path)| group.attributes.iter().map(|it| attribute(path, it)));
    header.attributes = list(global.collect());
    let dims = catalog.dims.iter().map(|dim| Dim {
        name: name(dim.group, &dim.name),
        len: if dim.is_unlimited { 0 } else { dim.len },
    });
    header.dims = Vec::from_iter(dims).into();
    header.unlimited = catalog.dims.iter().position(|dim| dim.is_unlimited);
    for (id, dim) in catalog.dims.iter().enumerate().filter(|(_, dim)| dim.is_unlimited) {
        header.set_dim_len(id, dim.len);
    }
    let mut vars = Vec::new();
    for (id, found) in catalog.vars.iter().enumerate() {
        let (dataset, name) = (&found.dataset, name(found.group, &found.name));
        let shape = Vec::from_iter(found.dims.iter().map(|&dim| header.dim_len(dim).max(1)));
        let bytes = dataset.bytes_of(&shape).max(dataset.bytes_of(&dataset.extent));
        let fits = bytes <= LARGEST_OFFSET && dataset.size > 0;
        ensure!(fits, Damaged, "the file is damaged: {name} has an impossible size");
        let data_type = data_type(dataset.class, dataset.size);
        let mut var = header.new_var(name, data_type, found.dims[..].into())?;
        var.attributes = list(found.attributes.iter().map(|it| attribute("", it)).collect());
        header.enhanced.encodings.insert(id, encoding(&var, dataset));
        vars.push(var);
    }
    header.vars = vars.into();
    note_placed(&mut header);
    if catalog.is_classic_model {
        header.format = Format::Netcdf4Classic;
    }
    Ok(header)
}

/// All variables are in the file now.
pub(super) fn note_placed(header: &mut Header) {
    header.enhanced.placed = header.vars.len();
    let records = header.vars.iter().filter(|var| var.is_record);
    header.sections.record_size = records.fold(0, |sum, var| var.size().saturating_add(sum));
}

fn encoding(var: &Var, dataset: &Dataset) -> Encoding {
    let (quantization, big_endian) = (Quantization::of(var), dataset.is_big_endian);
    let mut encoding = Encoding { quantization, big_endian, ..Encoding::new() };
    if let Layout::Chunked(Chunks { shape, filters, .. }) = &dataset.layout {
        encoding.chunks = Some(shape.iter().map(|&len| len as usize).collect());
        for filter in filters {
            match *filter {
                Filter::Fletcher32 => encoding.checksum = true,
                Filter::Shuffle(_) => encoding.shuffle = true,
                Filter::Deflate(level) => encoding.compression = Some(Compression::Deflate(level)),
                Filter::Zstandard(level) => {
                    encoding.compression = Some(Compression::Zstandard(level))
                }
                Filter::Other(..) => {}
            }
        }
    }
    encoding
}

/// The fill value of `var` as it is stored. Strings have none.
pub(super) fn stored_fill(var: &Var, is_big_endian: bool) -> Option<Vec<u8>> {
    let mut fill = var.fill_value()[..var.data_type.size()].to_vec();
    if !is_big_endian {
        fill.reverse();
    }
    var.data_type.is_value().then_some(fill)
}

/// A variable that has no values yet.
pub(super) fn new_dataset(header: &Header, var: &Var, encoding: &Encoding) -> Dataset {
    let size = if var.data_type.is_value() { var.data_type.size() } else { REFERENCE_SIZE };
    let codec = encoding.compression.map(|compression| match compression {
        Compression::Deflate(level) => Filter::Deflate(level),
        Compression::Zstandard(level) => Filter::Zstandard(level),
    });
    let shuffle = encoding.shuffle.then_some(Filter::Shuffle(size));
    let filters = [encoding.checksum.then_some(Filter::Fletcher32), shuffle, codec];
    let layout = encoding.chunks.as_ref().map_or(Layout::Contiguous(None), |shape| {
        let shape = shape.iter().map(|&len| len as u64).collect();
        let filters = filters.into_iter().flatten().collect();
        Layout::Chunked(Chunks { shape, filters, index: Index::default() })
    });
    Dataset {
        class: class(var.data_type),
        size,
        is_big_endian: encoding.big_endian,
        extent: var.dims.iter().map(|&dim| header.dim_len(dim)).collect(),
        fill: stored_fill(var, encoding.big_endian),
        layout,
    }
}

/// Every variable reaches to the end of its dimensions, whose lengths `len` gives.
pub(super) fn from_header(
    header: &Header,
    places: &[Place],
    len: impl Fn(usize) -> u64,
    provenance: Option<Vec<u8>>,
) -> Catalog {
    let paths = header.enhanced.groups.iter().map(Name::as_str);
    let ids: HashMap<&str, usize> = paths.clone().zip(1..).collect();
    // A name from a classic file may have a slash, which HDF5 would take for a path.
    let home = |name: &Name| match split_path(name.as_str()) {
        (path, name) if ids.contains_key(path) => (ids[path], name.to_owned()),
        _ => (0, name.as_str().replace('/', "_")),
    };
    let attribute = |name: &str, it: &Attribute| hdf5::Attribute {
        name: name.into(),
        class: class(it.data_type()),
        size: it.data_type().size(),
        bytes: if it.data_type().is_value() { it.stored().into() } else { Vec::new() },
        strings: it.stored_strings().map(|string| string.map(Vec::from)).collect(),
    };
    let inner = header.enhanced.groups.iter().map(home);
    let inner = inner.map(|(parent, name)| Group { parent, name, attributes: Vec::new() });
    let mut groups = Vec::from_iter([Group::default()].into_iter().chain(inner));
    for global in header.attributes.iter() {
        let (path, name) = header.home_of(global.name());
        groups[ids.get(path).copied().unwrap_or(0)].attributes.push(attribute(name, global));
    }
    let dims = header.dims.iter().enumerate().map(|(id, dim)| {
        let (group, name) = home(&dim.name);
        hdf5::Dimension { group, name, len: len(id), is_unlimited: dim.len == 0 }
    });
    let vars = header.vars.iter().zip(places).map(|(var, place)| {
        let ((group, name), extent) = (home(&var.name), var.dims.iter().map(|&dim| len(dim)));
        let attributes = var.attributes.iter().map(|it| attribute(it.name(), it)).collect();
        let dataset = Dataset { extent: extent.collect(), ..place.dataset.clone() };
        hdf5::Variable { group, name, dims: var.dims.to_vec(), attributes, dataset }
    });
    let is_classic_model = header.format == Format::Netcdf4Classic;
    let (dims, vars) = (dims.collect(), vars.collect());
    Catalog { is_classic_model, groups, dims, vars, provenance, obstacle: None }
}
