//! How netCDF-4 stores the values of a variable.

use super::{Attribute, Header, Var};
use crate::DataType;
use crate::error::{Result, ensure, error};

/// How the values of a netCDF-4 variable are stored.
///
/// By default they lie in one piece, or in chunks if the variable can grow or has any filter.
///
/// ```
/// # use pinc_core::{Encoding, Format, Options, Quantization, World};
/// # let (world, folder) = (World::single()?, tempfile::tempdir()?);
/// let options = Options::new().format(Format::Netcdf4);
/// let mut schema = options.create(&world, folder.path().join("small.nc"))?;
/// let dims = [schema.add_unlimited_dimension("time")?, schema.add_dimension("x", 100_000)?];
/// let temp = schema.add_variable::<f32>("temp", &dims)?;
/// schema.set_encoding(temp, Encoding::new().deflate(1).quantize(Quantization::BitRound(12)))?;
/// assert_eq!(schema.variable(temp)?.encoding().chunks, Some(vec![1, 100_000]));
/// # Ok::<_, pinc_core::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
#[must_use]
pub struct Encoding {
    /// The shape of a chunk. `None` leaves the choice to pinc.
    pub chunks: Option<Vec<usize>>,
    /// Whether the bytes of a chunk's values are sorted by significance, which helps compression.
    pub shuffle: bool,
    /// What makes chunks smaller.
    pub compression: Option<Compression>,
    /// Whether each chunk has a Fletcher-32 checksum.
    pub checksum: bool,
    /// What precision is given up as values are written.
    pub quantization: Option<Quantization>,
    /// Whether values are stored with their most significant byte first.
    pub big_endian: bool,
}

/// A codec that loses nothing, with its level.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Compression {
    /// zlib's, which all readers have. Levels go from 1, the fastest, to 9.
    Deflate(u32),
    /// Faster than deflate, at levels up to 22. It needs the feature `zstd`, and libnetcdf a plug-in.
    Zstandard(i32),
}

/// libnetcdf's ways to give up the low bits of floats. Zeros, fill values and what is not finite stay.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Quantization {
    /// Keeps at least this many significant decimal digits.
    BitGroom(u32),
    /// The same, with the fewest bits that each value needs for it.
    GranularBitRound(u32),
    /// Rounds to this many bits of the mantissa.
    BitRound(u32),
}

impl Encoding {
    /// No filters, and pinc's choice of chunks.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the shape of a chunk.
    pub fn chunks(self, shape: &[usize]) -> Self {
        Self { chunks: Some(shape.into()), ..self }
    }

    /// Sets deflate at this level, and the shuffle.
    pub fn deflate(self, level: u32) -> Self {
        Self { compression: Some(Compression::Deflate(level)), shuffle: true, ..self }
    }

    /// Sets Zstandard at this level, and the shuffle.
    pub fn zstandard(self, level: i32) -> Self {
        Self { compression: Some(Compression::Zstandard(level)), shuffle: true, ..self }
    }

    /// Sets or clears the shuffle.
    pub fn shuffle(self, shuffle: bool) -> Self {
        Self { shuffle, ..self }
    }

    /// Sets or clears the checksum.
    pub fn checksum(self, checksum: bool) -> Self {
        Self { checksum, ..self }
    }

    /// Sets the quantisation.
    pub fn quantize(self, quantization: Quantization) -> Self {
        Self { quantization: Some(quantization), ..self }
    }

    fn has_filters(&self) -> bool {
        self.shuffle || self.checksum || self.compression.is_some()
    }
}

impl Quantization {
    const KINDS: [fn(u32) -> Self; 3] = [Self::BitGroom, Self::GranularBitRound, Self::BitRound];

    /// libnetcdf's attribute for it, and the value of that.
    fn attribute(self) -> (&'static str, u32) {
        match self {
            Self::BitGroom(digits) => ("_QuantizeBitGroomNumberOfSignificantDigits", digits),
            Self::GranularBitRound(digits) => {
                ("_QuantizeGranularBitRoundNumberOfSignificantDigits", digits)
            }
            Self::BitRound(bits) => ("_QuantizeBitRoundNumberOfSignificantBits", bits),
        }
    }

    fn check(self, data_type: DataType) -> Result<()> {
        let (most, unit) = match (data_type, self) {
            (DataType::F32, Self::BitRound(_)) => (23, "bits"),
            (DataType::F64, Self::BitRound(_)) => (52, "bits"),
            (DataType::F32, _) => (7, "digits"),
            (DataType::F64, _) => (15, "digits"),
            _ => return Err(error!(InvalidArgument, "only floats are quantised, not {data_type}")),
        };
        let (_, kept) = self.attribute();
        let fits = (1..=most).contains(&kept);
        ensure!(fits, InvalidArgument, "a {data_type} keeps 1 to {most} {unit}, not {kept}");
        Ok(())
    }

    /// The one that a variable's attributes name.
    pub(crate) fn of(var: &Var) -> Option<Self> {
        let found = Self::KINDS.into_iter().find_map(|kind| {
            var.attributes.named(kind(0).attribute().0).map(Attribute::value)?.ok().map(kind)
        });
        found.filter(|it| it.check(var.data_type).is_ok())
    }
}

/// The bytes of a value in a chunk. A string is a reference there.
fn stored_size(var: &Var) -> u64 {
    if var.data_type == DataType::String { 16 } else { var.data_type.size() as u64 }
}

impl Header {
    /// What the user or the hints have chosen, or what the file has.
    pub(crate) fn chosen_encoding(&self, id: usize) -> Encoding {
        let var = &self.vars[id];
        let hinted = || {
            let takes_filters = !var.dims.is_empty() && var.data_type.is_value();
            let compression = self.enhanced.compression.filter(|_| takes_filters);
            Encoding { compression, shuffle: compression.is_some(), ..Encoding::new() }
        };
        self.enhanced.encodings.get(&id).cloned().unwrap_or_else(hinted)
    }

    /// The same, with pinc's choice of chunks.
    pub(crate) fn encoding(&self, id: usize) -> Encoding {
        if !self.format.is_netcdf4() {
            return Encoding { big_endian: true, ..Encoding::new() };
        }
        let (var, mut encoding) = (&self.vars[id], self.chosen_encoding(id));
        let is_changing = encoding.quantization.is_some() || var.data_type == DataType::String;
        let needs_chunks = encoding.has_filters() || is_changing || self.can_grow(var);
        let is_new = id >= self.enhanced.placed;
        if encoding.chunks.is_none() && needs_chunks && is_new && !var.dims.is_empty() {
            encoding.chunks = Some(self.default_chunks(var));
        }
        encoding
    }

    fn can_grow(&self, var: &Var) -> bool {
        var.dims.iter().any(|&dim| self.dims[dim].len == 0)
    }

    /// One level of one record, as most programs write and read it. A large level is cut evenly,
    /// and small levels or records are put together.
    pub(crate) fn default_chunks(&self, var: &Var) -> Vec<usize> {
        const SMALL_RECORD: u64 = 4 << 10;
        const SMALL_LEVEL: u64 = 64 << 10;
        const USUAL: u64 = 1 << 20;
        const LARGEST: u64 = 4 << 20;
        let lens = Vec::from_iter(var.dims.iter().map(|&dim| self.dims[dim].len));
        let (mut shape, mut bytes) = (vec![1; lens.len()], stored_size(var));
        let fixed = lens.iter().enumerate().rev().filter(|(_, len)| **len > 0);
        for (inner, (axis, &len)) in fixed.enumerate() {
            if inner >= 2 && bytes >= SMALL_LEVEL {
                break;
            }
            let is_whole = len.saturating_mul(bytes) <= LARGEST;
            let parts = if is_whole { 1 } else { len.div_ceil((USUAL / bytes).max(1)) };
            shape[axis] = len.div_ceil(parts) as usize;
            bytes *= shape[axis] as u64;
            if !is_whole {
                break;
            }
        }
        if let Some(axis) = lens.iter().rposition(|&len| len == 0) {
            shape[axis] = (SMALL_RECORD / bytes).max(1) as usize;
        }
        shape
    }

    pub(crate) fn set_encoding(&mut self, id: usize, encoding: Encoding) -> Result<()> {
        let (var, format) = (&self.vars[id], self.format);
        ensure!(
            format.is_netcdf4(),
            Unsupported,
            "{format} has no chunks or filters; netCDF-4 has"
        );
        if let Some(chunks) = &encoding.chunks {
            self.check_chunks(var, chunks)?;
        }
        if encoding.has_filters() {
            ensure!(!var.dims.is_empty(), InvalidArgument, "a scalar has no chunks to filter");
            ensure!(var.data_type.is_value(), InvalidArgument, "filters do not reach strings");
        }
        match encoding.compression {
            Some(Compression::Deflate(level @ (0 | 10..))) => {
                return Err(error!(InvalidArgument, "deflate has levels 1 to 9, not {level}"));
            }
            Some(Compression::Zstandard(level)) => {
                let fits = (-131_072..=22).contains(&level);
                ensure!(fits, InvalidArgument, "Zstandard has levels up to 22, not {level}");
                ensure!(
                    cfg!(feature = "zstd"),
                    UnknownFilter,
                    "it needs pinc-core's feature `zstd`"
                );
            }
            _ => {}
        }
        encoding.quantization.map(|it| it.check(var.data_type)).transpose()?;

        let old = self.enhanced.encodings.get(&id).and_then(|it| it.quantization);
        if old != encoding.quantization {
            for kind in Quantization::KINDS {
                self.vars[id].attributes.remove(kind(0).attribute().0);
            }
            if let Some((name, kept)) = encoding.quantization.map(Quantization::attribute) {
                self.put_attribute(Some(id), name, (kept as i32).into())?;
            }
        }
        self.enhanced.encodings.insert(id, encoding);
        Ok(())
    }

    fn check_chunks(&self, var: &Var, chunks: &[usize]) -> Result<()> {
        let (axes, given) = (var.dims.len(), chunks.len());
        ensure!(axes > 0, InvalidArgument, "a scalar has no chunks");
        ensure!(axes == given, ShapeMismatch, "it has {axes} dimensions, but a chunk has {given}");
        let mut bytes = stored_size(var);
        for (&dim, &chunk) in var.dims.iter().zip(chunks) {
            let (dim, chunk) = (&self.dims[dim], chunk as u64);
            let fits = chunk > 0 && (dim.len == 0 || chunk <= dim.len);
            ensure!(fits, OutOfBounds, "a chunk cannot have {chunk} indices of {}", dim.name);
            bytes = bytes.saturating_mul(chunk);
        }
        ensure!(bytes <= 2 << 30, TooLarge, "a chunk has at most 2 GiB, not {bytes} bytes");
        Ok(())
    }
}
