//! A header in CDL, laid out as `ncdump -h` does it.

use std::collections::HashMap;
use std::io::{Result, Write};
use std::iter::successors;

use pinc_core::internal::tools;
use pinc_core::{Attribute, Dimension, File, Format, Global, Variable};

use super::spelling::{name, values};
use super::statistics::Statistics;
use super::{Layout, Survey, filters};
use crate::output::{counted, listed};

/// With a colon, these would open a section.
const KEYWORDS: [&str; 5] = ["data", "dimensions", "group", "types", "variables"];

/// What one group holds.
#[derive(Default)]
struct Members<'a> {
    dims: Vec<Dimension<'a>>,
    /// Their places in the survey.
    vars: Vec<usize>,
    attributes: Vec<&'a Attribute>,
    groups: Vec<&'a str>,
}

struct Printer<'a> {
    survey: &'a Survey<'a>,
    file: &'a File,
    /// By path; that of the root is empty.
    groups: HashMap<&'a str, Members<'a>>,
}

pub(super) fn of(survey: &Survey<'_>) -> Result<Vec<u8>> {
    let (file, mut text) = (&survey.input.file, Vec::new());
    let out = &mut text;
    out.extend(b"netcdf ");
    name(out, file.path().file_stem().unwrap_or_default().as_encoded_bytes())?;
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
    Printer::new(survey).group(out, "")?;
    writeln!(out, "}}").map(|()| text)
}

fn heading(out: &mut Vec<u8>, heading: &str, items: usize) -> Result<()> {
    if items > 0 { writeln!(out, "{heading}") } else { Ok(()) }
}

/// The path of the group that a name is in. In a classic file, a slash is only a slash.
fn home<'a>(file: &File, path: &'a str) -> &'a str {
    path.rsplit_once('/').filter(|_| file.groups().len() > 0).map_or("", |(group, _)| group)
}

/// A stored name without the path of its `group`.
fn within<'a>(group: &str, path: &'a [u8]) -> &'a [u8] {
    if group.is_empty() { path } else { &path[group.len() + 1..] }
}

impl<'a> Printer<'a> {
    fn new(survey: &'a Survey<'a>) -> Self {
        let (file, mut groups) = (&survey.input.file, HashMap::<_, Members<'_>>::new());
        for dim in file.dimensions() {
            groups.entry(home(file, dim.name())).or_default().dims.push(dim);
        }
        for (index, var) in survey.vars.iter().enumerate() {
            groups.entry(home(file, var.name())).or_default().vars.push(index);
        }
        for attribute in file.attributes(Global).unwrap_or_default() {
            groups.entry(tools::home_of(file, attribute)).or_default().attributes.push(attribute);
        }
        for group in file.groups() {
            groups.entry(home(file, group)).or_default().groups.push(group);
        }
        Self { survey, file, groups }
    }

    fn group(&self, out: &mut Vec<u8>, path: &str) -> Result<()> {
        let Some(members) = self.groups.get(path) else { return Ok(()) };
        heading(out, "dimensions:", members.dims.len())?;
        for dim in &members.dims {
            out.push(b'\t');
            name(out, within(path, tools::dimension_name(self.file, dim.id())))?;
            match dim.is_unlimited() {
                true => writeln!(out, " = UNLIMITED ; // ({} currently)", dim.len()),
                false => writeln!(out, " = {} ;", dim.len()),
            }?;
        }

        heading(out, "variables:", members.vars.len())?;
        for &index in &members.vars {
            let var = &self.survey.vars[index];
            let own = within(path, tools::variable_name(self.file, var.id()));
            self.declaration(out, own, var)?;
            if let Some(found) =
                self.survey.statistics.get(index).filter(|_| var.data_type().is_value())
            {
                statistics(out, var, found)?;
            }
            var.attributes().iter().try_for_each(|it| self.attribute(out, (own, ""), it))?;
        }

        let title =
            if path.is_empty() { "\n// global attributes:" } else { "\n// group attributes:" };
        heading(out, title, members.attributes.len())?;
        members.attributes.iter().try_for_each(|it| self.attribute(out, (b"", path), it))?;

        for inner in &members.groups {
            let (own, mut body) = (within(path, inner.as_bytes()), Vec::new());
            self.group(&mut body, inner)?;
            body.extend(b"} // group ");
            name(&mut body, own)?;
            out.extend(b"\ngroup: ");
            name(out, own)?;
            out.extend(b" {\n");
            for line in body.split(|&byte| byte == b'\n') {
                out.extend([if line.is_empty() { &b""[..] } else { b"  " }, line, b"\n"].concat());
            }
        }
        Ok(())
    }

    /// By its own name, unless a dimension nearer to `var` hides that.
    fn dimension(&self, out: &mut Vec<u8>, var: &Variable<'_>, dim: Dimension<'_>) -> Result<()> {
        let (file, group) = (self.file, home(self.file, dim.name()));
        let own = within(group, tools::dimension_name(file, dim.id()));
        let around = successors(Some(home(file, var.name())), |it| Some(home(file, it)));
        let mut nearer = around.take_while(|&it| it != group && !it.is_empty());
        if !nearer
            .any(|it| file.dimension(format!("{it}/{}", String::from_utf8_lossy(own))).is_ok())
        {
            return name(out, own);
        }
        dim.name().split('/').try_for_each(|part| write!(out, "/").and(name(out, part.as_bytes())))
    }

    fn declaration(&self, out: &mut Vec<u8>, own: &[u8], var: &Variable<'_>) -> Result<()> {
        write!(out, "\t{} ", var.data_type())?;
        name(out, own)?;
        for (axis, dim) in var.dimensions().enumerate() {
            out.extend(if axis == 0 { "(" } else { ", " }.as_bytes());
            self.dimension(out, var, dim)?;
        }
        writeln!(out, "{} ;", if var.dimensions().len() > 0 { ")" } else { "" })?;
        if self.survey.layout.is_none() {
            return Ok(());
        }
        if self.file.format().is_netcdf4() {
            let encoding = var.encoding();
            let chunks = encoding.chunks.as_ref().map(|shape| format!("chunks of {shape:?}"));
            let all =
                [chunks.unwrap_or("in one piece".into())].into_iter().chain(filters(&encoding));
            return writeln!(out, "\t\t// {}", listed(all));
        }
        let place = tools::place(self.file, var.id());
        let size = counted((place.end - place.start) as usize, "byte");
        let each = if var.is_record() { " a record" } else { "" };
        writeln!(out, "\t\t// at byte {}, {size}{each}", place.start)
    }

    /// It belongs to the variable `owner`, or else to `group`.
    fn attribute(
        &self,
        out: &mut Vec<u8>,
        (owner, group): (&[u8], &str),
        attribute: &Attribute,
    ) -> Result<()> {
        out.extend(b"\t\t");
        if !attribute.data_type().is_value() {
            write!(out, "{} ", attribute.data_type())?;
        }
        name(out, owner)?;
        let is_keyword = KEYWORDS.iter().any(|it| it.as_bytes() == owner);
        out.extend(if is_keyword { " :" } else { ":" }.as_bytes());
        name(out, within(group, tools::attribute_name(attribute)))?;
        out.extend(b" = ");
        values(out, attribute, self.file.format() != Format::Netcdf4)?;
        writeln!(out, " ;")
    }
}

fn statistics(out: &mut Vec<u8>, var: &Variable<'_>, found: &Statistics) -> Result<()> {
    write!(out, "\t\t// {}: ", counted(var.len(), "value"))?;
    if let Some([min, max, mean]) = found.figures(var) {
        write!(out, "min {min}, max {max}, mean {mean}, ")?;
    }
    writeln!(out, "{} fill, {} NaN", found.fills, found.nans)
}
