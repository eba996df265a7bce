//! A header in CDL, laid out as `ncdump -h` does it.

use std::io::{Result, Write};

use pinc_core::internal::tools;
use pinc_core::{Attribute, Global, Variable};

use super::spelling::{name, values};
use super::statistics::Statistics;
use super::{Layout, Survey};
use crate::output::counted;

/// With a colon, these would open a section.
const KEYWORDS: [&str; 5] = ["data", "dimensions", "group", "types", "variables"];

pub(super) fn of(survey: &Survey<'_>) -> Result<Vec<u8>> {
    let (file, mut text) = (&survey.input.file, Vec::new());
    let out = &mut text;
    out.extend(b"netcdf ");
    name(out, file.path().file_stem().unwrap_or_default().as_encoded_bytes())?;
    writeln!(out, " {{")?;
    if let Some(Layout { file_size, header_size, header_room, record_size }) = survey.layout {
        writeln!(out, "// {}, {file_size} bytes", file.format())?;
        writeln!(out, "// header: {header_size} bytes, and {header_room} spare")?;
        if record_size > 0 {
            let size = counted(record_size as usize, "byte");
            writeln!(out, "// records: {} of {size}", file.record_count())?;
        }
    }

    heading(out, "dimensions:", file.dimension_count())?;
    for dim in file.dimensions() {
        out.push(b'\t');
        name(out, tools::dimension_name(file, dim.id()))?;
        match dim.is_unlimited() {
            true => writeln!(out, " = UNLIMITED ; // ({} currently)", dim.len()),
            false => writeln!(out, " = {} ;", dim.len()),
        }?;
    }

    heading(out, "variables:", survey.vars.len())?;
    for (index, var) in survey.vars.iter().enumerate() {
        declaration(out, survey, var)?;
        if let Some(found) = survey.statistics.get(index) {
            statistics(out, var, found)?;
        }
        attributes(out, tools::variable_name(file, var.id()), var.attributes())?;
    }

    let globals = file.attributes(Global).unwrap_or_default();
    heading(out, "\n// global attributes:", globals.len())?;
    attributes(out, b"", globals)?;
    writeln!(out, "}}").map(|()| text)
}

fn heading(out: &mut Vec<u8>, heading: &str, items: usize) -> Result<()> {
    if items > 0 { writeln!(out, "{heading}") } else { Ok(()) }
}

fn declaration(out: &mut Vec<u8>, survey: &Survey<'_>, var: &Variable<'_>) -> Result<()> {
    let file = &survey.input.file;
    write!(out, "\t{} ", var.data_type())?;
    name(out, tools::variable_name(file, var.id()))?;
    for (axis, dim) in var.dimensions().enumerate() {
        out.extend(if axis == 0 { "(" } else { ", " }.as_bytes());
        name(out, tools::dimension_name(file, dim.id()))?;
    }
    writeln!(out, "{} ;", if var.dimensions().len() > 0 { ")" } else { "" })?;
    if survey.layout.is_some() {
        let place = tools::place(file, var.id());
        let size = counted((place.end - place.start) as usize, "byte");
        let each = if var.is_record() { " a record" } else { "" };
        writeln!(out, "\t\t// at byte {}, {size}{each}", place.start)?;
    }
    Ok(())
}

fn statistics(out: &mut Vec<u8>, var: &Variable<'_>, found: &Statistics) -> Result<()> {
    write!(out, "\t\t// {}: ", counted(var.len(), "value"))?;
    if let Some([min, max, mean]) = found.figures(var) {
        write!(out, "min {min}, max {max}, mean {mean}, ")?;
    }
    writeln!(out, "{} fill, {} NaN", found.fills, found.nans)
}

fn attributes(out: &mut Vec<u8>, owner: &[u8], attributes: &[Attribute]) -> Result<()> {
    let is_keyword = KEYWORDS.iter().any(|it| it.as_bytes() == owner);
    for attribute in attributes {
        out.extend(b"\t\t");
        name(out, owner)?;
        out.extend(if is_keyword { " :" } else { ":" }.as_bytes());
        name(out, tools::attribute_name(attribute))?;
        out.extend(b" = ");
        values(out, attribute)?;
        out.extend(b" ;\n");
    }
    Ok(())
}
