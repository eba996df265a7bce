//! `pinc diff`: how two files differ.

mod header;
mod report;
mod strings;
mod values;

use std::path::PathBuf;

use clap::ValueHint::FilePath;
use pinc_core::{Packing, Variable, World};

use self::header::Headers;
pub(crate) use self::header::{meanings_differ, value};
use self::values::{Criteria, Tolerance};
use crate::input::{Choice, Input};
use crate::job::{self, Report};
use crate::{FINDING, Result, output};

#[derive(Debug, clap::Args)]
pub(crate) struct Arguments {
    /// One file
    #[arg(value_hint = FilePath)]
    a: PathBuf,

    /// The other
    #[arg(value_hint = FilePath)]
    b: PathBuf,

    #[command(flatten)]
    tolerance: Tolerance,

    #[command(flatten)]
    choice: Choice,

    /// Leave out these attributes, of the file and of every variable
    #[arg(short, long, value_name = "NAME,...", value_delimiter = ',')]
    ignore_attribute: Vec<String>,

    /// Compare no values
    #[arg(long, conflicts_with_all = ["values_only", "atol", "rtol"])]
    header_only: bool,

    /// Compare no types, no names of dimensions, and only the attributes that pack or mask values
    #[arg(long)]
    values_only: bool,

    /// Show this many of each variable's differing values
    #[arg(long, value_name = "N", default_value_t = 5)]
    show: usize,

    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Arguments {
    fn criteria(&self) -> Criteria {
        let is_ignored = |name: &&str| self.ignore_attribute.iter().any(|it| it == name);
        let [masking @ .., _scale_factor, _add_offset] = Packing::ATTRIBUTES;
        // Without `--values-only`, the attributes themselves are compared.
        let masks = self.values_only && !masking.iter().any(is_ignored);
        Criteria { tolerance: self.tolerance, show: self.show, masks }
    }
}

/// The names of those of the `pairs` whose values differ, on rank 0. Collective.
pub(crate) fn differing<'a>(
    world: &World,
    inputs: [&Input; 2],
    pairs: &[[Variable<'a>; 2]],
) -> Result<Vec<&'a str>> {
    let found = values::compare(world, inputs, pairs, Criteria::default())?;
    Ok(found.iter().map(|it| it.name).collect())
}

pub(crate) fn run(arguments: &Arguments) -> Result<u8> {
    job::run(&[&arguments.a], |world| diff(world, arguments))
}

fn diff(world: &World, arguments: &Arguments) -> Result<Report> {
    let inputs = [&Input::open(world, &arguments.a)?, &Input::open(world, &arguments.b)?];
    let Headers { mut differences, mut comparable } = Headers::compare(inputs, arguments)?;
    if arguments.header_only {
        comparable.clear();
    }
    let values = values::compare(world, inputs, &comparable, arguments.criteria())?;
    if world.rank() > 0 {
        return Ok(Report::default());
    }
    differences.extend(strings::compare(inputs, &comparable, arguments.show)?);
    let same = differences.is_empty() && values.is_empty();
    let text = match arguments.json {
        true => output::json(&report::json(same, &differences, &values)),
        false => output::lines(report::lines(arguments, &differences, &values)),
    };
    Ok(Report { text, status: if same { 0 } else { FINDING } })
}
