//! A header in CDL, laid out as `ncdump -h` does it.

mod spelling;

use std::collections::HashMap;
use std::fmt;
use std::io::{Result, Write};
use std::iter::successors;

use self::spelling::values;
pub use self::spelling::{name, real, text, trimmed};
use super::{Dimension, File, Schema, Variable};
use crate::format::{Attribute, Format, Header};

/// With a colon, these would open a section.
const KEYWORDS: [&str; 5] = ["data", "dimensions", "group", "types", "variables"];

/// What one group holds.
#[derive(Default)]
struct Members<'a> {
    dims: Vec<Dimension<'a>>,
    /// Their places among those that are shown.
    vars: Vec<usize>,
    attributes: Vec<&'a Attribute>,
    groups: Vec<&'a str>,
}

/// What a program adds to a header. Variables are given by their places among those that are shown.
pub trait Additions {
    /// After the declaration of one.
    fn variable(&self, _out: &mut dyn Write, _index: usize) -> Result<()> {
        Ok(())
    }

    /// After the attributes of a group that holds these, and whose lines begin with `indent` spaces.
    fn data(&self, _out: &mut dyn Write, _indices: &[usize], _indent: usize) -> Result<()> {
        Ok(())
    }
}

impl Additions for () {}

struct Printer<'a> {
    file: &'a Header,
    vars: &'a [Variable<'a>],
    additions: &'a dyn Additions,
    /// By path; that of the root is empty.
    groups: HashMap<&'a str, Members<'a>>,
}

/// Writes what stands between the braces, with only these variables.
pub fn write(
    out: &mut dyn Write,
    (file, vars): (&Header, &[Variable<'_>]),
    additions: &dyn Additions,
) -> Result<()> {
    Printer::new(file, vars, additions).group(out, "")
}

/// A variable's name within its group, as it is stored.
pub fn own_name<'a>(var: &Variable<'a>) -> &'a [u8] {
    within(home(var.header, var.name()), var.header.vars[var.index].name.as_bytes())
}

/// Puts two spaces before each line that is not empty.
struct Indented<'a> {
    out: &'a mut dyn Write,
    is_at_start: bool,
}

impl Write for Indented<'_> {
    fn write(&mut self, bytes: &[u8]) -> Result<usize> {
        for line in bytes.split_inclusive(|&byte| byte == b'\n') {
            if self.is_at_start && line != b"\n" {
                self.out.write_all(b"  ")?;
            }
            self.out.write_all(line)?;
            self.is_at_start = line.ends_with(b"\n");
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> Result<()> {
        self.out.flush()
    }
}

fn display(
    f: &mut fmt::Formatter<'_>,
    write: impl FnOnce(&mut dyn Write) -> Result<()>,
) -> fmt::Result {
    let mut bytes = Vec::new();
    write(&mut bytes).map_err(|_| fmt::Error)?;
    f.write_str(&String::from_utf8_lossy(&bytes))
}

fn display_header(f: &mut fmt::Formatter<'_>, header: &Header, title: &[u8]) -> fmt::Result {
    display(f, |out| {
        write!(out, "netcdf ").and(name(out, title)).and(writeln!(out, " {{"))?;
        write(out, (header, &Vec::from_iter(header.variables())), &())?;
        write!(out, "}}")
    })
}

/// In CDL, as `ncdump -h` prints it.
impl fmt::Display for Header {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        display_header(f, self, b"header")
    }
}

macro_rules! display_files {
    ($($type:ty),*) => {$(
        /// Its header in CDL, as `ncdump -h` prints it.
        impl fmt::Display for $type {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                let title = self.0.path.file_stem().unwrap_or_default();
                display_header(f, self, title.as_encoded_bytes())
            }
        }
    )*};
}

display_files!(File, Schema);

/// In CDL, such as `valid_range = 0.f, 1.f`.
impl fmt::Display for Attribute {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        display(f, |out| {
            name(out, self.name.as_bytes()).and(write!(out, " = ")).and(values(out, self, false))
        })
    }
}

fn heading(out: &mut dyn Write, heading: &str, items: usize) -> Result<()> {
    if items > 0 { writeln!(out, "{heading}") } else { Ok(()) }
}

/// The path of the group that a name is in. In a classic file, a slash is only a slash.
fn home<'a>(file: &Header, path: &'a str) -> &'a str {
    path.rsplit_once('/').filter(|_| file.groups().len() > 0).map_or("", |(group, _)| group)
}

/// A stored name without the path of its `group`.
fn within<'a>(group: &str, path: &'a [u8]) -> &'a [u8] {
    if group.is_empty() { path } else { &path[group.len() + 1..] }
}

impl<'a> Printer<'a> {
    fn new(file: &'a Header, vars: &'a [Variable<'a>], additions: &'a dyn Additions) -> Self {
        let mut groups = HashMap::<_, Members<'_>>::new();
        for dim in file.dimensions() {
            groups.entry(home(file, dim.name())).or_default().dims.push(dim);
        }
        for (index, var) in vars.iter().enumerate() {
            groups.entry(home(file, var.name())).or_default().vars.push(index);
        }
        for attribute in file.attributes.iter() {
            groups.entry(file.home_of(attribute.name()).0).or_default().attributes.push(attribute);
        }
        for group in file.groups() {
            groups.entry(home(file, group)).or_default().groups.push(group);
        }
        Self { file, vars, additions, groups }
    }

    fn group(&self, out: &mut dyn Write, path: &str) -> Result<()> {
        let Some(members) = self.groups.get(path) else { return Ok(()) };
        heading(out, "dimensions:", members.dims.len())?;
        for dim in &members.dims {
            write!(out, "\t")?;
            name(out, within(path, self.file.dims[dim.id().index()].name.as_bytes()))?;
            match dim.is_unlimited() {
                true => writeln!(out, " = UNLIMITED ; // ({} currently)", dim.len()),
                false => writeln!(out, " = {} ;", dim.len()),
            }?;
        }

        heading(out, "variables:", members.vars.len())?;
        for &index in &members.vars {
            let var = &self.vars[index];
            let own = own_name(var);
            self.declaration(out, own, var)?;
            self.additions.variable(out, index)?;
            var.attributes().iter().try_for_each(|it| self.attribute(out, (own, ""), it))?;
        }

        let title =
            if path.is_empty() { "\n// global attributes:" } else { "\n// group attributes:" };
        heading(out, title, members.attributes.len())?;
        members.attributes.iter().try_for_each(|it| self.attribute(out, (b"", path), it))?;

        let depth = path.split('/').filter(|part| !part.is_empty()).count();
        self.additions.data(out, &members.vars, 2 * depth)?;

        for inner in &members.groups {
            let own = within(path, inner.as_bytes());
            write!(out, "\ngroup: ").and(name(out, own)).and(writeln!(out, " {{"))?;
            let out = &mut Indented { out, is_at_start: true };
            self.group(out, inner)?;
            write!(out, "}} // group ").and(name(out, own)).and(writeln!(out))?;
        }
        Ok(())
    }

    /// By its own name, unless a dimension nearer to `var` hides that.
    fn dimension(&self, out: &mut dyn Write, var: &Variable<'_>, dim: Dimension<'_>) -> Result<()> {
        let (file, group) = (self.file, home(self.file, dim.name()));
        let own = within(group, file.dims[dim.id().index()].name.as_bytes());
        let around = successors(Some(home(file, var.name())), |it| Some(home(file, it)));
        let mut nearer = around.take_while(|&it| it != group && !it.is_empty());
        if !nearer
            .any(|it| file.dimension(format!("{it}/{}", String::from_utf8_lossy(own))).is_ok())
        {
            return name(out, own);
        }
        dim.name().split('/').try_for_each(|part| write!(out, "/").and(name(out, part.as_bytes())))
    }

    fn declaration(&self, out: &mut dyn Write, own: &[u8], var: &Variable<'_>) -> Result<()> {
        write!(out, "\t{} ", var.data_type())?;
        name(out, own)?;
        for (axis, dim) in var.dimensions().enumerate() {
            out.write_all(if axis == 0 { "(" } else { ", " }.as_bytes())?;
            self.dimension(out, var, dim)?;
        }
        writeln!(out, "{} ;", if var.dimensions().len() > 0 { ")" } else { "" })
    }

    /// It belongs to the variable `owner`, or else to `group`.
    fn attribute(
        &self,
        out: &mut dyn Write,
        (owner, group): (&[u8], &str),
        attribute: &Attribute,
    ) -> Result<()> {
        out.write_all(b"\t\t")?;
        if !attribute.data_type().is_value() {
            write!(out, "{} ", attribute.data_type())?;
        }
        name(out, owner)?;
        let is_keyword = KEYWORDS.iter().any(|it| it.as_bytes() == owner);
        out.write_all(if is_keyword { " :" } else { ":" }.as_bytes())?;
        name(out, within(group, attribute.name.as_bytes()))?;
        out.write_all(b" = ")?;
        values(out, attribute, self.file.format() != Format::Netcdf4)?;
        writeln!(out, " ;")
    }
}
