//! The options that choose chunks, compression and precision.

use std::collections::HashSet;

use pinc_core::{Compression, DataType, Dimension, Encoding, Quantization, Schema, Variable};

use crate::Result;

#[derive(Debug, clap::Args)]
pub(super) struct Encodings {
    /// Compress with shuffle and deflate, from 1 (fastest) to 9; 0 takes compression off
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(..=9))]
    deflate: Option<u32>,

    /// Compress with shuffle and Zstandard, from 1 (fastest) to 22
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(i32).range(1..=22))]
    #[arg(conflicts_with = "deflate")]
    zstandard: Option<i32>,

    /// The lengths of a chunk along these dimensions
    #[arg(long, value_name = "DIM=N,...", value_delimiter = ',', value_parser = chunk_length)]
    chunks: Vec<(String, usize)>,

    /// Round floats other than coordinates: bitround=BITS, bitgroom=DIGITS or granular=DIGITS
    #[arg(long, value_name = "KIND=N", value_parser = quantization)]
    quantize: Option<Quantization>,

    /// Give each chunk a Fletcher-32 checksum
    #[arg(long)]
    checksum: bool,
}

fn chunk_length(text: &str) -> Result<(String, usize)> {
    let parsed = text.rsplit_once('=').and_then(|(dim, len)| Some((dim.into(), len.parse().ok()?)));
    parsed.filter(|(_, len)| *len > 0).ok_or_else(|| "expected a length such as time=24".into())
}

fn quantization(text: &str) -> Result<Quantization> {
    Ok(match text.split_once('=').map(|(kind, kept)| (kind, kept.parse())) {
        Some(("bitround", Ok(bits))) => Quantization::BitRound(bits),
        Some(("bitgroom", Ok(digits))) => Quantization::BitGroom(digits),
        Some(("granular", Ok(digits))) => Quantization::GranularBitRound(digits),
        _ => return Err("expected a precision such as bitround=12 or granular=3".into()),
    })
}

/// The names of coordinate and bounds variables, which are never quantized.
fn coordinates(schema: &Schema) -> HashSet<String> {
    let named = schema
        .variables()
        .flat_map(|other| ["coordinates", "bounds"].map(|it| other.attribute(it)));
    let lists = named.filter_map(|attribute| attribute.ok()?.text().ok());
    let listed = lists.flat_map(|list| Vec::from_iter(list.split_whitespace().map(String::from)));
    listed.chain(schema.dimensions().map(|dim| dim.name().into())).collect()
}

impl Encodings {
    pub(super) fn are_given(&self) -> bool {
        let has_filter =
            self.deflate.is_some_and(|it| it > 0) || self.zstandard.is_some() || self.checksum;
        has_filter || self.quantize.is_some() || !self.chunks.is_empty()
    }

    /// What is not given stays as the input has it.
    pub(super) fn apply(&self, schema: &mut Schema) -> Result<()> {
        if !self.are_given() && (self.deflate.is_none() || !schema.format().is_netcdf4()) {
            return Ok(());
        }
        for (name, _) in &self.chunks {
            schema.dimension(name).map_err(|error| format!("--chunks: {error}"))?;
        }
        let coordinates = coordinates(schema);
        let arrays = schema
            .variables()
            .filter(|var| var.dimensions().len() > 0 && var.data_type().is_value());
        for id in Vec::from_iter(arrays.map(|var| var.id())) {
            let encoding = self.filters(&coordinates, &schema.variable(id)?);
            schema.set_encoding(id, encoding.clone())?;
            let var = schema.variable(id)?;
            let given = |name: &str| self.chunks.iter().rfind(|it| it.0 == name).map(|it| it.1);
            if var.dimensions().any(|dim| given(dim.name()).is_some()) {
                // A filter makes the variable show the chunks that it would get.
                schema.set_encoding(id, encoding.clone().shuffle(true))?;
                let var = schema.variable(id)?;
                let axes = var.dimensions().zip(var.encoding().chunks.unwrap_or_default());
                let most =
                    |dim: Dimension<'_>| if dim.is_unlimited() { usize::MAX } else { dim.len() };
                let shape = axes.map(|(dim, own)| given(dim.name()).unwrap_or(own).min(most(dim)));
                schema.set_encoding(id, encoding.chunks(&Vec::from_iter(shape)))?;
            }
        }
        Ok(())
    }

    fn filters(&self, coordinates: &HashSet<String>, var: &Variable<'_>) -> Encoding {
        let mut encoding = var.encoding();
        if self.deflate.is_some() || self.zstandard.is_some() {
            let deflate = self.deflate.filter(|&level| level > 0).map(Compression::Deflate);
            encoding.compression = deflate.or(self.zstandard.map(Compression::Zstandard));
            encoding.shuffle = encoding.compression.is_some();
        }
        let is_float = matches!(var.data_type(), DataType::F32 | DataType::F64);
        let names = [var.name(), var.name().rsplit('/').next().unwrap_or_default()];
        let is_coordinate = names.iter().any(|&name| coordinates.contains(name));
        encoding.quantization = self.quantize.filter(|_| is_float && !is_coordinate);
        encoding.checksum |= self.checksum;
        encoding
    }
}
