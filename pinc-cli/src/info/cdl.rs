//! A file in CDL, laid out as ncdump does it. What the options add to the header are comments.

use std::io::{Result, Write};

use pinc_core::Variable;
use pinc_core::internal::{cdl, tools};

use super::statistics::Statistics;
use super::{Layout, Survey, data, filters};
use crate::output::{counted, listed};

pub(super) fn write(out: &mut dyn Write, survey: &Survey<'_>) -> Result<()> {
    let file = &survey.input.file;
    write!(out, "netcdf ")?;
    cdl::name(out, file.path().file_stem().unwrap_or_default().as_encoded_bytes())?;
    writeln!(out, " {{")?;
    if let Some(Layout { file_size, header_size, header_room, record_size }) = survey.layout {
        writeln!(out, "// {}, {file_size} bytes", file.format())?;
        if !file.format().is_netcdf4() {
            writeln!(out, "// header: {header_size} bytes, and {header_room} spare")?;
        }
        if record_size > 0 && !file.format().is_netcdf4() {
            let size = counted(record_size as usize, "byte");
            writeln!(out, "// records: {} of {size}", file.record_count())?;
        }
    }
    cdl::write(out, (file, &survey.vars), survey)?;
    writeln!(out, "}}")
}

impl cdl::Additions for Survey<'_> {
    fn variable(&self, out: &mut dyn Write, index: usize) -> Result<()> {
        let (file, var) = (&self.input.file, &self.vars[index]);
        if self.layout.is_some() && file.format().is_netcdf4() {
            let encoding = var.encoding();
            let chunks = encoding.chunks.as_ref().map(|shape| format!("chunks of {shape:?}"));
            let all =
                [chunks.unwrap_or("in one piece".into())].into_iter().chain(filters(&encoding));
            writeln!(out, "\t\t// {}", listed(all))?;
        } else if self.layout.is_some() {
            let place = tools::place(file, var.id());
            let size = counted((place.end - place.start) as usize, "byte");
            let each = if var.is_record() { " a record" } else { "" };
            writeln!(out, "\t\t// at byte {}, {size}{each}", place.start)?;
        }
        let found = self.statistics.get(index).filter(|_| var.data_type().is_value());
        found.map_or(Ok(()), |found| statistics(out, var, found))
    }

    fn data(&self, out: &mut dyn Write, indices: &[usize], indent: usize) -> Result<()> {
        if !self.has_values || indices.is_empty() {
            return Ok(());
        }
        writeln!(out, "data:")?;
        indices
            .iter()
            .try_for_each(|&it| data::write(out, &self.input.file, &self.vars[it], indent))
    }
}

fn statistics(out: &mut dyn Write, var: &Variable<'_>, found: &Statistics) -> Result<()> {
    write!(out, "\t\t// {}: ", counted(var.len(), "value"))?;
    if let Some([min, max, mean]) = found.figures(var) {
        write!(out, "min {min}, max {max}, mean {mean}, ")?;
    }
    writeln!(out, "{} fill, {} NaN", found.fills, found.nans)
}
