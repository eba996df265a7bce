//! The values of a variable in CDL, in bounded memory.

use std::io::{Error, Result, Write};

use pinc_core::internal::cdl;
use pinc_core::{AnyValue, DataType, File, Values, Variable};

use crate::stream::{self, Array, NO_OFFSETS};

/// The bytes that are read at a time.
const STEP: usize = 8 << 20;
/// ncdump breaks a line before it gets longer.
const WIDTH: usize = 78;

/// Puts the items of a variable in rows, one for each index of all axes but the last.
struct Rows<'a> {
    out: &'a mut dyn Write,
    indent: usize,
    column: usize,
    /// The items so far.
    done: usize,
    per_row: usize,
    total: usize,
    /// The items in each pair of braces, which an unlimited axis gets unless it is the first.
    braces: Vec<usize>,
    /// Whether each row starts a line.
    has_lines: bool,
}

impl Rows<'_> {
    fn put(&mut self, item: &[u8]) -> Result<()> {
        let Self { done, per_row: row, total: all, .. } = *self;
        if self.has_lines && done.is_multiple_of(row) {
            write!(self.out, "\n  ")?;
            self.column = self.indent + 2;
        }
        let count = |at: usize| self.braces.iter().filter(|&&each| at.is_multiple_of(each)).count();
        let (opened, closed) = ("{".repeat(count(done)), "}".repeat(count(done + 1)));
        let (is_last, ends_row) = (done + 1 == all, (done + 1).is_multiple_of(row));
        let len = opened.len() + item.len() + if ends_row { 0 } else { 2 };
        if len > 2 && self.column + len > WIDTH && (row > 1 || item[0] != b'"') {
            write!(self.out, "\n    ")?;
            self.column = self.indent + 4;
        }
        self.out.write_all(opened.as_bytes()).and(self.out.write_all(item))?;
        (self.column, self.done) = (self.column + len + closed.len(), done + 1);
        let after = if is_last {
            " ;\n"
        } else if ends_row {
            ","
        } else {
            ", "
        };
        write!(self.out, "{closed}{after}")
    }
}

/// In a variable of characters, ncdump breaks lines, and escapes all but ASCII.
fn quoted(text: &[u8], is_characters: bool) -> Result<Vec<u8>> {
    let mut item = Vec::new();
    cdl::text(&mut item, text, is_characters.then_some("    "))?;
    let spell = |byte: u8| match is_characters && !byte.is_ascii() {
        true => format!("\\{byte:03o}").into_bytes(),
        false => vec![byte],
    };
    Ok(item.into_iter().flat_map(spell).collect())
}

/// With the digits of ncdump.
fn spelled(value: AnyValue) -> String {
    let text = match value {
        AnyValue::Float(real) if !real.is_finite() => format!("{value}f"),
        AnyValue::Float(real) => cdl::real(real.into(), 7),
        AnyValue::Double(real) => cdl::real(real, 15),
        _ => return value.to_string(),
    };
    text.trim_end_matches('.').replace(".e", "e")
}

/// The value that is printed as `_`. Bytes need all their values, and so have no default one.
fn fill_value(var: &Variable<'_>) -> pinc_core::Result<Option<AnyValue>> {
    Ok(match var.data_type() {
        DataType::I8 | DataType::U8 if var.attribute("_FillValue").is_err() => None,
        DataType::F32 => Some(var.fill_value::<f32>()?.into()),
        DataType::F64 => Some(var.fill_value::<f64>()?.into()),
        DataType::U64 => Some(var.fill_value::<u64>()?.into()),
        DataType::Char | DataType::String => None,
        _ => Some(var.fill_value::<i64>()?.into()),
    })
}

pub(super) fn write(
    out: &mut dyn Write,
    file: &File,
    var: &Variable<'_>,
    indent: usize,
) -> Result<()> {
    let (data_type, shape, mut name) = (var.data_type(), var.shape(), Vec::new());
    cdl::name(&mut name, cdl::own_name(var))?;
    if var.is_empty() {
        return Ok(());
    }
    if !data_type.is_value() && data_type != DataType::String {
        return writeln!(
            out,
            "\n // {}: pinc does not read {data_type} values",
            String::from_utf8_lossy(&name)
        );
    }
    out.write_all(
        &[b"\n ", &name[..], if shape.len() > 1 { " =" } else { " = " }.as_bytes()].concat(),
    )?;
    // A row of characters is one item.
    let row = shape.last().copied().unwrap_or(1);
    let width = if data_type == DataType::Char { row } else { 1 };
    let unlimited = var.dimensions().enumerate().skip(1).filter(|(_, dim)| dim.is_unlimited());
    let braces =
        unlimited.map(|(axis, _)| shape[axis..].iter().product::<usize>() / width).collect();
    let (per_row, total) = (row / width, var.len() / width);
    let (column, has_lines) = (indent + name.len() + 4, shape.len() > 1);
    let mut rows = Rows { out, indent, column, done: 0, per_row, total, braces, has_lines };

    let (fill, mut text) = (fill_value(var).map_err(Error::other)?, Vec::new());
    let is_fill = |value: AnyValue| {
        fill.is_some_and(|it| it == value || it.to_f64().is_nan() && value.to_f64().is_nan())
    };
    let fill_string = var.attribute("_FillValue").and_then(|it| it.text()).unwrap_or_default();
    let size = if data_type == DataType::String { 128 } else { data_type.size() };
    let arrays = [Array { shape, size, is_record: false, tile: None }];
    let printed = stream::each(&arrays, STEP, |pieces, _| {
        for (len, slab) in pieces.iter().map(|it| (it.values.len(), arrays[0].slab(it, NO_OFFSETS)))
        {
            if data_type == DataType::String {
                for string in file.get_strings_independent(var.id(), slab)? {
                    rows.put(&if string == fill_string {
                        b"_".into()
                    } else {
                        quoted(string.as_bytes(), false)?
                    })?;
                }
                continue;
            }
            let mut values = Values::zeros(data_type, len)?;
            file.get_independent(var.id(), slab, &mut values)?;
            for value in values.iter() {
                match value {
                    AnyValue::Char(byte) => text.push(byte),
                    _ if is_fill(value) => rows.put(b"_")?,
                    _ => rows.put(spelled(value).as_bytes())?,
                }
                if text.len() == width {
                    rows.put(&quoted(cdl::trimmed(&std::mem::take(&mut text)), true)?)?;
                }
            }
        }
        Ok(())
    });
    printed.map_err(|error| error.downcast().map_or_else(Error::other, |own: Box<Error>| *own))
}
