//! `pinc cat`: files joined along the record dimension.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use clap::ValueHint::FilePath;
use pinc_core::internal::normalize;
use pinc_core::{Dimension, Packing, Variable, World};

use crate::input::{Choice, Input};
use crate::output::{listed, say};
use crate::rewrite::{self, Destination, Part};
use crate::{Result, diff};

#[derive(Debug, clap::Args)]
#[command(override_usage = "pinc cat [OPTIONS] <IN>... <OUT>")]
pub(crate) struct Arguments {
    /// The files to read, in order, and then the file to write
    #[arg(value_name = "FILE", value_hint = FilePath, required = true)]
    files: Vec<PathBuf>,

    #[command(flatten)]
    choice: Choice,

    #[command(flatten)]
    destination: Destination,
}

pub(crate) fn run(arguments: &Arguments) -> Result<u8> {
    let [inputs @ .., output] = &arguments.files[..] else { unreachable!("one is required") };
    if inputs.is_empty() {
        return Err("name the files to read, and then the file to write".into());
    }
    rewrite::run(inputs, |world| cat(world, (inputs, output), arguments))
}

/// All files are checked before any is copied. Only two are open at a time.
fn cat(world: &World, (inputs, path): (&[PathBuf], &Path), arguments: &Arguments) -> Result<()> {
    let (first, later) = (Input::open(world, &inputs[0])?, &inputs[1..]);
    let [vars] = arguments.choice.of([&first])?;
    let (whole, along) = (Part::whole(&first, vars), records_of(&first)?.id().index());
    whole.require()?;
    let (mut counts, mut has_warned) = (Vec::new(), false);
    for path in later {
        let input = Input::open(world, path)?;
        let own = matching(&whole, &input, &arguments.choice)?;
        Part::whole(&input, own.clone()).require()?;
        counts.push(input.file.record_count());
        if !has_warned {
            has_warned = warn_of_fixed_values(world, &whole, &input, own)?;
        }
    }

    let mut lens = Vec::from_iter(whole.cuts.iter().map(|cut| Some(cut.count)));
    let mut done = first.file.record_count();
    lens[along] = Some(counts.iter().fold(done, |all, &count| all.saturating_add(count)));
    let mut output = arguments.destination.define((world, path), (&first, &whole.vars), &lens)?;
    whole.write(world, &mut output, &Vec::from_iter(0..whole.vars.len()))?;
    for (path, count) in later.iter().zip(counts) {
        let input = Input::open(world, path)?;
        let own = matching(&whole, &input, &arguments.choice)?.into_iter().enumerate();
        let (numbers, vars): (Vec<_>, _) = own.filter(|(_, var)| is_joined(&input, var)).unzip();
        let mut part = Part::whole(&input, vars);
        // A job may have added records meanwhile.
        let cut = &mut part.cuts[records_of(&input)?.id().index()];
        (cut.count, cut.to) = (count, done);
        part.require()?;
        part.write(world, &mut output, &numbers)?;
        done += count;
    }
    Ok(output.close()?)
}

fn records_of(input: &Input) -> Result<Dimension<'_>> {
    let none =
        || format!("{} has no unlimited dimension to join along", input.file.path().display());
    Ok(input.file.unlimited_dimension().ok_or_else(none)?)
}

fn is_records(input: &Input, dim: &Dimension<'_>) -> bool {
    Some(dim.id()) == input.file.unlimited_dimension().map(|it| it.id())
}

fn is_joined(input: &Input, var: &Variable<'_>) -> bool {
    var.dimensions().any(|dim| is_records(input, &dim))
}

fn declaration(input: &Input, var: &Variable<'_>) -> String {
    let dims = var.dimensions().map(|dim| match is_records(input, &dim) {
        true => format!("{} = unlimited", normalize(dim.name())),
        false => format!("{} = {}", normalize(dim.name()), dim.len()),
    });
    format!("{}({})", var.data_type(), listed(dims))
}

/// The variables of `input`, in the first file's order. Fails if their definitions or meanings differ.
fn matching<'a>(first: &Part<'a>, input: &'a Input, choice: &Choice) -> Result<Vec<Variable<'a>>> {
    let [a, b] = [first.input, input].map(|it| it.file.path().display());
    let refuse =
        |what: String, [x, y]: [String; 2]| format!("{what} is {x} in {a}, but {y} in {b}");
    let along = [records_of(first.input)?, records_of(input)?]
        .map(|dim| format!("`{}`", normalize(dim.name())));
    if along[0] != along[1] {
        return Err(refuse("the unlimited dimension".into(), along).into());
    }
    let [_, own] = choice.of([first.input, input])?;
    let mut by_name = HashMap::<_, Vec<_>>::new();
    own.iter().rev().for_each(|var| by_name.entry(normalize(var.name())).or_default().push(*var));
    let lacks = |var: &Variable<'_>, has, lacks| {
        format!("`{}` is in {has}, but not in {lacks}; leave it out with -x", var.name())
    };
    let mut found = Vec::new();
    for var in &first.vars {
        let twin = by_name.get_mut(&normalize(var.name())).and_then(Vec::pop);
        let (name, twin) = (var.name(), twin.ok_or_else(|| lacks(var, &a, &b))?);
        let declared = [declaration(first.input, var), declaration(input, &twin)];
        if declared[0] != declared[1] {
            return Err(refuse(format!("`{name}`"), declared).into());
        }
        if var.dimensions().filter(|dim| is_records(first.input, dim)).count() > 1 {
            return Err(format!("`{name}` has the records twice; leave it out with -x").into());
        }
        if let Some(key) = other_meaning([*var, twin]) {
            return Err(
                refuse(format!("{name}:{key}"), [var, &twin].map(|it| shown(it, key))).into()
            );
        }
        found.push(twin);
    }
    let extra = by_name.values().flatten().min_by_key(|var| var.id().index());
    extra.map_or(Ok(found), |var| Err(lacks(var, &b, &a).into()))
}

fn shown(var: &Variable<'_>, key: &str) -> String {
    var.attribute(key).map_or("absent".into(), diff::value)
}

/// The first attribute that makes equal stored values mean different things in the two variables.
fn other_meaning(vars @ [a, b]: [Variable<'_>; 2]) -> Option<&'static str> {
    let differs = |key: &&str| shown(&a, key) != shown(&b, key);
    let masks_alike = a.packing().ok().zip(b.packing().ok()).is_none_or(|(a, b)| a.masks_like(&b));
    let masking = Packing::ATTRIBUTES.into_iter().filter(|_| !masks_alike);
    let mut keys =
        ["units", "calendar"].into_iter().chain(diff::meanings_differ(vars)).chain(masking);
    keys.find(differs)
}

/// Warns if the fixed variables of `input` differ from the first file's, and returns whether they do.
/// As in ncrcat, only the first file's are kept. Collective.
fn warn_of_fixed_values(
    world: &World,
    first: &Part<'_>,
    input: &Input,
    own: Vec<Variable<'_>>,
) -> Result<bool> {
    let pairs = first.vars.iter().zip(own).filter(|(_, twin)| !is_joined(input, twin));
    let pairs = Vec::from_iter(pairs.map(|(var, twin)| [*var, twin]));
    let names = diff::differing(world, [first.input, input], &pairs)?;
    if world.rank() == 0 && !names.is_empty() {
        let [a, b] = [first.input, input].map(|it| it.file.path().display());
        say(format_args!("{b} has other values of {}; those of {a} are kept", listed(&names)));
    }
    let mut count = [names.len()];
    world.broadcast(0, &mut count)?;
    Ok(count[0] > 0)
}
