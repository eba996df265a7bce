//! Decodes a classic header.
//!
//! ```text
//! header    = magic numrecs dim_list gatt_list var_list
//! magic     = 'C' 'D' 'F' VERSION
//! *_list    = ABSENT | tag nelems [item ...]
//! dim       = name dim_length
//! attr      = name nc_type nelems [values ...]
//! var       = name nelems [dimid ...] vatt_list nc_type vsize begin
//! name      = nelems namestring
//! ```
//!
//! All is big endian and padded to four bytes. Tags and `nc_type` take 4 bytes. Counts take 4,
//! or 8 in CDF-5. `begin` takes 8, or 4 in CDF-1. Padding and `vsize` are only traced: real
//! files get both wrong, and sizes follow from shapes.

use std::fmt::Display;

use byteorder::{BigEndian, ByteOrder};

use super::bytes::Bytes;
use super::limits::{LONGEST_ATTRIBUTE, LONGEST_HEADER, LONGEST_NAME, MOST_ITEMS};
use super::name::Name;
use super::named::HasName;
use super::{Attribute, AttributeValue, Attributes, Dim, Format, Header, Named, Var};
use super::{LARGEST_OFFSET, MOST_AXES, NC_ATTRIBUTE, NC_DIMENSION, NC_VARIABLE};
use crate::error::Flaw;
use crate::error::{Result, error};
use crate::{DataType, Error};

/// The most items of a list that are allocated before they have been read.
const MOST_PREALLOCATED: u64 = 1 << 16;

/// Makes the vector hold at least that many of the file's first bytes.
pub(crate) type Fetch<'a> = &'a mut dyn FnMut(&mut Vec<u8>, usize) -> Result<()>;

/// The details of the encoding that a [`Header`] does not keep. Each item starts with its offset.
#[derive(Debug, Default)]
pub(super) struct Trace {
    /// Every name in the order of the file, with its length there.
    pub(super) names: Vec<(u64, u64)>,
    /// Each variable's `vsize`, which its `begin` follows.
    pub(super) vsizes: Vec<(u64, u64)>,
    /// Padding that is not NUL.
    pub(super) bad_padding: Vec<u64>,
    /// Why decoding stopped, if that was the fault of the bytes.
    pub(super) damage: Option<(u64, String)>,
}

/// Decodes the header of a file of `file_len` bytes. `bytes` holds as much of it as is at hand,
/// and is left holding exactly the header. No count is believed beyond the file's length.
pub(crate) fn decode(bytes: &mut Vec<u8>, file_len: u64, fetch: Fetch<'_>) -> Result<Header> {
    let (mut header, numrecs, len) = parse(bytes, file_len, fetch, None)?;
    bytes.truncate(len);
    header.compute_sections(len as u64)?;
    header.records = header.count_records(numrecs, file_len)?;
    header.verify(header.records > 0)?;
    Ok(header)
}

/// Decodes a header that is all in `bytes`, and ignores its offsets. Also gives its length.
pub(super) fn definitions(bytes: &mut Vec<u8>) -> Result<(Header, usize)> {
    let file_len = bytes.len() as u64;
    parse(bytes, file_len, &mut |_, _| Ok(()), None).map(|(header, _, len)| (header, len))
}

/// The grammar alone: gives the definitions, `numrecs` as it stands, and the header's length.
pub(super) fn parse(
    bytes: &mut Vec<u8>,
    file_len: u64,
    fetch: Fetch<'_>,
    trace: Option<&mut Trace>,
) -> Result<(Header, u64, usize)> {
    let format = Format::default();
    let mut decoder = Decoder { bytes, fetch, trace, at: 0, file_len, format };
    let (header, numrecs) = decoder.header()?;
    Ok((header, numrecs, decoder.at))
}

struct Decoder<'a> {
    bytes: &'a mut Vec<u8>,
    fetch: Fetch<'a>,
    trace: Option<&'a mut Trace>,
    at: usize,
    file_len: u64,
    format: Format,
}

impl Decoder<'_> {
    #[cold]
    fn blame(&mut self, at: usize, what: impl Display) {
        if let Some(trace) = &mut self.trace {
            trace.damage = Some((at as u64, what.to_string()));
        }
    }

    /// The error for a field that began `back` bytes ago.
    #[cold]
    fn damaged(&mut self, back: usize, what: impl Display) -> Error {
        self.blame(self.at - back, &what);
        error!(Damaged, "the header is damaged at byte {}: {what}", self.at - back)
    }

    /// Checks that the file has room for `count` more items of `size` bytes.
    fn room(&mut self, count: u64, size: usize) -> Result<usize> {
        let (len, at, file_len) = (count.saturating_mul(size as u64), self.at, self.file_len);
        if len <= file_len - at as u64 {
            return Ok(len as usize);
        }
        let error = error!(
            Truncated,
            "the header is cut short or damaged: at byte {at} it needs {len} more bytes, but the \
             file has {file_len} in all"
        );
        self.blame(at, &error);
        Err(error)
    }

    /// The error for the count just read, of items of `size` bytes, which is above `most`. If the
    /// file is too short for those items, the error says that instead.
    #[cold]
    fn excess(&mut self, what: &str, (count, size): (u64, usize), most: u64) -> Error {
        self.room(count, size).err().unwrap_or_else(|| {
            let (at, what) = (
                self.at - self.format.count_size(),
                format!("{what} is above pinc's limit of {most}"),
            );
            self.blame(at, &what);
            error!(TooLarge, "the header is damaged or too large at byte {at}: {what}")
        })
    }

    /// `count` values of `size` bytes, and their padding.
    #[inline(always)]
    fn take(&mut self, count: u64, size: usize) -> Result<&[u8]> {
        let (start, len) = (self.at, count.saturating_mul(size as u64) as usize);
        if len.saturating_add(3) > self.bytes.len() - start {
            self.fetch(count, size)?;
        }
        self.at += len.next_multiple_of(4);
        if len % 4 != 0
            && let Some(trace) = &mut self.trace
            && self.bytes[start + len..self.at].iter().any(|&byte| byte != 0)
        {
            trace.bad_padding.push((start + len) as u64);
        }
        Ok(&self.bytes[start..][..len])
    }

    #[cold]
    fn fetch(&mut self, count: u64, size: usize) -> Result<()> {
        let padded = self.room(count, size)?.next_multiple_of(4);
        let end = self.at + self.room(padded as u64, 1)?;
        if end as u64 > LONGEST_HEADER {
            return Err(self.excess("its size in bytes", (0, 0), LONGEST_HEADER));
        }
        if end > self.bytes.len() { (self.fetch)(self.bytes, end) } else { Ok(()) }
    }

    #[inline(always)]
    fn number(&mut self, size: usize) -> Result<u64> {
        let bytes = self.take(1, size)?;
        Ok(if size == 4 { BigEndian::read_u32(bytes).into() } else { BigEndian::read_u64(bytes) })
    }

    #[inline(always)]
    fn non_negative(&mut self, size: usize) -> Result<u64> {
        let value = self.number(size)?;
        if value > LARGEST_OFFSET {
            Err(self.damaged(size, "a negative size or offset"))
        } else {
            Ok(value)
        }
    }

    #[inline(always)]
    fn count(&mut self) -> Result<u64> {
        self.non_negative(self.format.count_size())
    }

    fn name(&mut self) -> Result<Name> {
        let len = self.count()?;
        if len > LONGEST_NAME {
            return Err(self.excess("the length of a name", (len, 1), LONGEST_NAME));
        }
        if let Some(trace) = &mut self.trace {
            trace.names.push((self.at as u64, len));
        }
        self.take(len, 1).map(Name::stored)
    }

    fn data_type(&mut self) -> Result<DataType> {
        let code = self.number(4)? as u32;
        let format = self.format;
        let known = DataType::from_code(code).filter(|&it| format.check_type(it).is_ok());
        known.ok_or_else(|| {
            self.damaged(4, format_args!("{format} has no type {code}")).with_flaw(Flaw::Type)
        })
    }

    fn list<T: HasName>(
        &mut self,
        tag: u32,
        mut item: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Named<T>> {
        let (found, count) = (self.number(4)?, self.count()?);
        let too_many = match tag {
            NC_DIMENSION => Flaw::Dimensions,
            NC_ATTRIBUTE => Flaw::Attributes,
            _ => Flaw::Variables,
        };
        if found != u64::from(tag) && (found, count) != (0, 0) {
            let back = 4 + self.format.count_size();
            let error = self.damaged(back, format_args!("a list has the tag {found}, not {tag}"));
            return Err(if count > MOST_ITEMS { error.with_flaw(too_many) } else { error });
        }
        if count > MOST_ITEMS {
            let error = self.excess("the length of a list", (count, 8), MOST_ITEMS);
            return Err(error.with_flaw(too_many));
        }
        self.room(count, 8)?;
        let mut items = Vec::with_capacity(count.min(MOST_PREALLOCATED) as usize);
        for _ in 0..count {
            items.push(item(self)?);
        }
        Ok(items.into())
    }

    fn attributes(&mut self) -> Result<Attributes> {
        let list = self.list(NC_ATTRIBUTE, |input| {
            let (name, data_type, count) = (input.name()?, input.data_type()?, input.count()?);
            if count.saturating_mul(data_type.size() as u64) > LONGEST_ATTRIBUTE {
                let what = format!("the size of {name} in bytes");
                return Err(input.excess(&what, (count, data_type.size()), LONGEST_ATTRIBUTE));
            }
            let bytes = Bytes::copy_of(input.take(count, data_type.size())?)?;
            Ok(Attribute { name, value: AttributeValue { data_type, bytes } })
        });
        list.map(Attributes::from)
    }

    fn var(&mut self, header: &Header) -> Result<Var> {
        let (name, axes) = (self.name()?, self.count()?);
        let (width, shape_at) = (self.format.count_size(), self.at);
        if axes > MOST_AXES as u64 {
            return Err(self.damaged(width, format_args!("{name} has {axes} dimensions")));
        }
        let dim = |_| match self.count()? {
            dim if dim < header.dims.len() as u64 => Ok(dim as usize),
            dim => Err(self
                .damaged(width, format_args!("{name} uses the unknown dimension {dim}"))
                .with_flaw(Flaw::Dimension)),
        };
        let dims = (0..axes).map(dim).collect::<Result<_>>()?;
        let (attributes, data_type) = (self.attributes()?, self.data_type()?);
        let vsize = self.number(width)?;
        if let Some(trace) = &mut self.trace {
            trace.vsizes.push(((self.at - width) as u64, vsize));
        }
        let begin = self.non_negative(self.format.offset_size())?;
        let var = header.new_var(name, data_type, dims);
        Ok(Var {
            attributes,
            begin,
            ..var.map_err(|error| self.damaged(self.at - shape_at, error))?
        })
    }

    fn dims(&mut self) -> Result<Named<Dim>> {
        let (width, mut has_unlimited) = (self.format.count_size(), false);
        self.list(NC_DIMENSION, |input| {
            let dim = Dim { name: input.name()?, len: input.count()? };
            // SciPy writes several empty dimensions, and libnetcdf gives each the records. One with
            // no name is only zeros, of which a sparse file has any number.
            let is_another = dim.len == 0 && std::mem::replace(&mut has_unlimited, true);
            if is_another && dim.name.as_str().is_empty() {
                return Err(input
                    .damaged(width, "more than one dimension is unlimited")
                    .with_flaw(Flaw::Unlimited));
            }
            Ok(dim)
        })
    }

    /// Also gives `numrecs`, as it stands.
    fn header(&mut self) -> Result<(Header, u64)> {
        self.format = self.magic()?;
        let numrecs = self.number(self.format.count_size())?;
        let mut header = Header { format: self.format, ..Header::default() };
        header.dims = self.dims()?;
        header.unlimited = header.dims.iter().position(|dim| dim.len == 0);
        header.attributes = self.attributes()?;
        header.vars = self.list(NC_VARIABLE, |input| input.var(&header))?;
        Ok((header, numrecs))
    }

    fn magic(&mut self) -> Result<Format> {
        let len = self.file_len.min(16) as usize;
        if self.bytes.len() < len {
            (self.fetch)(self.bytes, len)?;
        }
        let start = &self.bytes[..len];
        if let Some(what) = other_format(start) {
            return Err(error!(NotNetcdf, "{what}"));
        }
        let (at, what) = match start {
            [b'C', b'D', b'F', version, ..] => match Format::from_version((*version).into()) {
                Some(format) => {
                    self.at = 4;
                    return Ok(format);
                }
                None => (3, format!("unknown CDF version {version}")),
            },
            [] => (0, "the file is empty".into()),
            text if b"CDF".starts_with(text) => {
                (len, "the file ends within its first four bytes".into())
            }
            text if text.trim_ascii_start().starts_with(b"<") => {
                (0, "this is an HTML or XML page, perhaps from a download that failed".into())
            }
            _ => (0, "this is not a NetCDF file: it does not start with `CDF`".into()),
        };
        self.blame(at, &what);
        Err(error!(NotNetcdf, "{what}"))
    }
}

/// What a file that may well be sound is, if it starts as one of another format does.
fn other_format(start: &[u8]) -> Option<&'static str> {
    Some(match start {
        [0x89, b'H', b'D', b'F', ..] => {
            "this is a netCDF-4 file, which needs pinc-core's feature `netcdf4`"
        }
        [0x0e, 0x03, 0x13, 0x01, ..] => "this is an HDF4 file",
        [0x1f, 0x8b, ..] => "this is a gzip file; unpack it first",
        [b'G', b'R', b'I', b'B', ..] => "this is a GRIB file",
        text if text.starts_with(b"netcdf ") => "this is CDL text; `ncgen` makes a file of it",
        _ => return None,
    })
}
